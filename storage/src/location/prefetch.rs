//! Parts of an object that are fetched side by side, before they are read.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock, Weak};

use bytes::Bytes;
use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};
use skep_runtime::REQUESTS_IN_FLIGHT;

use crate::{Error, Result, Source};

/// Requests that go out together are no larger, so that the first bytes of each column come soon.
pub(super) const PREFETCHED_PART: u64 = 2 << 20;

/// Without it, each part is fetched by its reader.
static FETCHERS: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().num_threads(REQUESTS_IN_FLIGHT).build().ok());

/// Holds the parts. Those that have not been asked for when it is dropped never are.
#[derive(Debug)]
pub struct Prefetch {
    _parts: Vec<Arc<Part>>,
}

/// Keeps the next parts of an object in flight for a reader that goes from its start to its end.
#[derive(Debug, Default)]
pub struct InOrder {
    /// Each with its end.
    parts: VecDeque<(u64, Prefetch)>,
    has_started: bool,
}

impl InOrder {
    const PARTS: usize = 4;

    /// Call it before each read. It starts with the second, as many a reader wants only the first bytes.
    pub fn advance(&mut self, source: &Source, left: Range<u64>) {
        if !std::mem::replace(&mut self.has_started, true) || !source.location().is_remote() {
            return;
        }
        self.parts.retain(|(end, _)| *end > left.start);
        let next = self.parts.back().map_or(left.start, |(end, _)| *end);
        let starts = (next..left.end).step_by(PREFETCHED_PART as usize);
        for start in starts.take(Self::PARTS - self.parts.len()) {
            let end = left.end.min(start + PREFETCHED_PART);
            self.parts.extend(source.prefetch(vec![Range { start, end }]).map(|part| (end, part)));
        }
    }
}

#[derive(Debug)]
struct Part {
    range: Range<u64>,
    /// An error goes to the first reader.
    bytes: OnceLock<Result<Bytes, Mutex<Option<Error>>>>,
}

impl Part {
    /// Waits if another thread is fetching it.
    fn fetch(&self, source: &Source) -> &Result<Bytes, Mutex<Option<Error>>> {
        self.bytes.get_or_init(|| source.fetch(self.range.clone()).map_err(|it| Some(it).into()))
    }
}

/// The parts of one object that some [`Prefetch`] holds.
#[derive(Debug, Default)]
pub(super) struct Prefetched(Mutex<Vec<Weak<Part>>>);

impl Prefetched {
    /// The requests go out in the order of the ranges.
    pub fn start(&self, source: &Source, ranges: impl Iterator<Item = Range<u64>>) -> Prefetch {
        let parts: Vec<_> =
            ranges.map(|range| Arc::new(Part { range, bytes: OnceLock::new() })).collect();
        let mut known = self.0.lock();
        known.retain(|part| part.strong_count() > 0);
        known.extend(parts.iter().map(Arc::downgrade));
        if let Some(pool) = &*FETCHERS {
            for part in parts.iter().map(Arc::downgrade) {
                let source = source.clone();
                pool.spawn_fifo(move || {
                    if let Some(part) = part.upgrade() {
                        part.fetch(&source);
                    }
                });
            }
        }
        Prefetch { _parts: parts }
    }

    fn part_with(&self, at: u64) -> Option<Arc<Part>> {
        self.0.lock().iter().filter_map(Weak::upgrade).find(|part| part.range.contains(&at))
    }

    pub fn end_of_part_with(&self, at: u64) -> Option<u64> {
        self.part_with(at).map(|part| part.range.end)
    }

    /// `None` unless the parts hold all of the range, which is not empty.
    pub fn read(&self, source: &Source, range: &Range<u64>) -> Result<Option<Bytes>> {
        let (mut pieces, mut at) = (Vec::new(), range.start);
        while at < range.end {
            let Some(part) = self.part_with(at) else { return Ok(None) };
            let bytes = match part.fetch(source) {
                Ok(bytes) => bytes,
                Err(error) => return error.lock().take().map_or(Ok(None), Err),
            };
            let end = range.end.min(part.range.end);
            pieces.push(
                bytes.slice((at - part.range.start) as usize..(end - part.range.start) as usize),
            );
            at = end;
        }
        Ok(if pieces.len() == 1 { pieces.pop() } else { Some(pieces.concat().into()) })
    }
}

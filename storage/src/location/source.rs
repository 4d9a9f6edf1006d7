use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use itertools::Itertools;
use parking_lot::Mutex;

use super::prefetch::{InOrder, PREFETCHED_PART, Prefetch, Prefetched};
use super::s3;
use crate::{Error, Location, Result, Stamp, positioned};

/// One request for an object this small costs less than one each for its footer and columns.
const SMALL_OBJECT: u64 = 512 << 10;
/// Footers and page indexes are in this much of the end of a larger one.
const TAIL: u64 = 64 << 10;
/// Ranges that lie closer are fetched together.
const LARGEST_GAP: u64 = 512 << 10;
const LARGEST_FETCH: u64 = 8 << 20;

/// An open file that any number of threads can read at once.
#[derive(Clone, Debug)]
pub struct Source(Arc<Opened>);

#[derive(Debug)]
struct Opened {
    content: Content,
    location: Location,
    stamp: Stamp,
    prefetched: Prefetched,
}

#[derive(Debug)]
enum Content {
    File(File),
    /// With the parts that are at hand, each by its start.
    Object(Mutex<Vec<(u64, Bytes)>>),
}

impl Source {
    pub(super) fn open(location: &Location, expected: Option<&Stamp>) -> Result<Self> {
        let opened = |content, stamp| {
            Self(Arc::new(Opened {
                content,
                location: location.clone(),
                stamp,
                prefetched: Prefetched::default(),
            }))
        };
        let Some(path) = location.local_path() else {
            let stamp = expected.copied().map_or_else(|| location.stamp(), Ok)?;
            return Ok(opened(Content::Object(Mutex::default()), stamp));
        };
        let changed = || Error::Changed { location: location.clone() };
        let file = match File::open(path) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && expected.is_some() => {
                return Err(changed());
            }
            opened => opened.map_err(Error::io("open", location))?,
        };
        let stamp = Stamp::of(&file.metadata().map_err(Error::io("look at", location))?);
        if expected.is_some_and(|expected| *expected != stamp) {
            return Err(changed());
        }
        Ok(opened(Content::File(file), stamp))
    }

    pub fn location(&self) -> &Location {
        &self.0.location
    }

    /// The stamp that the file had when it was opened.
    pub fn stamp(&self) -> &Stamp {
        &self.0.stamp
    }

    pub fn len(&self) -> u64 {
        self.0.stamp.size
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Exactly these bytes. A range past the end comes from a damaged file's own offsets.
    pub fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        if range.start > range.end || range.end > self.len() {
            let cause = format!("it points to bytes {range:?}, but has only {}", self.len());
            return Err(Error::damaged(self.location(), cause));
        }
        match &self.0.content {
            _ if range.is_empty() => Ok(Bytes::new()),
            Content::File(file) => self.read_file(file, range),
            _ if let Some(bytes) = self.0.prefetched.read(self, &range)? => Ok(bytes),
            Content::Object(parts) => {
                let holds = |(start, bytes): &&(u64, Bytes)| {
                    *start <= range.start && range.end <= start + bytes.len() as u64
                };
                let (known, tail) = (
                    parts.lock().iter().find(holds).cloned(),
                    if self.len() <= SMALL_OBJECT { 0 } else { self.len() - TAIL },
                );
                let (start, bytes) = match known {
                    Some(part) => part,
                    None if range.start < tail => return self.fetch(range),
                    None => {
                        let part = (tail, self.fetch(tail..self.len())?);
                        parts.lock().push_mut(part).clone()
                    }
                };
                Ok(bytes.slice((range.start - start) as usize..(range.end - start) as usize))
            }
        }
    }

    /// The first bytes, which later reads find at hand. The rest of a small object is not fetched with them.
    pub fn head(&self, most: u64) -> Result<Bytes> {
        let range = 0..self.len().min(most);
        if let Content::Object(parts) = &self.0.content
            && !range.is_empty()
        {
            let part = (0, self.fetch(range.clone())?);
            parts.lock().push(part);
        }
        self.read_range(range)
    }

    /// Fetches these parts of an object now, in few requests, and keeps them for the reads to come.
    pub fn preload(&self, ranges: Vec<Range<u64>>) -> Result<()> {
        let Content::Object(parts) = &self.0.content else { return Ok(()) };
        for range in joined(ranges, LARGEST_GAP, u64::MAX) {
            let part = (range.start, self.read_range(range)?);
            parts.lock().push(part);
        }
        Ok(())
    }

    /// Starts to fetch these parts of an object side by side, for the reads that come while they are held.
    pub(crate) fn prefetch(&self, mut ranges: Vec<Range<u64>>) -> Option<Prefetch> {
        let Content::Object(parts) = &self.0.content else { return None };
        for (start, bytes) in parts.lock().iter() {
            ranges.retain(|range| range.start < *start || range.end > start + bytes.len() as u64);
        }
        // What lies between two ranges is held too, and nobody has counted it.
        let gap = (ranges.iter().map(|range| range.end - range.start).sum::<u64>()
            / ranges.len().max(1) as u64)
            .min(LARGEST_GAP);
        let pieces = joined(ranges, gap, PREFETCHED_PART).into_iter().flat_map(|range| {
            let starts = range.clone().step_by(PREFETCHED_PART as usize);
            starts.map(move |start| start..range.end.min(start + PREFETCHED_PART)).enumerate()
        });
        let in_turn = pieces.sorted_by_key(|(place, _)| *place).map(|(_, piece)| piece);
        Some(self.0.prefetched.start(self, in_turn))
    }

    /// How far a read from `start` can go within one prefetched part.
    pub(crate) fn prefetched_until(&self, start: u64) -> Option<u64> {
        self.location().is_remote().then(|| self.0.prefetched.end_of_part_with(start))?
    }

    fn read_file(&self, file: &File, range: Range<u64>) -> Result<Bytes> {
        match positioned::read(file, range.start, (range.end - range.start) as usize) {
            Ok(bytes) => Ok(bytes.into()),
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Err(self.changed()),
            Err(cause) => Err(Error::io("read", self.location())(cause)),
        }
    }

    /// Every answer carries the ETag of the object that it was cut from.
    pub(super) fn fetch(&self, range: Range<u64>) -> Result<Bytes> {
        match s3::read(self.location(), Some(range))? {
            Some((bytes, stamp)) if stamp == self.0.stamp => Ok(bytes),
            _ => Err(self.changed()),
        }
    }

    fn changed(&self) -> Error {
        Error::Changed { location: self.location().clone() }
    }

    /// Reads from the start. A local file is read unbuffered.
    pub fn reader(&self) -> SourceReader {
        self.reader_of(0..self.len())
    }

    pub fn reader_of(&self, range: Range<u64>) -> SourceReader {
        SourceReader {
            source: self.clone(),
            position: range.start,
            end: range.end,
            fetched: Bytes::new(),
            ahead: InOrder::default(),
        }
    }

    /// The XXH3 (64 bits) of the whole content.
    pub fn xxh3(&self) -> Result<u64> {
        let chunk = if self.location().is_remote() { LARGEST_FETCH } else { 1 << 20 };
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        for start in (0..self.len()).step_by(chunk as usize) {
            hasher.update(&self.read_range(start..self.len().min(start + chunk))?);
        }
        self.verify_unchanged()?;
        Ok(hasher.digest())
    }

    /// Fails with [`Error::Changed`] unless all that was read came from the file as it was opened.
    pub fn verify_unchanged(&self) -> Result<()> {
        let Content::File(file) = &self.0.content else { return Ok(()) };
        let metadata = file.metadata().map_err(Error::io("look at", self.location()))?;
        if Stamp::of(&metadata) == self.0.stamp { Ok(()) } else { Err(self.changed()) }
    }
}

/// Ranges within `gap` of each other become one, of at most `longest` bytes.
fn joined(mut ranges: Vec<Range<u64>>, gap: u64, longest: u64) -> Vec<Range<u64>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let is_near = next.start <= kept.end + gap && next.end - kept.start <= longest;
        if is_near {
            kept.end = kept.end.max(next.end);
        }
        is_near
    });
    ranges
}

#[derive(Debug)]
pub struct SourceReader {
    source: Source,
    /// The end of what has been read from the source.
    position: u64,
    end: u64,
    fetched: Bytes,
    ahead: InOrder,
}

impl Read for SourceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Content::File(file) = &self.source.0.content {
            let most = self.end.saturating_sub(self.position).min(buffer.len() as u64) as usize;
            let count = file.read_at(&mut buffer[..most], self.position)?;
            self.position += count as u64;
            return Ok(count);
        }
        if self.fetched.is_empty() {
            self.ahead.advance(&self.source, self.position..self.end);
            // Many a reader of the start wants only that.
            let first = self.position + self.position.clamp(SMALL_OBJECT, LARGEST_FETCH);
            let end = self.source.prefetched_until(self.position).unwrap_or(first);
            let range = self.position..end.min(self.end);
            self.fetched = self.source.read_range(range).map_err(io::Error::other)?;
            self.position += self.fetched.len() as u64;
        }
        let count = buffer.len().min(self.fetched.len());
        self.fetched.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}

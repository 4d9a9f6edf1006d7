//! Streams of batches, and ways to set them aside within a budget.

use std::iter::{self, Fuse};

use arrow::array::RecordBatch;
use bytesize::ByteSize;
use itertools::{Either, Itertools};
use skep_runtime::{Reservation, Resources};
use skep_storage::runs::{Order, RunWriter, Sorter, SpilledRun, batch_bytes, merge, slices};

use super::batch::{combine, plain};
use super::joining::LARGEST_BUILD;
use crate::{Error, Result};

/// Streams do no work, and open no file, until they are read.
pub type Stream<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>;

pub const COALESCED_BYTES: usize = 1 << 20;

/// What one kernel may use.
#[derive(Clone, Copy)]
pub struct Budget<'a> {
    pub bytes: usize,
    /// What an open file of the plan's widest table holds for its columns.
    pub file_bytes: usize,
    pub resources: &'a Resources,
}

impl Budget<'_> {
    /// Its bytes, or in a query with a pool, what that can lend.
    pub fn reserve(self) -> Reservation {
        self.resources.reserve(self.bytes)
    }

    /// Refuses rows or states that must be in memory at once, and would take over half of all there is.
    pub fn admit(self, bytes: usize, what: &str, way_out: &str) -> Result<()> {
        const ALWAYS_ADMITTED: usize = 24 << 20;
        let most = (self.resources.memory() / 2).clamp(ALWAYS_ADMITTED, LARGEST_BUILD);
        if bytes > most {
            let more = if most < LARGEST_BUILD { "raise --memory, or " } else { "" };
            return Err(Error::Invalid(format!(
                "{what} must be in memory at once, and pass {}; {more}{way_out}",
                ByteSize(most as u64)
            )));
        }
        Ok(())
    }

    /// How many runs may be read side by side, if each holds `for_columns` bytes beside its pages.
    fn fan_in(self, for_columns: usize) -> usize {
        const OPEN_FILES: usize = 384;
        const BYTES_PER_RUN: usize = 1 << 20;
        let fitting = (self.bytes / BYTES_PER_RUN).min(OPEN_FILES / self.resources.threads());
        fitting.clamp(4, 128).min(self.bytes / for_columns.max(1)).max(1)
    }
}

pub fn nothing<'a>() -> Stream<'a> {
    Box::new(iter::empty())
}

pub fn batches<'a>(batches: impl IntoIterator<Item = RecordBatch> + 'a) -> Stream<'a> {
    Box::new(batches.into_iter().map(Ok))
}

pub fn chained<'a>(streams: impl IntoIterator<Item = Stream<'a>> + 'a) -> Stream<'a> {
    Box::new(streams.into_iter().flatten())
}

pub fn lazily<'a>(make: impl FnOnce() -> Result<Stream<'a>> + 'a) -> Stream<'a> {
    Box::new(iter::once_with(make).flat_map(or_failure))
}

/// The streams that `next` gives, one after another.
pub fn in_turn<'a>(mut next: impl FnMut() -> Result<Option<Stream<'a>>> + 'a) -> Stream<'a> {
    Box::new(iter::from_fn(move || next().transpose()).flat_map(or_failure))
}

fn or_failure(stream: Result<Stream>) -> impl Iterator<Item = Result<RecordBatch>> {
    stream.map_or_else(|error| Either::Left(iter::once(Err(error))), Either::Right)
}

pub fn mapped<'a>(
    stream: Stream<'a>,
    mut change: impl FnMut(RecordBatch) -> Result<RecordBatch> + 'a,
) -> Stream<'a> {
    Box::new(stream.map(move |batch| change(batch?)).filter_ok(|batch| batch.num_rows() > 0))
}

pub fn first_rows(mut stream: Stream, mut rows: usize) -> Stream {
    Box::new(iter::from_fn(move || {
        let batch = if rows > 0 { stream.next()? } else { return None };
        Some(batch.map(|batch| {
            let taken = rows.min(batch.num_rows());
            rows -= taken;
            batch.slice(0, taken)
        }))
    }))
}

/// Joins small batches, until they have `rows` rows or a megabyte.
pub fn coalesced(stream: Stream, rows: usize) -> Stream {
    coalesced_to(stream, rows, COALESCED_BYTES)
}

pub fn coalesced_to(stream: Stream, rows: usize, bytes: usize) -> Stream {
    let mut stream = stream.fuse();
    let mut next = move || {
        let held = next_chunk(&mut stream, rows, bytes)?;
        held.first().map(|first| combine(first.schema_ref(), &held)).transpose()
    };
    Box::new(iter::from_fn(move || next().transpose()))
}

/// The next batches, until they have so many rows or bytes. There are none at the end.
pub fn next_chunk(
    stream: &mut Fuse<Stream>,
    rows: usize,
    bytes: usize,
) -> Result<Vec<RecordBatch>> {
    let (mut held, mut held_rows, mut held_bytes) = (Vec::new(), 0, 0);
    while held_rows < rows && held_bytes < bytes {
        let Some(batch) = stream.next().transpose()? else { break };
        held_rows += batch.num_rows();
        held_bytes += batch_bytes(&batch);
        held.push(batch);
    }
    Ok(held)
}

pub fn sorted<'a>(stream: Stream<'a>, order: Order, budget: Budget<'a>) -> Stream<'a> {
    lazily(move || {
        let mut sorter = Sorter::new(order, budget.bytes, budget.resources);
        for batch in stream {
            sorter.push(plain(batch?)?)?;
        }
        Ok(Box::new(sorter.finish()?.map(|batch| batch.map_err(Error::from))))
    })
}

/// Merges sorted runs into one.
pub fn merged<'a>(runs: Vec<Stream<'a>>, order: Order, budget: Budget<'a>) -> Stream<'a> {
    lazily(move || Ok(merge_at_once(fewer_runs(runs, &order, budget)?, &order)))
}

fn merge_at_once<'a>(runs: Vec<Stream<'a>>, order: &Order) -> Stream<'a> {
    if runs.len() <= 1 {
        return chained(runs);
    }
    Box::new(merge(runs.into_iter().map(|run| mapped(run, plain)).collect(), order))
}

/// Merges sorted runs until they are few enough to read side by side.
pub fn fewer_runs<'a>(
    mut runs: Vec<Stream<'a>>,
    order: &Order,
    budget: Budget,
) -> Result<Vec<Stream<'a>>> {
    // A stored run has no footer and no decoders, so of a wide table more of them fit than files.
    let (files, fan_in) =
        (budget.fan_in(budget.file_bytes), budget.fan_in(budget.file_bytes / 4).max(2));
    let is_wide = files < fan_in;
    let bytes = if is_wide { budget.bytes / 4 } else { budget.bytes };
    let mut buffer = SpillBuffer::new(Budget { bytes, ..budget });
    if is_wide && runs.len() > files {
        let (groups, mut stored) = (runs.into_iter().chunks(files), Vec::new());
        for some in &groups {
            stored.push(buffer.store(merge_at_once(some.collect(), order))?.read());
        }
        runs = stored;
    }
    while runs.len() > fan_in {
        let some = runs.drain(..fan_in.min(runs.len() - fan_in + 1)).collect();
        runs.push(buffer.store(merge_at_once(some, order))?.read());
    }
    Ok(runs)
}

/// Keeps streams for later: in memory while its budget lasts, then in one spill file.
pub struct SpillBuffer<'a> {
    left: Budget<'a>,
    spill: Option<RunWriter>,
}

#[derive(Clone, Default)]
pub struct Stored {
    held: Vec<RecordBatch>,
    spilled: Option<SpilledRun>,
}

impl<'a> SpillBuffer<'a> {
    pub fn new(budget: Budget<'a>) -> Self {
        Self { left: budget, spill: None }
    }

    pub fn store(&mut self, stream: Stream) -> Result<Stored> {
        let mut held = Vec::new();
        // Each slice has a header for each column, which in a wide one can outweigh the values.
        let headers = |batch: &RecordBatch| 128 * batch.num_columns();
        // Many stored runs may be read side by side, a batch of each.
        let cut = |batch: RecordBatch| {
            let bytes = (4 * headers(&batch)).max(512 << 10);
            slices(batch, bytes)
        };
        for batch in mapped(stream, plain).map_ok(cut).flatten_ok() {
            let batch = batch?;
            let bytes = batch_bytes(&batch) + headers(&batch);
            match &mut self.spill {
                Some(spill) => spill.write(&batch)?,
                None if bytes <= self.left.bytes => {
                    self.left.bytes -= bytes;
                    held.push(batch);
                }
                None => self.spill.insert(RunWriter::new(self.left.resources)?).write(&batch)?,
            }
        }
        Ok(Stored { held, spilled: self.spill.as_mut().map(RunWriter::finish_run) })
    }
}

impl Stored {
    pub fn read<'a>(self) -> Stream<'a> {
        Box::new(self.into_batches())
    }

    pub fn into_batches(self) -> impl Iterator<Item = Result<RecordBatch>> + Send {
        let spilled = self.spilled.into_iter().flatten().map(|batch| batch.map_err(Error::from));
        self.held.into_iter().map(Ok).chain(spilled)
    }
}

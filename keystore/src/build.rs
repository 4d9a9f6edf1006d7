//! Turns the keys of data files into one segment of summaries.

use std::mem::take;
use std::path::Path;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::datatypes::ToByteSlice;
use parking_lot::Mutex;
use skep_storage::{Location, Result};

use crate::hash::{append_hashes, hash_keys};
use crate::sealed::words;
use crate::segment::{HashRun, Listed, SegmentWriter};
use crate::sorted::HashSorter;
use crate::span::Span;
use crate::summary::{Nulls, Summary};

/// Longer runs would be sorted outside the processor's cache.
const LONGEST_RUN: usize = 128 << 10;

/// Takes one file after another: its batches of keys, then [`Self::end_file`].
pub struct SegmentBuilder {
    /// With the runs of the current file, in the order in which they were written.
    segment: Mutex<(SegmentWriter, Vec<HashRun>)>,
    longest: usize,
}

/// What one thread has of the current file. It can be used again for the next.
#[derive(Default)]
pub struct FilePart {
    sorter: HashSorter,
    pending: Vec<u64>,
    nulls: Nulls,
    span: Span,
}

impl SegmentBuilder {
    /// `memory` is that of each part.
    pub fn create(directory: &Path, memory: usize) -> Result<Self> {
        Ok(Self {
            segment: Mutex::new((SegmentWriter::create(directory)?, Vec::new())),
            // Eight bytes a hash, twice over while it is sorted, in a quarter of the memory.
            longest: (memory / 64).clamp(1 << 10, LONGEST_RUN),
        })
    }

    /// `spanned` is the integer column among `keys` whose least and greatest value are kept.
    /// Only the rows that are `whole` are hashed.
    pub fn push(
        &self,
        part: &mut FilePart,
        first_row: u64,
        keys: &[ArrayRef],
        whole: Option<NullBuffer>,
        spanned: Option<usize>,
    ) -> Result<()> {
        part.span = part.span.joined(Span::of(spanned.map(|column| &keys[column]))?);
        match whole {
            None => append_hashes(&mut part.pending, keys)?,
            Some(whole) => {
                let hashes = hash_keys(keys)?;
                part.nulls.add(first_row, &whole);
                part.pending.extend(whole.valid_indices().map(|row| hashes[row]));
            }
        }
        if part.pending.len() >= self.longest { self.flush(part) } else { Ok(()) }
    }

    /// Takes the file's parts in the order of their rows, and its id and row count. The runs of a
    /// file that broke off get neither.
    pub fn end_file(&mut self, parts: &mut [FilePart], read: Option<(u64, u64)>) -> Result<Listed> {
        let mut summary = Summary::default();
        for part in parts {
            if read.is_some() && !part.pending.is_empty() {
                self.flush(part)?;
            }
            part.pending.clear();
            summary.span = summary.span.joined(take(&mut part.span));
            summary.nulls = summary.nulls.then(take(&mut part.nulls));
        }
        let (segment, runs) = self.segment.get_mut();
        (summary.id, summary.rows) = read.unwrap_or_default();
        summary.hashes = runs.iter().map(|run| run.length).sum();
        segment.list(&summary, runs);
        Ok((summary, take(runs)))
    }

    pub fn finish(self) -> Result<Location> {
        self.segment.into_inner().0.finish()
    }

    fn flush(&self, FilePart { sorter, pending, .. }: &mut FilePart) -> Result<()> {
        sorter.sort(pending);
        pending.iter_mut().for_each(|hash| *hash = hash.to_le());
        let (segment, runs) = &mut *self.segment.lock();
        runs.push(segment.write_run(words(pending.to_byte_slice()))?);
        pending.clear();
        Ok(())
    }
}

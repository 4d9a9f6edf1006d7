//! Turns the keys of data files into one segment of summaries.

use std::path::Path;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::datatypes::ToByteSlice;
use skep_storage::{Location, Result};

use crate::hash::hash_keys;
use crate::sealed::words;
use crate::segment::{Listed, SegmentWriter};
use crate::sorted::HashSorter;
use crate::span::Span;

/// Longer runs would be sorted outside the processor's cache.
const LONGEST_RUN: usize = 128 << 10;

/// Takes one file after another: its batches of keys, then [`Self::end_file`].
pub struct SegmentBuilder {
    segment: SegmentWriter,
    longest: usize,
    sorter: HashSorter,
    pending: Vec<u64>,
    current: Listed,
}

impl SegmentBuilder {
    pub fn create(directory: &Path, memory: usize) -> Result<Self> {
        Ok(Self {
            segment: SegmentWriter::create(directory)?,
            // Eight bytes a hash, twice over while it is sorted, in a quarter of the memory.
            longest: (memory / 64).clamp(1 << 10, LONGEST_RUN),
            sorter: HashSorter::default(),
            pending: Vec::new(),
            current: Listed::default(),
        })
    }

    /// `spanned` is the integer column among `keys` whose least and greatest value are kept.
    /// Only the rows that are `whole` are hashed.
    pub fn push(
        &mut self,
        first_row: u64,
        keys: &[ArrayRef],
        whole: Option<NullBuffer>,
        spanned: Option<usize>,
    ) -> Result<()> {
        let (summary, _) = &mut self.current;
        summary.span = summary.span.joined(Span::of(spanned.map(|column| &keys[column]))?);
        let hashes = hash_keys(keys)?;
        match whole {
            None => self.pending.extend(hashes),
            Some(whole) => {
                summary.nulls.add(first_row, &whole);
                self.pending.extend(whole.valid_indices().map(|row| hashes[row]));
            }
        }
        if self.pending.len() >= self.longest { self.flush() } else { Ok(()) }
    }

    /// Takes the file's id and row count. The runs of a file that broke off get neither.
    pub fn end_file(&mut self, read: Option<(u64, u64)>) -> Result<Listed> {
        if read.is_some() && !self.pending.is_empty() {
            self.flush()?;
        }
        self.pending.clear();
        let (mut summary, runs) = std::mem::take(&mut self.current);
        (summary.id, summary.rows) = read.unwrap_or_default();
        summary.hashes = runs.iter().map(|run| run.length).sum();
        self.segment.list(&summary, &runs);
        Ok((summary, runs))
    }

    pub fn finish(self) -> Result<Location> {
        self.segment.finish()
    }

    fn flush(&mut self) -> Result<()> {
        self.sorter.sort(&mut self.pending);
        self.pending.iter_mut().for_each(|hash| *hash = hash.to_le());
        self.current.1.push(self.segment.write_run(words(self.pending.to_byte_slice()))?);
        self.pending.clear();
        Ok(())
    }
}

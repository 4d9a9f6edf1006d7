//! The unit that makes summaries.

use std::path::PathBuf;

use arrow::datatypes::ToByteSlice;
use serde::{Deserialize, Serialize};
use skep_runtime::{Resources, Unit};
use skep_storage::Location;

use super::hash::{hash_keys, whole_keys};
use super::reader::{KeyFile, KeyReader};
use super::sealed::words;
use super::segment::{Listed, Run, SegmentWriter};
use super::sorted::HashSorter;
use super::span::Span;
use crate::trouble::{Attempt, attempt};
use crate::{Error, Result};

/// Longer runs would be sorted outside the processor's cache.
const LONGEST_RUN: usize = 128 << 10;

/// Reads the keys of some files and writes their hashes as one segment.
#[derive(Serialize, Deserialize)]
pub struct SummariseUnit {
    pub(super) reader: KeyReader,
    pub(super) files: Vec<KeyFile>,
    pub(super) directory: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Summarised {
    pub(super) segment: Location,
    pub(super) attempts: Vec<Attempt<Listed>>,
    /// The size of the data files.
    pub(super) bytes: u64,
}

impl Unit for SummariseUnit {
    const KIND: &'static str = "key-summary";
    type Output = Summarised;
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Summarised> {
        let mut runs = Runs {
            segment: SegmentWriter::create(&self.directory)?,
            longest: (resources.memory_per_thread() / 64).clamp(1 << 10, LONGEST_RUN),
            sorter: HashSorter::default(),
            pending: Vec::new(),
        };
        let mut attempts = Vec::new();
        for file in &self.files {
            let mut listed = Listed::default();
            let read = self.summarise(file, &mut listed, &mut runs, resources);
            let read = attempt(&file.location, read)?;
            let (summary, written) = &mut listed;
            // The runs of a file that broke off are listed under no file's id.
            summary.id = if read.is_ok() { file.id } else { 0 };
            summary.hashes = written.iter().map(|run| run.length).sum();
            runs.pending.clear();
            runs.segment.list(summary, written);
            attempts.push(read.map(|()| listed));
        }
        let bytes = self.files.iter().map(|file| file.stamp.size).sum();
        Ok(Summarised { segment: runs.segment.finish()?, attempts, bytes })
    }
}

impl SummariseUnit {
    fn summarise(
        &self,
        file: &KeyFile,
        (summary, written): &mut Listed,
        runs: &mut Runs,
        resources: &Resources,
    ) -> Result<()> {
        let spanned = self.reader.first_stored_integer();
        summary.rows = self.reader.read(file, resources, |first_row, keys| {
            summary.span = summary.span.joined(Span::of(spanned.map(|column| &keys[column]))?);
            let hashes = hash_keys(keys)?;
            match whole_keys(keys) {
                None => runs.pending.extend(hashes),
                Some(whole) => {
                    summary.nulls.add(first_row, &whole);
                    runs.pending.extend(whole.valid_indices().map(|row| hashes[row]));
                }
            }
            if runs.pending.len() >= runs.longest {
                written.push(runs.flush()?);
            }
            Ok(())
        })?;
        if !runs.pending.is_empty() {
            written.push(runs.flush()?);
        }
        Ok(())
    }
}

struct Runs {
    segment: SegmentWriter,
    longest: usize,
    sorter: HashSorter,
    pending: Vec<u64>,
}

impl Runs {
    fn flush(&mut self) -> Result<Run> {
        self.sorter.sort(&mut self.pending);
        self.pending.iter_mut().for_each(|hash| *hash = hash.to_le());
        let run = self.segment.write_run(words(self.pending.to_byte_slice()))?;
        self.pending.clear();
        Ok(run)
    }
}

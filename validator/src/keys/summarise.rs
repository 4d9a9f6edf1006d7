//! The units that make and read summaries.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skep_storage::{Location, Resources, Unit};

use super::hash::{hash_keys, whole_keys};
use super::reader::{KeyFile, KeyReader};
use super::segment::{Run, SegmentWriter, Summary, words};
use super::sorted::{HashFilter, HashSorter, Word, value};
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
    pub(super) attempts: Vec<Attempt<Summary>>,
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
            encoded: Vec::new(),
        };
        let mut attempts = Vec::new();
        for file in &self.files {
            let mut summary = Summary::default();
            let read = self.summarise(file, &mut summary, &mut runs, resources);
            let read = attempt(&file.location, read)?;
            // The runs of a file that broke off are listed under no file's id.
            summary.id = if read.is_ok() { file.id } else { 0 };
            runs.pending.clear();
            runs.segment.list(&summary);
            attempts.push(read.map(|()| summary));
        }
        let bytes = self.files.iter().map(|file| file.stamp.size).sum();
        Ok(Summarised { segment: runs.segment.finish()?, attempts, bytes })
    }
}

impl SummariseUnit {
    fn summarise(
        &self,
        file: &KeyFile,
        summary: &mut Summary,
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
                summary.runs.push(runs.flush()?);
            }
            Ok(())
        })?;
        if !runs.pending.is_empty() {
            summary.runs.push(runs.flush()?);
        }
        Ok(())
    }
}

struct Runs {
    segment: SegmentWriter,
    longest: usize,
    sorter: HashSorter,
    pending: Vec<u64>,
    encoded: Vec<Word>,
}

impl Runs {
    fn flush(&mut self) -> Result<Run> {
        self.encoded.clear();
        self.encoded.extend(self.sorter.sort(&self.pending).iter().map(|hash| hash.to_le_bytes()));
        self.pending.clear();
        Ok(self.segment.write_run(&self.encoded)?)
    }
}

/// Which hashes a reading of summaries gives back.
#[derive(Clone, Copy)]
pub(super) enum Wanted<'a> {
    Nothing,
    /// One from each run is enough to tell that a file must be opened.
    OneAmong(&'a HashFilter),
    OneOutside(&'a HashFilter),
    All,
}

/// Verifies some summaries of one segment, and gives the wanted hashes of each that is whole.
pub(super) fn probe(
    segment: &Location,
    summaries: &[&Summary],
    wanted: Wanted<'_>,
) -> Vec<Option<Vec<u64>>> {
    let segment = segment.open(None).ok();
    let probe_one = |summary: &&Summary| {
        let mut found = Vec::new();
        for run in &summary.runs {
            let bytes = run.read(segment.as_ref()?).ok()?;
            let mut hashes = words(&bytes).iter().map(value);
            match wanted {
                Wanted::Nothing => {}
                Wanted::OneAmong(filter) => {
                    found.extend(hashes.find(|&hash| filter.contains(hash)))
                }
                Wanted::OneOutside(filter) => {
                    found.extend(hashes.find(|&hash| !filter.contains(hash)))
                }
                Wanted::All => found.extend(hashes),
            }
        }
        Some(found)
    };
    summaries.iter().map(probe_one).collect()
}

//! Compares keys by value on a cluster: some units spread them by hash, and others take a range each.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_keystore::HashFilter;
use skep_runtime::{Resources, Unit};
use skep_storage::runs::{Extent, PackedRun, Scattered};
use skep_storage::{Location, Outbox, Scratch, Sent};
use skep_table::DataFile;

use super::compare::{self, CELL_BITS, Label, Tallies};
use super::reader::{KeyFile, KeyReader};
use crate::trouble::Attempt;
use crate::{Error, Report, Result};

/// About the bytes of data files behind each range.
const RANGE_BYTES: u64 = 256 << 20;

pub(super) struct Exchange<'a> {
    scratch: Scratch,
    ranges: u32,
    resources: &'a Resources,
}

impl<'a> Exchange<'a> {
    pub fn new(files: &[&KeyFile], resources: &'a Resources) -> Result<Self> {
        let bytes: u64 = files.iter().map(|file| file.listed.stamp.size).sum();
        let ranges = (bytes / RANGE_BYTES).clamp(4, 4096).next_power_of_two() as u32;
        Ok(Self { scratch: Scratch::new(resources)?, ranges, resources })
    }

    /// The extents of each range.
    pub fn spread(
        &self,
        reader: &KeyReader,
        files: &[&KeyFile],
        only: Option<&HashFilter>,
        report: &mut Report,
    ) -> Result<Vec<Vec<Extent>>> {
        let (files, directory) = (compare::readable(files, report), self.scratch.location());
        let only = only
            .map(|hashes| {
                Outbox::send_words(directory, hashes.within(&(0..=u64::MAX)), self.resources)
            })
            .transpose()?;
        let unit = |files: &[(&KeyFile, u32)]| SpreadUnit {
            reader: reader.clone(),
            files: files.iter().map(|(file, place)| (reader.describe(file), *place)).collect(),
            only: only.clone(),
            ranges: self.ranges,
            directory: directory.clone(),
        };
        let units =
            files.chunks(files.len().div_ceil(2 * self.ranges as usize).max(1)).map(unit).collect();
        let (runs, attempts): (Vec<_>, Vec<_>) =
            self.resources.distribute(units)?.into_iter().unzip();
        files
            .iter()
            .zip(attempts.into_iter().flatten())
            .for_each(|((file, _), attempt)| file.note(report, attempt.as_ref().copied()));
        Ok(PackedRun::by_part(&runs)
            .into_iter()
            .pad_using(self.ranges as usize, |_| Vec::new())
            .collect())
    }

    /// Counts the rows that have no match among `parents`, or without those, the duplicates.
    pub fn compare(
        &self,
        reader: &KeyReader,
        files: &Arc<[Label]>,
        rows: Vec<Vec<Extent>>,
        parents: Option<Vec<Vec<Extent>>>,
    ) -> Result<Tallies> {
        let unit = |(range, rows): (usize, Vec<Extent>)| CompareUnit {
            reader: reader.clone(),
            files: Arc::clone(files),
            rows,
            parents: parents.as_ref().map(|parents| parents[range].clone()),
        };
        let (units, mut total) = (
            rows.into_iter().enumerate().filter(|(_, rows)| !rows.is_empty()).map(unit),
            Tallies::new(),
        );
        for (partition, tally) in self.resources.distribute(units.collect())?.into_iter().flatten()
        {
            total.entry(partition).or_default().merge(tally);
        }
        Ok(total)
    }
}

/// Reads the keys of some files, and packs them by range of hashes.
#[derive(Serialize, Deserialize)]
pub struct SpreadUnit {
    reader: KeyReader,
    files: Vec<(DataFile, u32)>,
    only: Option<Sent>,
    ranges: u32,
    directory: Location,
}

impl Unit for SpreadUnit {
    const KIND: &'static str = "key-spread";
    type Output = (PackedRun, Vec<Attempt<u64>>);
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Self::Output> {
        let only = self.only.map(|hashes| hashes.words().map(HashFilter::new)).transpose()?;
        let (rows, attempts) =
            compare::spread(&self.reader, &self.files, only.as_ref(), resources)?;
        let cells = (1 << CELL_BITS) / self.ranges;
        let ranges = (0..self.ranges).map(|range| range * cells..(range + 1) * cells);
        Ok((rows.pack(ranges, &self.directory, resources)?, attempts))
    }
}

/// Compares the keys of one range of hashes.
#[derive(Serialize, Deserialize)]
pub struct CompareUnit {
    reader: KeyReader,
    files: Arc<[Label]>,
    rows: Vec<Extent>,
    parents: Option<Vec<Extent>>,
}

impl Unit for CompareUnit {
    const KIND: &'static str = "key-compare";
    type Output = Tallies;
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Tallies> {
        let unpack = |extents| Scattered::unpack(extents, resources.memory() / 4, resources);
        let rows = unpack(&self.rows)?;
        match &self.parents {
            Some(parents) => compare::count_orphans(
                &self.reader,
                &self.files,
                [&unpack(parents)?, &rows],
                None,
                resources,
            ),
            None => compare::count_duplicates(&self.reader, &self.files, &rows, None, resources),
        }
    }
}

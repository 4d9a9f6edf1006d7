//! The files that a scan reads, and how they are dealt into units.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use itertools::Itertools;

use skep_layout::{Bucketing, TableSpec};
use skep_metastore::{DataFile, Snapshot};
use skep_storage::format::ColumnPredicate;
use skep_storage::{Location, Stamp};

use super::units::Share;
use crate::query::predicates::wanted_buckets;

/// Less is not worth a thread.
const LEAST_UNIT_ROWS: u64 = 1 << 15;
/// For a file whose rows were never counted.
const GUESSED_ROW_BYTES: u64 = 24;

/// All that reading one file takes, beside the table's spec.
pub struct ScanFile {
    pub location: Location,
    pub stamp: Stamp,
    /// Its place among the snapshot's.
    pub partition: usize,
    /// The bucket that all its rows are proven to belong to.
    pub bucket: Option<u32>,
    /// The rows that an index chose.
    pub rows: Option<Vec<Range<u64>>>,
    pub weight: u64,
}

impl ScanFile {
    pub fn proven_bucket(file: &DataFile, bucketing: Option<&Bucketing>) -> Option<u32> {
        let bucket = file.bucket?.bucket;
        (file.is_placed() && bucket < bucketing?.count).then_some(bucket)
    }

    pub fn new(file: &DataFile, partition: usize, bucketing: Option<&Bucketing>) -> Self {
        Self {
            location: file.location.clone(),
            stamp: file.stamp,
            partition,
            bucket: Self::proven_bucket(file, bucketing),
            rows: None,
            weight: file.rows().unwrap_or(file.stamp.size.div_ceil(GUESSED_ROW_BYTES)),
        }
    }
}

/// For each layout among a table's partitions, the buckets that predicates leave.
pub struct WantedBuckets<'a>(HashMap<&'a Bucketing, BTreeSet<u32>>);

impl<'a> WantedBuckets<'a> {
    pub fn new(snapshot: &'a Snapshot, predicates: &[ColumnPredicate]) -> Self {
        let spec: &TableSpec = &snapshot.table.spec;
        let layouts =
            snapshot.partitions.iter().filter_map(|partition| partition.bucketing.as_ref());
        let wanted = |layout| Some((layout, wanted_buckets(predicates, layout, spec)?));
        Self(layouts.unique().filter_map(wanted).collect())
    }

    pub fn allows(&self, layout: &Bucketing, bucket: u32) -> bool {
        self.0.get(layout).is_none_or(|wanted| wanted.contains(&bucket))
    }
}

pub type Unit<'a> = Vec<(&'a ScanFile, Share)>;

/// A unit holds every bucket that is congruent modulo `count`, across all partitions.
pub fn by_bucket(files: Vec<&ScanFile>, count: u32) -> Vec<Unit<'_>> {
    let mut units = vec![Unit::new(); count as usize];
    for file in files {
        units[(file.bucket.unwrap_or(0) % count) as usize].push((file, Share::WHOLE));
    }
    units
}

/// A few units for each thread: small files together, and large ones in shares if they can be cut.
pub fn by_size(files: Vec<&ScanFile>, threads: usize, can_cut: bool) -> Vec<Unit<'_>> {
    let total: u64 = files.iter().map(|file| file.weight).sum();
    let enough = (total / (8 * threads as u64)).max(LEAST_UNIT_ROWS);
    let (mut units, mut weight) = (vec![Unit::new()], 0);
    for file in files {
        let shares = if can_cut && threads > 1 { (file.weight / enough).max(1) } else { 1 };
        for share in Share::all(shares as usize) {
            if weight >= enough {
                units.push(Unit::new());
                weight = 0;
            }
            weight += file.weight / shares;
            units.last_mut().into_iter().for_each(|unit| unit.push((file, share)));
        }
    }
    units
}

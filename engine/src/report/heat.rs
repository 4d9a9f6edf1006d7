//! The sizes and faults of a table's buckets, partition by partition.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::Serialize;
use skep_layout::file_name::BucketFile;
use skep_metastore::{Partition, Snapshot};

use crate::advise::survey::{bucket_bytes, size, skew_of};
use crate::check::Finding;

/// Past these, a cell stands for several neighbours, and shows the largest and any fault.
const MOST_COLUMNS: usize = 256;
const MOST_ROWS: usize = 2000;

#[derive(Clone, Debug, Serialize)]
pub struct HeatMap {
    pub rows: Vec<HeatRow>,
    /// Of the partition that has the most.
    pub buckets: usize,
    pub buckets_per_cell: usize,
    /// The bytes of the largest bucket.
    pub largest: u64,
    /// That of the most uneven partition.
    pub skew: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct HeatRow {
    pub label: String,
    pub size: String,
    /// How many times the average bucket the largest one is.
    pub skew: f64,
    /// The bytes of each cell.
    pub cells: Vec<u64>,
    /// The cells that have an error or lack a file.
    pub faulty: BTreeSet<usize>,
    /// In its files or on it as a whole.
    pub errors: usize,
}

impl HeatMap {
    pub(super) fn new(snapshot: &Snapshot, findings: &[Finding]) -> Self {
        let partitions = &snapshot.partitions;
        let counts = partitions.iter().filter_map(|partition| partition.bucketing.as_ref());
        let buckets = counts.map(|layout| layout.count as usize).max().unwrap_or(1);
        let buckets_per_cell = buckets.div_ceil(MOST_COLUMNS);
        let errors = findings.iter().filter(|finding| finding.is_error());
        let errors =
            errors.into_group_map_by(|finding| finding.partition.as_deref().unwrap_or_default());

        let row = |group: &[Partition]| {
            let mut row = HeatRow::empty(group);
            for partition in group {
                let errors = errors.get(partition.name.as_str()).map_or(&[][..], Vec::as_slice);
                row.add(partition, errors, buckets_per_cell);
            }
            row
        };
        let rows =
            partitions.chunks(partitions.len().div_ceil(MOST_ROWS).max(1)).map(row).collect_vec();
        let largest = rows.iter().flat_map(|row| &row.cells).copied().max().unwrap_or(0);
        let skew = rows.iter().map(|row| row.skew).fold(1.0, f64::max);
        Self { rows, buckets, buckets_per_cell, largest, skew }
    }
}

impl HeatRow {
    fn empty(group: &[Partition]) -> Self {
        let label = match group {
            [first, .., last] => format!("{} to {}", first.name, last.name),
            _ => group.iter().map(|only| only.name.as_str()).collect(),
        };
        let size = size(group.iter().map(Partition::bytes).sum());
        Self { label, size, skew: 1.0, cells: Vec::new(), faulty: BTreeSet::new(), errors: 0 }
    }

    fn add(&mut self, partition: &Partition, errors: &[&Finding], buckets_per_cell: usize) {
        let buckets = bucket_bytes(partition);
        self.skew = self.skew.max(skew_of(&buckets));
        self.cells.resize(self.cells.len().max(buckets.len().div_ceil(buckets_per_cell)), 0);
        for (bucket, bytes) in buckets.iter().enumerate() {
            let cell = &mut self.cells[bucket / buckets_per_cell];
            *cell = (*cell).max(*bytes);
        }
        self.errors += errors.len();

        let bucket_of = |name: &str| match partition.bucketing {
            Some(_) => partition
                .file(name)
                .map_or_else(|| BucketFile::parse(name), |file| file.bucket)
                .map(|name| name.bucket as usize),
            None => Some(0),
        };
        let files = errors.iter().filter_map(|finding| {
            Some(finding.file.as_ref()?.strip_prefix(&partition.name)?.trim_start_matches('/'))
        });
        let mut faulty =
            files.filter_map(bucket_of).filter(|bucket| *bucket < buckets.len()).collect_vec();
        if errors.iter().any(|finding| finding.rule.name == "missing-bucket") {
            let present: BTreeSet<_> =
                partition.files.iter().filter_map(|file| bucket_of(&file.name)).collect();
            faulty.extend((0..buckets.len()).filter(|bucket| !present.contains(bucket)));
        }
        self.faulty.extend(faulty.into_iter().map(|bucket| bucket / buckets_per_cell));
    }
}

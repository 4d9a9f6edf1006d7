//! The files that a scan reads, and how they are dealt into units.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_layout::hash::bucket_ids;
use skep_layout::{Bucketing, TableSpec, Value};
use skep_metastore::{ListedFile, Snapshot};
use skep_storage::format::{ColumnPredicate, Scan};
use skep_table::DataFile;

use super::units::Share;

/// Lists on the columns of a bucket key multiply; past this they rule out next to nothing.
const MOST_KEYS_HASHED: usize = 1 << 20;
/// Less is not worth a thread.
const LEAST_UNIT_ROWS: u64 = 1 << 15;
/// For a file whose rows were never counted.
const GUESSED_ROW_BYTES: u64 = 24;

/// A file of a scan, with what the planner has found out about it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ScanFile {
    pub data: DataFile,
    /// Its place among the snapshot's.
    pub partition: usize,
    /// The bucket that all its rows are proven to belong to.
    pub bucket: Option<u32>,
    /// The rows that an index chose.
    pub rows: Option<Vec<Range<u64>>>,
    pub weight: u64,
    /// Rows may be skipped by what its footer says.
    pub trusts_statistics: bool,
}

impl ScanFile {
    pub fn proven_bucket(file: &ListedFile, bucketing: Option<&Bucketing>) -> Option<u32> {
        let bucket = file.bucket?.bucket;
        (file.is_placed() && bucket < bucketing?.count).then_some(bucket)
    }

    pub fn new(
        data: DataFile,
        file: &ListedFile,
        partition: usize,
        bucketing: Option<&Bucketing>,
        trusts_statistics: bool,
    ) -> Self {
        Self {
            trusts_statistics,
            data,
            partition,
            bucket: Self::proven_bucket(file, bucketing),
            rows: None,
            weight: file.rows().unwrap_or(file.stamp.size.div_ceil(GUESSED_ROW_BYTES)),
        }
    }

    /// What the table's scan asks of this file.
    pub fn request(&self, all: &Scan) -> Scan {
        let predicates = if self.trusts_statistics { all.predicates.clone() } else { Vec::new() };
        Scan {
            predicates,
            rows: self.rows.as_ref().map(|ranges| ranges.iter().cloned().collect()),
            ..all.clone()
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

pub type FileGroup<'a> = Vec<(&'a ScanFile, Share)>;

/// A unit holds every bucket that is congruent modulo `count`, across all partitions.
pub fn by_bucket(files: Vec<&ScanFile>, count: u32) -> Vec<FileGroup<'_>> {
    let mut units = vec![FileGroup::new(); count as usize];
    for file in files {
        units[(file.bucket.unwrap_or(0) % count) as usize].push((file, Share::WHOLE));
    }
    units
}

/// A few units for each thread: small files together, and large ones in shares if they can be cut.
pub fn by_size(files: Vec<&ScanFile>, threads: usize, can_cut: bool) -> Vec<FileGroup<'_>> {
    let total: u64 = files.iter().map(|file| file.weight).sum();
    let enough = (total / (8 * threads as u64)).max(LEAST_UNIT_ROWS);
    let (mut units, mut weight) = (vec![FileGroup::new()], 0);
    for file in files {
        let shares = if can_cut && threads > 1 { (file.weight / enough).max(1) } else { 1 };
        for share in Share::all(shares as usize) {
            if weight >= enough {
                units.push(FileGroup::new());
                weight = 0;
            }
            weight += file.weight / shares;
            units.last_mut().into_iter().for_each(|unit| unit.push((file, share)));
        }
    }
    units
}

/// The buckets that can hold a row which meets all of `predicates`, if they name its key.
fn wanted_buckets(
    predicates: &[ColumnPredicate],
    bucketing: &Bucketing,
    spec: &TableSpec,
) -> Option<BTreeSet<u32>> {
    let columns = spec.columns_named(&bucketing.columns).ok()?;
    let shortest_list = |name: &String| {
        let own = predicates.iter().filter(|predicate| predicate.column == *name);
        own.filter_map(|predicate| predicate.test.listed()).min_by_key(|values| values.len())
    };
    let lists: Vec<_> = bucketing.columns.iter().map(shortest_list).collect::<Option<_>>()?;
    let count = lists.iter().try_fold(1_usize, |count, list| count.checked_mul(list.len()));
    count.filter(|count| *count <= MOST_KEYS_HASHED)?;
    let keys = lists.iter().map(|list| list.iter()).multi_cartesian_product().collect_vec();
    let arrays = columns.iter().enumerate().map(|(position, column)| {
        let values = keys.iter().map(|key| key[position]);
        Value::to_array(values, &column.data_type, spec.unit_of(&column.name)).ok()
    });
    let arrays: Vec<_> = arrays.collect::<Option<_>>()?;
    let types = columns.iter().map(|column| &column.data_type);
    let key = types.zip(arrays.iter().map(AsRef::as_ref)).collect_vec();
    Some(bucket_ids(bucketing.hash, bucketing.count, &key).ok()?.into_iter().collect())
}

//! What an external table has lost since a check saw it, as against what its owner has rewritten.

use std::collections::{BTreeMap, HashMap, HashSet};

use skep_layout::file_name::BucketFile;
use skep_layout::partition::parse_partition_name;

use crate::listing::Tree;
use crate::store::{FileRecord, Rows};
use crate::{LostFile, Partition, Problem, Result, Table};

/// The files that had rows and have gone, unless new ones have taken the place of all that their
/// bucket, or their partition, held.
pub(crate) fn lost_files(
    partition: &Partition,
    records: &BTreeMap<String, Box<FileRecord>>,
) -> Vec<LostFile> {
    let mut gone = records
        .iter()
        .filter(|(name, record)| record.rows() > 0 && partition.file(name).is_none())
        .peekable();
    if gone.peek().is_none() {
        return Vec::new();
    }
    let bucket_of = |name: &str| {
        partition.bucketing.as_ref().and(BucketFile::parse(name)).map(|name| name.bucket)
    };
    // By bucket, and under `None` for the whole partition: whether all of its files are new.
    let mut is_rewritten = HashMap::new();
    for file in &partition.files {
        // By size, as a copy of the table changes every stamp.
        let earlier = records.get(&file.name).filter(|record| record.stamp.size == file.stamp.size);
        if earlier.is_none_or(|record| record.rows() > 0) {
            for group in [None, bucket_of(&file.name)] {
                *is_rewritten.entry(group).or_insert(true) &= earlier.is_none();
            }
        }
    }
    let is_replaced = |name: &str| {
        [None, bucket_of(name)].iter().any(|group| is_rewritten.get(group) == Some(&true))
    };
    let lost = gone.filter(|(name, _)| !is_replaced(name));
    lost.map(|(name, record)| LostFile { name: name.clone(), rows: record.rows() }).collect()
}

pub(crate) fn note_missing_partitions(tree: &mut Tree, table: &Table, rows: &Rows) -> Result<()> {
    let listed: HashSet<&String> =
        tree.partitions.iter().chain(&tree.dropped).map(|found| &found.name).collect();
    for name in
        rows.recorded_partitions(table.id)?.into_iter().filter(|name| !listed.contains(name))
    {
        let Ok(values) = parse_partition_name(&table.spec.partition_columns, &name) else {
            continue;
        };
        let records = rows.files(table.id, &name)?.map(|records| records.files).unwrap_or_default();
        let rows = records.values().map(|record| record.rows()).sum();
        if rows > 0 && tree.spellings_of(&values).is_empty() {
            tree.problems.push((values.clone(), Problem::MissingPartition { name, values, rows }));
        }
    }
    Ok(())
}

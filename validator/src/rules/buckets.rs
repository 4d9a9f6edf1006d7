use std::collections::BTreeMap;

use hashbrown::HashMap;
use skep_layout::file_name::NameStyle;
use skep_layout::{TableName, TimestampUnit};
use skep_metastore::{ListedFile, Partition, Table};
use skep_storage::format::Scan;
use skep_table::TableReader;

use crate::{Checksum, Result};

/// The files of a bucketed partition, sorted out by what their names say.
pub(super) struct Buckets<'a> {
    pub table: &'a TableName,
    pub partition: &'a Partition,
    pub count: u32,
    /// The files of each bucket that has any.
    pub runs: BTreeMap<u32, Vec<&'a ListedFile>>,
    /// Files named for a bucket past the last.
    pub beyond: Vec<(&'a ListedFile, u32)>,
    /// Files named for no bucket, and later attempts with the file that they repeat.
    pub strays: Vec<(&'a ListedFile, Option<&'a ListedFile>)>,
    pub has_hive_names: bool,
    /// The table says that its empty buckets have no file.
    pub omits_empty: bool,
}

impl<'a> Buckets<'a> {
    pub fn of(table: &'a Table, reader: &TableReader, partition: &'a Partition) -> Option<Self> {
        let count = partition.bucketing.as_ref()?.count;
        let (mut runs, mut beyond, mut strays) =
            (BTreeMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
        let mut attempts = HashMap::<_, Vec<&ListedFile>>::with_capacity(partition.files.len());
        for file in &partition.files {
            let Some(name) = file.bucket else {
                strays.push((file, None));
                continue;
            };
            let original = (name.style == NameStyle::Hive).then(|| {
                let (directory, own) = file.name.rsplit_once('/').unwrap_or(("", &file.name));
                let copies = own.split('.').next().and_then(|stem| stem.splitn(3, '_').nth(2));
                let earlier = attempts.entry((directory, name.bucket, copies)).or_default();
                let original = earlier
                    .iter()
                    .copied()
                    .find(|first| has_same_rows(reader, partition, first, file));
                earlier.push(file);
                original
            });
            match original.flatten() {
                _ if name.bucket >= count => beyond.push((file, name.bucket)),
                Some(original) => strays.push((file, Some(original))),
                None => runs.entry(name.bucket).or_default().push(file),
            }
        }
        Some(Self {
            table: &table.name,
            partition,
            count,
            runs,
            beyond,
            strays,
            has_hive_names: !attempts.is_empty(),
            omits_empty: table.spec.omits_empty_buckets(),
        })
    }

    /// The buckets that have no file.
    pub fn gaps(&self) -> impl Iterator<Item = u32> {
        (0..self.count).filter(|bucket| !self.runs.contains_key(bucket))
    }

    pub fn gap_count(&self) -> u64 {
        u64::from(self.count) - self.runs.len() as u64
    }
}

/// Hive names a file for the attempt that wrote it, so `000001_1` may repeat `000001_0` or be all
/// that a later insert left. Only the rows tell, and a file that cannot be read repeats none.
fn has_same_rows(
    reader: &TableReader,
    partition: &Partition,
    a: &ListedFile,
    b: &ListedFile,
) -> bool {
    let checksum = |file: &ListedFile| -> Result<Checksum> {
        let names = reader.columns().iter().map(|column| &column.name);
        let scan = Scan { strict: true, ..Scan::new(names, TimestampUnit::Exact) };
        let batches = reader.open(&reader.file(partition, file))?.scan(&scan)?;
        batches.map(|batch| Checksum::of(&batch?)).sum()
    };
    a.rows().zip(b.rows()).is_none_or(|(a, b)| a == b)
        && checksum(a).is_ok_and(|a| checksum(b).is_ok_and(|b| a == b))
}

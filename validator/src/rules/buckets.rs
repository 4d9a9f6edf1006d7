use std::collections::BTreeMap;

use hashbrown::HashMap;
use skep_layout::TableName;
use skep_layout::file_name::NameStyle;
use skep_metastore::{DataFile, Partition};

/// The files of a bucketed partition, sorted out by what their names say.
pub(super) struct Buckets<'a> {
    pub table: &'a TableName,
    pub partition: &'a Partition,
    pub count: u32,
    /// The files of each bucket that has any.
    pub runs: BTreeMap<u32, Vec<&'a DataFile>>,
    /// Files named for a bucket past the last.
    pub beyond: Vec<(&'a DataFile, u32)>,
    /// Files named for no bucket, and second attempts with the file that they repeat.
    pub strays: Vec<(&'a DataFile, Option<&'a DataFile>)>,
    pub has_hive_names: bool,
}

impl<'a> Buckets<'a> {
    pub fn of(table: &'a TableName, partition: &'a Partition) -> Option<Self> {
        let count = partition.bucketing.as_ref()?.count;
        let (mut runs, mut beyond, mut strays) =
            (BTreeMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
        let mut hive_runs = HashMap::with_capacity(partition.files.len());
        for file in &partition.files {
            let Some(name) = file.bucket else {
                strays.push((file, None));
                continue;
            };
            let original = (name.style == NameStyle::Hive).then(|| {
                let copies =
                    file.name.split('.').next().and_then(|stem| stem.splitn(3, '_').nth(2));
                *hive_runs.entry((name.bucket, copies)).or_insert(file)
            });
            match original.filter(|original| original.name != file.name) {
                _ if name.bucket >= count => beyond.push((file, name.bucket)),
                Some(original) => strays.push((file, Some(original))),
                None => runs.entry(name.bucket).or_default().push(file),
            }
        }
        Some(Self {
            table,
            partition,
            count,
            runs,
            beyond,
            strays,
            has_hive_names: !hive_runs.is_empty(),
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

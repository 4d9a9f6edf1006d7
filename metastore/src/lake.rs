//! Snapshots of Iceberg and Delta tables.
//!
//! Such a table has no partition columns, as its partition values are only claims. Its files are grouped by
//! directory instead, so that the proofs of a directory that no commit has touched stay as they are.

use std::collections::BTreeMap;
use std::sync::Arc;

use skep_lakehouse::{Catalogs, LakeFile};
use skep_layout::Bucketing;
use skep_layout::file_name::{BucketFile, NameStyle};
use skep_layout::transform::Transform;
use skep_runtime::Resources;

use crate::{Digest, ListedFile, Partition, Result, Snapshot, Table, Warehouse};

impl Warehouse {
    /// Without them, a table that follows a catalog cannot be read.
    pub fn with_catalogs(mut self, catalogs: Arc<dyn Catalogs>) -> Self {
        self.catalogs = Some(catalogs);
        self
    }

    /// With the columns and the layout that its log has now, if it has a log.
    pub fn up_to_date(&self, table: Table) -> Result<Table> {
        table.up_to_date(self.catalogs.as_deref())
    }

    /// Of the version that the definition's properties name, whatever the stored ones do.
    pub fn snapshot_of_version(&self, table: Table) -> Result<Snapshot> {
        self.snapshot_as_declared(table, &BTreeMap::new(), |_| true)
    }
}

impl Table {
    pub fn up_to_date(mut self, catalogs: Option<&dyn Catalogs>) -> Result<Self> {
        if self.spec.format.is_lakehouse() {
            skep_lakehouse::open(&self.spec, &self.location, catalogs)?
                .definition()
                .apply_to(&mut self.spec);
        }
        Ok(self)
    }
}

impl Snapshot {
    pub(crate) fn of_lake(
        mut table: Table,
        catalogs: Option<&dyn Catalogs>,
        resources: &Resources,
    ) -> Result<Self> {
        let _span = tracing::info_span!("list", table = %table.name).entered();
        let listing =
            skep_lakehouse::open(&table.spec, &table.location, catalogs)?.list(resources)?;
        listing.definition.apply_to(&mut table.spec);
        let (mut above_buckets, mut groups) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        listing.files.iter().for_each(|file| {
            above_buckets.entry(directory_above_buckets(file)).or_default().push(file)
        });
        for (directory, files) in above_buckets {
            // A partition has one layout, so the files of several specs keep their own directories.
            let is_uniform = shared_layout(&files).is_some();
            files.into_iter().for_each(|file| {
                groups
                    .entry(if is_uniform { directory } else { directory_of(&file.path) })
                    .or_default()
                    .push(file)
            });
        }
        let partition = |(name, files): (&str, Vec<&Arc<LakeFile>>)| {
            let mut listed: Vec<_> = files.iter().map(|file| listed(name, file)).collect();
            listed.sort_by(|a, b| a.name.cmp(&b.name));
            Partition {
                bucketing: shared_layout(&files).cloned(),
                files: listed.into(),
                ..Partition::empty(&table, name.to_owned(), Vec::new())
            }
        };
        let partitions: Vec<_> = groups.into_iter().map(partition).collect();
        let empty = Self { lake: Some(Arc::new(listing)), ..Self::empty(table) };
        Ok(if partitions.is_empty() {
            empty
        } else {
            Self { partition_count: partitions.len(), partitions, ..empty }
        })
    }

    /// Whether the table's log names a file that is gone, or cannot all be read.
    pub(crate) fn has_gaps_in_log(&self) -> bool {
        self.lake.as_ref().is_some_and(|lake| lake.gaps().next().is_some())
    }
}

impl ListedFile {
    /// Like `identity`, but the same whichever of its rows are deleted.
    pub fn stored_identity(&self) -> Digest {
        self.lake.as_ref().map_or(self.identity, |lake| {
            Digest::of_numbers([Digest::of_stamp(&self.stamp).0, lake.digest])
        })
    }

    pub fn has_deletes(&self) -> bool {
        self.lake.as_ref().is_some_and(|lake| !lake.deletes.is_empty())
    }
}

fn listed(directory: &str, lake: &Arc<LakeFile>) -> ListedFile {
    let name = lake.path[directory.len()..].trim_start_matches('/').to_owned();
    let bucket = lake.claims.bucket.as_ref().map(|&(_, bucket)| BucketFile {
        bucket,
        style: NameStyle::Listed,
        attempt: 0,
        copy: 0,
    });
    let file = ListedFile {
        location: lake.location.clone(),
        bucket,
        lake: Some(Arc::clone(lake)),
        ..ListedFile::unknown(&lake.location, name, lake.stamp)
    };
    ListedFile {
        identity: Digest::of_numbers([file.stored_identity().0, lake.deletes.digest()]),
        ..file
    }
}

fn shared_layout<'a>(files: &[&'a Arc<LakeFile>]) -> Option<&'a Bucketing> {
    let mut layouts =
        files.iter().map(|file| file.claims.bucket.as_ref().map(|(layout, _)| layout));
    let first = layouts.next()?;
    first.filter(|_| layouts.all(|layout| layout == first))
}

fn directory_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(directory, _)| directory)
}

fn directory_above_buckets(file: &LakeFile) -> &str {
    let buckets = file
        .claims
        .partition
        .iter()
        .filter(|(field, _)| matches!(field.term.transform, Transform::Bucket(_)));
    let ends = buckets.filter_map(|(field, _)| file.path.rfind(&format!("/{}=", field.name)));
    ends.min().map_or(directory_of(&file.path), |end| &file.path[..end])
}

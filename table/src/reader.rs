//! The one place where a table's files are opened.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skep_layout::file_name::BucketFile;
use skep_layout::{Column, Format};
use skep_metastore::{ListedFile, Partition, PartitionWrite, StagedFile};
use skep_storage::format::FileReader;
use skep_storage::{Location, Result};

use crate::{DataFile, PartitionId};

/// How the files of a table that passed the gate become rows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TableReader {
    format: Arc<Format>,
    /// The stored columns.
    columns: Arc<[Column]>,
}

impl TableReader {
    pub(crate) fn new(format: Format, columns: &[Column]) -> Self {
        Self { format: Arc::new(format), columns: columns.into() }
    }

    /// The same table under a trial declaration, for finding out what its files hold.
    pub fn declared_as(&self, format: Format, columns: &[Column]) -> Self {
        Self::new(format, columns)
    }

    pub fn format(&self) -> &Format {
        &self.format
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// One for each file of the partition, in order.
    pub fn files<'a>(&'a self, partition: &'a Partition) -> impl Iterator<Item = DataFile> {
        let id = id_of(partition);
        partition.files.iter().map(move |file| self.describe(Arc::clone(&id), file))
    }

    pub fn file(&self, partition: &Partition, file: &ListedFile) -> DataFile {
        self.describe(id_of(partition), file)
    }

    /// The new files of a write that is not committed yet.
    pub fn staged_files(&self, write: &PartitionWrite) -> Result<Vec<DataFile>> {
        let id = Arc::new(PartitionId { name: write.name.clone(), values: write.values.clone() });
        let describe = |file: &StagedFile| {
            let location = Location::local(write.directory.join(&file.name));
            Ok(DataFile {
                stamp: location.stamp()?,
                location,
                partition: Arc::clone(&id),
                bucket: BucketFile::parse(&file.name),
                format: Arc::clone(&self.format),
            })
        };
        write.files.iter().map(describe).collect()
    }

    /// Reads the footer, and matches the file's columns with the table's. Each scan of the result
    /// takes a projection and a filter. The stamp is compared here, and again before each batch is
    /// given out and after the last, so no caller sees rows of two versions of a file.
    #[expect(clippy::disallowed_methods, reason = "this is the one place")]
    pub fn open(&self, file: &DataFile) -> Result<FileReader> {
        FileReader::open(&file.location, Some(&file.stamp), &file.format, &self.columns)
    }

    fn describe(&self, partition: Arc<PartitionId>, file: &ListedFile) -> DataFile {
        DataFile {
            location: file.location.clone(),
            stamp: file.stamp,
            partition,
            bucket: file.bucket,
            format: Arc::clone(&self.format),
        }
    }
}

fn id_of(partition: &Partition) -> Arc<PartitionId> {
    Arc::new(PartitionId { name: partition.name.clone(), values: partition.values.clone() })
}

//! The one place where a table's files are opened.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skep_layout::file_name::BucketFile;
use skep_layout::{Column, Format, ReadOptions, TableSpec, TimestampUnit};
use skep_metastore::{ListedFile, Partition, PartitionWrite, StagedFile, Table};
use skep_storage::format::{FileReader, Scan};
use skep_storage::{Error, Result, Sent};

use crate::{DataFile, PartitionId};

/// How the files of a table that passed the gate become rows.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TableReader {
    format: Arc<Format>,
    /// The stored columns.
    columns: Arc<[Column]>,
    partition_columns: Arc<[Column]>,
    options: Arc<ReadOptions>,
}

impl TableReader {
    pub(crate) fn new(format: Format, options: ReadOptions, spec: &TableSpec) -> Self {
        Self {
            format: Arc::new(format),
            columns: spec.columns.as_slice().into(),
            partition_columns: spec.partition_columns.as_slice().into(),
            options: Arc::new(options),
        }
    }

    /// The same table under a trial declaration, for finding out what its files hold.
    pub fn declared_as(&self, format: Format, columns: &[Column]) -> Self {
        Self { format: Arc::new(format), columns: columns.into(), ..self.clone() }
    }

    pub fn format(&self) -> &Format {
        &self.format
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn partition_columns(&self) -> &[Column] {
        &self.partition_columns
    }

    pub fn options(&self) -> &ReadOptions {
        &self.options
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
            let Sent { location, stamp } = write.locate(&file.name)?;
            Ok(DataFile {
                stamp,
                location,
                partition: Arc::clone(&id),
                bucket: BucketFile::parse(&file.name),
                lake: None,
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
        if let Some(lake) = &file.lake {
            return lake.open();
        }
        Ok(FileReader::open(&file.location, Some(&file.stamp), &file.format, &[])?
            .with_shared_columns(Arc::clone(&self.columns))
            .with_options(&self.options))
    }

    /// Like [`Self::open`], but its scans give the deleted rows too.
    pub fn open_stored(&self, file: &DataFile) -> Result<FileReader> {
        file.lake.as_ref().map_or_else(|| self.open(file), |lake| lake.open_stored())
    }

    /// Those of the scan's columns in which the rows that it would read have timestamps finer than a
    /// microsecond. A file that cannot be read has none: whoever needs its rows reports it.
    pub fn nanos_columns(&self, file: &DataFile, scan: &Scan) -> Vec<String> {
        let timed = |column: &&Column| {
            column.data_type.has_timestamps() && scan.columns.contains(&column.name)
        };
        let Some(reader) = self.columns.iter().find(timed).and_then(|_| self.open(file).ok())
        else {
            return Vec::new();
        };
        let has_nanos = |column: &&Column| {
            let scan = Scan {
                columns: vec![column.name.clone()],
                unit: TimestampUnit::Micros,
                nanos_columns: Vec::new(),
                ..scan.clone()
            };
            let mut batches = reader.scan(&scan).into_iter().flatten();
            batches.any(|batch| matches!(batch, Err(Error::Unrepresentable { .. })))
        };
        let doubtful =
            self.columns.iter().filter(timed).filter(|column| reader.may_have_nanos(column));
        doubtful.filter(has_nanos).map(|column| column.name.clone()).collect()
    }

    fn describe(&self, partition: Arc<PartitionId>, file: &ListedFile) -> DataFile {
        DataFile {
            location: file.location.clone(),
            stamp: file.stamp,
            partition,
            bucket: file.bucket,
            lake: file.lake.clone(),
            format: Arc::clone(&self.format),
        }
    }
}

fn id_of(partition: &Partition) -> Arc<PartitionId> {
    Arc::new(PartitionId { name: partition.name.clone(), values: partition.values.clone() })
}

/// What [`TableReader::nanos_columns`] would find, if that is known without reading.
pub fn known_nanos_columns<'a>(table: &Table, file: &'a ListedFile) -> Option<&'a [String]> {
    // A load into a managed table refuses digits that its unit lacks.
    let is_loaded = table.owns_files() && file.known_xxh3().is_some();
    file.survey(&table.spec).map(|survey| survey.nanos.as_slice()).or(is_loaded.then_some(&[]))
}

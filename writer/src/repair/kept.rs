//! The rows that a repair drops, in a Parquet file that `skep load` can take back.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use parking_lot::Mutex;
use skep_layout::{Format, TableSpec};
use skep_metastore::{Table, Transaction};
use skep_storage::format::{FileWriter, WriteOptions};

use crate::Result;

/// The file is made when the first row comes, and removed unless it is finished.
pub struct KeptRows<'a> {
    table: &'a Table,
    transaction: &'a Transaction,
    file: Mutex<Option<(PathBuf, FileWriter)>>,
}

impl<'a> KeptRows<'a> {
    pub fn new(table: &'a Table, transaction: &'a Transaction) -> Self {
        Self { table, transaction, file: Mutex::default() }
    }

    /// The rows have all of the table's columns.
    pub(super) fn add(&self, rows: &RecordBatch) -> Result<()> {
        let mut file = self.file.lock();
        let (_, writer) = match &mut *file {
            Some(open) => open,
            none => none.insert(self.create()?),
        };
        Ok(writer.write(rows)?)
    }

    /// Makes the file durable, as it must be before the rows leave the table.
    pub fn finish(mut self) -> Result<Option<PathBuf>> {
        let Some((path, writer)) = self.take() else { return Ok(None) };
        writer.finish()?;
        for synced in path.ancestors().take(3) {
            let sync = File::open(synced).and_then(|file| file.sync_all());
            sync.map_err(skep_storage::Error::io("sync", synced.display()))?;
        }
        Ok(Some(path))
    }

    fn create(&self) -> Result<(PathBuf, FileWriter)> {
        let path = self.transaction.kept_rows_path(&self.table.name)?;
        let spec =
            TableSpec::new(self.table.spec.all_columns().cloned().collect(), Format::Parquet);
        let options = WriteOptions::for_table(&spec)?.with_memory(8 << 20);
        let writer = FileWriter::create(&path, &options)?;
        Ok((path, writer))
    }

    fn take(&mut self) -> Option<(PathBuf, FileWriter)> {
        self.file.get_mut().take()
    }
}

impl Drop for KeptRows<'_> {
    /// The rows are still in the table, so a failure here loses nothing.
    fn drop(&mut self) {
        if let Some((path, _)) = self.take() {
            fs::remove_file(&path).ok();
            fs::remove_dir(path.parent().unwrap_or(Path::new(""))).ok();
        }
    }
}

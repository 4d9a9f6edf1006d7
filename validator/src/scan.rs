//! The unit that reads files for their schema, placement, order and checksum.

use std::collections::BTreeSet;

use arrow::array::{ArrayRef, RecordBatch};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_layout::{Bucketing, Column, TimestampUnit};
use skep_metastore::{FileProof, Survey};
use skep_runtime::{Resources, Unit};
use skep_storage::format::{Batches, Scan, has_nanos};
use skep_table::{DataFile, TableReader};

use crate::rules::{misplaced_row, schema_mismatch, unsorted_file, wrong_statistics};
use crate::trouble::{Attempt, attempt};
use crate::{Error, Result};

/// Some files of one partition.
#[derive(Serialize, Deserialize)]
pub struct ScanUnit {
    pub(crate) files: Vec<FileToScan>,
    pub(crate) reader: TableReader,
    pub(crate) bucketing: Option<Bucketing>,
    pub(crate) order: bool,
    /// Look for damage in all of a file, not only in the columns that its claims are about.
    pub(crate) whole: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FileToScan {
    pub data: DataFile,
    /// The bucket that every row should belong to, if placement is to be checked.
    pub bucket: Option<u32>,
    /// The checksum with which skep wrote it. If it still matches, other columns need no decoding.
    pub xxh3: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Scanned {
    pub(crate) proof: Attempt<FileProof>,
    /// The content is not what skep wrote, though the stamp is.
    pub(crate) is_corrupt: bool,
    pub(crate) bytes: u64,
}

impl Scanned {
    pub(crate) fn rows(&self) -> u64 {
        self.proof.as_ref().map_or(0, |proof| proof.rows)
    }
}

impl Unit for ScanUnit {
    const KIND: &'static str = "check";
    type Output = Vec<Scanned>;
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Vec<Scanned>> {
        self.files.iter().map(|file| self.scan(file, resources)).collect()
    }
}

impl ScanUnit {
    fn scan(&self, file: &FileToScan, resources: &Resources) -> Result<Scanned> {
        let mut is_corrupt = false;
        let mut read = || {
            if let Some(written) = file.xxh3.filter(|_| self.whole) {
                is_corrupt = file.data.location.open(Some(&file.data.stamp))?.xxh3()? != written;
            }
            self.read(file, self.whole && (is_corrupt || file.xxh3.is_none()), resources)
        };
        Ok(Scanned {
            proof: attempt(&file.data.location, read())?,
            is_corrupt,
            bytes: file.data.stamp.size,
        })
    }

    fn read(
        &self,
        FileToScan { data, bucket, .. }: &FileToScan,
        every_column: bool,
        resources: &Resources,
    ) -> Result<FileProof> {
        if let Some(lake) = &data.lake {
            return crate::lake::prove(lake, self.reader.columns(), every_column, resources);
        }
        let file = self.reader.open(data)?;
        file.check_schema()?;
        let bucketing = self.bucketing.as_ref();
        let mut placement = bucketing.zip(*bucket).map(|(bucketing, bucket)| {
            misplaced_row::Search::new(bucketing, self.named(&bucketing.columns), bucket)
        });
        let mut order = bucketing.filter(|_| self.order).map(|Bucketing { sort, .. }| {
            unsorted_file::Search::new(sort, self.named(sort.iter().map(|sort| &sort.name)))
        });

        let placed = placement.iter().flat_map(|search| &search.columns);
        let sorted = order.iter().flat_map(|search| &search.columns);
        let others = self.reader.columns().iter().filter(|_| every_column);
        let names = placed.chain(sorted).chain(others).map(|column| &column.name).unique();
        let mut scan = Scan::new(names, TimestampUnit::Exact);
        scan.dictionaries.clone_from(&scan.columns);
        scan.audits = every_column;
        scan.ahead_bytes = resources.memory_per_thread() / 4;
        let mut nanos = BTreeSet::new();
        let (mut batches, mut rows) = (file.scan(&scan)?, 0);
        for batch in &mut batches {
            resources.check_cancelled()?;
            let batch = batch?;
            if let Some(search) = &mut placement {
                search.push(&arrays(&batch, &search.columns), rows)?;
            }
            if let Some(search) = &mut order {
                search.push(&arrays(&batch, &search.columns))?;
            }
            nanos.extend(nanos_columns(&batch, self.reader.columns()).filter(|_| every_column));
            rows += batch.num_rows() as u64;
        }
        let mut survey = None;
        if every_column {
            let absent = file.absent_columns()?.unwrap_or_default();
            survey = Some(Box::new(Survey {
                columns: self.reader.columns().len(),
                undeclared: if absent.is_empty() { Vec::new() } else { file.undeclared_columns() },
                absent,
                nanos: nanos.into_iter().collect(),
                without_nulls: Vec::new(),
                wrong_statistics: wrong_statistics::fault("its footer", batches.wrong_statistics()),
            }));
        }
        let malformed = schema_mismatch::malformed(Batches::counts(&batches), &file, scan);
        Ok(FileProof {
            is_partial: !self.whole,
            survey,
            rows,
            placement: placement.map(|search| search.verdict(rows)),
            order: order.map(|search| search.verdict(rows)),
            faults: None,
        }
        .with_faults(malformed))
    }

    fn named<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Vec<Column> {
        let find = |name: &String| self.reader.columns().iter().find(|column| column.name == *name);
        names.into_iter().filter_map(find).cloned().collect()
    }
}

fn arrays(batch: &RecordBatch, columns: &[Column]) -> Vec<ArrayRef> {
    columns.iter().filter_map(|column| batch.column_by_name(&column.name)).cloned().collect()
}

/// Those of the batch's columns that have timestamps finer than a microsecond.
pub(crate) fn nanos_columns(
    batch: &RecordBatch,
    columns: &[Column],
) -> impl Iterator<Item = String> {
    let is_fine = |column: &&Column| {
        column.data_type.has_timestamps()
            && batch
                .column_by_name(&column.name)
                .is_some_and(|array| has_nanos(array, &column.data_type))
    };
    columns.iter().filter(is_fine).map(|column| column.name.clone())
}

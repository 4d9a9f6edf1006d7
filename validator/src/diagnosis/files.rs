//! The files under diagnosis, read in part or whole.

use std::ops::Range;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use itertools::Itertools;
use skep_layout::file_name::NameStyle;
use skep_layout::{Column, TimestampUnit, arrow_schema};
use skep_metastore::Partition;
use skep_runtime::Resources;
use skep_storage::format::{RowSet, Scan};
use skep_storage::runs::batch_bytes;
use skep_table::{DataFile, TableReader};

use crate::Result;
use crate::trouble::attempt;

const SAMPLED_FILES: usize = 64;
const SAMPLED_ROWS: u64 = 8192;
/// Long values make the rows fewer.
const SAMPLED_BYTES: usize = 16 << 20;
/// A sorted file may start with many rows of one key, so it is sampled in several places.
const STRETCHES: u64 = 4;
/// Keys and orders are looked for among this many columns.
const MOST_COLUMNS: usize = 200;

pub(super) struct Files<'a> {
    reader: &'a TableReader,
    pub list: Vec<DataFile>,
    pub resources: &'a Resources,
}

/// Some rows of some files, in the order that they have there.
pub(super) struct Sample {
    pub columns: Vec<Column>,
    pub rows: RecordBatch,
    /// The rows of each file, with the bucket that its name says.
    pub files: Vec<(Range<usize>, u32)>,
}

pub(super) fn bucket_of(file: &DataFile) -> u32 {
    file.bucket.map_or(0, |name| name.bucket)
}

impl<'a> Files<'a> {
    pub fn new(reader: &'a TableReader, list: Vec<DataFile>, resources: &'a Resources) -> Self {
        Self { reader, list, resources }
    }

    /// Those that have a bucket in their name.
    pub fn of(
        reader: &'a TableReader,
        partitions: impl IntoIterator<Item = &'a Partition>,
        resources: &'a Resources,
    ) -> Self {
        let all = partitions.into_iter().flat_map(|partition| reader.files(partition));
        Self::new(reader, all.filter(|file| file.bucket.is_some()).collect(), resources)
    }

    /// The least bucket count that the names allow.
    pub fn least_count(&self) -> u32 {
        self.list.iter().map(|file| bucket_of(file).saturating_add(1)).max().unwrap_or(1)
    }

    /// The count that the names suggest. Where empty buckets are left out, they suggest none.
    pub fn named_count(&self) -> Option<u32> {
        let buckets = self.list.iter().map(bucket_of).unique().count() as u32;
        let is_whole = buckets > 1 && buckets == self.least_count();
        (is_whole || self.has_hive_names()).then(|| self.least_count())
    }

    pub fn has_hive_names(&self) -> bool {
        self.list.iter().filter_map(|file| Some(file.bucket?.style)).contains(&NameStyle::Hive)
    }

    /// The columns that could be part of a key.
    pub fn primitive_columns(&self) -> Vec<Column> {
        let primitive = self.reader.columns().iter().filter(|column| !column.data_type.is_nested());
        primitive.take(MOST_COLUMNS).cloned().collect()
    }

    /// From the last files, which are the likeliest to follow today's layout.
    pub fn sample(&self, columns: Vec<Column>) -> Result<Sample> {
        let rows = (SAMPLED_BYTES / self.row_bytes(&columns)?).min(SAMPLED_ROWS as usize) as u64;
        let length = (rows / STRETCHES / self.list.len().clamp(1, SAMPLED_FILES) as u64).max(2);
        let (mut batches, mut files, mut end, mut bytes) = (Vec::new(), Vec::new(), 0, 0);
        for file in self.list.iter().rev() {
            let read = || {
                let reader = self.reader.open(file)?;
                let step = length.max(reader.rows().unwrap_or(SAMPLED_ROWS) / STRETCHES);
                let starts = (0..STRETCHES).map(|stretch| stretch * step);
                let rows: RowSet = starts.map(|start| start..start + length).collect();
                let scan = Scan { rows: Some(rows), ..scan_of(&columns) };
                Ok(reader.scan(&scan)?.collect::<Result<Vec<_>, _>>()?)
            };
            self.resources.check_cancelled()?;
            let own = attempt(&file.location, read())?.unwrap_or_default();
            let rows = end..end + own.iter().map(RecordBatch::num_rows).sum::<usize>();
            end = rows.end;
            bytes += own.iter().map(batch_bytes).sum::<usize>();
            batches.extend(own);
            files.extend((!rows.is_empty()).then(|| (rows, bucket_of(file))));
            if files.len() == SAMPLED_FILES || bytes > 2 * SAMPLED_BYTES {
                break;
            }
        }
        let rows = concat_batches(&arrow_schema(&columns, TimestampUnit::Exact), &batches)?;
        Ok(Sample { columns, rows, files })
    }

    /// About what a row takes, by the first rows of the last file that has any.
    fn row_bytes(&self, columns: &[Column]) -> Result<usize> {
        let scan = Scan { rows: Some((0..16).into()), ..scan_of(columns) };
        for file in self.list.iter().rev().take(SAMPLED_FILES) {
            let read = || Ok(self.reader.open(file)?.scan(&scan)?.next().transpose()?);
            if let Ok(Some(batch)) = attempt(&file.location, read())? {
                return Ok(1 + batch_bytes(&batch) / batch.num_rows());
            }
        }
        Ok(1)
    }

    /// Hands over the columns batch by batch, until `take` says false. A file that cannot be read
    /// is passed over: that is another rule's finding.
    pub fn read(
        &self,
        file: &DataFile,
        columns: &[Column],
        mut take: impl FnMut(&[ArrayRef]) -> Result<bool>,
    ) -> Result<()> {
        let mut read = || {
            for batch in self.reader.open(file)?.scan(&scan_of(columns))? {
                self.resources.check_cancelled()?;
                if !take(batch?.columns())? {
                    break;
                }
            }
            Ok(())
        };
        attempt(&file.location, read()).map(drop)
    }
}

fn scan_of(columns: &[Column]) -> Scan {
    Scan::new(columns.iter().map(|column| &column.name), TimestampUnit::Exact)
}

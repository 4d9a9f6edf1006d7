//! Arrow batches from another library in this process. They can be read only once.

use std::io::{BufReader, BufWriter, Seek};

use arrow::array::{AsArray, RecordBatch, RecordBatchReader};
use arrow::compute::cast;
use arrow::datatypes::{DataType, SchemaRef, TimeUnit, TimestampNanosecondType};
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use arrow::row::{RowConverter, SortField};
use itertools::Itertools;
use parking_lot::Mutex;
use skep_layout::{Column, HiveType, TimestampUnit};
use skep_runtime::Resources;
use xxhash_rust::xxh3::Xxh3Default;

use crate::part::{Cells, Field, Part};
use crate::{Error, InputOptions, Result, column_name, convert};

/// What messages call it.
pub(super) const NAME: &str = "the Arrow stream";
const MOST_ROWS: usize = 1 << 15;

pub(super) struct Stream {
    pub columns: Vec<Column>,
    pub fields: Vec<Field>,
    /// Where those are in the batches.
    positions: Vec<usize>,
    schema: SchemaRef,
    rest: Mutex<Rest>,
}

struct Rest {
    /// What is left of the batch at hand, and how many bytes a row of it takes.
    batch: Option<(RecordBatch, usize)>,
    reader: Box<dyn RecordBatchReader + Send>,
    rows_before: u64,
}

impl Stream {
    pub fn new(reader: Box<dyn RecordBatchReader + Send>, options: &InputOptions) -> Result<Self> {
        let (schema, mut columns, mut positions) = (reader.schema(), Vec::new(), Vec::new());
        for (position, field) in schema.fields().iter().enumerate() {
            let name = options.renamed(&column_name(field.name()));
            // pandas exports the row labels of a filtered frame under such a name.
            if options.ignores(&name) || name.starts_with("__index_level_") {
                continue;
            }
            let Some(data_type) = HiveType::from_arrow(field.data_type()) else {
                let cause = format!(
                    "Hive has no type for column `{name}`, which is {}; cast it, or give --ignore-columns",
                    field.data_type()
                );
                return Err(Error::bad(NAME, cause));
            };
            columns.push(Column::new(&name, data_type));
            positions.push(position);
        }
        let fields = columns.iter().map(|column| Field::named(column.name.clone())).collect();
        Ok(Self {
            columns,
            fields,
            positions,
            schema,
            rest: Mutex::new(Rest { batch: None, reader, rows_before: 0 }),
        })
    }

    /// The next rows, of about `bytes` at most, with the count of those before them.
    pub fn next(&self, bytes: usize) -> Result<Option<(RecordBatch, u64)>> {
        let mut rest = self.rest.lock();
        let Some((batch, row_bytes)) = rest.peek()? else { return Ok(None) };
        let count = (bytes / *row_bytes).clamp(1, MOST_ROWS).min(batch.num_rows());
        let rows = batch.slice(0, count);
        *batch = batch.slice(count, batch.num_rows() - count);
        rest.rows_before += count as u64;
        Ok(Some((rows, rest.rows_before - count as u64)))
    }

    pub fn part(&self, rows: &RecordBatch, rows_before: u64) -> Part<'_> {
        let arrays = self.positions.iter().map(|&position| rows.column(position).clone());
        let cells =
            Cells::Typed(self.columns.iter().map(|column| &column.data_type).zip(arrays).collect());
        let lines = (rows_before + 1..=rows_before + rows.num_rows() as u64).collect();
        Part { fields: &self.fields, cells, lines, broken: Vec::new() }
    }

    /// Whether the first batch has timestamps finer than a microsecond. Later ones cannot be looked at.
    pub fn starts_with_nanos(&self) -> Result<bool> {
        let mut rest = self.rest.lock();
        let Some((batch, _)) = rest.peek()? else { return Ok(false) };
        let arrays = self.positions.iter().map(|&position| batch.column(position));
        let mut fine = arrays.filter(|array| {
            matches!(array.data_type(), DataType::Timestamp(TimeUnit::Nanosecond, _))
        });
        Ok(fine.any(|array| {
            array
                .as_primitive::<TimestampNanosecondType>()
                .iter()
                .flatten()
                .any(|nanos| nanos % 1000 != 0)
        }))
    }

    /// A hash of the names and values, however they are cut into batches. The rows wait in spill meanwhile.
    pub fn fingerprint(&self, resources: &Resources) -> Result<u64> {
        let mut hash = Xxh3Default::new();
        hash.update(self.columns.iter().map(|column| &column.name).join("\n").as_bytes());
        let mut copy =
            StreamWriter::try_new(BufWriter::new(resources.spill_file()?), &self.schema)?;
        let mut rest = self.rest.lock();
        while let Some((batch, _)) = rest.peek()?.cloned() {
            resources.check_cancelled()?;
            rest.batch = None;
            copy.write(&batch)?;
            for start in (0..batch.num_rows()).step_by(MOST_ROWS) {
                let rows = batch.slice(start, MOST_ROWS.min(batch.num_rows() - start));
                let plain = self.positions.iter().zip(&self.columns).map(|(&position, column)| {
                    let array = rows.column(position);
                    convert::exact(array, None, &column.data_type, TimestampUnit::Exact)
                        .or_else(|_| cast(array, &DataType::Utf8))
                });
                let plain: Vec<_> = plain.try_collect()?;
                let converter = RowConverter::new(
                    plain.iter().map(|array| SortField::new(array.data_type().clone())).collect(),
                )?;
                converter.convert_columns(&plain)?.iter().for_each(|row| hash.update(row.data()));
            }
        }
        let mut file = copy
            .into_inner()?
            .into_inner()
            .map_err(|cause| ArrowError::from(cause.into_error()))?;
        file.rewind().map_err(ArrowError::from)?;
        rest.reader = Box::new(StreamReader::try_new(BufReader::new(file), None)?);
        Ok(hash.digest())
    }
}

impl Rest {
    fn peek(&mut self) -> Result<Option<&mut (RecordBatch, usize)>> {
        while self.batch.as_ref().is_none_or(|(batch, _)| batch.num_rows() == 0) {
            let Some(batch) = self.reader.next() else { return Ok(None) };
            let batch = batch.map_err(|cause| {
                Error::bad(NAME, format!("it failed after {} rows: {cause}", self.rows_before))
            })?;
            let row_bytes = 1 + batch.get_array_memory_size() / batch.num_rows().max(1);
            self.batch = Some((batch, row_bytes));
        }
        Ok(self.batch.as_mut())
    }
}

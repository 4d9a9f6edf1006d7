//! What a new file takes over from those beside it, so that their engine reads it as it read them.

use std::iter::repeat_n;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::Schema;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_layout::partition::parse_directory_value;
use skep_layout::{Column, TableSpec, TimestampUnit, Value};
use skep_metastore::{Partition, Snapshot};
use skep_storage::format::{FileReader, TimeMarks, WriteOptions};
use skep_table::TableReader;

use crate::Result;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inherited {
    marks: Option<TimeMarks>,
    pub repeated: RepeatedColumns,
}

/// Partition columns that a file stores as well, as Polars does, each with its one value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct RepeatedColumns {
    pub columns: Vec<Column>,
    values: Vec<Value>,
}

impl Inherited {
    /// From the partition's own files, or else from the table's last.
    pub fn find(
        snapshot: &Snapshot,
        reader: &TableReader,
        stored: Option<&Partition>,
        values: &[Value],
    ) -> Result<Self> {
        let has_bytes =
            |partition: &&Partition| partition.files.iter().any(|file| file.stamp.size > 0);
        let partition =
            stored.filter(has_bytes).or_else(|| snapshot.partitions.iter().rfind(has_bytes));
        let Some(partition) = partition.filter(|_| reader.format().is_columnar()) else {
            return Ok(Self::default());
        };
        let files = partition.files.iter().filter(|file| file.stamp.size > 0);
        let (own, others): (Vec<_>, Vec<_>) = files.partition(|file| file.known_xxh3().is_some());
        let has_timestamps =
            reader.columns().iter().any(|column| column.data_type.has_timestamps());
        if others.is_empty() && snapshot.table.owns_files() && !has_timestamps {
            return Ok(Self::default());
        }
        let mut inherited = Self::default();
        // One of skep's files stands for all of them. What cannot be opened is reported where it is read.
        let opened = others
            .into_iter()
            .chain(own.first().copied())
            .filter_map(|file| reader.open(&reader.file(partition, file)).ok());
        for file in opened {
            inherited = Self {
                marks: file.marks().cloned(),
                repeated: RepeatedColumns::of(reader, &file, values)?,
            };
            if !(file.marks().is_none_or(TimeMarks::are_plain)
                && inherited.repeated.columns.is_empty())
            {
                break;
            }
        }
        Ok(inherited)
    }

    pub fn options(&self, spec: &TableSpec) -> Result<WriteOptions> {
        Ok(WriteOptions::beside(spec, self.marks.clone())?.with_columns(&self.repeated.columns))
    }
}

impl RepeatedColumns {
    /// They keep their stored types, whatever the table declares.
    pub fn of(reader: &TableReader, file: &FileReader, values: &[Value]) -> Result<Self> {
        let mut repeated = Self::default();
        for (name, stored) in file.stored_columns() {
            let level = reader.partition_columns().iter().position(|column| column.name == name);
            let Some((level, column)) = level.zip(stored.map(|stored| Column::new(&name, stored)))
            else {
                continue;
            };
            repeated.values.push(match &values[level] {
                Value::Null => Value::Null,
                value => parse_directory_value(&column, &value.to_string())?,
            });
            repeated.columns.push(column);
        }
        Ok(repeated)
    }

    pub fn arrays(&self, rows: usize, unit: TimestampUnit) -> Result<Vec<ArrayRef>> {
        let array = |(column, value): (&Column, &Value)| {
            Value::to_array(repeat_n(value, rows), &column.data_type, unit)
        };
        Ok(self.columns.iter().zip(&self.values).map(array).try_collect()?)
    }

    /// The first `width` columns of a batch, and then these.
    pub fn after(&self, batch: RecordBatch, width: usize) -> Result<RecordBatch> {
        if self.columns.is_empty() {
            return Ok(batch);
        }
        let added = self.columns.iter().map(|column| column.to_arrow(TimestampUnit::Exact).into());
        let fields =
            batch.schema_ref().fields()[..width].iter().cloned().chain(added).collect_vec();
        let arrays =
            [&batch.columns()[..width], &self.arrays(batch.num_rows(), TimestampUnit::Exact)?]
                .concat();
        Ok(RecordBatch::try_new(Schema::new(fields).into(), arrays)?)
    }
}

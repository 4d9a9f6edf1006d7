//! Reads the columns of one key from a table's files.

use arrow::array::{ArrayRef, AsArray, UInt32Array};
use arrow::buffer::NullBuffer;
use arrow::compute::{cast, take};
use arrow::datatypes::{DataType, UInt64Type};
use serde::{Deserialize, Serialize};
use skep_keystore::hash::whole_keys;
use skep_layout::{Column, Constraint, ConstraintKind, TableName, TimestampUnit, Value};
use skep_metastore::{ListedFile, Partition, Snapshot};
use skep_runtime::Resources;
use skep_storage::format::{FileReader, Scan};
use skep_table::{DataFile, TableReader};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::trouble::Trouble;
use crate::{Report, Result};

/// It copies nothing of its snapshot, as a check holds one for each of a table's files.
#[derive(Clone, Copy, Debug)]
pub(super) struct KeyFile<'a> {
    pub table: &'a TableName,
    pub partition: &'a Partition,
    pub listed: &'a ListedFile,
    /// Stands for its path and its stored rows.
    pub id: u64,
    /// Files of different groups cannot share a key.
    pub group: (u32, u32),
}

impl<'a> KeyFile<'a> {
    /// One for each file of the partition, in order.
    pub fn all_of(snapshot: &'a Snapshot, partition: &'a Partition) -> impl Iterator<Item = Self> {
        partition.files.iter().map(move |listed| {
            let path = partition.path_of(&listed.name);
            let id = xxh3_64_with_seed(path.as_bytes(), listed.stored_identity().0);
            Self { table: &snapshot.table.name, partition, listed, id, group: (0, 0) }
        })
    }

    pub fn path(&self) -> String {
        self.partition.path_of(&self.listed.name)
    }

    /// Tells the report how reading this file went.
    pub fn note(&self, report: &mut Report, rows: Result<u64, &Trouble>) {
        let location = &self.listed.location;
        report.note_rows(location, rows.unwrap_or(0));
        if let Err(trouble) = rows {
            report.give_up(self.table, &self.partition.name, &self.path(), location, trouble);
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct KeyReader {
    table: TableReader,
    partition_columns: Vec<Column>,
    /// The key's columns, each with the type that it is compared in.
    columns: Vec<Column>,
    nulls_are_equal: bool,
    /// How an Iceberg or Delta table finds them in its files.
    field_ids: Vec<String>,
}

impl KeyReader {
    pub fn of(snapshot: &Snapshot, key: &Constraint) -> Result<Self> {
        Ok(Self {
            nulls_are_equal: key.kind == ConstraintKind::UniqueNullsNotDistinct,
            ..Self::new(snapshot, &key.columns)?
        })
    }

    pub fn new(snapshot: &Snapshot, names: &[String]) -> Result<Self> {
        let spec = &snapshot.table.spec;
        Ok(Self {
            table: skep_table::admit(snapshot)?,
            partition_columns: spec.partition_columns.clone(),
            columns: spec.columns_named(names)?,
            nulls_are_equal: false,
            field_ids: spec
                .columns
                .iter()
                .zip(spec.field_ids())
                .filter(|(column, _)| names.contains(&column.name))
                .map(|(_, id)| id.to_owned())
                .collect(),
        })
    }

    /// Makes this key and one of as many columns comparable: each takes the other's wider types.
    pub fn widen_with(&mut self, other: &mut Self) {
        for (ours, theirs) in self.columns.iter_mut().zip(&mut other.columns) {
            if ours.data_type.widens_to(&theirs.data_type) {
                ours.data_type = theirs.data_type.clone();
            } else {
                theirs.data_type = ours.data_type.clone();
            }
        }
    }

    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub fn types(&self) -> impl Iterator<Item = DataType> {
        self.columns.iter().map(|column| column.data_type.to_arrow(TimestampUnit::Exact))
    }

    /// The rows that are compared with others; `None` if all are.
    pub fn comparable(&self, keys: &[ArrayRef]) -> Option<NullBuffer> {
        if self.nulls_are_equal { None } else { whole_keys(keys) }
    }

    pub fn is_one_integer(&self) -> bool {
        self.columns.len() == 1 && self.types().all(|data_type| data_type.is_integer())
    }

    /// The key column, if any, whose span a summary keeps.
    pub fn first_stored_integer(&self) -> Option<usize> {
        let mut typed = self.columns.iter().zip(self.types());
        typed.position(|(key, data_type)| {
            !self.nulls_are_equal
                && data_type.is_integer()
                && self.table.columns().iter().any(|stored| stored.name == key.name)
        })
    }

    /// Stands for all that decides which keys a file gives, and names the directory of its summaries.
    pub fn fingerprint(&self) -> String {
        let place = |name: &str| self.table.columns().iter().position(|column| column.name == name);
        let columns: Vec<_> = self
            .columns
            .iter()
            .map(|column| (&column.name, &column.data_type, place(&column.name)))
            .collect();
        let mut reading = vec![serde_json::json!(self.table.format()), serde_json::json!(columns)];
        reading.extend(
            Some(self.table.options())
                .filter(|options| !options.is_default())
                .map(|options| serde_json::json!(options)),
        );
        reading.extend(self.field_ids.iter().map(|id| id.as_str().into()));
        reading.extend(self.nulls_are_equal.then(|| "nulls are equal".into()));
        format!("{:016x}", xxh3_64(serde_json::Value::from(reading).to_string().as_bytes()))
    }

    pub fn describe(&self, file: &KeyFile) -> DataFile {
        self.table.file(file.partition, file.listed)
    }

    /// Whether an earlier reading showed that no key of the file has a NULL.
    pub fn finds_no_nulls_in(&self, file: &KeyFile) -> bool {
        let survey = file.listed.proof.as_ref().and_then(|proof| proof.survey.as_ref());
        survey.is_some_and(|survey| {
            self.columns.iter().all(|key| survey.without_nulls.contains(&key.name))
        })
    }

    /// Gives `visit` the keys of each run of live rows with the number of its first, and returns the rows read.
    pub fn read(
        &self,
        file: &DataFile,
        resources: &Resources,
        visit: impl FnMut(u64, &[ArrayRef]) -> Result<()>,
    ) -> Result<u64> {
        self.read_part(file, (0, 1), resources, visit)
    }

    /// [`Self::read`] for one of so many parts, each of whole row groups. A file with none is all in the first.
    pub fn read_part(
        &self,
        file: &DataFile,
        part: (usize, usize),
        resources: &Resources,
        visit: impl FnMut(u64, &[ArrayRef]) -> Result<()>,
    ) -> Result<u64> {
        let has_deletes = file.lake.as_ref().is_some_and(|lake| !lake.deletes.is_empty());
        self.read_from((&self.table.open(file)?, part), file, has_deletes, resources, visit)
    }

    /// The deleted rows come too, so that a summary outlasts any delete.
    pub fn read_stored(
        &self,
        file: &DataFile,
        part: (usize, usize),
        resources: &Resources,
        visit: impl FnMut(u64, &[ArrayRef]) -> Result<()>,
    ) -> Result<u64> {
        self.read_from((&self.table.open_stored(file)?, part), file, false, resources, visit)
    }

    fn read_from(
        &self,
        (reader, (part, parts)): (&FileReader, (usize, usize)),
        file: &DataFile,
        has_gaps: bool,
        resources: &Resources,
        mut visit: impl FnMut(u64, &[ArrayRef]) -> Result<()>,
    ) -> Result<u64> {
        // Only whole row groups: to start inside one, a check would have to trust the page index.
        let parts = parts.min(reader.blocks().len()).max(1);
        if part >= parts {
            return Ok(0);
        }
        let only = (parts > 1).then(|| reader.rows_of_part(part, parts));
        let constants: Vec<_> =
            self.columns.iter().map(|column| self.constant(file, column)).collect::<Result<_>>()?;
        let stored = self.columns.iter().zip(&constants).filter(|(_, constant)| constant.is_none());
        let first_row = only.as_ref().map_or(0, |rows| rows.start);
        let scan = Scan {
            rows: only.map(Into::into),
            row_numbers: has_gaps,
            ahead_bytes: resources.memory_per_thread() / 8,
            ..Scan::new(stored.map(|(column, _)| &column.name), TimestampUnit::Exact)
        };
        let mut rows = 0;
        for batch in reader.scan(&scan)? {
            resources.check_cancelled()?;
            let batch = batch?;
            let (mut stored, mut keys) = (0, Vec::new());
            for (constant, data_type) in constants.iter().zip(self.types()) {
                let array = match constant {
                    Some(value) => {
                        take(value, &UInt32Array::from_value(0, batch.num_rows()), None)?
                    }
                    None => batch.column(stored).clone(),
                };
                stored += usize::from(constant.is_none());
                keys.push(if *array.data_type() == data_type {
                    array
                } else {
                    cast(&array, &data_type)?
                });
            }
            if has_gaps {
                let mut start = 0;
                for run in batch
                    .column(stored)
                    .as_primitive::<UInt64Type>()
                    .values()
                    .chunk_by(|a, b| a + 1 == *b)
                {
                    visit(
                        run[0],
                        &keys.iter().map(|key| key.slice(start, run.len())).collect::<Vec<_>>(),
                    )?;
                    start += run.len();
                }
            } else {
                visit(first_row + rows, &keys)?;
            }
            rows += batch.num_rows() as u64;
        }
        Ok(rows)
    }

    /// One whole row, for a message.
    pub fn row_text(&self, file: &DataFile, number: u64) -> Result<String> {
        let mut scan =
            Scan::new(self.table.columns().iter().map(|column| &column.name), TimestampUnit::Exact);
        scan.rows = Some((number..number + 1).into());
        let Some(batch) = self.table.open(file)?.scan(&scan)?.next().transpose()? else {
            return Ok(String::new());
        };
        Ok(crate::wording::key(self.table.columns(), batch.columns(), 0))
    }

    /// The file's value of a partition column, as an array of one.
    fn constant(&self, file: &DataFile, column: &Column) -> Result<Option<ArrayRef>> {
        let found = self
            .partition_columns
            .iter()
            .zip(&file.partition.values)
            .find(|(known, _)| known.name == column.name);
        Ok(found
            .map(|(known, value)| Value::to_array([value], &known.data_type, TimestampUnit::Exact))
            .transpose()?)
    }
}

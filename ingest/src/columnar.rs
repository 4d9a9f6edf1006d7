//! Parquet, ORC and Avro, read with their own types.

use std::ops::Range;

use arrow::array::AsArray;
use arrow::datatypes::UInt64Type;
use itertools::Itertools;
use skep_lakehouse::LakeFile;
use skep_layout::{Column, Format, HiveType, TimestampUnit};
use skep_storage::format::{FileReader, Scan};

use super::file::InputFile;
use super::part::{Cells, Field, Part};
use super::{Error, InputOptions, Result, column_name};

pub(super) struct Columnar {
    reader: FileReader,
    pub columns: Vec<Column>,
    pub fields: Vec<Field>,
}

impl Columnar {
    #[expect(clippy::disallowed_methods, reason = "an input is no table")]
    pub fn open(file: &InputFile, format: &Format, options: &InputOptions) -> Result<Self> {
        let reader = FileReader::open(&file.location, Some(&file.stamp), format, &[])
            .map_err(named(file))?;
        Self::new(file, reader.stored_columns(), reader, options)
    }

    pub fn of_lake(file: &InputFile, lake: &LakeFile, options: &InputOptions) -> Result<Self> {
        let columns = lake
            .mapping
            .fields
            .iter()
            .map(|field| (field.name.clone(), Some(field.data_type.clone())));
        Self::new(file, columns.collect(), lake.open().map_err(named(file))?, options)
    }

    fn new(
        file: &InputFile,
        stored: Vec<(String, Option<HiveType>)>,
        reader: FileReader,
        options: &InputOptions,
    ) -> Result<Self> {
        let mut columns = Vec::new();
        for (name, data_type) in stored {
            match data_type {
                _ if options.ignores(&options.renamed(&column_name(&name))) => {}
                Some(data_type) => columns.push(Column::new(&name, data_type)),
                None => {
                    let cause = format!(
                        "Hive has no type for column `{name}`; export it as text, or give --ignore-columns"
                    );
                    return Err(Error::bad(&file.name, cause));
                }
            }
        }
        let fields = columns
            .iter()
            .map(|column| Field::named(options.renamed(&column_name(&column.name))))
            .collect();
        Ok(Self { reader: reader.with_columns(&columns), columns, fields })
    }

    /// Each row group or stripe, with its share of the file's bytes. Avro is read in one piece.
    pub fn blocks(&self) -> Vec<(Range<u64>, u64)> {
        if self.reader.rows().is_none() {
            return vec![(0..u64::MAX, self.reader.source().len())];
        }
        let bytes_per_row =
            self.reader.source().len() as f64 / self.reader.rows().unwrap_or(0).max(1) as f64;
        let share = |rows: &Range<u64>| ((rows.end - rows.start) as f64 * bytes_per_row) as u64;
        self.reader.blocks().iter().map(|rows| (rows.clone(), share(rows))).collect()
    }

    pub fn read<E: From<Error>>(
        &self,
        file: &InputFile,
        rows: Range<u64>,
        mut take: impl FnMut(Part) -> Result<(), E>,
    ) -> Result<(), E> {
        let names = self.columns.iter().map(|column| column.name.clone()).collect_vec();
        // Timestamps are read whole, so that one that does not fit is a bad row like any other.
        let scan = Scan {
            strict: true,
            rows: Some(rows.into()),
            row_numbers: true,
            ..Scan::new(names, TimestampUnit::Exact)
        };

        for batch in self.reader.scan(&scan).map_err(named(file))? {
            let batch = batch.map_err(named(file))?;
            let types = self.columns.iter().map(|column| &column.data_type);
            let cells = Cells::Typed(types.zip(batch.columns().iter().cloned()).collect());
            let lines = batch
                .column(self.columns.len())
                .as_primitive::<UInt64Type>()
                .values()
                .iter()
                .map(|number| number + 1)
                .collect();
            take(Part { fields: &self.fields, cells, lines, broken: Vec::new() })?;
        }
        Ok(())
    }
}

/// Calls the file by the user's name for it.
fn named(file: &InputFile) -> impl Fn(skep_storage::Error) -> Error {
    |error| match error {
        skep_storage::Error::Damaged { cause, .. } => {
            Error::bad(&file.name, format!("it is cut short or damaged: {cause}"))
        }
        skep_storage::Error::SchemaMismatch { cause, .. }
        | skep_storage::Error::Unsupported { cause, .. } => Error::bad(&file.name, cause),
        other => other.into(),
    }
}

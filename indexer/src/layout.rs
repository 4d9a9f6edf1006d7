//! The columns of an index table, and which definitions can have one.

use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_layout::{
    Aggregate, Column, Format, HiveType, IndexKind, IndexSpec, TableName, TableSpec, arrow_schema,
    property,
};

use crate::Result;
use crate::error::refuse;

pub const BUCKET_NAME: &str = "_bucketname";
pub const OFFSETS: &str = "_offsets";
pub(crate) const OFFSET: &str = "_offset";
pub(crate) const BITMAPS: &str = "_bitmaps";

/// The property that an index table gets with its first build.
const BUILT: &str = "skep.index.built";

/// An index definition, resolved against its table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IndexLayout {
    pub(crate) base: TableSpec,
    pub index: IndexSpec,
    pub keys: Vec<Column>,
    /// The columns that the aggregates read.
    pub(crate) measures: Vec<Column>,
    /// The definition of the index table.
    pub table: TableSpec,
}

impl IndexLayout {
    pub fn new(base: &TableSpec, index: &IndexSpec) -> Result<Self> {
        TableName::validate_part("index", &index.name)?;
        if let Some(name) = index.columns.iter().duplicates().next() {
            refuse!("index {} names `{name}` twice; name each column once", index.name);
        }
        let keys: Vec<_> = index.columns.iter().map(|name| stored(base, name)).try_collect()?;
        let measures = index.aggregates.iter().filter_map(Aggregate::column).unique();
        let measures: Vec<_> = measures.map(|name| stored(base, name)).try_collect()?;

        let numbers = || HiveType::Array(Box::new(HiveType::BigInt));
        let mut columns = keys.clone();
        columns.push(Column::new(BUCKET_NAME, HiveType::String));
        if index.kind == IndexKind::Bitmap {
            columns.push(Column::new(OFFSET, HiveType::BigInt));
            columns.push(Column::new(BITMAPS, numbers()));
        } else {
            columns.push(Column::new(OFFSETS, numbers()));
        }
        for aggregate in &index.aggregates {
            columns.push(Column::new(&aggregate.index_column(), result_type(base, aggregate)?));
        }
        if let Some(name) = columns.iter().map(|column| &column.name).duplicates().next() {
            refuse!("the index table would have two columns `{name}`; rename the table's column");
        }

        let mut table = TableSpec::new(columns, entry_format(&index.format)?);
        table.partition_columns = base.partition_columns.clone();
        table.comment = index.comment.clone();
        if let Some(unit) = base.properties.get(property::TIMESTAMP_UNIT) {
            table.properties.insert(property::TIMESTAMP_UNIT.to_owned(), unit.clone());
        }
        Ok(Self { base: base.clone(), index: index.clone(), keys, measures, table })
    }

    /// The schema of a batch of entries.
    pub(crate) fn schema(&self) -> SchemaRef {
        arrow_schema(&self.table.columns, self.table.timestamp_unit())
    }

    /// The column that holds an entry's rows, as numbers or as a bitmap.
    pub(crate) fn positions(&self) -> &'static str {
        if self.index.kind == IndexKind::Bitmap { BITMAPS } else { OFFSETS }
    }
}

/// False for the table of an index that waits for its first `REBUILD`.
pub fn is_built(index_table: &TableSpec) -> bool {
    index_table.properties.contains_key(BUILT)
}

pub fn mark_built(mut index_table: TableSpec) -> TableSpec {
    index_table.properties.insert(BUILT.to_owned(), true.to_string());
    index_table
}

/// Reads the `AGGREGATES` property: `count(*),sum(amount)`. An average is kept as its two halves.
pub fn parse_aggregates(text: &str) -> Result<Vec<Aggregate>> {
    let mut aggregates = Vec::new();
    for call in text.split(',').map(str::trim) {
        let lower = call.to_lowercase();
        let parts = lower.strip_suffix(')').and_then(|open| open.split_once('('));
        let (function, column) = parts.unwrap_or_default();
        let column = column.trim().trim_matches('`').to_owned();
        match (function.trim(), column.as_str()) {
            ("count", "*" | "1") => aggregates.push(Aggregate::CountAll),
            ("count", _) => aggregates.push(Aggregate::Count(column)),
            ("sum", _) => aggregates.push(Aggregate::Sum(column)),
            ("min", _) => aggregates.push(Aggregate::Min(column)),
            ("max", _) => aggregates.push(Aggregate::Max(column)),
            ("avg", _) => {
                aggregates.extend([Aggregate::Sum(column.clone()), Aggregate::Count(column)]);
            }
            _ => refuse!(
                "an index cannot keep {call:?}: AGGREGATES lists count(*), or count, sum, min, max \
                 or avg of a column, as in 'count(*),sum(amount)'"
            ),
        }
    }
    Ok(aggregates.into_iter().unique().collect())
}

fn stored(base: &TableSpec, name: &str) -> Result<Column> {
    let found = base.column(name);
    let root = name.split_once('.').and_then(|(root, _)| base.column(root).ok());
    let column =
        found.or_else(|unknown| root.filter(|c| c.data_type.is_nested()).ok_or(unknown))?;
    if column.data_type.is_nested() {
        refuse!(
            "an index cannot use `{name}`: `{}` is a nested column ({}); choose a column of a \
             primitive type",
            column.name,
            column.data_type
        );
    }
    if base.partition_position(name).is_some() {
        refuse!(
            "an index cannot use the partition column `{name}`; leave it out, as every index is \
             partitioned like its table"
        );
    }
    Ok(Column::new(name, column.data_type.clone()))
}

fn result_type(base: &TableSpec, aggregate: &Aggregate) -> Result<HiveType> {
    let Some(name) = aggregate.column() else { return Ok(HiveType::BigInt) };
    Ok(match (aggregate, stored(base, name)?.data_type) {
        (Aggregate::Min(_) | Aggregate::Max(_), own) => own,
        (Aggregate::Sum(_), HiveType::Decimal { precision, scale }) => {
            HiveType::Decimal { precision: (precision + 10).min(38), scale }
        }
        (Aggregate::Sum(_), input) if input.is_float() => HiveType::Double,
        (Aggregate::Sum(_), input) if !input.is_integer() => refuse!(
            "an index cannot keep {aggregate}: `{name}` is a {input}, and only numbers add up; \
             use count, min or max"
        ),
        _ => HiveType::BigInt,
    })
}

fn entry_format(format: &Format) -> Result<Format> {
    let mut format = format.clone();
    match &mut format {
        // A key may hold the delimiter.
        Format::Text(options) => drop(options.escape.get_or_insert(b'\\')),
        Format::Parquet | Format::Orc => {}
        name => refuse!("an index cannot be stored as {name}; choose PARQUET, ORC or TEXTFILE"),
    }
    Ok(format)
}

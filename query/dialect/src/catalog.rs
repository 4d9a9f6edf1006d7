//! What a query's names can stand for.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::logical_expr::TableSource;
use skep_hiveql::Name;
use skep_layout::{Column, HiveType, TableName, TableSpec};

use crate::Result;

/// The column that names each row's file. `*` leaves it out.
pub const FILE_NAME_COLUMN: &str = "input__file__name";

/// The column that numbers each row within its file, from 1.
pub const ROW_NUMBER_COLUMN: &str = "input__row__number";

/// The columns that a table has beyond its own, unless it has taken their names.
pub fn virtual_columns(spec: &TableSpec) -> Vec<Column> {
    let all = [
        Column::new(FILE_NAME_COLUMN, HiveType::String),
        Column::new(ROW_NUMBER_COLUMN, HiveType::BigInt),
    ];
    all.into_iter().filter(|column| spec.all_columns().all(|own| own.name != column.name)).collect()
}

pub trait Catalog {
    /// Where names without a database are looked up.
    fn database(&self) -> &str;

    fn relation(&self, name: &Name) -> Result<Relation>;
}

pub enum Relation {
    /// The source has the stored columns, the partition columns and then the [`virtual_columns`].
    Table { name: TableName, spec: Arc<TableSpec>, source: Arc<dyn TableSource> },
    /// The query names the database of each of its tables.
    View { name: TableName, spec: Arc<TableSpec>, sql: String },
    /// A table of the catalog's own.
    Rows { columns: Vec<Column>, batch: RecordBatch },
}

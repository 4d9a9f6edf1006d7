//! What a query's names can stand for.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::logical_expr::TableSource;
use skep_hiveql::Name;
use skep_layout::{Column, TableName, TableSpec};

use crate::Result;

/// The column that names each row's file. `*` leaves it out.
pub const FILE_NAME_COLUMN: &str = "input__file__name";

pub trait Catalog {
    fn relation(&self, name: &Name) -> Result<Relation>;
}

pub enum Relation {
    /// The source has the stored columns, the partition columns and then [`FILE_NAME_COLUMN`].
    Table { name: TableName, spec: Arc<TableSpec>, source: Arc<dyn TableSource> },
    /// The query names the database of each of its tables.
    View { name: TableName, spec: Arc<TableSpec>, sql: String },
    /// A table of the catalog's own.
    Rows { columns: Vec<Column>, batch: RecordBatch },
}

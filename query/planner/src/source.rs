//! A table as DataFusion's logical plans see it.

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{Field, SchemaBuilder, SchemaRef};
use datafusion::logical_expr::{
    Expr, LogicalPlan, TableProviderFilterPushDown, TableScan, TableSource,
};
use skep_dialect::virtual_columns;
use skep_metastore::Table;
use skep_storage::Location;

#[derive(Clone)]
pub(crate) struct TableInput {
    table: Arc<Table>,
    schema: SchemaRef,
    takes_filters: bool,
    only: Option<Arc<HashSet<Location>>>,
}

impl TableInput {
    pub(crate) fn new(table: Arc<Table>, with_virtual_columns: bool, takes_filters: bool) -> Self {
        let spec = &table.spec;
        let added = if with_virtual_columns { virtual_columns(spec) } else { Vec::new() };
        let schema = spec.schema_of(spec.all_columns().chain(&added));
        Self { table, schema, takes_filters, only: None }
    }

    pub fn of(scan: &TableScan) -> Option<&Self> {
        (scan.source.as_ref() as &dyn Any).downcast_ref()
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    /// With one more column, which no scan that is run may read.
    pub fn with_column(&self, column: Field) -> Self {
        let mut schema = SchemaBuilder::from(self.schema.as_ref());
        schema.push(column);
        Self { schema: Arc::new(schema.finish()), ..self.clone() }
    }

    /// Whether the scan reads this file of its snapshot; see [`only_files`].
    pub fn includes(&self, file: &Location) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(file))
    }
}

impl TableSource for TableInput {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        let support = match self.takes_filters {
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(vec![support; filters.len()])
    }
}

/// The same scan, of just these files.
pub(crate) fn only_files(scan: &TableScan, files: HashSet<Location>) -> LogicalPlan {
    let mut scan = scan.clone();
    if let Some(input) = TableInput::of(&scan) {
        scan.source = Arc::new(TableInput { only: Some(Arc::new(files)), ..input.clone() });
    }
    LogicalPlan::TableScan(scan)
}

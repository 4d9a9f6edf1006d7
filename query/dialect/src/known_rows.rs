//! Rows that are known while the query is planned, such as an answer from statistics.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::DFSchemaRef;
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

/// A plan that gives these batches. `label` is its line in EXPLAIN.
pub fn rows_plan(
    label: impl Into<String>,
    schema: DFSchemaRef,
    batches: Vec<RecordBatch>,
) -> LogicalPlan {
    let rows = KnownRows { label: label.into(), schema, batches: Arc::new(batches) };
    LogicalPlan::Extension(Extension { node: Arc::new(rows) })
}

#[derive(Debug, Clone)]
pub struct KnownRows {
    pub label: String,
    schema: DFSchemaRef,
    pub batches: Arc<Vec<RecordBatch>>,
}

impl PartialEq for KnownRows {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.batches, &other.batches)
    }
}

impl Eq for KnownRows {}

impl PartialOrd for KnownRows {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl Hash for KnownRows {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.label.hash(state);
    }
}

impl UserDefinedLogicalNodeCore for KnownRows {
    fn name(&self) -> &str {
        "KnownRows"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        Vec::new()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.label)
    }

    fn with_exprs_and_inputs(
        &self,
        _: Vec<Expr>,
        _: Vec<LogicalPlan>,
    ) -> datafusion::error::Result<Self> {
        Ok(self.clone())
    }
}

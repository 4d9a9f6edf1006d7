//! Drops `IS NOT NULL` on a column that cannot be NULL.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Filter, LogicalPlan, TableScan};

use crate::Result;
use crate::constraints::claim::justify;
use crate::constraints::guarantees::{Guarantees, table_schema};
use crate::context::Planning;
use crate::tree::position;

pub(super) fn simplify_scan(scan: &TableScan, planning: &Planning) -> Result<Option<LogicalPlan>> {
    if !scan.filters.iter().any(is_null_test) {
        return Ok(None);
    }
    // The proof must cover the partitions that the scan reads once its tests are gone.
    let others = scan.filters.iter().filter(|filter| !is_null_test(filter)).cloned().collect();
    let widest = TableScan { filters: others, ..scan.clone() };
    let guarantees = Guarantees::of_table(&widest, planning)?;
    let filters = needed(scan.filters.iter(), &guarantees, &table_schema(scan)?, planning)?;
    Ok(Some(LogicalPlan::TableScan(TableScan { filters, ..widest })))
}

pub(super) fn simplify_filter(filter: &Filter, planning: &Planning) -> Result<Option<LogicalPlan>> {
    let terms = split_conjunction(&filter.predicate);
    if !terms.iter().copied().any(is_null_test) {
        return Ok(None);
    }
    let guarantees = Guarantees::of(&filter.input, planning)?;
    let remaining = needed(terms.iter().copied(), &guarantees, filter.input.schema(), planning)?;
    if remaining.len() == terms.len() {
        return Ok(None);
    }
    filtered(Arc::clone(&filter.input), remaining).map(Some)
}

pub(super) fn filtered(input: Arc<LogicalPlan>, terms: Vec<Expr>) -> Result<LogicalPlan> {
    match conjunction(terms) {
        Some(predicate) => Ok(LogicalPlan::Filter(Filter::try_new(predicate, input)?)),
        None => Ok(Arc::unwrap_or_clone(input)),
    }
}

fn is_null_test(term: &Expr) -> bool {
    matches!(term, Expr::IsNotNull(_))
}

fn needed<'a>(
    terms: impl Iterator<Item = &'a Expr>,
    guarantees: &Guarantees,
    schema: &DFSchema,
    planning: &Planning,
) -> Result<Vec<Expr>> {
    let mut needed = Vec::new();
    for term in terms {
        let grounds = match term {
            Expr::IsNotNull(tested) => position(tested, schema).map(|at| guarantees.never_null(at)),
            _ => None,
        };
        if !justify(&grounds.unwrap_or_default(), "IS NOT NULL dropped", planning)? {
            needed.push(term.clone());
        }
    }
    Ok(needed)
}

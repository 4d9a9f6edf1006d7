//! Statistics and `RELY`: what is known about a table's rows, and the plans that it allows.
//!
//! An estimate may rest on stale knowledge, as a wrong one costs only time. A rewrite that could
//! change an answer rests on a fact about the very files that the query would read.

mod analyze;
mod answer;
mod collect;
mod describe;
mod estimate;
mod join_order;
mod rely;
mod selectivity;
mod sketch;
mod stored;

pub(crate) use analyze::analyze;
use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, LogicalPlan, Projection};
pub(crate) use describe::describe_column;
pub(crate) use estimate::{Estimate, estimate, hot_keys};
pub(crate) use stored::{Cache, partition_rows, row_count};

use crate::Result;
use crate::query::Planning;
use crate::settings::Setting;

/// Takes a plan that DataFusion has optimized, so that filters are in scans and joins have keys.
pub(crate) fn rewrite(mut plan: LogicalPlan, planning: &Planning) -> Result<LogicalPlan> {
    if planning.flag(Setting::Rely) {
        plan = rely::simplify(plan, planning)?;
    }
    if planning.flag(Setting::AnswerFromStatistics) {
        plan = bottom_up(plan, |node| answer::from_statistics(node, planning))?;
    }
    if planning.flag(Setting::CostBased) {
        plan = join_order::reorder(plan, planning)?;
    }
    if planning.flag(Setting::Rely) {
        plan = bottom_up(plan, |node| rely::aggregate_below_join(node, planning))?;
    }
    Ok(plan)
}

/// Puts in each node's place what `rule` gives for it, which must have the same columns.
pub(crate) fn bottom_up(
    plan: LogicalPlan,
    rule: impl Fn(&LogicalPlan) -> Result<Option<LogicalPlan>>,
) -> Result<LogicalPlan> {
    let apply = |node| Ok(rule(&node)?.map_or_else(|| Transformed::no(node), Transformed::yes));
    Ok(plan.transform_up(apply)?.data)
}

/// Where the column is that the expression merely names.
fn position(expr: &Expr, schema: &DFSchema) -> Option<usize> {
    match expr {
        Expr::Alias(alias) => position(&alias.expr, schema),
        Expr::Column(column) => schema.maybe_index_of_column(column),
        _ => None,
    }
}

/// Whether a projection only picks columns, under their own names.
fn only_picks(projection: &Projection) -> bool {
    projection.expr.iter().all(|expr| matches!(expr, Expr::Column(_)))
}

/// A projection of `values` under the names of `schema`, to stand where a node with it stood.
pub(crate) fn project_as(
    values: Vec<Expr>,
    input: LogicalPlan,
    schema: &DFSchema,
) -> Result<LogicalPlan> {
    let named = values.into_iter().zip(schema.columns()).map(|(value, column)| match value {
        Expr::Column(ref same) if *same == column => value,
        value => value.unalias().alias_qualified(column.relation, column.name),
    });
    Ok(LogicalPlan::Projection(Projection::try_new(named.collect(), input.into())?))
}

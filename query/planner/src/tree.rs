//! Small tools for rewriting logical plans.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, DFSchemaRef};
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, LogicalPlan, Projection, Subquery};
use datafusion::optimizer::OptimizerConfig;
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use skep_dialect::wide::parts_of;

use crate::Result;

/// Puts in each node's place what `rule` gives for it, which must have the same columns.
pub(crate) fn bottom_up(
    plan: LogicalPlan,
    rule: impl Fn(&LogicalPlan) -> Result<Option<LogicalPlan>>,
) -> Result<LogicalPlan> {
    let apply = |node| Ok(rule(&node)?.map_or_else(|| Transformed::no(node), Transformed::yes));
    Ok(plan.transform_up(apply)?.data)
}

/// Whether a node of the plan, or of its subqueries, passes the test.
pub(crate) fn has_node(plan: &LogicalPlan, test: impl Fn(&LogicalPlan) -> bool) -> bool {
    let stop_if = |node: &LogicalPlan| {
        Ok(if test(node) { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
    };
    plan.apply_with_subqueries(stop_if).is_ok_and(|end| end == TreeNodeRecursion::Stop)
}

pub(crate) fn subquery_in(expr: &Expr) -> Option<&Subquery> {
    match expr {
        Expr::Exists(Exists { subquery, .. })
        | Expr::InSubquery(InSubquery { subquery, .. })
        | Expr::ScalarSubquery(subquery) => Some(subquery),
        _ => None,
    }
}

pub(crate) fn has_subquery(expr: &Expr) -> bool {
    !parts_of([expr], |part| subquery_in(part).is_some()).is_empty()
}

/// It folds constants as the query's optimizer does.
pub(crate) fn simplifier(schema: &DFSchemaRef, config: &dyn OptimizerConfig) -> ExprSimplifier {
    let context = SimplifyContext::builder()
        .with_schema(schema.clone())
        .with_config_options(config.options())
        .with_query_execution_start_time(config.query_execution_start_time());
    ExprSimplifier::new(context.build())
}

/// Where the column is that the expression merely names.
pub(crate) fn position(expr: &Expr, schema: &DFSchema) -> Option<usize> {
    match expr {
        Expr::Alias(alias) => position(&alias.expr, schema),
        Expr::Column(column) => schema.maybe_index_of_column(column),
        _ => None,
    }
}

/// Whether a projection only picks columns, under their own names.
pub(crate) fn only_picks(projection: &Projection) -> bool {
    projection.expr.iter().all(|expr| matches!(expr, Expr::Column(_)))
}

/// A projection of `values` under the names of `schema`, to stand where a node with it stood.
pub(crate) fn project_as(
    values: Vec<Expr>,
    input: LogicalPlan,
    schema: &DFSchema,
) -> Result<LogicalPlan> {
    let exprs = values.into_iter().zip(schema.columns()).map(|(value, name)| named(value, name));
    Ok(LogicalPlan::Projection(Projection::try_new(exprs.collect(), input.into())?))
}

/// The value, with an alias only if it needs one to make this column.
pub(crate) fn named(value: Expr, column: Column) -> Expr {
    let has_name = match &value {
        Expr::Column(own) => *own == column,
        Expr::AggregateFunction(_) | Expr::WindowFunction(_) => {
            column.relation.is_none() && value.schema_name().to_string() == column.name
        }
        _ => false,
    };
    if has_name { value } else { value.unalias().alias_qualified(column.relation, column.name) }
}

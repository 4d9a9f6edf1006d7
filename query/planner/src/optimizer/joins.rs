//! Rewrites of single joins and scans that need no proof.

use std::sync::Arc;

use arrow::datatypes::FieldRef;
use datafusion::common::{NullEquality, ScalarValue};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{EmptyRelation, Expr, Filter, Join, JoinType, LogicalPlan, lit};
use skep_dialect::equality::null_safe_sides;

use crate::Result;
use crate::context::Planning;
use crate::cost::estimate::Profile;
use crate::tree::{only_picks, project_as};

/// DataFusion drops what is joined with no rows, but does not see that of a filter inside a scan.
pub(super) fn empty_scan(plan: &LogicalPlan) -> Option<LogicalPlan> {
    let LogicalPlan::TableScan(scan) = plan else { return None };
    let empty = || EmptyRelation { produce_one_row: false, schema: Arc::clone(plan.schema()) };
    scan.filters.contains(&lit(false)).then(|| LogicalPlan::EmptyRelation(empty()))
}

/// `LEFT JOIN … WHERE key IS NULL` keeps only the rows with no partner, and so need not pair any.
pub(super) fn anti_join(plan: &LogicalPlan) -> Result<Option<LogicalPlan>> {
    let LogicalPlan::Filter(filter) = plan else { return Ok(None) };
    let Some(join) = join_in(&filter.input).filter(|join| {
        join.join_type == JoinType::Left && join.null_equality == NullEquality::NullEqualsNothing
    }) else {
        return Ok(None);
    };
    let is_key = |value: &Expr| {
        value.try_as_col().is_some()
            && join
                .on
                .iter()
                .any(|(left, right)| right == value && null_safe_sides(left, right).is_none())
    };
    let (tests, others): (Vec<_>, Vec<_>) = split_conjunction(&filter.predicate)
        .into_iter()
        .partition(|term| matches!(term, Expr::IsNull(value) if is_key(value)));
    if tests.is_empty() {
        return Ok(None);
    }
    let value = |(column, field): (_, &FieldRef)| match join.left.schema().has_column(&column) {
        true => Ok(Expr::Column(column)),
        false => ScalarValue::try_from(field.data_type()).map(lit),
    };
    let values = plan
        .schema()
        .columns()
        .into_iter()
        .zip(plan.schema().fields())
        .map(value)
        .collect::<Result<_, _>>()?;
    let padded = project_as(
        values,
        rejoined(join, JoinType::LeftAnti, [&join.left, &join.right])?,
        plan.schema(),
    )?;
    Ok(Some(match conjunction(others.into_iter().cloned()) {
        Some(rest) => LogicalPlan::Filter(Filter::try_new(rest, padded.into())?),
        None => padded,
    }))
}

/// A semi join on one side of an inner join goes before it, if that side has no more rows than the result.
pub(super) fn early_semi_join(
    plan: &LogicalPlan,
    planning: &Planning,
) -> Result<Option<LogicalPlan>> {
    let LogicalPlan::Join(semi @ Join { join_type: JoinType::LeftSemi, filter: None, .. }) = plan
    else {
        return Ok(None);
    };
    let Some(inner) = join_in(&semi.left).filter(|join| join.join_type == JoinType::Inner) else {
        return Ok(None);
    };
    let rows = |plan: &LogicalPlan| Profile::of(plan, planning).rows;
    let has_keys = |side: &LogicalPlan| {
        semi.on
            .iter()
            .flat_map(|(key, _)| key.column_refs())
            .all(|column| side.schema().has_column(column))
    };
    let mut sides = [Arc::clone(&inner.left), Arc::clone(&inner.right)];
    let is_repeatable = !plan.expressions().iter().any(Expr::is_volatile);
    let Some(side) = sides
        .iter_mut()
        .find(|side| is_repeatable && has_keys(side) && rows(side) <= 1.1 * rows(&semi.left))
    else {
        return Ok(None);
    };
    let early = rejoined(semi, JoinType::LeftSemi, [side, &semi.right])?;
    *side = Arc::new(early_semi_join(&early, planning)?.unwrap_or(early));
    let columns = plan.schema().columns().into_iter().map(Expr::Column).collect();
    project_as(columns, rejoined(inner, JoinType::Inner, sides.each_ref())?, plan.schema())
        .map(Some)
}

fn join_in(plan: &LogicalPlan) -> Option<&Join> {
    match plan {
        LogicalPlan::Projection(projection) if only_picks(projection) => join_in(&projection.input),
        LogicalPlan::Join(join) => Some(join),
        _ => None,
    }
}

fn rejoined(join: &Join, kind: JoinType, sides: [&Arc<LogicalPlan>; 2]) -> Result<LogicalPlan> {
    let ([left, right], Join { on, filter, join_constraint, null_equality, null_aware, .. }) =
        (sides.map(Arc::clone), join.clone());
    Ok(LogicalPlan::Join(Join::try_new(
        left,
        right,
        on,
        filter,
        kind,
        join_constraint,
        null_equality,
        null_aware,
    )?))
}

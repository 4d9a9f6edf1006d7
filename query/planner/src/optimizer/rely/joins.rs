//! Removes a join that neither adds nor takes away a row, and bounds the size of others.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::{Column, NullEquality};
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, Projection};
use itertools::Itertools;
use skep_layout::ConstraintKind;

use super::nulls::{filtered, simplify_filter};
use crate::Result;
use crate::constraints::claim::{Grounds, both, justify};
use crate::constraints::guarantees::{Guarantee, Guarantees, Side, exact_source};
use crate::context::Planning;
use crate::optimizer::metadata::scan_below;
use crate::source::TableInput;

pub(super) fn remove_unused(
    projection: &Projection,
    planning: &Planning,
) -> Result<Option<LogicalPlan>> {
    let used = projection.expr.iter().flat_map(Expr::column_refs).collect();
    let Some(input) = without_joins(&projection.input, &used, planning)? else { return Ok(None) };
    Ok(Some(LogicalPlan::Projection(Projection::try_new(projection.expr.clone(), input.into())?)))
}

/// A plan with the same rows in the `used` columns, if one needs fewer joins.
fn without_joins(
    plan: &LogicalPlan,
    used: &HashSet<&Column>,
    planning: &Planning,
) -> Result<Option<LogicalPlan>> {
    match plan {
        LogicalPlan::Join(join) => {
            for kept in [Side::Left, Side::Right] {
                let is_unused =
                    !used.iter().any(|column| kept.other().of(join).schema().has_column(column));
                if is_unused && let Some(rest) = without_other_side(join, kept, planning)? {
                    // The removed join's keys may have been all that another join was for.
                    return Ok(Some(without_joins(&rest, used, planning)?.unwrap_or(rest)));
                }
            }
            Ok(None)
        }
        LogicalPlan::Projection(inner) => {
            let named = inner.expr.iter().zip(inner.schema.columns());
            let expr = named
                .filter(|(_, column)| used.contains(column))
                .map(|(expr, _)| expr.clone())
                .collect_vec();
            match expr.len() < inner.expr.len() {
                true => {
                    remove_unused(&Projection::try_new(expr, Arc::clone(&inner.input))?, planning)
                }
                false => Ok(None),
            }
        }
        _ => Ok(None),
    }
}

pub(super) fn remove_semi_join(join: &Join, planning: &Planning) -> Result<Option<LogicalPlan>> {
    let kept = match join.join_type {
        JoinType::LeftSemi => Side::Left,
        JoinType::RightSemi => Side::Right,
        _ => return Ok(None),
    };
    match justify(&always_matches(join, kept, planning)?, "semi join removed", planning)? {
        true => with_whole_keys(join, kept, planning).map(Some),
        false => Ok(None),
    }
}

fn without_other_side(join: &Join, kept: Side, planning: &Planning) -> Result<Option<LogicalPlan>> {
    let other = kept.other();
    let at_most_once =
        || Result::<_>::Ok(Guarantees::of(other.of(join), planning)?.matches_once(join, other));
    if kept.is_preserved_by(join)
        && justify(&at_most_once()?, "unused outer join removed", planning)?
    {
        return Ok(Some(LogicalPlan::clone(kept.of(join))));
    }
    if join.join_type == JoinType::Inner {
        let exactly_once = both(&always_matches(join, kept, planning)?, &at_most_once()?);
        if justify(&exactly_once, "unused inner join removed", planning)? {
            return with_whole_keys(join, kept, planning).map(Some);
        }
    }
    Ok(None)
}

/// Grounds on which every row of `child` with no NULL in its key has a match: the join is on
/// exactly a foreign key, and the other side is the whole of the table that it refers to.
fn always_matches(join: &Join, child: Side, planning: &Planning) -> Result<Vec<Grounds>> {
    let parent = child.other();
    let is_plain = join.filter.is_none() && join.null_equality == NullEquality::NullEqualsNothing;
    let whole = scan_below(parent.of(join)).filter(|(scan, _)| is_plain && scan.filters.is_empty());
    let Some((scan, names)) = whole else { return Ok(Vec::new()) };
    let pair = |(from, to)| {
        let to = names[exact_source(to, parent.of(join).schema())?].as_ref()?;
        Some((exact_source(from, child.of(join).schema())?, to))
    };
    let pairs: Option<HashSet<_>> = child.keys(join).zip(parent.keys(join)).map(pair).collect();
    let is_joined_on = |reference: &Guarantee| {
        let ConstraintKind::ForeignKey { parent, parent_columns } =
            &reference.grounds[0][0].constraint().kind
        else {
            return false;
        };
        TableInput::of(scan).is_some_and(|input| input.table().name == *parent)
            && pairs == Some(reference.columns.iter().copied().zip(parent_columns).collect())
    };
    let references = Guarantees::of(child.of(join), planning)?.references;
    Ok(references
        .into_iter()
        .filter(is_joined_on)
        .flat_map(|reference| reference.grounds)
        .collect())
}

/// A foreign key allows NULLs, which the join would have dropped.
fn with_whole_keys(join: &Join, side: Side, planning: &Planning) -> Result<LogicalPlan> {
    let columns = side.keys(join).flat_map(Expr::column_refs).unique();
    let tests = columns.map(|column| Expr::Column(column.clone()).is_not_null()).collect();
    let plan = filtered(Arc::clone(side.of(join)), tests)?;
    let simpler = match &plan {
        LogicalPlan::Filter(filter) => simplify_filter(filter, planning)?,
        _ => None,
    };
    Ok(simpler.unwrap_or(plan))
}

//! The share of rows that a filter keeps.

use std::collections::BTreeMap;

use datafusion::common::Column;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};
use skep_layout::Value;

use super::estimate::ColumnProfile;

pub(crate) const UNKNOWN_SHARE: f64 = 1.0 / 3.0;
const EQUAL_SHARE: f64 = 0.1;
const NULL_SHARE: f64 = 0.05;

type Columns<'a> = &'a dyn Fn(&Column) -> Option<ColumnProfile>;

pub(crate) fn selectivity<'a>(
    filters: impl IntoIterator<Item = &'a Expr>,
    columns: Columns,
) -> f64 {
    let mut kept = 1.0;
    // Two bounds on one column cut both ends off the same range, and are not independent.
    let mut ranges = BTreeMap::<&Column, f64>::new();
    for term in filters.into_iter().flat_map(split_conjunction) {
        match measured_range(term, columns) {
            Some((column, share)) => {
                let narrow = |both: &mut f64| *both = (*both + share - 1.0).max(0.0);
                ranges.entry(column).and_modify(narrow).or_insert(share);
            }
            None => kept *= share(term, columns).clamp(0.0, 1.0),
        }
    }
    kept * ranges.values().product::<f64>()
}

fn share(term: &Expr, columns: Columns) -> f64 {
    let profile = |expr: &Expr| columns(expr.try_as_col()?);
    let nulls = |expr| {
        let known = profile(expr).and_then(|column| column.statistics());
        known.map_or(NULL_SHARE, |known| known.nulls as f64 / known.rows as f64)
    };
    let unless = |negated: bool, share: f64| if negated { 1.0 - share } else { share };
    match term {
        Expr::Not(inner) => 1.0 - selectivity([inner.as_ref()], columns),
        Expr::IsNull(inner) => nulls(inner),
        Expr::IsNotNull(inner) => 1.0 - nulls(inner),
        Expr::Like(Like { negated, .. }) => unless(*negated, EQUAL_SHARE),
        Expr::InList(InList { expr, list, negated }) => {
            let column = profile(expr);
            unless(
                *negated,
                list.iter().map(|item| equal_share(column.as_ref(), item)).sum::<f64>().min(1.0),
            )
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            1.0 - (1.0 - selectivity([left.as_ref()], columns))
                * (1.0 - selectivity([right.as_ref()], columns))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::Eq | Operator::NotEq), right }) => {
            unless(*op == Operator::NotEq, equal_share(profile(left).as_ref(), right))
        }
        _ => UNKNOWN_SHARE,
    }
}

fn equal_share(column: Option<&ColumnProfile>, other: &Expr) -> f64 {
    let Some(distinct) = column.and_then(ColumnProfile::distinct) else { return EQUAL_SHARE };
    let (Some(known), Some(value)) = (column.and_then(ColumnProfile::statistics), literal(other))
    else {
        return 1.0 / distinct;
    };
    let rows = match known.frequent.iter().find(|(frequent, _)| *frequent == value) {
        Some((_, rows)) => *rows as f64,
        None => {
            let listed: u64 = known.frequent.iter().map(|(_, rows)| rows).sum();
            known.values().saturating_sub(listed) as f64
                / (distinct - known.frequent.len() as f64).max(1.0)
        }
    };
    rows / known.rows as f64
}

/// Values are taken to be spread evenly between the least and the greatest.
fn measured_range<'a>(term: &'a Expr, columns: Columns) -> Option<(&'a Column, f64)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = term else { return None };
    let keeps_lower = match op {
        Operator::Lt | Operator::LtEq => true,
        Operator::Gt | Operator::GtEq => false,
        _ => return None,
    };
    let column = left.try_as_col()?;
    let known = columns(column)?.statistics()?;
    let (least, greatest) = known.bounds.as_ref()?;
    let (least, greatest, bound) = (number(least)?, number(greatest)?, number(&literal(right)?)?);
    let lower = Some((bound - least) / (greatest - least))
        .filter(|share| share.is_finite())?
        .clamp(0.0, 1.0);
    Some((column, if keeps_lower { lower } else { 1.0 - lower }))
}

fn literal(expr: &Expr) -> Option<Value> {
    Value::from_arrow(&expr.as_literal()?.to_array().ok()?, 0)
}

fn number(value: &Value) -> Option<f64> {
    match *value {
        Value::Integer(number) => Some(number as f64),
        Value::Float(number) => Some(number.into()),
        Value::Double(number) => Some(number),
        Value::Decimal { unscaled, scale } => Some(unscaled as f64 / 10_f64.powi(scale.into())),
        Value::Date(days) => Some(days.into()),
        Value::Timestamp(nanos) => Some(nanos as f64),
        _ => None,
    }
}

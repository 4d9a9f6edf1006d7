//! Comparisons between values of different types.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, binary_expr, lit};
use itertools::Itertools;
use skep_layout::HiveType;

use super::{Type, Typed};
use crate::equality::null_safe_equal;
use crate::{Result, refuse};

pub fn compare(operator: Operator, left: Typed, right: Typed) -> Result<Typed> {
    let (left, right) = match (fitted(&left, &right)?, fitted(&right, &left)?) {
        (_, Some(right)) => (left, right),
        (Some(left), _) => (left, right),
        _ => {
            let common = comparable(&left.of, &right.of)?;
            let (left, right) = (left.cast(common.clone())?, right.cast(common)?);
            // A constant may have asked for finer timestamps.
            let finest = comparable(&left.of, &right.of)?;
            (left.cast(finest.clone())?, right.cast(finest)?)
        }
    };
    Ok(Typed::boolean(match operator {
        Operator::IsNotDistinctFrom => null_safe_equal(left.expr, right.expr, &left.of.to_arrow()),
        _ => binary_expr(left.expr, operator, right.expr),
    }))
}

pub fn in_list(value: Typed, list: Vec<Typed>, negated: bool) -> Result<Typed> {
    let fit = |item: Typed| Ok(fitted(&item, &value)?.unwrap_or(item));
    let list = list.into_iter().map(fit).collect::<Result<Vec<_>>>()?;
    // Unlike `=`, Hive's IN compares text and numbers as text.
    let types = || list.iter().chain([&value]).map(|item| &item.of).filter(|of| !of.void);
    let common = if types().any(|of| of.hive.is_text()) && types().any(|of| of.hive.is_numeric()) {
        Type::common(types(), "IN")?
    } else {
        list.iter().try_fold(value.of.clone(), |common, item| comparable(&common, &item.of))?
    };
    let list = list.into_iter().map(|item| Ok(item.cast(common.clone())?.expr));
    let list: Vec<Expr> = list.collect::<Result<_>>()?;
    let value = value.cast(common)?.expr;
    // DataFusion intersects and subtracts two lists by the text of their items, which is right only
    // for known values. The others are compared one by one.
    let is_volatile = value.is_volatile();
    let is_known = |item: &Expr| {
        is_volatile || item.as_literal().is_some_and(|known| !(negated && known.is_null()))
    };
    let (known, others): (Vec<_>, Vec<_>) = list.into_iter().partition(is_known);
    let (test, join) =
        if negated { (Operator::NotEq, Operator::And) } else { (Operator::Eq, Operator::Or) };
    let listed = (!known.is_empty()).then(|| value.clone().in_list(known, negated));
    let terms = others.into_iter().map(|item| binary_expr(value.clone(), test, item));
    let all = listed.into_iter().chain(terms).tree_reduce(|a, b| binary_expr(a, join, b));
    Ok(Typed::boolean(all.unwrap_or(lit(negated))))
}

/// `AND` or `OR`. Where two lists for one value rule each other out, DataFusion puts a constant in
/// their place, although a NULL value leaves the answer unknown.
pub fn connect(operator: Operator, left: Typed, right: Typed) -> Result<Typed> {
    let word = operator.to_string();
    let (left, right) = (left.condition(&word)?, right.condition(&word)?);
    let is_or = operator == Operator::Or;
    let value = match (listed(&left), listed(&right)) {
        (Some((a, a_negated)), Some((b, b_negated)))
            if a == b && [a_negated, b_negated].contains(&is_or) =>
        {
            Some(a.clone())
        }
        _ => None,
    };
    let (both, unknown) = (binary_expr(left, operator, right), lit(ScalarValue::Boolean(None)));
    Ok(Typed::boolean(match value {
        None => both,
        Some(value) if is_or => both.and(value.is_not_null().or(unknown)),
        Some(value) => both.or(value.is_null().and(unknown)),
    }))
}

/// The value of a test that DataFusion makes a list of, and whether that list is `NOT IN`.
fn listed(test: &Expr) -> Option<(&Expr, bool)> {
    match test {
        Expr::InList(list) => Some((&list.expr, list.negated)),
        Expr::Not(inner) => listed(inner).map(|(value, negated)| (value, !negated)),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            let value = sought(right)?;
            (sought(left)? == value).then_some((value, false))
        }
        _ => None,
    }
}

fn sought(test: &Expr) -> Option<&Expr> {
    match test {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) => {
            Some(if left.any_column_refs() { left } else { right })
        }
        _ => listed(test).and_then(|(value, negated)| (!negated).then_some(value)),
    }
}

/// The type in which two values compare, by Hive's `getCommonClassForComparison`.
pub fn comparable(left: &Type, right: &Type) -> Result<Type> {
    let is_text = |of: &Type| !of.void && of.hive.is_text();
    for (text, other) in [(left, right), (right, left)] {
        if (is_text(text) || (!text.void && text.hive == HiveType::Boolean))
            && !other.void
            && other.hive.is_numeric()
        {
            return Ok(HiveType::Double.into());
        }
        if is_text(text)
            && (other.is_time() || matches!(other.hive, HiveType::Boolean | HiveType::Binary))
        {
            return Ok(other.clone());
        }
    }
    match left.merge(right) {
        Some(common) => Ok(Type { void: false, ..common }),
        None => refuse!("{left} cannot be compared with {right}; CAST one to the other"),
    }
}

/// A constant in the type of the other side, if it compares the same there. Partitions, buckets and
/// indexes can be pruned only on a column that is not cast.
fn fitted(constant: &Typed, other: &Typed) -> Result<Option<Typed>> {
    if constant.constant().is_none() || other.of.void || constant.of == other.of {
        return Ok(None);
    }
    if other.of.hive.is_text() {
        let padding: &[char] =
            if matches!(other.of.hive, HiveType::Char(_)) { &[' '] } else { &[] };
        let text = constant.constant_text().map(|text| Typed::text(text.trim_end_matches(padding)));
        return Ok(text.map(|text| Typed::new(text.expr, other.of.clone())));
    }
    let wide = constant.clone().cast(comparable(&constant.of, &other.of)?)?;
    let Ok(narrow) = constant.clone().cast(other.of.clone()) else { return Ok(None) };
    let is_same = narrow.of == other.of && narrow.clone().cast(wide.of.clone())? == wide;
    Ok(is_same.then_some(narrow))
}

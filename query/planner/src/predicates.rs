//! What a scan's filters say about single columns, partitions and buckets.

use std::ops::Bound::{Excluded, Included, Unbounded};

use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};
use skep_layout::{TableSpec, Value};
use skep_storage::format::{ColumnPredicate, Test};

/// Conditions on single columns that every row passing all of `filters` meets.
pub(crate) fn column_predicates(filters: &[Expr]) -> Vec<ColumnPredicate> {
    filters.iter().flat_map(predicates_of).collect()
}

fn predicates_of(filter: &Expr) -> Vec<ColumnPredicate> {
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
            [predicates_of(left), predicates_of(right)].concat()
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            let right = predicates_of(right);
            let either = |left: ColumnPredicate| {
                let same_column = right.iter().filter(|right| right.column == left.column);
                let more = same_column.filter_map(|right| right.test.listed()).next()?;
                let test = Test::In([left.test.listed()?, more].concat());
                Some(ColumnPredicate { test, ..left })
            };
            predicates_of(left).into_iter().filter_map(either).collect()
        }
        _ => single_predicate(filter).into_iter().collect(),
    }
}

fn single_predicate(filter: &Expr) -> Option<ColumnPredicate> {
    let (column, test) = match filter {
        Expr::IsNull(column) => (column, Test::IsNull),
        Expr::IsNotNull(column) => (column, Test::IsNotNull),
        Expr::InList(InList { expr, list, negated: false }) => {
            let values: Vec<_> = list.iter().map(literal).collect::<Option<_>>()?;
            (expr, Test::In(values.into_iter().filter(|value| !value.is_null()).collect()))
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match literal(right) {
            Some(value) => (left, comparison(*op, value)?),
            None => (right, comparison(op.swap()?, literal(left)?)?),
        },
        _ => return None,
    };
    Some(ColumnPredicate { column: column.try_as_col()?.name.clone(), test })
}

fn comparison(operator: Operator, value: Value) -> Option<Test> {
    Some(match operator {
        Operator::IsNotDistinctFrom => Test::In(vec![value]),
        _ if value.is_null() => return None,
        Operator::Eq => Test::In(vec![value]),
        Operator::Lt => Test::Range(Unbounded, Excluded(value)),
        Operator::LtEq => Test::Range(Unbounded, Included(value)),
        Operator::Gt => Test::Range(Excluded(value), Unbounded),
        Operator::GtEq => Test::Range(Included(value), Unbounded),
        _ => return None,
    })
}

/// Floats are left out: 0.0 and -0.0 are equal, yet hash and sort apart.
fn literal(expr: &Expr) -> Option<Value> {
    let value = expr.as_literal().filter(|value| !value.data_type().is_floating())?;
    Value::from_arrow(&value.to_array().ok()?, 0)
}

/// Whether choosing partitions applies the whole of `filter`.
pub(crate) fn is_on_partitions(filter: &Expr, spec: &TableSpec) -> bool {
    filter.column_refs().iter().all(|column| spec.partition_position(&column.name).is_some())
        && !spec.partition_columns.is_empty()
}

/// A condition on partition columns alone that every row passing `filter` meets.
pub(crate) fn implied(filter: &Expr, spec: &TableSpec) -> Option<Expr> {
    match filter {
        _ if is_on_partitions(filter, spec) => Some(unnormalize_col(filter.clone())),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
            implied(left, spec).into_iter().chain(implied(right, spec)).reduce(Expr::and)
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            Some(implied(left, spec)?.or(implied(right, spec)?))
        }
        _ => None,
    }
}

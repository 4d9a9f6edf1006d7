//! Keeps the keys of a correlated total few, as DataFusion's time is quadratic in them.

use std::sync::Arc;

use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, Filter, LogicalPlan, Operator, ident,
};
use itertools::Itertools;
use skep_dialect::equality::composite_key;
use skep_dialect::wide::{self, Positions};

use crate::Result;

const KEY: &str = " key";

/// The same filter, in which the equalities with the outer query past the first `many` are one.
pub(super) fn with_few_keys(filter: &Filter, many: usize) -> Result<LogicalPlan> {
    let input = Positions::new(filter.input.schema());
    let (mut terms, mut pairs, mut keys) = (Vec::new(), Vec::new(), 0);
    for term in split_conjunction(&filter.predicate) {
        let sides = sides_of(term);
        keys += usize::from(sides.is_some());
        match sides.filter(|_| keys > many) {
            Some((own, outer))
                if let of = input.type_of(own)?
                    && of == outer.get_type(input.schema)? =>
            {
                pairs.push((own.clone(), outer.clone(), of));
            }
            _ => terms.push(term.clone()),
        }
    }
    if pairs.is_empty() {
        return Ok(LogicalPlan::Filter(filter.clone()));
    }
    let (own, outer, types) = pairs.into_iter().multiunzip();
    let key = composite_key(types);
    let columns = input.schema.columns().into_iter().map(Expr::Column);
    let columns = columns.chain([key.call(own).alias(KEY)]).collect();
    let keyed = wide::projection(columns, LogicalPlan::clone(&filter.input))?;
    let last = ident(KEY).eq(key.call(outer));
    let condition = terms.into_iter().tree_reduce(Expr::and).into_iter().fold(last, Expr::and);
    Ok(LogicalPlan::Filter(Filter::try_new(condition, Arc::new(keyed))?))
}

/// Of an equality between the subquery's own rows and the outer ones.
fn sides_of(term: &Expr) -> Option<(&Expr, &Expr)> {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = term else { return None };
    let (own, outer) = if left.contains_outer() { (right, left) } else { (left, right) };
    let is_key = own.any_column_refs() && !own.contains_outer() && outer.contains_outer();
    (is_key && !outer.any_column_refs() && !term.is_volatile()).then_some((own, outer))
}

//! Which of its input's columns a node needs, and which of those the optimizer should see.

use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, Filter, LogicalPlan, Operator};
use skep_dialect::wide::{Positions, columns_of, outer_references, parts_of};

use super::is_reference;
use crate::tree::{has_subquery, subquery_in};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    Nothing,
    /// It may be in a bundle.
    Carried,
    /// It stays a column, under its name.
    Seen,
}

pub(super) struct Demand<'a> {
    pub positions: Positions<'a>,
    pub needs: Vec<Need>,
    /// How many more columns the node may ask to see.
    room: usize,
}

impl<'a> Demand<'a> {
    /// `passed_on` is what the node's consumer needs of the first columns.
    pub fn new(input: &'a DFSchema, passed_on: &[Need], room: usize) -> Self {
        let mut needs = passed_on.to_vec();
        needs.resize(input.fields().len(), Need::Nothing);
        Self { positions: Positions::new(input), needs, room }
    }

    /// For an expression of which this is needed.
    pub fn add(&mut self, expr: &Expr, need: Need) {
        if need != Need::Seen || !is_rigid(expr) {
            return self.ask(columns_of([expr]), need);
        }
        self.see(columns_of([expr]));
        for part in parts_of([expr], |part| subquery_in(part).is_some()) {
            match (correlated_filter(part), subquery_in(part)) {
                (Some(filter), _) => {
                    let terms = keys_first(&filter.predicate);
                    self.ask(outer_columns(terms), Need::Seen);
                }
                (_, Some(query)) => {
                    self.see(outer_columns(&outer_references(&query.subquery, true)))
                }
                _ => {}
            }
        }
    }

    pub fn add_condition(&mut self, condition: &Expr, must_see: impl Fn(&Expr) -> bool) {
        for term in keys_first(condition) {
            match must_see(term) {
                true => self.add(term, Need::Seen),
                false => self.ask(columns_of([term]), Need::Seen),
            }
        }
    }

    /// As far as there is room to see them.
    fn ask(&mut self, columns: Vec<&Column>, need: Need) {
        for at in columns.into_iter().filter_map(|it| self.positions.of_column(it)) {
            let has_room = need == Need::Seen && self.needs[at] < need && self.room > 0;
            self.room -= usize::from(has_room);
            let granted = if has_room { need } else { need.min(Need::Carried) };
            self.needs[at] = self.needs[at].max(granted);
        }
    }

    /// Whatever the room.
    pub fn see<'c>(&mut self, columns: impl IntoIterator<Item = &'c Column>) {
        for at in columns.into_iter().filter_map(|column| self.positions.of_column(column)) {
            self.needs[at] = Need::Seen;
        }
    }
}

/// Whether the optimizer must have the expression as it is written, to turn it into another plan.
pub(super) fn is_rigid(expr: &Expr) -> bool {
    let is_so = |part: &Expr| match part {
        Expr::GroupingSet(_) | Expr::OuterReferenceColumn(..) => true,
        Expr::AggregateFunction(call) => call.func.name() == "grouping",
        _ => subquery_in(part).is_some(),
    };
    !parts_of([expr], is_so).is_empty()
}

/// A condition's terms, with those that could be a join's keys in front.
pub(super) fn keys_first(condition: &Expr) -> Vec<&Expr> {
    let varies = |side: &Expr| !parts_of([side], is_reference).is_empty();
    let mut terms = split_conjunction(condition);
    terms.sort_by_cached_key(|term| {
        !matches!(term, Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) if varies(left) && varies(right))
    });
    terms
}

/// The WHERE of an EXISTS, an IN or a scalar aggregate, if nothing else in it is correlated.
pub(super) fn correlated_filter(expr: &Expr) -> Option<&Filter> {
    let LogicalPlan::Projection(list) = &*subquery_in(expr)?.subquery else { return None };
    let below = match (expr, &*list.input) {
        (Expr::ScalarSubquery(_), LogicalPlan::Aggregate(total))
            if total.group_expr.is_empty() && !total.aggr_expr.iter().any(is_rigid) =>
        {
            &*total.input
        }
        (Expr::ScalarSubquery(_), _) => return None,
        (_, input) => input,
    };
    let LogicalPlan::Filter(filter) = below else { return None };
    let is_plain = !list.expr.iter().any(is_rigid)
        && !has_subquery(&filter.predicate)
        && outer_references(&filter.input, true).is_empty();
    is_plain.then_some(filter)
}

fn outer_columns<'e>(exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<&'e Column> {
    let column = |part: &'e Expr| match part {
        Expr::OuterReferenceColumn(_, column) => Some(column),
        _ => None,
    };
    parts_of(exprs, is_reference).into_iter().filter_map(column).collect()
}

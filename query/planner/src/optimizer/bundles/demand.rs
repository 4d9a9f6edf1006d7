//! Which of its input's columns a node needs, and which of those the optimizer should see.

use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, Subquery};
use skep_dialect::wide::{Positions, columns_of, parts_of};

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
        if need == Need::Seen && is_rigid(expr) {
            let subqueries = parts_of([expr], |part| subquery_in(part).is_some());
            let outer = subqueries.into_iter().filter_map(subquery_in);
            let outer =
                outer.flat_map(|query| &query.outer_ref_columns).filter_map(|it| match it {
                    Expr::OuterReferenceColumn(_, column) => Some(column),
                    _ => None,
                });
            return self.see(columns_of([expr]).into_iter().chain(outer));
        }
        for at in columns_of([expr]).into_iter().filter_map(|it| self.positions.of_column(it)) {
            let has_room = need == Need::Seen && self.needs[at] < need && self.room > 0;
            self.room -= usize::from(has_room);
            let granted = if has_room { need } else { need.min(Need::Carried) };
            self.needs[at] = self.needs[at].max(granted);
        }
    }

    /// What could be a join's keys get the room first.
    pub fn add_condition(&mut self, condition: &Expr) {
        let is_key = |term: &&Expr| {
            matches!(term, Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right })
                if left.any_column_refs() && right.any_column_refs())
        };
        let (keys, others): (Vec<_>, Vec<_>) =
            split_conjunction(condition).into_iter().partition(is_key);
        keys.into_iter().chain(others).for_each(|term| self.add(term, Need::Seen));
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

fn subquery_in(expr: &Expr) -> Option<&Subquery> {
    match expr {
        Expr::Exists(Exists { subquery, .. })
        | Expr::InSubquery(InSubquery { subquery, .. })
        | Expr::ScalarSubquery(subquery) => Some(subquery),
        _ => None,
    }
}

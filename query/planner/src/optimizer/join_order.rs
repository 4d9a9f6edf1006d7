//! Orders a tree of inner joins so that few rows pass between them.
//!
//! The joins become a graph of tables and conditions. A greedy search joins the cheapest pair of parts until
//! one is left, which also finds bushy trees. A join's cost follows the rows that it builds, probes and
//! gives, and is discounted where buckets pair.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, NullEquality};
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{Expr, Join, JoinConstraint, JoinType, LogicalPlan, Projection};
use itertools::Itertools;
use skep_dialect::wide::Positions;

use crate::Result;
use crate::context::Planning;
use crate::cost::estimate::{ColumnProfile, Profile, are_bucketed_alike, matching_pairs};
use crate::cost::selectivity::UNKNOWN_SHARE;
use crate::tree::only_picks;

/// A set of tables is a bit mask, and choosing an order takes time cubic in their number.
const MOST_TABLES: usize = 32;
/// Estimates are rough, so the written order stays unless another seems clearly cheaper.
const WORTHWHILE: f64 = 0.7;
/// Putting a row into a hash table costs about as much as this many probes.
const BUILD_COST: f64 = 3.0;
const BUCKET_JOIN_DISCOUNT: f64 = 0.5;

pub(super) fn reorder(plan: LogicalPlan, planning: &Planning) -> Result<LogicalPlan> {
    let mut graph = Graph::default();
    let written = as_inner_join(&plan).map(|_| graph.add(&plan));
    let Some(written) = written.filter(|_| (3..=MOST_TABLES).contains(&graph.tables.len())) else {
        return reorder_below(plan, planning);
    };
    if let Some(costs) = Costs::new(&graph, planning) {
        let chosen = costs.greedy();
        if costs.of(&chosen).cost < costs.of(&written).cost * WORTHWHILE {
            let output = plan.schema().columns();
            let joined = costs.build(&chosen, &output.iter().collect(), planning)?;
            planning.note(format!("{} joins reordered by estimated cost", graph.tables.len() - 1));
            let picked = output.into_iter().map(Expr::Column).collect();
            return Ok(LogicalPlan::Projection(Projection::try_new(picked, joined.into())?));
        }
    }
    reorder_tables(plan, planning)
}

fn reorder_below(plan: LogicalPlan, planning: &Planning) -> Result<LogicalPlan> {
    Ok(plan.map_children(|input| Ok(Transformed::yes(reorder(input, planning)?)))?.data)
}

/// Leaves a tree of joins as it is, and looks for others among its tables.
fn reorder_tables(plan: LogicalPlan, planning: &Planning) -> Result<LogicalPlan> {
    if as_inner_join(&plan).is_none() {
        return reorder(plan, planning);
    }
    Ok(plan.map_children(|input| Ok(Transformed::yes(reorder_tables(input, planning)?)))?.data)
}

fn as_inner_join(plan: &LogicalPlan) -> Option<&Join> {
    match plan {
        LogicalPlan::Projection(projection) if only_picks(projection) => {
            as_inner_join(&projection.input)
        }
        LogicalPlan::Join(join) if join.join_type == JoinType::Inner => {
            let is_plain = join.null_equality == NullEquality::NullEqualsNothing;
            (is_plain && !plan.expressions().iter().any(Expr::is_volatile)).then_some(join)
        }
        _ => None,
    }
}

#[derive(Clone)]
enum Order {
    Table(usize),
    Join(Box<[Order; 2]>),
}

#[derive(Default)]
struct Graph<'a> {
    tables: Vec<&'a LogicalPlan>,
    equalities: Vec<&'a (Expr, Expr)>,
    filters: Vec<&'a Expr>,
}

impl<'a> Graph<'a> {
    fn add(&mut self, plan: &'a LogicalPlan) -> Order {
        let Some(join) = as_inner_join(plan) else {
            self.tables.push(plan);
            return Order::Table(self.tables.len() - 1);
        };
        self.equalities.extend(&join.on);
        self.filters.extend(join.filter.iter().flat_map(split_conjunction));
        Order::Join([self.add(&join.left), self.add(&join.right)].into())
    }
}

/// An expression, with the set of tables that it reads.
struct Term<'a> {
    expr: &'a Expr,
    tables: u32,
    profile: ColumnProfile,
}

struct Costs<'a> {
    tables: &'a [&'a LogicalPlan],
    rows: Vec<f64>,
    equalities: Vec<[Term<'a>; 2]>,
    filters: Vec<Term<'a>>,
}

#[derive(Clone, Copy)]
struct Joined {
    tables: u32,
    rows: f64,
    cost: f64,
}

fn is_within(tables: u32, set: u32) -> bool {
    tables & !set == 0
}

impl<'a> Costs<'a> {
    /// `None` if two tables have a column of one name, which the written order kept apart.
    fn new(graph: &'a Graph, planning: &Planning) -> Option<Self> {
        let (mut schema, mut owners) = (DFSchema::empty(), Vec::new());
        let (mut all, mut rows) = (Profile { rows: 0.0, columns: Vec::new() }, Vec::new());
        for (at, table) in graph.tables.iter().enumerate() {
            schema = schema.join(table.schema()).ok()?;
            let profile = Profile::of(table, planning);
            owners.extend(profile.columns.iter().map(|_| 1_u32 << at));
            all.columns.extend(profile.columns);
            rows.push(profile.rows);
        }
        let schema = Positions::new(&schema);
        let term = |expr: &'a Expr| {
            let owner = |column| Some(owners[schema.of_column(column)?]);
            let tables = expr
                .column_refs()
                .into_iter()
                .map(owner)
                .fold_options(0, |set, table| set | table)?;
            (tables != 0).then(|| Term { expr, tables, profile: all.column(expr, &schema) })
        };
        let equalities =
            graph.equalities.iter().map(|(left, right)| Some([term(left)?, term(right)?]));
        let filters = graph
            .filters
            .iter()
            .map(|filter| term(filter).filter(|term| term.tables.count_ones() > 1));
        Some(Self {
            tables: &graph.tables,
            rows,
            equalities: equalities.collect::<Option<_>>()?,
            filters: filters.collect::<Option<_>>()?,
        })
    }

    /// The keys, left side first, and the other conditions that joining these two sets applies.
    fn between(&self, left: u32, right: u32) -> (Vec<[&Term<'a>; 2]>, Vec<Expr>) {
        let is_new = |tables| {
            is_within(tables, left | right) && !is_within(tables, left) && !is_within(tables, right)
        };
        let mut keys = Vec::new();
        let filters = self.filters.iter().filter(|filter| is_new(filter.tables));
        let mut conditions = filters.map(|filter| filter.expr.clone()).collect_vec();
        for [a, b] in self.equalities.iter().filter(|[a, b]| is_new(a.tables | b.tables)) {
            let splits =
                |[l, r]: &[&Term; 2]| is_within(l.tables, left) && is_within(r.tables, right);
            match [[a, b], [b, a]].into_iter().find(splits) {
                Some(key) => keys.push(key),
                None => conditions.push(a.expr.clone().eq(b.expr.clone())),
            }
        }
        (keys, conditions)
    }

    fn join(&self, left: Joined, right: Joined) -> Joined {
        let (keys, conditions) = self.between(left.tables, right.tables);
        let keys = keys.iter().map(|[l, r]| (l.profile.clone(), r.profile.clone())).collect_vec();
        let pairs = matching_pairs(left.rows, right.rows, &keys);
        let mut work = left.rows.max(right.rows) + left.rows.min(right.rows) * BUILD_COST;
        if are_bucketed_alike(&keys) && (left.tables | right.tables).count_ones() == 2 {
            work *= BUCKET_JOIN_DISCOUNT;
        }
        let rows = if conditions.is_empty() { pairs } else { pairs * UNKNOWN_SHARE };
        Joined {
            tables: left.tables | right.tables,
            rows,
            cost: left.cost + right.cost + work + pairs,
        }
    }

    fn of(&self, order: &Order) -> Joined {
        match order {
            Order::Table(at) => Joined { tables: 1 << at, rows: self.rows[*at], cost: 0.0 },
            Order::Join(sides) => self.join(self.of(&sides[0]), self.of(&sides[1])),
        }
    }

    /// Joins, again and again, the two parts with a key between them that give the fewest rows.
    fn greedy(&self) -> Order {
        let mut parts = (0..self.tables.len())
            .map(Order::Table)
            .map(|order| (self.of(&order), order))
            .collect_vec();
        loop {
            let candidate = |[a, b]: [usize; 2]| {
                let is_product = self.between(parts[a].0.tables, parts[b].0.tables).0.is_empty();
                (is_product, self.join(parts[a].0, parts[b].0), a, b)
            };
            let candidates = (0..parts.len()).array_combinations().map(candidate);
            let Some((_, joined, a, b)) =
                candidates.min_by(|x, y| x.0.cmp(&y.0).then(x.1.rows.total_cmp(&y.1.rows)))
            else {
                return parts.swap_remove(0).1;
            };
            let (second, first) = (parts.remove(b), parts.remove(a));
            let sides = if first.0.rows >= second.0.rows {
                [first.1, second.1]
            } else {
                [second.1, first.1]
            };
            parts.push((joined, Order::Join(sides.into())));
        }
    }

    /// A projection over each join keeps what is `needed` above it, and also keeps DataFusion
    /// from flattening the tree again.
    fn build(
        &self,
        order: &Order,
        needed: &HashSet<&Column>,
        planning: &Planning,
    ) -> Result<LogicalPlan> {
        let [left, right] = match order {
            Order::Table(at) => return reorder(self.tables[*at].clone(), planning),
            Order::Join(sides) => sides.as_ref(),
        };
        let (keys, conditions) = self.between(self.of(left).tables, self.of(right).tables);
        let on = keys.iter().map(|[l, r]| (l.expr.clone(), r.expr.clone())).collect_vec();
        let filter = conjunction(conditions.iter().cloned());
        let mut below = needed.clone();
        below.extend(
            keys.iter()
                .flatten()
                .map(|term| term.expr)
                .chain(&conditions)
                .flat_map(Expr::column_refs),
        );
        let side = |order| self.build(order, &below, planning).map(Arc::new);
        let join = Join::try_new(
            side(left)?,
            side(right)?,
            on,
            filter,
            JoinType::Inner,
            JoinConstraint::On,
            NullEquality::NullEqualsNothing,
            false,
        )?;
        let picked = join.schema.columns().into_iter().filter(|column| needed.contains(column));
        let picked = picked.map(Expr::Column).collect();
        Ok(LogicalPlan::Projection(Projection::try_new(picked, LogicalPlan::Join(join).into())?))
    }
}

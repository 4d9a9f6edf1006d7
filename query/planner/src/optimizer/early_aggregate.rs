//! Aggregates a table before it is joined, so that the join sees one row a group.
//!
//! This is eager aggregation. A second aggregate after the join combines the groups, unless a unique key
//! proves that each of them is final.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::Column;
use datafusion::functions_aggregate::expr_fn::{max, min, sum};
use datafusion::logical_expr::{
    Aggregate, Expr, ExprSchemable, Join, JoinType, LogicalPlan, cast, lit, when,
};
use itertools::Itertools;
use skep_dialect::wide::Positions;
use skep_hiveql::settings::Setting;

use crate::Result;
use crate::constraints::claim::justify;
use crate::constraints::guarantees::{Guarantees, Side};
use crate::context::Planning;
use crate::cost::estimate::{Profile, are_bucketed_alike};
use crate::tree::{only_picks, project_as};

/// Aggregating twice pays only if the first time leaves at most one row in this many.
const LEAST_REDUCTION: f64 = 8.0;

pub(super) fn aggregate_below_join(
    plan: &LogicalPlan,
    planning: &Planning,
) -> Result<Option<LogicalPlan>> {
    let LogicalPlan::Aggregate(aggregate) = plan else { return Ok(None) };
    let Some(join) = join_below(&aggregate.input) else { return Ok(None) };
    let is_awkward = |expr: &Expr| expr.is_volatile() || matches!(expr, Expr::GroupingSet(_));
    if join.filter.is_some() || join.on.is_empty() || plan.expressions().iter().any(is_awkward) {
        return Ok(None);
    }
    for facts in [Side::Left, Side::Right] {
        let Some(early) = Early::new(aggregate, join, facts) else { continue };
        if planning.flag(Setting::Rely) {
            let unique =
                Guarantees::of(facts.other().of(join), planning)?.matches_once(join, facts.other());
            if !unique.is_empty()
                && early.pays(LEAST_REDUCTION, planning)
                && justify(&unique, "aggregated below the join", planning)?
            {
                return early.build().map(Some);
            }
        }
        // With no key to lean on, it is worth a guess only where it spares a grouping by several texts.
        let (early, texts) =
            (Early { is_final: false, ..early }, texts_of_other_side(aggregate, join, facts));
        if planning.flag(Setting::CostBased)
            && texts > 1
            && aggregate.aggr_expr.iter().all(|call| combining(call).is_some())
            && early.pays((LEAST_REDUCTION / texts as f64).max(2.0), planning)
        {
            planning.note("aggregated below a join by estimated cost".to_owned());
            return early.build().map(Some);
        }
    }
    Ok(None)
}

fn texts_of_other_side(aggregate: &Aggregate, join: &Join, facts: Side) -> usize {
    let keys = aggregate.group_expr.iter().zip(aggregate.schema.fields());
    keys.filter(|(key, field)| *field.data_type() == DataType::Utf8 && !facts.supplies(key, join))
        .count()
}

fn join_below(plan: &LogicalPlan) -> Option<&Join> {
    match plan {
        LogicalPlan::Projection(projection) if only_picks(projection) => {
            join_below(&projection.input)
        }
        LogicalPlan::Join(join) => Some(join),
        _ => None,
    }
}

struct Early<'a> {
    aggregate: &'a Aggregate,
    join: &'a Join,
    /// The side that the aggregates read.
    facts: Side,
    /// Its join keys and its own grouping expressions.
    groups: Vec<Expr>,
    /// The query groups by the join key, so each early group is a final one.
    is_final: bool,
}

impl<'a> Early<'a> {
    fn new(aggregate: &'a Aggregate, join: &'a Join, facts: Side) -> Option<Self> {
        let is_inner = join.join_type == JoinType::Inner;
        let grouped = aggregate.group_expr.iter().map(|expr| expr.clone().unalias()).collect_vec();
        let (own, others): (Vec<_>, Vec<_>) =
            grouped.iter().partition(|expr| facts.supplies(expr, join));
        let is_final =
            (facts.keys(join).zip(facts.other().keys(join))).all(|(key, counterpart)| {
                grouped.contains(key) || (is_inner && grouped.contains(counterpart))
            });
        let is_possible = (is_inner || facts.is_preserved_by(join))
            && !facts.keys(join).any(Expr::is_volatile)
            && others.iter().all(|expr| facts.other().supplies(expr, join))
            && aggregate.aggr_expr.iter().all(|call| facts.supplies(call, join))
            && (is_final || aggregate.aggr_expr.iter().all(|call| combining(call).is_some()));
        let groups = facts.keys(join).chain(own).unique().cloned().collect();
        is_possible.then_some(Self { aggregate, join, facts, groups, is_final })
    }

    fn pays(&self, least_reduction: f64, planning: &Planning) -> bool {
        let [facts, keyed] = [self.facts, self.facts.other()].map(|side| side.of(self.join));
        let [fact_profile, keyed_profile] = [facts, keyed].map(|plan| Profile::of(plan, planning));
        // A join that drops most rows, or lets partitions be pruned, had better come first.
        if Profile::of(&self.aggregate.input, planning).rows * 2.0 < fact_profile.rows {
            return false;
        }
        let [in_facts, in_keyed] = [facts, keyed].map(|side| Positions::new(side.schema()));
        let of_facts = |expr| fact_profile.column(expr, &in_facts);
        let keys = (self.facts.keys(self.join).map(of_facts))
            .zip(self.facts.other().keys(self.join).map(|key| keyed_profile.column(key, &in_keyed)))
            .collect_vec();
        let own = self.groups.iter().skip(keys.len()).map(of_facts).collect_vec();
        let groups = fact_profile.groups(&own) * keyed_profile.rows;
        // A bucket join costs less than the grouping that would spare it.
        self.is_final
            || (groups * least_reduction <= fact_profile.rows && !are_bucketed_alike(&keys))
    }

    fn build(self) -> Result<LogicalPlan> {
        let Self { aggregate, join, facts, .. } = self;
        // Plain columns keep their names, so that the planner still sees the bucket key in them.
        let name = |(at, expr): (usize, &Expr)| match expr {
            Expr::Column(_) => expr.clone(),
            _ => expr.clone().unalias().alias(format!("__early_{at}")),
        };
        let mut groups =
            self.groups.iter().chain(&aggregate.aggr_expr).enumerate().map(name).collect_vec();
        let calls = groups.split_off(self.groups.len());
        let early = Aggregate::try_new(Arc::clone(facts.of(join)), groups, calls)?;
        let outputs = early.schema.columns().into_iter().map(Expr::Column).collect_vec();
        let (grouped, figures) = outputs.split_at(self.groups.len());
        let moved = |expr: &Expr| {
            let plain = expr.clone().unalias();
            self.groups
                .iter()
                .position(|group| *group == plain)
                .map_or(plain, |at| grouped[at].clone())
        };

        let mut sides = [Arc::clone(&join.left), Arc::clone(&join.right)];
        sides[usize::from(facts == Side::Right)] = Arc::new(LogicalPlan::Aggregate(early));
        let [left, right] = sides;
        let on = join.on.iter().map(|(left, right)| (moved(left), moved(right))).collect();
        let joined = Join::try_new(
            left,
            right,
            on,
            None,
            join.join_type,
            join.join_constraint,
            join.null_equality,
            false,
        )?;
        let final_groups = aggregate.group_expr.iter().map(moved).collect_vec();
        match self.is_final {
            true => project_as(
                [&final_groups, figures].concat(),
                LogicalPlan::Join(joined),
                &aggregate.schema,
            ),
            false => combine(aggregate, LogicalPlan::Join(joined), final_groups, figures),
        }
    }
}

/// The aggregate that turns this one's results on parts into its result on the whole.
fn combining(call: &Expr) -> Option<fn(Expr) -> Expr> {
    let Expr::AggregateFunction(call) = call.clone().unalias() else { return None };
    match call.func.name() {
        "min" => Some(min),
        "max" => Some(max),
        "sum" | "count" if !call.params.distinct => Some(sum),
        _ => None,
    }
}

fn combine(
    original: &Aggregate,
    input: LogicalPlan,
    groups: Vec<Expr>,
    figures: &[Expr],
) -> Result<LogicalPlan> {
    let calls = original
        .aggr_expr
        .iter()
        .zip(figures)
        .filter_map(|(call, figure)| Some(combining(call)?(figure.clone())));
    let whole = Aggregate::try_new(input.into(), groups, calls.collect())?;
    let restore = |(at, (column, field)): (usize, (Column, &FieldRef))| {
        let value = Expr::Column(column);
        Result::<_>::Ok(match field.data_type() {
            // A count of no rows is 0, where the sum of no counts is NULL.
            _ if at >= original.group_expr.len() && !field.is_nullable() => {
                when(value.clone().is_null(), lit(0_i64)).otherwise(value)?
            }
            wanted if *wanted != value.get_type(&whole.schema)? => cast(value, wanted.clone()),
            _ => value,
        })
    };
    let values = whole
        .schema
        .columns()
        .into_iter()
        .zip(original.schema.fields())
        .enumerate()
        .map(restore)
        .try_collect()?;
    project_as(values, LogicalPlan::Aggregate(whole), &original.schema)
}

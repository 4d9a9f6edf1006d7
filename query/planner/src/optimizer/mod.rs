//! From the plan of a query as it was written to the logical plan that is best to run.
//!
//! Uncorrelated subqueries are answered first. DataFusion's rules then push filters into scans and
//! find the keys of joins, and skep's own follow: `RELY`, answers from statistics, join order, and
//! answers from indexes. An estimate may rest on stale knowledge, as a wrong one costs only time.
//! A rewrite that could change an answer rests on a fact about the very files that would be read.

pub(crate) mod bundles;
mod early_aggregate;
mod join_order;
mod joins;
mod metadata;
mod rely;
pub(crate) mod sharing;
pub(crate) mod subqueries;
mod totals;

use std::sync::Arc;

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{
    Analyzer, ApplyOrder, Optimizer, OptimizerConfig, OptimizerContext, OptimizerRule,
};
use skep_dialect::equality::with_canonical_constants;
use skep_executor::operators::Node;
use skep_hiveql::settings::Setting;

use self::bundles::Bundles;
use crate::context::Planning;
use crate::tree::bottom_up;
use crate::{Result, index};

pub(crate) struct QueryOptimizer<'p> {
    planning: &'p Planning<'p>,
    hints: &'p [String],
    /// One for the whole query, so that the aliases it invents never repeat.
    context: OptimizerContext,
    /// The plans of the subqueries that have been answered, for EXPLAIN.
    pub answered: Vec<Node>,
    /// How many plans have been shared.
    shared: usize,
    bundles: Bundles,
}

impl<'p> QueryOptimizer<'p> {
    pub fn new(planning: &'p Planning<'p>, hints: &'p [String]) -> Self {
        let context = OptimizerContext::new_with_config_options(Arc::clone(&planning.options));
        Self {
            planning,
            hints,
            context,
            answered: Vec::new(),
            shared: 0,
            bundles: Bundles::default(),
        }
    }

    pub fn optimize(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let many = self.planning.many_columns();
        if !bundles::is_wide(&plan, many) {
            return self.optimize_analyzed(self.analyzed(plan)?);
        }
        // Once each use has only the columns that it needs, they no longer look alike.
        let plan = self.share(plan, Self::optimize)?;
        let (narrow, picks) = self.bundles.narrowed(&plan, many)?;
        let narrow = self.answer_subqueries(self.analyzed(narrow)?)?;
        let plan = self.widened(self.rewrite(narrow)?, Some(picks));
        self.bundles = Bundles::default();
        plan
    }

    fn analyzed(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        Ok(Analyzer::new().execute_and_check(plan, &self.planning.options, |_, _| {})?)
    }

    fn optimize_analyzed(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let plan = self.share(plan, Self::optimize_analyzed)?;
        let plan = self.answer_subqueries(plan)?;
        self.rewrite(plan)
    }

    /// Statistics may answer aggregates that were in a bundle.
    fn widened(&self, plan: LogicalPlan, picks: Option<Vec<Expr>>) -> Result<LogicalPlan> {
        if self.bundles.is_empty() {
            return Ok(plan);
        }
        answer_from_statistics(self.bundles.widened(plan, picks, &self.context)?, self.planning)
    }

    fn rewrite(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let mut plan = self.apply_rules(plan)?;
        for rewrite in [simplify_joins, use_knowledge, index::rewrite] {
            let rewritten = rewrite(plan.clone(), self.planning)?;
            if rewritten != plan {
                plan = self.apply_rules(rewritten)?;
            }
        }
        Ok(plan)
    }

    fn apply_rules(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let mut optimizer = Optimizer::new();
        optimizer.rules.retain(|rule| match rule.name() {
            // Lowering splits every DISTINCT aggregate into stages, not only a lone one.
            "single_distinct_aggregation_to_group_by" => false,
            "push_down_filter" => self.planning.flag(Setting::Pushdown),
            _ => true,
        });
        optimizer.rules.insert(0, Arc::new(CanonicalConstants));
        Ok(optimizer.optimize(plan, &self.context, |_, _| {})?)
    }
}

fn simplify_joins(plan: LogicalPlan, _: &Planning) -> Result<LogicalPlan> {
    bottom_up(plan, |node| {
        joins::empty_scan(node).map_or_else(|| joins::anti_join(node), |empty| Ok(Some(empty)))
    })
}

/// Takes a plan that DataFusion has optimized, so that filters are in scans and joins have keys.
fn use_knowledge(mut plan: LogicalPlan, planning: &Planning) -> Result<LogicalPlan> {
    if planning.flag(Setting::Rely) {
        plan = rely::simplify(plan, planning)?;
    }
    plan = answer_from_statistics(plan, planning)?;
    if planning.flag(Setting::CostBased) {
        plan = bottom_up(plan, |node| joins::early_semi_join(node, planning))?;
        plan = join_order::reorder(plan, planning)?;
    }
    bottom_up(plan, |node| early_aggregate::aggregate_below_join(node, planning))
}

fn answer_from_statistics(plan: LogicalPlan, planning: &Planning) -> Result<LogicalPlan> {
    match planning.flag(Setting::AnswerFromStatistics) {
        true => bottom_up(plan, |node| metadata::from_statistics(node, planning)),
        false => Ok(plan),
    }
}

/// Runs before each round of simplifying, which would compare constant floats by their bits.
#[derive(Debug)]
struct CanonicalConstants;

impl OptimizerRule for CanonicalConstants {
    fn name(&self) -> &str {
        "canonical_constants"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> datafusion::error::Result<Transformed<LogicalPlan>> {
        let names = NamePreserver::new(&plan);
        plan.map_expressions(|expr| {
            let original = expr.clone();
            let settled = with_canonical_constants(expr)?;
            Ok(if settled.transformed {
                settled.update_data(|expr| names.save(&original).restore(expr))
            } else {
                settled
            })
        })
    }
}

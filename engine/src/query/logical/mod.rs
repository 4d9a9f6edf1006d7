//! From the plan of a query as it was written to the logical plan that is best to run.

mod subqueries;

use std::sync::Arc;

use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::{Analyzer, Optimizer, OptimizerContext};

use super::operators::Node;
use super::planning::Planning;
use crate::settings::Setting;
use crate::{Result, index, statistics};

pub(super) struct Optimizing<'p> {
    planning: &'p Planning<'p>,
    hints: &'p [String],
    /// One for the whole query, so that the aliases it invents never repeat.
    context: OptimizerContext,
    /// The plans of the subqueries that have been answered, for EXPLAIN.
    pub answered: Vec<Node>,
}

impl<'p> Optimizing<'p> {
    pub fn new(planning: &'p Planning<'p>, hints: &'p [String]) -> Self {
        let context = OptimizerContext::new_with_config_options(Arc::clone(&planning.options));
        Self { planning, hints, context, answered: Vec::new() }
    }

    pub fn optimize(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let plan = Analyzer::new().execute_and_check(plan, &self.planning.options, |_, _| {})?;
        let plan = self.answer_subqueries(plan)?;
        self.rewrite(plan)
    }

    fn rewrite(&self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let mut plan = self.apply_rules(plan)?;
        for rewrite in [statistics::rewrite, index::rewrite] {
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
        Ok(optimizer.optimize(plan, &self.context, |_, _| {})?)
    }
}

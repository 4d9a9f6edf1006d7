//! Computes once a WITH name or a view that is read several times.
//!
//! The binder copies a definition into each use, which lets each push its own filters into the
//! scans. One that groups its rows is shared instead, unless that would give up filters on all uses.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use datafusion::common::DFSchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::logical_expr::utils::{conjunction, disjunction, split_conjunction};
use datafusion::logical_expr::{
    Expr, Extension, LogicalPlan, LogicalPlanBuilder, UserDefinedLogicalNodeCore,
};
use datafusion::optimizer::Optimizer;
use datafusion::optimizer::push_down_filter::PushDownFilter;
use itertools::Itertools;
use skep_hiveql::settings::Setting;

use super::QueryOptimizer;
use crate::Result;
use crate::tree::{has_node, has_subquery};

/// A leaf that stands for the rows of a plan.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Shared {
    pub number: usize,
    pub plan: Arc<LogicalPlan>,
    schema: DFSchemaRef,
}

impl Shared {
    pub fn of(plan: &LogicalPlan) -> Option<&Self> {
        let LogicalPlan::Extension(extension) = plan else { return None };
        extension.node.as_any().downcast_ref()
    }

    /// `plan` with this in the place of each use of `definition`.
    fn put_in(self, plan: LogicalPlan, definition: &LogicalPlan) -> Result<LogicalPlan> {
        let leaf = LogicalPlan::Extension(Extension { node: Arc::new(self) });
        let replace = |node| {
            Ok(if node == *definition {
                Transformed::yes(leaf.clone())
            } else {
                Transformed::no(node)
            })
        };
        Ok(plan.transform_down_with_subqueries(replace)?.data)
    }
}

impl QueryOptimizer<'_> {
    /// `optimize` takes each definition that is shared the rest of the way.
    pub(super) fn share(
        &mut self,
        mut plan: LogicalPlan,
        optimize: fn(&mut Self, LogicalPlan) -> Result<LogicalPlan>,
    ) -> Result<LogicalPlan> {
        if !self.planning.flag(Setting::SharedWork) {
            return Ok(plan);
        }
        let mut passed_over = Vec::new();
        while let Some(definition) = most_used(&plan, &passed_over)? {
            let (number, schema) = (self.shared + 1, Arc::clone(definition.schema()));
            let trial = Shared { number, plan: Arc::clone(&definition), schema };
            let pushdown = Optimizer::with_rules(vec![Arc::new(PushDownFilter::new())]);
            let tried = pushdown.optimize(
                trial.clone().put_in(plan.clone(), &definition)?,
                &self.context,
                |_, _| {},
            )?;
            let filters = filters_of_uses(&tried, number)?;
            let common = common_filter(&filters);
            if common.is_none() && filters.iter().all(|terms| !terms.is_empty()) {
                passed_over.push(definition);
                continue;
            }
            self.shared = number;
            let rows = common.into_iter().try_fold(
                LogicalPlanBuilder::from(Arc::clone(&definition)),
                LogicalPlanBuilder::filter,
            )?;
            let shared = Shared { plan: Arc::new(optimize(self, rows.build()?)?), ..trial };
            plan = shared.put_in(plan, &definition)?;
        }
        Ok(plan)
    }
}

/// Of those that are used equally often, the outermost.
fn most_used(
    plan: &LogicalPlan,
    passed_over: &[Arc<LogicalPlan>],
) -> Result<Option<Arc<LogicalPlan>>> {
    let mut uses = HashMap::new();
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::SubqueryAlias(alias) = node
            && is_grouped(&alias.input)
        {
            let earlier = uses.len();
            uses.entry(Arc::clone(&alias.input)).or_insert((0, usize::MAX - earlier)).0 += 1;
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    let repeated = uses.into_iter().filter(|(plan, (count, _))| {
        *count > 1 && !passed_over.contains(plan) && stands_alone(plan)
    });
    Ok(repeated.max_by_key(|(_, rank)| *rank).map(|(plan, _)| plan))
}

/// Whether all its rows have been through a grouping, and so are likely to be few.
fn is_grouped(plan: &LogicalPlan) -> bool {
    let inputs = plan.inputs();
    matches!(plan, LogicalPlan::Aggregate(_) | LogicalPlan::Distinct(_))
        || (!inputs.is_empty() && inputs.into_iter().all(is_grouped))
}

/// It refers to no outer row, and draws no random number, of which each use gets its own.
fn stands_alone(plan: &LogicalPlan) -> bool {
    !has_node(plan, |node| {
        node.contains_outer_reference() || node.expressions().iter().any(Expr::is_volatile)
    })
}

/// For each use, the conditions on single columns that its rows must meet.
fn filters_of_uses(plan: &LogicalPlan, number: usize) -> Result<Vec<Vec<Expr>>> {
    let is_use =
        |plan: &LogicalPlan| Shared::of(plan).is_some_and(|shared| shared.number == number);
    let is_own = |term: &&Expr| {
        term.column_refs().len() == 1
            && !(term.is_volatile() || term.contains_outer() || has_subquery(term))
    };
    let mut uses = Vec::new();
    plan.apply_with_subqueries(|node| {
        let terms = match node {
            LogicalPlan::Filter(filter) if is_use(&filter.input) => {
                split_conjunction(&filter.predicate)
            }
            _ => Vec::new(),
        };
        let own = terms.into_iter().filter(is_own).cloned().collect_vec();
        uses.extend(node.inputs().into_iter().filter(|input| is_use(input)).map(|_| own.clone()));
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(uses)
}

/// What every row that some use wants must meet, on the columns that all of them filter by.
fn common_filter(uses: &[Vec<Expr>]) -> Option<Expr> {
    let columns = uses.first()?.iter().flat_map(Expr::column_refs).unique();
    conjunction(columns.filter_map(|column| {
        let on_it = |terms: &Vec<Expr>| {
            conjunction(terms.iter().filter(|term| term.column_refs().contains(column)).cloned())
        };
        disjunction(uses.iter().map(on_it).collect::<Option<Vec<_>>>()?.into_iter().unique())
    }))
}

impl PartialOrd for Shared {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        (self == other).then_some(std::cmp::Ordering::Equal)
    }
}

impl UserDefinedLogicalNodeCore for Shared {
    fn name(&self) -> &str {
        "Shared"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        Vec::new()
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        Vec::new()
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Shared rows {}", self.number)
    }

    fn with_exprs_and_inputs(
        &self,
        _: Vec<Expr>,
        _: Vec<LogicalPlan>,
    ) -> datafusion::error::Result<Self> {
        Ok(self.clone())
    }
}

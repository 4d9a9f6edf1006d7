//! `GROUP BY`, and lifting aggregates and window functions out of expressions into plan nodes.

use std::collections::HashMap;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{Expr, GroupingSet, LogicalPlan};
use itertools::Itertools;
use skep_hiveql::ast::{self, GroupByWithModifier};

use super::scope::{Output, Scope, Unique};
use super::{Binder, unsupported};
use crate::functions::Typed;
use crate::wide::{self, parts_of};
use crate::{Error, Result, refuse};

const MAX_GROUPING_SETS: usize = 4096;

/// The keys of a `GROUP BY`.
#[derive(Default)]
pub(super) struct Groups {
    keys: Vec<Expr>,
    positions: HashMap<Expr, usize>,
    /// For grouping sets, the positions in `keys` of each set.
    sets: Option<Vec<Vec<usize>>>,
}

impl Binder<'_> {
    pub(super) fn groups(
        &mut self,
        clause: &ast::GroupByExpr,
        outputs: &[Output],
        scope: &Scope,
    ) -> Result<Groups> {
        let ast::GroupByExpr::Expressions(items, modifiers) = clause else {
            return unsupported(clause);
        };
        let mut groups = Groups::default();
        if items.is_empty() && modifiers.is_empty() {
            return Ok(groups);
        }
        let aliases = outputs.iter().filter(|(name, _)| !scope.has_column(name)).cloned().collect();
        let scope = Scope { aliases: &aliases, ..*scope };
        let mut set_of = |exprs: &[ast::Expr]| -> Result<Vec<usize>> {
            let keys = exprs
                .iter()
                .map(|expr| per_row(self.positional(expr, outputs, &scope)?, "GROUP BY"));
            keys.map_ok(|key| groups.position(key.expr)).collect()
        };
        // Each item offers some sets, and the query has every way to take one from each.
        let mut offers = Vec::new();
        for item in items {
            let mut each =
                |lists: &[Vec<ast::Expr>]| lists.iter().map(|list| set_of(list)).try_collect();
            offers.push(match item {
                ast::Expr::Rollup(lists) => rollup(each(lists)?),
                ast::Expr::Cube(lists) => cube(each(lists)?),
                ast::Expr::GroupingSets(lists) => each(lists)?,
                ast::Expr::Tuple(list) => vec![set_of(list)?],
                key => vec![set_of(std::slice::from_ref(key))?],
            });
        }
        for modifier in modifiers {
            offers = vec![match modifier {
                GroupByWithModifier::Rollup => rollup(offers.concat()),
                GroupByWithModifier::Cube => cube(offers.concat()),
                GroupByWithModifier::GroupingSets(ast::Expr::GroupingSets(lists)) => {
                    lists.iter().map(|list| set_of(list)).try_collect()?
                }
                other => return unsupported(other),
            }];
        }
        let sets = offers.into_iter().multi_cartesian_product().take(MAX_GROUPING_SETS + 1);
        let sets =
            sets.map(|parts| parts.concat().into_iter().unique().collect_vec()).collect_vec();
        if sets.len() > MAX_GROUPING_SETS {
            refuse!("a query may have at most {MAX_GROUPING_SETS} grouping sets");
        }
        groups.sets = (sets.len() > 1 || sets[0].len() < groups.keys.len()).then_some(sets);
        Ok(groups)
    }
}

fn rollup(parts: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
    (0..=parts.len()).rev().map(|length| parts[..length].concat()).collect()
}

fn cube(parts: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
    parts.into_iter().powerset().take(MAX_GROUPING_SETS + 1).map(|set| set.concat()).collect()
}

impl Groups {
    pub fn has(&self, expr: &Expr) -> bool {
        self.positions.contains_key(expr)
    }

    fn position(&mut self, key: Expr) -> usize {
        *self.positions.entry(key).or_insert_with_key(|key| {
            self.keys.push(key.clone());
            self.keys.len() - 1
        })
    }

    /// Groups `input` if there are keys or aggregates, and makes `exprs` read the groups.
    pub fn aggregate(self, input: LogicalPlan, exprs: Vec<&mut Expr>) -> Result<LogicalPlan> {
        let calls = calls_in(&exprs, |part| matches!(part, Expr::AggregateFunction(_)));
        if self.keys.is_empty() && calls.is_empty() {
            return Ok(input);
        }
        if self.keys.is_empty() && calls.iter().any(is_grouping) {
            refuse!("grouping() or GROUPING__ID needs a GROUP BY");
        }
        let mut names = Unique::default();
        let keys = self.keys.iter().map(|key| uniquely_named(key, &mut names)).collect_vec();
        let mut columns: HashMap<&Expr, Expr> =
            self.keys.iter().zip(keys.iter().map(column_of)).collect();
        let named = calls
            .iter()
            .map(|call| uniquely_named(&self.with_all_keys(call), &mut names))
            .collect_vec();
        columns.extend(calls.iter().zip(named.iter().map(column_of)));
        let keys = match &self.sets {
            None => keys,
            Some(sets) => {
                if let Some(unused) =
                    (0..keys.len()).find(|key| !sets.iter().flatten().contains(key))
                {
                    refuse!(
                        "GROUP BY names {}, which is in none of its grouping sets",
                        keys[unused]
                    );
                }
                let sets =
                    sets.iter().map(|set| set.iter().map(|&key| keys[key].clone()).collect());
                vec![Expr::GroupingSet(GroupingSet::GroupingSets(sets.collect()))]
            }
        };
        for expr in exprs {
            replace(expr, |part| match (columns.get(part), part) {
                (None, Expr::Column(column)) => refuse!(
                    "`{}` is neither in GROUP BY nor inside an aggregate, so it has no one value",
                    column.name.trim_start_matches('#')
                ),
                (found, _) => Ok(found
                    .filter(|_| self.sets.is_some() || part.as_literal().is_none())
                    .cloned()),
            })?;
        }
        wide::aggregate(keys, named, input)
    }

    /// `GROUPING__ID` is bound before the keys are known, as `grouping()` with no arguments.
    fn with_all_keys(&self, call: &Expr) -> Expr {
        match call {
            Expr::AggregateFunction(AggregateFunction { func, params })
                if params.args.is_empty() =>
            {
                func.call(self.keys.clone())
            }
            other => other.clone(),
        }
    }
}

fn calls_in(exprs: &[&mut Expr], is_call: fn(&Expr) -> bool) -> Vec<Expr> {
    parts_of(exprs.iter().map(|expr| &**expr), is_call).into_iter().cloned().collect()
}

fn is_grouping(call: &Expr) -> bool {
    matches!(call, Expr::AggregateFunction(call) if call.func.name() == "grouping")
}

/// Adds a node for each distinct window, and makes `exprs` read its results.
pub(super) fn add_windows(mut plan: LogicalPlan, exprs: Vec<&mut Expr>) -> Result<LogicalPlan> {
    let calls = calls_in(&exprs, |part| matches!(part, Expr::WindowFunction(_)));
    if calls.is_empty() {
        return Ok(plan);
    }
    let mut names = Unique::default();
    let named = calls.iter().map(|call| uniquely_named(call, &mut names)).collect_vec();
    let columns: HashMap<&Expr, Expr> = calls.iter().zip(named.iter().map(column_of)).collect();
    let windows = calls.iter().map(|call| match call {
        Expr::WindowFunction(call) => Some((&call.params.partition_by, &call.params.order_by)),
        _ => None,
    });
    for window in windows.clone().unique() {
        let sharing =
            windows.clone().positions(|other| other == window).map(|at| named[at].clone());
        plan = wide::window(sharing.collect(), plan)?;
    }
    exprs.into_iter().try_for_each(|expr| replace(expr, |part| Ok(columns.get(part).cloned())))?;
    Ok(plan)
}

/// Refuses an expression that needs more than one row.
pub(super) fn per_row(value: Typed, place: &str) -> Result<Typed> {
    match value
        .expr
        .exists(|part| Ok(matches!(part, Expr::AggregateFunction(_) | Expr::WindowFunction(_))))?
    {
        true => refuse!(
            "{place} cannot hold an aggregate or a window function; use HAVING or a subquery"
        ),
        false => Ok(value),
    }
}

/// DataFusion names a column after its expression but leaves casts out, so names can clash.
fn uniquely_named(expr: &Expr, names: &mut Unique) -> Expr {
    let name = expr.schema_name().to_string();
    match names.take(&name) {
        unique if unique == name && !matches!(expr, Expr::Cast(_)) => expr.clone(),
        _ if matches!(expr, Expr::Column(_)) => expr.clone(),
        unique => expr.clone().alias(format!("#{unique}")),
    }
}

fn column_of(expr: &Expr) -> Expr {
    let (table, name) = expr.qualified_name();
    Expr::Column(datafusion::common::Column::new(table, name))
}

/// Replaces the outermost parts for which `find` has something.
fn replace(expr: &mut Expr, find: impl Fn(&Expr) -> Result<Option<Expr>, Error>) -> Result<()> {
    let replaced = std::mem::take(expr).transform_down(|part| {
        Ok(match find(&part)? {
            Some(found) => Transformed::new(found, true, TreeNodeRecursion::Jump),
            None => Transformed::no(part),
        })
    });
    *expr = replaced?.data;
    Ok(())
}

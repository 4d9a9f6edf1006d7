//! Keeps from DataFusion the columns that a query on one table only passes on to its result.
//!
//! Each of DataFusion's passes is quadratic in a plan's columns. Such *passengers* decide nothing about
//! which rows there are, so they leave before the plan is optimized, and then join each of its nodes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::{EmptyRelation, Expr, LogicalPlan, TableScan};
use itertools::Itertools;
use skep_dialect::wide::{Positions, projection};

use crate::Result;

/// Fewer cost DataFusion next to nothing.
const FEWEST: usize = 100;
/// Starts the names that passengers have on their way.
const MARK: &str = "# ";

/// For each column of a plan, the table's column that it is, unless it is computed.
type Origins = Vec<Option<usize>>;

pub(super) struct Passengers {
    /// By position in the table.
    positions: BTreeSet<usize>,
    fields: DFSchema,
    /// The columns of the result, each with its position in the table if it is a passenger.
    result: Vec<(Column, Option<usize>)>,
}

impl Passengers {
    /// With the plan that they leave.
    pub fn leave(plan: &LogicalPlan) -> Result<Option<(Self, LogicalPlan)>> {
        if plan.schema().fields().len() < FEWEST {
            return Ok(None);
        }
        let Some(scan) = only_scan(plan) else { return Ok(None) };
        let mut used = HashSet::new();
        let (_, origins) = without(plan, &BTreeSet::new(), &mut used)?;
        let origins = origins.iter().map(|origin| origin.filter(|at| !used.contains(at)));
        let result = plan.schema().columns().into_iter().zip(origins).collect_vec();
        let positions: BTreeSet<_> = result.iter().filter_map(|(_, origin)| *origin).collect();
        if positions.len() < FEWEST {
            return Ok(None);
        }
        let (narrow, _) = without(plan, &positions, &mut used)?;
        let table = scan.source.schema();
        let field = |at: &usize| table.field(*at).clone().with_name(name_of(*at));
        let fields = positions.iter().map(field).collect();
        let fields = DFSchema::from_unqualified_fields(fields, Default::default())?;
        let staying = result.iter().filter(|(_, origin)| origin.is_none()).count();
        Ok((narrow.schema().fields().len() == staying)
            .then_some((Self { positions, fields, result }, narrow)))
    }

    /// `None` if the optimized plan is no longer a chain of nodes that can carry them.
    pub fn rejoin(self, narrow: LogicalPlan) -> Result<Option<LogicalPlan>> {
        let mut staying = narrow.schema().columns().into_iter();
        let Some(wide) = self.carried_by(narrow)? else { return Ok(None) };
        let carried = self.positions.iter().copied().zip(passengers_in(&wide));
        let carried: HashMap<_, _> = carried.collect();
        let pick = |(named, origin): (Column, Option<usize>)| {
            let column = origin.map_or_else(|| staying.next(), |at| carried.get(&at).cloned())?;
            Some(Expr::Column(column).alias_qualified(named.relation, named.name))
        };
        let exprs: Option<Vec<_>> = self.result.into_iter().map(pick).collect();
        exprs.map(|exprs| projection(exprs, wide)).transpose()
    }

    fn carried_by(&self, plan: LogicalPlan) -> Result<Option<LogicalPlan>> {
        let widened = |schema: &DFSchema| schema.join(&self.fields).map(Arc::new);
        let input = match &plan {
            LogicalPlan::TableScan(scan @ TableScan { projection: Some(own), .. })
                if !own.iter().any(|at| self.positions.contains(at)) =>
            {
                return Ok(Some(LogicalPlan::TableScan(TableScan {
                    projection: Some(own.iter().chain(&self.positions).copied().collect()),
                    projected_schema: widened(&scan.projected_schema)?,
                    ..scan.clone()
                })));
            }
            LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema }) => {
                let empty = EmptyRelation { produce_one_row: false, schema: widened(schema)? };
                return Ok(Some(LogicalPlan::EmptyRelation(empty)));
            }
            _ => input_of_link(&plan).map(|input| self.carried_by(input.clone())).transpose()?,
        };
        let Some(input) = input.flatten() else { return Ok(None) };
        match plan {
            LogicalPlan::Projection(own) => {
                let exprs = own.expr.into_iter().chain(passengers_in(&input).map(Expr::Column));
                projection(exprs.collect(), input).map(Some)
            }
            _ => over(plan, input).map(Some),
        }
    }
}

fn name_of(position: usize) -> String {
    format!("{MARK}{position}")
}

fn passengers_in(plan: &LogicalPlan) -> impl Iterator<Item = Column> + use<> {
    plan.schema().columns().into_iter().filter(|column| column.name.starts_with(MARK))
}

/// The input of a node that gives each of its rows once at most, and has no subquery.
fn input_of_link(plan: &LogicalPlan) -> Option<&LogicalPlan> {
    use LogicalPlan::{Filter, Limit, Projection, Sort, SubqueryAlias, Window};
    let is_link = matches!(
        plan,
        Projection(_) | Filter(_) | Sort(_) | Limit(_) | SubqueryAlias(_) | Window(_)
    );
    let mut has_subquery = false;
    let noted = plan.apply_subqueries(|_| {
        has_subquery = true;
        Ok(TreeNodeRecursion::Stop)
    });
    plan.inputs().pop().filter(|_| is_link && noted.is_ok() && !has_subquery)
}

/// The scan at the end of a chain of links, none of whose columns could be taken for a passenger.
fn only_scan(plan: &LogicalPlan) -> Option<&TableScan> {
    match plan {
        _ if plan.schema().fields().iter().any(|field| field.name().starts_with(MARK)) => None,
        LogicalPlan::TableScan(scan) => {
            (scan.projection.is_none() && scan.filters.is_empty()).then_some(scan)
        }
        _ => only_scan(input_of_link(plan)?),
    }
}

/// The chain with none of `leaving` picked. Notes the table's columns that anything is computed from.
fn without(
    plan: &LogicalPlan,
    leaving: &BTreeSet<usize>,
    used: &mut HashSet<usize>,
) -> Result<(LogicalPlan, Origins)> {
    let Some(input) = input_of_link(plan) else {
        return Ok((plan.clone(), (0..plan.schema().fields().len()).map(Some).collect()));
    };
    let (input, mut origins) = without(input, leaving, used)?;
    let schema = Arc::clone(input.schema());
    let positions = Positions::new(&schema);
    let mut note = |expr: &Expr| -> Result<()> {
        for column in expr.column_refs() {
            used.extend(origins[schema.index_of_column(column)?]);
        }
        Ok(())
    };
    let LogicalPlan::Projection(own) = plan else {
        plan.expressions().iter().try_for_each(note)?;
        let plan = over(plan.clone(), input)?;
        origins.resize(plan.schema().fields().len(), None);
        return Ok((plan, origins));
    };
    let before = Positions::new(own.input.schema());
    let (mut exprs, mut picked) = (Vec::new(), Origins::new());
    for expr in &own.expr {
        let origin = match positions.of(expr) {
            Some(position) => origins[position],
            // It has left further down.
            None if before.of(expr).is_some() => continue,
            None => note(expr).map(|()| None)?,
        };
        if origin.is_none_or(|at| !leaving.contains(&at)) {
            exprs.push(expr.clone());
            picked.push(origin);
        }
    }
    Ok((projection(exprs, input)?, picked))
}

fn over(link: LogicalPlan, input: LogicalPlan) -> Result<LogicalPlan> {
    let mut input = Some(input);
    let replaced = link.map_children(|old| Ok(Transformed::yes(input.take().unwrap_or(old))))?;
    Ok(replaced.data.recompute_schema()?)
}

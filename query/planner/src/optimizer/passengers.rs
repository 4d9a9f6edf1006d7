//! Keeps from DataFusion the columns that a query only passes on from a table to its result.
//!
//! Each of DataFusion's passes is quadratic in a plan's columns. Such *passengers* decide nothing about
//! which rows there are, so they leave before the plan is optimized. One of each scan's stays as their
//! *escort*, and afterwards they join each node that it goes through.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, JoinType};
use datafusion::logical_expr::{EmptyRelation, Expr, LogicalPlan, TableScan};
use itertools::Itertools;
use skep_dialect::wide::{Positions, projection};

use crate::Result;

/// Fewer cost DataFusion next to nothing.
const FEWEST: usize = 100;
/// Starts the names that passengers have on their way.
const MARK: &str = "# ";

/// A scan's number, and a position in its table.
type Origin = (usize, usize);
/// For each column of a plan, the table's column that it is, unless it is computed.
type Origins = Vec<Option<Origin>>;

pub(super) struct Passengers {
    parties: Vec<Party>,
    /// The columns of the result, each with its name on the way if it is a passenger.
    result: Vec<(Column, Option<String>)>,
}

/// The passengers of one scan.
struct Party {
    table: SchemaRef,
    /// Its position in the table, and among the result's columns that stay.
    escort: (usize, usize),
    positions: BTreeSet<usize>,
    fields: DFSchema,
    names: HashSet<String>,
}

impl Passengers {
    /// With the plan that they leave.
    pub fn leave(plan: &LogicalPlan) -> Result<Option<(Self, LogicalPlan)>> {
        // A lateral subquery could use any column beside it.
        let is_in_the_way = |node: &LogicalPlan| {
            Ok(matches!(node, LogicalPlan::Subquery(_))
                || node.schema().fields().iter().any(|field| field.name().starts_with(MARK)))
        };
        if plan.schema().fields().len() < FEWEST || plan.exists(is_in_the_way)? {
            return Ok(None);
        }
        let mut survey = Narrowing::default();
        let (_, origins) = survey.narrowed(plan)?;
        let mut by_scan = BTreeMap::<_, BTreeSet<_>>::new();
        for (scan, position) in origins.iter().flatten().filter(|it| !survey.used.contains(it)) {
            by_scan.entry(*scan).or_default().insert(*position);
        }
        by_scan.retain(|_, positions| positions.len() > 1);
        let escorts = by_scan.values_mut().filter_map(BTreeSet::pop_first).collect_vec();
        let leaving = by_scan.iter().flat_map(|(scan, all)| all.iter().map(|at| (*scan, *at)));
        let mut narrowing = Narrowing { leaving: leaving.collect(), ..Narrowing::default() };
        if narrowing.leaving.len() < FEWEST {
            return Ok(None);
        }
        let (narrow, staying) = narrowing.narrowed(plan)?;
        let names =
            origins.iter().map(|it| it.filter(|it| narrowing.leaving.contains(it)).map(name_of));
        let result = plan.schema().columns().into_iter().zip(names).collect_vec();
        if staying.len() != result.iter().filter(|(_, name)| name.is_none()).count() {
            return Ok(None);
        }
        let mut parties = Vec::new();
        for ((scan, positions), escort) in by_scan.into_iter().zip(escorts) {
            let place = staying.iter().position(|origin| *origin == Some((scan, escort)));
            let (Some(place), table) = (place, Arc::clone(&survey.tables[scan])) else {
                return Ok(None);
            };
            let field = |at: &usize| table.field(*at).clone().with_name(name_of((scan, *at)));
            let fields = positions.iter().map(field).collect();
            let fields = DFSchema::from_unqualified_fields(fields, Default::default())?;
            let names = positions.iter().map(|at| name_of((scan, *at))).collect();
            parties.push(Party { table, escort: (escort, place), positions, fields, names });
        }
        Ok(Some((Self { parties, result }, narrow)))
    }

    /// `None` if an escort now comes through a node that cannot carry them.
    pub fn rejoin(self, mut plan: LogicalPlan) -> Result<Option<LogicalPlan>> {
        let staying = plan.schema().columns();
        for party in &self.parties {
            let escort = plan.schema().index_of_column(&staying[party.escort.1])?;
            let Some(wider) = party.carried_by(plan, escort)? else { return Ok(None) };
            plan = wider;
        }
        let carried =
            plan.schema().columns().into_iter().map(|column| (column.name.clone(), column));
        let (carried, mut staying) = (carried.collect::<HashMap<_, _>>(), staying.into_iter());
        let pick = |(named, name): (Column, Option<String>)| {
            let column = name.map_or_else(|| staying.next(), |name| carried.get(&name).cloned())?;
            Some(Expr::Column(column).alias_qualified(named.relation, named.name))
        };
        let exprs: Option<Vec<_>> = self.result.into_iter().map(pick).collect();
        exprs.map(|exprs| projection(exprs, plan)).transpose()
    }
}

impl Party {
    /// The plan with them beside its column `escort`.
    fn carried_by(&self, plan: LogicalPlan, escort: usize) -> Result<Option<LogicalPlan>> {
        let widened = |schema: &DFSchema| schema.join(&self.fields).map(Arc::new);
        let source = match &plan {
            LogicalPlan::TableScan(scan @ TableScan { projection: Some(own), .. })
                if Arc::ptr_eq(&scan.source.schema(), &self.table)
                    && own[escort] == self.escort.0
                    && !own.iter().any(|at| self.positions.contains(at)) =>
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
            _ if !is_link(&plan) => None,
            LogicalPlan::Projection(own) => {
                Positions::new(own.input.schema()).of(&own.expr[escort]).map(|at| (0, at))
            }
            _ => passed_on(&plan).nth(escort),
        };
        let Some((side, escort)) = source else { return Ok(None) };
        let mut inputs = plan.inputs().into_iter().cloned().collect_vec();
        let Some(input) = self.carried_by(inputs.remove(side), escort)? else { return Ok(None) };
        let LogicalPlan::Projection(own) = plan else {
            inputs.insert(side, input);
            return over(plan, inputs).map(Some);
        };
        let party = input.schema().columns().into_iter().filter(|it| self.names.contains(&it.name));
        projection(own.expr.into_iter().chain(party.map(Expr::Column)).collect(), input).map(Some)
    }
}

fn name_of((scan, position): Origin) -> String {
    format!("{MARK}{position}.{scan}")
}

/// Whether the node keeps the columns of an input's row together, and has no subquery.
fn is_link(plan: &LogicalPlan) -> bool {
    use LogicalPlan::{Filter, Join, Limit, Projection, Sort, SubqueryAlias, Window};
    let mut has_subquery = false;
    let noted = plan.apply_subqueries(|_| {
        has_subquery = true;
        Ok(TreeNodeRecursion::Stop)
    });
    matches!(
        plan,
        Projection(_) | Filter(_) | Sort(_) | Limit(_) | SubqueryAlias(_) | Window(_) | Join(_)
    ) && noted.is_ok()
        && !has_subquery
}

/// For the first columns of a link that is no projection, the input and the column that each is.
fn passed_on(link: &LogicalPlan) -> impl Iterator<Item = (usize, usize)> {
    use JoinType::{LeftAnti, LeftMark, LeftSemi, RightAnti, RightMark, RightSemi};
    let sides = match link {
        LogicalPlan::Join(join) => match join.join_type {
            LeftSemi | LeftAnti | LeftMark => 0..1,
            RightSemi | RightAnti | RightMark => 1..2,
            _ => 0..2,
        },
        _ => 0..1,
    };
    sides
        .flat_map(|side| (0..link.inputs()[side].schema().fields().len()).map(move |at| (side, at)))
}

#[derive(Default)]
struct Narrowing {
    leaving: HashSet<Origin>,
    /// The columns that anything is computed from.
    used: HashSet<Origin>,
    /// Of each scan.
    tables: Vec<SchemaRef>,
}

impl Narrowing {
    /// The plan with none of the leaving columns picked.
    fn narrowed(&mut self, plan: &LogicalPlan) -> Result<(LogicalPlan, Origins)> {
        let (width, scan) = (plan.schema().fields().len(), self.tables.len());
        if let LogicalPlan::TableScan(TableScan { source, projection: None, filters, .. }) = plan
            && filters.is_empty()
        {
            self.tables.push(source.schema());
            return Ok((plan.clone(), (0..width).map(|at| Some((scan, at))).collect()));
        } else if !is_link(plan) {
            return Ok((plan.clone(), vec![None; width]));
        }
        let narrowed = plan.inputs().into_iter().map(|input| self.narrowed(input));
        let (mut inputs, below): (Vec<_>, Vec<_>) = narrowed.collect::<Result<_>>()?;
        let schemas = inputs.iter().map(|input| Arc::clone(input.schema())).collect_vec();
        let mut note = |expr: &Expr| {
            for column in expr.column_refs() {
                let places = schemas.iter().map(|schema| schema.maybe_index_of_column(column));
                self.used.extend(places.zip(&below).filter_map(|(at, origins)| origins[at?]));
            }
        };
        let LogicalPlan::Projection(own) = plan else {
            plan.expressions().iter().for_each(note);
            let plan = over(plan.clone(), inputs)?;
            let origins = passed_on(&plan).map(|(side, at)| below[side][at]);
            let origins = origins.pad_using(plan.schema().fields().len(), |_| None).collect();
            return Ok((plan, origins));
        };
        let (before, after) = (Positions::new(own.input.schema()), Positions::new(&schemas[0]));
        let (mut exprs, mut picked) = (Vec::new(), Origins::new());
        for expr in &own.expr {
            let origin = match after.of(expr) {
                Some(position) => below[0][position],
                // It has left further down.
                None if before.of(expr).is_some() => continue,
                None => {
                    note(expr);
                    None
                }
            };
            if origin.is_none_or(|origin| !self.leaving.contains(&origin)) {
                exprs.push(expr.clone());
                picked.push(origin);
            }
        }
        Ok((projection(exprs, inputs.remove(0))?, picked))
    }
}

fn over(link: LogicalPlan, inputs: Vec<LogicalPlan>) -> Result<LogicalPlan> {
    let mut inputs = inputs.into_iter();
    let replaced = link.map_children(|old| Ok(Transformed::yes(inputs.next().unwrap_or(old))))?;
    Ok(replaced.data.recompute_schema()?)
}

//! From a wide plan to one with bundles, and without the columns that nothing reads.

mod computing;
mod leaves;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, JoinType};
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::{Distinct, Expr, LogicalPlan};
use itertools::Itertools;
use skep_dialect::symbol::Symbol;
use skep_dialect::wide::{Positions, columns_of, outer_references, parts_of};

use super::correlation::with_few_keys;
use super::demand::{Demand, Need, correlated_filter, is_rigid, keys_first};
use super::{Bundles, name_of, type_of};
use crate::Result;
use crate::source::TableInput;
use crate::tree::{has_subquery, named};

/// The bundle that holds a column, and its index there. `None` if it is in sight, or gone.
type Place = Option<(usize, usize)>;

struct Narrowed {
    plan: LogicalPlan,
    /// For each column of the wide plan.
    places: Vec<Place>,
}

/// Where a node's expressions find their columns.
struct Below<'a> {
    wide: Positions<'a>,
    places: Vec<Place>,
    /// The columns of the narrow inputs that are bundles.
    bundles: Vec<Column>,
}

impl Below<'_> {
    /// The narrow column that holds this one, with the bundle and the index.
    fn member(&self, column: &Column) -> Option<(&Column, usize, usize)> {
        let (bundle, index) = self.places[self.wide.of_column(column)?]?;
        let name = name_of(bundle);
        Some((self.bundles.iter().find(|it| it.name == name)?, bundle, index))
    }
}

struct Narrowing<'b> {
    bundles: &'b mut Bundles,
    /// The fewest columns that are worth a bundle.
    many: usize,
    /// Above an outer reference in a subquery that is no plain test. To make a join of it, DataFusion must
    /// see the correlated conditions, and what each node computes.
    is_correlated: bool,
}

impl Bundles {
    /// The narrow plan, and the wide one's columns as expressions over it.
    pub fn narrowed(
        &mut self,
        plan: &LogicalPlan,
        many: usize,
    ) -> Result<(LogicalPlan, Vec<Expr>)> {
        let mut narrowing = Narrowing { bundles: self, many, is_correlated: false };
        let demand = Demand::new(plan.schema(), &vec![Need::Carried; width(plan)], many);
        let (mut narrow, below) = narrowing.inputs(&[plan], demand)?;
        let picks =
            plan.schema().columns().into_iter().map(|column| {
                Ok(named(narrowing.expr(Expr::Column(column.clone()), &below)?, column))
            });
        Ok((narrow.remove(0), picks.collect::<Result<_>>()?))
    }
}

impl Narrowing<'_> {
    fn plan(&mut self, plan: &LogicalPlan, needs: &[Need]) -> Result<Narrowed> {
        use JoinType::{Full, Inner, Left, LeftAnti, LeftSemi, Right};
        use LogicalPlan as P;
        match plan {
            _ if self.is_correlated && outer_references(plan, true).is_empty() => {
                Narrowing { is_correlated: false, bundles: self.bundles, ..*self }.plan(plan, needs)
            }
            P::TableScan(scan) if let Some(table) = TableInput::of(scan) => {
                self.scan(scan, table, needs)
            }
            P::Projection(own) => {
                self.projection(&own.expr, plan.schema(), &own.input, needs, None)
            }
            P::Aggregate(own) => self.aggregate(own, needs),
            P::Window(own) => self.window(own, needs),
            P::Union(own) => self.union(own, needs),
            P::Distinct(Distinct::All(_)) => {
                self.link(plan, &needs.iter().map(|need| Need::Carried.max(*need)).collect_vec())
            }
            P::Filter(_) | P::Sort(_) | P::Limit(_) | P::SubqueryAlias(_) | P::Unnest(_) => {
                self.link(plan, needs)
            }
            P::Join(join)
                if matches!(join.join_type, Inner | Left | Right | Full | LeftSemi | LeftAnti) =>
            {
                self.link(plan, needs)
            }
            _ if plan.inputs().is_empty()
                && width(plan) >= self.many
                && !plan.expressions().iter().any(is_rigid) =>
            {
                self.stand_in(plan, needs)
            }
            _ => Ok(Narrowed { plan: plan.clone(), places: vec![None; width(plan)] }),
        }
    }

    /// `demand` is on the columns of all the inputs, in turn.
    fn inputs<'a>(
        &mut self,
        inputs: &[&LogicalPlan],
        demand: Demand<'a>,
    ) -> Result<(Vec<LogicalPlan>, Below<'a>)> {
        let (mut plans, mut places) = (Vec::new(), Vec::new());
        for input in inputs {
            let narrowed = self.plan(input, &demand.needs[places.len()..][..width(input)])?;
            plans.push(narrowed.plan);
            places.extend(narrowed.places);
        }
        let columns = plans.iter().flat_map(|plan| plan.schema().columns());
        let bundles = columns.filter(|column| column.name.starts_with(super::MARK)).collect();
        Ok((plans, Below { wide: demand.positions, places, bundles }))
    }

    /// The same value, from the narrow inputs.
    fn expr(&mut self, expr: Expr, below: &Below) -> Result<Expr> {
        let narrow = |mut part: Expr| {
            let need = if matches!(part, Expr::Exists(_)) { Need::Nothing } else { Need::Seen };
            let is_scalar = matches!(part, Expr::ScalarSubquery(_));
            let filter = correlated_filter(&part).map(|filter| match is_scalar {
                true => with_few_keys(filter, self.many),
                false => Ok(LogicalPlan::Filter(filter.clone())),
            });
            let filter = filter.transpose()?;
            match &mut part {
                Expr::Column(column) if let Some((of, bundle, index)) = below.member(column) => {
                    part = self.bundles.member(Expr::Column(of.clone()), bundle, index);
                }
                Expr::Exists(Exists { subquery, .. })
                | Expr::InSubquery(InSubquery { subquery, .. })
                | Expr::ScalarSubquery(subquery) => {
                    let mut needs = vec![need; width(&subquery.subquery)];
                    needs[0] = Need::Seen;
                    // The filter of an EXISTS or an IN becomes a join's condition as it stands.
                    let is_plain = filter.is_some() && !is_scalar;
                    let is_correlated = !is_plain && !subquery.outer_ref_columns.is_empty();
                    let mut inner = Narrowing { is_correlated, bundles: self.bundles, ..*self };
                    let mut plan = LogicalPlan::clone(&subquery.subquery);
                    if let Some(filter) = filter {
                        plan = with_first_filter(
                            plan,
                            &inner.with_outer_members(filter, below)?.data,
                        )?;
                        subquery.outer_ref_columns = outer_references(&plan, false);
                    }
                    subquery.subquery = Arc::new(inner.plan(&plan, &needs)?.plan);
                }
                _ => return Ok(Transformed::no(part)),
            }
            Ok(Transformed::yes(part))
        };
        Ok(expr.transform_up(narrow)?.data)
    }

    /// Makes a subquery's filter read the outer query's bundles.
    fn with_outer_members(
        &self,
        filter: LogicalPlan,
        outer: &Below,
    ) -> datafusion::error::Result<Transformed<LogicalPlan>> {
        let narrow = |part: Expr| match &part {
            Expr::OuterReferenceColumn(_, column)
                if let Some((of, bundle, index)) = outer.member(column) =>
            {
                let of = Expr::OuterReferenceColumn(field_of(bundle).into(), of.clone());
                Ok(Transformed::yes(self.bundles.member(of, bundle, index)))
            }
            _ => Ok(Transformed::no(part)),
        };
        filter.map_expressions(|condition| condition.transform_up(narrow))
    }

    fn must_see(&self, term: &Expr) -> bool {
        has_subquery(term) || (self.is_correlated && term.contains_outer())
    }

    /// DataFusion's time is cubic in a condition's terms. So those that read members become one, and so do
    /// those past the first `many`, but for two on each column, which may be a range of partitions.
    fn condition(&mut self, condition: Expr, below: &Below) -> Result<Expr> {
        let is_member = |part: &Expr| {
            Symbol::called_in(part).is_some()
                || part.try_as_col().is_some_and(|it| below.member(it).is_some())
        };
        let is_random = |part: &Expr| part.is_volatile_node() && Symbol::called_in(part).is_none();
        let (mut hidden, mut seen, mut uses) = (Vec::new(), Vec::new(), HashMap::<_, usize>::new());
        for term in keys_first(&condition) {
            let uses = uses.entry(columns_of([term])).or_default();
            *uses += 1;
            let is_surplus = seen.len() >= self.many && *uses > 2;
            let is_hidden = (is_surplus || !parts_of([term], is_member).is_empty())
                && parts_of([term], is_random).is_empty()
                && !self.must_see(term);
            if is_hidden { &mut hidden } else { &mut seen }.push(term.clone());
        }
        // It may be a key of a join, and no condition at all.
        let hidden =
            hidden.into_iter().tree_reduce(Expr::and).filter(|_| condition.try_as_col().is_none());
        let Some(hidden) = hidden else { return self.expr(condition, below) };
        let hidden = self.expr(hidden, below)?;
        let bundle =
            self.bundles.add(vec![Field::new("passes", DataType::Boolean, true).into()], None);
        let (symbol, arguments) = self.bundles.pack(bundle, vec![hidden]);
        let hidden = self.bundles.member(symbol.call(arguments), bundle, 0);
        match seen.into_iter().tree_reduce(Expr::and) {
            Some(seen) => Ok(self.expr(seen, below)?.and(hidden)),
            None => Ok(hidden),
        }
    }

    /// A node that passes the columns of its inputs on.
    fn link(&mut self, plan: &LogicalPlan, needs: &[Need]) -> Result<Narrowed> {
        let inputs = plan.inputs();
        let schema = match inputs[..] {
            [left, right] => Arc::new(left.schema().join(right.schema())?),
            _ => Arc::clone(inputs[0].schema()),
        };
        let mut demand = Demand::new(&schema, needs, self.many);
        if let LogicalPlan::Unnest(unnest) = plan {
            demand.see(&unnest.exec_columns);
        }
        for expr in plan.expressions() {
            demand.add_condition(&expr, |term| self.must_see(term));
        }
        let (inputs, below) = self.inputs(&inputs, demand)?;
        let mut inputs = inputs.into_iter();
        let node =
            plan.clone().map_children(|old| Ok(Transformed::yes(inputs.next().unwrap_or(old))))?;
        // DataFusion must work out a HAVING for the outer rows that match nothing.
        let is_correlated = |input: &&LogicalPlan| !outer_references(input, true).is_empty();
        let may_hide = !(self.is_correlated && plan.inputs().iter().any(is_correlated));
        let node = match node.data {
            node @ LogicalPlan::Unnest(_) => node,
            node @ (LogicalPlan::Filter(_) | LogicalPlan::Join(_)) if may_hide => {
                node.map_expressions(|it| Ok(Transformed::yes(self.condition(it, &below)?)))?.data
            }
            node => {
                node.map_expressions(|expr| Ok(Transformed::yes(self.expr(expr, &below)?)))?.data
            }
        };
        Ok(Narrowed {
            plan: node.recompute_schema()?,
            places: below.places[..needs.len()].to_vec(),
        })
    }
}

/// The plan with this in place of its topmost filter.
fn with_first_filter(plan: LogicalPlan, filter: &LogicalPlan) -> Result<LogicalPlan> {
    if matches!(plan, LogicalPlan::Filter(_)) {
        return Ok(filter.clone());
    }
    Ok(plan.map_children(|input| Ok(Transformed::yes(with_first_filter(input, filter)?)))?.data)
}

fn field_of(bundle: usize) -> Field {
    Field::new(name_of(bundle), type_of(bundle), true)
}

fn width(plan: &LogicalPlan) -> usize {
    plan.schema().fields().len()
}

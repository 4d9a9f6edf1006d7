//! From a wide plan to one with bundles, and without the columns that nothing reads.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema, JoinType, TableReference};
use datafusion::logical_expr::expr::{Exists, InSubquery, WindowFunction};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{
    Aggregate, Distinct, Expr, LogicalPlan, Projection, TableScan, TableScanBuilder, Union, Window,
};
use itertools::{Itertools, izip};
use skep_dialect::symbol::Symbol;
use skep_dialect::wide::{self, Positions};

use super::demand::{Demand, Need, is_rigid};
use super::{Bundles, StandIn, name_of, type_of};
use crate::Result;
use crate::source::TableInput;
use crate::tree::named;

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

/// The expressions of a node that make columns, and what is needed of each.
struct Outputs<'a> {
    exprs: &'a [Expr],
    /// Its columns from `first` on are theirs.
    schema: &'a DFSchema,
    first: usize,
    needs: Vec<Need>,
}

struct Narrowing<'b> {
    bundles: &'b mut Bundles,
    /// The fewest columns that are worth a bundle.
    many: usize,
    /// Inside a correlated subquery DataFusion must see all, so columns are only dropped.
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
    fn many(&self) -> usize {
        if self.is_correlated { usize::MAX } else { self.many }
    }

    fn plan(&mut self, plan: &LogicalPlan, needs: &[Need]) -> Result<Narrowed> {
        use JoinType::{Full, Inner, Left, LeftAnti, LeftSemi, Right};
        use LogicalPlan as P;
        match plan {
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
                && width(plan) >= self.many()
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
            match &mut part {
                Expr::Column(column)
                    if let Some(at) = below.wide.of_column(column)
                        && let Some((bundle, index)) = below.places[at]
                        && let name = name_of(bundle)
                        && let Some(of) = below.bundles.iter().find(|it| it.name == name) =>
                {
                    part = self.bundles.member(Expr::Column(of.clone()), bundle, index);
                }
                Expr::Exists(Exists { subquery, .. })
                | Expr::InSubquery(InSubquery { subquery, .. })
                | Expr::ScalarSubquery(subquery) => {
                    let mut needs = vec![need; width(&subquery.subquery)];
                    needs[0] = Need::Seen;
                    let is_correlated = !subquery.outer_ref_columns.is_empty();
                    let mut inner = Narrowing { is_correlated, bundles: self.bundles, ..*self };
                    subquery.subquery = Arc::new(inner.plan(&subquery.subquery, &needs)?.plan);
                }
                _ => return Ok(Transformed::no(part)),
            }
            Ok(Transformed::yes(part))
        };
        Ok(expr.transform_up(narrow)?.data)
    }

    /// The terms that read members become one, as DataFusion's time is cubic in a condition's terms.
    fn condition(&mut self, condition: Expr, below: &Below) -> Result<Expr> {
        let is_hidden = |column: &Column| {
            below.wide.of_column(column).is_some_and(|at| below.places[at].is_some())
        };
        let reads_member = |term: &Expr| term.column_refs().into_iter().any(is_hidden);
        let (hidden, seen): (Vec<_>, Vec<_>) = split_conjunction(&condition)
            .into_iter()
            .cloned()
            .partition(|term| reads_member(term) && !term.is_volatile());
        // It may be a key of a join, and no condition at all.
        if hidden.is_empty() || condition.try_as_col().is_some() {
            return self.expr(condition, below);
        }
        let hidden =
            self.expr(hidden.into_iter().tree_reduce(Expr::and).unwrap_or_default(), below)?;
        let bundle =
            self.bundles.add(vec![Field::new("passes", DataType::Boolean, true).into()], None);
        let (symbol, arguments) = self.bundles.pack(bundle, vec![hidden]);
        let hidden = self.bundles.member(symbol.call(arguments), bundle, 0);
        match seen.into_iter().tree_reduce(Expr::and) {
            Some(seen) => Ok(self.expr(seen, below)?.and(hidden)),
            None => Ok(hidden),
        }
    }

    /// The columns that the table's layout and keys speak of stay in sight, for the rules that use them.
    fn scan(&mut self, scan: &TableScan, table: &TableInput, needs: &[Need]) -> Result<Narrowed> {
        let (spec, fields) = (&table.table().spec, scan.projected_schema.fields());
        let keys =
            spec.constraints.iter().filter(|key| key.kind != skep_layout::ConstraintKind::NotNull);
        let notable: HashSet<_> = (keys.flat_map(|key| &key.columns))
            .chain(spec.bucketing.iter().flat_map(|layout| &layout.columns))
            .chain(spec.partition_columns.iter().map(|column| &column.name))
            .collect();
        let needed = needs.iter().positions(|need| *need != Need::Nothing);
        let (mut seen, hidden): (Vec<_>, Vec<_>) =
            needed.partition(|at| needs[*at] == Need::Seen || notable.contains(fields[*at].name()));
        let (mut source, mut places) = (Arc::clone(&scan.source), vec![None; needs.len()]);
        if !hidden.is_empty() {
            let members = hidden.iter().map(|at| Arc::clone(&fields[*at])).collect();
            let bundle = self.bundles.add(members, Some(hidden.clone()));
            hidden.iter().zip(0..).for_each(|(at, index)| places[*at] = Some((bundle, index)));
            source = Arc::new(table.with_column(field_of(bundle)));
            seen.push(fields.len());
        }
        let scan =
            TableScanBuilder::new(scan.table_name.clone(), source).with_projection(Some(seen));
        Ok(Narrowed { plan: LogicalPlan::TableScan(scan.build()?), places })
    }

    fn stand_in(&mut self, leaf: &LogicalPlan, needs: &[Need]) -> Result<Narrowed> {
        let (columns, fields) = (leaf.schema().columns(), leaf.schema().fields());
        let [seen, hidden] = [Need::Seen, Need::Carried]
            .map(|wanted| needs.iter().positions(|need| *need == wanted).collect_vec());
        let members = hidden.iter().map(|at| Arc::clone(&fields[*at])).collect();
        let (bundle, mut places) = (self.bundles.add(members, None), vec![None; needs.len()]);
        hidden.iter().zip(0..).for_each(|(at, index)| places[*at] = Some((bundle, index)));

        let given = seen.iter().map(|at| fields[*at].as_ref().clone().with_name(at.to_string()));
        let schema = Arc::new(Schema::new(given.chain([field_of(bundle)]).collect_vec()));
        let picks = seen.iter().chain(&hidden).map(|at| Expr::Column(columns[*at].clone()));
        let plan = wide::projection(picks.collect(), leaf.clone())?;
        let table = TableReference::bare(format!("rows{}", name_of(bundle)));
        let scan = TableScanBuilder::new(table, Arc::new(StandIn { plan, schema })).build()?;
        let names = seen.iter().map(|at| columns[*at].clone());
        let names = names.chain([Column::new_unqualified(name_of(bundle))]);
        let given = scan.projected_schema.columns().into_iter().map(Expr::Column);
        let exprs = given.zip(names).map(|(value, name)| named(value, name)).collect();
        let plan = Projection::try_new(exprs, LogicalPlan::TableScan(scan).into())?;
        Ok(Narrowed { plan: LogicalPlan::Projection(plan), places })
    }

    /// A node that passes the columns of its inputs on.
    fn link(&mut self, plan: &LogicalPlan, needs: &[Need]) -> Result<Narrowed> {
        let inputs = plan.inputs();
        let schema = match inputs[..] {
            [left, right] => Arc::new(left.schema().join(right.schema())?),
            _ => Arc::clone(inputs[0].schema()),
        };
        let mut demand = Demand::new(&schema, needs, self.many());
        if let LogicalPlan::Unnest(unnest) = plan {
            demand.see(&unnest.exec_columns);
        }
        plan.expressions().iter().for_each(|expr| demand.add_condition(expr));
        let (inputs, below) = self.inputs(&inputs, demand)?;
        let mut inputs = inputs.into_iter();
        let node =
            plan.clone().map_children(|old| Ok(Transformed::yes(inputs.next().unwrap_or(old))))?;
        let node = match node.data {
            node @ LogicalPlan::Unnest(_) => node,
            node @ (LogicalPlan::Filter(_) | LogicalPlan::Join(_)) => {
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

    /// A few all stay in sight.
    fn outputs<'a>(
        &self,
        exprs: &'a [Expr],
        (schema, first): (&'a DFSchema, usize),
        needs: &[Need],
    ) -> Outputs<'a> {
        let is_few = needs.iter().filter(|need| **need == Need::Carried).count() < self.many();
        let settled = |(expr, need): (&Expr, &Need)| match need {
            // A rule may count on it, or on its being computed once.
            _ if is_rigid(expr) => Need::Seen,
            Need::Carried if is_few || expr.is_volatile() => Need::Seen,
            _ => *need,
        };
        let needs = exprs.iter().zip(needs).map(settled).collect();
        Outputs { exprs, schema, first, needs }
    }

    /// The narrow node's expressions, of which `call` makes the one for a bundle, and each output's place.
    /// Given a `bundle`, its members are exactly the outputs that are carried.
    fn computed(
        &mut self,
        outputs: Outputs,
        (below, bundle): (&Below, Option<usize>),
        call: impl FnOnce(Symbol, Vec<Expr>) -> Expr,
    ) -> Result<(Vec<Expr>, Vec<Place>)> {
        let (mut seen, mut members, mut fields) = (Vec::new(), Vec::new(), Vec::new());
        let mut indexes = vec![None; outputs.exprs.len()];
        for (expr, need, index, at) in
            izip!(outputs.exprs, outputs.needs, &mut indexes, outputs.first..)
        {
            if need == Need::Nothing {
                continue;
            }
            let is_pick = below.wide.of(expr).is_some_and(|at| below.places[at].is_none());
            match self.expr(expr.clone(), below)? {
                sets @ Expr::GroupingSet(_) => seen.push(sets),
                expr if need == Need::Seen || (is_pick && bundle.is_none()) => {
                    seen.push(named(expr, outputs.schema.qualified_field(at).into()));
                }
                expr => {
                    *index = Some(members.len());
                    members.push(expr.unalias());
                    fields.push(Arc::clone(outputs.schema.field(at)));
                }
            }
        }
        if members.is_empty() {
            return Ok((seen, vec![None; indexes.len()]));
        }
        let bundle = bundle.unwrap_or_else(|| self.bundles.add(fields, None));
        let (symbol, arguments) = self.bundles.pack(bundle, members);
        seen.push(call(symbol, arguments).alias(name_of(bundle)));
        Ok((seen, indexes.into_iter().map(|index| Some((bundle, index?))).collect()))
    }

    fn projection(
        &mut self,
        exprs: &[Expr],
        schema: &DFSchema,
        input: &LogicalPlan,
        needs: &[Need],
        bundle: Option<usize>,
    ) -> Result<Narrowed> {
        let outputs = self.outputs(exprs, (schema, 0), needs);
        let mut demand = Demand::new(input.schema(), &[], self.many());
        outputs.add_to(&mut demand);
        let (mut inputs, below) = self.inputs(&[input], demand)?;
        let (exprs, places) = self.computed(outputs, (&below, bundle), Symbol::call)?;
        let plan = LogicalPlan::Projection(Projection::try_new(exprs, inputs.remove(0).into())?);
        Ok(Narrowed { plan, places })
    }

    fn aggregate(&mut self, own: &Aggregate, needs: &[Need]) -> Result<Narrowed> {
        let first_call = needs.len() - own.aggr_expr.len();
        let mut needs = needs.to_vec();
        // Every key counts, and with none a call must be left.
        for need in &mut needs[..first_call.max(1)] {
            *need = Need::Carried.max(*need);
        }
        let keys = self.outputs(&own.group_expr, (&own.schema, 0), &needs[..first_call]);
        let calls = self.outputs(&own.aggr_expr, (&own.schema, first_call), &needs[first_call..]);
        let mut demand = Demand::new(own.input.schema(), &[], self.many());
        keys.add_to(&mut demand);
        calls.add_to(&mut demand);
        let (mut inputs, below) = self.inputs(&[&own.input], demand)?;
        let (keys, mut places) = self.computed(keys, (&below, None), Symbol::call)?;
        let call = |symbol: Symbol, arguments| symbol.aggregate().call(arguments);
        let (calls, of_calls) = self.computed(calls, (&below, None), call)?;
        places.resize(first_call, None);
        places.extend(of_calls);
        let plan = Aggregate::try_new(inputs.remove(0).into(), keys, calls)?;
        Ok(Narrowed { plan: LogicalPlan::Aggregate(plan), places })
    }

    /// The binder gives each window a node of its own.
    fn window(&mut self, own: &Window, needs: &[Need]) -> Result<Narrowed> {
        let (passed_on, of_calls) = needs.split_at(width(&own.input));
        let calls = self.outputs(&own.window_expr, (&own.schema, passed_on.len()), of_calls);
        if calls.needs.iter().all(|need| *need == Need::Nothing) {
            let Narrowed { plan, mut places } = self.plan(&own.input, passed_on)?;
            places.resize(needs.len(), None);
            return Ok(Narrowed { plan, places });
        }
        let partition_by = match own.window_expr[0].clone().unalias() {
            Expr::WindowFunction(call) => call.params.partition_by,
            _ => Vec::new(),
        };
        let mut demand = Demand::new(own.input.schema(), passed_on, self.many());
        partition_by.iter().for_each(|key| demand.add(key, Need::Seen));
        calls.add_to(&mut demand);
        let (mut inputs, below) = self.inputs(&[&own.input], demand)?;
        // A filter on these goes below the window.
        let is_seen = |key: &Expr| below.wide.of(key).is_some_and(|at| below.places[at].is_none());
        let partition_by = partition_by.into_iter().filter(is_seen).collect();
        let call = |symbol: Symbol, arguments| {
            let mut call = WindowFunction::new(symbol.aggregate(), arguments);
            call.params.partition_by = partition_by;
            Expr::from(call)
        };
        let (calls, places) = self.computed(calls, (&below, None), call)?;
        let plan = LogicalPlan::Window(Window::try_new(calls, inputs.remove(0).into())?);
        Ok(Narrowed { plan, places: [below.places, places].concat() })
    }

    /// Each input gives the same columns, and the same bundle.
    fn union(&mut self, own: &Union, needs: &[Need]) -> Result<Narrowed> {
        let carried = needs.iter().positions(|need| *need == Need::Carried);
        let members = carried.map(|at| Arc::clone(own.schema.field(at))).collect();
        let bundle = self.bundles.add(members, None);
        let (mut inputs, mut places) = (Vec::new(), Vec::new());
        for input in &own.inputs {
            let picks = input.schema().columns().into_iter().map(Expr::Column).collect_vec();
            let narrowed = self.projection(&picks, &own.schema, input, needs, Some(bundle))?;
            inputs.push(Arc::new(narrowed.plan));
            places = narrowed.places;
        }
        Ok(Narrowed { plan: LogicalPlan::Union(Union::try_new_with_loose_types(inputs)?), places })
    }
}

impl Outputs<'_> {
    fn add_to(&self, demand: &mut Demand) {
        self.exprs.iter().zip(&self.needs).for_each(|(expr, need)| demand.add(expr, *need));
    }
}

fn field_of(bundle: usize) -> Field {
    Field::new(name_of(bundle), type_of(bundle), true)
}

fn width(plan: &LogicalPlan) -> usize {
    plan.schema().fields().len()
}

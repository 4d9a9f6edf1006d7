//! The nodes that make new columns, and pack them.

use std::sync::Arc;

use datafusion::common::DFSchema;
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, Projection, Union, Window};
use itertools::{Itertools, izip};
use skep_dialect::symbol::Symbol;

use super::{Below, Narrowed, Narrowing, Place, width};
use crate::Result;
use crate::optimizer::bundles::demand::{Demand, Need, is_rigid};
use crate::optimizer::bundles::name_of;
use crate::tree::named;

/// The expressions of a node that make columns, and what is needed of each.
struct Outputs<'a> {
    exprs: &'a [Expr],
    /// Its columns from `first` on are theirs.
    schema: &'a DFSchema,
    first: usize,
    needs: Vec<Need>,
}

impl Narrowing<'_> {
    /// A few all stay in sight.
    fn outputs<'a>(
        &self,
        exprs: &'a [Expr],
        (schema, first): (&'a DFSchema, usize),
        needs: &[Need],
    ) -> Outputs<'a> {
        let is_few = needs.iter().filter(|need| **need == Need::Carried).count() < self.many;
        let settled = |(expr, need): (&Expr, &Need)| match need {
            // A rule may count on it, or on its being computed once.
            _ if is_rigid(expr) => Need::Seen,
            Need::Carried if is_few || self.is_correlated || expr.is_volatile() => Need::Seen,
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

    pub(super) fn projection(
        &mut self,
        exprs: &[Expr],
        schema: &DFSchema,
        input: &LogicalPlan,
        needs: &[Need],
        bundle: Option<usize>,
    ) -> Result<Narrowed> {
        let outputs = self.outputs(exprs, (schema, 0), needs);
        let mut demand = Demand::new(input.schema(), &[], self.many);
        outputs.add_to(&mut demand);
        let (mut inputs, below) = self.inputs(&[input], demand)?;
        let (exprs, places) = self.computed(outputs, (&below, bundle), Symbol::call)?;
        let plan = LogicalPlan::Projection(Projection::try_new(exprs, inputs.remove(0).into())?);
        Ok(Narrowed { plan, places })
    }

    pub(super) fn aggregate(&mut self, own: &Aggregate, needs: &[Need]) -> Result<Narrowed> {
        let first_call = needs.len() - own.aggr_expr.len();
        let mut needs = needs.to_vec();
        // Every key counts, and with none a call must be left.
        for need in &mut needs[..first_call.max(1)] {
            *need = Need::Carried.max(*need);
        }
        let keys = self.outputs(&own.group_expr, (&own.schema, 0), &needs[..first_call]);
        let calls = self.outputs(&own.aggr_expr, (&own.schema, first_call), &needs[first_call..]);
        let mut demand = Demand::new(own.input.schema(), &[], self.many);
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
    pub(super) fn window(&mut self, own: &Window, needs: &[Need]) -> Result<Narrowed> {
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
        let mut demand = Demand::new(own.input.schema(), passed_on, self.many);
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
    pub(super) fn union(&mut self, own: &Union, needs: &[Need]) -> Result<Narrowed> {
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

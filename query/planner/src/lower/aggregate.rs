//! Plans a grouping: inside units where its key allows, and otherwise in two stages.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::compute::cast;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr as logical;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::utils::{enumerate_grouping_sets, grouping_set_to_exprlist};
use datafusion::logical_expr::{Expr, GroupingSet, lit};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::aggregate::{AggregateFunctionExpr, LoweredAggregateBuilder};
use datafusion::physical_expr::expressions::Literal;
use datafusion::physical_expr::expressions::lit as literal;
use itertools::Itertools;
use skep_dialect::refuse;
use skep_dialect::wide::Positions;
use skep_executor::kernels::batch::types_of;
use skep_executor::kernels::grouping::{AggregateMode, Grouping, Measure};
use skep_executor::operators::aggregate::{Aggregate, Stage};
use skep_executor::operators::project::Project;
use skep_executor::operators::{Node, column};
use skep_hiveql::settings::Setting;
use skep_layout::float::Zeros;

use super::{Lowering, canonical, listed};
use crate::Result;

/// One aggregate of the query, over columns of the grouping's input.
pub(super) struct Call {
    /// Never DISTINCT itself: its input is made so.
    pub function: Arc<AggregateFunctionExpr>,
    pub arguments: Vec<usize>,
    pub only: Option<usize>,
    pub is_distinct: bool,
}

impl Call {
    pub fn columns(&self) -> Vec<usize> {
        self.arguments.iter().copied().chain(self.only).collect()
    }

    pub fn measure(&self, position: impl Fn(usize) -> usize) -> Measure {
        let arguments = self.arguments.iter().map(|column| position(*column)).collect();
        Measure {
            function: Arc::clone(&self.function),
            arguments,
            only: self.only.map(position),
            tag: None,
            merges: false,
        }
    }
}

/// What the aggregates read, each once.
#[derive(Default)]
struct Inputs {
    exprs: Vec<PhysicalExprRef>,
    positions: HashMap<PhysicalExprRef, usize>,
}

impl Inputs {
    fn position(&mut self, expr: PhysicalExprRef, is_volatile: bool) -> usize {
        let next = self.exprs.len();
        let position = if is_volatile {
            next
        } else {
            *self.positions.entry(Arc::clone(&expr)).or_insert(next)
        };
        self.exprs.extend((position == next).then_some(expr));
        position
    }
}

/// The number of leading columns that are the key, and its text for EXPLAIN.
pub(super) struct GroupKey(pub usize, pub String);

impl Lowering<'_> {
    pub(super) fn aggregate(&self, plan: &logical::Aggregate) -> Result<Node> {
        let schema = &Positions::new(plan.input.schema());
        let (mut lists, names) = self.key_lists(plan, schema)?;
        let key = GroupKey(lists[0].len(), names);
        let mut inputs = Inputs::default();
        let calls: Vec<_> = plan
            .aggr_expr
            .iter()
            .map(|expr| self.call(expr, schema, key.0, &mut inputs))
            .try_collect()?;
        let inputs = inputs.exprs;
        let title = if lists.len() > 1 {
            format!("Repeat for {} grouping sets", lists.len())
        } else {
            String::new()
        };
        let (input, what) = (self.lower(&plan.input)?, listed(&plan.aggr_expr));
        if lists.len() > 1
            && self.planning.flag(Setting::MapAggregation)
            && !calls.iter().any(|call| call.is_distinct)
        {
            let (repeated, measures) = repeat_states(input, (lists, inputs), &calls, title)?;
            return Ok(self.unshared(self.group(
                repeated,
                &key,
                measures,
                AggregateMode::Final,
                &what,
            )?));
        }
        lists.iter_mut().for_each(|list| list.extend(inputs.iter().cloned()));
        let input = Project::node(input, lists, title)?;
        let node = match calls.iter().any(|call| call.is_distinct) {
            true => self.with_distinct(input, &key, &calls, &what)?,
            false => {
                let measures = calls.iter().map(|call| call.measure(|column| column)).collect();
                self.group(input, &key, measures, AggregateMode::Final, &what)?
            }
        };
        Ok(self.unshared(node))
    }

    /// The key, once for each grouping set.
    fn key_lists(
        &self,
        plan: &logical::Aggregate,
        schema: &Positions,
    ) -> Result<(Vec<Vec<PhysicalExprRef>>, String)> {
        let keys = grouping_set_to_exprlist(&plan.group_expr)?.into_iter().cloned().collect_vec();
        let compiled: Vec<_> =
            keys.iter().map(|key| self.compile_key(key, schema)).try_collect()?;
        let sets = match plan.group_expr.as_slice() {
            // It enumerates only where there is something to combine a set with.
            [set @ Expr::GroupingSet(_)] => {
                let with_nothing = Expr::GroupingSet(GroupingSet::GroupingSets(vec![Vec::new()]));
                enumerate_grouping_sets(vec![set.clone(), with_nothing])?
            }
            _ => return Ok((vec![compiled], listed(&keys))),
        };
        let [Expr::GroupingSet(GroupingSet::GroupingSets(sets))] = sets.as_slice() else {
            refuse!("these grouping sets are not supported")
        };
        let (mut lists, mut masks) = (Vec::new(), Vec::new());
        for set in sets {
            let mask =
                keys.iter().fold(0_u64, |mask, key| mask << 1 | u64::from(!set.contains(key)));
            let repeats = masks.iter().filter(|known| **known == mask).count() as u64;
            masks.push(mask);
            let id =
                ScalarValue::from(mask | repeats.unbounded_shl(keys.len() as u32)).to_array()?;
            let id = ScalarValue::try_from_array(
                &cast(&id, plan.schema.field(keys.len()).data_type())?,
                0,
            )?;
            let value = |(position, key): (usize, &Expr)| match set.contains(key) {
                true => Ok(Arc::clone(&compiled[position])),
                false => {
                    ScalarValue::try_from(plan.schema.field(position).data_type()).map(literal)
                }
            };
            lists.push(keys.iter().enumerate().map(value).chain([Ok(literal(id))]).try_collect()?);
        }
        Ok((lists, listed(&keys)))
    }

    /// Adds what the call reads to `inputs`, which follow `keys` columns.
    fn call(
        &self,
        expr: &Expr,
        schema: &Positions,
        keys: usize,
        inputs: &mut Inputs,
    ) -> Result<Call> {
        let Expr::AggregateFunction(AggregateFunction { func, mut params }) =
            expr.clone().unalias_nested().data
        else {
            refuse!("{expr} is not an aggregate")
        };
        if !params.order_by.is_empty() {
            refuse!("ORDER BY inside {}() is not supported", func.name());
        }
        let is_extreme = ["min", "max"].contains(&func.name());
        let is_distinct = std::mem::take(&mut params.distinct) && !is_extreme;
        let counts_rows =
            matches!(params.args.as_slice(), [Expr::Literal(value, _)] if !value.is_null());
        if func.name() == "count" && counts_rows {
            // A bit for each row is the cheapest column to count.
            params.args = vec![lit(true)];
        }
        let mut place = |expr: &Expr| {
            let compiled = if is_distinct {
                self.compile_key(expr, schema)?
            } else if is_extreme {
                self.compile(&canonical(expr.clone(), schema, Zeros::Apart)?, schema)?
            } else {
                self.compile(expr, schema)?
            };
            Ok(keys + inputs.position(compiled, expr.is_volatile()))
        };
        let arguments = params.args.iter().map(&mut place).collect::<Result<_>>()?;
        let only = params.filter.take().map(|filter| place(&filter)).transpose()?;
        let function = {
            let call = AggregateFunction { func, params };
            self.aggregate_function(
                call.clone(),
                &schema.read_by(&Expr::AggregateFunction(call))?.1,
            )?
        };
        Ok(Call { function, arguments, only, is_distinct })
    }

    pub(super) fn aggregate_function(
        &self,
        call: AggregateFunction,
        schema: &DFSchema,
    ) -> Result<Arc<AggregateFunctionExpr>> {
        let (call, context) = (Expr::AggregateFunction(call), PhysicalPlanningContext::default());
        Ok(LoweredAggregateBuilder::new(
            &call,
            schema,
            schema.as_arrow(),
            &self.planning.properties,
            &context,
        )
        .build()?
        .aggregate)
    }

    pub(super) fn group(
        &self,
        input: Node,
        key: &GroupKey,
        measures: Vec<Measure>,
        mode: AggregateMode,
        what: &str,
    ) -> Result<Node> {
        let columns = (0..key.0).collect_vec();
        let grouping = Grouping::new(types_of(&input.schema).take(key.0).collect(), measures)?;
        let by = if key.0 == 0 { String::new() } else { format!("by {}", key.1) };
        let title = |stage: &str| {
            ["Aggregate", what, &by, stage].iter().filter(|part| !part.is_empty()).join(" ")
        };
        if key.0 > 0 && self.is_gathered(&input, &columns) {
            let (stage, name) = match input.layout.order_within(&columns) {
                Some(order) => (Stage::Streaming(mode, order), "grouping=streaming"),
                None => (Stage::Whole(mode), "grouping=in-unit"),
            };
            return Ok(Aggregate::node(input, grouping, stage, title(name)));
        }
        if !self.planning.flag(Setting::MapAggregation) {
            let input = self.gathered(input, &columns, &key.1);
            return Ok(Aggregate::node(
                input,
                grouping,
                Stage::Whole(mode),
                title("grouping=one-stage"),
            ));
        }
        let merging = grouping.second_stage()?;
        let first = Aggregate::node(input, grouping, Stage::First, "Partial aggregate".to_owned());
        let input = self.gathered(first, &columns, &key.1);
        Ok(Aggregate::node(input, merging, Stage::Whole(mode), title("grouping=two-stage")))
    }
}

/// Shrinks the rows by all the keys of some grouping sets before they are repeated for each. Gives the
/// measures that merge the states.
fn repeat_states(
    input: Node,
    (mut lists, inputs): (Vec<Vec<PhysicalExprRef>>, Vec<PhysicalExprRef>),
    calls: &[Call],
    title: String,
) -> Result<(Node, Vec<Measure>)> {
    // A key that a set leaves out is a constant there, and so is the set's own number.
    let (keys, varies) =
        (lists[0].len(), |key: &PhysicalExprRef| key.downcast_ref::<Literal>().is_none());
    let finest =
        (0..keys).map(|at| lists.iter().map(|list| &list[at]).find_or_first(|key| varies(key)));
    let input = Project::node(
        input,
        vec![finest.flatten().cloned().chain(inputs).collect()],
        String::new(),
    )?;
    let measures = calls.iter().map(|call| call.measure(|column| column)).collect();
    let grouping = Grouping::new(types_of(&input.schema).take(keys).collect(), measures)?;
    let merging = grouping.second_stage()?.measures;
    let states = Aggregate::node(input, grouping, Stage::First, "Partial aggregate".to_owned());
    for list in &mut lists {
        list.iter_mut()
            .enumerate()
            .filter(|(_, key)| varies(key))
            .for_each(|(at, key)| *key = column(at));
        list.extend((keys..states.width()).map(column));
    }
    Ok((Project::node(states, lists, title)?, merging))
}

//! Plans a grouping: inside units where its key allows, and otherwise in two stages.
//!
//! `f(DISTINCT x)` takes two groupings. The first is by the key and `x`, so that a hot group is
//! spread over all threads, and carries the states of the other aggregates through to the second.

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
struct Call {
    /// Never DISTINCT itself: its input is made so.
    function: Arc<AggregateFunctionExpr>,
    arguments: Vec<usize>,
    only: Option<usize>,
    is_distinct: bool,
}

impl Call {
    fn columns(&self) -> Vec<usize> {
        self.arguments.iter().copied().chain(self.only).collect()
    }

    fn measure(&self, position: impl Fn(usize) -> usize) -> Measure {
        let arguments = self.arguments.iter().map(|column| position(*column)).collect();
        Measure {
            function: Arc::clone(&self.function),
            arguments,
            only: self.only.map(position),
            merges: false,
        }
    }
}

/// The number of leading columns that are the key, and its text for EXPLAIN.
struct GroupKey(usize, String);

impl Lowering<'_> {
    pub(super) fn aggregate(&self, plan: &logical::Aggregate) -> Result<Node> {
        let schema = plan.input.schema();
        let (mut lists, names) = self.key_lists(plan)?;
        let key = GroupKey(lists[0].len(), names);
        let mut inputs = Vec::new();
        let calls: Vec<_> = plan
            .aggr_expr
            .iter()
            .map(|expr| self.call(expr, schema, key.0, &mut inputs))
            .try_collect()?;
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
    fn key_lists(&self, plan: &logical::Aggregate) -> Result<(Vec<Vec<PhysicalExprRef>>, String)> {
        let schema = plan.input.schema();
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
        schema: &DFSchema,
        keys: usize,
        inputs: &mut Vec<PhysicalExprRef>,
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
            let known = inputs.iter().position(|known| known == &compiled && !expr.is_volatile());
            Ok(keys
                + known.unwrap_or_else(|| {
                    inputs.push(compiled);
                    inputs.len() - 1
                }))
        };
        let arguments = params.args.iter().map(&mut place).collect::<Result<_>>()?;
        let only = params.filter.take().map(|filter| place(&filter)).transpose()?;
        let function = self.aggregate_function(AggregateFunction { func, params }, schema)?;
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

    fn with_distinct(
        &self,
        mut input: Node,
        key: &GroupKey,
        calls: &[Call],
        what: &str,
    ) -> Result<Node> {
        if !self.planning.flag(Setting::SkewedGroups) {
            input = self.gathered(input, &(0..key.0).collect_vec(), &key.1);
        }
        let sets =
            calls.iter().filter(|call| call.is_distinct).map(Call::columns).unique().collect_vec();
        // Each set of arguments has rows of its own, flagged as such, in which the others are NULL.
        let flags = usize::from(sets.len() > 1);
        let starts = sets
            .iter()
            .scan(key.0, |next, set| Some(std::mem::replace(next, *next + set.len() + flags)))
            .collect_vec();
        let null =
            |at: usize| ScalarValue::try_from(input.schema.field(at).data_type()).map(literal);
        let mut lists = vec![(0..key.0).map(column).collect_vec(); sets.len()];
        for (own, list) in lists.iter_mut().enumerate() {
            for (number, set) in sets.iter().enumerate() {
                for at in set {
                    list.push(if number == own { column(*at) } else { null(*at)? });
                }
                list.extend((flags > 0).then(|| literal(number == own)));
            }
        }
        let wide_key = GroupKey(
            lists[0].len(),
            [&key.1, "the distinct values"].iter().filter(|name| !name.is_empty()).join(" and "),
        );
        let first_flag = (flags > 0).then(|| starts[0] + sets[0].len());
        lists.iter_mut().for_each(|list| list.extend((0..input.width()).map(column)));
        let (others, distinct): (Vec<_>, Vec<_>) = calls.iter().partition(|call| !call.is_distinct);
        if flags > 0 && calls.iter().any(|call| call.only.is_some()) {
            refuse!("FILTER beside several DISTINCT aggregates is not supported; use CASE");
        }
        let carried = others.iter().map(|call| {
            let measure = call.measure(|at| wide_key.0 + at);
            Measure { only: measure.only.or(first_flag), ..measure }
        });
        let carried = carried.collect_vec();
        let input = Project::node(input, lists, String::new())?;
        let first = self.group(input, &wide_key, carried.clone(), AggregateMode::Partial, "")?;

        let mut merging =
            Grouping::new(types_of(&first.schema).take(wide_key.0).collect(), carried)?
                .second_stage()?
                .measures
                .into_iter();
        let mut counting = distinct.into_iter().filter_map(|call| {
            let (number, set) = sets.iter().find_position(|set| **set == call.columns())?;
            let measure = call.measure(|at| {
                starts[number] + set.iter().take_while(|column| **column != at).count()
            });
            Some(Measure {
                only: measure.only.or((flags > 0).then(|| starts[number] + set.len())),
                ..measure
            })
        });
        let measures = calls
            .iter()
            .filter_map(|call| if call.is_distinct { counting.next() } else { merging.next() });
        self.group(first, key, measures.collect(), AggregateMode::Final, what)
    }

    fn group(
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

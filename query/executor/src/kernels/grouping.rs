//! Groups a stream of any size within a budget.
//!
//! This is hash aggregation. When the table outgrows half of the budget, its partial states are sorted by
//! key and spilled, and the table starts empty. At the end the spilled runs are merged, one range of
//! keys at a time.

use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use skep_storage::runs::{Order, Sorter, sort_batch};

use super::batch::{in_slices, schema_of};
use super::groups::Groups;
use super::key_ranges::KeyRanges;
use super::stream::{Budget, Stream, batches, in_turn, lazily};
use crate::{Error, Result};

/// A first stage gives up its groups at this size, past which they fall out of every cache.
const LARGEST_FIRST_STAGE: usize = 48 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AggregateMode {
    /// For a later stage to merge.
    Partial,
    Final,
}

/// One aggregate function, and the input columns that it reads.
#[derive(Clone)]
pub struct Measure {
    pub function: Arc<AggregateFunctionExpr>,
    pub arguments: Vec<usize>,
    /// A boolean column that picks the rows to count.
    pub only: Option<usize>,
    /// The arguments are the states of an earlier stage.
    pub merges: bool,
}

/// The first columns of the input are the key.
pub struct Grouping {
    pub keys: Vec<DataType>,
    pub measures: Vec<Measure>,
    states: SchemaRef,
    values: SchemaRef,
}

impl Grouping {
    pub fn new(keys: Vec<DataType>, measures: Vec<Measure>) -> Result<Self> {
        let (mut states, mut values) = (keys.clone(), keys.clone());
        for Measure { function, .. } in &measures {
            states.extend(function.state_fields()?.iter().map(|field| field.data_type().clone()));
            values.push(function.field().data_type().clone());
        }
        Ok(Self { keys, measures, states: schema_of(states), values: schema_of(values) })
    }

    pub fn schema(&self, mode: AggregateMode) -> &SchemaRef {
        match mode {
            AggregateMode::Partial => &self.states,
            AggregateMode::Final => &self.values,
        }
    }

    /// The grouping that merges this one's states.
    pub fn second_stage(&self) -> Result<Self> {
        let mut next = self.keys.len();
        let merging = |Measure { function, .. }: &Measure| {
            let arguments = next..next + function.state_fields()?.len();
            next = arguments.end;
            let (function, arguments) = (Arc::clone(function), arguments.collect());
            Ok(Measure { function, arguments, only: None, merges: true })
        };
        Self::new(self.keys.clone(), self.measures.iter().map(merging).collect::<Result<_>>()?)
    }

    /// States, in which a key may come more than once.
    pub fn first_stage<'a>(&'a self, input: Stream<'a>, budget: Budget) -> Stream<'a> {
        let (mut input, limit) = (input.fuse().peekable(), budget.bytes.min(LARGEST_FIRST_STAGE));
        in_turn(move || {
            if input.peek().is_none() {
                return Ok(None);
            }
            let mut groups = Groups::new(self, 0)?;
            for batch in input.by_ref() {
                groups.add(&batch?)?;
                if groups.bytes() > limit {
                    break;
                }
            }
            Ok(Some(batches(in_slices(groups.finish(AggregateMode::Partial)?))))
        })
    }

    /// One row for each key. Groups that outgrow the budget are sorted on disk, and merged.
    pub fn whole<'a>(
        &'a self,
        input: Stream<'a>,
        mode: AggregateMode,
        budget: Budget<'a>,
    ) -> Stream<'a> {
        lazily(move || {
            let (order, half) = (Order::ascending(0..self.keys.len()), budget.bytes / 2);
            let (mut groups, mut sorter) = (Groups::new(self, 0)?, None);
            for batch in input {
                groups.add(&batch?)?;
                if groups.bytes() > half {
                    let full = std::mem::replace(&mut groups, Groups::new(self, 0)?);
                    let new_sorter = || Sorter::new(order.clone(), half, budget.resources);
                    set_aside(full, sorter.get_or_insert_with(new_sorter))?;
                }
            }
            let Some(mut sorter) = sorter else {
                return Ok(batches(in_slices(groups.finish(mode)?)));
            };
            set_aside(groups, &mut sorter)?;
            let states = Box::new(sorter.finish()?.map(|batch| batch.map_err(Error::from)));
            let (merging, mut ranges) =
                (self.second_stage()?, KeyRanges::new(vec![states], &order, budget));
            Ok(in_turn(move || {
                let Some(edge) = ranges.next_edge()? else { return Ok(None) };
                let groups = merging.in_memory(ranges.until(&edge), 0)?;
                Ok(Some(batches(in_slices(groups.finish(mode)?))))
            }))
        })
    }

    /// One row for each key, from runs that are sorted by some of its columns. Only a range's
    /// groups are ever held. With `keeps_order`, the result is sorted as the runs are.
    pub fn streaming<'a>(
        &'a self,
        runs: Vec<Stream<'a>>,
        order: &'a Order,
        (mode, keeps_order): (AggregateMode, bool),
        budget: Budget<'a>,
    ) -> Stream<'a> {
        let (mut ranges, mut expected) = (KeyRanges::new(runs, order, budget), 0);
        in_turn(move || {
            let Some(edge) = ranges.next_edge()? else { return Ok(None) };
            if edge.is_one_key() {
                return Ok(Some(self.whole(ranges.until(&edge), mode, budget)));
            }
            let groups = self.in_memory(ranges.until(&edge), expected)?;
            expected = groups.len();
            let mut batch = groups.finish(mode)?;
            if keeps_order && batch.num_rows() > 1 {
                batch = sort_batch(&[batch], order)?;
            }
            Ok(Some(batches(in_slices(batch))))
        })
    }

    fn in_memory(&self, input: Stream, expected: usize) -> Result<Groups<'_>> {
        let mut groups = Groups::new(self, expected)?;
        for batch in input {
            groups.add(&batch?)?;
        }
        Ok(groups)
    }
}

fn set_aside(groups: Groups, sorter: &mut Sorter) -> Result<()> {
    Ok(in_slices(groups.finish(AggregateMode::Partial)?)
        .try_for_each(|states| sorter.push(states))?)
}

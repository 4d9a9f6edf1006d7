//! Groups a stream of any size within a budget.
//!
//! This is hash aggregation. When the table outgrows half of the budget, its partial states are sorted by
//! key and spilled, and the table starts empty. At the end the spilled runs are merged, one range of
//! keys at a time.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow::datatypes::{DataType, SchemaRef};
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use serde::{Deserialize, Serialize};
use skep_storage::runs::{Order, Sorter, sort_batch};

use super::batch::{in_slices, schema_of};
use super::groups::Groups;
use super::key_ranges::{Edge, KeyRanges};
use super::stream::{Budget, Stream, batches, in_turn, lazily};
use crate::{Error, Result};

/// A first stage gives up its groups at this size, past which they fall out of every cache.
const LARGEST_FIRST_STAGE: usize = 48 << 20;
/// Fewer rows do not show whether a first stage shrinks them.
const TRIAL_ROWS: usize = if cfg!(test) { 5 } else { 1 << 15 };

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    pub tag: Option<Tag>,
    /// The arguments are the states of an earlier stage.
    pub merges: bool,
}

/// Gives a measure only the rows that have its number in a column. Unlike `only`, it costs nothing for
/// the other rows, so thousands of measures can each have their own. Those of a grouping share the column.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Tag {
    pub column: usize,
    pub number: u32,
}

impl Measure {
    pub(super) fn is_plain(&self) -> bool {
        ["count", "sum", "min", "max", "avg"].contains(&self.function.fun().name())
    }
}

/// The first columns of the input are the key.
pub struct Grouping {
    pub keys: Vec<DataType>,
    pub measures: Vec<Measure>,
    states: SchemaRef,
    values: SchemaRef,
    /// A first stage has found nearly as many groups as rows, so none tries any more.
    has_given_up: AtomicBool,
}

impl Grouping {
    pub fn new(keys: Vec<DataType>, measures: Vec<Measure>) -> Result<Self> {
        let (mut states, mut values) = (keys.clone(), keys.clone());
        for Measure { function, .. } in &measures {
            states.extend(function.state_fields()?.iter().map(|field| field.data_type().clone()));
            values.push(function.field().data_type().clone());
        }
        Ok(Self {
            keys,
            measures,
            states: schema_of(states),
            values: schema_of(values),
            has_given_up: false.into(),
        })
    }

    pub fn schema(&self, mode: AggregateMode) -> &SchemaRef {
        match mode {
            AggregateMode::Partial => &self.states,
            AggregateMode::Final => &self.values,
        }
    }

    /// Whether each state is a number or two, whatever the rows behind it.
    pub fn has_plain_measures(&self) -> bool {
        self.measures.iter().all(Measure::is_plain)
    }

    pub fn tag_column(&self) -> Option<usize> {
        self.measures.iter().find_map(|measure| Some(measure.tag?.column))
    }

    /// The grouping that merges this one's states.
    pub fn second_stage(&self) -> Result<Self> {
        let mut next = self.keys.len();
        let merging = |Measure { function, .. }: &Measure| {
            let arguments = next..next + function.state_fields()?.len();
            next = arguments.end;
            let (function, arguments) = (Arc::clone(function), arguments.collect());
            Ok(Measure { function, arguments, only: None, tag: None, merges: true })
        };
        Self::new(self.keys.clone(), self.measures.iter().map(merging).collect::<Result<_>>()?)
    }

    /// States, in which a key may come more than once.
    pub fn first_stage<'a>(&'a self, input: Stream<'a>, budget: Budget<'a>) -> Stream<'a> {
        let mut input = input.fuse().peekable();
        in_turn(move || {
            if input.peek().is_none() {
                return Ok(None);
            }
            let (mut groups, mut reserved, mut rows) = (Groups::new(self)?, budget.reserve(), 0);
            if self.has_given_up.load(Relaxed) {
                return input
                    .next()
                    .map(|batch| Ok(batches([groups.of_single_rows(&batch?)?])))
                    .transpose();
            }
            for batch in input.by_ref() {
                let batch = batch?;
                groups.add(&batch)?;
                rows += batch.num_rows();
                if self.keys.is_empty() {
                    groups.admit(budget)?;
                }
                if (rows >= 4 * TRIAL_ROWS && seldom_repeat(&groups, rows))
                    || groups.bytes() > LARGEST_FIRST_STAGE
                    || !reserved.resize(groups.bytes())
                {
                    break;
                }
            }
            // Other states are costly to make row by row.
            let may_give_up = self.has_plain_measures() && self.tag_column().is_none();
            if rows >= TRIAL_ROWS && groups.len() > rows - rows / 5 && may_give_up {
                self.has_given_up.store(true, Relaxed);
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
            let (mut groups, mut sorter) = (Groups::new(self)?, None);
            let mut reserved = budget.resources.reserve(half);
            for batch in input {
                groups.add(&batch?)?;
                if groups.len() == 1 {
                    groups.admit(budget)?;
                }
                if !reserved.resize(groups.bytes()) {
                    let full = std::mem::replace(&mut groups, Groups::new(self)?);
                    let new_sorter = || Sorter::new(order.clone(), half, budget.resources);
                    set_aside(full, sorter.get_or_insert_with(new_sorter))?;
                    reserved.resize(0);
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
                let groups = filled(Groups::new(&merging)?, ranges.until(&edge), budget)?;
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
        let (mut ranges, mut next) = (KeyRanges::new(runs, order, budget), None);
        in_turn(move || {
            let Some(edge) = ranges.next_edge()? else { return Ok(None) };
            if edge.is_one_key() {
                return Ok(Some(self.whole(ranges.until(&edge), mode, budget)));
            }
            let empty = next.take().map_or_else(|| Groups::new(self), Ok)?;
            let groups = filled(empty, ranges.until(&edge), budget)?;
            if !matches!(edge, Edge::End) {
                next = Some(Groups::after(self, Some(&groups))?);
            }
            let mut batch = groups.finish(mode)?;
            if keeps_order && batch.num_rows() > 1 {
                batch = sort_batch(&[batch], order)?;
            }
            Ok(Some(batches(in_slices(batch))))
        })
    }
}

fn filled<'a>(mut groups: Groups<'a>, input: Stream, budget: Budget) -> Result<Groups<'a>> {
    for batch in input {
        groups.add(&batch?)?;
        if groups.len() == 1 {
            groups.admit(budget)?;
        }
    }
    Ok(groups)
}

/// Whether a first stage would fill up before it shrinks its rows. Among keys drawn evenly, the share
/// of rows that repeat one is about half the share of all keys that have been seen.
fn seldom_repeat(groups: &Groups, rows: usize) -> bool {
    let share = 1.0 - groups.len() as f64 / rows as f64;
    let would_outgrow = groups.bytes() as f64 > 2.0 * share * LARGEST_FIRST_STAGE as f64;
    share < 0.05 || (share < 0.2 && would_outgrow)
}

fn set_aside(groups: Groups, sorter: &mut Sorter) -> Result<()> {
    Ok(in_slices(groups.finish(AggregateMode::Partial)?)
        .try_for_each(|states| sorter.push(states))?)
}

//! Units, and the ways to run them on all threads.

use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::sync::mpsc::sync_channel;
use std::thread;

use arrow::array::RecordBatch;
use itertools::Itertools;
use parking_lot::Mutex;
use skep_storage::runs::batch_bytes;

use super::{Demand, Execution, Node, Started};
use crate::kernels::stream::{Stream, chained, coalesced, first_rows};
use crate::{Error, Result};

/// The rows of a started operator, as pieces of work that need nothing of each other.
pub trait Units: Sync {
    /// Roughly the rows behind each unit.
    fn weights(&self) -> Vec<u64>;

    /// Whether a unit can be read in shares.
    fn is_divisible(&self) -> bool {
        false
    }

    /// The runs of one unit. Only a unit that is divided by key may be opened more than once.
    fn open(&self, unit: usize, share: Share) -> Vec<Stream<'_>>;
}

/// One of several disjoint parts of a unit, which cut across its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    pub index: usize,
    pub of: usize,
}

impl Share {
    pub const WHOLE: Self = Self { index: 0, of: 1 };

    pub fn all(of: usize) -> impl Iterator<Item = Self> {
        (0..of).map(move |index| Self { index, of })
    }
}

/// An operator that works on each unit of its input by itself.
pub trait Step: Sync {
    fn apply<'s>(&'s self, runs: Vec<Stream<'s>>, task: &'s Task<'s>) -> Vec<Stream<'s>>;

    /// Whether it treats each row on its own.
    fn is_row_wise(&self) -> bool;
}

/// What a [`Step`] was started with.
pub struct Task<'a> {
    pub node: &'a Node,
    pub demand: Demand,
    pub execution: Execution<'a>,
}

impl<'a> Task<'a> {
    /// Starts the node's input with `below`, and applies `step` to its units.
    pub fn start(self, step: &'a dyn Step, below: Demand) -> Result<Started<'a>> {
        let input = self.node.input().start(below, self.execution)?;
        Ok(self.over(step, input))
    }

    pub fn over(self, step: &'a dyn Step, input: Started<'a>) -> Started<'a> {
        Box::new(Stepped { input, step, task: self })
    }
}

/// The same rows in at most `count` units of about one weight, alike on every run.
pub fn dealt(input: Started<'_>, count: usize) -> Started<'_> {
    let weights = input.weights();
    let mut hands = vec![(0, Vec::new()); count.min(weights.len())];
    for unit in (0..weights.len()).sorted_by_key(|unit| Reverse(weights[*unit])) {
        let lightest = hands.iter_mut().min_by_key(|(weight, units)| (*weight, units.len()));
        if let Some((weight, units)) = lightest {
            *weight += weights[unit];
            units.push(unit);
        }
    }
    hands.iter_mut().for_each(|(_, units)| units.sort_unstable());
    hands.sort_by_key(|(_, units)| units[0]);
    Box::new(Dealt { input, hands })
}

struct Dealt<'a> {
    input: Started<'a>,
    /// The weight of each unit, and those of the input that it holds.
    hands: Vec<(u64, Vec<usize>)>,
}

impl Units for Dealt<'_> {
    fn weights(&self) -> Vec<u64> {
        self.hands.iter().map(|(weight, _)| *weight).collect()
    }

    fn open(&self, unit: usize, _: Share) -> Vec<Stream<'_>> {
        vec![chained(self.hands[unit].1.iter().map(|unit| rows_of(&*self.input, *unit)))]
    }
}

struct Stepped<'a> {
    input: Started<'a>,
    step: &'a dyn Step,
    task: Task<'a>,
}

impl Units for Stepped<'_> {
    fn weights(&self) -> Vec<u64> {
        self.input.weights()
    }

    fn is_divisible(&self) -> bool {
        self.step.is_row_wise() && self.input.is_divisible()
    }

    fn open(&self, unit: usize, share: Share) -> Vec<Stream<'_>> {
        self.step.apply(self.input.open(unit, share), &self.task)
    }
}

pub fn rows_of(units: &dyn Units, unit: usize) -> Stream<'_> {
    chained(units.open(unit, Share::WHOLE))
}

/// Takes every unit into one of at most a state for each thread.
pub fn fold<S: Send>(
    units: &dyn Units,
    execution: Execution,
    new_state: impl Fn() -> S + Sync,
    take: impl Fn(&mut S, usize) -> Result<()> + Sync,
) -> Result<Vec<S>> {
    let idle = Mutex::new(Vec::new());
    execution.resources.run_units(0..units.weights().len(), |unit| {
        let state = idle.lock().pop();
        let mut state = state.unwrap_or_else(&new_state);
        take(&mut state, unit).map(|()| idle.lock().push(state))
    })?;
    Ok(idle.into_inner())
}

/// Calls `take` from all threads, with numbers that put the batches in order.
pub fn for_each(
    units: &dyn Units,
    execution: Execution,
    least_rows: usize,
    take: impl Fn(u64, RecordBatch) -> Result<()> + Sync,
) -> Result<()> {
    let read = |unit: usize| {
        let mut numbered = ((unit as u64) << 32..).zip(coalesced(rows_of(units, unit), least_rows));
        numbered.try_for_each(|(sequence, batch)| take(sequence, batch?))
    };
    execution.resources.run_units(0..units.weights().len(), read).map(drop)
}

/// Lends `take` at most `limit` rows of each unit, unit after unit, on the calling thread, while
/// the other threads work ahead.
pub fn in_order<T>(
    units: &dyn Units,
    execution: Execution,
    limit: usize,
    take: impl FnOnce(Stream) -> Result<T>,
) -> Result<T> {
    /// How far a unit may run ahead of the reader, in batches of at least so many rows.
    const QUEUED_BATCHES: usize = 16;
    const LEAST_ROWS: usize = 1024;
    let read = |unit| first_rows(rows_of(units, unit), limit);
    let count = units.weights().len();
    if count <= 1 || execution.threads() == 1 {
        return take(chained((0..count).map(read)));
    }
    let (queues, queues_in_order) = sync_channel(4 * execution.threads());
    // A large batch takes several places in its queue, so that the queues stay within the budget.
    let place_bytes = (execution.per_thread().bytes / (8 * QUEUED_BATCHES)).max(1);
    let with_queue = move |unit| {
        let (sender, receiver) = sync_channel(QUEUED_BATCHES);
        queues.send(receiver).ok().map(|()| (unit, sender))
    };
    thread::scope(|scope| {
        let workers = scope.spawn(|| {
            execution.resources.run_units((0..count).map_while(with_queue), |(unit, queue)| {
                // A failure ends the reader, and a reader that has ended takes no more.
                let _ = coalesced(read(unit), LEAST_ROWS).try_for_each(|batch| {
                    let (has_failed, bytes) =
                        (batch.is_err(), batch.as_ref().map_or(0, batch_bytes));
                    let mut places = [Some(batch)]
                        .into_iter()
                        .pad_using((bytes / place_bytes).min(QUEUED_BATCHES + 1), |_| None);
                    match places.any(|place| queue.send(place).is_err()) || has_failed {
                        true => ControlFlow::Break(()),
                        false => ControlFlow::Continue(()),
                    }
                });
                Ok::<_, Error>(())
            })
        });
        let taken = take(Box::new(queues_in_order.into_iter().flatten().flatten()));
        workers.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        taken
    })
}

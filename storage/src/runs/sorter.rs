//! A sort that spills.
//!
//! This is an external merge sort. Batches are held up to the budget, then sorted and written as a run.
//! The runs and what is still in memory are merged as they are read.

use arrow::array::RecordBatch;
use itertools::Itertools;
use skep_runtime::{Reservation, Resources};

use super::keys::Order;
use super::merge::merge;
use super::radix::sort_batch;
use super::size::{batch_bytes, slices};
use super::spill::{RunWriter, SpilledRun};
use crate::Result;

/// Runs merged at once, or fewer if their rows are wide. More take another pass.
const FAN_IN: usize = 64;
/// The radix sort's row numbers and words.
const SORT_BYTES_PER_ROW: usize = 28;
/// Arrow's own bookkeeping, which outweighs the rows of a tiny batch.
const BYTES_PER_ARRAY: usize = 160;
/// A block has this many bytes for each column, or its arrays would cost more than its rows.
const LEAST_COLUMN_BYTES: usize = 256;
/// Longer runs fall out of every cache, and their strings would near Arrow's 2 GiB.
const LARGEST_BUDGET: usize = 1 << 30;

/// Batches in order, each of at most about a megabyte.
pub type Sorted = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Sorts any number of rows on the calling thread, within a memory budget and two open files.
pub struct Sorter {
    order: Order,
    budget: usize,
    reserved: Reservation,
    resources: Resources,
    held: Vec<RecordBatch>,
    /// What sorting the held batches will take, the sorted copy included.
    needed: usize,
    columns: usize,
    spill: Option<RunWriter>,
    runs: Vec<SpilledRun>,
}

impl Sorter {
    pub fn new(order: Order, budget: usize, resources: &Resources) -> Self {
        let (budget, resources) = (budget.min(LARGEST_BUDGET), resources.clone());
        Self {
            order,
            budget,
            reserved: resources.reserve(budget),
            resources,
            held: Vec::new(),
            needed: 0,
            columns: 0,
            spill: None,
            runs: Vec::new(),
        }
    }

    pub fn push(&mut self, batch: RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        self.columns = batch.num_columns();
        let needed = needed_for(&batch);
        if !self.has_room(needed)
            && 3 * BYTES_PER_ARRAY * self.columns * self.held.len().saturating_sub(1) > self.needed
        {
            // Small batches of many columns take far less room as one.
            let joined = self.sort_held()?;
            self.needed = joined.as_ref().map_or(0, needed_for);
            self.held.extend(joined);
        }
        if !self.has_room(needed) {
            self.spill_held()?;
            self.reserved.resize(0);
        }
        self.needed += needed;
        self.held.push(batch);
        Ok(())
    }

    fn has_room(&mut self, more: usize) -> bool {
        self.needed + more <= LARGEST_BUDGET && self.reserved.resize(self.needed + more)
    }

    pub fn finish(mut self) -> Result<Sorted> {
        let bytes = (LEAST_COLUMN_BYTES * self.columns).max(1 << 20);
        if self.runs.is_empty() {
            let (sorted, reserved) = (self.sort_held()?, self.reserved);
            return Ok(Box::new(
                sorted.into_iter().flat_map(move |batch| slices(batch, bytes)).map(move |batch| {
                    let _while_it_is_read = &reserved;
                    Ok(batch)
                }),
            ));
        }
        self.spill_held()?;
        self.spill = None;
        while self.runs.len() > self.fan_in() {
            self.merge_pass()?;
        }
        Ok(Box::new(
            merge(self.runs, &self.order).map_ok(move |batch| slices(batch, bytes)).flatten_ok(),
        ))
    }

    fn sort_held(&mut self) -> Result<Option<RecordBatch>> {
        self.resources.check_cancelled()?;
        self.needed = 0;
        let held = std::mem::take(&mut self.held);
        Ok((!held.is_empty()).then(|| sort_batch(&held, &self.order)).transpose()?)
    }

    fn spill_held(&mut self) -> Result<()> {
        let Some(sorted) = self.sort_held()? else { return Ok(()) };
        let mut spill = self.spill.take().map_or_else(|| RunWriter::new(&self.resources), Ok)?;
        self.write(&mut spill, sorted)?;
        self.runs.push(spill.finish_run());
        self.spill = Some(spill);
        Ok(())
    }

    fn merge_pass(&mut self) -> Result<()> {
        let mut spill = RunWriter::new(&self.resources)?;
        for group in &std::mem::take(&mut self.runs).into_iter().chunks(self.fan_in()) {
            for batch in merge(group.collect(), &self.order) {
                self.resources.check_cancelled()?;
                self.write(&mut spill, batch?)?;
            }
            self.runs.push(spill.finish_run());
        }
        Ok(())
    }

    fn write(&self, spill: &mut RunWriter, batch: RecordBatch) -> Result<()> {
        let block_bytes = (self.budget / (4 * FAN_IN)).clamp(16 << 10, 1 << 20);
        let block_bytes = block_bytes.max(LEAST_COLUMN_BYTES * self.columns);
        slices(batch, block_bytes).try_for_each(|block| spill.write(&block))
    }

    /// A merge holds a block of each run, and may sort them all in one round.
    fn fan_in(&self) -> usize {
        (self.budget.max(4 << 20) / (4 * LEAST_COLUMN_BYTES * self.columns.max(1))).clamp(4, FAN_IN)
    }
}

fn needed_for(batch: &RecordBatch) -> usize {
    2 * batch_bytes(batch)
        + SORT_BYTES_PER_ROW * batch.num_rows()
        + BYTES_PER_ARRAY * batch.num_columns()
}

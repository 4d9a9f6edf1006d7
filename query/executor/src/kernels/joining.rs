//! Joins two streams of any size within a budget.
//!
//! A built side that fits is hashed. One that does not is sorted, with the other, and merged. A
//! single key that still does not fit is joined a chunk at a time.

use std::cell::RefCell;
use std::iter;
use std::rc::Rc;
use std::sync::Arc;

use arrow::array::{BooleanBufferBuilder, RecordBatch};
use skep_runtime::Reservation;
use skep_storage::runs::{Order, batch_bytes};

use super::batch::{BATCH_ROWS, combine};
use super::key_ranges::KeyRanges;
use super::matching::{BuildSide, JoinRule, Preserve, Probe};
use super::stream::{
    Budget, SpillBuffer, Stream, batches, chained, coalesced, in_turn, lazily, mapped, nothing,
    sorted,
};
use crate::Result;

/// A built side is one batch, and Arrow's strings end at 2 GiB.
pub const LARGEST_BUILD: usize = 1 << 30;

/// What rows of so many bytes cost as a built side, while they are copied into it.
pub fn cost_to_build(rows: usize, bytes: usize) -> usize {
    2 * bytes + BuildSide::BYTES_PER_ROW * rows
}

pub fn built_bytes(batch: &RecordBatch) -> usize {
    cost_to_build(batch.num_rows(), batch_bytes(batch))
}

/// Rows to build from, with the memory that they were granted.
pub struct Held {
    pub batches: Vec<RecordBatch>,
    pub reserved: Reservation,
}

#[derive(Clone, Copy)]
pub struct Joining<'a> {
    pub rule: &'a JoinRule,
    /// The side to hold in memory.
    pub build: usize,
    pub budget: Budget<'a>,
}

impl<'a> Joining<'a> {
    pub fn hash(self, build: Stream<'a>, probe: Stream<'a>) -> Stream<'a> {
        self.join(build, probe, !self.rule.keys[self.build].is_empty())
    }

    /// Joins runs that are sorted by `orders`, which pair up some of the keys. If the probing side
    /// is one run, and the join keeps no rows of the other, so is the result.
    pub fn merge(
        self,
        build: Vec<Stream<'a>>,
        probe: Vec<Stream<'a>>,
        orders: &[Order; 2],
    ) -> Stream<'a> {
        let has_more_keys = orders[self.build].keys().len() < self.rule.keys[self.build].len();
        let mut build = KeyRanges::new(build, &orders[self.build], self.budget);
        let probe = KeyRanges::new(probe, &orders[1 - self.build], self.budget);
        in_turn(move || {
            Ok(build.next_edge()?.map(|edge| {
                let bytes = if edge.is_one_key() { self.budget.bytes } else { usize::MAX };
                let range = Self { budget: Budget { bytes, ..self.budget }, ..self };
                range.join(build.until(&edge), probe.until(&edge), has_more_keys)
            }))
        })
    }

    fn join(self, mut build: Stream<'a>, probe: Stream<'a>, may_sort: bool) -> Stream<'a> {
        lazily(move || {
            let (held, is_whole) = self.hold(&mut build)?;
            if is_whole {
                let built = self.build_from(held, 0)?;
                let pairs = self.probe(Arc::clone(&built), probe);
                return Ok(chained([pairs, lazily(move || built.leftovers(self.rule))]));
            }
            let build = chained([batches(held.batches), build]);
            drop(held.reserved);
            if !may_sort {
                return self.in_chunks(build, probe);
            }
            let orders = self.rule.keys.clone().map(Order::ascending);
            let half = Budget { bytes: self.budget.bytes / 2, ..self.budget };
            let build = sorted(build, orders[self.build].clone(), half);
            let probe = sorted(probe, orders[1 - self.build].clone(), half);
            Ok(self.merge(vec![build], vec![probe], &orders))
        })
    }

    /// The built side, if it fits.
    pub fn try_build(self, mut build: Stream) -> Result<Option<Arc<BuildSide>>> {
        let (held, is_whole) = self.hold(&mut build)?;
        is_whole.then(|| self.build_from(held, 0)).transpose()
    }

    /// `room` is as for [`KeyTable::with_room`](super::key_table::KeyTable::with_room).
    pub fn build_from(
        self,
        Held { batches, reserved }: Held,
        room: usize,
    ) -> Result<Arc<BuildSide>> {
        let batch = combine(&self.rule.sides[self.build], &batches)?;
        drop(batches);
        Ok(Arc::new(BuildSide::new(self.rule, self.build, batch, (reserved, room))?))
    }

    /// Reads a budget's worth, and says whether that was all.
    fn hold(self, build: &mut Stream) -> Result<(Held, bool)> {
        let (mut held, mut bytes) =
            (Held { batches: Vec::new(), reserved: self.budget.reserve() }, 0);
        for batch in build {
            bytes += built_bytes(held.batches.push_mut(batch?));
            if bytes > LARGEST_BUILD || !held.reserved.resize(bytes) {
                return Ok((held, false));
            }
        }
        Ok((held, true))
    }

    /// All of the join but [`BuildSide::leftovers`], in the order of `probe`.
    pub fn probe(self, built: Arc<BuildSide>, mut probe: Stream<'a>) -> Stream<'a> {
        let side = 1 - built.side();
        if built.batch().num_rows() == 0 {
            return match self.rule.drops_unmatched(side) {
                true => nothing(),
                false => mapped(probe, move |batch| {
                    self.rule.settle(side, &batch, iter::repeat_n(false, batch.num_rows()))
                }),
            };
        }
        in_turn(move || {
            let Some(batch) = probe.next().transpose()? else { return Ok(None) };
            let probe = Probe::new(self.rule, Arc::clone(&built), batch, true)?;
            Ok(Some(self.steps(probe, |_| {})))
        })
    }

    fn steps(self, mut probe: Probe<'a>, mut at_end: impl FnMut(&Probe) + 'a) -> Stream<'a> {
        let mut next = move || {
            while let Some(batch) = probe.step()? {
                self.budget.resources.check_cancelled()?;
                if batch.num_rows() > 0 {
                    return Ok(Some(batch));
                }
            }
            at_end(&probe);
            Ok(None)
        };
        Box::new(iter::from_fn(move || next().transpose()))
    }

    /// Reads the probing side once for each chunk of the other, and once more for its own rows.
    fn in_chunks(self, build: Stream<'a>, probe: Stream<'a>) -> Result<Stream<'a>> {
        let side = 1 - self.build;
        let stored = SpillBuffer::new(self.budget).store(coalesced(probe, BATCH_ROWS))?;
        let matched = Rc::new(RefCell::new(BooleanBufferBuilder::new(0)));
        let (mut build, again, flags): (Stream, _, _) =
            (Box::new(build.fuse()), stored.clone(), Rc::clone(&matched));
        let pairs = in_turn(move || {
            let (held, _) = self.hold(&mut build)?;
            if held.batches.is_empty() {
                return Ok(None);
            }
            let built = self.build_from(held, 0)?;
            let pairs = self.probe_chunk(Arc::clone(&built), again.clone().read(), flags.clone());
            Ok(Some(chained([pairs, lazily(move || built.leftovers(self.rule))])))
        });
        if self.rule.keeps(side) == Preserve::Nothing {
            return Ok(pairs);
        }
        let mut next_row = 0;
        let own = mapped(stored.read(), move |batch| {
            let rows = next_row..next_row + batch.num_rows();
            next_row = rows.end;
            let matched = matched.borrow();
            self.rule.settle(side, &batch, rows.map(|row| matched.get_bit(row)))
        });
        Ok(chained([pairs, own]))
    }

    fn probe_chunk(
        self,
        built: Arc<BuildSide>,
        mut probe: Stream<'a>,
        matched: Rc<RefCell<BooleanBufferBuilder>>,
    ) -> Stream<'a> {
        let mut next_row = 0;
        in_turn(move || {
            let Some(batch) = probe.next().transpose()? else { return Ok(None) };
            let (first_row, matched) = (next_row, Rc::clone(&matched));
            next_row += batch.num_rows();
            let record = move |probe: &Probe| {
                let mut matched = matched.borrow_mut();
                let rows = matched.len().max(first_row + probe.matched().len());
                matched.resize(rows);
                for (row, _) in probe.matched().iter().enumerate().filter(|(_, flag)| **flag) {
                    matched.set_bit(first_row + row, true);
                }
            };
            Ok(Some(self.steps(Probe::new(self.rule, Arc::clone(&built), batch, false)?, record)))
        })
    }
}

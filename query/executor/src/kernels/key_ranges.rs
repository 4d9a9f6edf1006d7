//! Cuts sorted runs into ranges of keys, so that a merge need not interleave rows.
//!
//! A range holds all the rows of a range of keys, as a slice of each run. It is about a batch of
//! each run, which stays in the cache, unless it holds one key alone. Then it can be of any size.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::iter::{self, Fuse};
use std::rc::Rc;

use arrow::array::{ArrayRef, RecordBatch};
use skep_layout::Direction;
use skep_layout::order::RowComparator;
use skep_storage::runs::{Order, batch_bytes};

use super::batch::pick;
use super::stream::{Budget, Stream, fewer_runs};
use crate::Result;

/// Each run is read this far ahead, so that no range is uselessly small.
const LOOKAHEAD_ROWS: usize = if cfg!(test) { 4 } else { 2048 };

const LOOKAHEAD_BYTES: usize = 512 << 10;

/// One row of the sort columns.
type SortValue = Vec<ArrayRef>;

/// Where a range ends. It starts where the one before ended.
#[derive(Clone)]
pub enum Edge {
    Before(SortValue),
    /// Always follows `Before` the same key, so the range holds this key alone.
    Through(SortValue),
    End,
}

impl Edge {
    /// Only a range of one key can outgrow what was read ahead.
    pub fn is_one_key(&self) -> bool {
        matches!(self, Self::Through(_))
    }
}

pub struct KeyRanges<'a> {
    runs: Rc<RefCell<RunCursors<'a>>>,
    next: Next,
}

enum Next {
    Unknown,
    Through(SortValue),
    None,
}

struct RunCursors<'a> {
    unopened: Vec<Stream<'a>>,
    cursors: Vec<Cursor<'a>>,
    order: Order,
    columns: Vec<usize>,
    directions: Vec<Direction>,
    budget: Budget<'a>,
}

struct Cursor<'a> {
    ahead: VecDeque<RecordBatch>,
    rest: Fuse<Stream<'a>>,
}

impl<'a> KeyRanges<'a> {
    pub fn new(runs: Vec<Stream<'a>>, order: &Order, budget: Budget<'a>) -> Self {
        let (columns, directions) =
            order.keys().iter().map(|key| (key.column, key.direction)).unzip();
        let (cursors, order) = (Vec::new(), order.clone());
        let runs = RunCursors { unopened: runs, cursors, order, columns, directions, budget };
        Self { runs: Rc::new(RefCell::new(runs)), next: Next::Unknown }
    }

    /// The end of the next range. The one before must have been read whole.
    pub fn next_edge(&mut self) -> Result<Option<Edge>> {
        match std::mem::replace(&mut self.next, Next::Unknown) {
            Next::Through(key) => return Ok(Some(Edge::Through(key))),
            Next::None => {
                self.next = Next::None;
                return Ok(None);
            }
            Next::Unknown => {}
        }
        let mut runs = self.runs.borrow_mut();
        runs.open()?;
        let Some((least, is_alone)) = runs.least_last_key()? else {
            self.next = Next::None;
            return Ok(Some(Edge::End));
        };
        if is_alone {
            self.next = Next::Through(least.clone());
        }
        Ok(Some(Edge::Before(least)))
    }

    /// The rows up to `edge`, which may be that of another side's range.
    pub fn until(&self, edge: &Edge) -> Stream<'a> {
        let (runs, edge, mut run) = (Rc::clone(&self.runs), edge.clone(), 0);
        Box::new(iter::from_fn(move || runs.borrow_mut().take(&mut run, &edge).transpose()))
    }
}

impl RunCursors<'_> {
    fn open(&mut self) -> Result<()> {
        if !self.unopened.is_empty() {
            let runs = fewer_runs(std::mem::take(&mut self.unopened), &self.order, self.budget)?;
            let cursor = |run| Cursor { ahead: VecDeque::new(), rest: Iterator::fuse(run) };
            self.cursors = runs.into_iter().map(cursor).collect();
        }
        Ok(())
    }

    /// The least key of which some run may hold more rows than have been read, and whether that
    /// run has read no other.
    fn least_last_key(&mut self) -> Result<Option<(SortValue, bool)>> {
        let key_at = |batch: &RecordBatch, row| pick(&batch.slice(row, 1), &self.columns);
        let compare = |a: &SortValue, b: &SortValue| {
            RowComparator::new(a, b, &self.directions).map(|rows| rows.compare(0, 0))
        };
        let mut least: Option<(SortValue, &RecordBatch)> = None;
        for cursor in &mut self.cursors {
            let has_more = cursor.read_ahead(LOOKAHEAD_ROWS)?;
            if has_more && let Some((front, back)) = cursor.ahead.front().zip(cursor.ahead.back()) {
                let last = key_at(back, back.num_rows() - 1);
                if least
                    .as_ref()
                    .map_or(Ok(true), |(key, _)| compare(&last, key).map(|o| o.is_lt()))?
                {
                    least = Some((last, front));
                }
            }
        }
        let Some((last, front)) = least else { return Ok(None) };
        let is_alone = compare(&key_at(front, 0), &last)?.is_eq();
        Ok(Some((last, is_alone)))
    }

    /// The next rows up to `edge`, from run number `run` on.
    fn take(&mut self, run: &mut usize, edge: &Edge) -> Result<Option<RecordBatch>> {
        self.open()?;
        while let Some(cursor) = self.cursors.get_mut(*run) {
            cursor.read_ahead(1)?;
            let Some(batch) = cursor.ahead.pop_front() else {
                *run += 1;
                continue;
            };
            let within = rows_within(&batch, edge, &self.columns, &self.directions)?;
            if within < batch.num_rows() {
                cursor.ahead.push_front(batch.slice(within, batch.num_rows() - within));
                *run += 1;
            }
            if within > 0 {
                return Ok(Some(batch.slice(0, within)));
            }
        }
        Ok(None)
    }
}

fn rows_within(
    batch: &RecordBatch,
    edge: &Edge,
    columns: &[usize],
    directions: &[Direction],
) -> Result<usize> {
    let (Edge::Before(key) | Edge::Through(key)) = edge else { return Ok(batch.num_rows()) };
    let rows = RowComparator::new(&pick(batch, columns), key, directions)?;
    let (mut low, mut high) = (0, batch.num_rows());
    while low < high {
        let middle = low.midpoint(high);
        let order = rows.compare(middle, 0);
        if order.is_lt() || (order.is_eq() && edge.is_one_key()) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    Ok(low)
}

impl Cursor<'_> {
    /// False if the run ended first.
    fn read_ahead(&mut self, rows: usize) -> Result<bool> {
        let mut held: usize = self.ahead.iter().map(RecordBatch::num_rows).sum();
        while held < rows
            && (held < 2 || self.ahead.iter().map(batch_bytes).sum::<usize>() < LOOKAHEAD_BYTES)
        {
            let Some(batch) = self.rest.next().transpose()? else { return Ok(false) };
            held += batch.num_rows();
            if batch.num_rows() > 0 {
                self.ahead.push_back(batch);
            }
        }
        Ok(true)
    }
}

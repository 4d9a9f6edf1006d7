//! Chosen rows of a column, from a decoder that can only read on or skip ahead.

use arrow::array::{ArrayRef, BooleanArray, BooleanBufferBuilder};
use arrow::compute::filter;

use super::columnar::Decoder;
use super::fault::{Fault, Outcome};
use super::row_set::{RowSet, Walk};

/// Fewer unwanted rows than this are cheaper to decode and drop than to skip.
const SHORTEST_SKIP: u64 = 128;

pub trait Cursor: Send {
    /// At least one row and at most `rows`.
    fn read(&mut self, rows: usize) -> Outcome<ArrayRef>;

    fn skip(&mut self, rows: u64) -> Outcome<()>;
}

pub struct Selected<C> {
    cursor: C,
    row: u64,
    wanted: Walk,
}

impl<C: Cursor> Selected<C> {
    pub fn new(cursor: C, rows: &RowSet) -> Self {
        Self { cursor, row: 0, wanted: Walk::new(rows) }
    }

    /// Which rows are wanted of a stretch that starts here and has no long gap.
    fn next_stretch(&mut self, mut most_wanted: usize, longest: usize) -> BooleanArray {
        let mut mask = BooleanBufferBuilder::new(0);
        let gap = |mask: &BooleanBufferBuilder, next: u64| next - self.row - mask.len() as u64;
        while mask.len() < longest
            && self.wanted.next_row().is_some_and(|next| gap(&mask, next) < SHORTEST_SKIP)
            && let Some(run) = self.wanted.run(most_wanted)
        {
            let count = (run.end - run.start) as usize;
            mask.append_n(gap(&mask, run.start) as usize, false);
            mask.append_n(count, true);
            most_wanted -= count;
        }
        BooleanArray::new(mask.finish(), None)
    }
}

impl<C: Cursor> Decoder for Selected<C> {
    fn read(&mut self, rows: usize) -> Outcome<Vec<ArrayRef>> {
        let (mut parts, mut left) = (Vec::new(), rows);
        while left > 0 {
            let first = self.wanted.next_row().ok_or_else(Fault::cut_short)?;
            if first > self.row {
                self.cursor.skip(first - self.row)?;
                self.row = first;
            }
            let mask = self.next_stretch(left, rows);
            let (wanted, mut done) = (mask.true_count(), 0);
            while done < mask.len() {
                let part = self.cursor.read(mask.len() - done)?;
                let kept = mask.slice(done, part.len());
                done += part.len();
                parts.push(if wanted == mask.len() { part } else { filter(&part, &kept)? });
            }
            self.row += done as u64;
            left -= wanted;
        }
        Ok(parts)
    }
}

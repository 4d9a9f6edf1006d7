//! Chosen rows of a column, from a decoder that can only read on or skip ahead.

use std::borrow::Cow;

use arrow::array::{ArrayRef, BooleanArray, BooleanBufferBuilder, UInt32Array};
use arrow::compute::{filter, take};

use super::columnar::{Decoder, pick};
use super::fault::{Fault, Outcome};
use super::row_set::{RowSet, Walk};

/// Fewer unwanted rows than this are cheaper to decode and drop than to skip.
const SHORTEST_SKIP: u64 = 128;

pub trait Cursor: Send {
    /// At least one row and at most `rows`.
    fn read(&mut self, rows: usize) -> Outcome<ArrayRef>;

    fn skip(&mut self, rows: u64) -> Outcome<()>;

    /// Passes as many rows as [`Self::read`] would give, and gives that count with those at `places`.
    fn read_at(&mut self, rows: usize, places: &[u32]) -> Outcome<(usize, ArrayRef)> {
        let all = self.read(rows)?;
        let places = places.iter().copied().take_while(|place| (*place as usize) < all.len());
        Ok((all.len(), take(&all, &UInt32Array::from_iter_values(places), None)?))
    }

    /// As [`Decoder::rows_within`].
    fn rows_within(&mut self, _bytes: usize) -> Outcome<Option<usize>> {
        Ok(None)
    }
}

pub struct Selected<C> {
    cursor: C,
    row: u64,
    wanted: Walk,
    has_gaps: bool,
}

impl<C: Cursor> Selected<C> {
    pub fn new(cursor: C, rows: &RowSet) -> Self {
        Self { cursor, row: 0, wanted: Walk::new(rows), has_gaps: rows.ranges().len() > 1 }
    }

    fn move_to(&mut self, row: u64) -> Outcome<()> {
        let behind = row - std::mem::replace(&mut self.row, row);
        if behind > 0 { self.cursor.skip(behind) } else { Ok(()) }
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
            self.move_to(first)?;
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

    fn read_at(&mut self, rows: usize, places: &[u32]) -> Outcome<Vec<ArrayRef>> {
        if places.is_empty() {
            // The cursor catches up when it must, and may then pass whole pages by.
            let mut left = rows;
            while let Some(run) = self.wanted.run(left) {
                left -= (run.end - run.start) as usize;
            }
            return Ok(Vec::new());
        } else if self.has_gaps {
            return pick(self.read(rows)?, places);
        }
        let run = self.wanted.run(rows).ok_or_else(Fault::cut_short)?;
        self.move_to(run.start)?;
        let (mut parts, mut places) = (Vec::new(), Cow::Borrowed(places));
        while !places.is_empty() {
            let (passed, part) = self.cursor.read_at((run.end - self.row) as usize, &places)?;
            self.row += passed as u64;
            places = places[part.len()..].iter().map(|place| place - passed as u32).collect();
            parts.push(part);
        }
        Ok(parts)
    }

    fn rows_within(&mut self, bytes: usize) -> Outcome<Option<usize>> {
        self.move_to(self.wanted.next_row().ok_or_else(Fault::cut_short)?)?;
        self.cursor.rows_within(bytes)
    }
}

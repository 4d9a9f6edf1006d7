//! A batch whose columns are decoded as they are asked for, and only in the rows that are.

use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array, UInt64Array};
use arrow::compute::take;

use super::{Piece, Pieces, Seen};
use crate::Result;
use crate::format::counting::CountingReader;

pub struct LazyBatch<'a> {
    piece: Piece,
    is_read: Vec<bool>,
    pieces: &'a mut dyn Pieces,
    seen: &'a mut Seen,
    counting: &'a CountingReader,
}

impl<'a> LazyBatch<'a> {
    pub(super) fn new(
        piece: Piece,
        columns: usize,
        pieces: &'a mut dyn Pieces,
        seen: &'a mut Seen,
        counting: &'a CountingReader,
    ) -> Self {
        Self { is_read: vec![!piece.arrays.is_empty(); columns], piece, pieces, seen, counting }
    }

    pub fn rows(&self) -> usize {
        self.piece.rows
    }

    /// One of the scan's columns, in all rows or in these ascending ones. Each can be had once.
    pub fn column(&mut self, at: usize, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        if let Some(whole) = self.piece.arrays.get(at) {
            return chosen(whole.clone(), rows);
        }
        self.is_read[at] = true;
        self.counting.decode(|| {
            self.pieces.column(at, self.piece.rows, rows.map(|rows| &rows.values()[..]), self.seen)
        })
    }

    /// If the scan has [`row_numbers`](super::Scan::row_numbers).
    pub fn numbers(&self, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
        chosen(Arc::new(UInt64Array::from(self.piece.numbers.clone().unwrap_or_default())), rows)
    }

    pub(super) fn finish(self) -> Result<()> {
        for at in 0..self.is_read.len() {
            if !self.is_read[at] {
                self.counting
                    .decode(|| self.pieces.column(at, self.piece.rows, Some(&[]), self.seen))?;
            }
        }
        Ok(())
    }
}

fn chosen(whole: ArrayRef, rows: Option<&UInt32Array>) -> Result<ArrayRef> {
    Ok(match rows {
        Some(rows) => take(&whole, rows, None)?,
        None => whole,
    })
}

//! The new rows of a write, by cell: in this process, or in the runs that executors have packed.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::UInt32Type;
use serde::{Deserialize, Serialize};
use skep_storage::runs::{Extent, PackedRun, Scattered};

use crate::Result;

pub(crate) enum NewRows {
    Here(Scattered),
    Packed(PackedRows),
}

#[derive(Default)]
pub(crate) struct PackedRows {
    runs: Vec<PackedRun>,
    /// For each cell, the runs that have rows of it, each with its own number for the cell.
    cells: Vec<Vec<(usize, u32)>>,
}

/// Rows of neighbouring cells from one run, and what to add to its numbers for them.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Piece(Extent, i64);

impl NewRows {
    pub fn rows(&self, cells: Range<u32>) -> u64 {
        match self {
            Self::Here(rows) => rows.rows(cells),
            Self::Packed(packed) => packed.sizes(cells).map(|(rows, _)| rows).sum(),
        }
    }

    /// About how much memory they take.
    pub fn bytes(&self, cells: Range<u32>) -> u64 {
        match self {
            Self::Here(rows) => rows.bytes(cells),
            Self::Packed(packed) => packed.sizes(cells).map(|(_, bytes)| bytes).sum(),
        }
    }
}

impl PackedRows {
    /// `cells` gives the write's cell for each part of the run. Runs come in the order of the input.
    pub fn add(&mut self, run: PackedRun, cells: impl Iterator<Item = u32>) {
        for (part, cell) in (0..).zip(cells).filter(|(part, _)| run.size(*part).0 > 0) {
            self.cells.resize(self.cells.len().max(cell as usize + 1), Vec::new());
            self.cells[cell as usize].push((self.runs.len(), part));
        }
        self.runs.push(run);
    }

    /// In the order of the input.
    pub fn pieces(&self, cells: Range<u32>) -> Vec<Piece> {
        let mut parts: Vec<_> = self
            .parts(cells)
            .map(|(cell, run, part)| (run, i64::from(cell) - i64::from(part), part))
            .collect();
        parts.sort_unstable();
        let piece = |parts: &[(usize, i64, u32)]| {
            let ((run, shift, first), (.., last)) = (parts[0], parts[parts.len() - 1]);
            Some(Piece(self.runs[run].extent(first..last + 1)?, shift))
        };
        parts.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).filter_map(piece).collect()
    }

    fn parts(&self, cells: Range<u32>) -> impl Iterator<Item = (u32, usize, u32)> {
        cells.flat_map(|cell| {
            self.cells
                .get(cell as usize)
                .into_iter()
                .flatten()
                .map(move |(run, part)| (cell, *run, *part))
        })
    }

    fn sizes(&self, cells: Range<u32>) -> impl Iterator<Item = (u64, u64)> {
        self.parts(cells).map(|(_, run, part)| self.runs[run].size(part))
    }
}

impl Piece {
    /// For a run that has the write's own numbers.
    pub fn of(extent: Extent) -> Self {
        Self(extent, 0)
    }

    /// Each row with its cell as a last column.
    pub fn read(&self) -> impl Iterator<Item = Result<RecordBatch>> + use<> {
        let shift = self.1;
        self.0.read().map(move |batch| {
            let (schema, mut columns, _) = batch?.into_parts();
            if let Some(cells) = columns.last_mut().filter(|_| shift != 0) {
                *cells = Arc::new(
                    cells
                        .as_primitive::<UInt32Type>()
                        .unary::<_, UInt32Type>(|cell| (i64::from(cell) + shift) as u32),
                );
            }
            Ok(RecordBatch::try_new(schema, columns)?)
        })
    }
}

//! What a load may do to its rows between reading and storing them.

use arrow::array::RecordBatch;

use crate::Result;

/// What becomes of a row of the input.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Stored,
    Skipped,
    /// Its key is to leave the table.
    Tombstone,
}

/// Turns rows with a target's columns into rows of the table.
pub trait Shaper: Sync {
    fn shape(&self, rows: &RecordBatch) -> Result<Shaped>;

    /// Whether a bad value in this column of the target makes a row with this fate bad.
    fn checks(&self, fate: Fate, column: usize) -> bool;

    /// Whether even a file of tombstones must have this column.
    fn requires(&self, column: usize) -> bool;
}

/// As many rows as were given.
pub struct Shaped {
    pub batch: RecordBatch,
    pub fates: Vec<Fate>,
    /// The bad rows, each with its cause.
    pub faults: Vec<(usize, String)>,
}

//! The rows that a write drops, at one bit a row.

use arrow::array::{BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use skep_storage::Location;

use super::suspects::StoredFile;
use crate::Result;
use crate::intake::Arrived;
use crate::rows::NewRows;

#[derive(Default)]
pub(crate) struct Dropped {
    /// By the number that the key enforcer gave them.
    pub new: RowBits,
    /// Or on a cluster, for each cell, by their origins.
    pub origins: HashMap<u32, Vec<u64>>,
    /// How many of those were in each cell.
    pub by_cell: HashMap<u32, u64>,
    /// By their place in the file.
    pub stored: HashMap<Location, RowBits>,
    /// How many of those gave way to a tombstone.
    pub deleted: u64,
}

/// Rows that have given way to others, each as its home and its number.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Losers {
    pub new: Vec<(u32, u64)>,
    pub stored: Vec<(u32, u64)>,
    pub deleted: u64,
}

impl Dropped {
    /// `files` are the homes of stored rows.
    pub(super) fn add(&mut self, losers: Losers, arrived: &Arrived, files: &[StoredFile]) {
        self.deleted += losers.deleted;
        for rows in losers.stored.chunk_by(|a, b| a.0 == b.0) {
            let location = &files[rows[0].0 as usize].1.location;
            if !self.stored.contains_key(location) {
                self.stored.insert(location.clone(), RowBits::default());
            }
            let Some(bits) = self.stored.get_mut(location) else { continue };
            rows.iter().for_each(|(_, number)| _ = bits.insert(*number));
        }
        for (cell, number) in losers.new {
            match arrived.rows {
                NewRows::Here(_) => _ = self.new.insert(number),
                NewRows::Packed(_) => self.origins.entry(cell).or_default().push(number),
            }
            *self.by_cell.entry(cell).or_default() += 1;
        }
    }
}

/// A set of row numbers.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RowBits {
    words: Vec<u64>,
    count: u64,
}

impl RowBits {
    /// False if the row was there already.
    pub fn insert(&mut self, row: u64) -> bool {
        let word = (row / 64) as usize;
        if word >= self.words.len() {
            self.words.resize(word + 1, 0);
        }
        let is_new = self.words[word] >> (row % 64) & 1 == 0;
        self.words[word] |= 1 << (row % 64);
        self.count += u64::from(is_new);
        is_new
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    /// `batch`, whose rows have these numbers, without the rows of this set.
    pub(crate) fn remove_from(
        &self,
        batch: RecordBatch,
        numbers: impl Iterator<Item = u64>,
    ) -> Result<RecordBatch> {
        if self.count == 0 {
            return Ok(batch);
        }
        let stays = |row: u64| {
            self.words.get((row / 64) as usize).is_none_or(|word| word >> (row % 64) & 1 == 0)
        };
        Ok(filter_record_batch(&batch, &BooleanArray::new(numbers.map(stays).collect(), None))?)
    }
}

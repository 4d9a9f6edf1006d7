//! What is known of the keys of one data file, beside their hashes.

use arrow::buffer::NullBuffer;
use serde::{Deserialize, Serialize};

use super::span::Span;

/// More than any file holds, and few enough that counts can be added up.
const MOST_ROWS: u64 = 1 << 48;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// 0 for a file that broke off, which has no row count either.
    pub id: u64,
    pub rows: u64,
    pub nulls: Nulls,
    pub span: Span,
    pub hashes: u64,
}

impl Summary {
    /// Its words in a directory. Each format has its own way to count the hashes.
    pub fn words(&self) -> [u64; 6] {
        let Self { id, rows, nulls, span, .. } = *self;
        [id, rows, nulls.count, nulls.first, span.least as u64, span.greatest as u64]
    }

    pub fn from_words([id, rows, count, first, least, greatest]: [u64; 6], hashes: u64) -> Self {
        let span = Span { least: least as i64, greatest: greatest as i64 };
        Self { id, rows, nulls: Nulls { count, first }, span, hashes }
    }

    /// A row gives one hash or one NULL at most.
    pub fn adds_up(&self) -> bool {
        let Self { id, rows, nulls, hashes, .. } = *self;
        let is_counted = rows.checked_sub(nulls.count) >= Some(hashes);
        id == 0 || (rows <= MOST_ROWS && is_counted && nulls.first <= rows)
    }
}

/// The rows of one file that have a NULL in their key.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Nulls {
    pub count: u64,
    pub first: u64,
}

impl Nulls {
    /// Together with those of `later` rows.
    pub fn then(self, later: Self) -> Self {
        let first = if self.count > 0 { self.first } else { later.first };
        Self { count: self.count + later.count, first }
    }

    pub fn add(&mut self, first_row: u64, whole: &NullBuffer) {
        if self.count == 0 {
            self.first = first_row + whole.iter().take_while(|&is_whole| is_whole).count() as u64;
        }
        self.count += whole.null_count() as u64;
    }
}

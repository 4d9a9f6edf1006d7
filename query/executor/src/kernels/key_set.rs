//! The distinct keys of one side of a join, by which the other side is pruned.

use std::ops::Bound::Included;
use std::slice;

use arrow::array::{Array, ArrayRef, UInt32Array, new_empty_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{concat, take};
use arrow::datatypes::DataType;
use itertools::Itertools;
use skep_layout::order::RowComparator;
use skep_layout::{Direction, Value};
use skep_storage::format::Test;

use super::key_table::{ABSENT, KeyTable, first_rows};
use super::words::{bounds_of, is_one_word, words};
use crate::Result;

/// More keys are tested against statistics by their range alone.
const LONGEST_LIST: usize = 4096;

/// A bitmap of this many bits stays in the cache, however few of them are set.
const CACHED_BITS: u64 = 1 << 23;

pub struct KeySet {
    members: Members,
    /// Each key at least once.
    values: ArrayRef,
}

enum Members {
    /// A bit for each word from `first` on, and then one that is not set.
    Bitmap {
        first: u64,
        bits: Vec<u64>,
        has_null: bool,
    },
    Table(KeyTable),
}

/// Gathers keys, and holds each once.
pub struct DistinctKeys {
    table: KeyTable,
    values: Vec<ArrayRef>,
}

impl DistinctKeys {
    pub fn new(data_type: &DataType) -> Result<Self> {
        Ok(Self { table: KeyTable::new([data_type], 0)?, values: vec![new_empty_array(data_type)] })
    }

    pub fn add(&mut self, keys: &ArrayRef) -> Result<()> {
        let known = self.table.len();
        let numbers = self.table.intern(slice::from_ref(keys))?;
        if self.table.len() > known {
            self.values.push(take(keys, &UInt32Array::from(first_rows(&numbers, known)), None)?);
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        2 * self.table.bytes()
    }

    pub fn finish(self) -> Result<KeySet> {
        KeySet::of(concat(&self.values.iter().map(AsRef::as_ref).collect_vec())?)
    }
}

impl KeySet {
    pub fn of(values: ArrayRef) -> Result<Self> {
        let nulls = values.logical_nulls();
        if let Some(words) = is_one_word(values.data_type()).then(|| words(&values))
            && let (least, most) = bounds_of(&words, nulls.as_ref())
            && most.abs_diff(least) < CACHED_BITS.max(64 * words.len() as u64)
        {
            let (first, mut bits) = (least as u64, vec![0; most.abs_diff(least) as usize / 64 + 2]);
            for row in (0..words.len())
                .filter(|row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row)))
            {
                let bit = words[row].wrapping_sub(first);
                bits[bit as usize / 64] |= 1 << (bit % 64);
            }
            let has_null = values.logical_null_count() > 0;
            return Ok(Self { members: Members::Bitmap { first, bits, has_null }, values });
        }
        let mut table = KeyTable::new([values.data_type()], 0)?;
        let rows = UInt32Array::from(first_rows(&table.intern(slice::from_ref(&values))?, 0));
        Ok(Self { members: Members::Table(table), values: take(&values, &rows, None)? })
    }

    pub fn contains(&self, keys: &ArrayRef) -> Result<BooleanBuffer> {
        Ok(match &self.members {
            Members::Table(table) => {
                let numbers = table.find(slice::from_ref(keys))?;
                BooleanBuffer::collect_bool(numbers.len(), |row| numbers[row] != ABSENT)
            }
            Members::Bitmap { first, bits, has_null } => {
                let (words, last) = (&words(keys)[..], bits.len() - 1);
                let is_set = BooleanBuffer::collect_bool(words.len(), |row| {
                    let bit = words[row].wrapping_sub(*first);
                    bits[last.min((bit / 64) as usize)] >> (bit % 64) & 1 == 1
                });
                match keys.logical_nulls() {
                    Some(nulls) if *has_null => &is_set | &!nulls.inner(),
                    Some(nulls) => &is_set & nulls.inner(),
                    None => is_set,
                }
            }
        })
    }

    /// A test that every key passes, NULL among them.
    pub fn as_test(&self) -> Result<Option<Test>> {
        let keys = &self.values;
        if keys.is_empty() {
            return Ok(Some(Test::In(Vec::new())));
        }
        if keys.data_type().is_floating() || keys.data_type().is_nested() {
            return Ok(None);
        }
        let value = |row| Value::from_arrow(keys, row);
        if keys.len() <= LONGEST_LIST {
            return Ok((0..keys.len()).map(value).unique().collect::<Option<_>>().map(Test::In));
        }
        let rows = RowComparator::new(
            slice::from_ref(keys),
            slice::from_ref(keys),
            &[Direction::Ascending],
        )?;
        let ends = (0..keys.len()).minmax_by(|a, b| rows.compare(*a, *b)).into_option();
        Ok(match ends.and_then(|(least, most)| value(least).zip(value(most))) {
            Some((least, most)) if !least.is_null() => {
                Some(Test::Range(Included(least), Included(most)))
            }
            _ => None,
        })
    }
}

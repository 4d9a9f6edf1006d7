//! The keys that a foreign key refers to, in a hash table that every thread looks its rows up in.
//!
//! It is far larger than the cache. A slot leads straight to a key's bytes, and both are fetched ahead.

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, Rows, SortField};
use skep_layout::simd::{are_equal, prefetch};

use crate::Result;

/// A slot has some of the hash above these bits, and in them where its key starts.
const START_BITS: u64 = (1 << 40) - 1;
const EMPTY: u64 = 0;
const AHEAD: usize = 16;

pub(super) struct ParentKeys {
    converter: RowConverter,
    slots: Vec<u64>,
    /// Each key after its length, so that none starts at 0.
    bytes: Vec<u8>,
}

/// A lone text is its own encoding.
enum Encoded<'a> {
    Text(&'a StringArray),
    Rows(Rows),
}

impl Encoded<'_> {
    #[inline(always)]
    fn get(&self, row: usize) -> &[u8] {
        match self {
            Self::Text(texts) => texts.value(row).as_bytes(),
            Self::Rows(rows) => rows.row(row).data(),
        }
    }
}

impl ParentKeys {
    /// For at most `count` keys.
    pub fn new(types: impl Iterator<Item = DataType>, count: usize) -> Result<Self> {
        Ok(Self {
            converter: RowConverter::new(types.map(SortField::new).collect())?,
            slots: vec![EMPTY; (2 * count + 1).next_power_of_two()],
            bytes: Vec::new(),
        })
    }

    pub fn add(&mut self, keys: &[ArrayRef], hashes: &[u64]) -> Result<()> {
        let keys = self.encode(keys)?;
        for (row, hash) in hashes.iter().enumerate() {
            self.fetch_slot(hashes.get(row + AHEAD));
            let key = keys.get(row);
            if let Err(empty) = self.search(*hash, |start| are_equal(self.key_at(start), key)) {
                self.bytes.extend_from_slice(&(key.len() as u32).to_le_bytes());
                self.slots[empty] = hash & !START_BITS | self.bytes.len() as u64;
                self.bytes.extend_from_slice(key);
            }
        }
        Ok(())
    }

    /// The rows whose keys are not here.
    pub fn lacking(&self, keys: &[ArrayRef], hashes: &[u64]) -> Result<Vec<usize>> {
        let (keys, mut likely) = (self.encode(keys)?, vec![None; hashes.len()]);
        for (row, (hash, start)) in hashes.iter().zip(&mut likely).enumerate() {
            self.fetch_slot(hashes.get(row + AHEAD));
            *start = self.search(*hash, |_| true).ok();
        }
        let lacks = |row: &usize| {
            if let Some(Some(start)) = likely.get(row + AHEAD) {
                prefetch(&self.bytes[start - 4]);
                self.bytes.get(start + 24).into_iter().for_each(prefetch);
            }
            let is_it = |start| are_equal(self.key_at(start), keys.get(*row));
            likely[*row]
                .is_none_or(|start| !is_it(start) && self.search(hashes[*row], is_it).is_err())
        };
        Ok((0..hashes.len()).filter(lacks).collect())
    }

    fn encode<'a>(&self, keys: &'a [ArrayRef]) -> Result<Encoded<'a>> {
        Ok(match keys {
            [only] if let Some(texts) = only.as_string_opt() => Encoded::Text(texts),
            _ => Encoded::Rows(self.converter.convert_columns(keys)?),
        })
    }

    #[inline(always)]
    fn fetch_slot(&self, hash: Option<&u64>) {
        if let Some(hash) = hash {
            prefetch(&self.slots[*hash as usize & (self.slots.len() - 1)]);
        }
    }

    /// Where the first key with this hash starts that `is_it` takes, or else the empty slot after them.
    #[inline(always)]
    fn search(&self, hash: u64, is_it: impl Fn(usize) -> bool) -> Result<usize, usize> {
        let mask = self.slots.len() - 1;
        let mut slot = hash as usize & mask;
        while self.slots[slot] != EMPTY {
            let start = (self.slots[slot] & START_BITS) as usize;
            if (self.slots[slot] ^ hash) & !START_BITS == 0 && is_it(start) {
                return Ok(start);
            }
            slot = (slot + 1) & mask;
        }
        Err(slot)
    }

    #[inline(always)]
    fn key_at(&self, start: usize) -> &[u8] {
        let (before, key) = self.bytes.split_at(start);
        &key[..before.last_chunk().map_or(0, |length| u32::from_le_bytes(*length)) as usize]
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use itertools::Itertools;

    use super::*;

    /// The hashes are so poor that most keys share one with another.
    #[test]
    fn the_rows_that_lack_a_parent_are_those_that_a_list_lacks() {
        let mut random = fastrand::Rng::with_seed(1);
        for (columns, count) in itertools::iproduct!(1..=2, [0, 1, 30, 200]) {
            let mut draw = |count| (0..count).map(|_| random.usize(..90)).collect_vec();
            let (parents, children) = (draw(count), draw(300));
            let keys = |numbers: &[usize]| {
                let texts = StringArray::from_iter_values(numbers.iter().map(|n| "x".repeat(*n)));
                vec![Arc::new(texts) as ArrayRef; columns]
            };
            let hashes = |numbers: &[usize]| numbers.iter().map(|n| *n as u64 % 7).collect_vec();
            let types = std::iter::repeat_n(DataType::Utf8, columns);
            let mut known = ParentKeys::new(types, count).unwrap();
            known.add(&keys(&parents), &hashes(&parents)).unwrap();
            let plain = children.iter().positions(|child| !parents.contains(child)).collect_vec();
            assert_eq!(known.lacking(&keys(&children), &hashes(&children)).unwrap(), plain);
        }
    }
}

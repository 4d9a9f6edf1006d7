//! The keys that a foreign key refers to, in a hash table that every thread looks its rows up in.
//!
//! It is far larger than the cache. A bucket is one cache line and leads straight to a key's bytes,
//! and both are fetched ahead.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::DataType;
use arrow::row::{RowConverter, SortField};
use skep_layout::simd::{are_equal, prefetch, vectorised};

use crate::Result;

const SLOTS: usize = 8;
/// Few buckets then overflow into the next.
const KEYS_PER_BUCKET: usize = 5;
const AHEAD: usize = 16;

pub(super) struct ParentKeys {
    converter: RowConverter,
    buckets: Vec<Bucket>,
    /// Each key after its length, so that none starts at 0.
    bytes: Vec<u8>,
}

/// Its slots fill from the first.
#[derive(Clone, Default)]
#[repr(align(64))]
struct Bucket {
    /// Some of each key's hash, and never 0.
    tags: [u32; SLOTS],
    starts: [u32; SLOTS],
}

impl Bucket {
    #[inline(always)]
    fn first_with(&self, tag: u32) -> Option<usize> {
        let all = (0..SLOTS).fold(0, |all, slot| all | u32::from(self.tags[slot] == tag) << slot);
        (all != 0).then_some(all.trailing_zeros() as usize % SLOTS)
    }
}

fn tag(hash: u64) -> u32 {
    (hash >> 32) as u32 | 1
}

impl ParentKeys {
    /// The most that the keys may take as columns. Encoded, they are still within reach of a slot.
    pub const MOST_BYTES: usize = 1 << 28;

    /// For at most `count` keys.
    pub fn new(types: impl Iterator<Item = DataType>, count: usize) -> Result<Self> {
        Ok(Self {
            converter: RowConverter::new(types.map(SortField::new).collect())?,
            buckets: vec![Bucket::default(); count / KEYS_PER_BUCKET + 1],
            bytes: Vec::new(),
        })
    }

    /// A lone text is its own encoding.
    pub fn add(&mut self, keys: &[ArrayRef], hashes: &[u64]) -> Result<()> {
        match keys {
            [only] if let Some(texts) = only.as_string_opt::<i32>() => {
                self.add_encoded(hashes, |row| texts.value(row).as_bytes())
            }
            _ => {
                let rows = self.converter.convert_columns(keys)?;
                self.add_encoded(hashes, |row| rows.row(row).data())
            }
        }
        Ok(())
    }

    /// The rows whose keys are not here.
    pub fn lacking(&self, keys: &[ArrayRef], hashes: &[u64]) -> Result<Vec<usize>> {
        Ok(match keys {
            [only] if let Some(texts) = only.as_string_opt::<i32>() => {
                self.lacking_encoded(hashes, |row| texts.value(row).as_bytes())
            }
            _ => {
                let rows = self.converter.convert_columns(keys)?;
                self.lacking_encoded(hashes, |row| rows.row(row).data())
            }
        })
    }

    fn add_encoded<'a>(&mut self, hashes: &[u64], key: impl Fn(usize) -> &'a [u8]) {
        for (row, hash) in hashes.iter().enumerate() {
            self.fetch_bucket(hashes.get(row + AHEAD));
            if let Err((bucket, slot)) = self.search(*hash, key(row)) {
                self.bytes.extend_from_slice(&(key(row).len() as u32).to_le_bytes());
                let Bucket { tags, starts } = &mut self.buckets[bucket];
                (tags[slot], starts[slot]) = (tag(*hash), self.bytes.len() as u32);
                self.bytes.extend_from_slice(key(row));
            }
        }
    }

    fn lacking_encoded<'a>(&self, hashes: &[u64], key: impl Fn(usize) -> &'a [u8]) -> Vec<usize> {
        let (mut likely, mut lacking) = (vec![0; hashes.len()], Vec::new());
        vectorised(
            #[inline(always)]
            || {
                // A row's bucket is fetched, then the key that it likely has, and then they are compared.
                for step in 0..hashes.len() + AHEAD {
                    self.fetch_bucket(hashes.get(step + AHEAD));
                    if let Some(hash) = hashes.get(step) {
                        let bucket = &self.buckets[self.home(*hash)];
                        if let Some(slot) = bucket.first_with(tag(*hash)) {
                            likely[step] = bucket.starts[slot] as usize;
                            prefetch(&self.bytes[likely[step] - 4]);
                            self.bytes
                                .get(likely[step] + key(step).len())
                                .into_iter()
                                .for_each(prefetch);
                        }
                    }
                    if let Some(row) = step.checked_sub(AHEAD)
                        && !(likely[row] > 0 && are_equal(self.key_at(likely[row]), key(row)))
                        && self.search(hashes[row], key(row)).is_err()
                    {
                        lacking.push(row);
                    }
                }
            },
        );
        lacking
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        ((u64::from(hash as u32) * self.buckets.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    fn fetch_bucket(&self, hash: Option<&u64>) {
        if let Some(hash) = hash {
            prefetch(&self.buckets[self.home(*hash)]);
        }
    }

    /// If the key is not here, the bucket and slot that would hold it.
    #[inline(always)]
    fn search(&self, hash: u64, key: &[u8]) -> Result<(), (usize, usize)> {
        let mut at = self.home(hash);
        loop {
            let bucket = &self.buckets[at];
            let is_it = |slot: usize| {
                bucket.tags[slot] == tag(hash)
                    && are_equal(self.key_at(bucket.starts[slot] as usize), key)
            };
            if (bucket.first_with(tag(hash)).unwrap_or(SLOTS)..SLOTS).any(is_it) {
                return Ok(());
            } else if let Some(empty) = bucket.first_with(0) {
                return Err((at, empty));
            }
            at = (at + 1) % self.buckets.len();
        }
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

    use arrow::array::StringArray;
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
            let hashes = |numbers: &[usize]| {
                numbers
                    .iter()
                    .map(|n| (*n as u64 % 7).wrapping_mul(0x9e37_79b9_7f4a_7c15))
                    .collect_vec()
            };
            let types = std::iter::repeat_n(DataType::Utf8, columns);
            let mut known = ParentKeys::new(types, count).unwrap();
            known.add(&keys(&parents), &hashes(&parents)).unwrap();
            let plain = children.iter().positions(|child| !parents.contains(child)).collect_vec();
            assert_eq!(known.lacking(&keys(&children), &hashes(&children)).unwrap(), plain);
        }
    }
}

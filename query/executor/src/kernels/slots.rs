//! The hash table under a [`KeyTable`](super::key_table::KeyTable), for words and for bytes.
//!
//! A slot holds a key's number and, in the bits that are left, some of its hash, so that a collision
//! is seldom followed to the keys. Those lie densely in a [`Keys`], in the order of their numbers.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use arrow::buffer::NullBuffer;
use foldhash::fast::FixedState;
use skep_layout::simd::{are_equal, prefetch};

use super::key_table::ABSENT;

/// A larger table falls out of the cache, and its slots are fetched this many rows ahead.
const CACHED_SLOTS: usize = if cfg!(test) { 64 } else { 1 << 16 };
const AHEAD: usize = 16;

/// The keys of a table, by number.
pub trait Keys: Default {
    type Key: ?Sized + 'static;
    /// Holds the place of NULL, which no slot leads to.
    const FILLER: &'static Self::Key;

    fn hash(key: &Self::Key) -> u64;
    fn get(&self, number: u32) -> &Self::Key;
    fn are_equal(a: &Self::Key, b: &Self::Key) -> bool;
    /// Does nothing for a number that no key has.
    fn prefetch(&self, number: u32);
    fn push(&mut self, key: &Self::Key);
    fn len(&self) -> usize;
    fn bytes(&self) -> usize;
}

#[derive(Default)]
pub struct Words(pub Vec<u64>);

impl Keys for Words {
    type Key = u64;
    const FILLER: &'static u64 = &0;

    #[inline]
    fn hash(key: &u64) -> u64 {
        FixedState::default().hash_one(key)
    }

    #[inline]
    fn are_equal(a: &u64, b: &u64) -> bool {
        a == b
    }

    #[inline]
    fn get(&self, number: u32) -> &u64 {
        &self.0[number as usize]
    }

    #[inline]
    fn prefetch(&self, number: u32) {
        self.0.get(number as usize).into_iter().for_each(prefetch);
    }

    #[inline]
    fn push(&mut self, key: &u64) {
        self.0.push(*key);
    }

    fn len(&self) -> usize {
        self.0.len()
    }

    fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<u64>()
    }
}

pub struct Bytes {
    bytes: Vec<u8>,
    bounds: Vec<usize>,
}

impl Default for Bytes {
    fn default() -> Self {
        Self { bytes: Vec::new(), bounds: vec![0] }
    }
}

impl Keys for Bytes {
    type Key = [u8];
    const FILLER: &'static [u8] = &[];

    /// foldhash makes a call for more than 16 bytes, which many ids have.
    #[inline(always)]
    fn hash(key: &[u8]) -> u64 {
        match key.first_chunk().zip(key.last_chunk()) {
            Some((head, tail)) if key.len() <= 32 => {
                let head = u128::from_le_bytes(*head) ^ key.len() as u128;
                FixedState::default().hash_one((head, u128::from_le_bytes(*tail)))
            }
            _ => FixedState::default().hash_one(key),
        }
    }

    #[inline(always)]
    fn are_equal(a: &[u8], b: &[u8]) -> bool {
        are_equal(a, b)
    }

    #[inline(always)]
    fn get(&self, number: u32) -> &[u8] {
        &self.bytes[self.bounds[number as usize]..self.bounds[number as usize + 1]]
    }

    #[inline]
    fn prefetch(&self, number: u32) {
        self.bounds.get(number as usize).into_iter().for_each(prefetch);
    }

    #[inline]
    fn push(&mut self, key: &[u8]) {
        self.bytes.extend_from_slice(key);
        self.bounds.push(self.bytes.len());
    }

    fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    fn bytes(&self) -> usize {
        self.bytes.capacity() + self.bounds.capacity() * size_of::<usize>()
    }
}

/// Open addressing, from a key's hash to its number.
pub struct Slots<K> {
    slots: Vec<u32>,
    keys: K,
    null: u32,
    /// The count of keys at which the slots grow.
    limit: usize,
}

impl<K: Keys> Slots<K> {
    pub fn new(keys: usize) -> Self {
        Self::of(K::default(), ABSENT, keys)
    }

    /// Over distinct keys, of which number `null` stands for NULL, with room for `room` in all.
    pub fn of(keys: K, null: u32, room: usize) -> Self {
        let room = room.max(keys.len() + 1).max(16);
        let mut table = Self { slots: Vec::new(), keys, null, limit: 0 };
        table.make_room(room);
        table
    }

    /// The keys, and the number of NULL.
    pub fn into_keys(self) -> (K, u32) {
        (self.keys, self.null)
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn bytes(&self) -> usize {
        self.slots.len() * size_of::<u32>() + self.keys.bytes()
    }

    /// While the slots fit the cache, a collision costs more than an empty slot.
    #[cold]
    fn make_room(&mut self, keys: usize) {
        let slots_per_key = if keys <= 1 << 15 { 4 } else { 2 };
        self.slots = vec![ABSENT; (keys * slots_per_key).next_power_of_two()];
        self.limit = self.slots.len() / slots_per_key;
        let (mask, count) = (self.slots.len() - 1, self.keys.len() as u32);
        for start in (0..count).step_by(AHEAD) {
            let (numbers, mut hashes) = (start..count.min(start + AHEAD as u32), [0; AHEAD]);
            for (hash, number) in hashes.iter_mut().zip(numbers.clone()) {
                *hash = K::hash(self.keys.get(number));
                prefetch(&self.slots[*hash as usize & mask]);
            }
            for (number, hash) in numbers.zip(hashes).filter(|(number, _)| *number != self.null) {
                let mut slot = hash as usize & mask;
                while self.slots[slot] != ABSENT {
                    slot = (slot + 1) & mask;
                }
                self.slots[slot] = tag(hash, mask) | number;
            }
        }
    }

    /// The key's number, or else the empty slot that would hold it.
    #[inline(always)]
    fn search(&self, key: &K::Key, hash: u64) -> Result<u32, usize> {
        let mask = self.slots.len() - 1;
        let (mut slot, tag) = (hash as usize & mask, tag(hash, mask));
        while self.slots[slot] != ABSENT {
            let number = self.slots[slot] ^ tag;
            if number as usize <= mask && K::are_equal(self.keys.get(number), key) {
                return Ok(number);
            }
            slot = (slot + 1) & mask;
        }
        Err(slot)
    }

    #[inline]
    pub fn find(&self, key: &K::Key) -> u32 {
        self.search(key, K::hash(key)).unwrap_or(ABSENT)
    }

    #[inline(always)]
    pub fn intern(&mut self, key: &K::Key) -> u32 {
        self.intern_hashed(key, K::hash(key))
    }

    #[inline(always)]
    fn intern_hashed(&mut self, key: &K::Key, hash: u64) -> u32 {
        self.search(key, hash).unwrap_or_else(|slot| {
            let number = self.keys.len();
            self.slots[slot] = tag(hash, self.slots.len() - 1) | number as u32;
            self.keys.push(key);
            if number >= self.limit {
                self.make_room(2 * self.limit);
            }
            number as u32
        })
    }

    pub fn intern_null(&mut self) -> u32 {
        if self.null == ABSENT {
            self.null = self.keys.len() as u32;
            self.keys.push(K::FILLER);
        }
        self.null
    }

    /// Hashes come first, so that a wrong guess about one row does not hold up that of the next.
    pub fn intern_all<'a>(
        &mut self,
        rows: usize,
        nulls: Option<&NullBuffer>,
        key: impl Fn(usize) -> &'a K::Key,
    ) -> Vec<u32> {
        let hashes = hashes::<K>(rows, &key);
        each_row(
            rows,
            nulls,
            #[inline(always)]
            |row, valid| {
                self.fetch_ahead(&hashes, row);
                if valid { self.intern_hashed(key(row), hashes[row]) } else { self.intern_null() }
            },
        )
    }

    pub fn find_all<'a>(
        &self,
        rows: usize,
        nulls: Option<&NullBuffer>,
        key: impl Fn(usize) -> &'a K::Key,
    ) -> Vec<u32> {
        let hashes = hashes::<K>(rows, &key);
        each_row(
            rows,
            nulls,
            #[inline(always)]
            |row, valid| {
                self.fetch_ahead(&hashes, row);
                if valid { self.search(key(row), hashes[row]).unwrap_or(ABSENT) } else { self.null }
            },
        )
    }

    /// First the slot of a later row, and then the key that the slot of a nearer one leads to.
    #[inline(always)]
    fn fetch_ahead(&self, hashes: &[u64], row: usize) {
        let mask = self.slots.len() - 1;
        let Some(far) = hashes.get(row + AHEAD).filter(|_| mask >= CACHED_SLOTS) else { return };
        prefetch(&self.slots[*far as usize & mask]);
        let near = hashes[row + AHEAD / 2];
        self.keys.prefetch(self.slots[near as usize & mask] ^ tag(near, mask));
    }
}

impl Slots<Words> {
    /// [`Self::intern_all`], with no branch on whether a key is new, which a processor could not guess.
    pub fn intern_words(&mut self, words: &[u64]) -> Vec<u32> {
        const LONGEST_STEP: usize = 1024;
        let (hashes, mut done) = (hashes::<Words>(words.len(), |row| &words[row]), 0);
        let mut numbers = vec![0; words.len()];
        while done < words.len() {
            let (mask, mut count) = (self.slots.len() - 1, self.keys.len());
            let step = (words.len() - done).min(LONGEST_STEP).min(mask / 8);
            self.keys.0.resize(count + step, 0);
            for row in done..done + step {
                self.fetch_ahead(&hashes, row);
                let (mut slot, tag) = (hashes[row] as usize & mask, tag(hashes[row], mask));
                // An empty slot stands for the next number, under which the key is there already.
                self.keys.0[count] = words[row];
                loop {
                    let is_new = self.slots[slot] == ABSENT;
                    let number = select_unpredictable(is_new, count as u32, self.slots[slot] ^ tag);
                    if self.keys.0.get(number as usize) == Some(&words[row]) {
                        (self.slots[slot], numbers[row]) = (tag | number, number);
                        count += usize::from(is_new);
                        break;
                    }
                    slot = (slot + 1) & mask;
                }
            }
            self.keys.0.truncate(count);
            if count > self.limit {
                self.make_room(2 * self.limit);
            }
            done += step;
        }
        numbers
    }
}

#[inline(always)]
fn hashes<'a, K: Keys>(rows: usize, key: impl Fn(usize) -> &'a K::Key) -> Vec<u64> {
    (0..rows).map(|row| K::hash(key(row))).collect()
}

/// A number is little more than half of `mask` at most, so no slot in use is [`ABSENT`].
#[inline(always)]
fn tag(hash: u64, mask: usize) -> u32 {
    (hash >> 32) as u32 & !(mask as u32)
}

/// `number` of each row, and of whether it is not NULL.
#[inline(always)]
pub fn each_row(
    rows: usize,
    nulls: Option<&NullBuffer>,
    mut number: impl FnMut(usize, bool) -> u32,
) -> Vec<u32> {
    match nulls.filter(|nulls| nulls.null_count() > 0) {
        None => (0..rows).map(|row| number(row, true)).collect(),
        Some(nulls) => (0..rows).map(|row| number(row, nulls.is_valid(row))).collect(),
    }
}

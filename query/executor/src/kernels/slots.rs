//! The hash table under a [`KeyTable`](super::key_table::KeyTable), for words and for bytes.
//!
//! A slot holds only a key's number. The keys themselves lie densely in a [`Keys`], in that order.

use std::hash::BuildHasher;

use arrow::buffer::NullBuffer;
use foldhash::fast::FixedState;

use super::key_table::ABSENT;

/// The keys of a table, by number.
pub trait Keys: Default {
    type Key: PartialEq + ?Sized + 'static;
    /// Holds the place of NULL, which no slot leads to.
    const FILLER: &'static Self::Key;

    fn hash(key: &Self::Key) -> usize;
    fn get(&self, number: u32) -> &Self::Key;
    fn push(&mut self, key: &Self::Key);
    fn len(&self) -> usize;
    fn bytes(&self) -> usize;
}

#[derive(Default)]
pub struct Words(Vec<u64>);

impl Keys for Words {
    type Key = u64;
    const FILLER: &'static u64 = &0;

    #[inline]
    fn hash(key: &u64) -> usize {
        FixedState::default().hash_one(key) as usize
    }

    #[inline]
    fn get(&self, number: u32) -> &u64 {
        &self.0[number as usize]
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

    #[inline]
    fn hash(key: &[u8]) -> usize {
        FixedState::default().hash_one(key) as usize
    }

    #[inline]
    fn get(&self, number: u32) -> &[u8] {
        &self.bytes[self.bounds[number as usize]..self.bounds[number as usize + 1]]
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
        let mut table = Self { slots: Vec::new(), keys: K::default(), null: ABSENT, limit: 0 };
        table.make_room(keys.max(16));
        table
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
        for number in (0..self.keys.len() as u32).filter(|number| *number != self.null) {
            let slot = self.slot_of(self.keys.get(number));
            self.slots[slot] = number;
        }
    }

    /// The slot that holds `key`, or else the empty one that would.
    #[inline]
    fn slot_of(&self, key: &K::Key) -> usize {
        let mask = self.slots.len() - 1;
        let mut slot = K::hash(key) & mask;
        while self.slots[slot] != ABSENT && self.keys.get(self.slots[slot]) != key {
            slot = (slot + 1) & mask;
        }
        slot
    }

    #[inline]
    pub fn find(&self, key: &K::Key) -> u32 {
        self.slots[self.slot_of(key)]
    }

    #[inline]
    pub fn intern(&mut self, key: &K::Key) -> u32 {
        let slot = self.slot_of(key);
        if self.slots[slot] != ABSENT {
            return self.slots[slot];
        }
        let number = self.keys.len();
        self.slots[slot] = number as u32;
        self.keys.push(key);
        if number >= self.limit {
            self.make_room(2 * self.limit);
        }
        number as u32
    }

    pub fn intern_null(&mut self) -> u32 {
        if self.null == ABSENT {
            self.null = self.keys.len() as u32;
            self.keys.push(K::FILLER);
        }
        self.null
    }

    pub fn intern_all<'a>(
        &mut self,
        rows: usize,
        nulls: Option<NullBuffer>,
        key: impl Fn(usize) -> &'a K::Key,
    ) -> Vec<u32> {
        let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else {
            return (0..rows).map(|row| self.intern(key(row))).collect();
        };
        let number = |(row, valid)| if valid { self.intern(key(row)) } else { self.intern_null() };
        nulls.iter().enumerate().map(number).collect()
    }

    pub fn find_all<'a>(
        &self,
        rows: usize,
        nulls: Option<NullBuffer>,
        key: impl Fn(usize) -> &'a K::Key,
    ) -> Vec<u32> {
        let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else {
            return (0..rows).map(|row| self.find(key(row))).collect();
        };
        let number = |(row, valid)| if valid { self.find(key(row)) } else { self.null };
        nulls.iter().enumerate().map(number).collect()
    }
}

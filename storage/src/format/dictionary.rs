//! Numbers the distinct values of a column, for both columnar writers and for packed rows.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;

use super::decoded::word_at;
use super::strings::{Strings, least_and_greatest};

/// So many values decide whether a column is worth trying any further.
const TRIAL_VALUES: usize = 1024;
/// A collision costs more than several empty slots do.
const SLOTS_PER_ENTRY: usize = 4;
const FEWEST_SLOTS: usize = 256;
const EMPTY: u32 = u32::MAX;

/// A value's length in the top byte. Below it lies a short value itself, or the hash of a long one.
type Tag = u128;

const LONGEST_IN_KEY: usize = size_of::<Tag>() - 1;

/// For each length, the bits of a key that belong to its value.
const KEY_MASKS: [Tag; LONGEST_IN_KEY + 1] = {
    let (mut masks, mut length) = ([0; LONGEST_IN_KEY + 1], 0);
    while length <= LONGEST_IN_KEY {
        masks[length] = (1 << (8 * length)) - 1;
        length += 1;
    }
    masks
};

/// Distinct values, numbered in order of first appearance.
pub struct Dictionary {
    pub entries: Strings,
    /// In the order of the entries.
    keys: Vec<Tag>,
    /// Open addressing, from a key's hash to its number.
    slots: Vec<u32>,
    hasher: RandomState,
}

/// Most values were new, and hardly any came back after another, as in a sorted column.
fn will_not_repeat(ids: &[u32], new: usize) -> bool {
    new > ids.len() / 2 && new > ids.chunk_by(|a, b| a == b).count() * 15 / 16
}

impl Dictionary {
    pub fn new(width: Option<usize>) -> Self {
        let (keys, slots, hasher) = Default::default();
        Self { entries: Strings::new(width), keys, slots, hasher }
    }

    pub fn memory_size(&self) -> usize {
        self.entries.memory_size() + size_of_val(&self.keys[..]) + size_of_val(&self.slots[..])
    }

    /// The number of each value, or `None` when more than half of the values are new.
    pub fn encode(&mut self, values: &Strings) -> Option<Vec<u32>> {
        match values.width() {
            Some(width) => {
                self.encode_ends(&values.bytes, 0, (1..values.len() + 1).map(|row| row * width))
            }
            None => self.encode_ends(&values.bytes, 0, values.ends()),
        }
    }

    /// [`Self::encode`] for values that lie end to end in `bytes`, from `start` on.
    pub fn encode_ends(
        &mut self,
        bytes: &[u8],
        mut start: usize,
        ends: impl ExactSizeIterator<Item = usize>,
    ) -> Option<Vec<u32>> {
        let (known, mut ids) = (self.keys.len(), vec![0; ends.len()]);
        let most = known + ids.len().div_ceil(2).max(if known == 0 { 1 } else { TRIAL_VALUES });
        let mut spans = ends.map(|end| std::mem::replace(&mut start, end)..end);
        let (trial, rest) = ids.split_at_mut(spans.len().min(TRIAL_VALUES + 1));
        self.number(bytes, &mut spans, trial, most)?;
        if trial.len() > TRIAL_VALUES && will_not_repeat(trial, self.keys.len() - known) {
            return None;
        }
        self.number(bytes, spans, rest, most)?;
        Some(ids)
    }

    /// Fills `ids`, or stops once there are more than `most` entries.
    #[inline(always)]
    fn number(
        &mut self,
        bytes: &[u8],
        spans: impl Iterator<Item = Range<usize>>,
        ids: &mut [u32],
        most: usize,
    ) -> Option<()> {
        for (id, span) in ids.iter_mut().zip(spans) {
            let length = span.end - span.start;
            *id = if let Some(mask) = KEY_MASKS.get(length) {
                let key = Tag::from_le_bytes(word_at(bytes, span.start)) & mask | tag(length);
                match self.find(key, |_| true) {
                    Some(id) => id,
                    None => self.add(key, &bytes[span], most)?,
                }
            } else {
                self.number_long(&bytes[span], most)?
            };
        }
        Some(())
    }

    #[inline(never)]
    fn number_long(&mut self, value: &[u8], most: usize) -> Option<u32> {
        let key = Tag::from(self.hasher.hash_one(value)) | tag(LONGEST_IN_KEY + 1);
        let found = self.find(key, |id| self.entries.get(id as usize).bytes == value);
        found.or_else(|| self.add(key, value, most))
    }

    #[inline(always)]
    fn find(&self, key: Tag, is_equal: impl Fn(u32) -> bool) -> Option<u32> {
        let mut slot = self.hasher.hash_one(key) as usize;
        loop {
            let id = *self.slots.get(slot & self.slots.len().wrapping_sub(1))?;
            if *self.keys.get(id as usize)? == key && is_equal(id) {
                return Some(id);
            }
            slot = slot.wrapping_add(1);
        }
    }

    #[inline(never)]
    fn add(&mut self, key: Tag, value: &[u8], most: usize) -> Option<u32> {
        let id = self.keys.len();
        self.keys.push(key);
        self.entries.push(value);
        if self.slots.len() < SLOTS_PER_ENTRY * self.keys.len() {
            self.slots = vec![EMPTY; (2 * self.slots.len()).max(FEWEST_SLOTS)];
            (0..id).for_each(|earlier| self.place(earlier));
        }
        self.place(id);
        (id < most).then_some(id as u32)
    }

    fn place(&mut self, id: usize) {
        let last = self.slots.len() - 1;
        let mut slot = self.hasher.hash_one(self.keys[id]) as usize & last;
        while self.slots[slot] != EMPTY {
            slot = (slot + 1) & last;
        }
        self.slots[slot] = id as u32;
    }

    /// The least and the greatest of the entries that `ids` name.
    pub fn least_and_greatest(&self, ids: &[u32]) -> Option<(&[u8], &[u8])> {
        let mut used = vec![false; self.entries.len()];
        ids.iter().for_each(|&id| used[id as usize] = true);
        least_and_greatest((0..used.len()).filter(|&id| used[id]).map(|id| self.entries.get(id)))
    }
}

#[inline(always)]
fn tag(length: usize) -> Tag {
    (length as Tag) << (8 * LONGEST_IN_KEY)
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    fn strings<'a>(width: Option<usize>, values: impl IntoIterator<Item = &'a Vec<u8>>) -> Strings {
        let mut strings = Strings::new(width);
        values.into_iter().for_each(|value| strings.push(value));
        strings
    }

    /// Bytes are mostly zero, so values often differ only in their length or their last byte.
    #[test]
    fn values_are_numbered_as_a_plain_search_numbers_them() {
        let mut rng = fastrand::Rng::with_seed(1);
        for width in [None, Some(4), Some(15), Some(16)] {
            let mut value = |_| {
                let length = width.unwrap_or_else(|| rng.usize(..20));
                (0..length).map(|_| [0, 0, 0, 0, 16, 255][rng.usize(..6)]).collect_vec()
            };
            let pool = (0..400).map(&mut value).collect_vec();
            let (mut dictionary, mut seen) = (Dictionary::new(width), Vec::new());
            for count in [3000, 0, 1, 1500] {
                let page = (0..count).map(|_| &pool[rng.usize(..pool.len())]).collect_vec();
                seen = seen.into_iter().chain(page.iter().copied()).unique().collect();
                let number = |value| seen.iter().position(|seen| seen == value).unwrap() as u32;
                let plain = page.iter().map(number).collect_vec();
                assert_eq!(dictionary.encode(&strings(width, page)), Some(plain));
                assert_eq!(dictionary.entries.bytes, strings(width, seen.clone()).bytes);
            }
        }
    }

    #[test]
    fn it_gives_up_on_values_that_are_mostly_new() {
        let encode = |count: u32, value: fn(u32) -> u32| {
            let values = (0..count).map(|row| value(row).to_le_bytes().to_vec()).collect_vec();
            let mut dictionary = Dictionary::new(Some(4));
            let ids = dictionary.encode(&strings(Some(4), &values));
            (ids.is_some(), dictionary.entries.len())
        };
        assert_eq!(encode(100, |row| row % 50), (true, 50));
        assert_eq!(encode(100, |row| row % 51), (false, 51));
        assert_eq!(encode(9000, |row| row), (false, TRIAL_VALUES + 1));
    }
}

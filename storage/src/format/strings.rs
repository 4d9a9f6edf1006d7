//! Byte strings held end to end, as both columnar writers collect them.

use arrow::array::{Array, AsArray};

use super::decoded::word_at;

/// One string of a [`Strings`], with its first bytes as a number: most comparisons end there.
#[derive(Clone, Copy)]
pub struct Item<'a> {
    head: u128,
    pub bytes: &'a [u8],
}

const HEAD_BYTES: usize = size_of::<u128>();

/// For each length, the bits of a head that belong to its string.
const HEAD_MASKS: [u128; HEAD_BYTES + 1] = {
    let (mut masks, mut length) = ([0; HEAD_BYTES + 1], 0);
    while length <= HEAD_BYTES {
        masks[length] = !u128::MAX.unbounded_shr(8 * length as u32);
        length += 1;
    }
    masks
};

impl Item<'_> {
    #[inline]
    fn precedes(&self, other: &Self) -> bool {
        self.head < other.head || (self.head == other.head && self.bytes < other.bytes)
    }
}

/// Values of one fixed width, or of any lengths.
#[derive(Default)]
pub struct Strings {
    pub bytes: Vec<u8>,
    width: Option<usize>,
    ends: Vec<usize>,
}

impl Strings {
    pub fn new(width: Option<usize>) -> Self {
        Self { width, ..Self::default() }
    }

    pub fn width(&self) -> Option<usize> {
        self.width
    }

    pub fn len(&self) -> usize {
        self.width.map_or(self.ends.len(), |width| self.bytes.len() / width)
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn memory_size(&self) -> usize {
        self.bytes.len() + size_of_val(self.ends.as_slice())
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    pub fn push(&mut self, value: &[u8]) {
        self.bytes.extend_from_slice(value);
        if self.width.is_none() {
            self.ends.push(self.bytes.len());
        }
    }

    /// Appends a `Utf8` or `Binary` array that has no NULLs.
    pub fn extend(&mut self, array: &dyn Array) {
        let (offsets, data) = offsets_and_data(array);
        let (first, last) = (offsets[0] as usize, offsets[array.len()] as usize);
        let base = self.bytes.len();
        self.ends.extend(offsets[1..].iter().map(|&end| base + end as usize - first));
        self.bytes.extend_from_slice(&data[first..last]);
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Item<'_> {
        let (start, end) = match self.width {
            Some(width) => (index * width, (index + 1) * width),
            None => (index.checked_sub(1).map_or(0, |i| self.ends[i]), self.ends[index]),
        };
        let bytes = &self.bytes[start..end];
        let loaded = u128::from_be_bytes(word_at(&self.bytes, start));
        Item { head: loaded & HEAD_MASKS[bytes.len().min(HEAD_BYTES)], bytes }
    }

    /// Only of strings that have no fixed width.
    pub fn ends(&self) -> impl ExactSizeIterator<Item = usize> {
        self.ends.iter().copied()
    }

    /// Only of strings that have no fixed width.
    pub fn lengths(&self) -> impl Iterator<Item = usize> {
        let mut start = 0;
        self.ends.iter().map(move |&end| end - std::mem::replace(&mut start, end))
    }

    pub fn iter(&self) -> impl Iterator<Item = Item<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }
}

pub fn offsets_and_data(array: &dyn Array) -> (&[i32], &[u8]) {
    match array.as_string_opt::<i32>() {
        Some(text) => (text.value_offsets(), text.value_data()),
        None => (array.as_binary::<i32>().value_offsets(), array.as_binary::<i32>().value_data()),
    }
}

/// The least and the greatest item, as unsigned bytes.
pub fn least_and_greatest<'a>(
    mut items: impl Iterator<Item = Item<'a>>,
) -> Option<(&'a [u8], &'a [u8])> {
    let first = items.next()?;
    let (mut least, mut greatest) = (first, first);
    for item in items {
        if item.precedes(&least) {
            least = item;
        } else if greatest.precedes(&item) {
            greatest = item;
        }
    }
    Some((least.bytes, greatest.bytes))
}

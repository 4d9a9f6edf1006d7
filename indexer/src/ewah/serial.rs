//! Hive's array form: `[bit length, word count, capacity, words…, index of the last marker]`.

use arrow::buffer::ScalarBuffer;

use super::{Ewah, Marker, WORD_BITS};

/// The smallest buffer that JavaEWAH allocates.
const LEAST_CAPACITY: usize = 4;
const HEADER_NUMBERS: usize = 3;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DamagedBitmap {
    #[error("a bitmap array has {0} numbers, and the shortest has 5")]
    TooShort(usize),
    #[error("a bitmap array states {stated} words and holds {held}")]
    WordCount { stated: i64, held: usize },
    #[error("the marker at word {0} of a bitmap reaches past its end")]
    Overrun(usize),
    #[error("a bitmap array states its last marker at word {stated}, but it is at {found}")]
    LastMarker { stated: i64, found: usize },
    #[error("a bitmap array states {stated} bits, but its words need {needed}")]
    BitLength { stated: i64, needed: u64 },
}

impl Ewah {
    pub fn to_hive(&self) -> Vec<i64> {
        // Hive's reader allocates the capacity, so it must hold the words.
        let capacity = self.words.len().max(LEAST_CAPACITY);
        let header = [self.bit_length, self.words.len() as u64, capacity as u64];
        let numbers = header.iter().chain(&self.words).copied().chain([self.last_marker as u64]);
        numbers.map(u64::cast_signed).collect()
    }

    /// Checks the whole structure, and allocates no more than the array's own size.
    pub fn from_hive(array: &[i64]) -> Result<Self, DamagedBitmap> {
        Self::sharing(array.to_vec().into())
    }

    /// [`Self::from_hive`] with no copy: the bitmap keeps the whole buffer of `array` alive.
    pub(crate) fn sharing(array: ScalarBuffer<i64>) -> Result<Self, DamagedBitmap> {
        let [stated_bits, stated_words, _capacity, words @ .., stated_marker] = &array[..] else {
            return Err(DamagedBitmap::TooShort(array.len()));
        };
        if words.is_empty() {
            return Err(DamagedBitmap::TooShort(array.len()));
        }
        if usize::try_from(*stated_words) != Ok(words.len()) {
            return Err(DamagedBitmap::WordCount { stated: *stated_words, held: words.len() });
        }
        let words = ScalarBuffer::new(array.inner().clone(), HEADER_NUMBERS, words.len());
        let (last_marker, bit_length) = measure(&words)?;
        if usize::try_from(*stated_marker) != Ok(last_marker) {
            return Err(DamagedBitmap::LastMarker { stated: *stated_marker, found: last_marker });
        }
        if !u64::try_from(*stated_bits).is_ok_and(|stated| stated >= bit_length) {
            return Err(DamagedBitmap::BitLength { stated: *stated_bits, needed: bit_length });
        }
        Ok(Self { words, last_marker, bit_length })
    }
}

/// Walks the markers, to find the last of them and the bit length.
fn measure(words: &[u64]) -> Result<(usize, u64), DamagedBitmap> {
    let (mut at, mut position, mut bit_length) = (0, 0, 0);
    loop {
        let marker = Marker::unpack(words[at]);
        let next = at + 1 + marker.literals as usize;
        let literals = words.get(at + 1..next).ok_or(DamagedBitmap::Overrun(at))?;
        let run_end = position + marker.run * WORD_BITS;
        position = run_end + marker.literals * WORD_BITS;
        if i64::try_from(position).is_err() {
            return Err(DamagedBitmap::Overrun(at));
        }
        if let Some(last) = literals.iter().rposition(|&word| word != 0) {
            let unused = u64::from(literals[last].leading_zeros());
            bit_length = run_end + (last as u64 + 1) * WORD_BITS - unused;
        } else if marker.bit && marker.run > 0 {
            bit_length = run_end;
        }
        if next == words.len() {
            return Ok((at, bit_length));
        }
        at = next;
    }
}

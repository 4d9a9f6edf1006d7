//! 64-bit EWAH bitmaps, word for word as JavaEWAH 0.3.2 builds them for Hive.
//!
//! The words are groups of one marker and the literal words that follow it. A marker first stands
//! for a run of all-zero or all-one words.

mod builder;
mod logic;
mod serial;
#[cfg(test)]
mod tests;

use std::ops::Range;

use arrow::buffer::ScalarBuffer;
pub(crate) use builder::EwahBuilder;
pub use serial::DamagedBitmap;
use skep_layout::simd::vectorised;

const WORD_BITS: u64 = 64;

/// A compressed set of bit positions.
#[derive(Clone, Debug)]
pub struct Ewah {
    /// Starts with a marker, and every marker's literals are present.
    words: ScalarBuffer<u64>,
    last_marker: usize,
    /// The highest set bit plus one.
    bit_length: u64,
}

impl Default for Ewah {
    fn default() -> Self {
        Self { words: vec![0].into(), last_marker: 0, bit_length: 0 }
    }
}

/// Of the sets, however they are spelled.
impl PartialEq for Ewah {
    fn eq(&self, other: &Self) -> bool {
        self.bit_length == other.bit_length && self.ranges(0) == other.ranges(0)
    }
}

impl Ewah {
    /// The highest set bit plus one.
    pub fn bit_length(&self) -> u64 {
        self.bit_length
    }

    pub fn is_empty(&self) -> bool {
        self.bit_length == 0
    }

    /// How many bits are set.
    pub fn count(&self) -> u64 {
        let ones = |piece| match piece {
            Piece::Run { bit, words } => u64::from(bit) * words * WORD_BITS,
            Piece::Literals(words) => vectorised(
                #[inline(always)]
                || words.iter().map(|word| u64::from(word.count_ones())).sum(),
            ),
        };
        self.pieces().map(ones).sum()
    }

    /// The set bits as ascending ranges. Ranges at most `gap` apart are joined into one.
    pub fn ranges(&self, gap: u64) -> Vec<Range<u64>> {
        let mut ranges: Vec<Range<u64>> = Vec::new();
        let mut add = |start: u64, length: u64| match ranges.last_mut() {
            Some(last) if start - last.end <= gap => last.end = start + length,
            _ => ranges.push(start..start + length),
        };
        let mut position = 0;
        for piece in self.pieces() {
            match piece {
                Piece::Run { bit, words } => {
                    if bit {
                        add(position, words * WORD_BITS);
                    }
                    position += words * WORD_BITS;
                }
                Piece::Literals(words) => {
                    for &word in words {
                        set_bits(word).for_each(|bit| add(position + bit, 1));
                        position += WORD_BITS;
                    }
                }
            }
        }
        ranges
    }

    fn pieces(&self) -> Pieces<'_> {
        Pieces { words: &self.words, literals: 0 }
    }
}

fn set_bits(mut word: u64) -> impl Iterator<Item = u64> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| u64::from(word.trailing_zeros()));
        word &= word.wrapping_sub(1);
        bit
    })
}

/// Bit 0 is the run's value, bits 1 to 32 its length in words, and the rest count the literals.
#[derive(Clone, Copy, Default)]
struct Marker {
    bit: bool,
    run: u64,
    literals: u64,
}

impl Marker {
    const LONGEST_RUN: u64 = (1 << 32) - 1;
    const MOST_LITERALS: u64 = (1 << 31) - 1;

    fn unpack(word: u64) -> Self {
        Self { bit: word & 1 == 1, run: (word >> 1) & Self::LONGEST_RUN, literals: word >> 33 }
    }

    fn pack(self) -> u64 {
        u64::from(self.bit) | self.run << 1 | self.literals << 33
    }
}

/// A stretch of at least one word of the uncompressed bitmap.
#[derive(Clone, Copy)]
enum Piece<'a> {
    Run { bit: bool, words: u64 },
    Literals(&'a [u64]),
}

struct Pieces<'a> {
    words: &'a [u64],
    /// How many of the next words are literals.
    literals: usize,
}

impl<'a> Iterator for Pieces<'a> {
    type Item = Piece<'a>;

    fn next(&mut self) -> Option<Piece<'a>> {
        while self.literals == 0 {
            let marker = Marker::unpack(*self.words.split_off_first()?);
            self.literals = marker.literals as usize;
            if marker.run > 0 {
                return Some(Piece::Run { bit: marker.bit, words: marker.run });
            }
        }
        self.words.split_off(..std::mem::take(&mut self.literals)).map(Piece::Literals)
    }
}

//! 64-bit integers as Snappy records of one size, so that a decoder need not look for the next tag.
//!
//! A record is an integer's low bytes as a literal, and its high bytes as a copy from an earlier one.
//! An integer whose high bytes are not within reach is a literal as a whole.

use crate::format::decoded::word_at;

pub type Word = [u8; 8];

const LITERAL_OF_A_WORD: u8 = 7 << 2;
/// A copy of two bytes reaches 2,047 bytes back.
const REACH: usize = 255;
/// A copy has at most 64 bytes.
const LONGEST_RUN: usize = 8;

/// Each with how many bytes of an integer are the literal: 1 to 3.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// A record for each integer, with a copy of two bytes.
    Single(usize),
    /// For sorted keys. The copy is from the integer before, and goes on through those that repeat.
    Runs(usize),
}

impl Form {
    /// Those that could be the smallest.
    pub fn for_sample(words: &[Word]) -> impl Iterator<Item = Self> {
        let repeats = words.windows(2).any(|pair| pair[0] == pair[1]);
        (1..=3).map(Self::Single).chain((1..=3).map(Self::Runs).filter(move |_| repeats))
    }

    /// Records for all but the first word.
    pub fn put(self, out: &mut Vec<u8>, words: &[Word]) {
        let start = out.len();
        out.resize(start + 9 * words.len(), 0);
        let size = match self {
            Self::Single(low) => put_single(&mut out[start..], words, low),
            Self::Runs(low) => put_runs(&mut out[start..], words, low),
        };
        out.truncate(start + size);
    }
}

/// The bits that all single records share: the literal's tag, and the copy's kind and length.
const fn single_tags(low: usize) -> u64 {
    ((low - 1) << 2 | (1 | (4 - low) << 2) << (8 * (low + 1))) as u64
}

/// The same for runs, with the offset. The top three bits of the copy's tag count the repeats.
const fn run_tags(low: usize) -> u64 {
    ((low - 1) << 2 | (2 | (7 - low) << 2 | 8 << 8) << (8 * (low + 1))) as u64
}

const fn low_bits(low: usize) -> u64 {
    (1 << (8 * low)) - 1
}

fn put_literal(out: &mut [u8], word: &Word) -> usize {
    out[0] = LITERAL_OF_A_WORD;
    out[1..9].copy_from_slice(word);
    9
}

fn put_single(out: &mut [u8], words: &[Word], low: usize) -> usize {
    const SLOT_BITS: u32 = 11;
    let (mut latest, mut end) = ([0_u32; 1 << SLOT_BITS], 0);
    let high = |at: usize| u64::from_le_bytes(words[at]) >> (8 * low);
    for (at, word) in words.iter().enumerate().skip(1) {
        let slot = (high(at).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize;
        let earlier = std::mem::replace(&mut latest[slot], at as u32) as usize;
        if at - earlier <= REACH && high(earlier) == high(at) {
            let offset = 8 * (at - earlier) as u64;
            let literal = u64::from_le_bytes(*word) & low_bits(low);
            let copy = offset >> 8 << 5 | (offset & 0xff) << 8;
            let record = single_tags(low) | literal << 8 | copy << (8 * (low + 1));
            out[end..end + 8].copy_from_slice(&record.to_le_bytes());
            end += low + 3;
        } else {
            end += put_literal(&mut out[end..], word);
        }
    }
    end
}

/// A repeat writes the last record again with a higher count, which takes no branch.
fn put_runs(out: &mut [u8], words: &[Word], low: usize) -> usize {
    let (mut end, mut run) = (0, LONGEST_RUN);
    for pair in words.windows(2) {
        let [before, word] = [pair[0], pair[1]].map(u64::from_le_bytes);
        if (before ^ word) > low_bits(low) {
            end += put_literal(&mut out[end..], &pair[1]);
            run = LONGEST_RUN;
            continue;
        }
        let goes_on = usize::from((before == word) & (run < LONGEST_RUN));
        let (start, repeats) = (end - goes_on * (low + 4), goes_on * run);
        let record =
            run_tags(low) | (word & low_bits(low)) << 8 | (repeats as u64) << (8 * (low + 1) + 5);
        out[start..start + 8].copy_from_slice(&record.to_le_bytes());
        (end, run) = (start + low + 4, repeats + 1);
    }
    end
}

/// The block of `length` bytes that starts with `first`; `None` if the stream has another form.
pub fn decode(first: &[u8], records: &[u8], length: usize) -> Option<Vec<u8>> {
    length.checked_sub(first.len()).filter(|rest| rest % 8 == 0)?;
    let head = first.len().checked_sub(8)?;
    let at = 9 * records.iter().step_by(9).position(|tag| *tag != LITERAL_OF_A_WORD)?;
    let low = usize::from(records[at] >> 2) + 1;
    let get = match (low, records.get(at + low + 1)? & 3) {
        (1, 1) => get_single::<1>,
        (2, 1) => get_single::<2>,
        (3, 1) => get_single::<3>,
        (1, 2) => get_runs::<1>,
        (2, 2) => get_runs::<2>,
        (3, 2) => get_runs::<3>,
        _ => return None,
    };
    let mut block = vec![0; length + 8 * LONGEST_RUN];
    block[..first.len()].copy_from_slice(first);
    get(records, block[head..].as_chunks_mut().0)?;
    block.truncate(length);
    Some(block)
}

/// `words` has room for one run more than the records hold.
fn get_single<const LOW: usize>(records: &[u8], words: &mut [Word]) -> Option<()> {
    // Of the offset, the three bits that are zero in a multiple of eight.
    let tag_bits = 0xff | 0x071f << (8 * (LOW + 1));
    let joined = |record: u64, earlier: &[Word]| {
        let copy = usize::from((record >> (8 * (LOW + 1))) as u16);
        let high = earlier.get(earlier.len().wrapping_sub(copy & 0xe0 | copy >> 11))?;
        let word = u64::from_le_bytes(*high) & !low_bits(LOW) | record >> 8 & low_bits(LOW);
        (record & tag_bits == single_tags(LOW)).then_some(word.to_le_bytes())
    };
    let (mut next, mut at, count) = (0, 1, words.len() - LONGEST_RUN);
    while at < count {
        // Between two literals, nothing but the offset needs a look at its bounds.
        let stretch = records.get(next..)?.windows(8).step_by(LOW + 3);
        for (place, record) in (at..count).zip(stretch) {
            let record = u64::from_le_bytes(*record.first_chunk()?);
            let Some(word) = joined(record, &words[..place]) else { break };
            (words[place], at, next) = (word, place + 1, next + LOW + 3);
        }
        if at < count {
            let record = u64::from_le_bytes(word_at(records, next));
            (words[at], next) = match record as u8 {
                LITERAL_OF_A_WORD => (word_at(records, next + 1), next + 9),
                _ => (joined(record, &words[..at])?, next + LOW + 3),
            };
            at += 1;
        }
    }
    (next == records.len()).then_some(())
}

/// Every record writes the longest run, and the next overwrites the excess.
fn get_runs<const LOW: usize>(records: &[u8], words: &mut [Word]) -> Option<()> {
    let tag_bits = 0xff | 0xff_ff1f << (8 * (LOW + 1));
    let (mut next, mut at, mut word) = (0, 1, u64::from_le_bytes(words[0]));
    while next < records.len() {
        let record = u64::from_le_bytes(word_at(records, next));
        let room: &mut [Word; LONGEST_RUN] = words.get_mut(at..)?.first_chunk_mut()?;
        if record & tag_bits == run_tags(LOW) {
            word = word & !low_bits(LOW) | record >> 8 & low_bits(LOW);
            at += 1 + (record >> (8 * (LOW + 1) + 5) & 7) as usize;
            next += LOW + 4;
        } else if record as u8 == LITERAL_OF_A_WORD {
            (word, at, next) = (u64::from_le_bytes(word_at(records, next + 1)), at + 1, next + 9);
        } else {
            return None;
        }
        *room = [word.to_le_bytes(); LONGEST_RUN];
    }
    (next == records.len() && at + LONGEST_RUN == words.len()).then_some(())
}

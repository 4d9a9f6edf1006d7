//! Snappy streams in two forms that are far quicker to undo than those of the usual compressor.
//!
//! Both are plain Snappy, as `format_description.txt` of google/snappy has it, so any reader takes them.
//! One is a single literal. The other is for 64-bit integers, on which a usual decoder spends most of its
//! time guessing the next tag: each integer is its low bytes as a literal and its high bytes as a copy
//! from an earlier one, in records of one size.

use bytes::Bytes;

use super::decoded::word_at;
use super::fault::{Fault, Outcome};
use super::varint;

/// No usual compressor writes it, so it marks both forms.
const LITERAL_WITH_FOUR_LENGTH_BYTES: u8 = 63 << 2;
const LITERAL_OF_A_WORD: u8 = 7 << 2;
/// A copy of two bytes reaches 2,047 bytes back.
const REACH: usize = 255;
/// So much of a block tells how well it will shrink.
const SAMPLE_BYTES: usize = 8 << 10;

type Word = [u8; 8];

/// `None` for bytes that Snappy can barely shrink, on which it is at its slowest both ways.
/// The block ends in `words` integers of 64 bits.
pub fn compress(block: &[u8], words: usize) -> std::io::Result<Option<Vec<u8>>> {
    let (head, words) = block.split_at(block.len() - 8 * words);
    let (sample, mut encoder) = (middle(block, SAMPLE_BYTES), snap::raw::Encoder::new());
    let mut packed = encoder.compress_vec(sample)?;
    if packed.len() > sample.len() / 4 * 3 {
        return Ok(None);
    } else if sample.len() < block.len() {
        // Records may take an eighth more room.
        packed = match low_bytes(words.as_chunks().0, packed.len() / 8 * 9) {
            Some(low) => in_records(block, head.len(), low),
            None => encoder.compress_vec(block)?,
        };
    }
    packed.shrink_to_fit();
    Ok(Some(packed))
}

fn middle<T>(all: &[T], count: usize) -> &[T] {
    let rest = &all[all.len().saturating_sub(count) / 2..];
    &rest[..rest.len().min(count)]
}

/// How many bytes of each word are best a literal, if that brings a sample within `most` bytes.
fn low_bytes(words: &[Word], most: usize) -> Option<usize> {
    let sample = Some(middle(words, SAMPLE_BYTES / 8)).filter(|it| it.len() * 8 == SAMPLE_BYTES)?;
    let size = |low| {
        let mut out = Vec::new();
        put_records(&mut out, sample, low);
        (out.len(), low)
    };
    (1..=3).map(size).min().filter(|(size, _)| *size <= most).map(|(_, low)| low)
}

/// `block` as one literal, since a Parquet page of the first version cannot be marked as stored.
pub fn literal(block: &[u8]) -> Vec<u8> {
    start(block, block.len())
}

/// The length of `block`, and a literal of its first bytes.
fn start(block: &[u8], first: usize) -> Vec<u8> {
    let mut out = Vec::with_capacity(first + 10);
    varint::put(&mut out, block.len() as u64);
    if let Some(last) = first.checked_sub(1) {
        out.push(LITERAL_WITH_FOUR_LENGTH_BYTES);
        out.extend_from_slice(&(last as u32).to_le_bytes());
        out.extend_from_slice(&block[..first]);
    }
    out
}

/// The first literal holds the `head` bytes that are no words, and the first word.
fn in_records(block: &[u8], head: usize, low: usize) -> Vec<u8> {
    let mut out = start(block, head + 8);
    put_records(&mut out, block[head..].as_chunks().0, low);
    out
}

/// The bits that all records share: the literal's tag, and the copy's kind and length.
const fn record_tags(low: usize) -> u64 {
    ((low - 1) << 2 | (1 | (4 - low) << 2) << (8 * (low + 1))) as u64
}

/// A record for each word but the first, or a literal where none within reach has its high bytes.
fn put_records(out: &mut Vec<u8>, words: &[Word], low: usize) {
    const SLOT_BITS: u32 = 11;
    let (mut latest, mut end) = ([0_u32; 1 << SLOT_BITS], out.len());
    out.resize(end + 9 * words.len(), 0);
    let high = |at: usize| u64::from_le_bytes(words[at]) >> (8 * low);
    for (at, word) in words.iter().enumerate().skip(1) {
        let slot = (high(at).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize;
        let earlier = std::mem::replace(&mut latest[slot], at as u32) as usize;
        if at - earlier <= REACH && high(earlier) == high(at) {
            let offset = 8 * (at - earlier) as u64;
            let literal = u64::from_le_bytes(*word) & ((1 << (8 * low)) - 1);
            let copy = offset >> 8 << 5 | (offset & 0xff) << 8;
            let record = record_tags(low) | literal << 8 | copy << (8 * (low + 1));
            out[end..end + 8].copy_from_slice(&record.to_le_bytes());
            end += low + 3;
        } else {
            out[end] = LITERAL_OF_A_WORD;
            out[end + 1..end + 9].copy_from_slice(word);
            end += 9;
        }
    }
    out.truncate(end);
}

/// Takes any stream. A [`literal`] is not copied.
pub fn decompress(stream: Bytes) -> Outcome<Bytes> {
    if stream.is_empty() {
        return Ok(stream);
    }
    let (length, header) = varint::get(&stream)?;
    // At best, three bytes stand for 64.
    if length > (stream.len() - header) as u64 * 22 {
        return Err(Fault::cut_short());
    }
    if let [LITERAL_WITH_FOUR_LENGTH_BYTES, a, b, c, d, rest @ ..] = &stream[header..]
        && let Some((first, records)) =
            rest.split_at_checked(u32::from_le_bytes([*a, *b, *c, *d]) as usize + 1)
    {
        if records.is_empty() && first.len() as u64 == length {
            return Ok(stream.slice_ref(first));
        } else if let Some(block) = from_records(first, records, length as usize) {
            return Ok(block.into());
        }
    }
    Ok(snap::raw::Decoder::new().decompress_vec(&stream).map_err(Fault::damaged)?.into())
}

/// `None` if the stream has another form.
fn from_records(first: &[u8], records: &[u8], length: usize) -> Option<Vec<u8>> {
    length.checked_sub(first.len()).filter(|rest| rest % 8 == 0)?;
    let (mut block, head) = (vec![0; length], first.len().checked_sub(8)?);
    block[..first.len()].copy_from_slice(first);
    let words = block[head..].as_chunks_mut().0;
    match records.iter().step_by(9).find(|tag| **tag != LITERAL_OF_A_WORD)? >> 2 {
        0 => get_records::<1>(records, words),
        1 => get_records::<2>(records, words),
        _ => get_records::<3>(records, words),
    }
    .map(|()| block)
}

fn get_records<const LOW: usize>(records: &[u8], words: &mut [Word]) -> Option<()> {
    // Of the offset, the three bits that are zero in a multiple of eight.
    let (tag_bits, low_bits) = (0xff | 0x071f << (8 * (LOW + 1)), (1 << (8 * LOW)) - 1);
    let mut next = 0;
    for at in 1..words.len() {
        let record = u64::from_le_bytes(word_at(records, next));
        if record & tag_bits == record_tags(LOW) {
            let copy = usize::from((record >> (8 * (LOW + 1))) as u16);
            let earlier = words[..at].get(at.wrapping_sub(copy & 0xe0 | copy >> 11))?;
            words[at] =
                (u64::from_le_bytes(*earlier) & !low_bits | record >> 8 & low_bits).to_le_bytes();
            next += LOW + 3;
        } else if record as u8 == LITERAL_OF_A_WORD {
            words[at] = word_at(records, next + 1);
            next += 9;
        } else {
            return None;
        }
    }
    (next == records.len()).then_some(())
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    /// Five bytes, then integers from a range that some leave.
    fn block(random: &mut fastrand::Rng, words: usize, range: i64) -> Vec<u8> {
        let mut word = |_| match random.u8(..50) {
            0 => random.i64(..),
            _ => random.i64(-range..range),
        };
        [1, 2, 3, 4, 5]
            .into_iter()
            .chain((0..words).flat_map(|at| word(at).to_le_bytes()))
            .collect()
    }

    fn by_snap(stream: &[u8]) -> Option<Vec<u8>> {
        snap::raw::Decoder::new().decompress_vec(stream).ok()
    }

    #[test]
    fn records_are_snappy_and_are_read_back_without_it() {
        let random = &mut fastrand::Rng::with_seed(1);
        for (low, range) in itertools::iproduct!(1..=3, [100, 9_000, 2_000_000, 1 << 29]) {
            let block = block(random, 3000, range);
            let stream = in_records(&block, 5, low);
            assert_eq!(by_snap(&stream).as_ref(), Some(&block));
            assert_eq!(decompress(stream.clone().into()).unwrap(), block);
            // Three bytes of length, five of the literal's tag, and its thirteen.
            if range < 1 << (8 * low + 6) {
                assert_eq!(from_records(&block[..13], &stream[21..], block.len()), Some(block));
            }
        }
    }

    #[test]
    fn a_damaged_stream_is_read_or_refused_as_snap_does() {
        let random = &mut fastrand::Rng::with_seed(2);
        for low in (1..=3).cycle().take(6000) {
            let mut stream = in_records(&block(random, 12, 300), 5, low);
            let at = random.usize(1..stream.len());
            match random.u8(..4) {
                0 => stream.truncate(at),
                1 => stream.insert(at, random.u8(..)),
                _ => stream[at] ^= 1 << random.u8(..8),
            }
            assert_eq!(decompress(stream.clone().into()).ok().map(Vec::from), by_snap(&stream));
        }
    }

    #[test]
    fn records_are_chosen_only_where_they_are_nearly_as_small() {
        let is_in_records = |values: Vec<u64>| {
            let block = values.iter().flat_map(|value| value.to_le_bytes()).collect_vec();
            let stream = compress(&block, values.len()).unwrap().unwrap();
            assert_eq!(by_snap(&stream), Some(block));
            stream[3] == LITERAL_WITH_FOUR_LENGTH_BYTES
        };
        let mut random = fastrand::Rng::with_seed(3);
        assert!(is_in_records((0..4000).map(|_| random.u64(..200_000)).collect()));
        assert!(is_in_records((0..4000).map(|at| at * 800 + random.u64(..800)).collect()));
        // A run of one value is a few long copies.
        assert!(!is_in_records((0..4000).map(|at| at / 50).collect()));
    }
}

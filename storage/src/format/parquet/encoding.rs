//! Parquet's encodings of levels and values.

use crate::format::strings::Strings;
use crate::format::varint::{self, bit_width, zigzag};

/// Packs `width` bits of each value, lowest bit first, and fills the last byte with zeros.
#[inline]
pub fn bit_pack(out: &mut Vec<u8>, values: impl Iterator<Item = u64>, width: u32) {
    let (mut pending, mut bits) = (0u64, 0);
    for value in values {
        pending |= value << bits;
        bits += width;
        if bits >= 64 {
            out.extend_from_slice(&pending.to_le_bytes());
            bits -= 64;
            pending = if bits == 0 { 0 } else { value >> (width - bits) };
        }
    }
    out.extend_from_slice(&pending.to_le_bytes()[..bits.div_ceil(8) as usize]);
}

/// Shorter runs cost a reader more in headers than they save.
const SHORTEST_RUN: usize = 32;
const SHORTEST_RUN_BITS: usize = 128;
/// The most that Java's writer packs under one header.
const LONGEST_PACKING: usize = 504;

/// The hybrid of runs and bit-packed groups of eight, for levels and dictionary numbers.
pub fn hybrid<T: Copy + Eq + Into<u64>>(out: &mut Vec<u8>, values: &[T], width: u32) {
    let (mut packed_from, mut at) = (0, 0);
    while at < values.len() {
        let run = run_length(&values[at..]);
        if (run < SHORTEST_RUN || run * (width as usize) < SHORTEST_RUN_BITS) && run < values.len()
        {
            at += 8;
            continue;
        }
        pack_groups(out, &values[packed_from..at], width);
        varint::put(out, (run as u64) << 1);
        out.extend_from_slice(&values[at].into().to_le_bytes()[..width.div_ceil(8) as usize]);
        at += run;
        packed_from = at;
    }
    pack_groups(out, &values[packed_from..], width);
}

/// How many values equal the first, rounded down to whole blocks unless all of them do.
#[inline]
fn run_length<T: Copy + Eq>(values: &[T]) -> usize {
    let same = |block: &[T]| block.iter().fold(true, |same, value| same & (*value == values[0]));
    let (blocks, rest) = values.as_chunks::<SHORTEST_RUN>();
    match blocks.iter().position(|block| !same(block)) {
        None if same(rest) => values.len(),
        differing => differing.unwrap_or(blocks.len()) * SHORTEST_RUN,
    }
}

fn pack_groups<T: Copy + Into<u64>>(out: &mut Vec<u8>, values: &[T], width: u32) {
    for piece in values.chunks(LONGEST_PACKING) {
        let groups = piece.len().div_ceil(8);
        varint::put(out, (groups as u64) << 1 | 1);
        let end = out.len() + groups * width as usize;
        bit_pack(out, piece.iter().map(|&value| value.into()), width);
        out.resize(end, 0);
    }
}

/// Levels as a page of the first version holds them: their length in bytes comes first.
pub fn levels(out: &mut Vec<u8>, levels: &[u8], deepest: i16) {
    if deepest > 0 {
        let start = out.len();
        out.extend_from_slice(&[0; 4]);
        hybrid(out, levels, bit_width(deepest as u64));
        let length = (out.len() - start - 4) as u32;
        out[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }
}

pub fn plain(out: &mut Vec<u8>, values: &Strings) {
    if values.width().is_some() {
        return out.extend_from_slice(&values.bytes);
    }
    out.reserve(values.bytes.len() + 4 * values.len());
    for value in values.iter() {
        out.extend_from_slice(&(value.bytes.len() as u32).to_le_bytes());
        out.extend_from_slice(value.bytes);
    }
}

const DELTA_BLOCK: usize = 128;
const DELTA_MINIBLOCK: usize = 32;

/// DELTA_BINARY_PACKED. Differences wrap at the column's own width, of 32 or 64 `bits`.
pub fn delta_integers(out: &mut Vec<u8>, values: &[i64], bits: u32) {
    for header in [DELTA_BLOCK, DELTA_BLOCK / DELTA_MINIBLOCK, values.len()] {
        varint::put(out, header as u64);
    }
    varint::put(out, zigzag(values.first().copied().unwrap_or(0)));
    let spare = 64 - bits;
    let deltas: Vec<i64> =
        values.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]) << spare >> spare).collect();
    for block in deltas.chunks(DELTA_BLOCK) {
        let least = block.iter().copied().min().unwrap_or(0);
        varint::put(out, zigzag(least));
        let widths_at = out.len();
        out.extend_from_slice(&[0; DELTA_BLOCK / DELTA_MINIBLOCK]);
        for (index, miniblock) in block.chunks(DELTA_MINIBLOCK).enumerate() {
            let excess = miniblock.iter().map(|delta| delta.wrapping_sub(least) as u64);
            let width = bit_width(excess.clone().fold(0, |all, excess| all | excess));
            out[widths_at + index] = width as u8;
            let end = out.len() + DELTA_MINIBLOCK * width as usize / 8;
            bit_pack(out, excess, width);
            out.resize(end, 0);
        }
    }
}

/// DELTA_BYTE_ARRAY: each string without the prefix that it shares with the one before.
pub fn delta_strings(out: &mut Vec<u8>, values: &Strings) {
    let (mut prefixes, mut lengths, mut suffixes) = (Vec::new(), Vec::new(), Vec::new());
    let mut previous: &[u8] = &[];
    for value in values.iter().map(|value| value.bytes) {
        let shared = previous.iter().zip(value).take_while(|(a, b)| a == b).count();
        prefixes.push(shared as i64);
        lengths.push((value.len() - shared) as i64);
        suffixes.extend_from_slice(&value[shared..]);
        previous = value;
    }
    delta_integers(out, &prefixes, 32);
    delta_integers(out, &lengths, 32);
    out.extend_from_slice(&suffixes);
}

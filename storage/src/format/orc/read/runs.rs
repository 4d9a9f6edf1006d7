//! ORC's run-length encodings, decoded.
//!
//! See "Run Length Encoding" in the ORC v1 specification.

use arrow::buffer::{BooleanBuffer, Buffer};

use super::input::{Input, Positions};
use crate::format::fault::{Fault, Outcome};
use crate::format::orc::{WIDTHS, width_code};
use crate::format::varint::{self, unzigzag};

/// A count from a damaged file must not be allocated before its values have been seen.
const MOST_RESERVED: usize = 1 << 16;
const LONGEST_RUN: usize = 512;

/// Values of one stream. A run that a read ends in is kept for the next.
pub struct RleDecoder<T> {
    input: Input,
    decode_run: fn(&mut Input, &mut Vec<T>) -> Outcome<()>,
    left_over: Vec<T>,
}

impl<T: Copy> RleDecoder<T> {
    pub fn read(&mut self, count: usize) -> Outcome<Vec<T>> {
        let mut values = Vec::with_capacity(count.min(MOST_RESERVED) + LONGEST_RUN);
        values.append(&mut self.left_over);
        while values.len() < count {
            (self.decode_run)(&mut self.input, &mut values)?;
        }
        self.left_over.extend(values.drain(count..));
        Ok(values)
    }

    pub fn seek(&mut self, positions: &mut Positions) -> Outcome<()> {
        self.input.seek(positions)?;
        self.left_over.clear();
        self.read(positions.take()? as usize).map(drop)
    }
}

impl RleDecoder<i64> {
    pub fn integers(input: Input, second_version: bool, signed: bool) -> Self {
        let decode_run = match (second_version, signed) {
            (true, true) => version_2::<true>,
            (true, false) => version_2::<false>,
            (false, true) => version_1::<true>,
            (false, false) => version_1::<false>,
        };
        Self { input, decode_run, left_over: Vec::new() }
    }
}

impl RleDecoder<u8> {
    pub fn bytes(input: Input) -> Self {
        Self { input, decode_run: byte_run, left_over: Vec::new() }
    }
}

pub struct Booleans {
    bytes: RleDecoder<u8>,
    /// How many bits of the next byte have been read.
    used: usize,
}

impl Booleans {
    pub fn new(input: Input) -> Self {
        Self { bytes: RleDecoder::bytes(input), used: 0 }
    }

    pub fn read(&mut self, count: usize) -> Outcome<BooleanBuffer> {
        if count == 0 {
            return Ok(BooleanBuffer::new_unset(0));
        }
        let (start, end) = (self.used, self.used + count);
        let mut bytes = self.bytes.read(end.div_ceil(8))?;
        self.used = end % 8;
        if self.used > 0 {
            self.bytes.left_over.insert(0, bytes[end / 8]);
        }
        bytes.iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        Ok(BooleanBuffer::new(Buffer::from_vec(bytes), start, count))
    }

    pub fn seek(&mut self, positions: &mut Positions) -> Outcome<()> {
        self.bytes.seek(positions)?;
        self.used = 0;
        self.read(positions.take()? as usize).map(drop)
    }
}

fn byte_run(input: &mut Input, out: &mut Vec<u8>) -> Outcome<()> {
    match usize::from(input.byte()?) {
        repeats @ ..128 => out.extend(std::iter::repeat_n(input.byte()?, repeats + 3)),
        negated => out.extend_from_slice(&input.take(256 - negated)?[..256 - negated]),
    }
    Ok(())
}

#[inline]
fn value<const SIGNED: bool>(stored: u64) -> i64 {
    if SIGNED { unzigzag(stored) } else { stored as i64 }
}

fn next_varint(input: &mut Input) -> Outcome<u64> {
    let (value, length) = varint::get(input.peek(10)?)?;
    input.consume(length).map(|()| value)
}

fn big_endian(input: &mut Input, bytes: usize) -> Outcome<u64> {
    Ok(input.take(bytes)?[..bytes].iter().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}

fn even_steps(out: &mut Vec<i64>, first: i64, step: i64, count: usize) {
    out.extend((0..count as i64).map(|index| first.wrapping_add(step.wrapping_mul(index))));
}

fn version_1<const SIGNED: bool>(input: &mut Input, out: &mut Vec<i64>) -> Outcome<()> {
    match usize::from(input.byte()?) {
        repeats @ ..128 => {
            let step = i64::from(input.byte()? as i8);
            even_steps(out, value::<SIGNED>(next_varint(input)?), step, repeats + 3);
        }
        negated => {
            for _ in negated..256 {
                out.push(value::<SIGNED>(next_varint(input)?));
            }
        }
    }
    Ok(())
}

fn version_2<const SIGNED: bool>(input: &mut Input, out: &mut Vec<i64>) -> Outcome<()> {
    let header = usize::from(input.byte()?);
    if header >> 6 == 0 {
        let repeated = value::<SIGNED>(big_endian(input, (header >> 3) + 1)?);
        out.extend(std::iter::repeat_n(repeated, (header & 7) + 3));
        return Ok(());
    }
    let code = header >> 1 & 31;
    let count = ((header & 1) << 8 | usize::from(input.byte()?)) + 1;
    match header >> 6 {
        1 => unpack(input, count, WIDTHS[code], out, value::<SIGNED>),
        2 => patched(input, count, WIDTHS[code], out),
        _ => {
            let first = value::<SIGNED>(next_varint(input)?);
            let step = unzigzag(next_varint(input)?);
            if code == 0 || count <= 2 {
                even_steps(out, first, step, count);
                return Ok(());
            }
            let mut last = first.wrapping_add(step);
            out.extend([first, last]);
            let direction = if step < 0 { -1 } else { 1 };
            unpack(input, count - 2, WIDTHS[code], out, move |step| {
                last = last.wrapping_add((step as i64).wrapping_mul(direction));
                last
            })
        }
    }
}

/// Distances from a base, whose few high bits come separately.
fn patched(input: &mut Input, count: usize, width: u32, out: &mut Vec<i64>) -> Outcome<()> {
    let (third, fourth) = (usize::from(input.byte()?), u32::from(input.byte()?));
    let (base_bytes, patch_width) = ((third >> 5) + 1, WIDTHS[third & 31]);
    let entry_width = WIDTHS.get(width_code(patch_width + (fourth >> 5) + 1));
    let malformed = || Fault::damaged("a run of integers has a malformed patch");
    let sign = 1 << (8 * base_bytes - 1);
    let base = match big_endian(input, base_bytes)? {
        negative if negative & sign != 0 => -((negative ^ sign) as i64),
        base => base as i64,
    };
    let (start, mut patches) = (out.len(), Vec::new());
    unpack(input, count, width, out, |distance| distance as i64)?;
    let entry_width = *entry_width.ok_or_else(malformed)?;
    unpack(input, (fourth & 31) as usize, entry_width, &mut patches, |patch| patch as i64)?;
    let mut at = start;
    for patch in patches.into_iter().map(|patch| patch as u64) {
        at += (patch >> patch_width) as usize;
        let high = (patch & ((1 << patch_width) - 1)).checked_shl(width).unwrap_or(0);
        *out.get_mut(at).ok_or_else(malformed)? |= high as i64;
    }
    out[start..].iter_mut().for_each(|value| *value = value.wrapping_add(base));
    Ok(())
}

/// Numbers of `width` bits, highest bit first. Each is within one load of eight bytes, as widths
/// above 32 are whole bytes.
#[inline]
fn unpack(
    input: &mut Input,
    count: usize,
    width: u32,
    out: &mut Vec<i64>,
    mut convert: impl FnMut(u64) -> i64,
) -> Outcome<()> {
    let bytes = input.take((count * width as usize).div_ceil(8))?;
    out.extend((0..count).map(move |index| {
        let bit = index * width as usize;
        let word = bytes[bit / 8..].first_chunk().map_or(0, |word| u64::from_be_bytes(*word));
        convert(word << (bit % 8) >> (64 - width))
    }));
    Ok(())
}

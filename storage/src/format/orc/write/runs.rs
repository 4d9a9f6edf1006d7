//! ORC's run-length encodings. Each call starts a fresh run, so that a reader can start there.

use crate::format::orc::{WIDTHS, width_code};
use crate::format::varint::{self, bit_width, zigzag};

const LONGEST_RUN: usize = 512;
const DIRECT: u8 = 1 << 6;
const DELTA: u8 = 3 << 6;

/// Version 2, without its patched runs.
pub fn integers(out: &mut Vec<u8>, values: &[i64], signed: bool) {
    let mut encoder = Integers { out, signed };
    values.chunks(LONGEST_RUN).for_each(|block| encoder.block(block));
}

struct Integers<'a> {
    out: &'a mut Vec<u8>,
    signed: bool,
}

/// What one pass over some values tells about the cheapest way to store them.
struct RunProfile {
    direct_bits: u32,
    /// `None` unless the values only rise or only fall.
    delta_bits: Option<u32>,
    changes: usize,
}

impl Integers<'_> {
    fn stored(&self, value: i64) -> u64 {
        if self.signed { zigzag(value) } else { value as u64 }
    }

    fn shape(&self, values: &[i64]) -> RunProfile {
        let (mut all, mut rises, mut falls, mut changes) = (zigzag(values[0]), 0, 0, 0);
        for (&before, &value) in values.iter().zip(&values[1..]) {
            all |= zigzag(value);
            rises |= value.wrapping_sub(before);
            falls |= before.wrapping_sub(value);
            changes += usize::from(value != before);
        }
        // Between values of 63 bits, no difference wraps.
        let steps = [rises, falls].into_iter().find(|&steps| steps >= 0 && all >> 63 == 0);
        RunProfile {
            direct_bits: bit_width(if self.signed { all } else { all >> 1 }),
            delta_bits: steps.map(|steps| bit_width(steps as u64)),
            changes,
        }
    }

    fn block(&mut self, values: &[i64]) {
        let shape = self.shape(values);
        let packed_bits = values.len() * shape.delta_bits.unwrap_or(shape.direct_bits) as usize;
        let run_bits = (shape.changes + 1) * (shape.direct_bits as usize + 24);
        if shape.changes > 0 && packed_bits <= run_bits {
            return self.literals(values, &shape);
        }
        let (mut pending, mut at) = (0, 0);
        for run in values.chunk_by(|a, b| a == b) {
            if run.len() >= 3 {
                self.few_literals(&values[pending..at]);
                self.repeat(run[0], run.len());
                pending = at + run.len();
            }
            at += run.len();
        }
        self.few_literals(&values[pending..]);
    }

    fn few_literals(&mut self, values: &[i64]) {
        if !values.is_empty() {
            self.literals(values, &self.shape(values));
        }
    }

    fn literals(&mut self, values: &[i64], shape: &RunProfile) {
        // The first step of a delta run gives its direction, so it must not be zero.
        let level = values.windows(2).take_while(|pair| pair[0] == pair[1]).count();
        match shape.delta_bits {
            Some(bits) if bits < shape.direct_bits && values.len() > level + 3 => {
                match level {
                    0 => {}
                    1 | 2 => self.direct(&values[..level], shape.direct_bits),
                    _ => self.repeat(values[0], level),
                }
                self.delta(&values[level..], bits);
            }
            _ => self.direct(values, shape.direct_bits),
        }
    }

    fn header(&mut self, kind: u8, code: usize, count: usize) {
        let count = count - 1;
        self.out.extend([kind | (code as u8) << 1 | (count >> 8) as u8, count as u8]);
    }

    fn repeat(&mut self, value: i64, count: usize) {
        let value = self.stored(value);
        if count <= 10 {
            let bytes = bit_width(value).div_ceil(8).max(1) as usize;
            self.out.push(((bytes - 1) << 3 | (count - 3)) as u8);
            self.out.extend_from_slice(&value.to_be_bytes()[8 - bytes..]);
        } else {
            self.header(DELTA, 0, count);
            varint::put(self.out, value);
            self.out.push(0);
        }
    }

    fn direct(&mut self, values: &[i64], bits: u32) {
        let code = width_code(bits);
        self.header(DIRECT, code, values.len());
        match self.signed {
            true => bit_pack(self.out, values.iter().map(|&value| zigzag(value)), WIDTHS[code]),
            false => bit_pack(self.out, values.iter().map(|&value| value as u64), WIDTHS[code]),
        }
    }

    fn delta(&mut self, values: &[i64], bits: u32) {
        let first_step = values[1] - values[0];
        let steps = values[1..].windows(2).map(|pair| pair[1].abs_diff(pair[0]));
        let even = steps.clone().all(|step| step == first_step.unsigned_abs());
        // The code of one bit means even steps here.
        let code = if even { 0 } else { width_code(bits.max(2)) };
        self.header(DELTA, code, values.len());
        let first = self.stored(values[0]);
        varint::put(self.out, first);
        varint::put(self.out, zigzag(first_step));
        if !even {
            bit_pack(self.out, steps, WIDTHS[code]);
        }
    }
}

/// Packs `width` bits of each value, highest bit first.
#[inline]
fn bit_pack(out: &mut Vec<u8>, values: impl Iterator<Item = u64>, width: u32) {
    let (mut pending, mut free) = (0u64, 64);
    for value in values {
        if width < free {
            free -= width;
            pending |= value << free;
        } else {
            let over = width - free;
            out.extend_from_slice(&(pending | value >> over).to_be_bytes());
            free = 64 - over;
            pending = value.checked_shl(free).unwrap_or(0);
        }
    }
    out.extend_from_slice(&pending.to_be_bytes()[..(64 - free).div_ceil(8) as usize]);
}

pub fn bytes(out: &mut Vec<u8>, values: &[u8]) {
    let literals = |out: &mut Vec<u8>, values: &[u8]| {
        for piece in values.chunks(128) {
            out.push((piece.len() as u8).wrapping_neg());
            out.extend_from_slice(piece);
        }
    };
    let (mut pending, mut at) = (0, 0);
    for run in values.chunk_by(|a, b| a == b).flat_map(|run| run.chunks(130)) {
        if run.len() >= 3 {
            literals(out, &values[pending..at]);
            out.extend([run.len() as u8 - 3, run[0]]);
            pending = at + run.len();
        }
        at += run.len();
    }
    literals(out, &values[pending..]);
}

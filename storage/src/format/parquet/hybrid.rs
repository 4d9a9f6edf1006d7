//! Parquet's hybrid of runs and bit-packed groups, decoded.
//!
//! See "Run Length Encoding / Bit-Packing Hybrid" in parquet-format's `Encodings.md`.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::NullBuffer;
use bytes::{Buf, Bytes};

use crate::format::decoded::word_at;
use crate::format::fault::{Fault, Outcome};
use crate::format::varint;

pub struct Hybrid {
    /// Starts after the current run.
    rest: Bytes,
    width: usize,
    run: RleRun,
    left: usize,
}

enum RleRun {
    Repeated(u32),
    Packed { bytes: Bytes, next_bit: usize },
}

impl Hybrid {
    pub fn new(bytes: Bytes, width: u8) -> Outcome<Self> {
        if width > 32 {
            return Err(Fault::damaged("its dictionary numbers are wider than 32 bits"));
        }
        Ok(Self { rest: bytes, width: width.into(), run: RleRun::Repeated(0), left: 0 })
    }

    /// How many of `wanted` values the current run gives, after moving on if it is spent.
    fn take(&mut self, wanted: usize) -> Outcome<usize> {
        while self.left == 0 {
            let (header, length) = varint::get(&self.rest)?;
            self.rest.advance(length);
            let count = (header >> 1).min(u32::MAX.into()) as usize;
            if header & 1 == 1 {
                // Some writers do not fill the last group.
                let (bytes, length) = (self.rest.clone(), self.rest.len().min(count * self.width));
                self.rest.advance(length);
                self.left = (length * 8).checked_div(self.width).unwrap_or(count * 8);
                self.run = RleRun::Packed { bytes, next_bit: 0 };
            } else {
                let value = self.rest.try_get_uint_le(self.width.div_ceil(8));
                self.run = RleRun::Repeated(value.map_err(|_| Fault::cut_short())? as u32);
                self.left = count;
            }
        }
        let count = self.left.min(wanted);
        self.left -= count;
        Ok(count)
    }

    pub fn read(&mut self, count: usize) -> Outcome<Vec<u32>> {
        let (mut values, width) = (Vec::with_capacity(count), self.width);
        while values.len() < count {
            let step = self.take(count - values.len())?;
            match &mut self.run {
                RleRun::Repeated(value) => values.extend(std::iter::repeat_n(*value, step)),
                RleRun::Packed { bytes, next_bit } => {
                    let (bytes, first, mask) = (&bytes[..], *next_bit, (1 << width) - 1);
                    values.extend((0..step).map(move |index| {
                        let bit = first + index * width;
                        (u64::from_le_bytes(word_at(bytes, bit / 8)) >> (bit % 8) & mask) as u32
                    }));
                    *next_bit += step * width;
                }
            }
        }
        Ok(values)
    }

    /// The definition levels of a column that is not nested; `None` if it has no NULL. Packed
    /// levels of one bit are already Arrow's bitmap.
    pub fn nulls(levels: Bytes, rows: usize) -> Outcome<Option<NullBuffer>> {
        let (mut levels, mut valid) = (Self::new(levels, 1)?, BooleanBufferBuilder::new(0));
        while valid.len() < rows {
            let step = levels.take(rows - valid.len())?;
            match &levels.run {
                RleRun::Repeated(1) if step == rows => return Ok(None),
                RleRun::Repeated(level @ (0 | 1)) => valid.append_n(step, *level == 1),
                RleRun::Repeated(_) => {
                    return Err(Fault::damaged("a level is deeper than its column"));
                }
                RleRun::Packed { bytes, .. } => valid.append_packed_range(0..step, bytes),
            }
        }
        Ok(Some(NullBuffer::new(valid.finish())).filter(|nulls| nulls.null_count() > 0))
    }
}

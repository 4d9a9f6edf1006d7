//! Parquet's hybrid of runs and bit-packed groups, decoded.
//!
//! See "Run Length Encoding / Bit-Packing Hybrid" in parquet-format's `Encodings.md`.

use arrow::buffer::{BooleanBuffer, NullBuffer};
use bytes::Bytes;

use crate::format::decoded::word_at;
use crate::format::fault::{Fault, Outcome};
use crate::format::varint;

pub struct Hybrid {
    bytes: Bytes,
    /// Where the run after the current one starts.
    next: usize,
    width: usize,
    run: RleRun,
    left: usize,
}

#[derive(Clone, Copy)]
enum RleRun {
    Repeated(u32),
    /// From this bit on.
    Packed(usize),
}

impl Hybrid {
    pub fn new(bytes: Bytes, width: u8) -> Outcome<Self> {
        if width > 32 {
            return Err(Fault::damaged("its dictionary numbers are wider than 32 bits"));
        }
        Ok(Self { bytes, next: 0, width: width.into(), run: RleRun::Repeated(0), left: 0 })
    }

    /// The next values of one run, and how many of `wanted` they are.
    #[inline(always)]
    fn take(&mut self, wanted: usize) -> Outcome<(RleRun, usize)> {
        while self.left == 0 {
            let (header, length) = match self.bytes.get(self.next) {
                Some(&short @ ..128) => (short.into(), 1),
                _ => varint::get(&self.bytes[self.next..])?,
            };
            let (count, start) = ((header >> 1).min(u32::MAX.into()) as usize, self.next + length);
            if header & 1 == 1 {
                // Some writers do not fill the last group.
                self.next = self.bytes.len().min(start + count * self.width);
                self.left = if self.next < self.bytes.len() {
                    count * 8
                } else {
                    ((self.next - start) * 8).checked_div(self.width).unwrap_or(count * 8)
                };
                self.run = RleRun::Packed(start * 8);
            } else {
                let size = self.width.div_ceil(8);
                self.next = Some(start + size)
                    .filter(|end| *end <= self.bytes.len())
                    .ok_or_else(Fault::cut_short)?;
                (self.run, self.left) =
                    (RleRun::Repeated(self.bits(start * 8, size * 8) as u32), count);
            }
        }
        let (run, count) = (self.run, self.left.min(wanted));
        self.left -= count;
        if let RleRun::Packed(bit) = &mut self.run {
            *bit += count * self.width;
        }
        Ok((run, count))
    }

    /// At most 56 of them.
    #[inline(always)]
    fn bits(&self, first: usize, count: usize) -> u64 {
        u64::from_le_bytes(word_at(&self.bytes, first / 8)) >> (first % 8) & ((1 << count) - 1)
    }

    pub fn read(&mut self, count: usize) -> Outcome<Vec<u32>> {
        let (mut values, mut done, width) = (vec![0; count], 0, self.width);
        while done < count {
            let (run, step) = self.take(count - done)?;
            let out = &mut values[done..done + step];
            done += step;
            match run {
                RleRun::Repeated(value) => out.fill(value),
                RleRun::Packed(first) => {
                    let head = (0..8)
                        .find(|index| (first + index * width).is_multiple_of(8))
                        .unwrap_or(0)
                        .min(step);
                    let tail = head
                        + unpack(
                            &self.bytes[(first + head * width) / 8..],
                            width,
                            &mut out[head..],
                        );
                    (0..head).chain(tail..step).for_each(|index| {
                        out[index] = self.bits(first + index * width, width) as u32
                    });
                }
            }
        }
        Ok(values)
    }

    /// Passes `count` values, and gives those at these ascending places.
    pub fn read_at(&mut self, count: usize, mut places: &[u32]) -> Outcome<Vec<u32>> {
        if places.len() > count / 3 {
            let all = self.read(count)?;
            return Ok(places.iter().map(|place| all[*place as usize]).collect());
        }
        let (mut values, mut done, width) = (Vec::with_capacity(places.len()), 0, self.width);
        while done < count {
            let (run, step) = self.take(count - done)?;
            let here;
            (here, places) = places.split_at(
                places.iter().take_while(|place| (**place as usize) < done + step).count(),
            );
            match run {
                RleRun::Repeated(value) => values.resize(values.len() + here.len(), value),
                RleRun::Packed(first) => values.extend(here.iter().map(|place| {
                    self.bits(first + (*place as usize - done) * width, width) as u32
                })),
            }
            done += step;
        }
        Ok(values)
    }

    /// The definition levels of a column that is not nested; `None` if it has no NULL.
    pub fn nulls(levels: Bytes, rows: usize) -> Outcome<Option<NullBuffer>> {
        let (mut levels, mut words, mut done) = (Self::new(levels, 1)?, Vec::<u64>::new(), 0);
        while done < rows {
            let (run, step) = levels.take(rows - done)?;
            match run {
                RleRun::Repeated(1) if step == rows => return Ok(None),
                RleRun::Repeated(2..) => {
                    return Err(Fault::damaged("a level is deeper than its column"));
                }
                _ if words.len() < (done + step) / 64 + 2 => {
                    words.resize((done + step) / 64 + 256, 0)
                }
                _ => {}
            }
            for start in (0..step).step_by(56) {
                let (count, at) = ((step - start).min(56), done + start);
                let bits = match run {
                    RleRun::Repeated(level) => (u64::from(level) << count) - u64::from(level),
                    RleRun::Packed(first) => levels.bits(first + start, count),
                };
                words[at / 64] |= bits << (at % 64);
                words[at / 64 + 1] |= bits >> 1 >> (63 - at % 64);
            }
            done += step;
        }
        Ok(Some(NullBuffer::new(BooleanBuffer::new(words.into(), 0, rows)))
            .filter(|nulls| nulls.null_count() > 0))
    }
}

/// Fills the start of `out` with whole groups of eight, and says how far.
fn unpack(bytes: &[u8], width: usize, out: &mut [u32]) -> usize {
    fn groups<const WIDTH: usize>(bytes: &[u8], out: &mut [u32]) -> usize {
        let groups = bytes.windows(WIDTH + 8).step_by(WIDTH).zip(out.as_chunks_mut::<8>().0);
        let count = groups.len();
        for (bytes, out) in groups {
            *out = std::array::from_fn(|index| {
                (u64::from_le_bytes(word_at(&bytes[..WIDTH + 8], index * WIDTH / 8))
                    >> (index * WIDTH % 8)) as u32
                    & ((1 << WIDTH) - 1)
            });
        }
        count * 8
    }
    macro_rules! by_width { ($($width:literal)*) => { match width { $($width => groups::<$width>(bytes, out),)* _ => 0 } }; }
    by_width!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20)
}

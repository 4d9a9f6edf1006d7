//! The streams of one stripe, and where each group of rows starts in them.

use std::io::Write;

use arrow::array::BooleanBufferBuilder;

use super::runs;
use crate::format::codec::Codec;
use crate::format::fault::Outcome;

pub const CHUNK_BYTES: usize = 128 << 10;

/// Bytes that are encoded but not yet compressed.
#[derive(Default)]
pub struct Stream {
    pub bytes: Vec<u8>,
    /// For each group of rows, its first byte and what a reader must skip of the run there.
    starts: Vec<(usize, Skip)>,
    grouped: usize,
}

#[derive(Clone, Copy)]
pub enum Skip {
    /// The stream has no runs.
    Nothing,
    Values,
    Bits(u8),
}

impl Stream {
    /// Makes a group of the bytes added since the last one.
    pub fn end_group(&mut self, skip: Skip) {
        self.starts.push((std::mem::replace(&mut self.grouped, self.bytes.len()), skip));
    }

    pub fn integer_group(&mut self, values: &[i64], signed: bool) {
        runs::integers(&mut self.bytes, values, signed);
        self.end_group(Skip::Values);
    }

    pub fn byte_group(&mut self, values: &[u8], skip: Skip) {
        runs::bytes(&mut self.bytes, values);
        self.end_group(skip);
    }

    /// Compresses the stream, and adds its part to each group's positions in the row index.
    pub fn finish(self, codec: Codec, positions: &mut [Vec<u64>]) -> Outcome<Vec<u8>> {
        let (stored, chunk_starts) = compress(self.bytes, codec)?;
        for (positions, (start, skip)) in positions.iter_mut().zip(self.starts) {
            match codec {
                Codec::None => positions.push(start as u64),
                _ => positions
                    .extend([chunk_starts[start / CHUNK_BYTES], (start % CHUNK_BYTES) as u64]),
            }
            match skip {
                Skip::Nothing => {}
                Skip::Values => positions.push(0),
                Skip::Bits(bits) => positions.extend([0, bits.into()]),
            }
        }
        Ok(stored)
    }
}

/// The stored bytes, and where each chunk starts and the last one ends.
pub fn compress(bytes: Vec<u8>, codec: Codec) -> Outcome<(Vec<u8>, Vec<u64>)> {
    if codec == Codec::None {
        return Ok((bytes, Vec::new()));
    }
    let mut stored = Vec::with_capacity(bytes.len() + bytes.len() / 1024 + 3);
    let mut starts = vec![0];
    for chunk in bytes.chunks(CHUNK_BYTES) {
        let packed = codec.compress(chunk)?.filter(|packed| packed.len() < chunk.len());
        let body = packed.as_deref().unwrap_or(chunk);
        let header = (body.len() as u32) << 1 | u32::from(packed.is_none());
        stored.write_all(&header.to_le_bytes()[..3])?;
        stored.write_all(body)?;
        starts.push(stored.len() as u64);
    }
    Ok((stored, starts))
}

/// Booleans. They are encoded when the stripe ends, as a group may end inside a byte.
pub struct Bits {
    pub bits: BooleanBufferBuilder,
    ends: Vec<usize>,
}

impl Default for Bits {
    fn default() -> Self {
        Self { bits: BooleanBufferBuilder::new(0), ends: Vec::new() }
    }
}

impl Bits {
    pub fn end_group(&mut self) {
        self.ends.push(self.bits.len());
    }

    pub fn into_stream(self) -> Stream {
        let bytes: Vec<u8> = self.bits.as_slice().iter().map(|byte| byte.reverse_bits()).collect();
        let (mut stream, mut start) = (Stream::default(), 0);
        for (group, &end) in self.ends.iter().enumerate() {
            let last_byte = if group + 1 == self.ends.len() { end.div_ceil(8) } else { end / 8 };
            stream.byte_group(&bytes[start / 8..last_byte], Skip::Bits((start % 8) as u8));
            start = end;
        }
        stream
    }
}

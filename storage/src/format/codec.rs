//! Compression of Parquet pages and ORC chunks.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::{DeflateEncoder, GzEncoder};

use super::fault::{Fault, Outcome};
use super::varint;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None,
    Snappy,
    Gzip,
    /// With zlib's header in a text file, and without it in ORC, which calls it zlib.
    Deflate,
    Zstd,
}

/// Snappy is chosen for speed, and is at its slowest, both ways, on bytes that it can barely
/// shrink. So much of a block tells whether it will.
const SNAPPY_SAMPLE: usize = 8 << 10;

impl Codec {
    /// `None` when the block is better stored than compressed.
    pub fn compress(self, block: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let level = flate2::Compression::default();
        Ok(Some(match self {
            Self::None => return Ok(None),
            Self::Snappy => {
                let sample = &block[block.len().saturating_sub(SNAPPY_SAMPLE) / 2..];
                let sample = &sample[..sample.len().min(SNAPPY_SAMPLE)];
                let mut encoder = snap::raw::Encoder::new();
                let mut packed = encoder.compress_vec(sample)?;
                if packed.len() > sample.len() / 4 * 3 {
                    return Ok(None);
                } else if sample.len() < block.len() {
                    packed = encoder.compress_vec(block)?;
                }
                packed.shrink_to_fit();
                packed
            }
            Self::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), level);
                encoder.write_all(block)?;
                encoder.finish()?
            }
            Self::Deflate => {
                let mut encoder = DeflateEncoder::new(Vec::new(), level);
                encoder.write_all(block)?;
                encoder.finish()?
            }
            Self::Zstd => zstd::bulk::compress(block, zstd::DEFAULT_COMPRESSION_LEVEL)?,
        }))
    }
}

const LITERAL_WITH_FOUR_LENGTH_BYTES: u8 = 63 << 2;

/// A valid Snappy stream that holds `block` as one literal, since a Parquet page of the first
/// version cannot be marked as stored.
pub fn snappy_literal(block: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(block.len() + 10);
    varint::put(&mut out, block.len() as u64);
    if let Some(last) = block.len().checked_sub(1) {
        out.push(LITERAL_WITH_FOUR_LENGTH_BYTES);
        out.extend_from_slice(&(last as u32).to_le_bytes());
        out.extend_from_slice(block);
    }
    out
}

/// Undoes Snappy, with no copy if the stream is a [`snappy_literal`].
pub fn unsnap(stream: Bytes) -> Outcome<Bytes> {
    if stream.is_empty() {
        return Ok(stream);
    }
    let (length, header) = varint::get(&stream)?;
    match &stream[header..] {
        [LITERAL_WITH_FOUR_LENGTH_BYTES, a, b, c, d, block @ ..]
            if u64::from(u32::from_le_bytes([*a, *b, *c, *d])) + 1 == length
                && block.len() as u64 == length =>
        {
            Ok(stream.slice_ref(block))
        }
        // At best, three bytes stand for 64.
        packed if length > packed.len() as u64 * 22 => Err(Fault::cut_short()),
        _ => Ok(snap::raw::Decoder::new().decompress_vec(&stream).map_err(Fault::damaged)?.into()),
    }
}

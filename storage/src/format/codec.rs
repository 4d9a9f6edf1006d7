//! Compression of Parquet pages and ORC chunks.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};

use super::fault::{Fault, Outcome};
use super::varint;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None,
    Snappy,
    Gzip,
    /// Deflate with no header, which ORC calls zlib.
    Deflate,
    /// Deflate with zlib's header, which Hadoop calls deflate.
    Zlib,
    Zstd,
}

/// Blocks left as they are after one that Snappy did not shrink by a quarter. Snappy is chosen
/// for speed, and is at its slowest, both ways, on bytes that it can barely shrink.
const BLOCKS_BETWEEN_TRIES: u32 = 15;
const SMALL_BLOCK: usize = 4096;

/// Compresses the blocks of one column.
pub struct Compressor {
    codec: Codec,
    resting: u32,
}

impl Compressor {
    pub fn new(codec: Codec) -> Self {
        Self { codec, resting: 0 }
    }

    pub fn codec(&self) -> Codec {
        self.codec
    }

    /// `None` when the block is better stored than compressed.
    pub fn compress(&mut self, block: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let level = flate2::Compression::default();
        Ok(Some(match self.codec {
            Codec::None => return Ok(None),
            Codec::Snappy if self.resting > 0 => {
                self.resting -= 1;
                return Ok(None);
            }
            Codec::Snappy => {
                let mut packed = snap::raw::Encoder::new().compress_vec(block)?;
                if packed.len() > block.len() / 4 * 3 {
                    let telling = block.len() >= SMALL_BLOCK;
                    self.resting = if telling { BLOCKS_BETWEEN_TRIES } else { 0 };
                    return Ok(None);
                }
                packed.shrink_to_fit();
                packed
            }
            Codec::Gzip => {
                let mut encoder = GzEncoder::new(Vec::new(), level);
                encoder.write_all(block)?;
                encoder.finish()?
            }
            Codec::Deflate => {
                let mut encoder = DeflateEncoder::new(Vec::new(), level);
                encoder.write_all(block)?;
                encoder.finish()?
            }
            Codec::Zlib => {
                let mut encoder = ZlibEncoder::new(Vec::new(), level);
                encoder.write_all(block)?;
                encoder.finish()?
            }
            Codec::Zstd => zstd::bulk::compress(block, zstd::DEFAULT_COMPRESSION_LEVEL)?,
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

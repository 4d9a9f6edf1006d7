//! Compression of Parquet pages and ORC chunks.

use std::io::{self, Write};

use flate2::write::{DeflateEncoder, GzEncoder, ZlibEncoder};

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

/// A valid Snappy stream that holds `block` as plain literals, since a Parquet page of the first
/// version cannot be marked as stored.
pub fn snappy_literals(block: &[u8]) -> Vec<u8> {
    const LITERAL_WITH_TWO_LENGTH_BYTES: u8 = 61 << 2;
    let mut out = Vec::with_capacity(block.len() + block.len() / 16384 + 16);
    varint::put(&mut out, block.len() as u64);
    for piece in block.chunks(1 << 16) {
        out.push(LITERAL_WITH_TWO_LENGTH_BYTES);
        out.extend_from_slice(&((piece.len() - 1) as u16).to_le_bytes());
        out.extend_from_slice(piece);
    }
    out
}

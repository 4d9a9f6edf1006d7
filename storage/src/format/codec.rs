//! Compression of Parquet pages and ORC chunks.

use std::io::{self, Write};

use flate2::write::{DeflateEncoder, GzEncoder};

use super::snappy;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    None,
    Snappy,
    Gzip,
    /// With zlib's header in a text file, and without it in ORC, which calls it zlib.
    Deflate,
    Zstd,
}

impl Codec {
    /// `None` when the block is better stored than compressed.
    pub fn compress(self, block: &[u8]) -> io::Result<Option<Vec<u8>>> {
        let level = flate2::Compression::default();
        Ok(Some(match self {
            Self::None => return Ok(None),
            Self::Snappy => return snappy::compress(block, 0),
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

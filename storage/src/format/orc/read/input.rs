//! One stream of a stripe, fetched and decompressed as it is read.

use std::io::Read;
use std::ops::Range;

use bytes::Bytes;
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::proto::{self, CompressionKind};
use orc_rust::reader::metadata::read_metadata;
use prost::Message;

use crate::format::counting::Window;
use crate::format::fault::{Fault, Outcome, foreign};
use crate::format::{snappy, varint};

/// No chunk's header can express more.
const LARGEST_CHUNK: u64 = 1 << 23;
const UNCOMPRESSED_STEP: u64 = 64 << 10;
/// Zeros after the last byte, so that decoders may load whole words.
pub const SLACK: usize = 32;

#[derive(Clone, Copy)]
pub enum Chunks {
    Uncompressed,
    Snappy,
    Zlib,
    Zstd,
    Other(Compression),
}

impl Chunks {
    pub fn of(postscript: &proto::PostScript) -> Outcome<Self> {
        let code = postscript.compression.unwrap_or(0);
        match CompressionKind::try_from(code) {
            Ok(CompressionKind::None) => Ok(Self::Uncompressed),
            Ok(CompressionKind::Snappy) => Ok(Self::Snappy),
            Ok(CompressionKind::Zlib) => Ok(Self::Zlib),
            Ok(CompressionKind::Zstd) => Ok(Self::Zstd),
            Ok(CompressionKind::Lzo | CompressionKind::Lz4) => Self::other(postscript),
            Err(_) => {
                Err(Fault::Unsupported(format!("its codec, number {code}, is not one skep reads")))
            }
        }
    }

    /// orc-rust hands out a codec only with a file's metadata, so it is shown an empty file.
    fn other(real: &proto::PostScript) -> Outcome<Self> {
        let root =
            proto::Type { kind: Some(proto::r#type::Kind::Struct.into()), ..Default::default() };
        let footer = proto::Footer { types: vec![root], ..Default::default() }.encode_to_vec();
        let postscript = proto::PostScript {
            footer_length: Some(footer.len() as u64 + 3),
            metadata_length: Some(0),
            compression: real.compression,
            compression_block_size: real.compression_block_size.map(|size| size.min(LARGEST_CHUNK)),
            ..Default::default()
        };
        let postscript = postscript.encode_to_vec();
        let stored = [(footer.len() as u8) << 1 | 1, 0, 0];
        let file = [&stored[..], &footer, &postscript, &[postscript.len() as u8]].concat();
        let codec = foreign(|| Ok(read_metadata(&mut Bytes::from(file))?))?.compression();
        Ok(codec.map_or(Self::Uncompressed, Self::Other))
    }

    /// In a compressed file, `chunk` starts with its header.
    fn decompress(self, chunk: Bytes, out: &mut Vec<u8>) -> Outcome<()> {
        let body = chunk.get(3..).unwrap_or_default();
        let mut append = |decoder: &mut dyn Read| decoder.take(LARGEST_CHUNK * 4).read_to_end(out);
        match self {
            Self::Uncompressed => out.extend_from_slice(&chunk),
            _ if chunk[0] & 1 == 1 => out.extend_from_slice(body),
            Self::Zlib => drop(append(&mut flate2::bufread::DeflateDecoder::new(body))?),
            Self::Zstd => drop(append(&mut zstd::Decoder::with_buffer(body)?)?),
            Self::Other(codec) => {
                foreign(|| {
                    Ok(append(&mut Decompressor::new(chunk.clone(), Some(codec), Vec::new()))?)
                })?;
            }
            Self::Snappy if varint::get(body)?.0 > LARGEST_CHUNK => {
                return Err(Fault::damaged("a chunk claims to hold over 8 MiB"));
            }
            Self::Snappy => out.extend_from_slice(&snappy::decompress(chunk.slice_ref(body))?),
        }
        Ok(())
    }
}

/// What the row index says of one column, to be taken number by number.
pub struct Positions<'a>(pub std::slice::Iter<'a, u64>);

impl Positions<'_> {
    pub fn take(&mut self) -> Outcome<u64> {
        self.0.next().copied().ok_or_else(|| Fault::damaged("its row index is incomplete"))
    }
}

pub struct Input {
    window: Window,
    chunks: Chunks,
    span: Range<u64>,
    next_chunk: u64,
    /// Ends with [`SLACK`].
    buffer: Vec<u8>,
    at: usize,
}

impl Input {
    pub fn new(window: Window, span: Range<u64>, chunks: Chunks) -> Self {
        Self { window, chunks, next_chunk: span.start, span, buffer: vec![0; SLACK], at: 0 }
    }

    pub fn message<M: Message + Default>(mut self) -> Outcome<M> {
        self.fill(usize::MAX)?;
        Ok(M::decode(&self.buffer[..self.available()])?)
    }

    fn available(&self) -> usize {
        self.buffer.len() - SLACK - self.at
    }

    /// The next `wanted` bytes or more, or else all that are left; then at least [`SLACK`] more.
    #[inline]
    pub fn peek(&mut self, wanted: usize) -> Outcome<&[u8]> {
        if self.available() < wanted && self.next_chunk < self.span.end {
            self.fill(wanted)?;
        }
        Ok(&self.buffer[self.at..])
    }

    #[inline]
    pub fn consume(&mut self, count: usize) -> Outcome<()> {
        if count > self.available() {
            return Err(Fault::cut_short());
        }
        self.at += count;
        Ok(())
    }

    /// Exactly `count` bytes, then at least [`SLACK`] more that are not consumed.
    #[inline]
    pub fn take(&mut self, count: usize) -> Outcome<&[u8]> {
        self.peek(count)?;
        self.consume(count)?;
        Ok(&self.buffer[self.at - count..])
    }

    pub fn byte(&mut self) -> Outcome<u8> {
        Ok(self.take(1)?[0])
    }

    pub fn seek(&mut self, positions: &mut Positions) -> Outcome<()> {
        self.next_chunk = self.span.start.saturating_add(positions.take()?);
        (self.buffer, self.at) = (vec![0; SLACK], 0);
        if !matches!(self.chunks, Chunks::Uncompressed) {
            self.take(positions.take()? as usize)?;
        }
        Ok(())
    }

    #[cold]
    fn fill(&mut self, wanted: usize) -> Outcome<()> {
        self.buffer.truncate(self.buffer.len() - SLACK);
        self.buffer.drain(..std::mem::take(&mut self.at));
        while self.buffer.len() < wanted && self.next_chunk < self.span.end {
            let left = self.span.end - self.next_chunk;
            let length = match self.chunks {
                Chunks::Uncompressed => left.min(UNCOMPRESSED_STEP),
                _ => {
                    let header = self.window.exactly(self.next_chunk, 3)?;
                    3 + u64::from(u32::from_le_bytes([header[0], header[1], header[2], 0]) >> 1)
                }
            };
            if length > left {
                return Err(Fault::damaged("a compressed chunk runs past the end of its stream"));
            }
            let chunk = self.window.exactly(self.next_chunk, length as usize)?;
            self.chunks.decompress(chunk, &mut self.buffer)?;
            self.next_chunk += length;
        }
        self.buffer.extend_from_slice(&[0; SLACK]);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snappy_chunk_that_is_empty_or_larger_than_any_can_be_is_damaged() {
        let read = |body: &[u8]| {
            let (chunk, mut out) = ([&[0, 0, 0], body].concat(), Vec::new());
            Chunks::Snappy.decompress(chunk.into(), &mut out).ok().map(|()| out.len() as u64)
        };
        let zeros =
            |count: u64| snap::raw::Encoder::new().compress_vec(&vec![0; count as usize]).unwrap();
        assert_eq!(read(&zeros(LARGEST_CHUNK)), Some(LARGEST_CHUNK));
        assert_eq!(read(&zeros(LARGEST_CHUNK + 1)), None);
        assert_eq!(read(&[]), None);
    }
}

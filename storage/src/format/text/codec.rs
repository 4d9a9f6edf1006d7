//! The compression of whole text files. Files that were joined with `cat` are read to their end.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use flate2::bufread::ZlibDecoder;

use crate::Source;
use crate::format::fault::{Fault, Outcome};

/// Hadoop's default is 256 KiB.
const LARGEST_BLOCK: usize = 256 << 20;

type Bytes = Box<dyn Read + Send>;

#[derive(Clone, Copy)]
pub enum TextCodec {
    None,
    Gzip,
    Deflate,
    Zstd,
    Bzip2,
    Lz4Frames,
    SnappyFrames,
    /// In the blocks of Hadoop's `BlockCompressorStream`.
    Snappy,
    Lz4,
}

impl TextCodec {
    /// Hadoop goes by the name's ending. Most codecs are plain to see without one.
    pub fn of(source: &Source) -> Outcome<Self> {
        let ending = source.location().name().rsplit_once('.').map_or("", |(_, ending)| ending);
        Ok(match (ending, &source.read_range(0..source.len().min(10))?[..]) {
            ("gz", _) | (_, [0x1F, 0x8B, 8, ..]) => Self::Gzip,
            ("deflate", _) => Self::Deflate,
            ("zst", _) | (_, [0x28, 0xB5, 0x2F, 0xFD, ..]) => Self::Zstd,
            ("bz2", _) | (_, [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y']) => {
                Self::Bzip2
            }
            (_, [0x04, 0x22, 0x4D, 0x18, ..]) => Self::Lz4Frames,
            (_, b"\xff\x06\0\0sNaPpY") => Self::SnappyFrames,
            ("snappy", _) => Self::Snappy,
            ("lz4", _) => Self::Lz4,
            ("lzo" | "lzo_deflate" | "xz" | "zip" | "br", _) => {
                return Err(Fault::Unsupported(format!(
                    "skep reads text compressed with gzip, deflate, zstd, bzip2, snappy or lz4, not {ending}"
                )));
            }
            (_, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) => {
                return Err(Fault::Unsupported("it is UTF-16, and Hive's text is UTF-8; convert it, or bring it in with `skep load`".into()));
            }
            _ => Self::None,
        })
    }

    pub fn decompress(self, packed: impl Read + Send + 'static) -> io::Result<Bytes> {
        Ok(match self {
            Self::None => Box::new(packed),
            Self::Gzip => Box::new(flate2::read::MultiGzDecoder::new(packed)),
            Self::Zstd => Box::new(zstd::Decoder::new(packed)?),
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(packed)),
            Self::SnappyFrames => Box::new(snap::read::FrameDecoder::new(packed)),
            Self::Lz4Frames => {
                Box::new(Lz4Frames(lz4_flex::frame::FrameDecoder::new(BufReader::new(packed))))
            }
            Self::Deflate => Box::new(ZlibStreams(Some(ZlibDecoder::new(BufReader::new(packed))))),
            Self::Snappy | Self::Lz4 => Box::new(Blocks {
                codec: self,
                packed: BufReader::new(packed),
                chunk: Cursor::default(),
                left: 0,
            }),
        })
    }
}

struct Lz4Frames<R: BufRead>(lz4_flex::frame::FrameDecoder<R>);

impl<R: BufRead> Read for Lz4Frames<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.0.read(out)? {
                0 if !out.is_empty() && !self.0.get_mut().fill_buf()?.is_empty() => {}
                count => return Ok(count),
            }
        }
    }
}

struct ZlibStreams<R>(Option<ZlibDecoder<R>>);

impl<R: BufRead> Read for ZlibStreams<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.0 {
            let count = stream.read(out)?;
            if count > 0 || out.is_empty() || stream.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
            self.0 = self.0.take().map(|ended| ZlibDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

/// Each block is its plain length, then chunks that each follow their packed length.
struct Blocks<R> {
    codec: TextCodec,
    packed: R,
    chunk: Cursor<Vec<u8>>,
    /// The plain bytes of this block that are still packed.
    left: usize,
}

impl<R: BufRead> Blocks<R> {
    fn length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.packed.read_exact(&mut bytes)?;
        let length = u32::from_be_bytes(bytes) as usize;
        if length > LARGEST_BLOCK {
            Err(io::Error::other("it is not in Hadoop's blocks"))
        } else {
            Ok(length)
        }
    }

    fn next_chunk(&mut self) -> io::Result<()> {
        let (length, mut packed) = (self.length()?, Vec::new());
        self.packed.by_ref().take(length as u64).read_to_end(&mut packed)?;
        // Neither codec shrinks anything to less than a 256th.
        let mut plain = vec![0; self.left.min(packed.len() * 256)];
        let count = match self.codec {
            TextCodec::Snappy => snap::raw::Decoder::new().decompress(&packed, &mut plain)?,
            _ => lz4_flex::block::decompress_into(&packed, &mut plain).map_err(io::Error::other)?,
        };
        plain.truncate(count);
        self.left -= count;
        self.chunk = Cursor::new(plain);
        Ok(())
    }
}

impl<R: BufRead> Read for Blocks<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.chunk.fill_buf()?.is_empty() {
            match self.left {
                0 if self.packed.fill_buf()?.is_empty() => break,
                0 => self.left = self.length()?,
                _ => self.next_chunk()?,
            }
        }
        self.chunk.read(out)
    }
}

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;

use crate::{Error, Location, Result, Stamp};

/// An open file that any number of threads can read at once.
#[derive(Clone, Debug)]
pub struct Source(Arc<Opened>);

#[derive(Debug)]
struct Opened {
    file: File,
    location: Location,
    stamp: Stamp,
}

impl Source {
    pub(super) fn open(location: &Location, expected: Option<&Stamp>) -> Result<Self> {
        let changed = || Error::Changed { location: location.clone() };
        let file = match File::open(&location.0) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && expected.is_some() => {
                return Err(changed());
            }
            opened => opened.map_err(Error::io("open", location))?,
        };
        let stamp = Stamp::of(&file.metadata().map_err(Error::io("look at", location))?);
        if expected.is_some_and(|expected| *expected != stamp) {
            return Err(changed());
        }
        Ok(Self(Arc::new(Opened { file, location: location.clone(), stamp })))
    }

    pub fn location(&self) -> &Location {
        &self.0.location
    }

    /// The stamp that the file had when it was opened.
    pub fn stamp(&self) -> &Stamp {
        &self.0.stamp
    }

    pub fn len(&self) -> u64 {
        self.0.stamp.size
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Exactly these bytes. A range past the end comes from a damaged file's own offsets.
    pub fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        if range.start > range.end || range.end > self.len() {
            let cause = format!("it points to bytes {range:?}, but has only {}", self.len());
            return Err(Error::damaged(self.location(), cause));
        }
        let mut bytes = vec![0; (range.end - range.start) as usize];
        match self.0.file.read_exact_at(&mut bytes, range.start) {
            Ok(()) => Ok(bytes.into()),
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                Err(Error::Changed { location: self.location().clone() })
            }
            Err(cause) => Err(Error::io("read", self.location())(cause)),
        }
    }

    /// Reads from the start, unbuffered.
    pub fn reader(&self) -> SourceReader {
        self.reader_at(0)
    }

    pub fn reader_at(&self, position: u64) -> SourceReader {
        SourceReader { source: self.clone(), position }
    }

    /// The XXH3 (64 bits) of the whole content.
    pub fn xxh3(&self) -> Result<u64> {
        const CHUNK: u64 = 1 << 20;
        let mut hasher = xxhash_rust::xxh3::Xxh3::new();
        for start in (0..self.len()).step_by(CHUNK as usize) {
            hasher.update(&self.read_range(start..self.len().min(start + CHUNK))?);
        }
        self.verify_unchanged()?;
        Ok(hasher.digest())
    }

    /// Fails with [`Error::Changed`] if the file was written since it was opened.
    pub fn verify_unchanged(&self) -> Result<()> {
        let metadata = self.0.file.metadata().map_err(Error::io("look at", self.location()))?;
        if Stamp::of(&metadata) != self.0.stamp {
            return Err(Error::Changed { location: self.location().clone() });
        }
        Ok(())
    }
}

#[derive(Debug)]
pub struct SourceReader {
    source: Source,
    position: u64,
}

impl Read for SourceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.0.file.read_at(buffer, self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

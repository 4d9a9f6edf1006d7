//! The bytes of a file on their way to a decoder.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use parking_lot::Mutex;

use super::fault::{Fault, Outcome, guarded};
use crate::location::InOrder;
use crate::{Error, Result, Source};

/// Counts what is read, and remembers a failed read: the format crates would flatten it to text,
/// and a refusal by the system must not pass for a damaged file.
#[derive(Clone)]
pub struct CountingReader(Arc<Shared>);

struct Shared {
    source: Source,
    bytes_read: AtomicU64,
    failure: Mutex<Option<Error>>,
}

impl CountingReader {
    pub fn new(source: &Source) -> Self {
        let (bytes_read, failure) = Default::default();
        Self(Arc::new(Shared { source: source.clone(), bytes_read, failure }))
    }

    pub fn len(&self) -> u64 {
        self.0.source.len()
    }

    pub fn bytes_read(&self) -> u64 {
        self.0.bytes_read.load(Ordering::Relaxed)
    }

    /// How much is worth fetching beyond what is needed: enough for the next header, or far more
    /// where each request crosses a network.
    pub fn read_ahead(&self) -> u64 {
        if self.0.source.location().local_path().is_some() { 4 << 10 } else { 8 << 20 }
    }

    pub fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        match self.0.source.read_range(range) {
            Ok(bytes) => {
                self.0.bytes_read.fetch_add(bytes.len() as u64, Ordering::Relaxed);
                Ok(bytes)
            }
            Err(error) => {
                let echo = io::Error::other(error.to_string());
                *self.0.failure.lock() = Some(error);
                Err(echo)
            }
        }
    }

    pub fn verify_unchanged(&self) -> Result<()> {
        self.0.source.verify_unchanged()
    }

    /// Runs a decoder that reads through this reader, and names the file in its error.
    pub fn decode<T>(&self, decode: impl FnOnce() -> Outcome<T>) -> Result<T> {
        guarded(decode).map_err(|fault| self.blame(fault))
    }

    fn blame(&self, fault: Fault) -> Error {
        let Shared { source, failure, .. } = &*self.0;
        let failure = failure.lock().take();
        // Half of a rewritten file looks damaged, too.
        (source.verify_unchanged().err().or(failure))
            .unwrap_or_else(|| fault.reading(source.location()))
    }
}

/// Reads forwards through a part of a file, fetching ahead.
#[derive(Clone)]
pub struct Window {
    counting: CountingReader,
    end: u64,
    ahead: u64,
    fetched: Arc<Mutex<(u64, Bytes)>>,
}

impl Window {
    pub fn new(counting: &CountingReader, end: u64, ahead: u64) -> Self {
        Self {
            counting: counting.clone(),
            end: end.min(counting.len()),
            ahead,
            fetched: Arc::default(),
        }
    }

    pub fn file_length(&self) -> u64 {
        self.counting.len()
    }

    /// At least `least` bytes from `start`, and whatever else is already at hand.
    pub fn at_least(&self, start: u64, least: usize) -> io::Result<Bytes> {
        let mut fetched = self.fetched.lock();
        let needed = start.saturating_add(least as u64);
        if start < fetched.0 || needed > fetched.0 + fetched.1.len() as u64 {
            let at_hand = self.counting.0.source.prefetched_until(start).unwrap_or(u64::MAX);
            let end = needed.saturating_add(self.ahead).min(self.end).min(at_hand).max(needed);
            *fetched = (start, self.counting.read(start..end)?);
        }
        Ok(fetched.1.slice((start - fetched.0) as usize..))
    }

    pub fn exactly(&self, start: u64, length: usize) -> io::Result<Bytes> {
        Ok(self.at_least(start, length)?.slice(..length))
    }

    pub fn reader(&self, position: u64) -> WindowReader {
        WindowReader { window: self.clone(), position, at_hand: Bytes::new(), ahead: None }
    }

    /// For a format that is read from its start to its end.
    pub fn whole(counting: &CountingReader) -> WindowReader {
        let reader = Self::new(counting, counting.len(), counting.read_ahead()).reader(0);
        let is_remote = counting.0.source.location().is_remote();
        WindowReader { ahead: is_remote.then(InOrder::default), ..reader }
    }
}

pub struct WindowReader {
    window: Window,
    position: u64,
    at_hand: Bytes,
    ahead: Option<InOrder>,
}

impl io::Read for WindowReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.at_hand.is_empty() && self.position < self.window.end {
            let mut wanted = (self.window.end - self.position).min(buffer.len() as u64);
            if let Some(ahead) = &mut self.ahead {
                ahead.advance(&self.window.counting.0.source, self.position..self.window.end);
                // More could lie across two parts, and be copied.
                wanted = 1;
            }
            self.at_hand = self.window.at_least(self.position, wanted as usize)?;
            self.position += self.at_hand.len() as u64;
        }
        let count = buffer.len().min(self.at_hand.len());
        bytes::Buf::copy_to_slice(&mut self.at_hand, &mut buffer[..count]);
        Ok(count)
    }
}

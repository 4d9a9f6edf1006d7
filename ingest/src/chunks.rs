//! A text file as chunks of whole records, in UTF-8.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter, memchr2, memmem, memrchr};
use skep_runtime::Resources;
use skep_storage::Source;

use super::file::{Compression, InputFile};
use super::rejects::is_rejects_file;
use super::{Encoding, Error, Result};
use crate::json;
use crate::portion::{Start, Stretch};

const MAX_RECORD: usize = 64 << 20;
/// How much of a file's start is read to tell how it is written.
const HEAD_BYTES: usize = 64 << 10;

pub(super) struct Chunks<'a> {
    file: &'a InputFile,
    source: Source,
    text: Box<dyn Read + Send>,
    /// Read, and not yet in a chunk.
    pending: Vec<u8>,
    at_end: bool,
    /// The number of the first pending line.
    line: u64,
    /// Where the first record starts, if the text is the file's own bytes.
    start: Option<u64>,
    /// Bytes read from the file since the last chunk.
    consumed: Arc<AtomicU64>,
    decoding: Decoding,
}

pub(super) struct Chunk {
    bytes: Vec<u8>,
    decoding: Decoding,
    pub first_line: u64,
    pub file_bytes: u64,
}

#[derive(Clone, Copy)]
struct Decoding {
    newline: u8,
    /// The encoding that the text was translated from, if it was not UTF-8.
    from: Option<&'static encoding_rs::Encoding>,
}

impl<'a> Chunks<'a> {
    pub fn open(
        file: &'a InputFile,
        compression: Option<Compression>,
        encoding: Option<Encoding>,
    ) -> Result<Self> {
        let source = file.location.open(Some(&file.stamp))?;
        let consumed = Arc::new(AtomicU64::new(0));
        let counted = Counted(source.reader(), consumed.clone());
        let mut bytes = match compression {
            Some(compression) => {
                compression.decompress(counted).map_err(|cause| unreadable(file, cause))?
            }
            None => Box::new(counted),
        };
        let mut start = Vec::new();
        bytes.by_ref().take(32).read_to_end(&mut start).map_err(|cause| unreadable(file, cause))?;
        let stated =
            encoding.filter(|_| !is_rejects_file(&start)).map(|Encoding(encoding)| encoding);
        let marked = encoding_rs::Encoding::for_bom(&start).map(|(encoding, _)| encoding);
        let from = marked.or(stated).filter(|&encoding| encoding != encoding_rs::UTF_8);
        let mark = encoding_rs::Encoding::for_bom(&start).map_or(0, |(_, length)| length as u64);
        let own_start = (compression.is_none() && from.is_none()).then_some(mark);
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(from).utf8_passthru(true).strip_bom(true);
        let text = Box::new(decoder.build(io::Cursor::new(start).chain(bytes)));
        let decoding = Decoding { newline: b'\n', from };
        Ok(Self {
            file,
            source,
            text,
            pending: Vec::new(),
            at_end: false,
            line: 1,
            start: own_start,
            consumed,
            decoding,
        })
    }

    /// The first whole lines. Also settles whether lines end in a carriage return alone.
    pub fn head(&mut self) -> Result<String> {
        let ends_an_object =
            |bytes: &[u8]| json::whole_objects(bytes).filter(|_| bytes.starts_with(b"{"));
        let has_a_line = |bytes: &[u8]| {
            memchr2(b'\n', b'\r', &bytes[..bytes.len() - 1]).or_else(|| ends_an_object(bytes))
        };
        self.fill_until(HEAD_BYTES, has_a_line)?;
        if has_bare_returns(self.pending.trim_ascii_end())
            || memchr(b'\n', &self.pending).is_none() && self.pending.contains(&b'\r')
        {
            self.decoding.newline = b'\r';
            self.end_last_line();
        }
        let whole = memrchr(self.newline(), &self.pending)
            .map(|last| last + 1)
            .or_else(|| ends_an_object(&self.pending));
        let head = &self.pending[..whole.filter(|_| !self.at_end).unwrap_or(self.pending.len())];
        if memchr(0, &head[..head.len().min(4)]).is_some() || head.starts_with(b"PAR1\x15") {
            let cause = "it is not text in UTF-8; if it is UTF-16 with no byte-order mark, give --encoding utf-16le";
            return Err(Error::bad(&self.file.name, cause));
        }
        let (bytes, decoding) = (head.to_vec(), self.decoding);
        Chunk { bytes, decoding, first_line: 1, file_bytes: 0 }.text(self.file).map(str::to_owned)
    }

    pub fn newline(&self) -> u8 {
        self.decoding.newline
    }

    /// Drops the first bytes of the head.
    pub fn skip(&mut self, bytes: usize) {
        self.line += memchr_iter(self.newline(), &self.pending[..bytes]).count() as u64;
        self.pending.drain(..bytes);
        self.start = self.start.map(|start| start + bytes as u64);
    }

    /// Goes on with these bytes alone, which follow so many lines of records.
    pub fn narrow(&mut self, bytes: Range<u64>, lines_before: u64) {
        let start = bytes.start.max(self.start.unwrap_or(0));
        self.text =
            Box::new(Counted(self.source.reader_of(start..bytes.end), self.consumed.clone()));
        (self.pending, self.at_end, self.line) = (Vec::new(), false, self.line + lines_before);
    }

    /// The whole records from `start` up to `end` at most, with no regard to their cells.
    pub fn survey(
        &self,
        start: Start,
        end: u64,
        whole_records: impl Fn(&[u8]) -> Option<usize>,
        resources: &Resources,
    ) -> Result<Option<Stretch>> {
        let Some(first) = self.start else { return Ok(None) };
        let start = match start {
            Start::At(start) => start,
            Start::Near(near) if near <= first => first,
            Start::Near(near) => {
                let from = near.saturating_sub(HEAD_BYTES as u64).max(first);
                memrchr(self.newline(), &self.source.read_range(from..near)?)
                    .map_or(from, |at| from + at as u64 + 1)
            }
        };
        let (mut text, mut pending) = (self.source.reader_of(start..end.max(start)), Vec::new());
        let mut found = Stretch { bytes: start..start, lines: 0 };
        while pending.len() <= MAX_RECORD {
            resources.check_cancelled()?;
            let more = pending.len().max(1 << 20) as u64;
            if text
                .by_ref()
                .take(more)
                .read_to_end(&mut pending)
                .map_err(|cause| unreadable(self.file, cause))?
                == 0
            {
                return Ok(Some(found));
            }
            let whole = whole_records(&pending).unwrap_or(0);
            found.lines += memchr_iter(self.newline(), &pending[..whole]).count() as u64;
            found.bytes.end += pending.drain(..whole).len() as u64;
        }
        Ok(None)
    }

    pub fn is_all_read(&self) -> bool {
        self.at_end
    }

    pub fn is_finished(&self) -> bool {
        self.at_end && self.pending.is_empty()
    }

    /// About `size` bytes. `whole_records` says how many bytes of a text are whole records, if any.
    pub fn next(
        &mut self,
        size: usize,
        whole_records: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Chunk> {
        let end = self.fill_until(size, whole_records)?;
        let rest = self.pending.split_off(end);
        let bytes = std::mem::replace(&mut self.pending, rest);
        let first_line = self.line;
        self.line += memchr_iter(self.newline(), &bytes).count() as u64;
        let file_bytes = self.consumed.swap(0, Ordering::Relaxed);
        Ok(Chunk { bytes, decoding: self.decoding, first_line, file_bytes })
    }

    /// Reads `size` bytes, then more until `find` finds something or the file ends.
    fn fill_until(
        &mut self,
        mut size: usize,
        find: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<usize> {
        let most = MAX_RECORD + "\r\n".len();
        loop {
            let wanted = size.saturating_sub(self.pending.len());
            if !self.at_end {
                self.pending.reserve_exact(wanted);
                let read = self.text.by_ref().take(wanted as u64).read_to_end(&mut self.pending);
                self.at_end = read.map_err(|cause| unreadable(self.file, cause))? < wanted;
            }
            if self.at_end {
                self.source.verify_unchanged()?;
                self.end_last_line();
                return Ok(self.pending.len());
            }
            if let Some(found) = find(&self.pending) {
                return Ok(found);
            }
            if size == most {
                let cause = "the record is longer than the limit of 64 MiB; look for an unclosed quote on this line";
                return Err(Error::bad(self.file.place(self.line), cause));
            }
            size = if size * 2 < MAX_RECORD { size * 2 } else { most };
        }
    }

    /// An editor that adds a last line break adds LF, whatever the other lines end with.
    fn end_last_line(&mut self) {
        if self.at_end && self.newline() == b'\r' {
            self.pending
                .iter_mut()
                .rev()
                .take_while(|byte| b"\r\n".contains(byte))
                .for_each(|byte| *byte = b'\r');
        }
    }
}

/// Whether the first line and most others end in a carriage return alone.
fn has_bare_returns(text: &[u8]) -> bool {
    let is_bare =
        |at: &usize| text[*at] == b'\r' && !matches!(text.get(at + 1), Some(b'\n' | b'\r'));
    memchr2(b'\n', b'\r', text).is_some_and(|first| is_bare(&first))
        && memchr_iter(b'\r', text).filter(is_bare).count() > memchr_iter(b'\n', text).count()
}

impl Chunk {
    pub fn text(&self, file: &InputFile) -> Result<&str> {
        let Decoding { newline, from } = self.decoding;
        let refuse = |before: &[u8]| {
            let line = self.first_line + memchr_iter(newline, before).count() as u64;
            let name = from.unwrap_or(encoding_rs::UTF_8).name();
            let cause = format!(
                "it is not text in {name}; name its encoding, as in --encoding windows-1252"
            );
            Error::bad(file.place(line), cause)
        };
        // The decoder puts U+FFFD in place of bytes that mean nothing.
        if let Some(at) = from.and_then(|_| memmem::find(&self.bytes, "\u{fffd}".as_bytes())) {
            return Err(refuse(&self.bytes[..at]));
        }
        simdutf8::compat::from_utf8(&self.bytes)
            .map_err(|error| refuse(&self.bytes[..error.valid_up_to()]))
    }
}

fn unreadable(file: &InputFile, cause: io::Error) -> Error {
    let cause = match cause.downcast::<skep_storage::Error>() {
        Ok(refusal) => return refusal.into(),
        Err(cause) => cause,
    };
    match cause.raw_os_error() {
        Some(_) => skep_storage::Error::io("read", &file.name)(cause).into(),
        None => {
            Error::bad(&file.name, format!("it is cut short or damaged ({cause}); fetch it again"))
        }
    }
}

struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| _ = self.1.fetch_add(count as u64, Ordering::Relaxed))
    }
}

//! CSV text to records and fields.
//!
//! The `csv` crate accepts an unclosed quote and does not say which fields were quoted; a load must
//! refuse the one, and needs the other to tell NULL from the empty string.

use memchr::{memchr, memchr_iter, memchr2, memrchr};

use crate::MAX_COLUMNS;
use crate::grid::{CellText, Span};

const BYTE_ORDER_MARK_START: u8 = 0xef;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    pub delimiter: u8,
    /// A space follows each delimiter, and is no part of the field.
    pub padded: bool,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
    /// As in MySQL, the escape acts outside quotes too, and on any character.
    pub escapes_all: bool,
    pub newline: u8,
}

/// How a field that starts with a quote ends.
enum Quoted {
    /// `end` is the delimiter or line break after the quote at `close`.
    Closed {
        close: usize,
        end: usize,
        has_escapes: bool,
    },
    TextAfterQuote,
    Unclosed,
}

impl Dialect {
    /// How many bytes of `text` are whole records, if any. It looks only at quotes, and agrees with [`Scanner`].
    pub fn whole_records(&self, text: &[u8]) -> Option<usize> {
        let text = &text[..=memrchr(self.newline, text)?];
        if self.escapes_all {
            return self.whole_escaped_records(text);
        }
        let Some(quote) = self.quote else { return Some(text.len()) };
        let (mut at, mut record) = (0, 0);
        while let Some(open) = memchr(quote, &text[at..]).map(|found| at + found) {
            if let Some(line_end) = text[at..open].iter().rposition(|&byte| byte == self.newline) {
                record = at + line_end + 1;
            }
            at = match self.starts_field(&text[..open]).then(|| self.quoted(text, open)) {
                None => open + 1,
                Some(Quoted::Closed { end, .. }) => end,
                Some(Quoted::TextAfterQuote) => self.line_end(text, open),
                Some(Quoted::Unclosed) => return (record > 0).then_some(record),
            };
        }
        Some(text.len())
    }

    fn whole_escaped_records(&self, text: &[u8]) -> Option<usize> {
        let (mut at, mut whole) = (0, None);
        while at < text.len() {
            let end = match (Some(text[at]) == self.quote).then(|| self.quoted(text, at)) {
                None => self.escaped_field_end(text, at),
                Some(Quoted::Closed { end, .. }) => end,
                Some(Quoted::TextAfterQuote) => self.line_end(text, at),
                Some(Quoted::Unclosed) => break,
            };
            at = end + 1;
            whole = (text.get(end) == Some(&self.newline)).then_some(at).or(whole);
        }
        whole
    }

    fn escaped_field_end(&self, text: &[u8], mut at: usize) -> usize {
        while let Some(&byte) =
            text.get(at).filter(|&&byte| byte != self.delimiter && byte != self.newline)
        {
            at += 1 + usize::from(Some(byte) == self.escape);
        }
        at.min(text.len())
    }

    fn starts_field(&self, before: &[u8]) -> bool {
        match *before {
            [] => true,
            [.., last, b' '] if self.padded => last == self.delimiter,
            [.., last] => last == self.delimiter || last == self.newline,
        }
    }

    #[inline]
    fn quoted(&self, text: &[u8], open: usize) -> Quoted {
        let quote = text[open];
        let (mut at, mut has_escapes) = (open + 1, false);
        let close = loop {
            let Some(found) = memchr2(quote, self.escape.unwrap_or(quote), &text[at..]) else {
                return Quoted::Unclosed;
            };
            at += found + 1;
            if text.get(at).is_some_and(|&next| self.escapes(text[at - 1], next)) {
                (at, has_escapes) = (at + 1, true);
            } else if text[at - 1] == quote {
                break at - 1;
            }
        };
        for (end, &byte) in text.iter().enumerate().skip(at) {
            if byte == self.delimiter || byte == self.newline {
                return Quoted::Closed { close, end, has_escapes };
            } else if byte != b' ' && byte != b'\r' {
                return Quoted::TextAfterQuote;
            }
        }
        Quoted::Closed { close, end: text.len(), has_escapes }
    }

    /// Whether two bytes inside quotes stand for the second.
    fn escapes(&self, first: u8, second: u8) -> bool {
        let is_escape = Some(first) == self.escape;
        is_escape && self.escapes_all
            || (is_escape || Some(first) == self.quote)
                && (Some(second) == self.quote || (is_escape && second == first))
    }

    fn line_end(&self, text: &[u8], from: usize) -> usize {
        memchr(self.newline, &text[from..]).map_or(text.len(), |found| from + found)
    }
}

pub(super) struct Scanner<'a> {
    dialect: Dialect,
    pub text: CellText<'a>,
    stops: Stops<'a>,
    /// Where the next record starts.
    pub at: usize,
    line: u64,
    /// Up to here the text is whole lines with no quote.
    unquoted_end: usize,
    /// The fields of the latest record.
    pub fields: Vec<Span>,
}

pub(super) struct Record {
    pub line: u64,
    pub start: usize,
    /// Why it has no fields. Such a record ends with the line on which the trouble starts.
    pub flaw: Option<&'static str>,
}

impl<'a> Scanner<'a> {
    pub fn new(dialect: Dialect, text: &'a str, first_line: u64) -> Self {
        let mut stops = Stops {
            text: text.as_bytes(),
            wanted: [dialect.delimiter, dialect.newline],
            block: 0,
            mask: 0,
        };
        stops.load(0);
        Self {
            dialect,
            text: CellText::new(text, dialect.quote),
            stops,
            at: 0,
            line: first_line,
            unquoted_end: 0,
            fields: Vec::new(),
        }
    }

    #[inline]
    pub fn next_record(&mut self) -> Option<Record> {
        let bytes = self.text.chunk.as_bytes();
        let Dialect { delimiter, padded, quote, .. } = self.dialect;
        if self.at >= bytes.len() {
            return None;
        }
        self.fields.clear();
        let mut record = Record { line: self.line, start: self.at, flaw: None };
        let mut start = self.at;
        let end = loop {
            let end = if quote.is_some() && bytes.get(start).copied() == quote {
                match self.quoted_field(start) {
                    Ok(end) => end,
                    Err(flaw) => break self.give_up(&mut record, start, flaw),
                }
            } else if self.dialect.escapes_all {
                self.escaped_field(start)
            } else {
                let end = self.stops.next();
                if bytes.get(end) != Some(&delimiter) {
                    self.fields.push(last_field(bytes, start, end));
                    break end;
                }
                self.fields.push(Span::new(start, end));
                end
            };
            if bytes.get(end) != Some(&delimiter) {
                break end;
            }
            if self.fields.len() == MAX_COLUMNS {
                break self.give_up(
                    &mut record,
                    end,
                    "the row has more fields than the limit of 10,000",
                );
            }
            start = end + 1 + usize::from(padded && bytes.get(end + 1) == Some(&b' '));
        };
        self.at = (end + 1).min(bytes.len());
        self.line += 1;
        Some(record)
    }

    /// Moves records straight to the columns while they are plain rows: as wide as that, with no
    /// quote, and not starting like a blank line or `header`. [`Self::next_record`] reads the others.
    pub fn plain_rows(
        &mut self,
        columns: &mut [Vec<Span>],
        lines: &mut Vec<u64>,
        header: Option<&str>,
    ) {
        let bytes = self.text.chunk.as_bytes();
        let Dialect { delimiter, padded, quote, newline, .. } = self.dialect;
        let Some((last, others)) =
            columns.split_last_mut().filter(|_| !padded && !self.dialect.escapes_all)
        else {
            return;
        };
        if self.unquoted_end <= self.at {
            let rest = &bytes[self.at..];
            let unquoted =
                &rest[..quote.and_then(|quote| memchr(quote, rest)).unwrap_or(rest.len())];
            self.unquoted_end = self.at + memrchr(newline, unquoted).map_or(0, |last| last + 1);
        }
        let header = header.unwrap_or_default().as_bytes();
        let (mut stops, mut at, mut line) = (self.stops, self.at, self.line);
        while at < self.unquoted_end {
            let first = bytes[at];
            let is_odd = first <= b' ' || first == delimiter || first == BYTE_ORDER_MARK_START;
            if is_odd || (header.first() == Some(&first) && bytes[at..].starts_with(header)) {
                break;
            }
            let (before, mut start, mut is_regular) = (stops, at, true);
            for column in others.iter_mut() {
                let end = stops.next();
                is_regular &= bytes.get(end) == Some(&delimiter);
                column.push(Span::new(start, end));
                start = end + 1;
            }
            let end = stops.next();
            if !is_regular || bytes.get(end) != Some(&newline) {
                others.iter_mut().for_each(|column| _ = column.pop());
                stops = before;
                break;
            }
            last.push(last_field(bytes, start, end));
            lines.push(line);
            (at, line) = (end + 1, line + 1);
        }
        (self.stops, self.at, self.line) = (stops, at, line);
    }

    /// Whether the latest record holds nothing but delimiters and spaces.
    #[inline]
    pub fn is_blank(&self) -> bool {
        self.fields
            .iter()
            .all(|&span| self.text.get(span).trim_ascii().is_empty() && !self.text.is_quoted(span))
    }

    fn escaped_field(&mut self, start: usize) -> usize {
        let (chunk, dialect) = (self.text.chunk, self.dialect);
        let end = dialect.escaped_field_end(chunk.as_bytes(), start);
        let is_last = chunk.as_bytes().get(end) != Some(&dialect.delimiter);
        let span =
            if is_last { last_field(chunk.as_bytes(), start, end) } else { Span::new(start, end) };
        let written = &chunk[span.range()];
        self.line += memchr_iter(dialect.newline, written.as_bytes()).count() as u64;
        self.fields.push(match written.as_bytes() {
            [escape, b'N'] if Some(*escape) == dialect.escape => Span::default(),
            // With its own spelling of NULL, an empty field is the empty string.
            bytes
                if bytes.is_empty()
                    || dialect.escape.is_some_and(|escape| bytes.contains(&escape)) =>
            {
                self.text.add(|out| unescape(written, dialect, out))
            }
            _ => span,
        });
        self.stops.skip_to(end + 1);
        end
    }

    fn quoted_field(&mut self, open: usize) -> Result<usize, &'static str> {
        let (chunk, dialect) = (self.text.chunk, self.dialect);
        let (close, end, has_escapes) = match dialect.quoted(chunk.as_bytes(), open) {
            Quoted::Closed { close, end, has_escapes } => (close, end, has_escapes),
            Quoted::Unclosed => {
                return Err(
                    "a quote is never closed; close it, or give --no-quotes if quotes are ordinary text",
                );
            }
            Quoted::TextAfterQuote => {
                return Err(
                    "a quote is unclosed, or text follows the closing one; write a quote inside quotes as \"\", or give --escape '\\' or --no-quotes",
                );
            }
        };
        let inside = &chunk[open + 1..close];
        self.line += memchr_iter(dialect.newline, inside.as_bytes()).count() as u64;
        let span = if has_escapes {
            self.text.add(|out| unescape(inside, dialect, out))
        } else {
            Span::new(open + 1, close)
        };
        self.fields.push(span);
        self.stops.skip_to(end + 1);
        Ok(end)
    }

    #[cold]
    fn give_up(&mut self, record: &mut Record, at: usize, flaw: &'static str) -> usize {
        let end = self.dialect.line_end(self.text.chunk.as_bytes(), at);
        self.stops.skip_to(end + 1);
        record.flaw = Some(flaw);
        end
    }
}

/// Without the carriage return of its line's end.
#[inline]
fn last_field(text: &[u8], start: usize, end: usize) -> Span {
    let carriage_returns = text[start..end].iter().rev().take_while(|&&byte| byte == b'\r');
    Span::new(start, end - carriage_returns.count())
}

fn unescape(inside: &str, dialect: Dialect, out: &mut String) {
    let bytes = inside.as_bytes();
    let (mut copied, mut at) = (0, 0);
    while at + 1 < bytes.len() {
        if dialect.escapes(bytes[at], bytes[at + 1]) {
            out.push_str(&inside[copied..at]);
            at += 1;
            copied = at;
            let control = b"0bnrtZ"
                .iter()
                .position(|letter| *letter == bytes[at])
                .filter(|_| dialect.escapes_all);
            if let Some(letter) = control {
                out.push(['\0', '\x08', '\n', '\r', '\t', '\x1a'][letter]);
                copied += 1;
            }
        }
        at += 1;
    }
    out.push_str(&inside[copied..]);
}

/// The positions of delimiters and line breaks, found 64 bytes at a time.
#[derive(Clone, Copy)]
struct Stops<'a> {
    text: &'a [u8],
    wanted: [u8; 2],
    block: usize,
    /// Bit `i` is a stop at `block + i` that is still to come.
    mask: u64,
}

impl Stops<'_> {
    /// The next stop, or the end of the text.
    #[inline(always)]
    fn next(&mut self) -> usize {
        while self.mask == 0 {
            if self.block + 64 >= self.text.len() {
                return self.text.len();
            }
            self.load(self.block + 64);
        }
        let stop = self.block + self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        stop
    }

    fn skip_to(&mut self, position: usize) {
        match position - self.block {
            offset @ ..64 => self.mask &= u64::MAX << offset,
            _ => self.load(position),
        }
    }

    #[inline(always)]
    fn load(&mut self, block: usize) {
        let rest = self.text.get(block..).unwrap_or_default();
        self.mask = match rest.first_chunk() {
            Some(bytes) => positions(bytes, self.wanted),
            None => positions(&zero_padded(rest), self.wanted),
        };
        self.block = block;
    }
}

#[cold]
fn zero_padded(rest: &[u8]) -> [u8; 64] {
    std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0))
}

/// A bit for each byte that is one of the two.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn positions(bytes: &[u8; 64], wanted: [u8; 2]) -> u64 {
    use std::arch::x86_64::*;
    bytes.as_chunks::<16>().0.iter().rev().fold(0, |mask, sixteen| {
        // SAFETY: every x86-64 has SSE2, and the load may be unaligned and is of 16 bytes.
        let found = unsafe {
            let bytes = _mm_loadu_si128(sixteen.as_ptr().cast());
            let equal = |byte: u8| _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte as i8));
            _mm_movemask_epi8(_mm_or_si128(equal(wanted[0]), equal(wanted[1])))
        };
        mask << 16 | found as u64
    })
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn positions(bytes: &[u8; 64], [one, other]: [u8; 2]) -> u64 {
    // The comparison compiles to vector instructions; the product gathers eight flags in one byte.
    let flags = bytes.map(|byte| u8::from((byte == one) | (byte == other)));
    let gather =
        |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.as_chunks().0.iter().rev().fold(0, |mask, eight| mask << 8 | gather(eight))
}

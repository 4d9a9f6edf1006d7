//! Lines as Hadoop finds them: ended by LF, CR or CR LF, whatever the escape character.

use std::collections::VecDeque;
use std::io::Read;
use std::ops::Range;

use crate::format::fault::{Fault, Outcome};

pub const LONGEST_LINE: usize = 64 << 20;
const FEWEST_LINES: usize = 64;
const LARGEST_BATCH: usize = 2 << 20;
pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const READ_STEP: u64 = 256 << 10;

pub struct Lines {
    reader: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    /// Whole lines in the buffer that have not been handed out.
    found: VecDeque<Range<usize>>,
    /// Where the line after those starts, and how far it has been searched.
    open: Range<usize>,
    started: bool,
    ended: bool,
    /// So many lines at the end of the file are never handed out.
    footer: usize,
    skips_blanks: bool,
}

impl Lines {
    pub fn new(reader: Box<dyn Read + Send>, footer: usize, skips_blanks: bool) -> Self {
        let (buffer, found) = Default::default();
        Self {
            reader,
            buffer,
            found,
            open: 0..0,
            started: false,
            ended: false,
            footer,
            skips_blanks,
        }
    }

    /// Up to `most` lines; none only at the end.
    pub fn next(&mut self, most: usize) -> Outcome<Vec<&[u8]>> {
        // Each batch has a cost for each column, which a few wide lines would not repay.
        let is_enough = |lines: &Self| match lines.found.len().saturating_sub(lines.footer) {
            0 => false,
            count => count >= most.min(FEWEST_LINES) || lines.buffer.len() >= LARGEST_BATCH,
        };
        while !is_enough(self) && !self.ended {
            self.fill()?;
        }
        let count = self.found.len().saturating_sub(self.footer).min(most);
        Ok(self.found.drain(..count).map(|line| &self.buffer[line]).collect())
    }

    fn fill(&mut self) -> Outcome<()> {
        let done = self.found.front().unwrap_or(&self.open).start;
        self.buffer.drain(..done);
        for line in self.found.iter_mut().chain([&mut self.open]) {
            *line = line.start - done..line.end - done;
        }
        self.ended = self.reader.by_ref().take(READ_STEP).read_to_end(&mut self.buffer)? == 0;
        if !std::mem::replace(&mut self.started, true) && self.buffer.starts_with(BYTE_ORDER_MARK) {
            self.open = BYTE_ORDER_MARK.len()..BYTE_ORDER_MARK.len();
        }
        self.find_lines();
        if self.skips_blanks {
            self.found.retain(|line| !self.buffer[line.clone()].trim_ascii().is_empty());
        }
        if self.open.len() > LONGEST_LINE {
            return Err(Fault::damaged(
                "a line is longer than 64 MiB, so it is hardly Hive's text",
            ));
        }
        Ok(())
    }

    fn find_lines(&mut self) {
        let buffer = &self.buffer;
        while let Some(found) = memchr::memchr2(b'\n', b'\r', &buffer[self.open.end..]) {
            let end = self.open.end + found;
            let next = match &buffer[end..] {
                [b'\r', b'\n', ..] => end + 2,
                [b'\r'] if !self.ended => return self.open.end = end,
                _ => end + 1,
            };
            self.found.push_back(self.open.start..end);
            self.open = next..next;
        }
        self.open.end = buffer.len();
        if self.ended && !self.open.is_empty() {
            self.found.push_back(self.open.clone());
        }
    }
}

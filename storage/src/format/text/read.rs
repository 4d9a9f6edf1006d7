//! The scan of a text file.

use std::io::Read;

use arrow::array::ArrayRef;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use itertools::Itertools;
use skep_layout::{Column, TextOptions};

use super::lines::Lines;
use super::parse::{Cell, Parser, split};
use crate::Source;
use crate::format::codec::Codec;
use crate::format::conform::conform;
use crate::format::counting::{CountingReader, Window};
use crate::format::fault::{Fault, Outcome};
use crate::format::row_set::RowSet;
use crate::format::scan::{Piece, Pieces, Scan, ScanCounts};
use crate::format::time::Clock;

#[derive(Clone)]
pub struct TextFile {
    options: TextOptions,
    codec: Codec,
}

impl TextFile {
    /// Hadoop goes by the name's ending. Most codecs are plain to see without one.
    pub fn open(source: &Source, options: &TextOptions) -> Outcome<Self> {
        let ending = source.location().name().rsplit_once('.').map_or("", |(_, ending)| ending);
        let unknown = |codec| {
            Fault::Unsupported(format!(
                "skep reads text compressed with gzip, deflate or zstd, not {codec}"
            ))
        };
        let codec = match (ending, &source.read_range(0..source.len().min(10))?[..]) {
            ("gz", _) | (_, [0x1F, 0x8B, 8, ..]) => Codec::Gzip,
            ("deflate", _) => Codec::Deflate,
            ("zst", _) | (_, [0x28, 0xB5, 0x2F, 0xFD, ..]) => Codec::Zstd,
            ("bz2" | "snappy" | "lz4" | "lzo" | "lzo_deflate" | "xz" | "zip", _) => {
                return Err(unknown(ending));
            }
            (_, [b'B', b'Z', b'h', _, block @ ..]) if block == b"1AY&SY" => {
                return Err(unknown("bz2"));
            }
            (_, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) => {
                return Err(Fault::Unsupported(
                    "it is UTF-16, and Hive's text is UTF-8; convert it, or bring it in with `skep load`".into(),
                ));
            }
            _ => Codec::None,
        };
        Ok(Self { options: options.clone(), codec })
    }

    pub(in crate::format) fn scan(
        &self,
        declared: &[Column],
        wanted: &[&Column],
        scan: &Scan,
        counting: &CountingReader,
    ) -> Outcome<Box<dyn Pieces>> {
        let bytes = Window::new(counting, counting.len(), counting.read_ahead()).reader(0);
        let reader: Box<dyn Read + Send> = match self.codec {
            Codec::Gzip => Box::new(MultiGzDecoder::new(bytes)),
            Codec::Deflate => Box::new(ZlibDecoder::new(bytes)),
            Codec::Zstd => Box::new(zstd::Decoder::new(bytes)?),
            _ => Box::new(bytes),
        };
        let place = |wanted: &Column| declared.iter().position(|column| column.name == wanted.name);
        let columns = wanted.iter().filter_map(|&column| Some((place(column)?, column.clone())));
        Ok(Box::new(TextScan {
            lines: Lines::new(reader, self.options.skip_footer_lines as usize),
            header_left: self.options.skip_header_lines as usize,
            next_row: 0,
            selection: scan.rows.clone().unwrap_or_else(RowSet::all),
            batch_rows: scan.batch_rows.max(1),
            row_numbers: scan.row_numbers,
            layout: Layout {
                options: self.options.clone(),
                columns: columns.collect(),
                declared: declared.len(),
            },
        }))
    }
}

struct TextScan {
    lines: Lines,
    header_left: usize,
    next_row: u64,
    selection: RowSet,
    batch_rows: usize,
    row_numbers: bool,
    layout: Layout,
}

struct Layout {
    options: TextOptions,
    /// Each with its place in a line.
    columns: Vec<(usize, Column)>,
    declared: usize,
}

impl Pieces for TextScan {
    fn next(&mut self, clock: &mut Clock, counts: &mut ScanCounts) -> Outcome<Option<Piece>> {
        while self.header_left > 0 {
            match self.lines.next(self.header_left)?.len() {
                0 => return Ok(None),
                skipped => self.header_left -= skipped,
            }
        }
        while self.selection.ranges().last().is_some_and(|last| last.end > self.next_row) {
            let lines = self.lines.next(self.batch_rows)?;
            if lines.is_empty() {
                break;
            }
            let first = self.next_row;
            self.next_row += lines.len() as u64;
            let kept = self.selection.within(first..self.next_row);
            let kept = kept.ranges().iter().cloned().flatten();
            let (numbers, kept): (Vec<_>, Vec<_>) =
                kept.map(|at| (first + at, lines[at as usize])).unzip();
            counts.rows_skipped += (lines.len() - kept.len()) as u64;
            if !kept.is_empty() {
                let arrays = self.layout.parse(&kept, &numbers, clock, counts)?;
                let numbers = self.row_numbers.then_some(numbers);
                return Ok(Some(Piece { rows: kept.len(), arrays, numbers }));
            }
        }
        Ok(None)
    }
}

impl Layout {
    fn parse(
        &self,
        lines: &[&[u8]],
        rows: &[u64],
        clock: &mut Clock,
        counts: &mut ScanCounts,
    ) -> Outcome<Vec<ArrayRef>> {
        let TextOptions { field_delimiter, escape, skip_header_lines, .. } = self.options;
        let needed = match clock.strict {
            true => self.declared,
            false => self.columns.iter().map(|(place, _)| place + 1).max().unwrap_or(0),
        };
        let mut cells = vec![Vec::with_capacity(lines.len()); needed];
        for (text, row) in lines.iter().zip(rows) {
            let line = row + skip_header_lines + 1;
            let mut fields = split(text, field_delimiter, escape);
            cells.iter_mut().for_each(|column| column.push(Cell { text: fields.next(), line }));
            if clock.strict && fields.any(|extra| !extra.is_empty()) {
                return Err(Fault::Mismatch(format!(
                    "line {line} has more fields than the table's {needed} columns; declare them"
                )));
            }
        }
        let mut parser = Parser { options: &self.options, strict: clock.strict, malformed: 0 };
        let arrays = self.columns.iter().map(|(place, Column { name, data_type, .. })| {
            let parsed = parser.column(&cells[*place], data_type, 1);
            parsed
                .and_then(|array| conform(&array, data_type, clock))
                .map_err(|f| f.in_column(name))
        });
        let arrays = arrays.try_collect();
        counts.malformed_values += parser.malformed;
        arrays
    }
}

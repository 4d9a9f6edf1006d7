//! The scan of a text file.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use itertools::Itertools;
use skep_layout::read_options::{LAST_TAKES_REST, SPARK_HEADER};
use skep_layout::{Column, Format, ReadOptions, TextOptions, TimestampUnit};

use super::codec::TextCodec;
use super::csv::CsvDialect;
use super::json::JsonReader;
use super::lines::Lines;
use super::parse::{Cell, Parser, split};
use super::spelling::{self, Spelling};
use crate::Source;
use crate::format::conform::conform;
use crate::format::counting::{CountingReader, Window};
use crate::format::fault::{Fault, Outcome};
use crate::format::read::FileReader;
use crate::format::row_set::RowSet;
use crate::format::scan::{Piece, Pieces, Scan, Seen};

#[derive(Clone)]
pub struct TextFile {
    format: Format,
    codec: TextCodec,
}

impl TextFile {
    pub fn open(source: &Source, format: &Format) -> Outcome<Self> {
        Ok(Self { format: format.clone(), codec: TextCodec::of(source)? })
    }

    pub(in crate::format) fn scan(
        &self,
        file: &FileReader,
        wanted: &[&Column],
        scan: &Scan,
        counting: &CountingReader,
    ) -> Outcome<Box<dyn Pieces>> {
        let bytes = Window::whole(counting);
        let text = match &self.format {
            Format::Text(text) => text.clone(),
            _ => {
                let [header, skip_footer_lines] = file.options.line_counts()?;
                let skip_header_lines = header + u64::from(file.options.is_on(SPARK_HEADER));
                TextOptions { skip_header_lines, skip_footer_lines, ..TextOptions::default() }
            }
        };
        let names = file.columns.iter().map(|column| &column.name);
        let places: HashMap<_, _> = names.zip(0..file.columns.len()).rev().collect();
        let place = |wanted: &Column| places.get(&wanted.name).copied();
        let columns = wanted
            .iter()
            .filter_map(|&column| Some((place(column)?, column.clone(), scan.unit_of(column))));
        Ok(Box::new(TextScan {
            lines: Lines::new(
                self.codec.decompress(bytes)?,
                text.skip_footer_lines as usize,
                self.format.is_sparks(),
            ),
            header_left: text.skip_header_lines as usize,
            next_row: 0,
            selection: scan.rows.clone().unwrap_or_else(RowSet::all),
            batch_rows: scan.batch_rows.max(1),
            row_numbers: scan.row_numbers,
            layout: Layout {
                format: self.format.clone(),
                text,
                spelling: Spelling::new(&self.format, &file.options)?,
                options: Arc::clone(&file.options),
                columns: columns.collect(),
                declared: file.columns.len(),
                strict: scan.strict,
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
    format: Format,
    text: TextOptions,
    options: Arc<ReadOptions>,
    spelling: Spelling,
    /// Each with its place in a line.
    columns: Vec<(usize, Column, TimestampUnit)>,
    declared: usize,
    strict: bool,
}

impl Pieces for TextScan {
    fn next(&mut self, seen: &mut Seen) -> Outcome<Option<Piece>> {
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
            seen.counts.rows_skipped += (lines.len() - kept.len()) as u64;
            if !kept.is_empty() {
                let arrays = self.layout.parse(&kept, &numbers, seen)?;
                let numbers = self.row_numbers.then_some(numbers);
                return Ok(Some(Piece { rows: kept.len(), arrays, numbers }));
            }
        }
        Ok(None)
    }
}

impl Layout {
    fn parse(&self, lines: &[&[u8]], rows: &[u64], seen: &mut Seen) -> Outcome<Vec<ArrayRef>> {
        let numbers = rows.iter().map(|row| row + self.text.skip_header_lines + 1);
        let mut lines = lines
            .iter()
            .zip(numbers)
            .map(|(text, line)| Cell { text: Some(text), line })
            .collect_vec();
        let decoded: Vec<_>;
        if let Some(charset) = self.options.charset()? {
            decoded = lines
                .iter()
                .map(|cell| spelling::decode(cell.text.unwrap_or_default(), charset, cell.line))
                .try_collect()?;
            lines
                .iter_mut()
                .zip(&decoded)
                .for_each(|(cell, text)| cell.text = Some(text.as_bytes()));
        }
        let null = matches!(self.format, Format::Text(_)).then_some(self.text.null_text.as_bytes());
        let mut parser = Parser {
            options: &self.text,
            null,
            spelling: &self.spelling,
            strict: self.strict,
            malformed: 0,
            present: Vec::new(),
        };
        let arrays = match self.format {
            Format::Json(serde) => {
                let columns = self.columns.iter().map(|(_, column, _)| column);
                JsonReader { serde, options: &self.options, parser: &mut parser }
                    .columns(&lines, columns)?
            }
            Format::Csv(serde) => {
                self.of_csv(&lines, &CsvDialect::new(serde, &self.options)?, &mut parser)?
            }
            _ => self.of_delimited(&lines, &mut parser)?,
        };
        seen.counts.malformed_values += parser.malformed;
        seen.columns.extend(parser.present);
        let conformed = |(array, (_, column, unit)): (&ArrayRef, &(usize, Column, _))| {
            conform(array, &column.data_type, *unit).map_err(|fault| fault.in_column(&column.name))
        };
        arrays.iter().zip(&self.columns).map(conformed).collect()
    }

    fn of_delimited(&self, lines: &[Cell], parser: &mut Parser) -> Outcome<Vec<ArrayRef>> {
        let needed = match self.strict {
            true => self.declared,
            false => self.columns.iter().map(|(place, ..)| place + 1).max().unwrap_or(0),
        };
        let takes_rest = needed == self.declared && self.options.is_on(LAST_TAKES_REST);
        let mut cells = (0..needed).map(|_| Vec::with_capacity(lines.len())).collect_vec();
        for &Cell { text, line } in lines {
            let text = text.unwrap_or_default();
            let mut fields = split(text, self.text.field_delimiter, self.text.escape);
            cells.iter_mut().for_each(|column| column.push(Cell { text: fields.next(), line }));
            if takes_rest
                && let Some(Cell { text: Some(last), .. }) =
                    cells.last_mut().and_then(|column| column.last_mut())
            {
                *last = &text[last.as_ptr().addr() - text.as_ptr().addr()..];
            } else if self.strict && fields.any(|extra| !extra.is_empty()) {
                return Err(Fault::Mismatch(format!(
                    "line {line} has more fields than the table's {needed} columns; declare them"
                )));
            }
        }
        let column = |(place, column, _): &(usize, Column, _)| {
            parser.note(column, cells[*place].iter().any(|cell| cell.text.is_some()));
            parser
                .column(&cells[*place], &column.data_type, 1)
                .map_err(|fault| fault.in_column(&column.name))
        };
        self.columns.iter().map(column).collect()
    }

    fn of_csv(
        &self,
        lines: &[Cell],
        dialect: &CsvDialect,
        parser: &mut Parser,
    ) -> Outcome<Vec<ArrayRef>> {
        let fields = |&Cell { text, line }: &Cell| {
            dialect
                .fields(text.unwrap_or_default())
                .map_err(|cause| Fault::Unsupported(format!("in line {line}, {cause}")))
        };
        let rows: Vec<_> = lines.iter().map(fields).try_collect()?;
        let column = |(place, column, _): &(usize, Column, _)| {
            parser.note(column, rows.iter().any(|row| row.len() > *place));
            let cells = rows.iter().zip(lines).map(|(row, cell)| Cell {
                text: row.get(*place).and_then(Option::as_deref),
                ..*cell
            });
            parser
                .column(&cells.collect_vec(), &column.data_type, 1)
                .map_err(|fault| fault.in_column(&column.name))
        };
        self.columns.iter().map(column).collect()
    }
}

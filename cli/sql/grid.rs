//! Results as a table for people to read.

use arrow::array::RecordBatch;
use arrow::datatypes::{Fields, SchemaRef};
use comfy_table::{CellAlignment, ContentArrangement, Table, presets};
use indicatif::HumanCount;
use skep_engine::Sink;
use skep_layout::render;
use unicode_width::UnicodeWidthStr;

use super::frame::{COLUMN_FRAME, Frame};
use super::printer::Printer;
use crate::Result;
use crate::terminal::{counted, one_line};

/// A longer result is printed as several tables, so that memory stays bounded.
const ROWS_IN_ONE_TABLE: usize = 10_000;
const BYTES_IN_ONE_TABLE: usize = 16 << 20;
/// A table that wraps copies a cell's text several times, and keeps this much beside it.
const TEXT_COPIES: usize = 4;
const BYTES_PER_CELL: usize = 320;
/// In a narrow window a column may wrap down to this width; past that, columns are left out.
const NARROWEST_WRAP: usize = 20;

pub struct Grid {
    out: Printer,
    most_rows: usize,
    fields: Fields,
    waiting: Vec<Vec<String>>,
    /// The longest waiting cell of each column, to which the others are padded.
    widths: Vec<usize>,
    seen: usize,
}

impl Grid {
    pub fn new(out: Printer, most_rows: Option<usize>) -> Self {
        let most_rows = most_rows.unwrap_or(usize::MAX);
        Self {
            out,
            most_rows,
            fields: Fields::empty(),
            waiting: Vec::new(),
            widths: Vec::new(),
            seen: 0,
        }
    }

    /// Prints the waiting rows, and gives the number of columns that were shown.
    fn flush(&mut self) -> Result<usize> {
        let header: Vec<_> = self.fields.iter().map(|field| on_one_line(field.name())).collect();
        let (mut table, frame) = (Table::new(), Frame::new(&self.fields, &header, &self.waiting));
        let window = table.width().filter(|_| self.out.is_terminal()).map(usize::from);
        let Some(window) = window.filter(|window| (1..frame.width()).contains(window)) else {
            self.out.print(&frame.draw(&header, &std::mem::take(&mut self.waiting)))?;
            return Ok(header.len());
        };
        let shown = self.columns_within(window, &header);
        table.set_content_arrangement(ContentArrangement::Dynamic);
        table.load_preset(presets::UTF8_FULL_CONDENSED).set_header(&header[..shown]);
        table.add_rows(self.waiting.drain(..).map(|row| row.into_iter().take(shown)));
        for (column, field) in table.column_iter_mut().zip(&self.fields) {
            if field.data_type().is_numeric() {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        self.out.print_lines(&table.to_string())?;
        Ok(shown)
    }

    fn columns_within(&self, window: usize, header: &[String]) -> usize {
        let mut used = 1;
        let fitting = header.iter().enumerate().take_while(|(column, name)| {
            let cells = self.waiting.iter().map(|row| row[*column].width());
            used += cells.fold(name.width(), usize::max).min(NARROWEST_WRAP) + COLUMN_FRAME;
            *column == 0 || used <= window
        });
        fitting.count()
    }
}

fn on_one_line(text: &str) -> String {
    one_line(text).replace('\t', "\\t")
}

impl Sink for Grid {
    fn begin(&mut self, schema: &SchemaRef) -> Result<()> {
        *self = Self {
            fields: schema.fields().clone(),
            widths: vec![0; schema.fields().len()],
            ..Self::new(self.out.clone(), Some(self.most_rows))
        };
        Ok(())
    }

    fn batch(&mut self, batch: &RecordBatch) -> Result<()> {
        for row in 0..batch.num_rows().min(self.most_rows.saturating_sub(self.seen)) {
            let cells = batch.columns().iter().map(|column| render::cell(column, row));
            let cells: Vec<_> =
                cells.map(|cell| on_one_line(cell.as_deref().unwrap_or("NULL"))).collect();
            let width: usize = self
                .widths
                .iter()
                .zip(&cells)
                .map(|(width, cell)| TEXT_COPIES * cell.len().max(*width) + BYTES_PER_CELL)
                .sum();
            if self.waiting.len() == ROWS_IN_ONE_TABLE
                || width * self.waiting.len() > BYTES_IN_ONE_TABLE
            {
                self.flush()?;
                self.widths.fill(0);
            }
            self.widths
                .iter_mut()
                .zip(&cells)
                .for_each(|(width, cell)| *width = cell.len().max(*width));
            self.waiting.push(cells);
        }
        self.seen += batch.num_rows();
        Ok(())
    }

    fn end(&mut self) -> Result<()> {
        let columns = self.flush()?;
        let mut cuts = Vec::new();
        if self.seen > self.most_rows {
            let rows = counted(self.seen as u64, "row");
            cuts.push(format!("{} of {rows}", HumanCount(self.most_rows as u64)));
        }
        if columns < self.fields.len() {
            cuts.push(format!("{columns} of {} columns", self.fields.len()));
        }
        if cuts.is_empty() {
            return Ok(());
        }
        self.out.print_lines(&format!("{} shown; --format csv prints all", cuts.join(" and ")))
    }

    fn text(&mut self, text: &str) -> Result<()> {
        self.out.print_lines(text)
    }
}

//! Results as CSV or TSV. CSV libraries cannot write NULL and the empty string apart.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use skep_engine::Sink;
use skep_layout::render;

use crate::Result;
use crate::terminal::{print, print_lines};

pub enum Delimited {
    Csv,
    Tsv,
}

impl Delimited {
    fn line(&self, out: &mut String, fields: impl Iterator<Item = Option<String>>) {
        for (position, field) in fields.enumerate() {
            if position > 0 {
                out.push(if matches!(self, Self::Csv) { ',' } else { '\t' });
            }
            match (self, field) {
                (Self::Csv, None) => {}
                (Self::Tsv, None) => out.push_str("\\N"),
                (Self::Csv, Some(text)) => quote(out, &text),
                (Self::Tsv, Some(text)) => escape(out, &text),
            }
        }
        out.push('\n');
    }
}

fn quote(out: &mut String, text: &str) {
    if text.is_empty() || text.contains([',', '"', '\n', '\r']) {
        out.extend(["\"", &text.replace('"', "\"\""), "\""]);
    } else {
        out.push_str(text);
    }
}

fn escape(out: &mut String, text: &str) {
    for character in text.chars() {
        match character {
            '\t' | '\n' | '\r' | '\\' => out.extend(character.escape_default()),
            _ => out.push(character),
        }
    }
}

impl Sink for Delimited {
    fn begin(&mut self, schema: &SchemaRef) -> Result<()> {
        let mut header = String::new();
        self.line(&mut header, schema.fields().iter().map(|field| Some(field.name().clone())));
        print(&header)
    }

    fn batch(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut lines = String::new();
        for row in 0..batch.num_rows() {
            self.line(&mut lines, batch.columns().iter().map(|column| render::cell(column, row)));
        }
        print(&lines)
    }

    fn text(&mut self, text: &str) -> Result<()> {
        print_lines(text)
    }
}

//! Results as CSV or TSV. CSV libraries cannot write NULL and the empty string apart.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use skep_engine::Sink;
use skep_layout::render;

use super::printer::Printer;
use crate::Result;

pub struct Delimited {
    /// Otherwise it is TSV.
    pub is_csv: bool,
    pub out: Printer,
}

impl Delimited {
    fn line(&self, out: &mut String, fields: impl Iterator<Item = Option<String>>) {
        for (position, field) in fields.enumerate() {
            if position > 0 {
                out.push(if self.is_csv { ',' } else { '\t' });
            }
            match (self.is_csv, field) {
                (true, None) => {}
                (false, None) => out.push_str("\\N"),
                (true, Some(text)) => quote(out, &text),
                (false, Some(text)) => escape(out, &text),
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
        self.out.print(&header)
    }

    fn batch(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut lines = String::new();
        for row in 0..batch.num_rows() {
            self.line(&mut lines, batch.columns().iter().map(|column| render::cell(column, row)));
        }
        self.out.print(&lines)
    }

    fn text(&mut self, text: &str) -> Result<()> {
        self.out.print_lines(text)
    }
}

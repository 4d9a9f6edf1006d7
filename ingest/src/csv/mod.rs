//! Delimited text.

mod scan;
mod sniff;
#[cfg(test)]
mod tests;

use self::scan::{Dialect, Record, Scanner};
pub(super) use self::sniff::sniff;
use super::grid::Grid;
use super::part::{BadRow, Cells, Field, Part};
use crate::convert::excerpt;

/// How one file is written.
pub(super) struct Csv {
    pub dialect: Dialect,
    pub fields: Vec<Field>,
    /// The header as written, if there is one.
    header: Option<String>,
    /// Every field is quoted, so `""` is how the file spells NULL.
    quotes_everything: bool,
    /// Semicolons go with decimal commas, and no number at the file's start shows a decimal point.
    pub may_group_by_points: bool,
}

/// Lines that were left out, and that the user should hear of.
#[derive(Default)]
pub(super) struct Skipped {
    /// Files joined by `cat` have them.
    pub headers: u64,
    /// In a file of one column, these may have been NULLs.
    pub blanks: u64,
}

impl Csv {
    pub fn has_header(&self) -> bool {
        self.header.is_some()
    }

    pub fn read<'a>(
        &'a self,
        text: &'a str,
        first_line: u64,
        nulls: &'a [String],
    ) -> (Part<'a>, Skipped) {
        let mut scanner = Scanner::new(self.dialect, text, first_line);
        if self.quotes_everything {
            scanner.text.quote = None;
        }
        let width = self.fields.len();
        let most_rows = memchr::memchr_iter(self.dialect.newline, text.as_bytes())
            .count()
            .min(text.len() / width)
            + 1;
        let mut columns: Vec<Vec<_>> = (0..width).map(|_| Vec::with_capacity(most_rows)).collect();
        let (mut lines, mut broken) = (Vec::with_capacity(most_rows), Vec::new());
        let mut skipped = Skipped::default();
        let header = self.header.as_deref().filter(|_| width > 1);
        loop {
            scanner.plain_rows(&mut columns, &mut lines, header);
            let Some(record) = scanner.next_record() else { break };
            let written = text[record.start..scanner.at].trim_ascii_end();
            if record.flaw.is_none() && scanner.is_blank() {
                skipped.blanks += u64::from(width == 1);
            } else if Some(written.strip_prefix('\u{feff}').unwrap_or(written)) == header {
                skipped.headers += 1;
            } else if record.flaw.is_some() || scanner.fields.len() != width {
                broken.push(self.broken(&scanner, &record, written));
            } else {
                columns
                    .iter_mut()
                    .zip(&scanner.fields)
                    .for_each(|(column, &span)| column.push(span));
                lines.push(record.line);
            }
        }
        let cells = Cells::Csv(Grid { text: scanner.text, columns, nulls });
        (Part { fields: &self.fields, cells, lines, broken }, skipped)
    }

    #[cold]
    fn broken(&self, scanner: &Scanner, record: &Record, written: &str) -> BadRow {
        let (found, width, line) = (scanner.fields.len(), self.fields.len(), record.line);
        let row = excerpt(written);
        if let Some(flaw) = record.flaw {
            let column = self.fields.get(found).map(|field| format!("column `{}`: ", field.name));
            let cause = format!("{}{flaw}. The row: {row}", column.unwrap_or_default());
            return BadRow { line, cause, cells: vec![Some(written.to_owned())] };
        }
        let trouble = match self.fields.get(found) {
            Some(field) => format!(
                "column `{}` is missing; add it, or quote a value that has a line break",
                field.name
            ),
            None => format!(
                "{:?} has no column; quote a value that has a {:?} in it{}",
                excerpt(scanner.text.get(scanner.fields[width])),
                char::from(self.dialect.delimiter),
                if width == 1 { ", or give --delimiter or --header-line" } else { "" },
            ),
        };
        let noun = if found == 1 { "field" } else { "fields" };
        let cause = format!("the row has {found} {noun}, not {width}: {trouble}. The row: {row}");
        let cell = |&span| {
            Some(scanner.text.get(span))
                .filter(|text| !text.is_empty() || scanner.text.is_quoted(span))
        };
        BadRow {
            line,
            cause,
            cells: scanner.fields.iter().map(|span| cell(span).map(str::to_owned)).collect(),
        }
    }
}

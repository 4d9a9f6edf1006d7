//! Tells a file's delimiter and header from its first lines, or says which flag must.

use std::cmp::Reverse;
use std::ops::Range;

use itertools::Itertools;

use super::Csv;
use super::scan::{Dialect, Scanner};
use crate::bind::Names;
use crate::convert::excerpt;
use crate::file::InputFile;
use crate::guess::{could_be_thousands, looks_typed};
use crate::part::Field;
use crate::rejects::is_rejects_file;
use crate::{Error, InputOptions, Result, Symbol, column_name};

const DELIMITERS: [u8; 5] = *b",;\t|\x01";
const SAMPLE_ROWS: usize = 60;

/// The first rows of a file, cut by one delimiter.
struct Sample {
    dialect: Dialect,
    /// The header, or the first row of a file that has none, and the rows below.
    rows: Vec<Row>,
    titles: usize,
    /// How many of the header's names the table has.
    known: usize,
}

struct Row {
    line: u64,
    bytes: Range<usize>,
    cells: Vec<String>,
    all_quoted: bool,
    follows_blank: bool,
    flaw: Option<&'static str>,
}

pub(crate) struct Sniffed {
    pub csv: Csv,
    /// Where the data starts.
    pub start: usize,
    /// The header's line, if text above it was taken for a title.
    pub below_title: Option<u64>,
}

/// `table` has the names to look for, and is empty when the table is yet to be made.
/// `None` for a file with nothing in it.
pub(crate) fn sniff(
    file: &InputFile,
    head: &str,
    newline: u8,
    options: &InputOptions,
    table: &Names,
) -> Result<Option<Sniffed>> {
    let standard = InputOptions::default();
    let options = if is_rejects_file(head.as_bytes()) { &standard } else { options };
    let escape = options.escape.map(|Symbol(escape)| escape);
    let usual = if file.is_named(&[".tsv", ".tab"]) { b'\t' } else { b',' };
    let others =
        DELIMITERS.into_iter().filter(|&other| other != usual && head.contains(char::from(other)));
    let delimiters = match options.delimiter {
        Some(Symbol(stated)) => vec![stated],
        None => [usual].into_iter().chain(others).collect(),
    };
    let is_mysql = |delimiter: u8| {
        let mut fields = head.split([char::from(delimiter), '\n', '\r']);
        escape.is_some()
            && (delimiter == b'\t' || options.no_quotes || fields.any(|field| field == "\\N"))
    };
    let dialect = |delimiter| Dialect {
        delimiter,
        padded: false,
        quote: options.quote(),
        escape,
        escapes_all: is_mysql(delimiter),
        newline,
    };
    let samples = delimiters
        .into_iter()
        .filter_map(|delimiter| Sample::take(head, dialect(delimiter), options, table));
    let mut best = samples.max_set_by_key(Sample::score).into_iter();
    let Some(sample) = best.next() else {
        return match options.header_line {
            Some(line) => {
                Err(Error::bad(file.place(line), "there is no header here; correct --header-line"))
            }
            None => Ok(None),
        };
    };
    if let Some(rival) = best.next().filter(|_| sample.rows[0].cells.len() > 1) {
        let [one, other] = [&sample, &rival].map(|sample| char::from(sample.dialect.delimiter));
        let cause = format!("both {one:?} and {other:?} could be its delimiter; give --delimiter");
        return Err(Error::bad(&file.name, cause));
    }
    let padded = Sample::take(head, Dialect { padded: true, ..sample.dialect }, options, table);
    let sample =
        padded.filter(|padded| padded.has_a_space_after_each_delimiter(head)).unwrap_or(sample);
    let refuse = |cause| Error::bad(file.place(sample.rows[0].line), cause);
    sample.settle(head, options).map(Some).map_err(refuse)
}

impl Sample {
    fn take(head: &str, dialect: Dialect, options: &InputOptions, table: &Names) -> Option<Self> {
        let mut rows = read_rows(head, dialect, options.header_line.unwrap_or(1));
        let known = |row: &Row| {
            row.cells
                .iter()
                .filter(|cell| table.find(&options.renamed(&column_name(cell))).is_some())
                .count()
        };
        let best_known =
            rows.iter().map(known).enumerate().min_by_key(|&(_, known)| Reverse(known))?;
        let titles = match best_known {
            _ if options.no_header || options.header_line.is_some() => 0,
            (_, 0) => titles_by_shape(&rows),
            // Rows of data above the header are no title: better refused than dropped.
            (header, _) => Some(header)
                .filter(|&at| rows[..at].iter().all(|row| row.could_head(&rows[at])))
                .unwrap_or(0),
        };
        rows.drain(..titles);
        Some(Self { dialect, known: known(&rows[0]), rows, titles })
    }

    /// The right delimiter finds the table's names, and cuts the header and the rows alike.
    fn score(&self) -> (usize, usize, bool) {
        let width = self.rows[0].cells.len();
        let alike = self.rows.iter().filter(|row| width > 1 && row.cells.len() == width).count();
        // One word above even rows may be a title. Taken for the header, it makes them ragged, and the user is asked.
        let body = &self.rows[1..];
        let is_even =
            body.iter().map(|row| row.cells.len()).all_equal_value().is_ok_and(|width| width > 1);
        (self.known, alike, self.known == 0 && alike == 0 && is_even)
    }

    /// Writers put no space before a quote or an empty field.
    fn has_a_space_after_each_delimiter(&self, head: &str) -> bool {
        let delimiter = char::from(self.dialect.delimiter);
        let is_spaced = |row: &Row| {
            let rests = head[row.bytes.clone()].trim_ascii_end().split(delimiter).skip(1);
            let spaced = rests.filter(|rest| rest.is_empty() || rest.starts_with([' ', '"']));
            spaced.count() + 1 >= row.cells.len()
        };
        let first = &self.rows[0];
        let is_bare = !head[first.bytes.clone()].contains(&format!("{delimiter} "));
        first.filled() > 1 && !is_bare && self.rows.iter().all(is_spaced)
    }

    fn settle(&self, head: &str, options: &InputOptions) -> Result<Sniffed, String> {
        let (first, body) = (&self.rows[0], &self.rows[1..]);
        let quotes_everything = self.rows.iter().all(|row| row.all_quoted);
        let shows_a_point = |cell: &String| {
            cell.contains('.') && cell.trim().parse::<f64>().is_ok() && !could_be_thousands(cell)
        };
        let may_group_by_points = self.dialect.delimiter == b';'
            && !self.rows.iter().flat_map(|row| &row.cells).any(shows_a_point);
        let csv = |header, fields| Csv {
            dialect: self.dialect,
            fields,
            header,
            quotes_everything,
            may_group_by_points,
        };
        if options.no_header {
            let fields = (1..=usual_width(&self.rows).max(1))
                .map(|number| Field::named(format!("c{number}")));
            return Ok(Sniffed { csv: csv(None, fields.collect()), start: 0, below_title: None });
        }
        let written = head[first.bytes.clone()].trim_ascii_end();
        if let Some(flaw) = first.flaw {
            return Err(flaw.to_owned());
        }
        if self.known == 0
            && options.header_line.is_none()
            && first.is_typed()
            && !first.heads_values(body)
            && !first.names_years(body)
        {
            return Err(format!(
                "{:?} looks like data, not column names; give --no-header if it is, or --header-line with the header's line",
                excerpt(written)
            ));
        }
        let mut names = first.cells.iter().map(|cell| column_name(cell)).collect_vec();
        let ends_in_a_delimiter =
            |row: &Row| row.cells.len() == names.len() + 1 && row.cells[names.len()].is_empty();
        if body.len() > 1 && body.iter().all(ends_in_a_delimiter) {
            names.push(String::new());
        }
        let field = |(name, number): (String, usize)| match name.as_str() {
            "" => Field { name: format!("c{number}"), is_unnamed: true },
            _ => Field::named(name),
        };
        let csv = csv(Some(written.to_owned()), names.into_iter().zip(1..).map(field).collect());
        Ok(Sniffed {
            csv,
            start: first.bytes.end,
            below_title: (self.titles > 0).then_some(first.line),
        })
    }
}

fn read_rows(head: &str, dialect: Dialect, first_line: u64) -> Vec<Row> {
    let above = head.split_inclusive(char::from(dialect.newline)).take(first_line as usize - 1);
    let offset: usize = above.map(str::len).sum();
    let mut scanner = Scanner::new(dialect, &head[offset..], first_line);
    let (mut rows, mut follows_blank) = (Vec::new(), false);
    while let Some(record) = scanner.next_record().filter(|_| rows.len() < SAMPLE_ROWS) {
        let cells =
            scanner.fields.iter().map(|&span| scanner.text.get(span).to_owned()).collect_vec();
        let is_blank = record.flaw.is_none() && cells.iter().all(|cell| cell.trim().is_empty());
        if !is_blank {
            let all_quoted = scanner.fields.iter().all(|&span| scanner.text.is_quoted(span));
            let bytes = offset + record.start..offset + scanner.at;
            rows.push(Row {
                line: record.line,
                bytes,
                cells,
                all_quoted,
                follows_blank,
                flaw: record.flaw,
            });
        }
        follows_blank = is_blank;
    }
    rows
}

fn usual_width(rows: &[Row]) -> usize {
    let widths = rows.iter().map(|row| row.cells.len()).counts();
    widths.into_iter().max_by_key(|&(width, rows)| (rows, width)).map_or(0, |(width, _)| width)
}

/// How many rows stand above the first that has a name for every column, if they are plainly no data.
fn titles_by_shape(rows: &[Row]) -> usize {
    let width = usual_width(rows);
    let is_used = |column: usize| {
        rows.iter().any(|row| row.cells.get(column).is_some_and(|cell| !cell.trim().is_empty()))
    };
    // A data frame leaves the first name blank.
    let names_all = |row: &Row| {
        (1..width).all(|column| !row.cells[column].trim().is_empty() || !is_used(column))
    };
    let is_header = |row: &Row| row.cells.len() == width && row.filled() > 1 && names_all(row);
    let has_names = |at: usize| !rows[at].is_typed() || rows[at].names_years(&rows[at + 1..]);
    let Some(at) = (0..rows.len()).find(|&at| is_header(&rows[at]) && has_names(at)) else {
        return 0;
    };
    let header = &rows[at];
    let stands_out = header.follows_blank || header.heads_values(&rows[at + 1..]);
    let is_title = |row: &Row| row.could_head(header) && (stands_out || row.is_caption());
    if rows[..at].iter().all(is_title) { at } else { 0 }
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    fn is_typed(&self) -> bool {
        self.cells.iter().any(|cell| looks_typed(cell))
    }

    /// Whether one of its words stands above a number or a date, as a column's name would.
    fn heads_values(&self, below: &[Row]) -> bool {
        let is_name = |cell: &String| !cell.trim().is_empty() && !looks_typed(cell);
        let heads = |row: &Row| {
            self.cells.iter().zip(&row.cells).any(|(name, cell)| is_name(name) && looks_typed(cell))
        };
        below.iter().any(heads)
    }

    /// Whether its only numbers are years, above values that are none: `state,2018,2019`.
    fn names_years(&self, below: &[Row]) -> bool {
        let is_year =
            |cell: &String| cell.trim().parse().is_ok_and(|year: u32| (1900..2100).contains(&year));
        let heads_no_year =
            |column: usize| below.iter().all(|row| !row.cells.get(column).is_some_and(is_year));
        let mut typed = self.cells.iter().enumerate().filter(|(_, cell)| looks_typed(cell));
        !below.is_empty() && typed.all(|(column, cell)| is_year(cell) && heads_no_year(column))
    }

    /// Whether it is too thin, or too far above the header, to be one of the table's rows.
    fn could_head(&self, header: &Row) -> bool {
        self.filled() < header.filled()
            || self.cells.len() != header.cells.len()
            || header.follows_blank
            || self.is_caption()
    }

    /// A comment, or one cell that no one would use as the only column's name.
    fn is_caption(&self) -> bool {
        let Some(first) = self.cells.first() else { return true };
        let is_name =
            self.cells.len() == 1 && first.chars().all(|c| c.is_alphanumeric() || c == '_');
        first.starts_with("# ") || (self.filled() == 1 && !first.is_empty() && !is_name)
    }
}

//! The delimiter, header and columns of text files, from all of their lines.

use arrow::array::AsArray;
use itertools::Itertools;
use skep_layout::file_name::NameStyle;
use skep_layout::{Column, Format, HiveType, TableSpec, TextOptions, TimestampUnit};
use skep_metastore::Snapshot;
use skep_runtime::Resources;
use skep_storage::format::Scan;
use skep_table::{DataFile, TableReader};

use super::spelling::Spelled;
use super::{Trial, readable, unless_damaged};
use crate::Result;
use crate::error::refuse;

const HIVE_DELIMITER: char = '\x01';
const OTHER_DELIMITERS: [char; 4] = ['\t', ',', '|', ';'];
const SAMPLED_LINES: usize = 200;
const MOST_COLUMNS: usize = 10_000;

/// What the lines of one file show.
#[derive(Default)]
struct Survey {
    first_line: Vec<String>,
    /// The columns of the other lines.
    below: Vec<Spelled>,
    has_quotes: bool,
    has_collections: bool,
}

pub(super) fn describe(
    spec: &mut TableSpec,
    trial: &Trial,
    notes: &mut Vec<String>,
    resources: &Resources,
) -> Result<()> {
    let delimiter = delimiter(trial, resources)?;
    let progress =
        resources.progress("reading", Some(trial.files.iter().map(|file| file.stamp.size).sum()));
    let surveys = resources.run_units(&trial.files, |file| {
        let mut survey = Survey::default();
        let read = each_line(&trial.reader, file, usize::MAX, resources, |line| {
            survey.add(line, delimiter)
        });
        progress.advance(0, file.stamp.size);
        unless_damaged(read.map(|()| survey))
    })?;
    let mut surveys = readable(surveys, notes)?;
    surveys.retain(|survey| !survey.first_line.is_empty());

    let mut columns = Vec::new();
    surveys.iter().for_each(|survey| widen(&mut columns, survey.below.iter().cloned()));
    let header = header(&surveys, &columns);
    if header.is_none() {
        for survey in &surveys {
            widen(&mut columns, survey.first_line.iter().map(|field| spelled(field)));
        }
        notes.push(
            "Text files have no column names; their types are the narrowest that fit.".into(),
        );
    }
    if columns.len() > MOST_COLUMNS {
        refuse!("the lines have more fields than the limit of 10,000");
    }
    let column = |(position, spelled): (usize, &Spelled)| {
        let name = header.and_then(|names| names.get(position)).map(|name| name.trim().to_owned());
        Column::new(&name.unwrap_or_else(|| format!("c{}", position + 1)), spelled.to_type())
    };
    spec.columns = columns.iter().enumerate().map(column).collect();
    spec.format =
        Format::Text(TextOptions { field_delimiter: delimiter as u8, ..TextOptions::default() });
    if header.is_some() {
        spec.properties.insert("skip.header.line.count".into(), "1".into());
    }
    if surveys.iter().any(|survey| survey.has_quotes) {
        notes.push(
            "Some fields are quoted, and a text table keeps quotes as text; `skep load` reads CSV."
                .into(),
        );
    }
    if surveys.iter().any(|survey| survey.has_collections) {
        notes
            .push("Some fields hold arrays, maps or structs, which are declared as STRING.".into());
    }
    Ok(())
}

/// Hive's own if any line has it, or else the one that cuts most lines alike.
fn delimiter(Trial { reader, files }: &Trial, resources: &Resources) -> Result<char> {
    let mut lines = Vec::new();
    for file in files.iter().take(SAMPLED_LINES) {
        if lines.len() < SAMPLED_LINES {
            let read = each_line(reader, file, SAMPLED_LINES, resources, |line| {
                lines.push(line.to_owned())
            });
            let _noted_later = unless_damaged(read)?;
        }
    }
    if !lines.is_empty() && lines.iter().all(|line| line.starts_with("{\"")) {
        refuse!("the files are JSON Lines, which no table is stored as; `skep load` reads them");
    }
    if lines.iter().any(|line| line.contains(HIVE_DELIMITER)) {
        return Ok(HIVE_DELIMITER);
    }
    let alike = |delimiter: char| {
        let counts = lines.iter().map(|line| line.matches(delimiter).count());
        counts.filter(|&count| count > 0).counts().into_values().max().unwrap_or(0)
    };
    let best = OTHER_DELIMITERS.into_iter().rev().max_by_key(|&delimiter| alike(delimiter));
    Ok(best.filter(|&best| alike(best) * 2 > lines.len()).unwrap_or(HIVE_DELIMITER))
}

/// Whether the files are lines as Hive writes them, with no header and no quotes.
pub(crate) fn is_hives(snapshot: &Snapshot, resources: &Resources) -> Result<bool> {
    let Trial { reader, files } = Trial::new(as_lines(&skep_table::admit(snapshot)?), snapshot);
    let mut has_delimiter = false;
    if let Some(first) = files.first() {
        let _told_when_read = unless_damaged(each_line(&reader, first, 1, resources, |line| {
            has_delimiter |= line.contains(HIVE_DELIMITER)
        }))?;
    }
    Ok(has_delimiter
        || files.iter().all(|file| {
            file.bucket.is_some_and(|name| name.style == NameStyle::Hive)
                && !file.name().contains('.')
        }))
}

/// A first line of different words that every file has, above a typed column or in several files.
fn header<'a>(surveys: &'a [Survey], below: &[Spelled]) -> Option<&'a Vec<String>> {
    let first = surveys.iter().map(|survey| &survey.first_line).all_equal_value().ok()?;
    let is_name = |field: &String| {
        field.trim().starts_with(|c: char| c.is_alphabetic() || c == '_')
            && spelled(field) == Spelled::TEXT
    };
    let are_names = first.iter().all(is_name)
        && first.iter().map(|name| name.trim().to_lowercase()).all_unique();
    let stands_out = surveys.len() > 1 || below.iter().any(|own| own.to_type() != HiveType::String);
    (are_names && stands_out && first.len() == below.len()).then_some(first)
}

impl Survey {
    fn add(&mut self, line: &str, delimiter: char) {
        self.has_collections |= line.contains('\x02');
        self.has_quotes |= delimiter != HIVE_DELIMITER
            && line.split(delimiter).any(|field| field.starts_with('"'));
        let fields = line.split(delimiter).take(MOST_COLUMNS + 1);
        if self.first_line.is_empty() {
            self.first_line = fields.map(str::to_owned).collect();
            return;
        }
        for (position, field) in fields.enumerate() {
            match self.below.get_mut(position) {
                Some(known) if *known == Spelled::TEXT => {}
                Some(known) => *known = std::mem::take(known).or(spelled(field)),
                None => self.below.push(spelled(field)),
            }
        }
    }
}

/// Hive reads an empty field as NULL in any column but one of text.
fn spelled(field: &str) -> Spelled {
    if matches!(field, "" | "\\N") { Spelled::Nothing } else { Spelled::of(field) }
}

fn widen(columns: &mut Vec<Spelled>, others: impl Iterator<Item = Spelled>) {
    for (position, other) in others.enumerate() {
        match columns.get_mut(position) {
            Some(known) => *known = std::mem::take(known).or(other),
            None => columns.push(other),
        }
    }
}

/// Reads lines as a table of one column, so that compression and line ends are the table reader's.
pub(crate) fn as_lines(table: &TableReader) -> TableReader {
    let format = Format::Text(TextOptions { field_delimiter: b'\n', ..TextOptions::default() });
    table.declared_as(format, &[Column::new("line", HiveType::String)])
}

fn each_line(
    lines: &TableReader,
    file: &DataFile,
    most: usize,
    resources: &Resources,
    mut take: impl FnMut(&str),
) -> skep_storage::Result<()> {
    let reader = lines.open(file)?;
    let scan =
        Scan { rows: Some((0..most as u64).into()), ..Scan::new(["line"], TimestampUnit::Exact) };
    for batch in reader.scan(&scan)? {
        resources.check_cancelled()?;
        batch?.column(0).as_string::<i32>().iter().for_each(|line| take(line.unwrap_or_default()));
    }
    Ok(())
}

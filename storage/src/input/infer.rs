//! Finds the columns of a new table by reading every value, so that no late one can break them.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use arrow::array::AsArray;
use arrow::datatypes::Decimal128Type;
use itertools::Itertools;
use skep_layout::{Column, HiveType, TimestampUnit};

use super::bind::Names;
use super::file::InputFile;
use super::grid::Grid;
use super::guess::{Guess, Members, null_word};
use super::part::{Cells, Part};
use super::split::{Shape, Splits};
use super::{Error, Inferred, Inputs, MAX_COLUMNS, Result};
use crate::convert::Spelling;

/// Columns from folders come after all of the files' own.
const FOLDER_ORIGIN: u64 = u64::MAX;

#[derive(Default)]
struct Survey {
    columns: Members,
    /// Words such as `NA` are kept apart, to tell the user when they alone make a column text.
    null_words: BTreeMap<String, &'static str>,
    has_nanos: bool,
}

impl Inputs {
    pub fn infer(&self) -> Result<Inferred> {
        let total = Mutex::new(Survey::default());
        let add = |file: &InputFile, survey| {
            total.lock().unwrap_or_else(PoisonError::into_inner).add(file, survey)
        };
        let progress = self.resources.progress("inferring types", Some(self.total_bytes()));
        let open = |file| {
            let splits = self.splits(file, &Names::default())?;
            add(file, self.survey_start(&splits))?;
            // Stated types need no reading, but only the values tell which unit their timestamps need.
            let is_settled = matches!(&splits.opened.shape, Shape::Columnar(columnar)
                if columnar.columns.iter().all(|column| column.data_type != HiveType::Timestamp));
            Ok::<_, Error>((!is_settled).then_some(splits).into_iter().flatten())
        };
        self.resources.run_units(self.files.iter().map(open).flatten_ok(), |split| {
            let split = split??;
            let file = split.opened.file;
            progress.advance(0, split.file_bytes);
            split.read(&self.options, |part| {
                self.resources.check_cancelled()?;
                progress.advance(part.lines.len() as u64, 0);
                add(file, self.survey_part(file, &part)?)
            })
        })?;
        self.conclude(&total.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// What a file's header and folders say.
    fn survey_start(&self, splits: &Splits) -> Survey {
        let (opened, mut survey) = (&splits.opened, Survey::default());
        for (position, field) in opened.fields().unwrap_or_default().iter().enumerate() {
            let guess = match &opened.shape {
                Shape::Columnar(columnar) => {
                    Guess::Stated(columnar.columns[position].data_type.clone())
                }
                _ => Guess::Nothing,
            };
            if !field.is_unnamed {
                survey.columns.add(field.name.clone(), (opened.file.origin(0), position), guess);
            }
        }
        for (position, folder) in opened.file.folders.iter().enumerate() {
            let guess = folder.value.as_deref().map(Guess::of_folder).unwrap_or_default();
            if opened.fields().unwrap_or_default().iter().all(|field| field.name != folder.name) {
                survey.columns.add(folder.name.clone(), (FOLDER_ORIGIN, position), guess);
            }
        }
        survey
    }

    fn survey_part(&self, file: &InputFile, part: &Part) -> Result<Survey> {
        if let Some(broken) = part.broken.first().filter(|_| self.options.rejects.is_none()) {
            return Err(Error::bad(file.place(broken.line), &broken.cause));
        }
        let (spelling, mut survey) = (self.spelling(part), Survey::default());
        for (position, field) in part.fields.iter().enumerate() {
            let (guess, first_line) = match &part.cells {
                Cells::Csv(grid) => (survey.guess_csv(grid, position, &field.name, &spelling), 0),
                Cells::Json(grid, _) => {
                    let origins = part.lines.iter().map(|&line| file.origin(line));
                    (
                        guess_json(grid, position, origins, &spelling),
                        part.lines.first().copied().unwrap_or(0),
                    )
                }
                Cells::Typed(columns) => {
                    let (data_type, array) = &columns[position];
                    let nanos = array
                        .as_primitive_opt::<Decimal128Type>()
                        .filter(|_| **data_type == HiveType::Timestamp);
                    survey.has_nanos |= nanos
                        .is_some_and(|nanos| nanos.iter().flatten().any(|nanos| nanos % 1000 != 0));
                    continue;
                }
            };
            if guess != Guess::Nothing || !field.is_unnamed {
                survey.columns.add(field.name.clone(), (file.origin(first_line), position), guess);
            }
        }
        Ok(survey)
    }

    fn conclude(&self, survey: &Survey) -> Result<Inferred> {
        let (mut columns, mut has_nanos) = (Vec::new(), survey.has_nanos);
        let mut untyped: BTreeMap<&str, Vec<String>> = BTreeMap::new();
        for (name, guess) in
            survey.columns.in_order().filter(|(name, _)| !self.options.ignores(name))
        {
            let mut data_type = guess.to_type();
            match survey.null_words.get(name) {
                Some(word) if data_type != HiveType::String => {
                    untyped.entry(word).or_default().push(format!("`{name}`"));
                    data_type = HiveType::String;
                }
                _ => has_nanos |= guess.has_nanos(),
            }
            columns.push(Column::new(name, data_type));
        }
        for (word, names) in untyped {
            let names = names.join(", ");
            self.resources.notice(format!(
                "only {word:?} makes {names} STRING; if it stands for NULL, give --null '{word}'"
            ));
        }
        if columns.is_empty() {
            return Err(self.all_empty());
        }
        Ok(Inferred {
            columns,
            unit: if has_nanos { TimestampUnit::Nanos } else { TimestampUnit::Micros },
        })
    }
}

impl Survey {
    fn add(&mut self, file: &InputFile, other: Self) -> Result<()> {
        self.columns.extend(other.columns);
        self.null_words.extend(other.null_words);
        self.has_nanos |= other.has_nanos;
        if self.columns.len() > MAX_COLUMNS {
            return Err(Error::bad(
                &file.name,
                "the inputs have more columns than the limit of 10,000",
            ));
        }
        Ok(())
    }

    fn guess_csv(&mut self, grid: &Grid, column: usize, name: &str, spelling: &Spelling) -> Guess {
        let (mut guess, mut word, mut previous) = (Guess::Nothing, None, "");
        for text in grid.column(column, false).flatten() {
            if std::mem::replace(&mut previous, text) == text {
                continue;
            }
            match Guess::of_text(text, spelling) {
                Guess::Text if null_word(text).is_some() => word = null_word(text),
                Guess::Text => return Guess::Text,
                found => guess = guess.merge(found),
            }
        }
        self.null_words.extend(word.map(|word| (name.to_owned(), word)));
        guess
    }
}

fn guess_json(
    grid: &Grid,
    column: usize,
    origins: impl Iterator<Item = u64>,
    spelling: &Spelling,
) -> Guess {
    let mut guess = Guess::Nothing;
    for (&span, origin) in grid.columns[column].iter().zip(origins) {
        let found = match grid.value(span, false) {
            None => continue,
            Some(text) if grid.text.is_quoted(span) => Guess::of_string(text, spelling),
            Some(json) => Guess::of_json(json, origin, 0, spelling),
        };
        guess = guess.merge(found);
        if guess == Guess::Text {
            break;
        }
    }
    guess
}

//! Finds the columns of a new table by reading every value, so that no late one can break them.

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::AsArray;
use arrow::datatypes::Decimal128Type;
use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use skep_layout::{Column, HiveType, TimestampUnit};
use skep_runtime::{Resources, Unit};

use super::bind::{Names, loose};
use super::file::InputFile;
use super::grid::Grid;
use super::guess::{Guess, Members, is_dressed_number, null_word};
use super::part::{Cells, Field, Part};
use super::split::Splits;
use super::{Error, Inferred, Inputs, MAX_COLUMNS, Result};
use crate::convert::{Spelling, excerpt};
use crate::{DecimalMark, Portion};

/// Columns from folders come after all of the files' own.
const FOLDER_ORIGIN: u64 = u64::MAX;
/// With this many more words than numbers and dates, a column is plainly text.
const PLAINLY_TEXT: i64 = 8;

#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    columns: Members,
    /// The first value of each column that is not of the type of the others. It is kept apart, to
    /// tell the user when such values alone make a column text.
    misfits: BTreeMap<String, (u64, String)>,
    has_nanos: bool,
}

/// The columns to find types for, by their [`crate::matched_name`].
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Wanted {
    pub only: Option<Vec<String>>,
    pub except: BTreeSet<String>,
}

impl Wanted {
    fn includes(&self, name: &str) -> bool {
        !self.except.contains(name)
            && self.only.as_ref().is_none_or(|only| only.iter().any(|wanted| wanted == name))
    }
}

/// Surveys the values of one portion of the inputs.
#[derive(Serialize, Deserialize)]
pub struct InferUnit {
    portion: Portion,
    wanted: Wanted,
}

impl Unit for InferUnit {
    const KIND: &'static str = "infer";
    type Output = Survey;
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Survey> {
        self.portion.open(resources).survey(&|name| self.wanted.includes(name))
    }
}

impl Inputs {
    pub fn infer(&self) -> Result<Inferred> {
        Some(self.infer_some(&Wanted::default())?)
            .filter(|inferred| !inferred.columns.is_empty())
            .ok_or_else(|| self.all_empty())
    }

    pub fn infer_some(&self, wanted: &Wanted) -> Result<Inferred> {
        let is_wanted = &|name: &str| wanted.includes(name);
        if !self.is_shared() {
            return Ok(self.conclude(&self.survey(is_wanted)?, is_wanted));
        }
        let units = self
            .divide(&Names::default())?
            .into_iter()
            .map(|portion| InferUnit { portion, wanted: wanted.clone() });
        let mut total = Survey::default();
        self.resources
            .distribute(units.collect())?
            .into_iter()
            .try_for_each(|survey| total.add(&self.files[0], survey))?;
        Ok(self.conclude(&total, is_wanted))
    }

    fn survey(&self, is_wanted: &(dyn Fn(&str) -> bool + Sync)) -> Result<Survey> {
        let total = Mutex::new(Survey::default());
        let add = |file: &InputFile, survey| total.lock().add(file, survey);
        let progress = self.resources.progress("inferring types", Some(self.total_bytes()));
        let open = |file| {
            let splits = self.splits(file, &Names::default())?.in_window();
            add(file, self.survey_start(&splits))?;
            // Stated types need no reading, but only the values tell which unit their timestamps need.
            let stated = splits.opened.fields().zip(splits.opened.stated_columns());
            let is_timed = |(field, column): (&Field, &Column)| {
                column.data_type == HiveType::Timestamp && is_wanted(&loose(&field.name))
            };
            let mut is_settled =
                stated.is_some_and(|(fields, columns)| !fields.iter().zip(columns).any(is_timed));
            if let Some(stream) = file.stream().filter(|_| !is_settled) {
                is_settled = true;
                add(file, Survey { has_nanos: stream.starts_with_nanos()?, ..Survey::default() })?;
            }
            Ok::<_, Error>((!is_settled).then_some(splits).into_iter().flatten())
        };
        self.resources.run_units(self.files.iter().map(open).flatten_ok(), |split| {
            let split = split??;
            let file = split.opened.file;
            progress.advance(0, split.file_bytes);
            split.read(&self.options, |part| {
                self.resources.check_cancelled()?;
                progress.advance(part.lines.len() as u64, 0);
                add(file, self.survey_part(file, &part, is_wanted)?)
            })
        })?;
        Ok(total.into_inner())
    }

    /// What a file's header and folders say.
    fn survey_start(&self, splits: &Splits) -> Survey {
        let (opened, mut survey) = (&splits.opened, Survey::default());
        for (position, field) in opened.fields().unwrap_or_default().iter().enumerate() {
            let guess = opened.stated_columns().map_or(Guess::Nothing, |columns| {
                Guess::Stated(columns[position].data_type.clone())
            });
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

    fn survey_part(
        &self,
        file: &InputFile,
        part: &Part,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Survey> {
        if let Some(broken) = part.broken.first().filter(|_| self.options.rejects.is_none()) {
            return Err(broken.refusal(file));
        }
        let (mut spelling, mut survey) = (self.spelling(part), Survey::default());
        // Any whole number is a count of seconds, so `%s` does not tell times from ids.
        spelling.date_format.take_if(|format| format.fits("0"));
        for (position, field) in
            part.fields.iter().enumerate().filter(|(_, field)| is_wanted(&loose(&field.name)))
        {
            let (guess, first_line) = match &part.cells {
                Cells::Csv(grid) => {
                    let (mut guess, mut misfit) = guess_csv(grid, position, &spelling);
                    let is_in_doubt = guess.needs_decimal_mark()
                        || misfit.is_some_and(|(_, text)| {
                            DecimalMark::proven_by(text) == Some(DecimalMark::Comma)
                        });
                    if is_in_doubt
                        && spelling.decimal_mark == DecimalMark::Unstated
                        && let Some(decimal_mark) =
                            self.decimal_mark(file, &Names::default(), &field.name)?
                    {
                        (guess, misfit) = guess_csv(
                            grid,
                            position,
                            &Spelling { decimal_mark, ..spelling.clone() },
                        );
                    }
                    let placed = |(row, text): (usize, &str)| {
                        (field.name.clone(), (file.origin(part.lines[row]), excerpt(text)))
                    };
                    survey.misfits.extend(misfit.map(placed));
                    (guess, 0)
                }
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

    fn conclude(&self, survey: &Survey, is_wanted: &dyn Fn(&str) -> bool) -> Inferred {
        let (mut columns, mut has_nanos) = (Vec::new(), survey.has_nanos);
        let found = survey
            .columns
            .in_order()
            .filter(|(name, _)| !self.options.ignores(name) && is_wanted(&loose(name)));
        let found = found.collect_vec();
        let spellings = found.iter().counts_by(|(name, _)| loose(name));
        let (mut null_words, mut blank) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (written, guess) in found {
            let name = Some(loose(written)).filter(|name| spellings[name] == 1 && !name.is_empty());
            let name = name.unwrap_or_else(|| written.clone());
            let mut data_type = guess.to_type();
            match survey.misfits.get(written) {
                Some((origin, value)) if data_type != HiveType::String => {
                    match null_word(value) {
                        Some(word) => null_words.entry(word).or_default().push(format!("`{name}`")),
                        None => self.resources.notice(format!(
                            "`{name}` is STRING, not {}, because {} has {value:?}",
                            data_type.to_string().to_uppercase(),
                            self.describe(*origin)
                        )),
                    }
                    data_type = HiveType::String;
                }
                None if *guess == Guess::Nothing => blank.push(name.clone()),
                _ => has_nanos |= guess.has_nanos(),
            }
            columns.push(Column::new(&name, data_type));
        }
        for (word, names) in null_words {
            let names = names.join(", ");
            self.resources.notice(format!(
                "only {word:?} makes {names} STRING; if it stands for NULL, give --null '{word}'"
            ));
        }
        if !blank.is_empty() {
            self.resources.notice(format!(
                "no value shows the type of `{}`; STRING is taken",
                blank.join("`, `")
            ));
        }
        Inferred {
            columns,
            blank,
            unit: if has_nanos { TimestampUnit::Nanos } else { TimestampUnit::Micros },
        }
    }
}

impl Survey {
    fn add(&mut self, file: &InputFile, other: Self) -> Result<()> {
        self.columns.extend(other.columns);
        for (name, misfit) in other.misfits {
            let first = self.misfits.entry(name).or_insert_with(|| misfit.clone());
            *first = misfit.min(first.clone());
        }
        self.has_nanos |= other.has_nanos;
        if self.columns.len() > MAX_COLUMNS {
            return Err(Error::bad(
                &file.name,
                "the inputs have more columns than the limit of 10,000",
            ));
        }
        Ok(())
    }
}

/// The type of a column's values, leaving out a few that do not fit it; and the first of those.
fn guess_csv<'g>(
    grid: &'g Grid,
    column: usize,
    spelling: &Spelling,
) -> (Guess, Option<(usize, &'g str)>) {
    let (mut guess, mut misfit, mut previous) = (Guess::Nothing, None, "");
    let mut typed_lead: i64 = 0;
    for (row, text) in grid.column(column, false).enumerate() {
        let Some(text) = text.filter(|text| std::mem::replace(&mut previous, text) != *text) else {
            continue;
        };
        let found = Guess::of_text(text, spelling);
        if found != Guess::Text {
            guess = guess.merge(found);
            typed_lead += 1;
            continue;
        }
        misfit.get_or_insert((row, text));
        if is_dressed_number(text) {
            guess = guess.merge(Guess::Stated(HiveType::Double));
        } else if null_word(text).is_none() {
            typed_lead -= 1;
            let is_code = text.trim().bytes().all(|byte| byte.is_ascii_digit());
            if is_code || typed_lead <= -PLAINLY_TEXT {
                return (Guess::Text, None);
            }
        }
    }
    if typed_lead < 0 && guess != Guess::Nothing { (Guess::Text, None) } else { (guess, misfit) }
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

//! Reads the inputs into a table's columns, on all threads.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_layout::{Column, HiveType, Value, arrow_schema, partition};
use skep_storage::Location;

use super::bind::{Binder, Names, Supply, missing};
use super::file::InputFile;
use super::guess::{could_be_thousands, is_dressed_number, null_word};
use super::part::{Cells, Part};
use super::rejects::{REASON_COLUMN, Rejects, SentRejects};
use super::split::{InputFormat, Opened, Splits};
use super::{DecimalMark, Error, Fate, Inputs, ReadTotals, Result, Rows, Shaped, Shaper, Target};
use crate::convert::{BadValue, Flaw, Spelling, excerpt};

/// The first thing wrong with each bad row of a part.
type Faults = BTreeMap<usize, String>;

/// What a cluster's unit found in its portion, beside its rows.
#[derive(Serialize, Deserialize)]
pub struct PortionRead {
    counts: Counts,
    rejects: Option<SentRejects>,
}

#[derive(Serialize, Deserialize)]
struct Counts {
    rows: u64,
    skipped: u64,
    blanks: u64,
    headers: u64,
    has_content: bool,
    supplied: Vec<bool>,
}

struct Decoder<'a> {
    inputs: &'a Inputs,
    binder: Binder<'a>,
    schema: SchemaRef,
    rejects: &'a Rejects<'a>,
    /// Which columns any row has named. A JSON object may leave out its NULLs, but not all of them may.
    supplied: Vec<AtomicBool>,

    has_content: AtomicBool,
    skipped: AtomicU64,
}

impl Inputs {
    /// Hands every row to `take`, from all threads at once, and writes the rejects file.
    pub fn read<E>(
        &self,
        target: &Target,
        take: impl Fn(Rows) -> Result<(), E> + Sync,
    ) -> Result<ReadTotals, E>
    where
        E: From<Error> + From<skep_storage::Error> + From<skep_runtime::Error> + Send,
    {
        self.read_shaped(target, None, take)
    }

    /// As [`Self::read`], but `take` gets what the shaper makes of the rows.
    pub fn read_shaped<E>(
        &self,
        target: &Target,
        shaper: Option<&dyn Shaper>,
        take: impl Fn(Rows) -> Result<(), E> + Sync,
    ) -> Result<ReadTotals, E>
    where
        E: From<Error> + From<skep_storage::Error> + From<skep_runtime::Error> + Send,
    {
        let rejects = Rejects::new(&self.options, &self.resources, target);
        Ok(self.conclude_read(
            target,
            &[self.decode_all(target, shaper, &rejects, take)?],
            rejects,
        )?)
    }

    /// [`Self::read_shaped`] for one [`crate::Portion`], whose bad rows wait in `shared`.
    pub fn read_portion<E>(
        &self,
        target: &Target,
        (shaper, shared): (Option<&dyn Shaper>, &Location),
        take: impl Fn(Rows) -> Result<(), E> + Sync,
    ) -> Result<PortionRead, E>
    where
        E: From<Error> + From<skep_storage::Error> + From<skep_runtime::Error> + Send,
    {
        let rejects = Rejects::new(&self.options, &self.resources, target);
        let counts = self.decode_all(target, shaper, &rejects, take)?;
        Ok(PortionRead { counts, rejects: rejects.send(shared)? })
    }

    /// Judges the whole input by its portions, and writes the rejects file.
    pub fn join_portions(&self, target: &Target, portions: Vec<PortionRead>) -> Result<ReadTotals> {
        let rejects = Rejects::new(&self.options, &self.resources, target);
        let (counts, sent): (Vec<_>, Vec<_>) =
            portions.into_iter().map(|read| (read.counts, read.rejects)).unzip();
        sent.into_iter().flatten().try_for_each(|sent| rejects.receive(sent))?;
        self.conclude_read(target, &counts, rejects)
    }

    fn conclude_read(
        &self,
        target: &Target,
        parts: &[Counts],
        rejects: Rejects,
    ) -> Result<ReadTotals> {
        let (Self { options, resources, .. }, total) =
            (self, |count: fn(&Counts) -> u64| parts.iter().map(count).sum());
        if !parts.iter().any(|part| part.has_content) {
            return Err(self.all_empty());
        }
        let rows = total(|part| part.rows);
        let unnamed =
            (0..target.columns.len()).find(|at| !parts.iter().any(|part| part.supplied[*at]));
        if let Some(at) = unnamed.filter(|_| rows > 0 && !options.allow_missing_columns) {
            return Err(Error::bad(self.subject(), missing(&target.columns[at])));
        }
        let blanks: u64 = total(|part| part.blanks);
        if blanks > 0 {
            resources.notice(format!(
                "empty lines skipped: {blanks}; in a file of one column, write NULL as a word and give --null"
            ));
        }
        let repeats: u64 = total(|part| part.headers);
        if repeats > 0 {
            resources.notice(format!("lines skipped because they repeat the header: {repeats}"));
        }
        Ok(ReadTotals { rows, skipped: total(|part| part.skipped), rejected: rejects.finish()? })
    }

    fn decode_all<E>(
        &self,
        target: &Target,
        shaper: Option<&dyn Shaper>,
        rejects: &Rejects,
        take: impl Fn(Rows) -> Result<(), E> + Sync,
    ) -> Result<Counts, E>
    where
        E: From<Error> + From<skep_storage::Error> + From<skep_runtime::Error> + Send,
    {
        let names = Names::of(target);
        let decoder = Decoder {
            inputs: self,
            binder: Binder { target, names: &names, options: &self.options, shaper },
            skipped: AtomicU64::new(0),
            schema: arrow_schema(target.columns, target.unit),
            rejects,
            supplied: target.columns.iter().map(|_| AtomicBool::new(false)).collect(),

            has_content: AtomicBool::new(self.options.no_header),
        };
        let progress = self.resources.progress("reading", Some(self.total_bytes()));
        let rows = AtomicU64::new(0);
        let splits = self.files.iter().map(|file| decoder.open(file)).flatten_ok();
        let skipped = self.resources.run_units(splits, |split| {
            let split = split??;
            let (opened, bytes) = (split.opened.clone(), split.file_bytes);
            let skipped = split.read(&self.options, |part| {
                self.resources.check_cancelled()?;
                progress.advance(part.lines.len() as u64, 0);
                decoder.decode(&opened, part)?.into_iter().try_for_each(|decoded| {
                    rows.fetch_add(
                        if decoded.fate == Fate::Stored { decoded.origins.len() as u64 } else { 0 },
                        Relaxed,
                    );
                    take(decoded)
                })
            })?;
            progress.advance(0, bytes);
            Ok::<_, E>(skipped)
        })?;
        Ok(Counts {
            rows: rows.into_inner(),
            skipped: decoder.skipped.into_inner(),
            blanks: skipped.iter().map(|skipped| skipped.blanks).sum(),
            headers: skipped.iter().map(|skipped| skipped.headers).sum(),
            has_content: decoder.has_content.into_inner(),
            supplied: decoder.supplied.into_iter().map(AtomicBool::into_inner).collect(),
        })
    }

    pub(super) fn spelling(&self, part: &Part) -> Spelling {
        // A JSON number has a decimal point wherever it was written.
        let decimal_mark = match self.options.decimal_mark {
            DecimalMark::Comma if part.is_json() => DecimalMark::Point,
            mark => mark,
        };
        let has_hex = part.fields.iter().any(|field| field.name == REASON_COLUMN);
        Spelling {
            decimal_mark,
            date_format: self.options.date_format.clone(),
            day_order: None,
            has_hex,
        }
    }

    pub(super) fn all_empty(&self) -> Error {
        Error::bad(
            self.subject(),
            "it is empty, with not even a header; the export may have failed",
        )
    }

    fn subject(&self) -> &str {
        if let [only] = self.files.as_slice() { &only.name } else { "the input" }
    }
}

impl<'a> Decoder<'a> {
    fn open(&self, file: &'a InputFile) -> Result<Splits<'a>> {
        let splits = self.inputs.splits(file, self.binder.names)?.in_window();
        let opened = &splits.opened;
        if let Some(fields) = opened.fields() {
            self.binder.bind(opened, fields)?;
        }
        if let Some(line) = opened.below_title {
            self.inputs.resources.notice(format!(
                "{} is the header; the lines above it are skipped",
                file.place(line)
            ));
        }
        self.has_content.fetch_or(!matches!(opened.format, InputFormat::Empty), Relaxed);
        Ok(splits)
    }

    fn decode(&self, opened: &Opened, mut part: Part) -> Result<Vec<Rows>> {
        let (target, count) = (self.binder.target, part.lines.len());
        let binding = self.binder.bind(opened, part.fields)?;
        let mut faults = Faults::new();
        for &field in &binding.homeless {
            self.refuse_values(&part, field, &binding.supplies, &mut faults);
        }
        let (mut arrays, mut by_column, spelling) =
            (Vec::new(), Vec::new(), self.inputs.spelling(&part));
        for (position, (column, supply)) in target.all_columns().zip(&binding.supplies).enumerate()
        {
            let mut own = Faults::new();
            if position < target.columns.len() || supply.field.is_some() {
                arrays.push(self.column(opened, (&part, &spelling), column, supply, &mut own)?);
            }
            by_column.extend(own.into_iter().map(|(row, cause)| (position, row, cause)));
        }
        arrays.truncate(target.columns.len());
        for (supplied, supply) in self.supplied.iter().zip(&binding.supplies) {
            supplied.fetch_or(supply.is_given(), Relaxed);
        }
        let batch = RecordBatch::try_new_with_options(
            self.schema.clone(),
            arrays,
            &RecordBatchOptions::new().with_row_count(Some(count)),
        )?;
        let Shaped { batch, fates, faults: misshapen } = match self.binder.shaper {
            Some(shaper) => shaper.shape(&batch)?,
            None => Shaped { batch, fates: vec![Fate::Stored; count], faults: Vec::new() },
        };
        by_column.retain(|(column, row, _)| {
            self.binder.shaper.is_none_or(|shaper| shaper.checks(fates[*row], *column))
        });
        for (row, cause) in
            by_column.into_iter().map(|(_, row, cause)| (row, cause)).chain(misshapen)
        {
            faults.entry(row).or_insert(cause);
        }
        let may_lack = part.is_json() || self.inputs.options.allow_missing_columns;
        if let Some(column) = target
            .absent(&binding.supplies)
            .first()
            .filter(|_| !may_lack && fates.contains(&Fate::Stored))
        {
            return Err(Error::bad(&opened.file.name, missing(column)));
        }

        let mut is_good = vec![true; count];
        faults.keys().for_each(|&row| is_good[row] = false);
        let with_fate =
            |fate| BooleanBuffer::collect_bool(count, |row| fates[row] == fate && is_good[row]);
        self.skipped.fetch_add(with_fate(Fate::Skipped).count_set_bits() as u64, Relaxed);
        let mut decoded = Vec::new();
        for fate in [Fate::Stored, Fate::Tombstone] {
            let chosen = with_fate(fate);
            let origins =
                chosen.set_indices().map(|row| opened.file.origin(part.lines[row])).collect_vec();
            if !origins.is_empty() {
                decoded.push(Rows {
                    batch: filter_record_batch(&batch, &BooleanArray::new(chosen, None))?,
                    origins,
                    fate,
                });
            }
        }
        let broken = std::mem::take(&mut part.broken);
        let bad = faults.into_iter().map(|(row, cause)| part.bad_row(row, cause));
        self.rejects.add(
            opened.file,
            &part,
            &binding.supplies,
            bad.merge_by(broken, |a, b| a.line <= b.line),
        )?;
        Ok(decoded)
    }

    fn column(
        &self,
        opened: &Opened,
        (part, spelling): (&Part, &Spelling),
        column: &Column,
        supply: &Supply,
        faults: &mut Faults,
    ) -> Result<ArrayRef> {
        let (to, unit, rows) = (&column.data_type, self.binder.target.unit, part.lines.len());
        let repeated = |value| Value::to_array(std::iter::repeat_n(value, rows), to, unit);
        let Some(field) = supply.field else {
            return Ok(supply
                .constant
                .as_ref()
                .map_or_else(|| Ok(new_null_array(&to.to_arrow(unit), rows)), repeated)?);
        };
        let mark =
            if to.is_numeric() { self.settle_points(opened, part, field, faults)? } else { None };
        let spelling =
            Spelling { decimal_mark: mark.unwrap_or(spelling.decimal_mark), ..spelling.clone() };
        let array = self.convert(opened.file, part, field, column, spelling, faults)?;
        let Some(constant) = &supply.constant else { return Ok(array) };
        let expected = repeated(constant)?;
        if *array != *expected {
            for row in 0..rows {
                let value = partition::stored_value(Value::from_array(&array, row, to)?);
                // An object that leaves the key out does not contradict its folder.
                if value != partition::stored_value(constant.clone())
                    && !(value.is_null() && part.is_json())
                {
                    let name = &column.name;
                    let cause = || {
                        format!(
                            "column `{name}`: the row has {name}={value}, but its folder or --partition says {name}={constant}"
                        )
                    };
                    faults.entry(row).or_insert_with(cause);
                }
            }
        }
        Ok(expected)
    }

    fn convert(
        &self,
        file: &InputFile,
        part: &Part,
        field: usize,
        column: &Column,
        mut spelling: Spelling,
        faults: &mut Faults,
    ) -> Result<ArrayRef> {
        let unit = self.binder.target.unit;
        let run = |spelling: &Spelling| part.convert(field, &column.data_type, unit, spelling);
        let name = &part.fields[field].name;
        let is_time = matches!(column.data_type, HiveType::Date | HiveType::Timestamp);
        if is_time {
            spelling.day_order = self.inputs.day_orders.known(file, name);
        }
        let (mut array, mut found) = run(&spelling);
        if is_time && found.iter().any(|bad| spelling.time(&bad.value) == Err(Flaw::AmbiguousDate))
        {
            spelling.day_order = self.inputs.day_order(file, self.binder.names, name)?;
            (array, found) = run(&spelling);
        }
        let is_open = column.data_type.is_numeric()
            && spelling.decimal_mark == DecimalMark::Unstated
            && matches!(part.cells, Cells::Csv(_));
        if is_open
            && found.iter().any(|bad| bad.value.contains([',', '.']))
            && let Some(mark) = self.inputs.decimal_mark(file, self.binder.names, name)?
        {
            spelling.decimal_mark = mark;
            (array, found) = run(&spelling);
        }
        for bad in found {
            let cause = advice(&bad, &column.data_type);
            faults.entry(bad.row).or_insert_with(|| format!("column `{}`: {cause}", column.name));
        }
        Ok(array)
    }

    /// Asks the column what `1.234` means, if it has such a number. Without an answer, a file with
    /// semicolons is in doubt.
    fn settle_points(
        &self,
        opened: &Opened,
        part: &Part,
        field: usize,
        faults: &mut Faults,
    ) -> Result<Option<DecimalMark>> {
        let (InputFormat::Csv(csv), Cells::Csv(grid)) = (&opened.format, &part.cells) else {
            return Ok(None);
        };
        if !csv.may_group_by_points || self.inputs.options.decimal_mark != DecimalMark::Unstated {
            return Ok(None);
        }
        let name = &part.fields[field].name;
        for (row, text) in grid.column(field, false).enumerate() {
            let Some(text) = text.filter(|text| could_be_thousands(text)) else { continue };
            if let Some(mark) = self.inputs.decimal_mark(opened.file, self.binder.names, name)? {
                return Ok(Some(mark));
            }
            let cause = format!(
                "column `{name}`: {text:?} is ambiguous in a file with semicolons: give --decimal-comma \
             if the point groups thousands, or --decimal-point if it marks decimals"
            );
            faults.insert(row, cause);
        }
        Ok(None)
    }

    fn refuse_values(&self, part: &Part, field: usize, supplies: &[Supply], faults: &mut Faults) {
        let name = &part.fields[field].name;
        let advice = match part.fields[field].is_unnamed {
            true => format!(
                "the header gives field {} no name; name it, or give --ignore-columns {name}",
                field + 1
            ),
            false => self.binder.target.unknown(name, &self.binder.target.absent(supplies)),
        };
        for row in 0..part.lines.len() {
            if let Some(value) =
                part.cell(field, row).filter(|value| part.is_json() || !value.trim().is_empty())
            {
                faults
                    .entry(row)
                    .or_insert_with(|| format!("{:?} has no column: {advice}", excerpt(&value)));
            }
        }
    }
}

/// Why a value does not fit, in the terms of the habit that it most likely comes from.
fn advice(bad: &BadValue, to: &HiveType) -> String {
    let is_time = matches!(to, HiveType::Date | HiveType::Timestamp);
    let advice = match null_word(&bad.value) {
        Some(word) => format!("if it stands for NULL, give --null '{word}'"),
        None if to.is_numeric() && is_dressed_number(&bad.value) => {
            "save numbers with no unit or brackets, and a minus sign in front".to_owned()
        }
        None if is_time && bad.value.trim().parse::<f64>().is_ok() && !bad.cause.contains("%Q") => {
            "format a spreadsheet's day numbers as dates, or give --date-format, such as %Y%m%d or \
             %s for Unix seconds"
                .to_owned()
        }
        None => return bad.to_string(),
    };
    format!("{:?} is not a valid {}; {advice}", bad.value, to.to_string().to_uppercase())
}

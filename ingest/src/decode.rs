//! Reads the inputs into a table's columns, on all threads.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow::compute::filter_record_batch;
use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use skep_layout::{Column, HiveType, Value, arrow_schema, partition};

use super::bind::{Binder, Names, Supply, missing};
use super::csv::Skipped;
use super::file::InputFile;
use super::guess::{could_be_thousands, is_dressed_number, null_word};
use super::part::{Cells, Part};
use super::rejects::{REASON_COLUMN, Rejects};
use super::split::{InputFormat, Opened, Splits};
use super::{DecimalMark, Error, Inputs, ReadTotals, Result, Rows, Target};
use crate::convert::{BadValue, Flaw, Spelling, excerpt};

/// The first thing wrong with each bad row of a part.
type Faults = BTreeMap<usize, String>;

struct Decoder<'a> {
    inputs: &'a Inputs,
    binder: Binder<'a>,
    schema: SchemaRef,
    rejects: Rejects<'a>,
    /// Which columns any row has named. A JSON object may leave out its NULLs, but not all of them may.
    supplied: Vec<AtomicBool>,

    has_content: AtomicBool,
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
        let names = Names::of(target);
        let decoder = Decoder {
            inputs: self,
            binder: Binder { target, names: &names, options: &self.options },
            schema: arrow_schema(target.columns, target.unit),
            rejects: Rejects::new(&self.options, &self.resources, target),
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
                let Some(decoded) = decoder.decode(&opened, part)? else { return Ok(()) };
                rows.fetch_add(decoded.origins.len() as u64, Relaxed);
                progress.advance(decoded.origins.len() as u64, 0);
                take(decoded)
            })?;
            progress.advance(0, bytes);
            Ok::<_, E>(skipped)
        })?;
        Ok(decoder.finish(rows.into_inner(), &skipped)?)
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
        let splits = self.inputs.splits(file, self.binder.names)?;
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

    fn decode(&self, opened: &Opened, mut part: Part) -> Result<Option<Rows>> {
        let target = self.binder.target;
        let binding = self.binder.bind(opened, part.fields)?;
        let mut faults = Faults::new();
        for &field in &binding.homeless {
            self.refuse_values(&part, field, &mut faults);
        }
        let mut arrays = Vec::new();
        for (column, supply) in target.all_columns().zip(&binding.supplies) {
            let is_fixed = arrays.len() >= target.columns.len();
            if !is_fixed || supply.field.is_some() {
                arrays.push(self.column(opened, &part, column, supply, &mut faults)?);
            }
        }
        arrays.truncate(target.columns.len());
        for (supplied, supply) in self.supplied.iter().zip(&binding.supplies) {
            supplied.fetch_or(supply.field.is_some() || supply.constant.is_some(), Relaxed);
        }
        let mut batch = RecordBatch::try_new(self.schema.clone(), arrays)?;
        let mut origins = part.lines.iter().map(|&line| opened.file.origin(line)).collect_vec();
        if !faults.is_empty() {
            let good: BooleanArray =
                (0..origins.len()).map(|row| Some(!faults.contains_key(&row))).collect();
            batch = filter_record_batch(&batch, &good)?;
            origins = good.values().set_indices().map(|row| origins[row]).collect();
        }
        let broken = std::mem::take(&mut part.broken);
        let bad = faults.into_iter().map(|(row, cause)| part.bad_row(row, cause));
        let bad = bad.merge_by(broken, |a, b| a.line <= b.line);
        self.rejects.add(opened.file, &part, &binding.supplies, bad)?;
        Ok((!origins.is_empty()).then_some(Rows { batch, origins }))
    }

    fn column(
        &self,
        opened: &Opened,
        part: &Part,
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
        let array = self.convert(opened.file, part, field, column, mark, faults)?;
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
        mark: Option<DecimalMark>,
        faults: &mut Faults,
    ) -> Result<ArrayRef> {
        let unit = self.binder.target.unit;
        let run = |spelling: &Spelling| part.convert(field, &column.data_type, unit, spelling);
        let mut spelling = self.inputs.spelling(part);
        spelling.decimal_mark = mark.unwrap_or(spelling.decimal_mark);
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

    fn refuse_values(&self, part: &Part, field: usize, faults: &mut Faults) {
        let name = &part.fields[field].name;
        let advice = match part.fields[field].is_unnamed {
            true => format!(
                "the header gives field {} no name; name it, or give --ignore-columns {name}",
                field + 1
            ),
            false => self.binder.target.unknown(name),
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

    fn finish(self, rows: u64, skipped: &[Skipped]) -> Result<ReadTotals> {
        let Inputs { options, resources, .. } = self.inputs;
        if !self.has_content.into_inner() {
            return Err(self.inputs.all_empty());
        }
        let columns = self.binder.target.columns;
        let unnamed =
            columns.iter().zip(&self.supplied).find(|(_, supplied)| !supplied.load(Relaxed));
        if let Some((column, _)) = unnamed.filter(|_| rows > 0 && !options.allow_missing_columns) {
            return Err(Error::bad(self.inputs.subject(), missing(column)));
        }
        let blanks: u64 = skipped.iter().map(|skipped| skipped.blanks).sum();
        if blanks > 0 {
            resources.notice(format!(
                "empty lines skipped: {blanks}; in a file of one column, write NULL as a word and give --null"
            ));
        }
        let repeats: u64 = skipped.iter().map(|skipped| skipped.headers).sum();
        if repeats > 0 {
            resources.notice(format!("lines skipped because they repeat the header: {repeats}"));
        }
        Ok(ReadTotals { rows, rejected: self.rejects.finish()? })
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

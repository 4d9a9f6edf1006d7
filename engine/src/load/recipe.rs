//! What a load's expressions mean for the columns of its input and of its table.

use std::collections::BTreeSet;

use skep_dialect::functions::Type;
use skep_dialect::{RowExpression, names_in};
use skep_ingest::{Inferred, InputOptions, Inputs, Wanted, matched_name};
use skep_layout::{Column, HiveType, TableSpec, TimestampUnit};

use super::LoadOptions;
use crate::error::refuse;
use crate::{Error, Result};

/// The expressions of a load, before their columns have types.
pub(crate) struct Recipe<'a> {
    pub options: &'a LoadOptions,
    /// Each derived column with its expression.
    pub derived: Vec<(String, &'a str)>,
    /// The columns of the input that any expression reads.
    pub read: Vec<String>,
    /// The names in `--delete-when`.
    pub marks: Vec<String>,
    /// The input's columns that have no type from the table, once they have been looked at.
    pub inferred: Inferred,
}

impl<'a> Recipe<'a> {
    pub fn new(options: &'a LoadOptions) -> Result<Self> {
        let mut recipe = Self {
            options,
            derived: Vec::new(),
            read: Vec::new(),
            marks: Vec::new(),
            inferred: Inferred::default(),
        };
        for (name, text) in &options.derive {
            let name = name.trim().to_lowercase();
            if recipe.derives(&name)
                || options.partition.iter().any(|(fixed, _)| fixed.trim().to_lowercase() == name)
            {
                refuse!(
                    "--derive: `{name}` is given a value twice; give it once, with --derive or --partition"
                );
            }
            recipe.note_names(&format!("--derive {name}"), text)?;
            recipe.derived.push((name, text));
        }
        if let Some(text) = &options.filter {
            recipe.note_names("--where", text)?;
        }
        if let Some(text) = &options.delete_when {
            recipe.marks = recipe.note_names("--delete-when", text)?;
        }
        Ok(recipe)
    }

    fn note_names(&mut self, flag: &str, text: &str) -> Result<Vec<String>> {
        let names = names_in(text).map_err(within(flag))?;
        let of_input: Vec<_> = names
            .iter()
            .filter(|name| !self.derives(name))
            .map(|name| matched_name(name))
            .collect();
        self.read.extend(of_input);
        Ok(names)
    }

    pub fn is_empty(&self) -> bool {
        self.derived.is_empty()
            && self.options.filter.is_none()
            && self.options.delete_when.is_none()
    }

    pub fn derives(&self, name: &str) -> bool {
        self.derived.iter().any(|(own, _)| own == name)
    }

    pub fn reads(&self, name: &str) -> bool {
        self.read.contains(&matched_name(name))
    }

    fn is_ignored(&self, name: &str) -> bool {
        self.options
            .input
            .ignore_columns
            .iter()
            .any(|ignored| matched_name(ignored) == matched_name(name))
    }

    /// An ignored column is still read for an expression, and a derived one displaces the input's.
    pub fn input_options(&self, table: Option<&TableSpec>) -> InputOptions {
        let is_stored = |name: &str| {
            table.is_some_and(|spec| spec.column(&matched_name(name)).is_ok())
                && !self.derives(name)
        };
        let names = self
            .options
            .input
            .ignore_columns
            .iter()
            .chain(self.derived.iter().map(|(name, _)| name));
        let ignore_columns =
            names.filter(|name| !self.reads(name) || is_stored(name)).cloned().collect();
        InputOptions { ignore_columns, ..self.options.input.clone() }
    }

    /// Reads the inputs once, and gives the columns of a table for their rows.
    pub fn new_table(&mut self, inputs: &Inputs) -> Result<Inferred> {
        self.inferred = inputs.infer()?;
        let mut table = self.inferred.clone();
        for (name, _) in &self.options.partition {
            let name = name.trim().to_lowercase();
            if table.columns.iter().all(|column| column.name != name) {
                table.columns.push(Column::new(&name, HiveType::String));
            }
        }
        let derived = self.derived_columns(&table.columns, table.unit)?;
        table.columns.retain(|column| !self.is_ignored(&column.name));
        for new in derived {
            match table.columns.iter_mut().find(|column| column.name == new.name) {
                Some(old) => *old = new,
                None => table.columns.push(new),
            }
        }
        Ok(table)
    }

    /// Reads the inputs once if any column's type depends on it, and gives the columns to add to the table.
    pub fn new_columns(&mut self, inputs: &Inputs, spec: &TableSpec) -> Result<Vec<Column>> {
        let declared: Vec<_> =
            spec.all_columns().filter(|column| !self.derives(&column.name)).cloned().collect();
        let known: BTreeSet<_> = declared.iter().map(|column| matched_name(&column.name)).collect();
        let is_open = |name: &str| !known.contains(name);
        let adds = self.options.add_columns;
        if adds || self.read.iter().any(|name| is_open(name)) {
            self.inferred = inputs.infer_some(&Wanted {
                only: (!adds).then(|| self.read.clone()),
                except: known.clone(),
            })?;
        }
        if !adds {
            return Ok(Vec::new());
        }
        let is_data = |column: &&Column| {
            !(self.derives(&column.name)
                || self.is_ignored(&column.name)
                || self.marks.contains(&column.name))
        };
        let mut new: Vec<_> = self.inferred.columns.iter().filter(is_data).cloned().collect();
        new.extend(self.derived_columns(
            &[declared, self.inferred.columns.clone()].concat(),
            spec.timestamp_unit(),
        )?);
        new.retain(|column| spec.column(&column.name).is_err());
        Ok(new)
    }

    fn derived_columns(&self, input: &[Column], unit: TimestampUnit) -> Result<Vec<Column>> {
        let mut columns: Vec<_> = input
            .iter()
            .map(|column| (column.name.clone(), Type::new(column.data_type.clone(), unit)))
            .collect();
        let made = self.bind_derived(&mut columns)?;
        Ok(self
            .derived
            .iter()
            .zip(made)
            .map(|((name, _), made)| Column::new(name, made.of.hive))
            .collect())
    }

    /// Each derived column joins `columns`, where the later expressions see it.
    pub fn bind_derived(&self, columns: &mut Vec<(String, Type)>) -> Result<Vec<RowExpression>> {
        let mut bound = Vec::new();
        for (name, text) in &self.derived {
            let expression =
                RowExpression::value(text, columns).map_err(within(&format!("--derive {name}")))?;
            columns.push((name.clone(), expression.of.clone()));
            bound.push(expression);
        }
        Ok(bound)
    }
}

pub(super) fn within(flag: &str) -> impl Fn(skep_dialect::Error) -> Error {
    move |cause| Error::Invalid(format!("{flag}: {cause}"))
}

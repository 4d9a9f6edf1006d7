//! Runs a load's `--derive`, `--where` and `--delete-when` on its rows.

use std::collections::BTreeSet;
use std::iter::repeat_n;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_null_array};
use arrow::datatypes::{DataType, SchemaRef};
use itertools::Itertools;
use skep_dialect::RowExpression;
use skep_dialect::functions::Type;
use skep_ingest::{Fate, Shaped, Shaper, Target, convert, matched_name};
use skep_layout::{Column, TableSpec, TimestampUnit, Value, arrow_schema};

use super::recipe::{Recipe, within};
use crate::Result;
use crate::error::refuse;

/// Expressions see the columns of the input, then the fixed ones, then the derived ones.
pub(super) struct Shaping<'a> {
    table: Target<'a>,
    schema: SchemaRef,
    input: Vec<Column>,
    unit: TimestampUnit,
    visible: Vec<(String, Type)>,
    derived: Vec<RowExpression>,
    filter: Option<RowExpression>,
    delete_when: Option<RowExpression>,
    /// For each of the table's columns, its position among the visible ones.
    sources: Vec<usize>,
    /// The visible columns that count in a skipped row, and in a tombstone if there can be any.
    of_skipped: BTreeSet<usize>,
    of_tombstones: Option<BTreeSet<usize>>,
    /// Those behind `--keep-latest`, which a tombstone may lack.
    version: BTreeSet<usize>,
}

impl<'a> Shaping<'a> {
    pub fn new(recipe: &Recipe, spec: &TableSpec, table: Target<'a>) -> Result<Self> {
        let (options, inferred) = (recipe.options, &recipe.inferred);
        let mut input = table
            .columns
            .iter()
            .filter(|column| !recipe.derives(&column.name))
            .cloned()
            .collect_vec();
        let is_stored = |name: &str| {
            spec.all_columns().any(|column| matched_name(&column.name) == matched_name(name))
                && !recipe.derives(name)
        };
        let unstored = inferred
            .columns
            .iter()
            .filter(|column| recipe.reads(&column.name) && !is_stored(&column.name));
        input.extend(unstored.cloned());
        let unit = if inferred.unit == TimestampUnit::Nanos { inferred.unit } else { table.unit };
        let typed = |column: &Column| match inferred.blank.contains(&column.name)
            && !is_stored(&column.name)
        {
            // A feed may leave its mark empty all day, and that must not change the expression's type.
            true => (column.name.clone(), Type::VOID),
            false => (column.name.clone(), Type::new(column.data_type.clone(), unit)),
        };
        let mut visible = input
            .iter()
            .chain(table.fixed.iter().map(|(column, _)| column))
            .map(typed)
            .collect_vec();
        let first_derived = visible.len();
        let derived = recipe.bind_derived(&mut visible)?;
        let condition = |flag, text: &Option<String>| {
            text.as_ref()
                .map(|text| RowExpression::condition(text, &visible).map_err(within(flag)))
                .transpose()
        };
        let (filter, delete_when) = (
            condition("--where", &options.filter)?,
            condition("--delete-when", &options.delete_when)?,
        );

        let position = |name: &str| visible.iter().rposition(|(own, _)| own == name);
        let sources =
            table.columns.iter().filter_map(|column| position(&column.name)).collect_vec();
        let read = derived
            .iter()
            .chain(&filter)
            .chain(&delete_when)
            .flat_map(|expression| &expression.reads)
            .collect_vec();
        if let Some(unused) =
            (first_derived..visible.len()).find(|at| !sources.contains(at) && !read.contains(&at))
        {
            let hint = skep_layout::suggest::hint(
                &visible[unused].0,
                spec.all_columns().map(|column| &column.name),
            );
            refuse!(
                "--derive: the table has no column `{}`{hint}\n  help: to add it, give --add-columns",
                visible[unused].0
            );
        }
        let with_their_sources = |columns: Vec<usize>| {
            let mut columns = BTreeSet::from_iter(columns);
            for (at, expression) in derived.iter().enumerate().rev() {
                if columns.contains(&(first_derived + at)) {
                    columns.extend(&expression.reads);
                }
            }
            columns
        };
        let tested = filter.iter().flat_map(|filter| filter.reads.clone()).collect_vec();
        let of_tombstones = delete_when.as_ref().map(|condition| {
            let key = spec
                .primary_key()
                .or_else(|| spec.constraints.iter().find(|key| key.kind.forbids_duplicates()));
            let key = key.iter().flat_map(|key| &key.columns).filter_map(|name| position(name));
            with_their_sources(key.chain(condition.reads.clone()).chain(tested.clone()).collect())
        });
        let of_skipped = with_their_sources(tested);
        let version = with_their_sources(
            options
                .keep_latest
                .iter()
                .filter_map(|name| position(&name.trim().to_lowercase()))
                .collect(),
        );
        let schema = arrow_schema(table.columns, table.unit);
        Ok(Self {
            table,
            schema,
            input,
            unit,
            visible,
            derived,
            filter,
            delete_when,
            sources,
            of_skipped,
            of_tombstones,
            version,
        })
    }

    /// What the input's rows must become for [`Shaper::shape`].
    pub fn target(&self) -> Target<'_> {
        Target { columns: &self.input, fixed: self.table.fixed, unit: self.unit }
    }
}

impl Shaper for Shaping<'_> {
    fn shape(&self, rows: &RecordBatch) -> skep_ingest::Result<Shaped> {
        let count = rows.num_rows();
        let own = rows.columns().iter().zip(&self.visible);
        let mut columns = own
            .map(
                |(array, (_, of))| {
                    if of.void { new_null_array(&DataType::Null, count) } else { array.clone() }
                },
            )
            .collect_vec();
        for (column, value) in self.table.fixed {
            columns.push(Value::to_array(repeat_n(value, count), &column.data_type, self.unit)?);
        }
        let evaluate = |flag: &str, expression: &RowExpression, columns: &[ArrayRef]| {
            expression
                .evaluate(columns, count)
                .map_err(|cause| skep_ingest::Error::Usage(format!("{flag}: {cause}")))
        };
        for expression in &self.derived {
            columns.push(evaluate(
                &format!("--derive {}", self.visible[columns.len()].0),
                expression,
                &columns,
            )?);
        }
        let mut fates = vec![Fate::Stored; count];
        for (flag, condition, when, fate) in [
            ("--delete-when", &self.delete_when, true, Fate::Tombstone),
            ("--where", &self.filter, false, Fate::Skipped),
        ] {
            let Some(condition) = condition else { continue };
            let holds = evaluate(flag, condition, &columns)?;
            let holds = holds.as_boolean();
            (0..count)
                .filter(|&row| (holds.is_valid(row) && holds.value(row)) == when)
                .for_each(|row| fates[row] = fate);
        }
        let (mut arrays, mut faults) = (Vec::new(), Vec::new());
        for (column, &source) in self.table.columns.iter().zip(&self.sources) {
            let (array, bad) = convert::each(
                &columns[source],
                Some(&self.visible[source].1.hive),
                &column.data_type,
                self.table.unit,
            );
            let bad = bad.into_iter().filter(|bad| self.checks(fates[bad.row], source));
            faults.extend(bad.map(|bad| (bad.row, format!("column `{}`: {bad}", column.name))));
            arrays.push(array);
        }
        Ok(Shaped { batch: RecordBatch::try_new(self.schema.clone(), arrays)?, fates, faults })
    }

    fn checks(&self, fate: Fate, column: usize) -> bool {
        match fate {
            Fate::Stored => true,
            Fate::Skipped => self.of_skipped.contains(&column),
            Fate::Tombstone => self.requires(column) || self.version.contains(&column),
        }
    }

    fn requires(&self, column: usize) -> bool {
        self.of_tombstones.as_ref().is_none_or(|needed| needed.contains(&column))
    }
}

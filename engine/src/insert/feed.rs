//! A query's rows as a table's.

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use skep_hiveql::TableTarget;
use skep_ingest::convert;
use skep_layout::{Column, TableName, TimestampUnit, arrow_schema};
use skep_metastore::{Snapshot, Table};
use skep_planner::QueryPlan;
use skep_writer::{Intake, Plan, Request};

use crate::error::refuse;
use crate::{Error, Result, Session};

pub(super) struct Feed {
    query: QueryPlan,
    /// The table's column for each of the query's.
    filled: Vec<String>,
}

impl Feed {
    pub fn new(
        query: QueryPlan,
        filled: &[String],
        table: &Table,
        session: &Session,
    ) -> Result<Self> {
        let (wanted, given) = (filled.len(), query.columns().len());
        if wanted != given {
            let columns = if wanted == 1 { "column" } else { "columns" };
            refuse!(
                "the INSERT fills {wanted} {columns} of {} ({}), but its query gives {given}",
                table.name,
                filled.join(", ")
            );
        }
        // The writer holds the other half.
        let query = query.with_memory(session.resources().memory() / 2);
        Ok(Self { query, filled: filled.to_vec() })
    }

    /// Runs the query to its end. A column that it does not fill is NULL.
    pub fn run<'a>(
        &self,
        snapshot: &'a Snapshot,
        mut request: Request,
        session: &Session,
    ) -> Result<Plan<'a>> {
        let conversion = Conversion::new(&self.query, &snapshot.table, &mut request);
        let source = |column: &Column| self.filled.iter().position(|name| *name == column.name);
        let sources = conversion.columns.iter().map(source).collect_vec();
        let intake = Intake::new(snapshot, request, session.resources())?;
        let progress = session.resources().progress("reading", None);
        self.query.for_each(|sequence, batch| {
            progress.advance(batch.num_rows() as u64, 0);
            let added = intake
                .add(sequence, &conversion.apply(&self.query, &batch, sources.iter().copied())?);
            Ok(added.map_err(Error::from)?)
        })?;
        drop(progress);
        Ok(intake.finish()?)
    }
}

/// Gives a query's values the types of a table's columns, and changes none of them.
pub(super) struct Conversion {
    table: TableName,
    columns: Vec<Column>,
    unit: TimestampUnit,
    schema: SchemaRef,
}

impl Conversion {
    /// Also gives the request a unit that holds the query's timestamps.
    pub fn new(query: &QueryPlan, table: &Table, request: &mut Request) -> Self {
        if request.unit == TimestampUnit::Micros
            && timestamp_units(query).any(|unit| unit != request.unit)
        {
            request.unit = TimestampUnit::Exact;
        }
        let (columns, unit) = (request.columns(&table.spec), request.unit);
        Self { table: table.name.clone(), schema: arrow_schema(&columns, unit), columns, unit }
    }

    /// `sources` gives the query's column for each of the request's.
    pub fn apply(
        &self,
        query: &QueryPlan,
        batch: &RecordBatch,
        sources: impl Iterator<Item = Option<usize>>,
    ) -> Result<RecordBatch> {
        let converted = |(column, source): (&Column, Option<usize>)| {
            let Some(source) = source else {
                return Ok(new_null_array(&column.data_type.to_arrow(self.unit), batch.num_rows()));
            };
            let from = &query.columns()[source].data_type;
            convert::exact(batch.column(source), Some(from), &column.data_type, self.unit).map_err(|bad| {
Error::Invalid(format!("column `{}` of {}: {bad}\n  help: to store a changed value, CAST it in the query", column.name, self.table))
})
        };
        Ok(RecordBatch::try_new(
            self.schema.clone(),
            self.columns.iter().zip(sources).map(converted).try_collect()?,
        )?)
    }
}

/// The columns that an `INSERT`'s query gives, in its order.
pub(super) fn filled_columns(
    table: &Table,
    request: &Request,
    target: &TableTarget,
) -> Result<Vec<String>> {
    let mut open = request.columns(&table.spec).into_iter().map(|column| column.name).collect_vec();
    let unvalued = target.partition.iter().filter(|given| given.value.is_none());
    let unvalued = unvalued.map(|given| &given.column).collect_vec();
    if target.columns.is_empty() {
        let declared = open.iter().filter(|name| unvalued.contains(name)).collect_vec();
        // Hive's versions disagree on which of the two orders the query follows.
        if declared != unvalued {
            refuse!(
                "PARTITION (…) must list the columns in the order of {}, and so must the query: {}",
                table.name,
                declared.iter().join(", ")
            );
        }
        return Ok(open);
    }
    for name in &target.columns {
        table.spec.column(name)?;
        if !open.contains(name) {
            refuse!("`{name}` has its value in PARTITION (…); take it out of the list of columns");
        }
    }
    let filled = target.columns.iter().chain(unvalued).unique().cloned().collect_vec();
    if let Some((name, default)) = open
        .iter()
        .filter(|name| !filled.contains(name))
        .find_map(|name| Some((name, table.spec.default_of(name)?)))
    {
        refuse!(
            "`{name}` has DEFAULT {default}, which skep does not fill in; list the column, and give it that value"
        );
    }
    match open.split_off(table.spec.columns.len()).iter().find(|name| !filled.contains(name)) {
        Some(name) => refuse!(
            "nothing gives the partition column `{name}` a value; list it with the columns, or in PARTITION (…)"
        ),
        None => Ok(filled),
    }
}

/// The unit of each of the query's columns that has timestamps.
pub(super) fn timestamp_units(query: &QueryPlan) -> impl Iterator<Item = TimestampUnit> {
    let made = query.columns().iter().zip(query.schema().fields());
    made.filter(|(column, _)| column.data_type.has_timestamps()).map(|(column, field)| {
        let is_micros = *field.data_type() == column.data_type.to_arrow(TimestampUnit::Micros);
        if is_micros { TimestampUnit::Micros } else { TimestampUnit::Nanos }
    })
}

//! `DELETE`, `UPDATE` and `MERGE INTO`.
//!
//! A query finds the rows, with every shortcut that queries have. The writer then rewrites the files
//! that lose rows or gain them. An updated row is removed and added, and so moves where it belongs.

use std::collections::HashMap;
use std::slice;

use arrow::array::{Array, AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Int32Type, Int64Type};
use itertools::Itertools;
use parking_lot::Mutex;
use skep_hiveql::{MatchCase, Modification, RowAction, Verb};
use skep_metastore::{Change, Operation, Snapshot, TableChange};
use skep_planner::QueryPlan;
use skep_storage::Location;
use skep_validator::counted;
use skep_writer::{Intake, Mode, Request, RowBits};

use super::feed::Conversion;

use crate::error::refuse;
use crate::load::{retry, write};
use crate::{Error, Result, Session, constraints, ddl};

/// The columns of the query that come before the values.
const LEADING: usize = 3;

/// What a `DELETE`, an `UPDATE` or a `MERGE` did.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Modified {
    pub inserted: u64,
    pub updated: u64,
    pub deleted: u64,
}

pub(crate) fn plan(session: &Session, statement: &Modification) -> Result<QueryPlan> {
    let table = session.writable_table(&session.resolve(&statement.name))?;
    Ok(QueryPlan::of_modification(session.environment(), statement, &table.spec)?)
}

pub(crate) fn modify(session: &Session, statement: &Modification) -> Result<Modified> {
    let name = session.writable_table(&session.resolve(&statement.name))?.name;
    let (transaction, children) = ddl::begin_with_children(session, slice::from_ref(&name))?;
    let table = session.writable_table(&name)?;
    let load = retry::of_statement(session, || Ok(retry::hash_of(&statement.text)))?;
    if retry::landed_partitions(session, &table, load.as_ref())?
        .is_none_or(|landed| !landed.is_empty())
    {
        return Ok(Modified::default());
    }
    // Listed before the query lists it, so that a file that changes meanwhile fails its rewrite.
    let mut change = TableChange::of(session.warehouse().snapshot(&name)?.without_statistics());
    let query = plan(session, statement)?.with_memory(session.resources().memory() / 2);
    let mut request = Request::new(&table.spec, Mode::Append);
    request.max_partitions = write::most_partitions(session);
    let conversion = Conversion::new(&query, &table, &mut request);
    let intake = Intake::new(&change.before, request, session.resources())?;

    let tally = Mutex::new(Tally::new(&change.before));
    let progress = session.resources().progress("finding rows", None);
    query.for_each(|sequence, batch| {
        progress.advance(batch.num_rows() as u64, 0);
        tally.lock().note(statement, &batch)?;
        let writing = statement
            .clauses
            .iter()
            .zip(0..)
            .filter(|(clause, _)| clause.action.assignments().is_some());
        for ((_, position), first) in
            writing.zip((LEADING..).step_by(table.spec.all_columns().count()))
        {
            let is_its = batch
                .column(2)
                .as_primitive::<Int32Type>()
                .iter()
                .map(|clause| clause == Some(position));
            let rows = filter_record_batch(&batch, &BooleanArray::new(is_its.collect(), None))?;
            intake
                .add(sequence, &conversion.apply(&query, &rows, (first..).map(Some))?)
                .map_err(Error::from)?;
        }
        Ok(())
    })?;
    drop((progress, query));
    let Tally { files, counts } = tally.into_inner();
    let removed = files
        .into_values()
        .filter(|file| file.removed.count() > 0)
        .map(|file| (file.location, file.removed));
    write::stage(intake.finish_removing(removed)?, Mode::Append, &transaction)?.add_to(&mut change);
    change.operation = Some(match statement.verb {
        Verb::Delete => Operation::Delete,
        Verb::Update => Operation::Update,
        Verb::Merge => Operation::Merge,
    });

    let mut tables = Vec::new();
    if !change.writes.is_empty() {
        write::admit(session, &mut change, false)?;
        constraints::extend(session, &mut change)?;
    }
    if counts.updated + counts.deleted > 0 {
        tables = constraints::spare_children(session, &change, &children, false)?;
    }
    tables.insert(0, change);
    let commits = session.land(transaction, Change { tables, load, ..Change::default() })?;
    let done = match statement.verb {
        Verb::Delete => format!("deleted {} from {name}", counted(counts.deleted, "row")),
        Verb::Update => format!("updated {} in {name}", counted(counts.updated, "row")),
        Verb::Merge => format!(
            "merged into {name}: {} inserted, {} updated, {} deleted",
            counted(counts.inserted, "row"),
            counts.updated,
            counts.deleted
        ),
    };
    let way_back =
        commits.first().filter(|_| counts != Modified::default() && !session.acts_on_temporary());
    session.resources().status(
        done + &way_back
            .map(|commit| format!("; {}", session.way_back(commit)))
            .unwrap_or_default(),
    );
    Ok(counts)
}

/// The stored rows that the query has met.
struct Tally {
    /// By the names that the query gives them.
    files: HashMap<String, FileTally>,
    counts: Modified,
}

struct FileTally {
    location: Location,
    matched: RowBits,
    removed: RowBits,
}

impl Tally {
    fn new(table: &Snapshot) -> Self {
        let file = |location: &Location| FileTally {
            location: location.clone(),
            matched: RowBits::default(),
            removed: RowBits::default(),
        };
        Self {
            files: table
                .files()
                .map(|listed| (listed.location.uri(), file(&listed.location)))
                .collect(),
            counts: Modified::default(),
        }
    }

    fn note(&mut self, statement: &Modification, batch: &RecordBatch) -> Result<()> {
        let (names, numbers) =
            (batch.column(0).as_string::<i32>(), batch.column(1).as_primitive::<Int64Type>());
        let clauses = batch.column(2).as_primitive::<Int32Type>();
        let action = |row: usize| {
            clauses.is_valid(row).then(|| &statement.clauses[clauses.value(row) as usize].action)
        };
        let must_match_once = statement.has(MatchCase::Matched);
        for (name, rows) in
            &(0..batch.num_rows()).chunk_by(|&row| names.is_valid(row).then(|| names.value(row)))
        {
            let Some(name) = name else {
                self.counts.inserted += rows
                    .filter(|&row| matches!(action(row), Some(RowAction::Insert(_))))
                    .count() as u64;
                continue;
            };
            let Some(file) = self.files.get_mut(name) else {
                refuse!("{name} appeared as the statement began; run it again")
            };
            for row in rows {
                let number = numbers.value(row) as u64;
                if must_match_once && !file.matched.insert(number - 1) {
                    return Err(Error::BrokenClaim(format!(
                        "row {number} of {} matches more than one row of the source, so nothing was changed\n  \
                         help: keep one source row for each key, as with QUALIFY row_number() OVER (PARTITION BY key ORDER BY version DESC) = 1",
                        file.location
                    )));
                }
                match action(row) {
                    Some(RowAction::Delete) => self.counts.deleted += 1,
                    Some(RowAction::Update(_)) => self.counts.updated += 1,
                    _ => continue,
                }
                file.removed.insert(number - 1);
            }
        }
        Ok(())
    }
}

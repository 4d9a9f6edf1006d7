//! `skep load`: files into a table, wholly or not at all.

mod layout;
mod retry;
pub(crate) mod write;

use std::slice;

use skep_hiveql::{PartitionSpec, PartitionValue, parse_name};
pub use skep_ingest::{DateFormat, DecimalMark, Encoding, InputOptions, Symbol};
use skep_ingest::{Inputs, Target};
use skep_layout::TableName;
use skep_metastore::Error::AlreadyLanded;
use skep_metastore::{Change, Commit, Snapshot, TableChange};
use skep_writer::{Duplicates, Intake, Request};
pub use skep_writer::{Effect, Mode, PartitionChange};

use self::retry::{Due, Retry};
use crate::error::refuse;
use crate::{Error, Result, Session};
pub use layout::Layout;

#[derive(Debug, Clone, Default)]
pub struct LoadOptions {
    pub mode: Mode,
    /// Partition columns, each with the text of its value for every row. The others come from the rows.
    pub partition: Vec<(String, String)>,
    /// Of the rows that share a key, the one with the greatest value in this column stays.
    pub keep_latest: Option<String>,
    /// A load whose id has landed in the table before does nothing. With other content it is refused.
    pub load_id: Option<String>,
    /// Does all the work but the commit.
    pub dry_run: bool,
    /// Lets a dynamic overwrite shrink a large partition to under a tenth, and a load rebucket an
    /// external table.
    pub force: bool,
    pub input: InputOptions,
    /// Any part of it creates the table from the input, if there is none.
    pub layout: Layout,
}

/// What a load did, or in a dry run would do.
#[derive(Debug, Clone)]
pub struct LoadReport {
    pub table: TableName,
    /// The load's id had landed before, so nothing was loaded.
    pub already_landed: bool,
    /// The `CREATE TABLE` of a table that the load made.
    pub created: Option<String>,
    pub partitions: Vec<PartitionChange>,
    /// Bad rows that were set aside.
    pub rows_rejected: u64,
    /// Input rows that gave way to a later or an equal row.
    pub rows_superseded: u64,
    /// Its entry in the history, unless it changed nothing.
    pub commit: Option<Commit>,
}

impl LoadReport {
    pub fn rows(&self) -> u64 {
        self.partitions.iter().map(|partition| partition.rows_added).sum()
    }

    pub fn files(&self) -> u64 {
        self.partitions.iter().map(|partition| partition.files_written).sum()
    }
}

impl Session {
    /// Loads files, globs, directories or `-` (standard input) into a table.
    pub fn load(&self, table: &str, names: &[String], options: &LoadOptions) -> Result<LoadReport> {
        let (warehouse, name) = (self.warehouse(), self.resolve(&parse_name(table)?));
        let mut report = LoadReport {
            table: name.clone(),
            already_landed: false,
            created: None,
            partitions: Vec::new(),
            rows_rejected: 0,
            rows_superseded: 0,
            commit: None,
        };
        let clause = partition_clause(&options.partition)?;
        if options.layout.is_empty() {
            warehouse.table(&name).map_err(layout::how_to_create)?;
        }
        let transaction = warehouse.begin(slice::from_ref(&name))?;
        let existing = warehouse.find_table(&name)?;
        let Retry::Due(due) = retry::open(self, &name, existing.as_ref(), names, options)? else {
            return Ok(LoadReport { already_landed: true, ..report });
        };
        let Due { inputs, load, landed } = *due;
        let table = if existing.is_some() || options.layout.is_empty() {
            let table = self.writable_table(&name)?;
            options.layout.agree_with(&table)?;
            table
        } else {
            let table = options.layout.define(self, &name, &inputs, &clause)?;
            report.created =
                Some(skep_hiveql::print::create_table(&name, &table.spec, false, None));
            table
        };
        let request = Request {
            force: options.force,
            landed,
            duplicates: options
                .keep_latest
                .clone()
                .map_or(Duplicates::Refuse, Duplicates::KeepLatest),
            ..write::request(self, &table, &clause, options.mode)?
        };
        let mut change = match existing {
            Some(_) => TableChange::of(write::snapshot(self, &table, slice::from_ref(&request))?),
            None => write::creation(self, table)?,
        };

        let (intake, rejected) = read(self, &inputs, &change.before, request)?;
        let plan =
            intake.finish().map_err(|error| error.locate(|origin| inputs.describe(origin)))?;
        report.partitions = plan.partitions();
        (report.rows_rejected, report.rows_superseded) = (rejected, plan.rows_superseded());
        write::stage(plan, options.mode, &transaction)?.add_to(&mut change);
        write::admit(self, &mut change, options.force)?;
        let change = Change { load, ..write::from_inputs(change, names, &inputs) };
        if options.dry_run {
            transaction.rehearse(&change)?;
            return Ok(report);
        }
        match self.land(transaction, change) {
            // Another warehouse has got there first.
            Err(Error::Metastore(AlreadyLanded { .. })) => {
                Ok(LoadReport { already_landed: true, partitions: Vec::new(), ..report })
            }
            landed => Ok(LoadReport { commit: landed?.into_iter().next(), ..report }),
        }
    }
}

/// Takes in every row of the inputs, and also gives how many were rejected.
pub(crate) fn read<'a>(
    session: &Session,
    inputs: &Inputs,
    snapshot: &'a Snapshot,
    request: Request,
) -> Result<(Intake<'a>, u64)> {
    let spec = &snapshot.table.spec;
    let named = spec.partition_columns.iter().zip(&request.partition);
    let fixed: Vec<_> =
        named.filter_map(|(column, value)| Some((column.clone(), value.clone()?))).collect();
    let target = Target { columns: &request.columns(spec), fixed: &fixed, unit: request.unit };
    let intake = Intake::new(snapshot, request, session.resources())?;
    let summary = inputs.read(&target, |rows| {
        let added = intake.add_from(rows.origins, &rows.batch);
        added.map_err(|error| Error::from(error.locate(|origin| inputs.describe(origin))))
    })?;
    Ok((intake, summary.rejected))
}

fn partition_clause(given: &[(String, String)]) -> Result<PartitionSpec> {
    let mut clause = PartitionSpec::new();
    for (column, value) in given {
        let column = column.trim().to_lowercase();
        if clause.iter().any(|earlier| earlier.column == column) {
            refuse!(
                "--partition gives `{column}` twice; a load names one partition, or takes them from its rows"
            );
        }
        clause.push(PartitionValue { column, value: Some(value.clone()) });
    }
    Ok(clause)
}

impl From<skep_ingest::Error> for Error {
    fn from(error: skep_ingest::Error) -> Self {
        match error {
            skep_ingest::Error::Storage(cause) => cause.into(),
            other => Self::sorted(Box::new(other)),
        }
    }
}

//! `skep load`: files into a table, wholly or not at all.

mod distributed;
mod layout;
mod recipe;
pub(crate) mod retry;
mod shaping;
pub(crate) mod write;

use std::borrow::Cow;
use std::slice;

use arrow::array::RecordBatchReader;
use skep_hiveql::{PartitionSpec, PartitionValue, parse_name};
pub use skep_ingest::{DateFormat, DecimalMark, Encoding, InputOptions, Symbol};
use skep_ingest::{Fate, Inputs, ReadTotals, Rows, Shaper, Target};
use skep_layout::{Column, TableName, TableSpec};
use skep_metastore::Error::AlreadyLanded;
use skep_metastore::{Change, Commit, Snapshot, TableChange};
use skep_writer::{Duplicates, Intake, Request};
pub use skep_writer::{Effect, Mode, PartitionChange};

use self::recipe::Recipe;
use self::retry::{Due, Retry};
use self::shaping::Shaping;
use crate::error::refuse;
use crate::{Error, Result, Session, constraints, ddl};
pub use distributed::LoadUnit;
pub use layout::Layout;

#[derive(Debug, Clone, Default)]
pub struct LoadOptions {
    pub mode: Mode,
    /// Partition columns, each with the text of its value for every row. The others come from the rows.
    pub partition: Vec<(String, String)>,
    /// Of the rows that share a key, the one with the greatest value in this column stays.
    pub keep_latest: Option<String>,
    /// A new row replaces the stored one with its key. It appends, unless the mode is to overwrite.
    pub upsert: bool,
    /// The rows that meet this condition remove their keys from the table. It too appends.
    pub delete_when: Option<String>,
    /// Columns, each with the expression that gives its value. One may use those before it.
    pub derive: Vec<(String, String)>,
    /// Only the rows that meet this condition count.
    pub filter: Option<String>,
    /// Adds the input's new columns to the table, in the same commit.
    pub add_columns: bool,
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
    /// Input rows that did not meet the filter.
    pub rows_skipped: u64,
    /// Stored rows whose keys the input deleted.
    pub rows_deleted: u64,
    pub columns_added: Vec<Column>,
    /// Its entry in the history, unless it changed nothing.
    pub commit: Option<Commit>,
}

impl LoadOptions {
    fn effective_mode(&self) -> Mode {
        let is_feed = self.upsert || self.delete_when.is_some();
        if is_feed && self.mode == Mode::Fill { Mode::Append } else { self.mode }
    }

    fn duplicates(&self) -> Duplicates {
        match write::duplicates(self.upsert, self.keep_latest.as_deref()) {
            Duplicates::Refuse if self.delete_when.is_some() => Duplicates::DropIdentical,
            stated => stated,
        }
    }
}

impl LoadReport {
    fn nothing(table: TableName) -> Self {
        Self {
            table,
            already_landed: false,
            created: None,
            partitions: Vec::new(),
            rows_rejected: 0,
            rows_superseded: 0,
            rows_skipped: 0,
            rows_deleted: 0,
            columns_added: Vec::new(),
            commit: None,
        }
    }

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
        self.load_from(table, names, options, |input| Inputs::open(names, input, self.resources()))
    }

    /// Loads Arrow batches, which are read once and need not fit in memory.
    pub fn load_batches(
        &self,
        table: &str,
        batches: Box<dyn RecordBatchReader + Send>,
        options: &LoadOptions,
    ) -> Result<LoadReport> {
        self.load_from(table, &[], options, |input| {
            Inputs::from_stream(batches, input, self.resources())
        })
    }

    fn load_from(
        &self,
        table: &str,
        names: &[String],
        options: &LoadOptions,
        open: impl FnOnce(InputOptions) -> skep_ingest::Result<Inputs>,
    ) -> Result<LoadReport> {
        let (warehouse, name) = (self.warehouse(), self.resolve(&parse_name(table)?));
        let mut report = LoadReport::nothing(name.clone());
        let (clause, mut recipe) = (partition_clause(&options.partition)?, Recipe::new(options)?);
        if options.layout.is_empty() {
            warehouse.table(&name).map_err(layout::how_to_create)?;
        }
        let (transaction, children) = match options.delete_when {
            Some(_) => ddl::begin_with_children(self, slice::from_ref(&name))?,
            None => (warehouse.begin(slice::from_ref(&name))?, Vec::new()),
        };
        let existing = warehouse.find_table(&name)?;
        let opened = open(recipe.input_options(existing.as_ref().map(|table| &table.spec)));
        let Retry::Due(due) = retry::open(self, &name, existing.as_ref(), opened, options)? else {
            return Ok(LoadReport { already_landed: true, ..report });
        };
        let Due { inputs, load, landed } = *due;
        let table = if existing.is_some() || options.layout.is_empty() {
            let mut table = self.writable_table(&name)?;
            options.layout.agree_with(&table)?;
            report.columns_added = recipe.new_columns(&inputs, &table.spec)?;
            if !report.columns_added.is_empty() {
                table.spec.columns.extend_from_slice(&report.columns_added);
                table.spec.validate()?;
            }
            table
        } else {
            let table =
                options.layout.define(self, &name, &clause, || recipe.new_table(&inputs))?;
            report.created =
                Some(skep_hiveql::print::create_table(&name, &table.spec, false, None));
            table
        };
        let request = Request {
            force: options.force,
            landed,
            duplicates: options.duplicates(),
            ..write::request(self, &table, &clause, options.effective_mode())?
        };
        let mut change = match existing {
            Some(_) => TableChange::of(write::snapshot(self, &table, slice::from_ref(&request))?),
            None => write::creation(self, table)?,
        };
        change.table.spec.columns.extend_from_slice(&report.columns_added);
        let mut widened = Cow::Borrowed(&change.before);
        if !report.columns_added.is_empty() {
            widened.to_mut().table = change.table.clone();
        }

        let (plan, totals) = match inputs.is_shared() {
            true => distributed::read(self, &inputs, &widened, (request, &recipe), &transaction)?,
            false => {
                if self.resources().cluster().is_some() {
                    self.resources().notice("the executors cannot open this input, so its rows pass through this machine");
                }
                let (intake, totals) = read(self, &inputs, &widened, request, Some(&recipe))?;
                (intake.finish(), totals)
            }
        };
        let plan = plan.map_err(|error| error.locate(|origin| inputs.describe(origin)))?;
        report.partitions = plan.partitions();
        (report.rows_rejected, report.rows_skipped) = (totals.rejected, totals.skipped);
        (report.rows_superseded, report.rows_deleted) =
            (plan.rows_superseded(), plan.rows_deleted());
        write::stage(plan, options.effective_mode(), &transaction)?.add_to(&mut change);
        write::admit(self, &mut change, options.force)?;
        let others = match report.rows_deleted {
            0 => Vec::new(),
            _ => constraints::spare_children(self, &change, &children, false)?,
        };
        let mut change = Change { load, ..write::from_inputs(change, names, &inputs) };
        change.tables.extend(others);
        if options.dry_run {
            transaction.rehearse(&change)?;
            return Ok(report);
        }
        match self.land(transaction, change) {
            // Another warehouse has got there first.
            Err(Error::Metastore(AlreadyLanded { .. })) => {
                Ok(LoadReport { already_landed: true, ..LoadReport::nothing(name) })
            }
            landed => Ok(LoadReport { commit: landed?.into_iter().next(), ..report }),
        }
    }
}

/// Takes in every row of the inputs.
pub(crate) fn read<'a>(
    session: &Session,
    inputs: &Inputs,
    snapshot: &'a Snapshot,
    request: Request,
    recipe: Option<&Recipe>,
) -> Result<(Intake<'a>, ReadTotals)> {
    let intake = Intake::new(snapshot, request.clone(), session.resources())?;
    let totals = with_target(&snapshot.table.spec, &request, recipe, |target, shaper| {
        inputs.read_shaped(target, shaper, |rows| take(&intake, inputs, rows))
    })?;
    Ok((intake, totals))
}

/// Lends `read` what the input's rows must become, and what shapes them then.
fn with_target<T>(
    spec: &TableSpec,
    request: &Request,
    recipe: Option<&Recipe>,
    read: impl FnOnce(&Target, Option<&dyn Shaper>) -> Result<T>,
) -> Result<T> {
    let named = spec.partition_columns.iter().zip(&request.partition);
    let fixed: Vec<_> =
        named.filter_map(|(column, value)| Some((column.clone(), value.clone()?))).collect();
    let target = Target { columns: &request.columns(spec), fixed: &fixed, unit: request.unit };
    let shaping = recipe
        .filter(|recipe| !recipe.is_empty())
        .map(|recipe| Shaping::new(recipe, spec, target))
        .transpose()?;
    read(
        &shaping.as_ref().map_or(target, Shaping::target),
        shaping.as_ref().map(|shaping| shaping as &dyn Shaper),
    )
}

fn take(intake: &Intake, inputs: &Inputs, rows: Rows) -> Result<()> {
    let added = match rows.fate {
        Fate::Tombstone => intake.delete_keys(rows.origins, &rows.batch),
        _ => intake.add_from(rows.origins, &rows.batch),
    };
    added.map_err(|error| Error::from(error.locate(|origin| inputs.describe(origin))))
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

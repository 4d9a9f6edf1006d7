//! What every statement that writes rows does around the writer.

use skep_hiveql::PartitionSpec;
use skep_hiveql::settings::Setting;
use skep_ingest::Inputs;
use skep_layout::Value;
use skep_metastore::{
    Change, Operation, PartitionWrite, RowCount, RowDelta, Snapshot, Table, TableChange,
    Transaction,
};
use skep_storage::Location;
use skep_writer::{Duplicates, Mode, PartitionChange, Plan, Request};

use crate::ddl::rebucketing;
use crate::error::refuse;
use crate::partition_clause::PartitionValues;
use crate::{Error, Result, Session, constraints};

/// A write to the partitions of `clause`, as far as the session's settings allow it.
pub(crate) fn request(
    session: &Session,
    table: &Table,
    clause: &PartitionSpec,
    mode: Mode,
) -> Result<Request> {
    let settings = session.settings();
    let request = Request {
        partition: PartitionValues::of(table, clause)?.0,
        force: settings.flag(Setting::Force),
        max_partitions: most_partitions(session),
        ..Request::new(&table.spec, mode)
    };
    let named = table.spec.partition_columns.iter().zip(&request.partition);
    let Some(dynamic) =
        named.filter(|(_, value)| value.is_none()).map(|(column, _)| &column.name).next()
    else {
        return Ok(request);
    };
    if !settings.flag(Setting::DynamicPartition) {
        refuse!(
            "dynamic partitions are off; give `{dynamic}` a value in PARTITION (…), or SET hive.exec.dynamic.partition=true"
        );
    }
    if settings.text(Setting::DynamicPartitionMode) == "strict"
        && request.partition.iter().all(Option::is_none)
    {
        refuse!(
            "strict mode needs a partition value; give `{dynamic}` one in PARTITION (…), or SET hive.exec.dynamic.partition.mode=nonstrict"
        );
    }
    Ok(request)
}

pub(crate) fn most_partitions(session: &Session) -> u64 {
    session.settings().number(Setting::MaxDynamicPartitions)
}

pub(crate) fn duplicates(upsert: bool, keep_latest: Option<&str>) -> Duplicates {
    match (upsert, keep_latest.map(str::to_owned)) {
        (true, latest) => Duplicates::Upsert(latest),
        (false, latest) => latest.map_or(Duplicates::Refuse, Duplicates::KeepLatest),
    }
}

/// What the session's settings say of rows that share a key.
pub(crate) fn stated_duplicates(session: &Session) -> Duplicates {
    let latest =
        Some(session.settings().text(Setting::KeepLatest)).filter(|column| !column.is_empty());
    duplicates(session.settings().flag(Setting::Upsert), latest)
}

/// Lists the partitions that the requests can reach. Keys and indexes need them all.
pub(crate) fn snapshot(session: &Session, table: &Table, requests: &[Request]) -> Result<Snapshot> {
    let needs_all = !table.spec.constraints.is_empty() || !table.spec.indexes.is_empty();
    let named: Vec<_> =
        requests.iter().map(|request| PartitionValues(request.partition.clone())).collect();
    let wanted = |values: &[Value]| needs_all || named.iter().any(|named| named.matches(values));
    Ok(session.warehouse().snapshot_where(&table.name, wanted)?.without_statistics())
}

/// The change that creates a table for rows still to be written.
pub(crate) fn creation(session: &Session, table: Table) -> Result<TableChange> {
    if skep_metastore::Warehouse::holds_files(&table.location)? {
        refuse!(
            "{} already holds files, so {} cannot be made there from new rows; move them away, or declare them with CREATE EXTERNAL TABLE",
            table.location,
            table.name
        );
    }
    let mut change = TableChange::create(session.warehouse().first_snapshot(table)?);
    constraints::on_create(session, &mut change)?;
    Ok(change)
}

/// Stages a plan as part of a table's change, and notes for the history what it does.
pub(crate) fn stage(plan: Plan, mode: Mode, transaction: &Transaction) -> Result<Staged> {
    let partitions = plan.partitions();
    let removed = |change: &PartitionChange| RowCount {
        rows: change.rows_removed,
        uncounted_files: change.files_uncounted,
    };
    let rows = RowDelta {
        added: RowCount::exactly(partitions.iter().map(|change| change.rows_added).sum()),
        removed: partitions.iter().map(removed).sum(),
    };
    Ok(Staged { writes: plan.stage(transaction)?, mode, rows })
}

pub(crate) struct Staged {
    writes: Vec<PartitionWrite>,
    mode: Mode,
    rows: RowDelta,
}

impl Staged {
    pub fn add_to(self, change: &mut TableChange) {
        let earlier = change.rows.unwrap_or_default();
        change.rows = Some(RowDelta {
            added: [earlier.added, self.rows.added].into_iter().sum(),
            removed: [earlier.removed, self.rows.removed].into_iter().sum(),
        });
        change.operation = Some(match self.mode {
            _ if change.operation == Some(Operation::Overwrite) => Operation::Overwrite,
            Mode::Fill => Operation::Load,
            Mode::Append => Operation::Append,
            Mode::Overwrite => Operation::Overwrite,
        });
        change.writes.extend(self.writes);
    }
}

/// Refuses staged rows that break a key, or that leave the buckets which other catalogs declare.
pub(crate) fn admit(session: &Session, change: &mut TableChange, force: bool) -> Result<()> {
    let statements = rebucketing::admit(change, force || session.settings().flag(Setting::Force))?;
    constraints::admit(session, change)?;
    if let Some(statements) = statements {
        let table = &change.table.name;
        session.resources().notice(format!(
            "the buckets of {table} change; in its other catalogs, run:\n{statements}"
        ));
    }
    Ok(())
}

/// A change that names the inputs, so that it leaves them alone and the history shows them.
pub(crate) fn from_inputs(change: TableChange, names: &[String], inputs: &Inputs) -> Change {
    let absolute = |name: &String| match Location::parse(name) {
        Ok(location) if name != "-" => location.to_string(),
        _ => name.clone(),
    };
    Change {
        inputs: names.iter().map(absolute).collect(),
        input_files: inputs.locations().cloned().collect(),
        ..change.into()
    }
}

impl From<skep_writer::Error> for Error {
    fn from(error: skep_writer::Error) -> Self {
        match error {
            skep_writer::Error::Storage(cause) => cause.into(),
            skep_writer::Error::Metastore(cause) => cause.into(),
            other => Self::sorted(Box::new(other)),
        }
    }
}

//! What every statement that writes rows does around the writer.

use skep_hiveql::PartitionSpec;
use skep_layout::Value;
use skep_metastore::{Snapshot, Table, TableChange};
use skep_writer::{Mode, Request};

use crate::error::refuse;
use crate::partition_clause::PartitionValues;
use crate::settings::Setting;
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
        max_partitions: settings.number(Setting::MaxDynamicPartitions),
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

/// Lists the partitions that the requests can reach. Keys and indexes need them all.
pub(crate) fn snapshot(session: &Session, table: &Table, requests: &[Request]) -> Result<Snapshot> {
    let needs_all = !table.spec.constraints.is_empty() || !table.spec.indexes.is_empty();
    let named: Vec<_> =
        requests.iter().map(|request| PartitionValues(request.partition.clone())).collect();
    let wanted = |values: &[Value]| needs_all || named.iter().any(|named| named.matches(values));
    Ok(session.warehouse().snapshot_where(&table.name, wanted)?)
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

impl From<skep_writer::Error> for Error {
    fn from(error: skep_writer::Error) -> Self {
        match error {
            skep_writer::Error::Storage(cause) => cause.into(),
            skep_writer::Error::Metastore(cause) => cause.into(),
            error if error.is_broken_claim() => Self::BrokenClaim(error.to_string()),
            error => Self::Failed(error.into()),
        }
    }
}

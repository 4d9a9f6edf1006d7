//! What a load with an id still has to do.

use std::collections::BTreeSet;

use serde::Serialize;
use skep_hiveql::settings::Setting;
use skep_ingest::{Error as InputError, Inputs};
use skep_layout::{Format, TableName, TableSpec};
use skep_metastore::{LoadId, Table, TableKind, Warehouse};

use super::LoadOptions;
use crate::error::refuse;
use crate::{Result, Session};

pub(super) enum Retry {
    Landed,
    Due(Box<Due>),
}

pub(super) struct Due {
    pub inputs: Inputs,
    pub load: Option<LoadId>,
    /// The partitions that still have this load's rows, after others were truncated or dropped.
    pub landed: BTreeSet<String>,
}

/// Refuses the inputs if their id has landed with other content.
pub(super) fn open(
    session: &Session,
    name: &TableName,
    existing: Option<&Table>,
    opened: skep_ingest::Result<Inputs>,
    options: &LoadOptions,
) -> Result<Retry> {
    let Some(id) = options.load_id.clone() else {
        return Ok(Retry::Due(Box::new(Due {
            inputs: opened?,
            load: None,
            landed: BTreeSet::new(),
        })));
    };
    let table =
        existing.cloned().map_or_else(|| left_in_s3(session, name), |table| Ok(Some(table)))?;
    let landed =
        table.as_ref().map(|table| session.warehouse().landed(table, &id)).transpose()?.flatten();
    let inputs = match opened {
        // A job that archives its input once it is loaded is retried without it.
        Err(gone @ InputError::Missing { .. })
            if landed.as_ref().is_some_and(|it| it.is_whole()) =>
        {
            session
                .resources()
                .notice(format!("the input was not compared with what landed: {gone}"));
            return Ok(Retry::Landed);
        }
        opened => opened?,
    };
    let declared =
        existing.map(|table| table.spec.partition_columns.iter().map(|column| column.name.clone()));
    let columns = declared.map_or_else(|| options.layout.partition_by.clone(), Iterator::collect);
    let load = LoadId { id, content: inputs.fingerprint(&options.partition, &columns)? };
    if let Some((table, landed)) = table.as_ref().zip(landed.as_ref()) {
        landed.check_content(table, &load)?;
        if landed.is_whole() {
            return Ok(Retry::Landed);
        }
    }
    let landed = landed.map(|landed| landed.partitions).unwrap_or_default();
    Ok(Retry::Due(Box::new(Due { inputs, load: Some(load), landed })))
}

/// Stands for the table that another warehouse made where this load would make its own.
fn left_in_s3(session: &Session, name: &TableName) -> Result<Option<Table>> {
    let location = session.warehouse().default_location(name)?;
    let is_there = location.is_remote() && Warehouse::holds_files(&location)?;
    let spec = TableSpec::new(Vec::new(), Format::Parquet);
    Ok(is_there.then(|| Table::new(name.clone(), spec, TableKind::External, location)))
}

/// The id that `skep.load.id` gives a statement. Temporary tables do not outlive a retry, and take none.
pub(crate) fn of_statement(
    session: &Session,
    content: impl FnOnce() -> Result<u64>,
) -> Result<Option<LoadId>> {
    let id = session.settings().text(Setting::LoadId);
    if id.is_empty() || session.acts_on_temporary() {
        return Ok(None);
    }
    Ok(Some(LoadId { id: id.to_owned(), content: content()? }))
}

pub(crate) fn hash_of(statement: &impl Serialize) -> u64 {
    xxhash_rust::xxh3::xxh3_64(serde_json::json!(statement).to_string().as_bytes())
}

/// The partitions that still have a statement's rows, or `None` if all do and nothing is left to do.
pub(crate) fn landed_partitions(
    session: &Session,
    table: &Table,
    load: Option<&LoadId>,
) -> Result<Option<BTreeSet<String>>> {
    let landed =
        load.map(|load| session.warehouse().landed(table, &load.id)).transpose()?.flatten();
    let Some((load, landed)) = load.zip(landed) else { return Ok(Some(BTreeSet::new())) };
    if landed.check_content(table, load).is_err() {
        refuse!(
            "the load id {:?} has landed in {} with another statement or input; give each write to a table an id of its own with SET skep.load.id",
            load.id,
            table.name
        );
    }
    if landed.is_whole() {
        session.resources().status(format!(
            "load {:?} has already landed in {}; nothing was written",
            load.id, table.name
        ));
    }
    Ok((!landed.is_whole()).then_some(landed.partitions))
}

//! What a load with an id still has to do.

use std::collections::BTreeSet;

use skep_ingest::{Error as InputError, Inputs};
use skep_layout::{Format, TableName, TableSpec};
use skep_metastore::{LoadId, Table, TableKind, Warehouse};

use super::LoadOptions;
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

/// Opens the inputs, and refuses them if their id has landed with other content.
pub(super) fn open(
    session: &Session,
    name: &TableName,
    existing: Option<&Table>,
    inputs: &[String],
    options: &LoadOptions,
) -> Result<Retry> {
    let opened = Inputs::open(inputs, options.input.clone(), session.resources());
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

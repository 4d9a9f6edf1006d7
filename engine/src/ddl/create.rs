//! `CREATE DATABASE` and `CREATE TABLE`.

use skep_hiveql::{CreateDatabase, CreateTable};
use skep_layout::{Column, TableName, TableSpec};
use skep_metastore::{Error::DatabaseExists, Table, TableChange, TableKind, Warehouse};
use skep_storage::Location;

use super::properties;
use crate::error::refuse;
use crate::{Result, Session, constraints};

pub(crate) fn create_database(session: &Session, create: &CreateDatabase) -> Result<()> {
    let CreateDatabase { name, if_not_exists, comment, location, properties } = create.clone();
    TableName::validate_part("database", &name)?;
    let location = location.as_deref().map(Location::parse).transpose()?;
    match session.warehouse().create_database(&name, location, comment, properties) {
        Err(DatabaseExists(_)) if if_not_exists => Ok(()),
        created => Ok(created?),
    }
}

pub(crate) fn create_table(session: &Session, create: &CreateTable) -> Result<()> {
    let (warehouse, name) = (session.warehouse(), session.resolve(&create.name));
    name.validate()?;
    let transaction = warehouse.begin(std::slice::from_ref(&name))?;
    if create.if_not_exists && warehouse.find_table(&name)?.is_some() {
        return Ok(());
    }
    let snapshot = warehouse.first_snapshot(declared_table(session, create, None)?)?;
    if snapshot.lake.is_some() {
        snapshot.table.spec.validate()?;
    }
    let mut change = TableChange::create(snapshot);
    constraints::on_create(session, &mut change)?;
    session.commit(transaction, change)
}

/// A table that is about to be filled, and so is refused now if its commit would refuse its place.
pub(crate) fn define_table(
    session: &Session,
    create: &CreateTable,
    query_columns: Option<Vec<Column>>,
) -> Result<Table> {
    let table = declared_table(session, create, query_columns)?;
    session.warehouse().vet_location(&table)?;
    Ok(table)
}

/// The table that a statement declares, not yet stored. `CREATE TABLE AS` brings its own columns.
fn declared_table(
    session: &Session,
    create: &CreateTable,
    query_columns: Option<Vec<Column>>,
) -> Result<Table> {
    let (warehouse, name) = (session.warehouse(), session.resolve(&create.name));
    name.validate()?;
    if warehouse.find_table(&name)?.is_some() {
        refuse!("table {name} already exists; drop it first, or add IF NOT EXISTS");
    }
    let location = create.location.as_deref().map(Location::parse).transpose()?;
    if let Some(format) =
        create.definition.format.as_ref().filter(|format| {
            format.is_lakehouse() && (location.is_none() || query_columns.is_some())
        })
    {
        refuse!(
            "skep only reads {format} tables, and makes none; give the LOCATION of one that is there, or store {name} as PARQUET or ORC"
        );
    }
    let place = location.clone().map_or_else(|| warehouse.default_location(&name), Ok)?;
    let external = create.external || Warehouse::holds_files(&place)?;
    let spec = declared_spec(session, create, query_columns, external)?;
    let kind = if create.external { TableKind::External } else { TableKind::Managed };
    Ok(warehouse.define_table(name, spec, kind, location)?)
}

pub(crate) fn declared_spec(
    session: &Session,
    create: &CreateTable,
    query_columns: Option<Vec<Column>>,
    external: bool,
) -> Result<TableSpec> {
    let spec = match (&create.like, query_columns) {
        (Some(source), _) => create.spec_like(&session.table(source)?.spec)?,
        (None, Some(columns)) => create.spec_with_columns(session.database(), external, columns)?,
        (None, None) => create.spec(session.database(), external)?,
    };
    if !external {
        properties::check_writable(&spec)?;
    }
    Ok(spec)
}

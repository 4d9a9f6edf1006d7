//! `CREATE OR REPLACE TABLE`.

use std::slice;

use skep_hiveql::{CreateTable, Name};
use skep_layout::TableName;
use skep_metastore::{Change, Operation, RowDelta, Snapshot, Table, TableChange};
use skep_storage::Location;
use skep_writer::{Mode, count_partition};

use super::{create_as, feed_new_table, result_columns};
use crate::error::refuse;
use crate::load::write;
use crate::{Result, Session, constraints, ddl, query};

pub(crate) fn create_or_replace(session: &Session, create: &CreateTable) -> Result<()> {
    let name = session.resolve(&create.name);
    if session.warehouse().find_table(&name)?.is_none() {
        return create_new(session, create);
    }
    if in_place(session, create, &name)? {
        return Ok(());
    }
    // The new table is whole before the old one goes.
    let interim = Name { table: format!("{}__new", name.table), ..create.name.clone() };
    let (old, location) = (
        session.writable_table(&name)?,
        create.location.as_deref().map(Location::parse).transpose()?,
    );
    if old.owns_files() && location.is_some_and(|new| new.relative_to(&old.location).is_some()) {
        refuse!(
            "the files in {} go with the old {name}; give the new one another LOCATION, or DROP it first",
            old.location
        );
    }
    if create.external && create.location.is_none() {
        refuse!("an external table that replaces another needs a LOCATION");
    }
    create_new(session, &CreateTable { name: interim.clone(), ..create.clone() })?;
    ddl::drop_table(session, &create.name, false, false)?;
    ddl::rename(session, &session.resolve(&interim), &create.name)
}

fn create_new(session: &Session, create: &CreateTable) -> Result<()> {
    if create.query.is_some() {
        create_as(session, create)
    } else {
        ddl::create_table(session, create)
    }
}

/// One commit, which overwrites all the rows and the definition. False, with nothing done, unless
/// both tables are managed and have the same directories.
fn in_place(session: &Session, create: &CreateTable, name: &TableName) -> Result<bool> {
    let (transaction, children) = ddl::begin_with_children(session, slice::from_ref(name))?;
    let old = session.writable_table(name)?;
    let location = create.location.as_deref().map(Location::parse).transpose()?;
    if create.external
        || !old.owns_files()
        || location.is_some_and(|location| location != old.location)
    {
        return Ok(false);
    }
    let query = create.query.as_ref().map(|query| query::plan(session, query)).transpose()?;
    let spec = ddl::declared_spec(
        session,
        create,
        query.as_ref().map(result_columns).transpose()?,
        false,
    )?;
    let levels = |spec: &skep_layout::TableSpec| {
        spec.partition_columns
            .iter()
            .map(|level| (level.name.clone(), level.data_type.clone()))
            .collect::<Vec<_>>()
    };
    if levels(&spec) != levels(&old.spec) {
        return Ok(false);
    }

    let mut table = Table { spec, ..old.clone() };
    let feed = query.map(|query| feed_new_table(session, query, &mut table)).transpose()?;
    let mut fresh = TableChange::of(Snapshot::empty(table));
    constraints::on_create(session, &mut fresh)?;
    if let Some((feed, request)) = feed {
        write::stage(feed.run(&fresh.before, request, session)?, Mode::Fill, &transaction)?
            .add_to(&mut fresh);
    }
    if fresh.writes.is_empty() && old.spec.partition_columns.is_empty() {
        fresh.writes.push(transaction.stage(&fresh.before, &[])?);
    }
    write::admit(session, &mut fresh, false)?;

    let before = session.warehouse().snapshot(name)?;
    let count = |partition| Ok::<_, skep_writer::Error>(count_partition(&before, partition)?.0);
    let removed = session.resources().run_units(&before.partitions, count)?.into_iter().sum();
    let mut change = TableChange::of(before);
    let unwritten = change
        .before
        .partitions
        .iter()
        .filter(|old| fresh.writes.iter().all(|write| write.values != old.values));
    change.drop_partitions = unwritten.map(|old| old.name.clone()).collect();
    change.rows = Some(RowDelta { removed, ..fresh.rows.unwrap_or_default() });
    (change.table, change.writes, change.facts) = (fresh.table, fresh.writes, fresh.facts);
    (change.operation, change.redeclares_partitions) = (Some(Operation::Overwrite), true);
    let mut tables = vec![change];
    for index in &old.spec.indexes {
        tables.push(TableChange::drop(session.warehouse().table(&index.table)?));
    }
    tables.extend(
        children.into_iter().map(|child| ddl::orphan(session, child, slice::from_ref(name))),
    );
    session.commit(transaction, Change { tables, ..Change::default() }).map(|()| true)
}

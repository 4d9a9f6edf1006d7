//! `DROP TABLE`, `DROP VIEW` and `DROP DATABASE`.

use skep_hiveql::Name;
use skep_layout::property::EXTERNAL_PURGE;
use skep_layout::{DEFAULT_DATABASE, TableName};
use skep_metastore::{Change, Error as Catalog, Table, TableChange};

use super::references::{begin_with_children, orphan};
use crate::error::refuse;
use crate::{Result, Session};

pub(crate) fn drop_table(
    session: &Session,
    name: &Name,
    if_exists: bool,
    purge: bool,
) -> Result<()> {
    let name = session.resolve(name);
    let table = match droppable(session, &name, if_exists)? {
        None => return Ok(()),
        Some(table) if table.is_view() => refuse!("{name} is a view; use DROP VIEW"),
        _ => session.alterable_table(&name)?,
    };
    check_purge(&table, purge)?;
    let mut properties = table.spec.properties.iter();
    if !table.owns_files()
        && properties.any(|(key, on)| {
            key.eq_ignore_ascii_case(EXTERNAL_PURGE) && on.eq_ignore_ascii_case("true")
        })
    {
        session
            .resources()
            .notice(format!("the files of {name} stay, whatever '{EXTERNAL_PURGE}' says"));
    }
    drop_all(session, &[name], Change { purge, ..Change::default() })
}

/// The table that a DROP names, if it is there.
pub(crate) fn droppable(
    session: &Session,
    name: &TableName,
    if_exists: bool,
) -> Result<Option<Table>> {
    match session.warehouse().table(name) {
        Err(missing @ (Catalog::NoSuchTable { .. } | Catalog::NoSuchDatabase { .. })) => {
            session.nothing_to_drop(missing, if_exists).map(|()| None)
        }
        found => Ok(Some(found?)),
    }
}

pub(super) fn check_purge(table: &Table, purge: bool) -> Result<()> {
    if purge && !table.owns_files() {
        refuse!(
            "{} is external, so its files are not skep's to purge; leave out PURGE, and delete them from {} yourself",
            table.name,
            table.location
        );
    }
    Ok(())
}

pub(crate) fn drop_view(session: &Session, name: &Name, if_exists: bool) -> Result<()> {
    let name = session.resolve(name);
    let Some(view) = droppable(session, &name, if_exists)? else { return Ok(()) };
    if !view.is_view() {
        refuse!("{name} is a table; use DROP TABLE");
    }
    drop_all(session, &[name], Change::default())
}

pub(crate) fn drop_database(
    session: &mut Session,
    name: &str,
    if_exists: bool,
    cascade: bool,
) -> Result<()> {
    match session.warehouse().database(name) {
        Err(Catalog::NoSuchDatabase { .. }) if if_exists => return Ok(()),
        Ok(_) if name == DEFAULT_DATABASE => return Err(Catalog::DefaultDatabase.into()),
        found => found?,
    };
    let tables = session.warehouse().tables(Some(name))?;
    if !cascade && !tables.is_empty() {
        return Err(Catalog::DatabaseNotEmpty(name.to_owned()).into());
    }
    let tables = tables.into_iter().filter(|table| !table.is_index());
    let change = Change { drop_database: Some(name.to_owned()), ..Change::default() };
    drop_all(session, &tables.map(|table| table.name).collect::<Vec<_>>(), change)?;
    if session.database() == name {
        session.use_database(DEFAULT_DATABASE)?;
    }
    Ok(())
}

fn drop_all(session: &Session, names: &[TableName], mut change: Change) -> Result<()> {
    let (transaction, children) = begin_with_children(session, names)?;
    for name in names {
        change.tables.extend(session.warehouse().find_table(name)?.map(TableChange::drop));
    }
    change.tables.extend(children.into_iter().map(|child| orphan(session, child, names)));
    session.commit(transaction, change)
}

//! `DROP TABLE`, `DROP VIEW` and `DROP DATABASE`.

use skep_hiveql::Name;
use skep_layout::{DEFAULT_DATABASE, TableName};
use skep_metastore::{Change, Error as Catalog, Table, TableChange};

use super::references::begin_with_children;
use crate::constraints::parent_of;
use crate::error::refuse;
use crate::{Result, Session};

pub(crate) fn drop_table(session: &Session, name: &Name, if_exists: bool) -> Result<()> {
    let name = session.resolve(name);
    match session.warehouse().find_table(&name)? {
        None if if_exists => return Ok(()),
        Some(table) if table.is_view() => refuse!("{name} is a view; use DROP VIEW"),
        _ => session.writable_table(&name)?,
    };
    drop_all(session, &[name], None)
}

pub(crate) fn drop_view(session: &Session, name: &Name, if_exists: bool) -> Result<()> {
    let name = session.resolve(name);
    if if_exists && session.warehouse().find_table(&name)?.is_none() {
        return Ok(());
    }
    if !session.warehouse().table(&name)?.is_view() {
        refuse!("{name} is a table; use DROP TABLE");
    }
    drop_all(session, &[name], None)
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
    drop_all(session, &tables.map(|table| table.name).collect::<Vec<_>>(), Some(name))?;
    if session.database() == name {
        session.use_database(DEFAULT_DATABASE)?;
    }
    Ok(())
}

/// As in Hive, foreign keys to a table go with it.
fn drop_all(session: &Session, names: &[TableName], database: Option<&str>) -> Result<()> {
    let (transaction, children) = begin_with_children(session, names)?;
    let mut change = Change { drop_database: database.map(str::to_owned), ..Change::default() };
    for name in names {
        change.tables.extend(session.warehouse().find_table(name)?.map(TableChange::drop));
    }
    for other in session.warehouse().tables(None)? {
        let mut owners =
            change.tables.iter().map(|dropped| &dropped.table).filter(|table| table.owns_files());
        let holds = |owner: &&Table| {
            other.location.relative_to(&owner.location).is_some_and(|below| !below.is_empty())
        };
        if let Some(owner) = owners.find(holds).filter(|_| !names.contains(&other.name)) {
            refuse!(
                "the files of {} lie inside {}, and would be deleted with it; move them, or drop that table first",
                other.name,
                owner.name
            );
        }
    }
    let mut notices = Vec::new();
    for child in children {
        let mut altered = TableChange::alter(child);
        let table = &mut altered.table;
        let orphaned = (table.spec.constraints)
            .extract_if(.., |key| parent_of(key).is_some_and(|parent| names.contains(parent)));
        notices.extend(orphaned.map(|key| {
            format!(
                "the foreign key {} of {} went with the table it referred to",
                key.name, table.name
            )
        }));
        change.tables.push(altered);
    }
    session.commit(transaction, change)?;
    notices.iter().for_each(|notice| session.resources().notice(notice));
    Ok(())
}

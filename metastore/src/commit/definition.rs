//! What a commit writes to the metastore, in the transaction that journals it.

use std::collections::{BTreeMap, BTreeSet};

use skep_layout::DEFAULT_DATABASE;
use skep_storage::Location;

use crate::history::Image;
use crate::loads::Ledger;
use crate::store::{Declaration, FileRecords, Rows};
use crate::{Action, Change, Error, Result, RowCount, TableChange, Warehouse};

/// One table's new records, and what the history is to say of the old ones.
#[derive(Debug, Default)]
pub(super) struct Edits {
    pub declarations: BTreeMap<String, Declaration>,
    /// `None` forgets the partition's files and facts. The records of a written partition that is
    /// not here are made as they are stored, so that they are never all held.
    pub files: BTreeMap<String, Option<FileRecords>>,
    /// `None` leaves them as they are.
    pub loads: Option<Ledger>,
    pub image: Image,
    /// The piles that the commit makes, in portable form.
    pub trash: BTreeSet<String>,
    pub kept: BTreeSet<String>,
    /// The rows of the files that come and go.
    pub added: Vec<RowCount>,
    pub removed: Vec<RowCount>,
    /// One of the directories in which a drop leaves something.
    pub leftovers: Option<Location>,
}

pub(super) fn apply(
    warehouse: &Warehouse,
    rows: &Rows,
    change: &Change,
    edits: &[Edits],
) -> Result<()> {
    // Drops come first, as a change may put a new table in the place of an old one.
    let (drops, others): (Vec<_>, Vec<_>) =
        change.tables.iter().zip(edits).partition(|(table, _)| table.action == Action::Drop);
    for (table, edits) in drops.into_iter().chain(others) {
        let before = &table.before.table;
        if table.action != Action::Create && rows.table(&before.name)?.as_ref() != Some(before) {
            return Err(Error::Redefined(before.name.clone()));
        }
        if table.action == Action::Drop {
            rows.delete_table(before.id)?;
            continue;
        }
        define(warehouse, rows, table)?;
        record(rows, table, edits)?;
    }
    match change.drop_database.as_deref() {
        None => Ok(()),
        Some(DEFAULT_DATABASE) => Err(Error::DefaultDatabase),
        Some(name) if rows.tables(Some(name))?.is_empty() => rows.delete_database(name),
        Some(name) => Err(Error::DatabaseNotEmpty(name.to_owned())),
    }
}

fn define(warehouse: &Warehouse, rows: &Rows, change: &TableChange) -> Result<()> {
    let (before, table) = (&change.before.table, &change.table);
    let is_new = change.action == Action::Create;
    if !is_new && before == table {
        return Ok(());
    }
    if is_new || before.name != table.name {
        table.name.validate()?;
        if rows.table(&table.name)?.is_some() {
            return Err(Error::TableExists(table.name.clone()));
        }
        if let Some(database) = change.restoration.as_ref().and_then(|it| it.database.as_ref()) {
            rows.insert_database(database)?;
        }
        let database = &table.name.database;
        if database != DEFAULT_DATABASE && rows.database(database)?.is_none() {
            return Err(Error::NoSuchDatabase { name: database.clone(), hint: String::new() });
        }
    }
    if table.owns_files() && (is_new || before.location != table.location || !before.owns_files()) {
        // External tables may have been declared around it before it went.
        warehouse.check_overlap(table, rows, |other| {
            change.restoration.is_none() || other.owns_files()
        })?;
    }
    rows.put_table(table)
}

fn record(rows: &Rows, change: &TableChange, edits: &Edits) -> Result<()> {
    let id = change.table.id;
    for subject in rows.subjects(id)?.iter().filter(|subject| !change.keeps(subject)) {
        rows.delete_facts(id, subject)?;
    }
    for (name, declaration) in &edits.declarations {
        rows.put_declaration(id, name, declaration)?;
    }
    for (name, records) in &edits.files {
        match records {
            Some(records) => rows.put_files(id, name, records)?,
            None => rows.delete_contents(id, name)?,
        }
    }
    for write in change.writes.iter().filter(|write| !edits.files.contains_key(&write.name)) {
        let partition = write.outcome(change.before.partition(&write.values))?;
        rows.put_files(id, &write.name, &FileRecords::of(&change.table.spec, &partition))?;
    }
    if let Some(loads) = &edits.loads {
        rows.put_loads(id, loads)?;
    }
    change.facts.iter().try_for_each(|fact| rows.put_fact(id, fact))
}

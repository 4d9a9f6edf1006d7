//! The history's entry for each table of a commit, written in the transaction that journals it.

use super::definition::Edits;
use crate::history::{Definition, Details, Entry, Image};
use crate::store::{Rows, portable};
use crate::{
    Action, Change, Commit, Operation, Result, RowDelta, Table, TableChange, TableKind, Warehouse,
};

/// Runs before the table's rows are changed. `None` for an index table, and if nothing changes.
pub(super) fn add_entry(
    warehouse: &Warehouse,
    rows: &Rows,
    transaction: &str,
    change: &Change,
    own: &TableChange,
    edits: &mut Edits,
) -> Result<Option<Commit>> {
    let (before, table) = (&own.before.table, &own.table);
    let redefines = own.action != Action::Alter || before != table;
    let has_effect = redefines
        || own.restoration.is_some()
        || change.load.is_some()
        || !(edits.image.partitions.is_empty() && edits.image.strays.is_empty());
    if table.is_index() || !has_effect {
        return Ok(None);
    }
    let by_files =
        RowDelta { added: edits.added.drain(..).sum(), removed: edits.removed.drain(..).sum() };
    let details = Details {
        time: crate::now(),
        operation: own.operation.unwrap_or_else(|| operation(own)),
        load_id: change.load.as_ref().map(|load| load.id.clone()),
        inputs: change.inputs.clone(),
        rows: own.rows.unwrap_or(by_files),
        undoes: own.restoration.as_ref().map(|restoration| restoration.undoes),
        partitions: edits.image.partitions.keys().cloned().collect(),
        redefines,
        drops: own.action == Action::Drop,
        trash: std::mem::take(&mut edits.trash),
        kept: std::mem::take(&mut edits.kept),
    };
    if let Some(undone) = details.undoes
        && !rows.expire(undone, 0)?
    {
        let cause = "its trash was cleared meanwhile".to_owned();
        return Err(crate::Error::CannotUndo { table: before.name.clone(), id: undone, cause });
    }
    if change.purge && (details.drops || !own.drop_partitions.is_empty()) {
        for earlier in rows.uncleared(table.id)? {
            if details.drops || !earlier.details.partitions.is_disjoint(&details.partitions) {
                rows.expire(earlier.id, 0)?;
            }
        }
    }

    let period = change.trash_period(before);
    let has_old_files =
        |name: &String| own.before.partition_named(name).is_some_and(|old| !old.files.is_empty());
    let is_brief = matches!(details.operation, Operation::Load | Operation::Append)
        && details.rows.removed.exact() == Some(0)
        && details.partitions.iter().any(has_old_files);
    let image = std::mem::take(&mut edits.image);
    let image =
        (!period.is_zero()).then(|| complete(image, warehouse, rows, change, own)).transpose()?;
    let millis = i64::try_from(period.as_millis()).unwrap_or(i64::MAX);
    let mut entry = Entry {
        id: 0,
        transaction: transaction.to_owned(),
        table: table.id,
        name: table.name.clone(),
        details,
        has_image: image.is_some(),
        expires: image.is_some().then(|| crate::now_millis().saturating_add(millis)),
    };
    entry.id = rows.insert_entry(&entry, is_brief, image.as_ref())?;
    Ok(Some(entry.to_commit()))
}

fn operation(change: &TableChange) -> Operation {
    match change.action {
        Action::Create => Operation::Create,
        Action::Drop => Operation::Drop,
        _ if change.before.table.name != change.table.name => Operation::Rename,
        _ if !change.writes.is_empty() => Operation::Overwrite,
        _ if change.before.table != change.table => Operation::Alter,
        _ if !change.drop_partitions.is_empty() => Operation::DropPartition,
        _ if !change.add_partitions.is_empty() => Operation::AddPartition,
        _ => Operation::Alter,
    }
}

/// Adds what the metastore itself knows to what the plan found on disk.
fn complete(
    mut image: Image,
    warehouse: &Warehouse,
    rows: &Rows,
    change: &Change,
    own: &TableChange,
) -> Result<Image> {
    let (root, before) = (warehouse.location(), &own.before.table);
    let define = |table: &Table| Definition::of(table, &root);
    image.before = (own.action != Action::Create).then(|| define(before));
    image.after = (own.action != Action::Drop).then(|| define(&own.table));
    image.redeclares_partitions = own.redeclares_partitions;
    if !before.spec.indexes.is_empty() {
        let dropped = change.tables.iter().filter(|other| other.action == Action::Drop);
        let is_own =
            |index: &&Table| matches!(&index.kind, TableKind::Index { of } if *of == before.name);
        image.indexes =
            dropped.map(|other| &other.before.table).filter(is_own).map(define).collect();
    }
    if change.drop_database.as_ref() == Some(&before.name.database) {
        let database = rows.database(&before.name.database)?;
        image.database =
            database.map(|it| (portable(&root, &it.location), it.comment, it.properties));
    }
    for (name, partition) in image.partitions.iter_mut().filter(|(_, it)| it.records.is_none()) {
        partition.records = rows.files(before.id, name)?;
    }
    Ok(image)
}

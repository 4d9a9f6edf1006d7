//! Keeps built indexes current, in the commit that changes their table's files.

use std::collections::HashSet;

use skep_indexer::{Index, IndexLayout, Unreadable, is_built, mark_built};
use skep_layout::Value;
use skep_layout::partition::parse_partition_name;
use skep_metastore::{
    Action, Change, Fact, Problem, Snapshot, Table, TableChange, TableKind, Transaction, Undo,
};

use crate::error::refuse;
use crate::{Result, Session};

pub(crate) fn upkeep(
    session: &Session,
    transaction: &Transaction,
    change: &mut Change,
) -> Result<()> {
    let mut added = Vec::new();
    for base in &mut change.tables {
        if base.action != Action::Alter || base.table.spec.indexes.is_empty() {
            continue;
        }
        let after = base.after()?;
        let touched = touched(base, &after);
        if touched.is_empty() {
            continue;
        }
        let is_touched = |values: &[Value]| touched.contains(values);
        // One that this commit brings in is built by it.
        let kept = after.table.spec.indexes.iter().filter(|spec| {
            base.before.table.spec.indexes.iter().any(|old| old.table == spec.table)
        });
        for spec in kept {
            let stored = session.warehouse().snapshot_where(&spec.table, is_touched)?;
            let index = Index::new(&after, spec, &stored)?;
            if index.is_built() {
                let mut entries = TableChange::of(stored.clone());
                // A damaged file from outside must not stop every write to its table.
                let skip = Unreadable::Skip;
                base.facts.extend(refresh(
                    session,
                    transaction,
                    &index,
                    is_touched,
                    skip,
                    &mut entries,
                )?);
                added.push(entries);
            }
        }
    }
    change.tables.extend(added);
    Ok(())
}

/// Drops the indexes that an undo takes away, and builds again those that it brings back.
pub(crate) fn restore(
    session: &Session,
    transaction: &Transaction,
    base: &mut TableChange,
    undo: &Undo,
) -> Result<Vec<TableChange>> {
    let (warehouse, mut changes) = (session.warehouse(), Vec::new());
    let Some(restored) = &undo.restored else { return Ok(changes) };
    let present = undo.current.as_ref().map_or(&[][..], |table| &table.spec.indexes);
    for gone in present.iter().filter(|index| !restored.spec.indexes.contains(index)) {
        changes.push(TableChange::drop(warehouse.table(&gone.table)?));
    }
    let dropped = undo.dropped_indexes()?;
    for spec in restored.spec.indexes.iter().filter(|index| !present.contains(index)) {
        let old = dropped.iter().find(|old| old.name == spec.table);
        let (Some(old), None) = (old, warehouse.find_table(&spec.table)?) else {
            refuse!(
                "the index {} cannot come back while {} is there; drop that first",
                spec.name,
                spec.table
            );
        };
        let (layout, kind) = (
            IndexLayout::new(&restored.spec, spec)?,
            TableKind::Index { of: restored.name.clone() },
        );
        let table = Table::new(spec.table.clone(), layout.table, kind, old.location.clone());
        let mut entries = TableChange::create(warehouse.first_snapshot(table)?);
        if is_built(&old.spec) {
            let (after, stored) = (base.after()?, entries.before.clone());
            let index = Index::new(&after, spec, &stored)?;
            base.facts.extend(refresh(
                session,
                transaction,
                &index,
                |_| true,
                Unreadable::Skip,
                &mut entries,
            )?);
        }
        changes.push(entries);
    }
    Ok(changes)
}

/// The values of the partitions that a change fills, empties, drops, restores or vouches for.
fn touched(change: &TableChange, after: &Snapshot) -> HashSet<Vec<Value>> {
    let columns = &after.table.spec.partition_columns;
    let named =
        change.drop_partitions.iter().chain(&change.accept).chain(change.restored_partitions());
    let named = named.filter_map(|name| parse_partition_name(columns, name).ok());
    let written = change.writes.iter().map(|write| write.values.clone());
    let thinned = change.before.partitions.iter().filter(|old| {
        change.set_aside.iter().any(|aside| aside.parent().as_ref() == Some(&old.location))
    });
    named.chain(written).chain(thinned.map(|old| old.values.clone())).collect()
}

/// Fills `entries` so that the index is current in the chosen partitions, and returns the facts
/// for the base table. The index table must be listed for those partitions and no others.
pub(super) fn refresh(
    session: &Session,
    transaction: &Transaction,
    index: &Index,
    is_chosen: impl Fn(&[Value]) -> bool,
    unreadable: Unreadable,
    entries: &mut TableChange,
) -> Result<Vec<Fact>> {
    let listed = index.stored.partitions.iter().map(|own| (&own.name, &own.values));
    let missing = index.stored.problems.iter().filter_map(|problem| match problem {
        Problem::MissingPartition { name, values, .. } => Some((name, values)),
        _ => None,
    });
    for (name, values) in listed.chain(missing) {
        if is_chosen(values) && index.base.partition(values).is_none() {
            entries.drop_partitions.push(name.clone());
        }
    }
    entries.table.spec = mark_built(index.layout.table.clone());
    let partitions = index.base.partitions.iter().filter(|partition| is_chosen(&partition.values));
    Ok(index.build(partitions, unreadable, transaction, entries, session.resources())?)
}

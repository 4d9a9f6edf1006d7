//! Keeps built indexes current, in the commit that changes their table's files.

use std::collections::HashSet;

use skep_indexer::{Index, Unreadable, mark_built};
use skep_layout::Value;
use skep_layout::partition::parse_partition_name;
use skep_metastore::{Action, Change, Fact, Problem, Snapshot, TableChange, Transaction};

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
        for spec in &after.table.spec.indexes {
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

/// The values of the partitions that a change fills, empties, drops or vouches for.
fn touched(change: &TableChange, after: &Snapshot) -> HashSet<Vec<Value>> {
    let columns = &after.table.spec.partition_columns;
    let named = change.drop_partitions.iter().chain(&change.accept);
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
    entries.table.spec = mark_built(index.shape.table.clone());
    let partitions = index.base.partitions.iter().filter(|partition| is_chosen(&partition.values));
    Ok(index.build(partitions, unreadable, transaction, entries, session.resources())?)
}

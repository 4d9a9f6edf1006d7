//! `CREATE INDEX`, `ALTER INDEX … REBUILD`, `DROP INDEX` and `SHOW INDEX`.

use bytesize::ByteSize;
use skep_hiveql::{CreateIndex, Name, PartitionSpec};
use skep_indexer::{Index, IndexLayout, Unreadable, parse_aggregates};
use skep_layout::{Aggregate, Format, IndexKind, IndexSpec, suggest};
use skep_metastore::{Change, Table, TableChange, TableKind, Transaction};

use super::upkeep::refresh;
use super::{Status, statuses};
use crate::error::refuse;
use crate::partition_clause::PartitionValues;
use crate::{Result, Session, Sink, sink};

const AGGREGATES: &str = "AGGREGATES";

pub(crate) fn create(session: &Session, statement: &CreateIndex) -> Result<()> {
    let warehouse = session.warehouse();
    let name = session.resolve(&statement.table);
    let index = IndexSpec {
        name: statement.name.clone(),
        kind: statement.kind,
        columns: statement.columns.clone(),
        aggregates: aggregates(session, statement)?,
        table: match &statement.index_table {
            Some(table) => table.resolve(&name.database),
            None => name.index_table(&statement.name),
        },
        format: statement.format.clone().unwrap_or(Format::Parquet),
        comment: statement.comment.clone(),
    };
    let layout = IndexLayout::new(&session.writable_table(&name)?.spec, &index)?;
    if index.table.database != name.database {
        refuse!("an index lies in its table's database; write IN TABLE {}", index.table.table);
    }

    let transaction = warehouse.begin(&[name.clone(), index.table.clone()])?;
    let mut base = TableChange::of(warehouse.snapshot_where(&name, |_| !statement.deferred)?);
    if base.table.spec.indexes.iter().any(|known| known.name == index.name) {
        refuse!(
            "{name} already has an index {}; drop it first, or choose another name",
            index.name
        );
    }
    if warehouse.find_table(&index.table)?.is_some() {
        refuse!("{} already exists; name another table for the index with IN TABLE", index.table);
    }
    base.table.spec.indexes.push(index.clone());
    let kind = TableKind::Index { of: name };
    let table = warehouse.define_table(index.table.clone(), layout.table, kind, None)?;
    warehouse.vet_location(&table)?;
    let entries = TableChange::create(warehouse.first_snapshot(table)?);
    if statement.deferred {
        return commit(session, transaction, base, entries);
    }
    build(session, transaction, base, &index, entries)
}

pub(crate) fn rebuild(
    session: &Session,
    index: &str,
    table: &Name,
    partition: &PartitionSpec,
) -> Result<()> {
    let (warehouse, name) = (session.warehouse(), session.resolve(table));
    let transaction = warehouse.begin(std::slice::from_ref(&name))?;
    let table = session.writable_table(&name)?;
    let index = named(&table, index)?;
    let chosen = PartitionValues::of(&table, partition)?;
    let snapshot = |name| warehouse.snapshot_where(name, |values| chosen.matches(values));
    let (base, stored) = (snapshot(&name)?, snapshot(&index.table)?);
    if !partition.is_empty() && base.partitions.is_empty() && stored.partitions.is_empty() {
        refuse!("{name} has no such partition; SHOW PARTITIONS lists them");
    }
    build(session, transaction, TableChange::of(base), index, TableChange::of(stored))
}

pub(crate) fn drop(session: &Session, index: &str, table: &Name, if_exists: bool) -> Result<()> {
    let (warehouse, name) = (session.warehouse(), session.resolve(table));
    let Some(table) = crate::ddl::droppable(session, &name, if_exists)? else { return Ok(()) };
    if let Err(missing) = named(&table, index) {
        return session.nothing_to_drop(missing, if_exists);
    }
    let transaction = warehouse.begin(std::slice::from_ref(&name))?;
    let table = session.writable_table(&name)?;
    let entries = TableChange::drop(warehouse.table(&named(&table, index)?.table)?);
    let mut base = TableChange::alter(table);
    base.table.spec.indexes.retain(|known| known.name != index);
    commit(session, transaction, base, entries)
}

/// Hive's six columns, then the size and the freshness. Every result has a header, so
/// `FORMATTED` adds nothing.
pub(crate) fn show(session: &Session, table: &Name, sink: &mut dyn Sink) -> Result<()> {
    let name = session.table(table)?.name;
    let _guard = session.warehouse().read_lock(std::slice::from_ref(&name))?;
    let base = session.warehouse().snapshot(&name)?;
    let row = |Status { index, bytes, freshness }| {
        vec![
            Some(index.name.clone()),
            Some(name.table.clone()),
            Some(index.columns.join(", ")),
            Some(index.table.table.clone()),
            Some(index.kind.to_string()),
            Some(index.comment.clone().unwrap_or_default()),
            Some(ByteSize(bytes).to_string()),
            Some(freshness.to_string()),
        ]
    };
    let columns = [
        "idx_name",
        "tab_name",
        "col_names",
        "idx_tab_name",
        "idx_type",
        "comment",
        "size",
        "state",
    ];
    sink::listing(sink, &columns, statuses(session, &base)?.into_iter().map(row))
}

fn aggregates(session: &Session, statement: &CreateIndex) -> Result<Vec<Aggregate>> {
    let is_aggregate = statement.kind == IndexKind::Aggregate;
    let mut aggregates = if is_aggregate { vec![Aggregate::CountAll] } else { Vec::new() };
    for (key, value) in &statement.properties {
        match suggest::nearest(&key.to_uppercase(), [AGGREGATES]) {
            None => session.resources().notice(format!("the index property '{key}' has no effect")),
            Some(_) if !key.eq_ignore_ascii_case(AGGREGATES) => {
                refuse!("there is no index property '{key}'; did you mean '{AGGREGATES}'?")
            }
            Some(_) if is_aggregate => aggregates = parse_aggregates(value)?,
            Some(_) => {
                refuse!("a {} index keeps no {AGGREGATES}; use AS 'AGGREGATE'", statement.kind)
            }
        }
    }
    Ok(aggregates)
}

fn named<'t>(table: &'t Table, name: &str) -> Result<&'t IndexSpec> {
    let indexes = &table.spec.indexes;
    match indexes.iter().find(|index| index.name == name) {
        Some(index) => Ok(index),
        None => {
            let hint = suggest::hint(name, indexes.iter().map(|index| &index.name));
            refuse!("{} has no index {name}{hint}", table.name)
        }
    }
}

/// Brings the index up to date with all the partitions that the two changes have listed.
fn build(
    session: &Session,
    transaction: Transaction,
    mut base: TableChange,
    index: &IndexSpec,
    mut entries: TableChange,
) -> Result<()> {
    let (after, stored) = (base.after()?, entries.before.clone());
    let index = Index::new(&after, index, &stored)?;
    base.facts = refresh(session, &transaction, &index, |_| true, Unreadable::Fail, &mut entries)?;
    commit(session, transaction, base, entries)
}

fn commit(
    session: &Session,
    transaction: Transaction,
    base: TableChange,
    entries: TableChange,
) -> Result<()> {
    session.commit(transaction, Change { tables: vec![base, entries], ..Change::default() })
}

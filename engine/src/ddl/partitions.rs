//! `ADD PARTITION`, `DROP PARTITION`, `MSCK REPAIR TABLE` and `TRUNCATE`.

use std::slice;

use skep_hiveql::{Name, NewPartition as Added, PartitionSpec, PartitionTest};
use skep_layout::{TableName, Value, partition};
use skep_metastore::{
    Change, NewPartition, Operation, Partition, Problem, RowDelta, Snapshot, Table, TableChange,
};
use skep_storage::Location;
use skep_writer::count_partition;

use crate::error::refuse;
use crate::partition_clause::{PartitionValues, partition_position};
use crate::{Result, Session};

/// Partitions are found by listing, so adding one whose directory is there is no error.
pub(super) fn add(
    session: &Session,
    name: &TableName,
    added: &[Added],
    if_not_exists: bool,
) -> Result<()> {
    let transaction = session.warehouse().begin(slice::from_ref(name))?;
    let table = session.writable_table(name)?;
    let values = |added: &Added| PartitionValues::of(&table, &added.partition)?.complete(&table);
    let all = added.iter().map(values).collect::<Result<Vec<_>>>()?;
    let wanted: std::collections::HashSet<&[Value]> = all.iter().map(Vec::as_slice).collect();
    if wanted.len() < all.len() {
        refuse!("ADD PARTITION names a partition twice");
    }
    let snapshot = session.warehouse().snapshot_where(name, |values| wanted.contains(values))?;
    let mut change = TableChange::of(snapshot);
    for (values, added) in all.iter().cloned().zip(added) {
        let location = added.location.as_deref().map(|text| locate(&table, text)).transpose()?;
        match (change.before.partition(&values), location) {
            (Some(old), Some(location)) if old.location != location && !if_not_exists => refuse!(
                "{name} already has the partition {}, at {}; drop it first",
                old.name,
                old.location
            ),
            (Some(_), _) => {}
            (None, location) => {
                let bucketing = table.spec.bucketing.clone();
                change.add_partitions.push(NewPartition { values, location, bucketing });
            }
        }
    }
    session.commit(transaction, change)
}

/// As in Hive, a partition's relative location is below its table.
pub(super) fn locate(table: &Table, text: &str) -> Result<Location> {
    let is_relative = !text.starts_with(['/', '.']) && !text.contains(":/");
    Ok(if is_relative { table.location.join(text) } else { Location::parse(text)? })
}

pub(super) fn drop(
    session: &Session,
    name: &TableName,
    clauses: &[Vec<PartitionTest>],
    if_exists: bool,
    purge: bool,
) -> Result<()> {
    let transaction = session.warehouse().begin(slice::from_ref(name))?;
    let table = session.writable_table(name)?;
    super::remove::check_purge(&table, purge)?;
    let filters =
        clauses.iter().map(|tests| Filter::new(&table, tests)).collect::<Result<Vec<_>>>()?;
    let wanted = |values: &[Value]| filters.iter().any(|filter| filter.matches(values));
    let snapshot = session.warehouse().snapshot_where(name, wanted)?;
    let found: Vec<_> =
        recorded_partitions(&snapshot).filter(|(_, values)| wanted(values)).collect();
    let is_idle = |filter: &Filter| found.iter().all(|(_, values)| !filter.matches(values));
    if filters.iter().any(is_idle) {
        session.nothing_to_drop(
            format_args!("no partition of {name} matches; SHOW PARTITIONS lists them"),
            if_exists,
        )?;
    }
    let drop_partitions = found.into_iter().map(|(name, _)| name.to_owned()).collect();
    let mut change = TableChange::of(snapshot);
    change.drop_partitions = drop_partitions;
    session.commit(transaction, Change { purge, ..change.into() })
}

/// The partitions that are there, and those whose directories have gone.
fn recorded_partitions(snapshot: &Snapshot) -> impl Iterator<Item = (&str, &[Value])> {
    let missing = snapshot.problems.iter().filter_map(|problem| match problem {
        Problem::MissingPartition { name, values, .. } => Some((name.as_str(), values.as_slice())),
        _ => None,
    });
    snapshot.partitions.iter().map(|found| (found.name.as_str(), &*found.values)).chain(missing)
}

/// The tests of one `PARTITION (…)`, each with its column's position and its typed value.
struct Filter<'a>(Vec<(usize, Value, &'a PartitionTest)>);

impl<'a> Filter<'a> {
    fn new(table: &Table, tests: &'a [PartitionTest]) -> Result<Self> {
        let typed = |test: &'a PartitionTest| {
            let position = partition_position(table, &test.column)?;
            let column = &table.spec.partition_columns[position];
            Ok((position, partition::parse_value(column, &test.value)?, test))
        };
        tests.iter().map(typed).collect::<Result<_>>().map(Self)
    }

    /// The default partition is neither before nor after a value, so a range never drops it.
    fn matches(&self, values: &[Value]) -> bool {
        self.0.iter().all(|(position, bound, test)| {
            let value = &values[*position];
            (bound.is_null() || !value.is_null()) && test.accepts.contains(&value.cmp(bound))
        })
    }
}

/// Brings back the dropped partitions whose directories are there. All others are always seen.
pub(crate) fn recover_partitions(session: &Session, name: &Name) -> Result<()> {
    let (warehouse, name) = (session.warehouse(), session.resolve(name));
    let transaction = warehouse.begin(slice::from_ref(&name))?;
    let bucketing = session.writable_table(&name)?.spec.bucketing;
    let mut change = TableChange::of(warehouse.snapshot_where(&name, |_| false)?);
    for problem in &change.before.problems {
        if let Problem::BadPartition { path, cause, .. } = problem {
            session.resources().notice(format!("{path} is left out of {name}: {cause}"));
        }
    }
    for dropped in warehouse.dropped_partitions(&name)? {
        let (values, bucketing) = (dropped.values, bucketing.clone());
        change.add_partitions.push(NewPartition { values, location: None, bucketing });
    }
    session.commit(transaction, change)
}

/// The partitions stay, with no files.
pub(crate) fn truncate(session: &Session, name: &Name, clause: &PartitionSpec) -> Result<()> {
    let name = session.resolve(name);
    let transaction = session.warehouse().begin(slice::from_ref(&name))?;
    let table = session.writable_table(&name)?;
    if !table.owns_files() {
        refuse!("{name} is external, so its files are not skep's to delete; use INSERT OVERWRITE");
    }
    let given = PartitionValues::of(&table, clause)?;
    let snapshot = session.warehouse().snapshot_where(&name, |values| given.matches(values))?;
    let is_elsewhere = |found: &&Partition| found.location.relative_to(&table.location).is_none();
    if let Some(Partition { name: partition, location, .. }) =
        snapshot.partitions.iter().find(is_elsewhere)
    {
        refuse!(
            "{partition} of {name} lies outside the table, at {location}, so its files are not skep's to delete; use DROP PARTITION or INSERT OVERWRITE"
        );
    }
    let chosen = recorded_partitions(&snapshot).filter(|(_, values)| given.matches(values));
    let writes = chosen.map(|(_, values)| transaction.stage(&snapshot, values));
    let writes = writes.collect::<Result<Vec<_>, _>>()?;
    if writes.is_empty() && !clause.is_empty() {
        refuse!("no partition of {name} matches; SHOW PARTITIONS lists them");
    }
    let count = |partition| Ok::<_, skep_writer::Error>(count_partition(&snapshot, partition)?.0);
    let removed = session.resources().run_units(&snapshot.partitions, count)?.into_iter().sum();
    let mut change = TableChange::of(snapshot);
    change.writes = writes;
    change.operation = Some(Operation::Truncate);
    change.rows = Some(RowDelta { removed, ..RowDelta::default() });
    session.commit(transaction, change)
}

//! `ANALYZE TABLE … COMPUTE STATISTICS`.

use bytesize::ByteSize;
use itertools::Itertools;
use skep_hiveql::{Analyze, AnalyzeDepth, Name, PartitionSpec};
use skep_layout::Column;
use skep_metastore::{Fact, Partition, Proofs, Snapshot, Subject};
use skep_planner::statistics::collect::Collected;
use skep_planner::statistics::row_count;
use skep_planner::statistics::stored::PartitionStatistics;
use skep_runtime::{Progress, Resources};
use skep_validator::counted;

use super::footers::Footers;
use crate::error::refuse;
use crate::partition_clause::PartitionValues;
use crate::{Error, Result, Session};

/// Each thread reads about this many files before their statistics are merged.
const FILES_PER_THREAD: usize = 4;
/// A column counts its values in each file, so a wide table is read some columns at a time.
const BYTES_PER_COUNTER: usize = 128;
const MOST_COUNTERS: u64 = 2048;

pub(crate) fn analyze(session: &Session, statement: &Analyze) -> Result<()> {
    let warehouse = session.warehouse();
    let _guard = warehouse.read_lock(&[session.resolve(&statement.name)])?;
    let mut snapshot = chosen_partitions(session, &statement.name, &statement.partition)?;
    let spec = &snapshot.table.spec;
    let columns = match &statement.depth {
        AnalyzeDepth::NoScan => None,
        AnalyzeDepth::Rows => Some(Vec::new()),
        AnalyzeDepth::Columns(names) if names.is_empty() => Some(spec.columns.clone()),
        AnalyzeDepth::Columns(names) => Some(spec.columns_named(names.iter().unique())?),
    };
    if let Some(mut columns) = columns {
        // A partition column's statistics follow from the row counts.
        columns.retain(|column| spec.partition_position(&column.name).is_none());
        let mut proofs = Proofs::default();
        proofs.facts = compute(session, &snapshot, &columns)?;
        snapshot.apply(&proofs);
        warehouse.record(&snapshot, proofs)?;
    }
    session.resources().notice(format!(
        "{}: {}, {}, {}",
        snapshot.table.name,
        row_count(&snapshot).map_or("uncounted rows".to_owned(), |rows| counted(rows, "row")),
        counted(snapshot.files().count() as u64, "file"),
        ByteSize(snapshot.bytes()),
    ));
    Ok(())
}

pub(super) fn chosen_partitions(
    session: &Session,
    name: &Name,
    clause: &PartitionSpec,
) -> Result<Snapshot> {
    let table = session.table(name)?;
    let wanted = PartitionValues::of(&table, clause)?;
    let snapshot =
        session.warehouse().snapshot_where(&table.name, |values| wanted.matches(values))?;
    if snapshot.partitions.is_empty() && wanted.0.iter().any(Option::is_some) {
        refuse!("{} has no such partition; SHOW PARTITIONS lists them", table.name);
    }
    Ok(snapshot)
}

/// Reads only the partitions whose current statistics lack something.
fn compute(session: &Session, snapshot: &Snapshot, columns: &[Column]) -> Result<Vec<Fact>> {
    skep_table::admit(snapshot)?;
    let is_done = |partition: &&Partition| {
        let stored = PartitionStatistics::current(snapshot, partition);
        stored.is_some_and(|stored| {
            columns.iter().all(|column| stored.columns.contains_key(&column.name))
        })
    };
    let due = snapshot.partitions.iter().filter(|partition| !is_done(partition)).collect_vec();
    let resources = session.resources();
    let rows = due
        .iter()
        .map(|partition| {
            partition.files.iter().map(|file| file.rows().unwrap_or(MOST_COUNTERS)).sum()
        })
        .max();
    let column_bytes = BYTES_PER_COUNTER * (32 + rows.unwrap_or(0).min(MOST_COUNTERS)) as usize;
    let fitting = resources.memory() / 2 / (resources.threads() * column_bytes);
    // A pass may parse every footer again, so fewer passes are worth fewer files at a time.
    let files_per_thread = (fitting / columns.len().max(1)).clamp(1, FILES_PER_THREAD);
    let (per_pass, at_once) =
        ((fitting / files_per_thread).max(1), resources.threads() * files_per_thread);
    let passes = columns.chunks(per_pass).pad_using(1, |_| &[]).collect_vec();
    let bytes: u64 = due.iter().map(|partition| partition.bytes()).sum();
    let progress = resources.progress("analyzing", Some(bytes * passes.len() as u64));
    let mut found: Vec<_> =
        due.iter().map(|partition| PartitionStatistics::current(snapshot, partition)).collect();
    let mut done = 0;
    while done < due.len() {
        // All passes go over a few partitions before the next, so that their footers can be kept.
        let mut files = 0;
        let few = due[done..].iter().take_while(|partition| {
            let has_room = files < at_once || passes.len() == 1;
            files += partition.files.len();
            has_room
        });
        let part = done..done + few.count();
        let most = if passes.len() == 1 { 0 } else { resources.memory() / 2 };
        let footers = Footers::new(most, snapshot.table.spec.columns.len());
        for columns in &passes {
            let (due, found) = (&due[part.clone()], &mut found[part.clone()]);
            read_columns(
                snapshot,
                due,
                columns,
                found,
                (at_once, &footers),
                (resources, &progress),
            )?;
        }
        done = part.end;
    }
    let fact = |(partition, stored): (&&Partition, Option<_>)| {
        Ok(snapshot.partition_fact(Subject::Statistics, partition, true, &stored)?)
    };
    due.iter().zip(found).map(fact).collect()
}

/// Adds these columns to what has been `found` of each partition, reading `at_once` files at a time.
fn read_columns(
    snapshot: &Snapshot,
    due: &[&Partition],
    columns: &[Column],
    found: &mut [Option<PartitionStatistics>],
    (at_once, footers): (usize, &Footers),
    (resources, progress): (&Resources, &Progress),
) -> Result<()> {
    let (reader, unit) = (skep_table::admit(snapshot)?, snapshot.table.spec.timestamp_unit());
    let files = due
        .iter()
        .flat_map(|partition| partition.files.iter().zip(reader.files(partition)))
        .collect_vec();
    let rounds = files.chunks(at_once).map(|files| {
        resources.run_units(files, |(listed, file)| {
            let collected = match (listed.rows(), columns) {
                (Some(rows), []) => Collected::counted(rows),
                _ => Collected::read(
                    (&reader, file, &footers.open(&reader, file)?),
                    unit,
                    skep_table::known_nanos_columns(&snapshot.table, listed),
                    columns,
                    resources,
                )?,
            };
            progress.advance(collected.rows, file.stamp.size);
            Result::<_>::Ok(collected)
        })
    });
    let mut read = rounds.flatten_ok();
    for (partition, stored) in due.iter().zip(found) {
        let mut collected = Collected::nothing(columns);
        for file in read.by_ref().take(partition.files.len()) {
            collected.merge(file?);
        }
        let stored = stored.get_or_insert(PartitionStatistics::new(collected.rows));
        for (column, statistics) in collected.into_columns(columns) {
            let json = serde_json::value::to_raw_value(&statistics)
                .map_err(|cause| Error::Bug(cause.into()))?;
            stored.columns.insert(column.name.clone(), json);
        }
    }
    Ok(())
}

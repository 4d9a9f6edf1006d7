//! Every row behind a table's findings.
//!
//! Findings keep only counts and a few examples, so the rules are applied again. Each marks rows by
//! file and number. The marks are sorted, within the memory, and each file is then read once.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::UInt64Type;
use itertools::Itertools;
use parking_lot::Mutex;
use skep_layout::TimestampUnit;
use skep_layout::hash::bucket_ids;
use skep_layout::order::RowComparator;
use skep_metastore::{ListedFile, Partition, Snapshot};
use skep_runtime::Resources;
use skep_storage::format::Scan;
use skep_storage::runs::{Order, Sorter};
use skep_table::TableReader;

use crate::rules::{duplicate_key, misplaced_row, null_key, orphan_key, unsorted_file};
use crate::{Finding, Result, keys};

/// Marks a row, by the path of its file and its number from 0.
pub(crate) type Mark<'a> = &'a (dyn Fn(&str, u64) -> Result<()> + Sync);

const MARKS_PER_BATCH: usize = 8192;

/// Some rows of one file, in order. A row is there once for each finding that it is behind.
pub struct Offenders<'a> {
    pub partition: &'a Partition,
    pub path: &'a str,
    /// The stored columns, with exact timestamps.
    pub rows: RecordBatch,
    /// Each row's number from 0, and its finding.
    pub marks: Vec<(u64, &'a Finding)>,
}

/// `parents` are as for the check that gave the findings.
pub fn offending_rows<E: From<crate::Error>>(
    snapshot: &Snapshot,
    findings: &[Finding],
    parents: &[&Snapshot],
    resources: &Resources,
    mut take: impl FnMut(Offenders) -> Result<(), E>,
) -> Result<(), E> {
    let Ok(reader) = skep_table::admit(snapshot) else { return Ok(()) };
    let files = snapshot
        .partitions
        .iter()
        .flat_map(|partition| {
            partition.files.iter().map(move |file| (partition.path_of(&file.name), partition, file))
        })
        .collect_vec();
    let mut marks =
        sorted_marks(snapshot, &reader, &files, findings, parents, resources)?.peekable();
    let scan = Scan::new(reader.columns().iter().map(|column| &column.name), TimestampUnit::Exact);
    while let Some([current, ..]) = marks
        .next_if(Result::is_err)
        .transpose()?
        .or(marks.peek().and_then(|mark| mark.as_ref().ok().copied()))
    {
        let (path, partition, file) = &files[current as usize];
        let opened =
            reader.open_stored(&reader.file(partition, file)).map_err(crate::Error::from)?;
        let mut end = 0;
        for batch in opened.scan(&scan).map_err(crate::Error::from)? {
            let batch = batch.map_err(crate::Error::from)?;
            resources.check_cancelled().map_err(crate::Error::from)?;
            let start = end;
            end += batch.num_rows() as u64;
            let here = marks.peeking_take_while(
                |mark| !matches!(mark, Ok([file, row, _]) if *file != current || *row >= end),
            );
            let here: Vec<_> = here
                .map_ok(|[_, row, finding]| (row, &findings[finding as usize]))
                .try_collect()?;
            if !here.is_empty() {
                let rows = take_record_batch(
                    &batch,
                    &UInt64Array::from_iter_values(here.iter().map(|(row, _)| row - start)),
                );
                take(Offenders {
                    partition,
                    path,
                    rows: rows.map_err(crate::Error::from)?,
                    marks: here,
                })?;
            }
        }
        if matches!(marks.peek(), Some(Ok([file, ..])) if *file == current) {
            return Err(crate::Error::from(skep_storage::Error::Changed {
                location: file.location.clone(),
            })
            .into());
        }
    }
    Ok(())
}

/// Each is the position of a file, a row's number, and the position of a finding.
fn sorted_marks(
    snapshot: &Snapshot,
    reader: &TableReader,
    files: &[(String, &Partition, &ListedFile)],
    findings: &[Finding],
    parents: &[&Snapshot],
    resources: &Resources,
) -> Result<impl Iterator<Item = Result<[u64; 3]>> + use<>> {
    let positions: HashMap<&str, usize> =
        files.iter().enumerate().map(|(position, (path, ..))| (path.as_str(), position)).collect();
    let gathered = Mutex::new((
        Vec::new(),
        Sorter::new(Order::ascending(0..3), resources.memory() / 4, resources),
    ));
    let flush = |(pending, sorter): &mut (Vec<[u64; 3]>, Sorter)| -> Result<()> {
        let column = |at: usize| {
            Arc::new(UInt64Array::from_iter_values(pending.iter().map(|mark| mark[at]))) as ArrayRef
        };
        sorter.push(RecordBatch::try_from_iter([
            ("file", column(0)),
            ("row", column(1)),
            ("finding", column(2)),
        ])?)?;
        pending.clear();
        Ok(())
    };
    // The findings on one key's duplicates are found together.
    let distinct = findings.iter().enumerate().unique_by(|(_, finding)| {
        (
            finding.rule.name,
            &finding.constraint,
            finding.file.as_ref().filter(|_| *finding.rule != duplicate_key::RULE),
        )
    });
    for (position, finding) in distinct {
        let mark = |path: &str, row: u64| {
            let mut gathered = gathered.lock();
            gathered.0.push([positions[path] as u64, row, position as u64]);
            if gathered.0.len() == MARKS_PER_BATCH { flush(&mut gathered) } else { Ok(()) }
        };
        let file = finding
            .file
            .as_deref()
            .and_then(|path| positions.get(path))
            .map(|position| &files[*position]);
        let key =
            finding.constraint.as_deref().and_then(|name| snapshot.table.spec.constraint(name));
        match (key, file) {
            (Some(key), _) if *finding.rule == duplicate_key::RULE => {
                keys::mark_duplicates(snapshot, key, findings, resources, &mark)?
            }
            (Some(key), _) if *finding.rule == orphan_key::RULE => {
                keys::mark_orphans(snapshot, key, parents, resources, &mark)?
            }
            (Some(key), Some((path, partition, _))) if *finding.rule == null_key::RULE => {
                keys::mark_nulls(snapshot, key, partition, path, resources, &mark)?
            }
            (None, Some(file)) if *finding.rule == misplaced_row::RULE => {
                mark_misplaced(snapshot, reader, file, &mark)?
            }
            (None, Some(file)) if *finding.rule == unsorted_file::RULE => {
                mark_descents(reader, file, &mark)?
            }
            _ => {}
        }
    }
    let mut gathered = gathered.into_inner();
    flush(&mut gathered)?;
    let rows = |batch: RecordBatch| {
        (0..batch.num_rows()).map(move |row| {
            [0, 1, 2].map(|at| batch.column(at).as_primitive::<UInt64Type>().value(row))
        })
    };
    Ok(gathered.1.finish()?.map(|batch| Ok(batch?)).map_ok(rows).flatten_ok())
}

fn mark_misplaced(
    snapshot: &Snapshot,
    reader: &TableReader,
    (path, partition, file): &(String, &Partition, &ListedFile),
    mark: Mark,
) -> Result<()> {
    if let Some(lake) = &file.lake {
        let (columns, mut start) =
            (lake.claims.partition.iter().map(|(field, _)| &field.term.path[0]).unique(), 0);
        for batch in lake.open_as_written()?.scan(&Scan::new(columns, TimestampUnit::Exact))? {
            let batch = batch?;
            crate::lake::misplaced(&lake.claims, &batch)?
                .set_indices()
                .try_for_each(|row| mark(path, start + row as u64))?;
            start += batch.num_rows() as u64;
        }
        return Ok(());
    }
    let (Some(layout), Some(name)) = (&partition.bucketing, file.bucket) else { return Ok(()) };
    let (columns, mut numbers) = (snapshot.table.spec.columns_named(&layout.columns)?, 0..);
    for batch in reader
        .open(&reader.file(partition, file))?
        .scan(&Scan::new(&layout.columns, TimestampUnit::Exact))?
    {
        let batch = batch?;
        let key = columns
            .iter()
            .zip(batch.columns())
            .map(|(column, array)| (&column.data_type, array.as_ref()))
            .collect_vec();
        let buckets = bucket_ids(layout.hash, layout.count, &key)?.into_iter().zip(&mut numbers);
        buckets
            .filter(|(bucket, _)| *bucket != name.bucket)
            .try_for_each(|(_, row)| mark(path, row))?;
    }
    Ok(())
}

/// The rows that sort before the one above them.
fn mark_descents(
    reader: &TableReader,
    (path, partition, file): &(String, &Partition, &ListedFile),
    mark: Mark,
) -> Result<()> {
    let order = match &file.lake {
        Some(lake) => lake.claims.order.clone(),
        None => crate::lake::plain_order(partition.bucketing.as_ref(), reader.columns()),
    };
    let directions = order.iter().map(|(_, direction)| *direction).collect_vec();
    let scan =
        Scan::new(order.iter().map(|(term, _)| &term.path[0]).unique(), TimestampUnit::Exact);
    let (mut above, mut start) = (None::<Vec<ArrayRef>>, 0);
    for batch in reader.open_stored(&reader.file(partition, file))?.scan(&scan)? {
        let batch = batch?;
        let keys = crate::lake::keys_of(&order, &batch)?;
        if let Some(above) = above
            && RowComparator::new(&above, &keys, &directions)?
                .compare(above[0].len() - 1, 0)
                .is_gt()
        {
            mark(path, start)?;
        }
        let order = RowComparator::new(&keys, &keys, &directions)?;
        (1..batch.num_rows())
            .filter(|row| order.compare(row - 1, *row).is_gt())
            .try_for_each(|row| mark(path, start + row as u64))?;
        start += batch.num_rows() as u64;
        above = Some(keys);
    }
    Ok(())
}

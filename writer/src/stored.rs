//! The rows that a table already has.

use arrow::array::RecordBatch;
use skep_layout::file_name::is_engine_name;
use skep_layout::{TableSpec, TimestampUnit};
use skep_metastore::{ListedFile, Partition, Problem, RowCount, Snapshot};
use skep_storage::format::Scan;
use skep_table::{DataFile, TableReader, admit};
use skep_validator::rules::stray_file::help_for_rows_in;

use crate::inherited::RepeatedColumns;
use crate::{Error, Result};

/// The place of a column among the stored ones, then the partition columns.
pub(crate) fn position(spec: &TableSpec, name: &str) -> Result<usize> {
    let wanted = spec.column(name)?;
    Ok(spec.all_columns().take_while(|column| column.name != wanted.name).count())
}

/// Whether replacing the partition is known to lose nothing, and to hide no loss.
pub(crate) fn is_empty(snapshot: &Snapshot, partition: &Partition) -> bool {
    let is_empty = |file: &ListedFile| {
        let in_footer = || {
            let reader = admit(snapshot).ok()?;
            reader.open(&reader.file(partition, file)).ok()?.rows()
        };
        file.bucket.is_some()
            && !file.changed
            && (file.stamp.size == 0 || file.rows().or_else(in_footer) == Some(0))
    };
    partition.lost.is_empty()
        && partition.files.iter().all(is_empty)
        && subdirectories(snapshot, partition).next().is_none()
}

fn subdirectories<'a>(
    snapshot: &'a Snapshot,
    partition: &'a Partition,
) -> impl Iterator<Item = &'a str> {
    snapshot.problems.iter().filter_map(|problem| match problem {
        Problem::StrayDirectory { path, location }
            if location.relative_to(&partition.location).is_some() =>
        {
            Some(path.as_str())
        }
        _ => None,
    })
}

/// The rows of a partition, and the path of the first thing in it whose rows cannot be counted.
pub fn count_partition(
    snapshot: &Snapshot,
    partition: &Partition,
) -> Result<(RowCount, Option<String>)> {
    let unread = subdirectories(snapshot, partition)
        .filter(|path| help_for_rows_in(snapshot, path).is_some());
    let mut counts: Vec<_> = unread.map(|path| (path.to_owned(), None)).collect();
    let reader = admit(snapshot)?;
    for file in &partition.files {
        counts.push((partition.path_of(&file.name), count_rows(&reader, partition, file)?));
    }
    let count = counts.iter().map(|(_, rows)| *rows).collect();
    Ok((count, counts.into_iter().find(|(_, rows)| rows.is_none()).map(|(path, _)| path)))
}

/// `None` for a file that cannot be read and may be data. Some other document has no rows.
fn count_rows(
    table: &TableReader,
    partition: &Partition,
    file: &ListedFile,
) -> Result<Option<u64>> {
    let count = || {
        let reader = table.open(&table.file(partition, file))?;
        if let Some(rows) = reader.rows() {
            return Ok(rows);
        }
        let batches = reader.scan(&Scan::new(Vec::<String>::new(), TimestampUnit::Exact))?;
        batches.map(|batch| Ok(batch?.num_rows() as u64)).sum()
    };
    match file.rows().map_or_else(count, Ok) {
        Err(Error::Storage(cause)) if cause.is_unreadable() => {
            let may_be_data = matches!(cause, skep_storage::Error::Unsupported { .. })
                || is_engine_name(&file.name)
                || [".parquet", ".orc", ".gz"].iter().any(|ending| file.name.ends_with(ending));
            Ok(file.written.map(|written| written.rows).or((!may_be_data).then_some(0)))
        }
        counted => counted.map(Some),
    }
}

/// Every stored column of a file, or an error if writing them again would lose or change anything.
pub(crate) fn read_strictly(
    table: &TableReader,
    file: &DataFile,
    unit: TimestampUnit,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
    let reader = table.open(file)?;
    if reader.lacks_zone() {
        return Err(Error::UnknownZone { location: file.location.clone() });
    }
    let repeated = RepeatedColumns::of(table, &reader, &file.partition.values)?;
    let columns = [table.columns(), &repeated.columns].concat();
    let reader = reader.with_columns(&columns);
    let undeclared = reader.undeclared_columns();
    if !undeclared.is_empty() {
        return Err(Error::Undeclared { location: file.location.clone(), columns: undeclared });
    }
    let batches = reader.scan(&Scan {
        strict: true,
        ..Scan::new(columns.iter().map(|column| &column.name), unit)
    })?;
    let (location, width) = (file.location.clone(), table.columns().len());
    Ok(batches.map(move |batch| {
    let mut batch = batch?;
    for (expected, column) in repeated.arrays(batch.num_rows(), unit)?.iter().zip(&repeated.columns) {
        if *batch.remove_column(width) != **expected {
            return Err(Error::Invalid(format!(
                "{location} stores other values of `{}` than its directory's, and a rewrite would lose them; move the file to its partition",
                column.name
            )));
        }
    }
    Ok(batch)
}))
}

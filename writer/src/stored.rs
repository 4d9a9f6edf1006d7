//! The rows that a table already has.

use arrow::array::RecordBatch;
use skep_layout::{TableSpec, TimestampUnit};
use skep_metastore::{DataFile, Partition};
use skep_storage::format::{FileReader, Scan};
use skep_storage::{Location, Stamp};

use crate::{Error, Result};

/// The place of a column among the stored ones, then the partition columns.
pub(crate) fn position(spec: &TableSpec, name: &str) -> Result<usize> {
    let wanted = spec.column(name)?;
    Ok(spec.all_columns().take_while(|column| column.name != wanted.name).count())
}

/// Whether replacing the partition is known to lose nothing, and to hide no loss.
pub(crate) fn is_empty(spec: &TableSpec, partition: &Partition) -> bool {
    let is_empty = |file: &DataFile| {
        let in_footer = || open(spec, &file.location, &file.stamp).ok()?.rows();
        file.bucket.is_some()
            && !file.changed
            && (file.stamp.size == 0 || file.rows().or_else(in_footer) == Some(0))
    };
    partition.lost.is_empty() && partition.files.iter().all(is_empty)
}

/// How many rows a file has. One that is damaged has none that could be lost.
pub(crate) fn count_rows(spec: &TableSpec, file: &DataFile) -> Result<u64> {
    let count = || {
        let reader = open(spec, &file.location, &file.stamp)?;
        if let Some(rows) = reader.rows() {
            return Ok(rows);
        }
        let batches = reader.scan(&Scan::new(Vec::<String>::new(), TimestampUnit::Exact))?;
        batches.map(|batch| Ok(batch?.num_rows() as u64)).sum()
    };
    use skep_storage::Error::{Damaged, SchemaMismatch};
    match file.rows().map_or_else(count, Ok) {
        Err(Error::Storage(Damaged { .. } | SchemaMismatch { .. })) => Ok(0),
        counted => counted,
    }
}

/// Every stored column of a file, or an error if writing them again would lose or change anything.
pub(crate) fn read_strictly(
    spec: &TableSpec,
    location: &Location,
    stamp: &Stamp,
    unit: TimestampUnit,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
    let reader = open(spec, location, stamp)?;
    let undeclared = reader.undeclared_columns();
    if !undeclared.is_empty() {
        return Err(Error::Undeclared { location: location.clone(), columns: undeclared });
    }
    let names = spec.columns.iter().map(|column| &column.name);
    Ok(reader.scan(&Scan { strict: true, ..Scan::new(names, unit) })?.map(|batch| Ok(batch?)))
}

fn open(spec: &TableSpec, location: &Location, stamp: &Stamp) -> Result<FileReader> {
    Ok(FileReader::open(location, Some(stamp), &spec.effective_format()?, &spec.columns)?)
}

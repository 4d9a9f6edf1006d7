//! Whose one file is.

use skep_layout::file_name::is_engine_name;
use skep_layout::{Format, TableSpec};
use skep_storage::format::FileReader;
use skep_storage::{Error, Location, Stamp};

use crate::store::FileRecord;
use crate::{ListedFile, Partition, Result};

/// Whether the file still holds what skep recorded writing under its name.
pub(crate) fn is_as_written(file: &Location, stamp: &Stamp, record: &FileRecord) -> Result<bool> {
    Ok(match record.written {
        Some(written) if record.stamp == *stamp => record.identity == written.identity(),
        Some(written) if written.size == stamp.size => {
            file.open(Some(stamp))?.xxh3()? == written.xxh3
        }
        _ => false,
    })
}

/// Whether the file is surely the table's data, and not something that was saved beside it.
/// Any bytes pass for text, so there only an engine's name for a file tells.
#[expect(clippy::disallowed_methods, reason = "it reads a footer, and no row")]
pub(crate) fn is_data_file(
    spec: &TableSpec,
    partition: &Partition,
    file: &ListedFile,
) -> Result<bool> {
    if file.known_xxh3().is_some() {
        return Ok(true);
    }
    if partition.bucketing.is_some() && file.bucket.is_none() {
        return Ok(false);
    }
    if file.stamp.size == 0 || !matches!(spec.format, Format::Parquet | Format::Orc) {
        return Ok(is_engine_name(&file.name));
    }
    if let Some(proof) = &file.proof {
        return Ok(proof.faults.is_none());
    }
    let opened = FileReader::open(&file.location, Some(&file.stamp), &spec.format, &spec.columns);
    match opened.and_then(|reader| reader.check_schema()) {
        Ok(()) => Ok(true),
        Err(Error::Cancelled) => Err(Error::Cancelled.into()),
        // What is not known to be data is kept for good.
        Err(_) => Ok(false),
    }
}

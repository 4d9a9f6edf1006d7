//! `INSERT OVERWRITE DIRECTORY`. Hive empties whatever folder it is given; skep replaces only its own output.

use std::fs;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use skep_hiveql::Query;
use skep_layout::{Format, TableSpec};
use skep_runtime::Resources;
use skep_storage::format::{FileWriter, WriteOptions};
use skep_storage::{EntryKind, Error as StorageError, Location, s3, upload};
use tempfile::NamedTempFile;

use crate::error::refuse;
use crate::{Result, Session, Sink, query};

const OUTPUT: &str = "000000_0";
/// A folder whose entries are named by the hashes that skep's output may have. They are empty, and
/// locally folders themselves, since Polars and DuckDB take any file that they find for data.
const RECEIPT: &str = ".skep-output";

pub(crate) fn write_directory(
    session: &Session,
    path: &str,
    format: &Format,
    query: &Query,
) -> Result<()> {
    let location = Location::parse(path)?;
    session.warehouse().vet_output_directory(&location)?;
    own_output(&location)?;
    let prepared = query::plan(session, query)?;
    let spec = TableSpec::new(prepared.columns().to_vec(), format.clone());
    // Only text files do without the names of their columns.
    if !matches!(format, Format::Text(_)) {
        spec.validate()?;
    }
    let options = WriteOptions::for_table(&spec)?.with_memory(session.resources().memory() / 4);

    let resources = session.resources();
    let directory = location
        .local_path()
        .map_or_else(|| resources.spill_directory().map(PathBuf::as_path), Ok)?;
    fs::create_dir_all(directory).map_err(StorageError::io("create", &location))?;
    let output = unfinished(directory)?;
    let mut writer = FileWriter::create(output.path(), &options)?;
    query::send(&prepared, &mut writer)?;
    let hash = writer.finish()?.xxh3;

    // The receipt covers the old output too, in case skep is stopped before the new one is in place.
    let (receipt, earlier) = (location.join(RECEIPT), own_output(&location)?);
    if receipt.entry()?.is_some_and(|entry| entry.kind == EntryKind::File) {
        remove(&location, RECEIPT)?;
    }
    for hash in earlier.into_iter().chain([hash]) {
        let entry = receipt.join(&hash.to_string());
        match entry.local_path() {
            Some(path) => fs::create_dir_all(path).map_err(StorageError::io("create", &entry))?,
            None => drop(s3::put(&entry, Default::default())?),
        }
    }
    publish(output, location.join(OUTPUT), resources)?;
    let mut outdated = receipt.list()?.into_iter().filter(|entry| entry.name != hash.to_string());
    outdated.try_for_each(|entry| remove(&receipt, &entry.name))
}

/// The hash of the earlier output, if there is one. Anything else in the directory is refused.
fn own_output(directory: &Location) -> Result<Option<u64>> {
    let entries = match directory.list() {
        Err(missing) if missing.is_not_found() => return Ok(None),
        listed => listed?,
    };
    let receipt = directory.join(RECEIPT);
    let hashes = match entries.iter().find(|entry| entry.name == RECEIPT).map(|entry| entry.kind) {
        // Version 0.1 listed them in a file.
        Some(EntryKind::File) => {
            let listed = receipt.open(None)?;
            String::from_utf8_lossy(&listed.read_range(0..listed.len())?)
                .lines()
                .map(str::to_owned)
                .collect()
        }
        Some(_) => receipt.list()?.into_iter().map(|entry| entry.name).collect(),
        None => Vec::new(),
    };
    let mut own = None;
    for entry in entries.iter().filter(|entry| !entry.name.starts_with(RECEIPT)) {
        if !hashes.is_empty() && entry.name == OUTPUT && entry.kind == EntryKind::File {
            own = Some(directory.join(OUTPUT).open(None)?.xxh3()?)
                .filter(|hash| hashes.contains(&hash.to_string()));
            if own.is_some() {
                continue;
            }
        }
        refuse!(
            "{directory} holds {}, which skep did not write; empty the folder yourself, or choose another",
            entry.name
        );
    }
    Ok(own)
}

/// Removes a file or an empty folder.
fn remove(directory: &Location, name: &str) -> Result<()> {
    let entry = directory.join(name);
    let Some(path) = entry.local_path() else { return Ok(s3::delete(directory, &[name])?) };
    let removed = if path.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) };
    Ok(removed.map_err(StorageError::io("remove", &entry))?)
}

fn unfinished(directory: &Path) -> Result<NamedTempFile> {
    let as_any_file = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let file =
        tempfile::Builder::new().prefix(RECEIPT).permissions(as_any_file).tempfile_in(directory);
    Ok(file.map_err(StorageError::io("write in", directory.display()))?)
}

fn publish(file: NamedTempFile, target: Location, resources: &Resources) -> Result<()> {
    let Some(path) = target.local_path() else {
        return Ok(upload(&Location::local(file.path()), &target, resources).map(drop)?);
    };
    let persisted = file.as_file().sync_all().and_then(|()| Ok(file.persist(path).map(drop)?));
    Ok(persisted.map_err(StorageError::io("write", &target))?)
}

impl Sink for FileWriter {
    fn begin(&mut self, _: &SchemaRef) -> Result<()> {
        Ok(())
    }

    fn batch(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(self.write(batch)?)
    }
}

//! `INSERT OVERWRITE DIRECTORY`. Hive empties whatever folder it is given; skep replaces only its own output.

use std::io::Write;
use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use itertools::Itertools;
use skep_hiveql::Query;
use skep_layout::{Format, TableSpec};
use skep_runtime::Resources;
use skep_storage::format::{FileWriter, WriteOptions};
use skep_storage::{EntryKind, Error as StorageError, Location, s3};
use tempfile::NamedTempFile;

use crate::error::refuse;
use crate::{Result, Session, Sink, query};

const OUTPUT: &str = "000000_0";
/// Lists the hashes that skep's output may have. Unfinished files start with this name too.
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
    std::fs::create_dir_all(directory).map_err(StorageError::io("create", &location))?;
    let output = unfinished(directory)?;
    let mut writer = FileWriter::create(output.path(), &options)?;
    query::send(&prepared, &mut writer)?;
    let hash = writer.finish()?.xxh3;

    // The receipt covers the old output too, in case skep is stopped between the two renames.
    let hashes = own_output(&location)?.into_iter().chain([hash]).join("\n");
    let mut receipt = unfinished(directory)?;
    writeln!(receipt, "{hashes}").map_err(StorageError::io("write in", &location))?;
    publish(receipt, location.join(RECEIPT), resources)?;
    publish(output, location.join(OUTPUT), resources)
}

/// The hash of the earlier output, if there is one. Anything else in the directory is refused.
fn own_output(directory: &Location) -> Result<Option<u64>> {
    let entries = match directory.list() {
        Err(missing) if missing.is_not_found() => return Ok(None),
        listed => listed?,
    };
    let has_receipt = entries.iter().any(|entry| entry.name == RECEIPT);
    let mut own = None;
    for entry in entries.iter().filter(|entry| !entry.name.starts_with(RECEIPT)) {
        if has_receipt && entry.name == OUTPUT && entry.kind == EntryKind::File {
            let hash = directory.join(OUTPUT).open(None)?.xxh3()?;
            let receipt = directory.join(RECEIPT).open(None)?;
            if String::from_utf8_lossy(&receipt.read_range(0..receipt.len())?)
                .lines()
                .contains(&&*hash.to_string())
            {
                own = Some(hash);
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

fn unfinished(directory: &Path) -> Result<NamedTempFile> {
    let as_any_file = std::os::unix::fs::PermissionsExt::from_mode(0o666);
    let file =
        tempfile::Builder::new().prefix(RECEIPT).permissions(as_any_file).tempfile_in(directory);
    Ok(file.map_err(StorageError::io("write in", directory.display()))?)
}

fn publish(file: NamedTempFile, target: Location, resources: &Resources) -> Result<()> {
    if let Some(path) = target.local_path() {
        let persisted =
            file.as_file().sync_all().and_then(|()| Ok(file.persist(path).map(drop)?));
        return Ok(persisted.map_err(StorageError::io("write", &target))?);
    }
    match Location::local(file.path()).open(None)? {
        empty if empty.is_empty() => drop(s3::put(&target, Default::default())?),
        source => drop(s3::Upload::begin(target)?.send(&source, resources)?.complete()?),
    }
    Ok(())
}

impl Sink for FileWriter {
    fn begin(&mut self, _: &SchemaRef) -> Result<()> {
        Ok(())
    }

    fn batch(&mut self, batch: &RecordBatch) -> Result<()> {
        Ok(self.write(batch)?)
    }
}

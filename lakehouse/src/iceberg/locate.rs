//! From a table's folder to its current metadata file, and from that file back to the folder.

use skep_layout::TableFormat;
use skep_storage::Location;

use super::metadata::{Metadata, Snapshot};
use crate::{Error, Result};

const HINT: &str = "version-hint.text";

/// Their names, in order.
pub(crate) fn metadata_files(root: &Location) -> Result<Vec<String>> {
    let directory = root.join(TableFormat::ICEBERG_METADATA);
    let entries = if directory.is_directory() { directory.list()? } else { Vec::new() };
    Ok(entries
        .into_iter()
        .map(|entry| entry.name)
        .filter(|name| !name.starts_with('.') && TableFormat::is_iceberg_metadata(name))
        .collect())
}

/// A table with no catalog commits by renaming a file to `vN.metadata.json`. A catalog commits by
/// pointing at a file that is there already, so its newest file may be that of a failed commit.
pub(crate) fn committed_metadata(location: &Location) -> Result<Location> {
    if TableFormat::is_iceberg_metadata(location.name()) {
        return Ok(location.clone());
    }
    let (directory, names) =
        (location.join(TableFormat::ICEBERG_METADATA), metadata_files(location)?);
    let stem = |name: &str| name.split('.').next().unwrap_or_default().to_owned();
    let version = |name: &String| stem(name).strip_prefix('v')?.parse::<u64>().ok();
    let Some(newest) =
        names.iter().max_by_key(|name| (version(name).is_none(), version(name), *name))
    else {
        return Err(Error::bad(
            location,
            "it is no Iceberg table: there is no metadata/*.metadata.json",
        ));
    };
    if names.len() == 1 || names.iter().all(|name| version(name).is_some()) {
        return Ok(directory.join(newest));
    }
    let hint = directory.join(HINT).read()?.map(|hint| stem(String::from_utf8_lossy(&hint).trim()));
    if hint.is_some_and(|hint| hint == stem(newest)) {
        return Ok(directory.join(newest));
    }
    Err(Error::bad(
        location,
        format!(
            "the folder does not show which snapshot is committed, as only the table's catalog knows that\n  \
         help: ask the catalog with `skep hms pull`, or name the metadata file; the newest, which may be of a failed commit, is {}",
            directory.join(newest)
        ),
    ))
}

/// The part of a path below a folder. Writers spell one scheme in several ways.
pub(super) fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let bare = |text: &str| {
        ["file:", "s3:", "s3a:", "s3n:"]
            .iter()
            .find(|scheme| text.starts_with(**scheme))
            .map_or(0, |scheme| scheme.len())
    };
    let folder = folder[bare(folder)..].trim_matches('/');
    path[bare(path)..].trim_start_matches('/').strip_prefix(folder)?.strip_prefix('/')
}

/// A table that was copied or mounted elsewhere still names its old place. The copy is meant if the
/// snapshot's manifest list came along.
pub(super) fn root_of(
    file: &Location,
    metadata: &Metadata,
    snapshot: Option<&Snapshot>,
) -> Result<Location> {
    let folder = file
        .parent()
        .filter(|parent| parent.name() == TableFormat::ICEBERG_METADATA)
        .and_then(|parent| parent.parent());
    let stated = Location::parse(&metadata.location);
    let Some(folder) = folder.filter(|folder| stated.as_ref().ok() != Some(folder)) else {
        return Ok(stated?);
    };
    let first = snapshot
        .and_then(|snapshot| snapshot.manifest_list.as_ref().or(snapshot.manifests.first()));
    match first.and_then(|path| below(&metadata.location, path)) {
        Some(path) if stated.is_ok() && folder.join(path).entry()?.is_none() => Ok(stated?),
        None if first.is_some() && stated.is_ok() => Ok(stated?),
        _ => Ok(folder),
    }
}

//! Other warehouses, and tables of other formats, above a place or below it.

use std::fs;
use std::io::ErrorKind;

use skep_layout::TableFormat;
use skep_layout::file_name::is_hidden;
use skep_storage::{EntryKind, Location, s3};

use super::{Intent, Ownership, real};
use crate::listing::{entries, is_iceberg_metadata};
use crate::store::Store;
use crate::warehouse::{METASTORE, PRIVATE};
use crate::{Error, Result, Table};

impl Ownership<'_> {
    pub(super) fn check_above(
        &mut self,
        table: &Table,
        real: &Location,
        intent: Intent,
    ) -> Result<()> {
        let start = match intent {
            // Each look costs a request, and the snapshot has listed all within the table.
            _ if real.is_remote() && real.relative_to(&table.location).is_some() => {
                Some(table.location.clone())
            }
            Intent::SetAside { is_directory: false } => real.parent(),
            _ => Some(real.clone()),
        };
        start.map_or(Ok(()), |start| self.check_roots(real, start))
    }

    /// Refuses `place` if `start`, or a directory above it, is the root of what is not skep's here.
    pub(super) fn check_roots(&mut self, place: &Location, start: Location) -> Result<()> {
        for root in std::iter::successors(Some(start), Location::parent) {
            if self.plain.contains(&root) {
                continue;
            }
            let top = place.relative_to(&root).and_then(|path| path.split('/').next());
            let may_be_iceberg = matches!(top, Some("" | TableFormat::ICEBERG_DATA));
            if let Some(format) = format_at(&root, may_be_iceberg)? {
                return Err(Error::OtherFormat { location: root.to_string(), format });
            }
            match root.local_path().filter(|_| root != self.warehouse.location()) {
                Some(path) if path.join(PRIVATE).join(METASTORE).exists() => {
                    check_warehouse_at(&root, place)?
                }
                _ => drop(self.plain.insert(root)),
            }
        }
        Ok(())
    }
}

fn format_at(root: &Location, may_be_iceberg: bool) -> Result<Option<TableFormat>> {
    let look = || -> Result<_> {
        for (name, format) in TableFormat::LOGS {
            let log = root.join(name);
            if log
                .local_path()
                .map_or_else(|| s3::has_objects_below(&log), |log| Ok(log.is_dir()))?
            {
                return Ok(Some(format));
            }
        }
        let metadata = root.join(TableFormat::ICEBERG_METADATA);
        Ok((may_be_iceberg && is_iceberg_metadata(&metadata)?).then_some(TableFormat::Iceberg))
    };
    match look() {
        // Many a policy allows nothing above the table's own prefix.
        Err(Error::Storage(skep_storage::Error::Io { cause, .. }))
            if cause.kind() == ErrorKind::PermissionDenied =>
        {
            Ok(None)
        }
        found => found,
    }
}

/// Another warehouse's private files and managed tables are written through that warehouse.
fn check_warehouse_at(root: &Location, place: &Location) -> Result<()> {
    let private = root.join(PRIVATE);
    let managed = Store::managed_locations(root, &private.join(METASTORE))?;
    if managed.iter().chain([&private]).any(|owned| place.relative_to(&real(owned)).is_some()) {
        return Err(Error::OtherWarehouse { location: place.to_string(), root: root.to_string() });
    }
    Ok(())
}

/// Refuses to move a directory that holds a warehouse, or a table of another format.
pub(super) fn check_below(directory: &Location) -> Result<()> {
    let mut pending = vec![directory.clone()];
    while let Some(above) = pending.pop() {
        for name in subdirectories(&above)? {
            let below = above.join(&name);
            if name == PRIVATE {
                let (location, root) = (directory.to_string(), above.to_string());
                return Err(Error::OtherWarehouse { location, root });
            }
            let is_iceberg = name == TableFormat::ICEBERG_METADATA && is_iceberg_metadata(&below)?;
            let format =
                TableFormat::of_directory(&name).filter(|_| !has_hidden_step(&above, directory));
            if let Some(format) = format.or(is_iceberg.then_some(TableFormat::Iceberg)) {
                return Err(Error::OtherFormat { location: above.to_string(), format });
            }
            // In S3, hidden directories never move.
            pending.extend((!below.is_remote() || !is_hidden(&name)).then_some(below));
        }
    }
    Ok(())
}

/// What a failed job left in `_temporary` or `.hive-staging` is no table.
fn has_hidden_step(place: &Location, top: &Location) -> bool {
    place.relative_to(top).is_some_and(|path| path.split('/').any(is_hidden))
}

/// Links are not followed, since what is behind them does not move.
fn subdirectories(directory: &Location) -> Result<Vec<String>> {
    let Some(path) = directory.local_path() else {
        let found = entries(directory)?.into_iter().flatten();
        return Ok(found
            .filter(|entry| entry.kind == EntryKind::Directory)
            .map(|e| e.name)
            .collect());
    };
    let found =
        fs::read_dir(path).ok().filter(|_| !path.is_symlink()).into_iter().flatten().flatten();
    let found = found.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    Ok(found.filter_map(|entry| entry.file_name().into_string().ok()).collect())
}

//! Turns a change into journal steps and new records, and finds whatever would stop them.

mod objects;
mod partitions;
mod swap;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use skep_storage::Location;
use skep_storage::s3::Upload;

use super::definition::Edits;
use super::{Step, inventory};
use crate::definitions::resolved;
use crate::staging::Staging;
use crate::{Action, Change, Error, Result, Table, TableChange, Warehouse, disk};

pub(super) struct Plan<'a> {
    warehouse: &'a Warehouse,
    staging: &'a mut Staging,
    steps: Vec<Step>,
    /// Staged directories that have gained links since they were synced.
    relinked: Vec<PathBuf>,
    /// By their targets.
    uploads: HashMap<Location, Upload>,
}

impl<'a> Plan<'a> {
    pub fn new(warehouse: &'a Warehouse, staging: &'a mut Staging) -> Self {
        Self {
            warehouse,
            staging,
            steps: Vec::new(),
            relinked: Vec::new(),
            uploads: HashMap::new(),
        }
    }

    /// Needs the table's lock, as it lists the table again.
    pub fn add(&mut self, change: &TableChange) -> Result<Edits> {
        let (before, table) = (&change.before.table, &change.table);
        if table.is_view() {
            return Ok(Edits::default());
        }
        self.lock_objects(change)?;
        match change.action {
            Action::Drop => {
                if before.owns_files() {
                    self.remove(before, &before.location, "")?;
                }
                let derived = self.warehouse.side_directory(before.id);
                self.steps.push(Step::Discard(self.relative(&derived)));
                return Ok(Edits::default());
            }
            Action::Create if table.owns_files() && Warehouse::holds_files(&table.location)? => {
                return Err(Error::LocationNotEmpty(table.location.to_string()));
            }
            Action::Create if change.writes.is_empty() => {
                self.make_directory(table, &table.location)?
            }
            Action::Alter if before.location != table.location && before.owns_files() => {
                self.rename(before, table)?
            }
            Action::Create | Action::Alter => {}
        }
        self.add_partitions(change)
    }

    pub fn finish(mut self, change: &Change) -> Result<Vec<Step>> {
        if let Some(name) = &change.drop_database
            && let Some(directory) = self.warehouse.database(name)?.location.local_path()
            && directory.starts_with(self.warehouse.root())
        {
            self.steps.push(Step::Prune(self.relative(directory)));
        }
        if self
            .steps
            .iter()
            .any(|step| matches!(step, Step::Swap(_) | Step::Remove { .. } | Step::Objects(_)))
        {
            for area in self.staging.areas() {
                self.relinked
                    .extend([&area.directory, disk::parent(&area.directory)].map(Path::to_owned));
            }
            disk::sync_all(&self.relinked)?;
        }
        Ok(self.steps)
    }

    /// An external table's directory may be somebody else's to make.
    fn make_directory(&mut self, table: &Table, location: &Location) -> Result<()> {
        let Some(path) = location.local_path().filter(|path| !path.exists()) else { return Ok(()) };
        if table.owns_files() {
            disk::check_writable(disk::nearest(path))?;
            self.steps.push(Step::MakeDirectory(self.relative(path)));
        } else {
            self.warehouse
                .resources
                .notice(format!("{location} does not exist yet, so it has no rows"));
        }
        Ok(())
    }

    fn rename(&mut self, before: &Table, table: &Table) -> Result<()> {
        let (Some(from), Some(to)) = (before.location.local_path(), table.location.local_path())
        else {
            return Ok(());
        };
        if !inventory::children(to)?.is_empty() {
            return Err(Error::LocationNotEmpty(table.location.to_string()));
        }
        check_movable(from)?;
        check_movable(to)?;
        self.steps.push(Step::Rename { from: self.relative(from), to: self.relative(to) });
        Ok(())
    }

    /// Deletes a managed table's directory, or one of its partitions'. A link is not followed.
    fn remove(&mut self, table: &Table, location: &Location, name: &str) -> Result<()> {
        let Some(target) = location.local_path() else {
            return self.delete_objects(table, location);
        };
        match disk::look(target)? {
            None => return Ok(()),
            Some(found) if !found.is_dir() => return self.set_aside(table, location),
            Some(_) => check_movable(target)?,
        }
        let area = self.staging.area_for(target, table.location.local_path())?;
        let parked = self.staging.slot_in(&area);
        self.steps.push(Step::Remove {
            target: self.relative(target),
            parked: self.relative(&parked),
            kept: self.relative(&kept_path(&area.kept, table, name)),
            old: inventory::take(target, true)?,
        });
        for above in target.ancestors().skip(1).take(name.matches('/').count()) {
            self.steps.push(Step::Prune(self.relative(above)));
        }
        Ok(())
    }

    fn set_aside(&mut self, table: &Table, location: &Location) -> Result<()> {
        let Some(from) = location.local_path() else {
            return self.set_objects_aside(table, location);
        };
        disk::check_writable(disk::parent(from))?;
        let area = self.staging.area_for(from, table.location.local_path())?;
        let name = location
            .relative_to(&table.location)
            .map_or_else(|| location.to_string(), str::to_owned);
        let kept = self.relative(&kept_path(&area.kept, table, &name));
        self.steps.push(Step::SetAside { from: self.relative(from), kept });
        Ok(())
    }

    /// A swap takes the whole directory, so no other table may lie below it.
    fn check_holds_no_table(&self, directory: &Location) -> Result<()> {
        let refuse = |other| Err(Error::Overlap { location: directory.to_string(), other });
        if self.warehouse.location().relative_to(directory).is_some() {
            return refuse(format!("the warehouse {}", self.warehouse.location()));
        }
        for other in self.warehouse.tables(None)?.iter().filter(|other| !other.is_view()) {
            if resolved(&other.location)?
                .relative_to(directory)
                .is_some_and(|path| !path.is_empty())
            {
                return refuse(format!("table {} at {}", other.name, other.location));
            }
        }
        Ok(())
    }

    fn relative(&self, path: &Path) -> PathBuf {
        path.strip_prefix(self.warehouse.root()).unwrap_or(path).to_owned()
    }
}

/// A refusal after the commit point would block the table, so it is looked for beforehand.
fn check_movable(directory: &Path) -> Result<()> {
    disk::check_writable(disk::nearest(directory))?;
    disk::check_writable(disk::nearest(disk::parent(directory)))
}

fn kept_path(kept: &Path, table: &Table, below: &str) -> PathBuf {
    let mut path = kept.join(&table.name.database).join(&table.name.table);
    path.extend(below.split('/').filter(|name| !["", ".."].contains(name)));
    path
}

//! Readies a staged directory to take the place of a partition's.

use std::fs;
use std::path::{Path, PathBuf};

use skep_layout::file_name::is_hidden;
use skep_storage::{Location, Stamp};

use super::{Edits, Exits, Plan};
use crate::commit::inventory::{self, Fate};
use crate::commit::step::{Step, Swap};
use crate::disk::Access;
use crate::error::During;
use crate::{Error, Partition, PartitionWrite, Result, TableChange, disk};

impl Plan<'_> {
    /// The slow part of a commit, done before readers are shut out.
    pub fn sync_staged_files(&mut self) -> Result<()> {
        /// The paths of a load's files would otherwise take tens of megabytes.
        const PATHS_AT_ONCE: usize = 8192;
        let (mut paths, mut stamps) = (Vec::new(), Vec::<Stamp>::new());
        let mut sync = |paths: Vec<PathBuf>| -> Result<()> {
            disk::sync_all(&paths)?;
            for path in &paths {
                stamps.push(Location::local(path).stamp()?);
            }
            Ok(())
        };
        for table in &self.change.tables {
            for write in &table.writes {
                self.warehouse.resources.check_cancelled()?;
                remove_unlisted(write)?;
                if let Some(target) = write.target.local_path() {
                    take_table_access(table, write, target)?;
                }
                paths.extend(
                    write
                        .staged()
                        .filter(|(name, _)| !write.shared.contains_key(*name))
                        .map(|(name, _)| write.directory.join(name)),
                );
                paths.push(write.directory.clone());
                if paths.len() >= PATHS_AT_ONCE {
                    sync(std::mem::take(&mut paths))?;
                }
            }
        }
        sync(paths)?;
        disk::wait_out_tick(stamps.iter());
        Ok(())
    }

    pub(super) fn swap(
        &mut self,
        change: &TableChange,
        write: &PartitionWrite,
        target: &Path,
        old: Option<&Partition>,
        new: &Partition,
        edits: &mut Edits,
    ) -> Result<Exits> {
        disk::check_movable(target)?;
        for name in &write.keep {
            disk::link(&target.join(name), &write.directory.join(name))?;
        }
        if !write.keep.is_empty() {
            self.relinked.push(write.directory.clone());
        }

        let list = |directory: &Path, known: Option<&Partition>| -> Result<_> {
            let mut list = inventory::take(directory)?;
            for (name, expected) in &mut list {
                let file = known.and_then(|partition| partition.file(name));
                expected.xxh3 = file.and_then(|file| file.known_xxh3());
                // A file that the writer never saw has slipped in since the directory was listed.
                let is_unseen = file.is_none() && !inventory::is_sidecar(name);
                if is_unseen || file.is_some_and(|file| self.strays.contains(&file.location)) {
                    expected.fate = Fate::SetAside;
                }
            }
            for name in &write.keep {
                list.entry(name.clone()).and_modify(|expected| expected.fate = Fate::Linked);
            }
            Ok(list)
        };
        let (old, mut new) = (list(target, old)?, list(&write.directory, Some(new))?);
        for restored in &write.restored {
            new.entry(restored.file.name.clone()).and_modify(|file| file.fate = Fate::Linked);
        }
        let area = self.staging.area_for(target, change.table.location.local_path())?;
        let exits = self.local_exits(&change.table, &area, &write.name);
        for (name, found) in inventory::children(target)? {
            if found.is_dir() || is_hidden(&name) {
                self.note_stray(edits, &write.target, &name, &exits);
            }
        }
        self.steps.push(Step::Swap(Swap {
            table: change.table.id,
            partition: write.name.clone(),
            old,
            new,
            target: self.relative(target),
            staged: self.relative(&write.directory),
            kept: self.local(&exits.kept),
            trash: exits.trash.as_ref().map(|trash| self.local(trash)),
        }));
        Ok(exits)
    }
}

/// A failed attempt may have left a file that is no part of the partition.
fn remove_unlisted(write: &PartitionWrite) -> Result<(), Error> {
    let listed: std::collections::HashSet<_> = write.staged().map(|(name, _)| name).collect();
    let found = inventory::children(&write.directory)?;
    let unlisted = found.iter().filter(|(name, _)| !listed.contains(name));
    disk::remove_files(&unlisted.map(|(name, _)| write.directory.join(name)).collect::<Vec<_>>())
}

/// Whoever could read the table before can read it afterwards, and nobody else.
fn take_table_access(change: &TableChange, write: &PartitionWrite, target: &Path) -> Result<()> {
    if let Some(access) = write.access {
        return disk::set_access(&write.directory, access);
    }
    let old_directory = [Some(target), change.table.location.local_path()]
        .into_iter()
        .flatten()
        .find(|path| path.exists());
    let Some(old_directory) = old_directory else { return Ok(()) };
    let directory = Access::of(&fs::metadata(old_directory).during("look at", old_directory)?);

    let neighbours = change.before.partition(&write.values).into_iter().flat_map(|old| &old.files);
    let old_file = neighbours.chain(change.before.files()).next();
    let old_file = old_file.and_then(|file| Access::of_path(file.location.local_path()?));
    for file in &write.files {
        let path = write.directory.join(&file.name);
        match old_file {
            Some(access) => disk::set_access(&path, access)?,
            None => disk::set_owner(&path, directory)?,
        }
    }
    disk::set_access(&write.directory, directory)
}

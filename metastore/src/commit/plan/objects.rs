//! Plans the part of a change that lies in S3.

use std::collections::HashSet;

use skep_layout::file_name::is_hidden;
use skep_storage::s3::UploadUnit;
use skep_storage::{Entry, EntryKind, Location, Stamp, s3};

use super::{Edits, Exits, Plan};
use crate::commit::Step;
use crate::commit::inventory::{Expected, Fate, Inventory, is_sidecar};
use crate::commit::objects::{NewObject, Objects};
use crate::trash::{KEPT_IN_S3, TRASH_IN_S3};
use crate::{Action, PartitionWrite, Result, Table, TableChange};

/// Sending a file this small takes no longer than completing an upload.
const SENT_AFTER_COMMIT: u64 = 1 << 20;

/// S3 cannot move an object, so it is copied before the commit point and deleted after it.
pub(super) struct ObjectCopy {
    from: Location,
    stamp: Stamp,
    to: Location,
    /// The directory to delete if the commit does not happen.
    pile: Location,
}

impl Plan<'_> {
    /// The slow part of a commit to S3, done before anyone is shut out.
    pub fn upload_staged_files(&mut self) -> Result<()> {
        let mut large = Vec::new();
        let writes = self.change.tables.iter().flat_map(|table| &table.writes);
        for write in writes.filter(|write| write.target.is_remote()) {
            for (name, _) in write.staged() {
                let staged = write.locate(name)?;
                let is_large = staged.stamp.size > SENT_AFTER_COMMIT || staged.location.is_remote();
                large.extend(is_large.then(|| (staged, write.target.join(name))));
            }
        }
        if large.is_empty() {
            return Ok(());
        }
        let (warehouse, id) = (self.warehouse, &self.staging.id);
        let resources = warehouse.resources.for_requests();
        let progress = resources
            .progress("uploading", Some(large.iter().map(|(staged, _)| staged.stamp.size).sum()));
        let (targets, units): (Vec<_>, Vec<_>) = resources
            .run_units(large, |(staged, target)| {
                Result::<_>::Ok((
                    target.clone(),
                    UploadUnit { staged, upload: warehouse.begin_upload(id, target)? },
                ))
            })?
            .into_iter()
            .unzip();
        let senders = if units.iter().all(|unit| unit.staged.location.is_remote()) {
            resources
        } else {
            resources.without_cluster()
        };
        let uploads = targets
            .into_iter()
            .zip(senders.distribute_with(units, |upload| progress.advance(0, upload.size()))?);
        self.uploads.extend(uploads);
        Ok(())
    }

    /// Copies the data files that the writes replace, also before anyone is shut out.
    pub fn copy_replaced_objects(&mut self) -> Result<()> {
        for change in &self.change.tables {
            for write in change.writes.iter().filter(|write| write.target.is_remote()) {
                let Some(old) = change.before.partition(&write.values) else { continue };
                let exits = self.remote_exits(&change.table, &write.target);
                for file in write.leaving(old) {
                    let fate = self.fate_of(&file.location);
                    self.copy_later(&write.target, &file.name, &expected(file.stamp, fate), &exits);
                }
            }
        }
        self.copy_objects()
    }

    pub(super) fn copy_objects(&mut self) -> Result<()> {
        let copies = std::mem::take(&mut self.copies);
        let piles: HashSet<_> = copies.iter().map(|copy| &copy.pile).collect();
        self.warehouse.note_copies(&self.staging.id, piles)?;
        let resources = self.warehouse.resources.for_requests();
        resources.run_units(&copies, |ObjectCopy { from, stamp, to, .. }| {
            match s3::copy(from, stamp, to, &resources) {
                // The marker of a directory is listed under a key that it does not have.
                Err(error) if error.is_not_found() && stamp.size == 0 => Ok(()),
                copied => copied,
            }
        })?;
        self.copied.extend(copies.into_iter().map(|copy| copy.from));
        Ok(())
    }

    fn copy_later(&mut self, directory: &Location, path: &str, old: &Expected, exits: &Exits) {
        let (home, pile) = match (old.fate, &exits.trash) {
            (Fate::SetAside, _) => (&exits.kept, &exits.piles[1]),
            (_, Some(trash)) => (trash, &exits.piles[0]),
            (_, None) => return,
        };
        let from = directory.join(path);
        if !self.copied.contains(&from) {
            self.copies.push(ObjectCopy {
                from,
                stamp: old.stamp,
                to: home.join(path),
                pile: pile.clone(),
            });
        }
    }

    fn fate_of(&self, file: &Location) -> Fate {
        if self.strays.contains(file) { Fate::SetAside } else { Fate::Replaced }
    }

    pub(super) fn lock_objects(&mut self, change: &TableChange) -> Result<()> {
        let table = &change.before.table;
        if !table.location.is_remote() {
            let targets = change.writes.iter().map(|write| &write.target);
            return targets
                .filter(|target| target.is_remote())
                .try_for_each(|target| self.lock(target));
        }
        let drops = change.action == Action::Drop || !change.drop_partitions.is_empty();
        let moves_objects = (drops && table.owns_files())
            || !(change.writes.is_empty() && change.set_aside.is_empty())
            || change
                .restoration
                .as_ref()
                .is_some_and(|it| !(it.vacate.is_empty() && it.put_back.is_empty()));
        if moves_objects || self.change.load.is_some() {
            self.lock(&table.location)
        } else {
            Ok(())
        }
    }

    pub(super) fn lock(&mut self, directory: &Location) -> Result<()> {
        match self.staging.locked.insert(directory.clone()) {
            true => self.warehouse.lock_remote(&self.staging.id, directory),
            false => Ok(()),
        }
    }

    /// `listed` is what the partition's directory holds now.
    pub(super) fn replace_objects(
        &mut self,
        change: &TableChange,
        write: &PartitionWrite,
        listed: &[Entry],
        edits: &mut Edits,
    ) -> Result<Exits> {
        let staying: HashSet<&String> = write.keep.iter().collect();
        let (mut old, mut others) = (Inventory::new(), Vec::new());
        for Entry { name, kind, stamp } in listed {
            let location = write.target.join(name);
            match kind {
                EntryKind::Directory if !is_hidden(name) => {
                    let below = objects_below(&location)?;
                    others.extend(below.keys().cloned());
                    old.extend(below);
                }
                EntryKind::File if is_sidecar(name) => {
                    others.push(name.clone());
                    old.insert(name.clone(), expected(*stamp, Fate::Replaced));
                }
                EntryKind::File if !is_hidden(name) && !staying.contains(name) => {
                    old.insert(name.clone(), expected(*stamp, self.fate_of(&location)));
                }
                _ => {}
            }
        }
        let new = |(name, xxh3): (&String, Option<u64>)| NewObject {
            table: change.table.id,
            partition: write.name.clone(),
            name: name.clone(),
            staged: write.shared.get(name).map_or_else(
                || Location::local(self.relative(&write.directory.join(name))),
                |sent| sent.location.clone(),
            ),
            xxh3: xxh3.expect("whatever is bound for S3 has been hashed"),
            upload: self.uploads.get(&write.target.join(name)).cloned(),
        };
        let new = write.staged().map(new).collect();
        let exits = self.add_objects(&change.table, write.target.clone(), old, new);
        others.iter().for_each(|path| self.note_stray(edits, &write.target, path, &exits));
        Ok(exits)
    }

    /// One name can be both an object and a directory, and only what the listing called a stray goes.
    pub(super) fn set_objects_aside(
        &mut self,
        change: &TableChange,
        stray: &Location,
    ) -> Result<(Exits, Vec<String>)> {
        let is_directory = change.before.has_stray_directory(stray);
        let mut old = if is_directory { objects_below(stray)? } else { Inventory::new() };
        if !is_directory || change.before.has_stray_file(stray) {
            let own = s3::find(stray)?.map(|stamp| expected(stamp, Fate::SetAside));
            old.extend(own.map(|own| (stray.name().to_owned(), own)));
        }
        let (directory, paths) =
            (stray.parent().unwrap_or(stray.clone()), old.keys().cloned().collect());
        Ok((self.add_objects(&change.table, directory, old, Vec::new()), paths))
    }

    pub(super) fn add_objects(
        &mut self,
        table: &Table,
        target: Location,
        old: Inventory,
        new: Vec<NewObject>,
    ) -> Exits {
        let exits = self.remote_exits(table, &target);
        old.iter().for_each(|(path, old)| self.copy_later(&target, path, old, &exits));
        self.steps.push(Step::Objects(Objects { target, kept: exits.kept.clone(), old, new }));
        exits
    }

    fn remote_exits(&self, table: &Table, directory: &Location) -> Exits {
        let (home, below) = directory
            .relative_to(&table.location)
            .map_or((directory, ""), |below| (&table.location, below));
        let piles = [TRASH_IN_S3, KEPT_IN_S3].map(|name| home.join(name).join(&self.staging.id));
        self.exits(table, piles, below)
    }
}

fn expected(stamp: Stamp, fate: Fate) -> Expected {
    Expected { stamp, xxh3: None, fate }
}

/// The objects of a stray directory, by their paths from its parent.
fn objects_below(directory: &Location) -> Result<Inventory> {
    let stray =
        |(path, stamp)| (format!("{}/{path}", directory.name()), expected(stamp, Fate::SetAside));
    Ok(s3::list_below(directory)?.into_iter().map(stray).collect())
}

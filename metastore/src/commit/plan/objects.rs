//! Plans the part of a change that lies in S3.

use skep_layout::file_name::is_hidden;
use skep_storage::{Entry, EntryKind, Location, Stamp, s3};

use super::Plan;
use crate::commit::Step;
use crate::commit::inventory::{Expected, Fate, Inventory, is_sidecar};
use crate::commit::objects::{NewObject, Objects};
use crate::{Action, Change, Error, PartitionWrite, Result, StagedFile, Table, TableChange};

/// Sending a file this small takes no longer than completing an upload.
const SENT_AFTER_COMMIT: u64 = 1 << 20;

impl Plan<'_> {
    /// The slow part of a commit to S3, done before anyone is shut out.
    pub fn upload_staged_files(&mut self, change: &Change) -> Result<()> {
        let mut large = Vec::new();
        let writes = change.tables.iter().flat_map(|table| &table.writes);
        for write in writes.filter(|write| write.target.is_remote()) {
            for file in &write.files {
                let staged = Location::local(write.directory.join(&file.name));
                let size = staged.stamp()?.size;
                large.extend(
                    (size > SENT_AFTER_COMMIT)
                        .then(|| (staged, write.target.join(&file.name), size)),
                );
            }
        }
        if large.is_empty() {
            return Ok(());
        }
        let (warehouse, id) = (self.warehouse, &self.staging.id);
        let resources = warehouse.resources.for_requests();
        let progress =
            resources.progress("uploading", Some(large.iter().map(|(.., size)| size).sum()));
        let uploads = resources.run_units(large, |(staged, target, size)| {
            let upload = warehouse
                .begin_upload(id, target.clone())?
                .send(&staged.open(None)?, &resources)?;
            progress.advance(0, size);
            Result::<_>::Ok((target, upload))
        })?;
        self.uploads.extend(uploads);
        Ok(())
    }

    pub(super) fn lock_objects(&self, change: &TableChange) -> Result<()> {
        let table = &change.before.table;
        let deletes = table.owns_files()
            && (change.action == Action::Drop || !change.drop_partitions.is_empty());
        let lock = |directory| self.warehouse.lock_remote(&self.staging.id, directory);
        if !table.location.is_remote() {
            change
                .writes
                .iter()
                .map(|write| &write.target)
                .filter(|target| target.is_remote())
                .try_for_each(lock)
        } else if deletes || !change.writes.is_empty() || !change.set_aside.is_empty() {
            lock(&table.location)
        } else {
            Ok(())
        }
    }

    /// `listed` is what the partition's directory holds now.
    pub(super) fn replace_objects(
        &mut self,
        change: &TableChange,
        write: &PartitionWrite,
        listed: &[Entry],
    ) -> Result<()> {
        let mut old = Inventory::new();
        for Entry { name, kind, stamp } in
            listed.iter().filter(|entry| !write.keep.contains(&entry.name))
        {
            let location = write.target.join(name);
            if *kind == EntryKind::Directory && !is_hidden(name) {
                self.check_holds_no_table(&write.target)?;
                old.extend(objects_at(&location, Fate::SetAside)?);
            } else if *kind == EntryKind::File && (!is_hidden(name) || is_sidecar(name)) {
                let fate = if change.set_aside.contains(&location) {
                    Fate::SetAside
                } else {
                    Fate::Replaced
                };
                old.insert(name.clone(), expected(*stamp, fate));
            }
        }
        let new = |StagedFile { name, xxh3, .. }: &StagedFile| NewObject {
            table: change.table.id,
            partition: write.name.clone(),
            name: name.clone(),
            staged: self.relative(&write.directory.join(name)),
            xxh3: *xxh3,
            upload: self.uploads.get(&write.target.join(name)).cloned(),
        };
        let new = write.files.iter().map(new).collect();
        self.add_objects(&change.table, write.target.clone(), old, new)
    }

    /// Deletes what Hadoop's readers would see below the directory.
    pub(super) fn delete_objects(&mut self, table: &Table, directory: &Location) -> Result<()> {
        let is_data = |path: &str| path.split('/').all(|name| !is_hidden(name) || is_sidecar(name));
        let found = s3::list_below(directory)?.into_iter().filter(|(path, _)| is_data(path));
        let old = found.map(|(path, stamp)| (path, expected(stamp, Fate::Replaced))).collect();
        self.add_objects(table, directory.clone(), old, Vec::new())
    }

    pub(super) fn set_objects_aside(&mut self, table: &Table, location: &Location) -> Result<()> {
        let Some(directory) = location.parent() else { return Ok(()) };
        self.add_objects(table, directory, objects_at(location, Fate::SetAside)?, Vec::new())
    }

    fn add_objects(
        &mut self,
        table: &Table,
        target: Location,
        old: Inventory,
        new: Vec<NewObject>,
    ) -> Result<()> {
        let is_stuck =
            |old: &Expected| old.fate == Fate::SetAside && old.stamp.size > s3::LARGEST_COPY;
        if let Some((path, _)) = old.iter().find(|(_, old)| is_stuck(old)) {
            return Err(Error::TooLargeToMove(target.join(path).to_string()));
        }
        let (home, below) = target
            .relative_to(&table.location)
            .map_or((&target, ""), |below| (&table.location, below));
        let kept = home.join("_skep-kept").join(&self.staging.id).join(below);
        self.steps.push(Step::Objects(Objects { target, kept, old, new }));
        Ok(())
    }
}

fn expected(stamp: Stamp, fate: Fate) -> Expected {
    Expected { stamp, xxh3: None, fate }
}

/// The object at a location and all below it, by their paths from its parent.
fn objects_at(location: &Location, fate: Fate) -> Result<Inventory> {
    let name = location.name();
    let own = s3::find(location)?.map(|stamp| (name.to_owned(), stamp));
    let below = s3::list_below(location)?
        .into_iter()
        .map(|(path, stamp)| (format!("{name}/{path}"), stamp));
    Ok(own.into_iter().chain(below).map(|(path, stamp)| (path, expected(stamp, fate))).collect())
}

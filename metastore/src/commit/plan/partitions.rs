//! Plans what happens to a table's partitions.

use std::collections::{BTreeMap, HashSet};

use skep_layout::file_name::is_hidden;
use skep_layout::partition::parse_partition_name;
use skep_storage::{Entry, EntryKind, Location};

use super::removal::is_within;
use super::{Edits, Plan};
use crate::disk::Access;
use crate::history::{Content, Displaced, PartitionImage, Restoration};
use crate::listing::{Tree, entries};
use crate::store::{Declaration, FileRecords, OwnLayout, from_portable, portable};
use crate::transaction::spell;
use crate::{
    Error, ListedFile, NewPartition, Partition, PartitionWrite, Problem, Result, Table,
    TableChange, disk,
};

/// The table as it is now, and its records as they will be.
pub(super) struct Partitions<'a> {
    pub change: &'a TableChange,
    pub tree: Tree,
    pub edits: Edits,
}

impl<'a> Partitions<'a> {
    pub fn new(change: &'a TableChange, tree: Tree) -> Self {
        Self { change, tree, edits: Edits::default() }
    }

    /// Counts the partition among those that the commit changes, and gives its before-image.
    pub fn touch(&mut self, name: &str) -> &mut PartitionImage {
        let declaration = self.tree.declarations.get(name).cloned().unwrap_or_default();
        let image = self.edits.image.partitions.entry(name.to_owned());
        image.or_insert(PartitionImage { declaration, ..PartitionImage::default() })
    }

    /// Whether a partition with no files is one all the same.
    pub fn is_listed(&self, name: &str, directory: &Location) -> bool {
        name.is_empty()
            || directory.local_path().is_some_and(|path| path.is_dir())
            || self.tree.declarations.get(name).is_some_and(|said| said.added)
    }

    fn declaration(&mut self, name: &str) -> &mut Declaration {
        let stored = || self.tree.declarations.get(name).cloned().unwrap_or_default();
        self.edits.declarations.entry(name.to_owned()).or_insert_with(stored)
    }

    fn record_files(&mut self, partition: &Partition) {
        let records = FileRecords::of(&self.change.table.spec, partition);
        self.edits.files.insert(partition.name.clone(), Some(records));
        self.count_written(partition);
    }

    fn count_written(&mut self, partition: &Partition) {
        let table = &self.change.table;
        let written = partition.files.iter().filter_map(|file| file.written);
        let written_rows = written.map(|written| written.rows).reduce(|a, b| a + b);
        self.declaration(&partition.name).written_rows =
            written_rows.filter(|_| table.owns_files());
    }

    /// `ALTER TABLE … CLUSTERED BY` describes new partitions only.
    fn keep_old_layouts(&mut self) {
        let (old, new) = (&self.change.before.table.spec, &self.change.table.spec);
        for name in self.tree.partitions.iter().map(|found| found.name.clone()).collect::<Vec<_>>()
        {
            let declaration = self.declaration(&name);
            let own = declaration.layout.as_ref().map_or(&old.bucketing, |own| &own.bucketing);
            declaration.layout = OwnLayout::unless_usual(own, new);
        }
    }

    /// A partition that was placed within its table's directory moves with it.
    fn follow_move(&mut self, root: &Location) -> Result<()> {
        let (from, to) = (&self.change.before.table.location, &self.change.table.location);
        for (name, said) in self.tree.declarations.clone() {
            if let Some(location) = said.location
                && let Some(path) = from_portable(root, &location)?.relative_to(from)
            {
                self.declaration(&name).location = Some(portable(root, &to.join(path)));
            }
        }
        Ok(())
    }

    /// What was known of the old directory says nothing of the new one.
    fn leave_behind(&mut self, recorded: impl IntoIterator<Item = String>) {
        for name in
            recorded.into_iter().chain(self.tree.declarations.keys().cloned().collect::<Vec<_>>())
        {
            if self.touch(&name).declaration.location.is_none() {
                self.forget(&name, Declaration::default());
            }
        }
    }

    /// Forgets what skep wrote in the files that have changed or gone.
    fn accept(&mut self, name: &str) {
        self.touch(name);
        let Some(mut partition) = self.change.before.partition_named(name).cloned() else {
            return self.forget(name, Declaration::default());
        };
        partition.files.iter_mut().filter(|file| file.changed).for_each(|file| file.written = None);
        partition.files.retain(|file| !self.change.set_aside.contains(&file.location));
        self.record_files(&partition);
    }

    /// Gives back the declarations of an undone commit's time, and with them the losses and
    /// changes that it had made final.
    fn restore(
        &mut self,
        restoration: &Restoration,
        occupied: &std::collections::BTreeSet<String>,
    ) {
        let vacated: HashSet<_> = restoration.vacate.iter().map(|(name, _)| name).collect();
        for (name, (declaration, then)) in &restoration.partitions {
            self.touch(name);
            let emptied = self.change.table.location.is_remote()
                && vacated.contains(name)
                && !occupied.contains(name);
            *self.declaration(name) =
                Declaration { emptied: emptied || declaration.emptied, ..declaration.clone() };
            let Some(Some(now)) = self.edits.files.get_mut(name) else {
                self.edits.files.insert(name.clone(), then.clone());
                continue;
            };
            for (file, record) in then.iter().flat_map(|records| &records.files) {
                if record.written.is_some() {
                    let own = now.files.entry(file.clone()).or_insert_with(|| record.clone());
                    own.written = record.written;
                }
            }
        }
    }

    fn forget(&mut self, name: &str, declaration: Declaration) {
        *self.declaration(name) = declaration;
        self.edits.files.insert(name.to_owned(), None);
    }
}

impl Plan<'_> {
    pub(super) fn add_partitions(&mut self, change: &TableChange) -> Result<Edits> {
        let table = &change.table;
        let keeps_layouts =
            change.before.table.spec.bucketing != table.spec.bucketing && !change.redeclares();
        let moves = table.owns_files()
            && change.before.table.location != table.location
            && !change.relocates();
        let needs_listing = keeps_layouts
            || moves
            || change.relocates()
            || !(change.writes.is_empty() && change.add_partitions.is_empty())
            || !(change.drop_partitions.is_empty() && change.accept.is_empty())
            || !change.set_aside.is_empty()
            || change.restored_partitions().next().is_some();
        let tree = if needs_listing {
            self.warehouse.tree(&change.before.table)?
        } else {
            Tree::default()
        };
        let mut partitions = Partitions::new(change, tree);

        if keeps_layouts {
            partitions.keep_old_layouts();
        }
        if moves {
            partitions.follow_move(&self.warehouse.location())?;
        }
        // The next `metadata.json` of an Iceberg table lists most of the same files.
        if change.relocates()
            && change.restoration.is_none()
            && !change.table.spec.format.is_lakehouse()
        {
            partitions.leave_behind(
                self.warehouse.store.read(|rows| rows.recorded_partitions(table.id))?,
            );
        }
        change.accept.iter().for_each(|name| partitions.accept(name));
        self.set_strays_aside(&mut partitions)?;
        self.drop_partitions(&mut partitions)?;
        for new in &change.add_partitions {
            self.add_partition(&mut partitions, new)?;
        }
        let list = |write: &PartitionWrite| entries(&write.target).map(Option::unwrap_or_default);
        let (remote, local): (Vec<_>, Vec<_>) =
            change.writes.iter().partition(|write| write.target.is_remote());
        for write in local {
            self.write_partition(&mut partitions, write, &list(write)?)?;
        }
        let listings =
            self.warehouse.resources.for_requests().run_units(remote.iter().copied(), list)?;
        for (write, listed) in remote.into_iter().zip(listings) {
            self.write_partition(&mut partitions, write, &listed)?;
        }
        if let Some(restoration) = &change.restoration {
            let occupied = self.remove_own_files(&mut partitions, restoration.vacate.clone())?;
            partitions.restore(restoration, &occupied);
        }
        Ok(partitions.edits)
    }

    /// Those in a partition that is written go with its swap.
    fn set_strays_aside(&mut self, partitions: &mut Partitions) -> Result<()> {
        let change = partitions.change;
        let swapped: HashSet<_> = change.writes.iter().map(|write| &write.target).collect();
        let by_directory: BTreeMap<_, _> =
            change.before.partitions.iter().map(|old| (&old.location, old)).collect();
        for stray in &change.set_aside {
            let directory = stray.parent().unwrap_or(stray.clone());
            if swapped.contains(&directory) {
                continue;
            }
            let (exits, paths) = self.set_aside(change, stray)?;
            match by_directory.get(&directory).filter(|old| old.file(stray.name()).is_some()) {
                Some(old) if partitions.touch(&old.name).content.is_some() => {}
                Some(old) => {
                    let (leaving, files): (Vec<_>, Vec<_>) =
                        old.files.iter().partition(|file| self.strays.contains(&file.location));
                    let new =
                        Partition { files: files.into_iter().cloned().collect(), ..(*old).clone() };
                    let mut content =
                        self.content(Some(old), &leaving, &new, &mut partitions.edits);
                    self.note_exits(&mut partitions.edits, &mut content, &exits);
                    partitions.touch(&old.name).content = Some(content);
                    if !change.table.owns_files() && old.lost.is_empty() {
                        partitions.record_files(&new);
                    }
                }
                None => {
                    let edits = &mut partitions.edits;
                    paths.iter().for_each(|path| self.note_stray(edits, &directory, path, &exits));
                }
            }
        }
        Ok(())
    }

    /// The before-image of a partition that `leaving` leave.
    fn content(
        &self,
        old: Option<&Partition>,
        leaving: &[&ListedFile],
        new: &Partition,
        edits: &mut Edits,
    ) -> Content {
        edits.removed.push(leaving.iter().map(|file| file.rows()).collect());
        let displace = |file: &&ListedFile| Displaced {
            name: file.name.clone(),
            stamp: file.stamp,
            is_kept: self.strays.contains(&file.location),
        };
        let stays = |file: &&ListedFile| {
            leaving.binary_search_by(|gone| gone.name.cmp(&file.name)).is_err()
        };
        let stayed = old.iter().flat_map(|old| &old.files).filter(stays);
        Content {
            existed: old.is_some(),
            bucketing: old.and_then(|old| old.bucketing.clone()),
            access: new.location.local_path().and_then(Access::of_path),
            stayed: Some(stayed.map(|file| (file.name.clone(), file.identity)).collect()),
            // A subdirectory leaves and comes back whole, as a stray.
            displaced: leaving
                .iter()
                .filter(|file| !file.is_in_subdirectory())
                .map(displace)
                .collect(),
            left: Some(new.digest()),
            ..Content::default()
        }
    }

    /// A partition that is left with any file is hidden.
    fn drop_partitions(&mut self, partitions: &mut Partitions) -> Result<()> {
        let (change, root) = (partitions.change, self.warehouse.location());
        let (table, mut doomed) = (&change.table, Vec::new());
        for name in &change.drop_partitions {
            let values = parse_partition_name(&table.spec.partition_columns, name)?;
            let is_listed =
                partitions.tree.spellings_of(&values).iter().any(|found| found.name == *name);
            let has_gone = |(_, problem): &(_, Problem)| matches!(problem, Problem::MissingPartition { name: gone, .. } if gone == name);
            let has_gone = partitions.tree.problems.iter().any(has_gone);
            let said = &partitions.touch(name).declaration;
            if !is_listed && !has_gone && said.written_rows.is_none() {
                return Err(Error::NoSuchPartition {
                    table: table.name.clone(),
                    partition: name.clone(),
                });
            }
            let elsewhere =
                said.location.as_ref().map(|place| from_portable(&root, place)).transpose()?;
            let directory = elsewhere.unwrap_or(table.location.join(name));
            if table.owns_files() && is_within(&directory, table) {
                doomed.push((name.clone(), directory));
            }
            partitions.forget(name, Declaration { dropped: true, ..Declaration::default() });
        }
        let usual =
            doomed.iter().filter(|(name, directory)| *directory == table.location.join(name));
        let usual: Vec<_> = usual.map(|(name, _)| name.clone()).collect();
        let occupied = self.remove_own_files(partitions, doomed)?;
        for name in usual.iter().filter(|name| !occupied.contains(*name)) {
            let emptied = table.location.is_remote();
            *partitions.declaration(name) = Declaration { emptied, ..Declaration::default() };
        }
        Ok(())
    }

    fn add_partition(&mut self, partitions: &mut Partitions, new: &NewPartition) -> Result<()> {
        let table = &partitions.change.table;
        let tree = &partitions.tree;
        let dropped = tree.dropped.iter().filter(|dropped| dropped.values == new.values);
        let known =
            tree.spellings_of(&new.values).iter().chain(dropped).next().map(|it| it.name.clone());
        let name =
            known.clone().map_or_else(|| spell(&table.spec.partition_columns, &new.values), Ok)?;
        let usual = table.location.join(&name);
        let elsewhere = new.location.as_ref().filter(|location| **location != usual);
        if let Some(location) = elsewhere {
            self.check_partition_location(table, location)?;
        }
        self.make_directory(table, elsewhere.unwrap_or(&usual))?;
        // An undo removes the directory that is made here, and whatever skep has put in it.
        let makes_directory = known.is_none() && elsewhere.is_none() && table.owns_files();
        partitions.touch(&name).content = makes_directory.then(Content::default);

        let location = elsewhere.map(|location| portable(&self.warehouse.location(), location));
        if partitions.declaration(&name).location != location {
            partitions.forget(&name, Declaration { location, ..Declaration::default() });
        }
        let declaration = partitions.declaration(&name);
        (declaration.added, declaration.dropped, declaration.emptied) = (true, false, false);
        declaration.layout = OwnLayout::unless_usual(&new.bucketing, &table.spec);
        Ok(())
    }

    /// Overwriting a partition that holds its whole table would take all the others away.
    fn check_partition_location(&self, table: &Table, location: &Location) -> Result<()> {
        if table.location.relative_to(location).is_some() {
            let other = format!("the whole of table {}", table.name);
            return Err(Error::Overlap { location: location.to_string(), other });
        }
        match location.local_path() {
            Some(path) if path.is_file() => Err(Error::NotADirectory(location.to_string())),
            _ => Ok(()),
        }
    }

    fn write_partition(
        &mut self,
        partitions: &mut Partitions,
        write: &PartitionWrite,
        listed: &[Entry],
    ) -> Result<()> {
        let change = partitions.change;
        let changed = |difference| Error::ChangedMeanwhile {
            directory: write.target.to_string(),
            difference,
        };
        let spellings = partitions.tree.spellings_of(&write.values);
        if let Some(other) = spellings.iter().find(|found| found.location != write.target)
            && change.restoration.is_none()
        {
            return Err(changed(format!("the partition is now at {}", other.location)));
        }
        let old = change.before.partition(&write.values);
        if let Some(difference) = difference_from(old, listed) {
            return Err(changed(difference));
        }
        let new = write.outcome(old)?;
        let edits = &mut partitions.edits;
        let exits = match write.target.local_path() {
            Some(target) => self.swap(change, write, &disk::resolve(target)?, old, &new, edits)?,
            None => self.replace_objects(change, write, listed, edits)?,
        };
        let leaving = old.map(|old| write.leaving(old)).unwrap_or_default();
        let mut content = self.content(old, &leaving, &new, edits);
        self.note_exits(edits, &mut content, &exits);
        edits.added.push(write.staged().map(|(name, _)| new.file(name)?.rows()).collect());
        let image = partitions.touch(&write.name);
        content.existed &= !image.declaration.dropped;
        image.content = Some(content);

        if change.restoration.is_some() {
            partitions.record_files(&new);
        } else {
            partitions.edits.files.remove(&write.name);
            partitions.count_written(&new);
        }
        let declaration = partitions.declaration(&write.name);
        (declaration.dropped, declaration.emptied) = (false, false);
        declaration.added |= new.files.is_empty() && !write.values.is_empty();
        declaration.layout = OwnLayout::unless_usual(&write.bucketing, &change.table.spec);
        Ok(())
    }
}

/// How the directory's files differ from those that the writer saw, if they do.
fn difference_from(seen: Option<&Partition>, listed: &[Entry]) -> Option<String> {
    let is_data = |entry: &&Entry| entry.kind == EntryKind::File && !is_hidden(&entry.name);
    let entries: Vec<_> = listed.iter().filter(is_data).collect();
    for entry in &entries {
        match seen.and_then(|partition| partition.file(&entry.name)) {
            None => return Some(format!("{} is new", entry.name)),
            Some(file) if file.stamp != entry.stamp => {
                return Some(format!("{} has changed", entry.name));
            }
            Some(_) => {}
        }
    }
    let mut files = seen
        .iter()
        .flat_map(|partition| &partition.files)
        .filter(|file| !file.is_in_subdirectory());
    let gone =
        files.find(|file| entries.binary_search_by(|entry| entry.name.cmp(&file.name)).is_err());
    gone.map(|file| format!("{} has gone", file.name))
}

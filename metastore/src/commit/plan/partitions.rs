//! Plans what happens to a table's partitions.

use std::collections::HashMap;

use skep_layout::file_name::is_hidden;
use skep_layout::partition::parse_partition_name;
use skep_storage::{Entry, EntryKind, Location};

use super::{Edits, Plan};
use crate::listing::{Tree, entries};
use crate::store::{Declaration, FileRecords, OwnLayout, from_portable, portable};
use crate::transaction::spell;
use crate::{Error, NewPartition, Partition, PartitionWrite, Result, Table, TableChange, disk};

/// The table as it is now, and its records as they will be.
struct Partitions<'a> {
    change: &'a TableChange,
    tree: Tree,
    edits: Edits,
}

impl Partitions<'_> {
    fn declaration(&mut self, name: &str) -> &mut Declaration {
        let stored = || self.tree.declarations.get(name).cloned().unwrap_or_default();
        self.edits.declarations.entry(name.to_owned()).or_insert_with(stored)
    }

    fn record_files(&mut self, partition: &Partition) {
        let table = &self.change.table;
        let mut records = FileRecords::new(&table.spec, partition);
        partition.files.iter().for_each(|file| records.insert(file));
        self.edits.files.insert(partition.name.clone(), Some(records));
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

    /// Forgets what skep wrote in the files that have changed or gone.
    fn accept(&mut self, name: &str) {
        let Some(mut partition) = self.change.before.partition_named(name).cloned() else {
            return self.forget(name, Declaration::default());
        };
        partition.files.iter_mut().filter(|file| file.changed).for_each(|file| file.written = None);
        partition.files.retain(|file| !self.change.set_aside.contains(&file.location));
        self.record_files(&partition);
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
        let moves = table.owns_files() && change.before.table.location != table.location;
        let needs_listing = keeps_layouts
            || moves
            || !(change.writes.is_empty() && change.add_partitions.is_empty())
            || !(change.drop_partitions.is_empty() && change.accept.is_empty());
        let tree = if needs_listing {
            self.warehouse.tree(&change.before.table)?
        } else {
            Tree::default()
        };
        let mut partitions = Partitions { change, tree, edits: Edits::default() };

        if keeps_layouts {
            partitions.keep_old_layouts();
        }
        if moves {
            partitions.follow_move(&self.warehouse.location())?;
        }
        change.accept.iter().for_each(|name| partitions.accept(name));
        let swapped = names_by_target(&change.writes)?;
        for location in &change.set_aside {
            if !location.parent().is_some_and(|parent| swapped.contains_key(&parent)) {
                self.set_aside(table, location)?;
            }
        }
        for name in &change.drop_partitions {
            self.drop_partition(&mut partitions, name)?;
        }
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
        Ok(partitions.edits)
    }

    fn drop_partition(&mut self, partitions: &mut Partitions, name: &str) -> Result<()> {
        let table = &partitions.change.table;
        let values = parse_partition_name(&table.spec.partition_columns, name)?;
        let is_listed =
            partitions.tree.spellings_of(&values).iter().any(|found| found.name == name);
        let declaration = partitions.declaration(name);
        if !is_listed && declaration.written_rows.is_none() {
            return Err(Error::NoSuchPartition {
                table: table.name.clone(),
                partition: name.to_owned(),
            });
        }
        let is_ours = table.owns_files() && declaration.location.is_none();
        if is_ours {
            self.remove(table, &table.location.join(name), name)?;
        }
        let emptied = is_ours && table.location.is_remote();
        partitions
            .forget(name, Declaration { dropped: !is_ours, emptied, ..Declaration::default() });
        Ok(())
    }

    fn add_partition(&mut self, partitions: &mut Partitions, new: &NewPartition) -> Result<()> {
        let table = &partitions.change.table;
        let tree = &partitions.tree;
        let dropped = tree.dropped.iter().filter(|dropped| dropped.values == new.values);
        let name = match tree.spellings_of(&new.values).iter().chain(dropped).next() {
            Some(found) => found.name.clone(),
            None => spell(&table.spec.partition_columns, &new.values)?,
        };
        let usual = table.location.join(&name);
        let elsewhere = new.location.as_ref().filter(|location| **location != usual);
        if let Some(location) = elsewhere {
            self.check_partition_location(table, location)?;
        }
        self.make_directory(table, elsewhere.unwrap_or(&usual))?;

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
        if let Some(other) = spellings.iter().find(|found| found.location != write.target) {
            return Err(changed(format!("the partition is now at {}", other.location)));
        }
        let old = change.before.partition(&write.values);
        if let Some(difference) = difference_from(old, listed) {
            return Err(changed(difference));
        }
        let new = write.outcome(old)?;
        match write.target.local_path() {
            Some(target) => self.swap(change, write, &disk::resolve(target)?, old, &new)?,
            None => self.replace_objects(change, write, listed)?,
        }

        partitions.record_files(&new);
        let declaration = partitions.declaration(&write.name);
        (declaration.dropped, declaration.emptied) = (false, false);
        declaration.added |= new.files.is_empty() && !write.values.is_empty();
        declaration.layout = OwnLayout::unless_usual(&write.bucketing, &change.table.spec);
        Ok(())
    }
}

/// Two partitions may be read from one directory, but a second swap would undo the first.
fn names_by_target(writes: &[PartitionWrite]) -> Result<HashMap<&Location, &str>> {
    let mut names = HashMap::new();
    for PartitionWrite { name, target, .. } in writes {
        if let Some(first) = names.insert(target, name.as_str()) {
            let location = format!("partition {name} at {target}");
            return Err(Error::Overlap { location, other: format!("partition {first}") });
        }
    }
    Ok(names)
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
    let mut files = seen.iter().flat_map(|partition| &partition.files);
    let gone =
        files.find(|file| entries.binary_search_by(|entry| entry.name.cmp(&file.name)).is_err());
    gone.map(|file| format!("{} has gone", file.name))
}

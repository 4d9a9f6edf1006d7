//! Plans a drop, which takes the files that skep wrote and leaves all others where they are.

use std::collections::BTreeSet;

use skep_layout::file_name::is_hidden;
use skep_storage::{EntryKind, Location, Stamp};

use super::partitions::Partitions;
use super::{Edits, Plan};
use crate::commit::Step;
use crate::commit::inventory::{self, Expected, Fate, Inventory};
use crate::disk::Access;
use crate::history::{Content, Displaced, RowCount};
use crate::listing::{Tree, entries};
use crate::ownership::{Intent, Ownership, is_as_written};
use crate::store::{FileRecords, from_portable};
use crate::{Result, Table, TableChange, Warehouse, disk};

/// One directory of a drop, sorted out.
pub(super) struct Removal {
    name: String,
    directory: Location,
    records: Option<FileRecords>,
    own: Inventory,
    /// Something stays that keeps the directory in the table's listing.
    has_others: bool,
}

impl Plan<'_> {
    pub(super) fn drop_table(&mut self, change: &TableChange) -> Result<Edits> {
        let (table, root) = (&change.before.table, self.warehouse.location());
        let (declarations, recorded) = self
            .warehouse
            .store
            .read(|rows| Ok((rows.declarations(table.id)?, rows.recorded_partitions(table.id)?)))?;
        let names: BTreeSet<String> = declarations.keys().cloned().chain(recorded).collect();
        let mut partitions = Partitions::new(change, Tree { declarations, ..Tree::default() });
        let mut doomed =
            change.restoration.as_ref().map(|it| it.vacate.clone()).unwrap_or_default();
        for name in names {
            let said = &partitions.touch(&name).declaration;
            let directory = match &said.location {
                Some(location) => from_portable(&root, location)?,
                None => table.location.join(&name),
            };
            if table.owns_files() && !said.dropped && is_within(&directory, table) {
                doomed.push((name, directory));
            }
        }
        let path = table.location.local_path();
        partitions.edits.image.access = path.and_then(Access::of_path);
        self.remove_own_files(&mut partitions, doomed)?;
        if table.owns_files() {
            self.prune(table, &table.location)?;
        }
        self.steps.push(Step::Discard(self.relative(&self.warehouse.side_directory(table.id))));
        Ok(partitions.edits)
    }

    /// Gives the names of the partitions in which something else stays.
    pub(super) fn remove_own_files(
        &mut self,
        partitions: &mut Partitions,
        doomed: Vec<(String, Location)>,
    ) -> Result<BTreeSet<String>> {
        let (warehouse, table) = (self.warehouse, &partitions.change.before.table);
        let sort_out = |(name, directory)| Removal::new(warehouse, table, name, directory);
        let mut occupied = BTreeSet::new();
        for removal in warehouse.resources.for_requests().run_units(doomed, sort_out)? {
            // An index table's partition is made again under the same name, so it leaves nothing.
            if removal.has_others && !table.is_index() {
                occupied.insert(removal.name.clone());
            }
            self.remove(partitions, removal)?;
        }
        partitions.edits.leftovers = occupied.first().map(|name| table.location.join(name));
        Ok(occupied)
    }

    fn remove(&mut self, partitions: &mut Partitions, removal: Removal) -> Result<()> {
        let Removal { name, directory, records, own, has_others } = removal;
        let table = &partitions.change.before.table;
        let takes_all =
            !has_others || (table.is_index() && Ownership::link_to(table, &directory).is_none());
        let layout = partitions.tree.declarations.get(&name).and_then(|said| said.layout.clone());
        let mut content = Content {
            existed: !own.is_empty() || has_others || partitions.is_listed(&name, &directory),
            bucketing: layout.map_or(table.spec.bucketing.clone(), |own| own.bucketing),
            access: directory.local_path().and_then(Access::of_path),
            ..Content::default()
        };
        let rows = |name: &String| Some(records.as_ref()?.files.get(name)?.written?.rows);
        partitions.edits.removed.push(own.keys().map(rows).collect::<RowCount>());
        let displace = |(name, file): (&String, &Expected)| Displaced {
            name: name.clone(),
            stamp: file.stamp,
            is_kept: false,
        };
        content.displaced = own.iter().map(displace).collect();

        if !own.is_empty() || (has_others && takes_all) {
            let intent = match has_others && takes_all {
                true => Intent::Replace {
                    partition: &name,
                    leaving: &[],
                    staying: &[],
                    loses_rows: true,
                },
                false => Intent::Drop { partition: &name },
            };
            self.ownership.permit(table, &directory, intent)?;
            let exits = match directory.local_path() {
                Some(_) => self.take_files(table, &name, &directory, own, takes_all)?,
                None => self.add_objects(table, directory.clone(), own, Vec::new()),
            };
            self.note_exits(&mut partitions.edits, &mut content, &exits);
        }
        if !name.is_empty() || table.owns_files() {
            self.prune(table, &directory)?;
        }
        let image = partitions.touch(&name);
        (image.records, image.content) = (records, Some(content));
        Ok(())
    }

    /// A directory with nothing else in it goes in one rename, so that no reader sees half of it.
    fn take_files(
        &mut self,
        table: &Table,
        name: &str,
        directory: &Location,
        old: Inventory,
        takes_all: bool,
    ) -> Result<super::Exits> {
        let (target, home) =
            (self.warehouse.root().join(self.local(directory)), table.location.local_path());
        let moving = match old.keys().next().filter(|_| !takes_all) {
            Some(first) => target.join(first),
            None => target.clone(),
        };
        disk::check_movable(&moving)?;
        let area = self.staging.area_for(&moving, home)?;
        let exits = self.local_exits(table, &area, name);
        let (target, trash) =
            (self.relative(&target), exits.trash.as_ref().map(|at| self.local(at)));
        self.steps.push(if takes_all {
            let parked = self.staging.slot_in(&area);
            let (parked, kept) = (self.relative(&parked), self.local(&exits.kept));
            Step::Remove { target, parked, kept, old, trash }
        } else {
            Step::Take { directory: target, old, trash }
        });
        Ok(exits)
    }

    /// Removes the directory, and those above it within the table, as far as they are left empty.
    fn prune(&mut self, table: &Table, directory: &Location) -> Result<()> {
        let (Some(path), Some(below)) =
            (directory.local_path(), directory.relative_to(&table.location))
        else {
            return Ok(());
        };
        if Ownership::link_to(table, directory).is_some() {
            return Ok(());
        }
        for above in path.ancestors().take(below.split('/').count()) {
            if !self.ownership.is_in_use(&Location::local(above), Some(table.id))? {
                self.steps.push(Step::Prune(self.relative(above)));
            }
        }
        Ok(())
    }
}

impl Removal {
    fn new(
        warehouse: &Warehouse,
        table: &Table,
        name: String,
        directory: Location,
    ) -> Result<Self> {
        let mut records = warehouse.store.read(|rows| rows.files(table.id, &name))?;
        let mut own = Inventory::new();
        if Ownership::link_to(table, &directory).is_some() {
            return Ok(Self { name, directory, records, own, has_others: true });
        }
        let mut has_others = false;
        for (file, stamp) in contents(&directory)? {
            let record = records.as_mut().and_then(|records| records.files.get_mut(&file));
            match (stamp, record) {
                (Some(stamp), Some(record))
                    if is_as_written(&directory.join(&file), &stamp, record)? =>
                {
                    record.restamp(stamp);
                    let xxh3 = record.written.map(|written| written.xxh3);
                    own.insert(file, Expected { stamp, xxh3, fate: Fate::Replaced });
                }
                _ => has_others = true,
            }
        }
        Ok(Self { name, directory, records, own, has_others })
    }
}

/// Each name in a directory, with a stamp if it is a plain file. In S3 hidden ones are left out, as
/// they keep no partition in being.
fn contents(directory: &Location) -> Result<Vec<(String, Option<Stamp>)>> {
    let Some(path) = directory.local_path() else {
        let visible =
            entries(directory)?.into_iter().flatten().filter(|entry| !is_hidden(&entry.name));
        let plain = |entry: skep_storage::Entry| {
            (entry.name, (entry.kind == EntryKind::File).then_some(entry.stamp))
        };
        return Ok(visible.map(plain).collect());
    };
    if !path.is_dir() {
        return Ok(Vec::new());
    }
    let children = inventory::children(path)?.into_iter();
    Ok(children.map(|(name, found)| (name, found.is_file().then(|| Stamp::of(&found)))).collect())
}

pub(super) fn is_within(directory: &Location, table: &Table) -> bool {
    directory
        .relative_to(&table.location)
        .is_some_and(|path| !path.split('/').any(|name| name == ".."))
}

//! Turns a change into journal steps and new records, and finds whatever would stop them.

mod loads;
mod objects;
mod partitions;
mod removal;
mod swap;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use skep_storage::Location;
use skep_storage::s3::Upload;

use self::objects::ObjectCopy;
use super::definition::Edits;
use super::{Step, inventory};
use crate::history::{Content, Stray};
use crate::ownership::{Intent, Ownership, is_data_file};
use crate::staging::{Area, Staging};
use crate::store::portable;
use crate::{Action, Change, Error, Result, Table, TableChange, Warehouse, disk};

pub(super) struct Plan<'a> {
    warehouse: &'a Warehouse,
    staging: &'a mut Staging,
    change: &'a Change,
    ownership: Ownership<'a>,
    steps: Vec<Step>,
    /// Staged directories that have gained links since they were synced.
    relinked: Vec<PathBuf>,
    /// By their targets.
    uploads: HashMap<Location, Upload>,
    /// The files that leave their partition for `kept/`, and not for the trash.
    strays: HashSet<Location>,
    /// The objects that are still to be copied out of the way, and those that have been.
    copies: Vec<ObjectCopy>,
    copied: HashSet<Location>,
}

/// Where the files go that leave one directory.
pub(super) struct Exits {
    /// `None` if they are deleted at once.
    trash: Option<Location>,
    kept: Location,
    /// The table's part of this commit's trash, and of its `kept/`.
    piles: [Location; 2],
}

impl<'a> Plan<'a> {
    /// Refuses a change that would move what is not its own.
    pub fn new(
        warehouse: &'a Warehouse,
        staging: &'a mut Staging,
        change: &'a Change,
    ) -> Result<Self> {
        let mut ownership = Ownership::new(warehouse, change);
        change.tables.iter().try_for_each(|table| ownership.permit_writes(table))?;
        Ok(Self {
            warehouse,
            staging,
            change,
            ownership,
            steps: Vec::new(),
            relinked: Vec::new(),
            uploads: HashMap::new(),
            strays: strays(warehouse, change)?,
            copies: Vec::new(),
            copied: HashSet::new(),
        })
    }

    /// Needs the table's lock, as it lists the table again.
    pub fn add(&mut self, change: &TableChange) -> Result<Edits> {
        let (before, table) = (&change.before.table, &change.table);
        if table.is_view() {
            return Ok(Edits::default());
        }
        self.lock_objects(change)?;
        match change.action {
            Action::Create if change.restoration.is_some() => self.restore_directory(change)?,
            Action::Create if table.owns_files() && Warehouse::holds_files(&table.location)? => {
                return Err(Error::LocationNotEmpty(table.location.to_string()));
            }
            Action::Create if change.writes.is_empty() => {
                self.make_directory(table, &table.location)?
            }
            Action::Alter if change.relocates() => self.make_directory(table, &table.location)?,
            Action::Alter if before.location != table.location => self.rename(before, table)?,
            Action::Create | Action::Alter | Action::Drop => {}
        }
        let mut edits = match change.action {
            Action::Drop => self.drop_table(change)?,
            _ => self.add_partitions(change)?,
        };
        self.update_loads(change, &mut edits)?;
        if let Some(restoration) = &change.restoration {
            let root = self.warehouse.location();
            for (from, to) in &restoration.put_back {
                self.steps
                    .push(Step::PutBack { from: portable(&root, from), to: portable(&root, to) });
            }
            let discarded = restoration.discard.iter();
            self.steps.extend(discarded.map(|place| Step::Clear(portable(&root, place))));
        }
        Ok(edits)
    }

    pub fn finish(mut self) -> Result<Vec<Step>> {
        if let Some(name) = &self.change.drop_database
            && let Some(directory) = self.warehouse.database(name)?.location.local_path()
            && directory.starts_with(self.warehouse.root())
        {
            self.steps.push(Step::Prune(self.relative(directory)));
        }
        self.copy_objects()?;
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
        if table.owns_files() || path.starts_with(self.warehouse.root()) {
            self.ownership.permit(table, location, Intent::Create)?;
            disk::check_creatable(path)?;
            self.steps.push(Step::MakeDirectory(self.relative(path)));
        } else {
            self.warehouse.resources.notice(format!(
                "{location} does not exist yet; a write makes it, and until then a query fails"
            ));
        }
        Ok(())
    }

    /// A dropped table comes back open to nobody who could not read it before.
    fn restore_directory(&mut self, change: &TableChange) -> Result<()> {
        let access = change.restoration.as_ref().and_then(|restoration| restoration.access);
        let location = &change.table.location;
        if let Some(path) = location.local_path().filter(|path| !path.exists()) {
            self.make_directory(&change.table, location)?;
            self.steps.extend(access.map(|access| Step::SetAccess(self.relative(path), access)));
        }
        Ok(())
    }

    fn rename(&mut self, before: &Table, table: &Table) -> Result<()> {
        let (Some(from), Some(to)) = (before.location.local_path(), table.location.local_path())
        else {
            return Ok(());
        };
        self.ownership.permit(before, &before.location, Intent::Rename)?;
        self.ownership.permit(table, &table.location, Intent::Create)?;
        if to.is_symlink() || !inventory::children(to)?.is_empty() {
            return Err(Error::LocationNotEmpty(table.location.to_string()));
        }
        if disk::resolve(to)?.starts_with(disk::resolve(from)?) {
            let other = format!("the present directory of {}", before.name);
            return Err(Error::Overlap { location: table.location.to_string(), other });
        }
        disk::check_movable(from)?;
        disk::check_movable(to)?;
        self.steps.push(Step::Rename { from: self.relative(from), to: self.relative(to) });
        Ok(())
    }

    /// Moves a stray to `kept/`. Gives the paths that go, from its directory, and where to.
    fn set_aside(
        &mut self,
        change: &TableChange,
        stray: &Location,
    ) -> Result<(Exits, Vec<String>)> {
        let Some(from) = stray.local_path() else { return self.set_objects_aside(change, stray) };
        let (table, directory) = (&change.table, Location::local(disk::parent(from)));
        let below = directory
            .relative_to(&table.location)
            .map_or_else(|| directory.to_string(), str::to_owned);
        disk::check_movable(from)?;
        let area = self.staging.area_for(from, table.location.local_path())?;
        let exits = self.local_exits(table, &area, &below);
        let kept = self.local(&exits.kept.join(stray.name()));
        disk::check_creatable(&self.warehouse.root().join(&kept))?;
        self.steps.push(Step::SetAside { from: self.relative(from), kept });
        Ok((exits, vec![stray.name().to_owned()]))
    }

    /// `below` is the directory's path in its table.
    fn local_exits(&self, table: &Table, area: &Area, below: &str) -> Exits {
        let trash = Location::local(&area.trash).join(&table.id.to_string());
        let kept = Location::local(&area.kept).join(&table.name.database).join(&table.name.table);
        self.exits(table, [trash, kept], below)
    }

    fn exits(&self, table: &Table, piles: [Location; 2], below: &str) -> Exits {
        let [trash, kept] = piles.clone().map(|pile| {
            below.split('/').filter(|name| *name != "..").fold(pile, |path, name| path.join(name))
        });
        let has_trash = !self.change.trash_period(table).is_zero();
        Exits { trash: has_trash.then_some(trash), kept, piles }
    }

    /// Notes where the displaced files of a partition go.
    fn note_exits(&self, edits: &mut Edits, content: &mut Content, exits: &Exits) {
        let has = |is_kept| content.displaced.iter().any(|file| file.is_kept == is_kept);
        let (trash, kept) =
            (exits.trash.as_ref().filter(|_| has(false)), has(true).then_some(&exits.kept));
        edits.trash.extend(trash.map(|_| self.portable(&exits.piles[0])));
        edits.kept.extend(kept.map(|_| self.portable(&exits.piles[1])));
        content.trash = trash.map(|trash| self.portable(trash));
        content.kept = kept.map(|kept| self.portable(kept));
    }

    /// Notes that something which is no data file leaves `directory`, so that an undo puts it back.
    fn note_stray(&self, edits: &mut Edits, directory: &Location, name: &str, exits: &Exits) {
        let is_sidecar = inventory::is_sidecar(name) && !name.contains('/');
        let (home, piles, pile) = match exits.trash.as_ref() {
            Some(trash) if is_sidecar => (trash, &mut edits.trash, &exits.piles[0]),
            None if is_sidecar => return,
            _ => (&exits.kept, &mut edits.kept, &exits.piles[1]),
        };
        piles.insert(self.portable(pile));
        let (was, is) = (self.portable(&directory.join(name)), self.portable(&home.join(name)));
        edits.image.strays.push(Stray { was, is });
    }

    fn relative(&self, path: &Path) -> PathBuf {
        path.strip_prefix(self.warehouse.root()).unwrap_or(path).to_owned()
    }

    /// The path in a step for a location that is known to be local.
    fn local(&self, location: &Location) -> PathBuf {
        self.relative(location.local_path().expect("it was made from a path"))
    }

    fn portable(&self, location: &Location) -> String {
        portable(&self.warehouse.location(), location)
    }
}

/// Looks into the files that skep did not write, before anyone is shut out.
fn strays(warehouse: &Warehouse, change: &Change) -> Result<HashSet<Location>> {
    let (mut strays, mut foreign) = (HashSet::new(), Vec::new());
    for table in &change.tables {
        strays.extend(table.set_aside.iter().cloned());
        for write in &table.writes {
            let Some(old) = table.before.partition(&write.values) else { continue };
            let leaving = write.leaving(old).into_iter().filter(|file| file.known_xxh3().is_none());
            foreign.extend(leaving.map(|file| (&table.before.table.spec, old, file)));
        }
    }
    let found =
        warehouse.resources.for_requests().run_units(foreign, |(spec, partition, file)| {
            Result::<_>::Ok(
                (file.is_in_subdirectory() || !is_data_file(spec, partition, file)?)
                    .then(|| file.location.clone()),
            )
        })?;
    strays.extend(found.into_iter().flatten());
    Ok(strays)
}

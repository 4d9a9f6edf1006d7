//! Turns a commit's before-image into the change that takes the commit back.

mod definition;
mod files;

use std::collections::{BTreeMap, BTreeSet, HashSet};

use skep_layout::TableName;
use skep_storage::Location;

pub(crate) use self::files::RestoredFile;
use super::{Commit, Entry, Image, Operation, RowCount, RowDelta};
use crate::disk::Access;
use crate::loads::Ledger;
use crate::proof::Reading;
use crate::store::{Declaration, FileRecords, from_portable};
use crate::{Action, Database, Error, Result, Table, TableChange, Transaction, Warehouse};

/// A commit that is to be taken back.
#[derive(Debug)]
pub struct Undo {
    entry: Entry,
    image: Image,
    /// The later commits to the table that have not been taken back themselves.
    later: Vec<Entry>,
    root: Location,
    /// The table as it is, unless it is dropped.
    pub current: Option<Table>,
    /// The table as it will be, unless the commit created it.
    pub restored: Option<Table>,
}

/// What only an undo puts into a [`TableChange`].
#[derive(Debug, Default)]
pub(crate) struct Restoration {
    pub undoes: u64,
    pub only_added_rows: bool,
    pub database: Option<Database>,
    pub access: Option<Access>,
    /// The declaration and records that each partition gets back.
    pub partitions: BTreeMap<String, (Declaration, Option<FileRecords>)>,
    /// The partitions that the commit made, from which skep's files go.
    pub vacate: Vec<(String, Location)>,
    /// Strays, by where they are and where they were.
    pub put_back: Vec<(Location, Location)>,
    /// The trash, and files in `kept`, to which the staged files are linked.
    pub discard: Vec<Location>,
    pub loads: Ledger,
    pub load_scope: BTreeSet<String>,
}

impl Warehouse {
    /// The table's latest commit, or the one with this id. Find it again once its turn is taken.
    pub fn find_undo(&self, name: &TableName, id: Option<u64>) -> Result<Undo> {
        let entries = self.entries(Some(name))?;
        let live = self.find_table(name)?.map(|table| table.id);
        let is_wanted = |entry: &&Entry| match id {
            Some(id) => entry.id == id,
            None => live.is_none_or(|live| live == entry.table),
        };
        let missing = || Error::NoSuchCommit { table: name.clone(), id };
        let entry = entries.iter().find(is_wanted).ok_or_else(missing)?.clone();
        let later: Vec<_> = entries
            .into_iter()
            .filter(|other| other.table == entry.table && other.id > entry.id)
            .collect();
        if let Some(undo) = later.iter().find(|other| other.details.undoes == Some(entry.id)) {
            return Err(entry.refusal(format!("commit {} has undone it already", undo.id)));
        }
        let image = self.store.read(|rows| rows.image(entry.id))?.filter(|_| entry.is_undoable());
        let Some(image) = image else {
            return Err(entry.refusal(
                "what it replaced has left the trash, as happens after skep.trash.hours, on PURGE \
                 or `skep gc --all`, and to an append at the table's next commit",
            ));
        };
        let current = self.store.read(|rows| rows.table_by_id(entry.table))?;
        let mut undo = Undo {
            entry,
            image,
            later: standing(later),
            root: self.location(),
            current,
            restored: None,
        };
        undo.restored = self.restored_definition(&undo)?;
        Ok(undo)
    }
}

/// Leaves out each undo together with the commit that it undid. `later` is newest first.
fn standing(later: Vec<Entry>) -> Vec<Entry> {
    let ids: HashSet<u64> = later.iter().map(|entry| entry.id).collect();
    let mut undone = HashSet::new();
    let stands = |entry: &Entry| match entry.details.undoes.filter(|id| ids.contains(id)) {
        _ if undone.contains(&entry.id) => false,
        Some(id) => !undone.insert(id),
        None => true,
    };
    later.into_iter().filter(stands).collect()
}

impl Entry {
    fn refusal(&self, cause: impl Into<String>) -> Error {
        Error::CannotUndo { table: self.name.clone(), id: self.id, cause: cause.into() }
    }
}

impl Undo {
    pub fn commit(&self) -> Commit {
        self.entry.to_commit()
    }

    /// Whether the table returns to exactly a state that it has had.
    pub fn is_latest(&self) -> bool {
        self.later.is_empty()
    }

    /// The names whose turns the undo needs.
    pub fn names(&self) -> Vec<TableName> {
        self.current.iter().chain(&self.restored).map(|table| table.name.clone()).collect()
    }

    /// The index tables that the commit dropped.
    pub fn dropped_indexes(&self) -> Result<Vec<Table>> {
        self.image
            .indexes
            .iter()
            .map(|index| index.to_table(self.entry.table, &self.root))
            .collect()
    }

    /// A place as the commit knew it, wherever its table has moved since.
    fn relocated(&self, portable: &str, table: &Table) -> Result<Location> {
        let place = from_portable(&self.root, portable)?;
        let Some(then) = self.image.before.as_ref().or(self.image.after.as_ref()) else {
            return Ok(place);
        };
        let then = then.to_table(table.id, &self.root)?.location;
        Ok(place.relative_to(&then).map_or_else(|| place.clone(), |path| table.location.join(path)))
    }

    /// The first later commit whose work the undo would take away or misread.
    fn conflict(&self) -> Result<Option<&Entry>> {
        let own = &self.entry.details;
        let table = |definition: &Option<super::Definition>| {
            definition.as_ref().map(|it| it.to_table(self.entry.table, &self.root)).transpose()
        };
        let (before, after) = (table(&self.image.before)?, table(&self.image.after)?);
        let reading = |table: &Option<Table>| table.as_ref().map(|table| Reading::of(&table.spec));
        let touches_all = reading(&before) != reading(&after) || self.image.redeclares_partitions;
        let is_read_otherwise = reading(&before)
            .zip(self.current.as_ref())
            .is_some_and(|(then, now)| !own.partitions.is_empty() && !then.is_prefix_of(&now.spec));
        Ok(self.later.iter().rev().find(|later| {
            let theirs = &later.details;
            touches_all
                || (theirs.redefines && (own.redefines || is_read_otherwise))
                || !own.partitions.is_disjoint(&theirs.partitions)
        }))
    }
}

impl Transaction {
    /// Stages what the commit replaced. Indexes and keys are the caller's to bring in line.
    pub fn undo(&self, undo: &Undo, force: bool) -> Result<TableChange> {
        let warehouse = &self.warehouse;
        warehouse.finish_cleanup(&undo.entry.transaction)?;
        let conflict = undo.conflict()?;
        if let Some(later) = conflict.filter(|_| !force) {
            return Err(undo.entry.refusal(format!(
                "commit {} ({}) has changed the same part of the table since; undo that first, or \
                 give --force to take back its work there too",
                later.id, later.details.operation
            )));
        }
        let mut restoration = Restoration {
            undoes: undo.entry.id,
            only_added_rows: conflict.is_none()
                && undo.entry.details.rows.removed == RowCount::default()
                && undo.restored.is_some(),
            database: warehouse.restored_database(undo)?,
            access: undo.image.access,
            loads: undo.image.loads.clone(),
            load_scope: undo.image.load_scope.clone(),
            ..Restoration::default()
        };
        let (mut change, is_as_left) = self.restore_files(undo, force, &mut restoration)?;
        match (&undo.current, &undo.restored) {
            (_, None) => change.action = Action::Drop,
            (None, Some(_)) => change.action = Action::Create,
            (Some(_), Some(restored)) => change.table = restored.clone(),
        }
        let RowDelta { added, removed } = undo.entry.details.rows;
        change.rows = (conflict.is_none() && is_as_left && change.action == Action::Alter)
            .then_some(RowDelta { added: removed, removed: added });
        change.operation = Some(Operation::Undo);
        change.redeclares_partitions = undo.image.redeclares_partitions;
        change.restoration = Some(restoration);
        Ok(change)
    }
}

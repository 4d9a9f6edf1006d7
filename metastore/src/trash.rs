//! What commits have put aside: the trash, which expires, and `kept/`, which waits for the user.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use skep_layout::TableName;
use skep_storage::{EntryKind, Location, s3};

use crate::commit::inventory::children;
use crate::history::Entry;
use crate::listing::entries;
use crate::ownership::Ownership;
use crate::staging::KEPT_BESIDE;
use crate::store::from_portable;
use crate::{Change, Fact, Result, Snapshot, Subject, Table, Warehouse, disk};

/// In the directory of a table in S3, where Hadoop's readers skip them.
pub(crate) const TRASH_IN_S3: &str = "_skep-trash";
pub(crate) const KEPT_IN_S3: &str = "_skep-kept";
/// The end of the name of a file of rows that a repair dropped.
pub(crate) const DROPPED_ROWS: &str = ".dropped.parquet";
/// A server that is down must not slow every command.
const RETRY_MILLIS: i64 = 3_600_000;

/// The files that one commit put in the trash, or in `kept/`, for one table.
#[derive(Debug, Clone, PartialEq)]
pub struct Pile {
    pub table: TableName,
    pub is_kept: bool,
    /// `None` if this warehouse's history does not tell of it.
    pub commit: Option<u64>,
    pub location: Location,
    pub files: u64,
    pub bytes: u64,
    /// Seconds since 1970. `None` if it stays until it is cleared.
    pub expires: Option<i64>,
    pub is_cleared: bool,
}

impl Warehouse {
    /// Lists what is put aside for one table or for any, and clears what has expired, or all.
    pub fn collect_garbage(&self, name: Option<&TableName>, all: bool) -> Result<Vec<Pile>> {
        let mut entries = match self.entries(name) {
            // A table that was dropped before histories were kept may still have strays.
            Err(missing @ crate::Error::NoSuchTable { .. }) => {
                if self.piles(name, &[])?.is_empty() { return Err(missing) } else { Vec::new() }
            }
            entries => entries?,
        };
        for entry in &entries {
            self.finish_cleanup(&entry.transaction)?;
        }
        entries.retain(|entry| !self.is_at_work(&entry.transaction));
        let mut piles = self.piles(name, &entries)?;
        let now = crate::now_millis();
        let has_files =
            |entry: &Entry| !(entry.details.trash.is_empty() && entry.details.kept.is_empty());
        let is_due = |entry: &&Entry| {
            entry
                .expires
                .is_some_and(|at| at <= now || !entry.has_image || (all && has_files(entry)))
        };
        let due: Vec<_> = entries.iter().filter(is_due).collect();
        let ids: HashSet<u64> = due.iter().map(|entry| entry.id).collect();
        if !due.is_empty() {
            self.store.write(|rows| {
                due.iter().try_for_each(|entry| rows.expire(entry.id, 0).map(drop))
            })?;
        }
        let mut ownership = Ownership::new(self, &Change::default());
        for pile in &mut piles {
            if all || (!pile.is_kept && pile.commit.is_some_and(|id| ids.contains(&id))) {
                pile.is_cleared = self.clear(&pile.location, &mut ownership)?;
                if !pile.is_cleared {
                    self.resources
                        .notice(format!("{} stays, as a table is declared on it", pile.location));
                }
            }
        }
        self.clear_expired(&Change::default());
        piles.retain(|pile| pile.files > 0);
        Ok(piles)
    }

    /// Forgets what was learned from files that have since gone, where it may quote their values.
    pub fn forget_stale_facts(&self, snapshot: &Snapshot) -> Result<()> {
        let is_stale = |fact: &&Fact| {
            let is_there = |name| {
                snapshot.partition_named(name).is_some_and(|partition| fact.describes(partition))
            };
            (fact.subject == Subject::Statistics || !fact.holds)
                && !fact.covers.keys().all(|name| is_there(name))
        };
        self.store.write(|rows| {
            snapshot
                .facts
                .iter()
                .filter(is_stale)
                .try_for_each(|fact| rows.delete_fact(snapshot.table.id, fact))
        })
    }

    /// Rewrites the metastore, whose free pages still hold what was deleted from it.
    pub fn vacuum(&self) -> Result<()> {
        self.store.vacuum()
    }

    /// A failure here harms nothing, and a later command tries again.
    pub(crate) fn clear_expired(&self, change: &Change) {
        let now = crate::now_millis();
        let mut ownership = None;
        for entry in self.store.read(|rows| rows.expired(now)).unwrap_or_default() {
            if self.is_at_work(&entry.transaction) && !entry.details.trash.is_empty() {
                continue;
            }
            let ownership = ownership.get_or_insert_with(|| Ownership::new(self, change));
            if let Err(cause) = self.clear_trash_of(&entry, ownership)
                && change.purge
            {
                let table = &entry.name;
                self.resources.notice(format!(
                    "`skep gc {table}` must clear what is left of its trash: {cause}"
                ));
            }
        }
    }

    fn clear_trash_of(&self, entry: &Entry, ownership: &mut Ownership) -> Result<()> {
        let piles = entry.details.trash.iter().map(|pile| from_portable(&self.location(), pile));
        let piles = piles.collect::<Result<Vec<_>>>()?;
        let is_remote = piles.iter().any(Location::is_remote);
        // No undo may count on files that are about to go.
        if is_remote || (entry.has_image && !piles.is_empty()) {
            let retry = if is_remote { crate::now_millis() + RETRY_MILLIS } else { 0 };
            self.store.write(|rows| rows.expire(entry.id, retry))?;
        }
        for pile in &piles {
            if !self.clear(pile, ownership)? {
                return Ok(());
            }
        }
        self.store.write(|rows| rows.mark_cleared(entry.id))
    }

    /// False if somebody reads from the place, which then stays.
    fn clear(&self, pile: &Location, ownership: &mut Ownership) -> Result<bool> {
        if ownership.is_in_use(pile, None)? {
            return Ok(false);
        }
        self.discard(pile).map(|()| true)
    }

    /// Deletes a place in the trash or in `kept/`, and the directories that were made for it.
    pub(crate) fn discard(&self, place: &Location) -> Result<()> {
        let Some(path) = place.local_path() else { return Ok(s3::delete_tree(place)?) };
        disk::remove_tree(path)?;
        let is_ours = |above: &Path| {
            let is_within = |root: PathBuf| above.starts_with(&root) && above != root;
            is_within(self.trash_root())
                || is_within(self.kept_root())
                || above.iter().any(|name| name.to_string_lossy().starts_with(".skep-"))
        };
        for above in path.ancestors().skip(1).take_while(|above| is_ours(above)) {
            disk::remove_if_empty(above)?;
        }
        Ok(())
    }

    /// Those that the history tells of, and those that only a search finds.
    fn piles(&self, name: Option<&TableName>, entries: &[Entry]) -> Result<Vec<Pile>> {
        let mut piles = BTreeMap::new();
        let mut add =
            |table: &TableName, is_kept: bool, location: Location, entry: Option<&Entry>| {
                let expires = entry.and_then(|entry| entry.expires).filter(|_| !is_kept);
                let pile = Pile {
                    table: table.clone(),
                    is_kept,
                    commit: entry.map(|entry| entry.id),
                    location: location.clone(),
                    files: 0,
                    bytes: 0,
                    expires: expires.map(|millis| millis / 1000),
                    is_cleared: false,
                };
                piles.entry(location).or_insert(pile);
            };
        let mut tables = self.tables(None)?;
        tables.retain(|table| !table.is_view() && name.is_none_or(|name| table.name == *name));
        for entry in entries {
            let trash = entry.details.trash.iter().filter(|_| entry.expires.is_some());
            let kept = entry.details.kept.iter().map(|place| (true, place));
            for (is_kept, place) in trash.map(|place| (false, place)).chain(kept) {
                add(&entry.name, is_kept, from_portable(&self.location(), place)?, Some(entry));
            }
        }
        let names: HashSet<&TableName> =
            entries.iter().map(|entry| &entry.name).chain(name).collect();
        for (table, place) in self.kept_in(&self.kept_root(), "")? {
            if name.is_none() || names.contains(&table) {
                add(&table, true, place, None);
            }
        }
        let written: HashSet<_> = entries
            .iter()
            .filter(|entry| !entry.details.partitions.is_empty())
            .map(|entry| entry.table)
            .collect();
        let may_have_piles =
            |table: &&Table| name.is_some() || table.owns_files() || written.contains(&table.id);
        for table in tables.iter().filter(may_have_piles) {
            for (is_kept, place) in self.piles_beside(table)? {
                add(&table.name, is_kept, place, None);
            }
        }
        let mut piles: Vec<_> = piles.into_values().collect();
        for pile in &mut piles {
            let sizes = sizes_below(&pile.location)?;
            (pile.files, pile.bytes) = (sizes.len() as u64, sizes.iter().sum());
        }
        piles.sort_by_key(|pile| (pile.table.clone(), std::cmp::Reverse(pile.commit)));
        Ok(piles)
    }

    /// Each table's part of the directories in `home` that are named by `prefix` and a transaction.
    fn kept_in(&self, home: &Path, prefix: &str) -> Result<Vec<(TableName, Location)>> {
        let mut found = Vec::new();
        for (directory, _) in children(home)? {
            if directory.strip_prefix(prefix).is_none_or(|id| self.is_at_work(id)) {
                continue;
            }
            let directory = home.join(directory);
            for (first, kind) in children(&directory)? {
                let place = Location::local(directory.join(&first));
                if kind.is_dir() {
                    let tables = children(&directory.join(&first))?.into_iter();
                    found
                        .extend(tables.map(|(table, _)| {
                            (TableName::new(&first, &table), place.join(&table))
                        }));
                } else if let Some((database, table)) =
                    first.strip_suffix(DROPPED_ROWS).and_then(|name| name.split_once('.'))
                {
                    found.push((TableName::new(database, table), place));
                }
            }
        }
        Ok(found)
    }

    /// What lies with a table in S3, or on another file system, whichever warehouse put it there.
    fn piles_beside(&self, table: &Table) -> Result<Vec<(bool, Location)>> {
        if let Some(path) = table.location.local_path() {
            let home = disk::parent(path);
            if path.starts_with(self.root()) || disk::check_writable(home).is_err() {
                return Ok(Vec::new());
            }
            let own = self
                .kept_in(home, KEPT_BESIDE)?
                .into_iter()
                .filter(|(name, _)| *name == table.name);
            return Ok(own.map(|(_, place)| (true, place)).collect());
        }
        let mut found = Vec::new();
        for (is_kept, home) in [(false, TRASH_IN_S3), (true, KEPT_IN_S3)] {
            let home = table.location.join(home);
            let piles = entries(&home)?.into_iter().flatten();
            let piles = piles
                .filter(|pile| pile.kind == EntryKind::Directory && !self.is_at_work(&pile.name));
            found.extend(piles.map(|pile| (is_kept, home.join(&pile.name))));
        }
        Ok(found)
    }
}

/// The size of each file at or below a place. Links are not followed.
fn sizes_below(place: &Location) -> Result<Vec<u64>> {
    let Some(path) = place.local_path() else {
        return Ok(s3::list_below(place)?.iter().map(|(_, stamp)| stamp.size).collect());
    };
    match disk::look(path)? {
        Some(found) if found.is_dir() => {
            let below =
                children(path)?.into_iter().map(|(name, _)| sizes_below(&place.join(&name)));
            Ok(below.collect::<Result<Vec<_>>>()?.concat())
        }
        found => Ok(found.iter().map(|file| file.len()).collect()),
    }
}

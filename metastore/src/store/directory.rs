//! Finds the few tables that bear on a statement, without reading all the others for each one.
//!
//! A link can put any table anywhere, so only a look at every location shows which are near a place. A
//! script keeps its look while a [`Watch`] says what has changed since. The look may name too many tables,
//! never too few, and callers test each afresh.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::sync::Arc;

use skep_layout::{Constraint, TableName};
use skep_storage::Location;

use super::watch::Watch;
use super::{Rows, Store, from_portable};
use crate::ownership::real;
use crate::{Result, Table, TableId, TableKind};

/// Closing a watch takes milliseconds, so a script starts one only when it has looked at so many places.
const PLACES_BEFORE_A_WATCH: usize = if cfg!(test) { 20 } else { 10_000 };

type Tables<K> = Arc<BTreeMap<K, BTreeSet<TableId>>>;

#[derive(Debug, Default)]
pub(super) struct Directory {
    /// With none, nothing is kept.
    holders: usize,
    written: Written,
    by_parent: Option<Index<TableName>>,
    by_place: Option<Index<Location>>,
    watch: Option<Watch>,
    places_looked_at: usize,
}

/// The tables whose rows this connection has written. The first `settled` were in earlier transactions.
#[derive(Debug, Default)]
struct Written {
    tables: Vec<TableId>,
    settled: usize,
}

#[derive(Debug)]
struct Index<K> {
    tables: Tables<K>,
    version: i64,
    /// How many of the written tables it has taken in for good.
    noted: usize,
}

/// Where the tables lay at one moment.
pub(crate) struct Places {
    tables: Tables<Location>,
    version: i64,
}

impl Places {
    /// All that have a directory at, above or below this real place, and perhaps others.
    pub fn tables_near(&self, place: &Location) -> BTreeSet<TableId> {
        let above = std::iter::successors(place.parent(), Location::parent);
        let within =
            self.tables.range(place..).take_while(|(it, _)| it.relative_to(place).is_some());
        let near = above.filter_map(|it| self.tables.get(&it)).chain(within.map(|(_, ids)| ids));
        near.flatten().copied().collect()
    }
}

/// While it lives, one look at all the tables serves many statements.
pub struct DirectoryGuard(Arc<Store>);

impl DirectoryGuard {
    pub(crate) fn new(store: &Arc<Store>) -> Self {
        store.directory.lock().holders += 1;
        Self(Arc::clone(store))
    }
}

impl Drop for DirectoryGuard {
    fn drop(&mut self) {
        let mut directory = self.0.directory.lock();
        directory.holders -= 1;
        if directory.holders == 0 {
            *directory = Directory::default();
        }
    }
}

impl Directory {
    pub fn begin_transaction(&mut self) {
        self.written.settled = self.written.tables.len();
    }

    pub fn forget_places(&mut self) {
        self.by_place = None;
    }
}

impl Rows<'_> {
    pub(super) fn note_written(&self, id: TableId) {
        let Directory { holders, written, .. } = &mut *self.directory.lock();
        if *holders > 0 && written.tables[written.settled..].last() != Some(&id) {
            written.tables.push(id);
        }
    }

    /// SQLite changes it when another connection commits.
    fn version(&self) -> Result<i64> {
        Ok(self.sql.pragma_query_value(None, "data_version", |row| row.get(0))?)
    }

    /// For the questions of one statement, which `known` answers until another process commits.
    pub fn places_since(&self, known: Option<Places>) -> Result<Places> {
        let version = self.version()?;
        known.filter(|known| known.version == version).map_or_else(|| self.places(), Ok)
    }

    pub fn places(&self) -> Result<Places> {
        let Directory { holders, written, by_place, watch, places_looked_at, .. } =
            &mut *self.directory.lock();
        if *holders > 0 && watch.is_none() && *places_looked_at >= PLACES_BEFORE_A_WATCH {
            *watch = Watch::new();
        }
        let known = by_place.take().zip(watch.as_mut().and_then(Watch::take_changed));
        let index = self.updated(known, written, |only| self.places_of(only, watch.as_mut()))?;
        let places = Places { tables: Arc::clone(&index.tables), version: index.version };
        match watch {
            Some(_) => *by_place = Some(index),
            None if *holders > 0 => *places_looked_at += index.tables.len(),
            None => {}
        }
        Ok(places)
    }

    /// The tables with a foreign key to one of these, and their index tables, in name order.
    pub fn dependents(&self, parents: &[TableName]) -> Result<Vec<Table>> {
        let Directory { holders, written, by_parent, .. } = &mut *self.directory.lock();
        let known = by_parent.take().map(|index| (index, BTreeSet::new()));
        let index = self.updated(known, written, |only| self.parents(only))?;
        let (mut found, wanted) = (Vec::new(), parents.iter().collect::<HashSet<_>>());
        let named = parents.iter().filter_map(|parent| index.tables.get(parent));
        for id in named.flatten().collect::<BTreeSet<_>>() {
            let table = self.table_by_id(*id)?;
            found.extend(table.filter(|table| parents_of(table).any(|it| wanted.contains(it))));
        }
        *by_parent = (*holders > 0).then_some(index);
        found.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(found)
    }

    /// `known` comes with the tables that have changed outside the metastore. `entries` gives those of one
    /// table, or of all.
    fn updated<K: Ord + Clone>(
        &self,
        known: Option<(Index<K>, BTreeSet<TableId>)>,
        written: &Written,
        mut entries: impl FnMut(Option<TableId>) -> Result<Vec<(K, TableId)>>,
    ) -> Result<Index<K>> {
        let version = self.version()?;
        let (mut tables, added) = match known.filter(|(index, _)| index.version == version) {
            Some((Index { tables, noted, .. }, mut changed)) => {
                changed.extend(&written.tables[noted..]);
                let added = changed.into_iter().map(|id| entries(Some(id)));
                (tables, added.collect::<Result<Vec<_>>>()?.concat())
            }
            None => (Tables::default(), entries(None)?),
        };
        for (key, id) in added {
            Arc::make_mut(&mut tables).entry(key).or_default().insert(id);
        }
        // This transaction may yet be rolled back, so its tables are looked at again.
        Ok(Index { tables, version, noted: written.settled })
    }

    /// Each location as it is spelled, which stands for one that this user may not look at, and as it is now.
    fn places_of(
        &self,
        only: Option<TableId>,
        watch: Option<&mut Watch>,
    ) -> Result<Vec<(Location, TableId)>> {
        let (mut places, mut parents) = (Vec::new(), HashMap::new());
        let spell = |(id, stored): (_, String)| Ok((id, from_portable(self.root, &stored)?));
        let locations: Vec<_> =
            self.locations(only)?.into_iter().map(spell).collect::<Result<_>>()?;
        if let Some(watch) = watch {
            let local = locations.iter().filter_map(|(id, it)| Some((it.local_path()?, *id)));
            local.for_each(|(path, id)| watch.add(path, id));
        }
        let is_few = locations.len() < 10;
        for (id, spelled) in locations {
            let is_plain = !is_few && !["", ".", ".."].contains(&spelled.name());
            // Most tables lie side by side, and one listing shows which of them are links.
            let beside = spelled.parent().filter(|_| is_plain).and_then(|parent| {
                let listed = parents.entry(parent).or_insert_with_key(links_in);
                let (real, links) = listed.as_ref()?;
                (!links.contains(spelled.name())).then(|| real.join(spelled.name()))
            });
            places.push((beside.unwrap_or_else(|| real(&spelled)), id));
            places.push((spelled, id));
        }
        Ok(places)
    }

    fn parents(&self, only: Option<TableId>) -> Result<Vec<(TableName, TableId)>> {
        let tables = match only {
            Some(id) => Vec::from_iter(self.table_by_id(id)?),
            None => self.tables(None)?,
        };
        let entries =
            tables.iter().flat_map(|table| parents_of(table).map(|it| (it.clone(), table.id)));
        Ok(entries.collect())
    }
}

/// A local directory's real place, and the names of the links in it.
fn links_in(directory: &Location) -> Option<(Location, HashSet<String>)> {
    let (real, mut links) = (real(directory), HashSet::new());
    for entry in fs::read_dir(real.local_path()?).ok()? {
        let entry = entry.ok()?;
        if entry.file_type().ok()?.is_symlink() {
            links.insert(entry.file_name().into_string().ok()?);
        }
    }
    Some((real, links))
}

fn parents_of(table: &Table) -> impl Iterator<Item = &TableName> {
    let indexed = if let TableKind::Index { of } = &table.kind { Some(of) } else { None };
    table.spec.constraints.iter().filter_map(Constraint::parent).chain(indexed)
}

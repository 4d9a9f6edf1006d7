//! Finds the few tables that bear on a statement, without reading all the others for each one.
//!
//! A link can put any table anywhere, so only a look at every location shows which are near a place. One
//! look serves a whole script. It may name too many tables, never too few, and callers test each afresh.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs;
use std::sync::Arc;
use std::time::Instant;

use skep_layout::{ConstraintKind, TableName};
use skep_storage::Location;

use super::{Rows, Store, from_portable};
use crate::ownership::real;
use crate::{Result, Table, TableId, TableKind};

/// A look is trusted for so many times as long as it took. A link that is made beside a long script is
/// thus soon seen, and looking stays a small part of the work.
const LIFETIME: u32 = 100;

#[derive(Debug, Default)]
pub(super) struct Directory {
    /// With none, nothing is kept.
    holders: usize,
    /// The tables whose rows this connection has written. The first `settled` were in earlier transactions.
    written: Vec<TableId>,
    settled: usize,
    by_place: Option<Index<Location>>,
    by_parent: Option<Index<TableName>>,
}

#[derive(Debug)]
struct Index<K> {
    tables: BTreeMap<K, BTreeSet<TableId>>,
    /// SQLite changes it when another connection commits.
    version: i64,
    expires: Instant,
    /// How many of the written tables it has taken in for good.
    noted: usize,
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
        self.settled = self.written.len();
    }

    pub fn forget_places(&mut self) {
        self.by_place = None;
    }
}

impl Rows<'_> {
    pub(super) fn note_written(&self, id: TableId) {
        let mut directory = self.directory.lock();
        let is_noted = directory.written[directory.settled..].last() == Some(&id);
        if directory.holders > 0 && !is_noted {
            directory.written.push(id);
        }
    }

    /// All that have a directory at, above or below this real place, and perhaps others.
    pub fn tables_near(&self, place: &Location) -> Result<BTreeSet<TableId>> {
        let find = |tables: &BTreeMap<Location, BTreeSet<TableId>>| {
            let above = std::iter::successors(place.parent(), Location::parent);
            let within =
                tables.range(place..).take_while(|(it, _)| it.relative_to(place).is_some());
            let near = above.filter_map(|it| tables.get(&it)).chain(within.map(|(_, ids)| ids));
            near.flatten().copied().collect()
        };
        self.look_up(|directory| &mut directory.by_place, Self::places, find)
    }

    /// The tables with a foreign key to one of these, and their index tables, in name order.
    pub fn dependents(&self, parents: &[TableName]) -> Result<Vec<Table>> {
        let find = |tables: &BTreeMap<TableName, BTreeSet<TableId>>| {
            parents.iter().filter_map(|parent| tables.get(parent)).flatten().copied().collect()
        };
        let (mut found, wanted) = (Vec::new(), parents.iter().collect::<HashSet<_>>());
        for id in self.look_up(|directory| &mut directory.by_parent, Self::parents, find)? {
            let table = self.table_by_id(id)?;
            found.extend(table.filter(|table| parents_of(table).any(|it| wanted.contains(it))));
        }
        found.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(found)
    }

    /// `entries` gives those of one table, or of all.
    fn look_up<K: Ord>(
        &self,
        index_in: fn(&mut Directory) -> &mut Option<Index<K>>,
        entries: impl Fn(&Self, Option<TableId>) -> Result<Vec<(K, TableId)>>,
        find: impl FnOnce(&BTreeMap<K, BTreeSet<TableId>>) -> BTreeSet<TableId>,
    ) -> Result<BTreeSet<TableId>> {
        let version = self.sql.pragma_query_value(None, "data_version", |row| row.get(0))?;
        let (mut directory, start) = (self.directory.lock(), Instant::now());
        let known = index_in(&mut directory).take();
        let (mut index, mut added) = match known
            .filter(|it| it.version == version && start < it.expires)
        {
            Some(index) => (index, Vec::new()),
            None => {
                let all = entries(self, None)?;
                let expires = start + start.elapsed() * LIFETIME;
                (Index { tables: BTreeMap::new(), version, expires, noted: directory.settled }, all)
            }
        };
        for id in &directory.written[index.noted..] {
            added.extend(entries(self, Some(*id))?);
        }
        // This transaction may yet be rolled back, so its tables are looked at again.
        index.noted = directory.settled;
        for (key, id) in added {
            index.tables.entry(key).or_default().insert(id);
        }
        let found = find(&index.tables);
        *index_in(&mut directory) = (directory.holders > 0).then_some(index);
        Ok(found)
    }

    /// Each location as it is spelled, which is real once its links have gone, and as it is now.
    fn places(&self, only: Option<TableId>) -> Result<Vec<(Location, TableId)>> {
        let (mut places, mut parents) = (Vec::new(), HashMap::new());
        let locations = self.locations(only)?;
        let is_few = locations.len() < 10;
        for (id, stored) in locations {
            let spelled = from_portable(self.root, &stored)?;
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
    let referred = table.spec.constraints.iter().filter_map(|constraint| match &constraint.kind {
        ConstraintKind::ForeignKey { parent, .. } => Some(parent),
        _ => None,
    });
    referred.chain(indexed)
}

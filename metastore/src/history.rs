//! What each commit did to each table, and for a while how to take it back.

mod image;
mod rows;
mod undo;

use std::collections::{BTreeSet, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use skep_layout::TableName;

pub(crate) use self::image::{Content, Definition, Displaced, Image, PartitionImage, Stray};
pub use self::undo::Undo;
pub(crate) use self::undo::{Restoration, RestoredFile};
use crate::{Result, Table, TableId, Warehouse};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Operation {
    Create,
    /// Into partitions that had no rows.
    Load,
    Append,
    Overwrite,
    Delete,
    Update,
    Merge,
    Truncate,
    Repair,
    Alter,
    Rename,
    AddPartition,
    DropPartition,
    Drop,
    Undo,
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A number of rows, and of the files whose rows could not be counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowCount {
    pub rows: u64,
    pub uncounted_files: u64,
}

impl RowCount {
    pub fn exactly(rows: u64) -> Self {
        Self { rows, uncounted_files: 0 }
    }

    pub fn exact(self) -> Option<u64> {
        (self.uncounted_files == 0).then_some(self.rows)
    }
}

/// Of files, each with its rows if they are known.
impl FromIterator<Option<u64>> for RowCount {
    fn from_iter<I: IntoIterator<Item = Option<u64>>>(files: I) -> Self {
        let count =
            |rows: Option<u64>| rows.map_or(Self { rows: 0, uncounted_files: 1 }, Self::exactly);
        files.into_iter().map(count).sum()
    }
}

impl std::iter::Sum for RowCount {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |a, b| Self {
            rows: a.rows + b.rows,
            uncounted_files: a.uncounted_files + b.uncounted_files,
        })
    }
}

/// The rows that a commit adds and removes. Those that only move to a new file are neither.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowDelta {
    pub added: RowCount,
    pub removed: RowCount,
}

/// One commit's part in one table.
#[derive(Debug, Clone, PartialEq)]
pub struct Commit {
    /// Ascends through the warehouse's history.
    pub id: u64,
    /// Seconds since 1970.
    pub time: i64,
    /// Its name at the time.
    pub table: TableName,
    pub operation: Operation,
    pub load_id: Option<String>,
    pub inputs: Vec<String>,
    pub rows: RowDelta,
    /// What it replaced has not left the trash.
    pub undoable: bool,
    /// The commit that this one undid.
    pub undoes: Option<u64>,
}

/// A row of the history.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub id: u64,
    /// Shared by the entries of one statement, and the name of its staging.
    pub transaction: String,
    pub table: TableId,
    pub name: TableName,
    pub details: Details,
    pub has_image: bool,
    /// When its trash goes, in milliseconds since 1970. `None` once it has gone.
    pub expires: Option<i64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Details {
    pub time: i64,
    pub operation: Operation,
    pub load_id: Option<String>,
    pub inputs: Vec<String>,
    pub rows: RowDelta,
    pub undoes: Option<u64>,
    /// The partitions whose files or declarations changed.
    pub partitions: BTreeSet<String>,
    pub redefines: bool,
    pub drops: bool,
    /// The directories, in portable form, that took its old files and its strays.
    pub trash: BTreeSet<String>,
    pub kept: BTreeSet<String>,
}

impl Entry {
    pub fn is_undoable(&self) -> bool {
        self.has_image && self.expires.is_some_and(|expires| expires > crate::now_millis())
    }

    pub fn to_commit(&self) -> Commit {
        let Details { time, operation, load_id, inputs, rows, undoes, .. } = self.details.clone();
        let (id, table, undoable) = (self.id, self.name.clone(), self.is_undoable());
        Commit { id, time, table, operation, load_id, inputs, rows, undoable, undoes }
    }
}

impl Warehouse {
    /// Newest first: the commits to all tables, or to the one of this name and to dropped ones.
    pub fn history(&self, name: Option<&TableName>) -> Result<Vec<Commit>> {
        Ok(self.entries(name)?.iter().map(Entry::to_commit).collect())
    }

    /// Those from which a commit has removed rows, or from an earlier table of their name. With a name, only that one.
    pub fn tables_that_lost_rows(&self, name: Option<&TableName>) -> Result<Vec<Table>> {
        let mut entries = self.store.read(|rows| rows.entries(name))?;
        entries.retain(|entry| entry.to_commit().rows.removed != RowCount::default());
        let (ids, names): (HashSet<_>, HashSet<_>) =
            entries.iter().map(|entry| (entry.table, &entry.name)).unzip();
        let mut tables = match name {
            Some(name) => Vec::from_iter(self.find_table(name)?),
            None => self.tables(None)?,
        };
        tables.retain(|it| !it.is_view() && (ids.contains(&it.id) || names.contains(&it.name)));
        Ok(tables)
    }

    pub(crate) fn entries(&self, name: Option<&TableName>) -> Result<Vec<Entry>> {
        let entries = self.store.read(|rows| rows.entries(name))?;
        if let Some(name) = name.filter(|_| entries.is_empty()) {
            self.table(name)?;
        }
        Ok(entries)
    }
}

//! Databases and tables.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use skep_layout::{TableName, TableSpec};
use skep_storage::Location;

#[derive(Debug, Clone, PartialEq)]
pub struct Database {
    pub name: String,
    /// Where its tables go unless they name a location.
    pub location: Location,
    pub comment: Option<String>,
    pub properties: BTreeMap<String, String>,
}

/// Outlives a rename, and tells a table from an earlier one of the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableId(pub(crate) i64);

impl fmt::Display for TableId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TableKind {
    Managed,
    External,
    Index {
        of: TableName,
    },
    View {
        sql: String,
        /// The database in which the query's unqualified names are looked up.
        database: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub id: TableId,
    pub name: TableName,
    pub spec: TableSpec,
    pub kind: TableKind,
    /// A view has one too, which is never made or read.
    pub location: Location,
    /// Seconds since 1970.
    pub created: i64,
}

impl Table {
    /// A table that no warehouse knows yet. [`crate::Warehouse::define_table`] also vets its place.
    pub fn new(name: TableName, spec: TableSpec, kind: TableKind, location: Location) -> Self {
        let id = TableId(crate::random_id() as i64);
        Self { id, name, spec, kind, location, created: crate::now() }
    }

    /// Whether the files are skep's own, so that they go when the table is dropped.
    pub fn owns_files(&self) -> bool {
        matches!(self.kind, TableKind::Managed | TableKind::Index { .. })
    }

    pub fn is_view(&self) -> bool {
        matches!(self.kind, TableKind::View { .. })
    }

    pub fn is_index(&self) -> bool {
        matches!(self.kind, TableKind::Index { .. })
    }

    /// The name whose locks guard this table: an index changes together with its base table.
    pub(crate) fn lock_name(&self) -> &TableName {
        match &self.kind {
            TableKind::Index { of } => of,
            _ => &self.name,
        }
    }
}

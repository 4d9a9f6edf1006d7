//! The before-image of a commit: all that an undo needs besides the files themselves.
//!
//! Locations are in portable form, so that a moved warehouse can still undo.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skep_layout::{Bucketing, TableName, TableSpec};
use skep_storage::{Location, Stamp};

use crate::disk::Access;
use crate::loads::Ledger;
use crate::store::{Declaration, FileRecords, from_portable, portable};
use crate::{Digest, Result, Table, TableId, TableKind};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Image {
    /// `None` if the commit created the table.
    pub before: Option<Definition>,
    /// `None` if the commit dropped it.
    pub after: Option<Definition>,
    /// The index tables that the commit dropped. Their entries are not kept, but built again.
    pub indexes: Vec<Definition>,
    /// The location, comment and properties of the database, if that was dropped too.
    pub database: Option<(String, Option<String>, BTreeMap<String, String>)>,
    pub redeclares_partitions: bool,
    /// Of a dropped table's directory.
    pub access: Option<Access>,
    pub partitions: BTreeMap<String, PartitionImage>,
    /// What was moved out of the table and was no data file of a partition.
    pub strays: Vec<Stray>,
    /// The loads as far as they lay in `load_scope`.
    pub loads: Ledger,
    pub load_scope: BTreeSet<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Definition {
    name: TableName,
    spec: TableSpec,
    kind: TableKind,
    location: String,
    created: i64,
}

impl Definition {
    pub fn of(table: &Table, root: &Location) -> Self {
        let Table { name, spec, kind, location, created, .. } = table.clone();
        Self { name, spec, kind, location: portable(root, &location), created }
    }

    pub fn to_table(&self, id: TableId, root: &Location) -> Result<Table> {
        let Self { name, spec, kind, location, created } = self.clone();
        Ok(Table { id, name, spec, kind, location: from_portable(root, &location)?, created })
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct PartitionImage {
    pub declaration: Declaration,
    pub records: Option<FileRecords>,
    /// `None` if only the declaration changed.
    pub content: Option<Content>,
}

/// What a partition's directory held.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Content {
    /// It was among the table's partitions, with files or without.
    pub existed: bool,
    pub bucketing: Option<Bucketing>,
    pub access: Option<Access>,
    /// The name and identity of each file that the commit left in place. After a drop it is `None`,
    /// which stands for all that skep did not write.
    pub stayed: Option<Vec<(String, Digest)>>,
    pub displaced: Vec<Displaced>,
    pub trash: Option<String>,
    pub kept: Option<String>,
    /// The partition as the commit left it, unless it was dropped.
    pub left: Option<Digest>,
}

/// A data file that left its partition.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Displaced {
    pub name: String,
    pub stamp: Stamp,
    /// It went to `kept`, not to the trash.
    pub is_kept: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Stray {
    pub was: String,
    pub is: String,
}

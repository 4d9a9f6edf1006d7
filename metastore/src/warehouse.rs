#![allow(unused, clippy::todo)]
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use skep_layout::{TableName, TableSpec, Value};
use skep_storage::{Location, Resources};

use crate::*;

/// Cheap to clone and shared between threads. Nothing is made on disk until the first write.
#[derive(Debug, Clone)]
pub struct Warehouse;

/// A partition whose files have not been listed.
#[derive(Debug, Clone, PartialEq)]
pub struct ListedPartition {
    pub name: String,
    pub values: Vec<Value>,
    pub location: Location,
}

/// While it lives, no commit changes the tables. Drop it before committing to one of them.
#[derive(Debug)]
pub struct ReadGuard;

impl Warehouse {
    /// Also finishes interrupted commits. Notices, waits and the cancel flag go through `resources`.
    pub fn open(root: &Path, resources: Resources) -> Result<Self> {
        todo!()
    }
    pub fn root(&self) -> &Path {
        todo!()
    }
    /// For `Resources::with_spill_directory`.
    pub fn spill_directory(root: &Path) -> PathBuf {
        todo!()
    }
    pub fn set_lock_timeout(&self, timeout: Duration) {
        todo!()
    }

    pub fn databases(&self) -> Result<Vec<Database>> {
        todo!()
    }
    pub fn database(&self, name: &str) -> Result<Database> {
        todo!()
    }
    pub fn create_database(
        &self,
        name: &str,
        location: Option<Location>,
        comment: Option<String>,
        properties: BTreeMap<String, String>,
    ) -> Result<()> {
        todo!()
    }

    /// Tables, views and index tables in name order, of one database or of all.
    pub fn tables(&self, database: Option<&str>) -> Result<Vec<Table>> {
        todo!()
    }
    pub fn find_table(&self, name: &TableName) -> Result<Option<Table>> {
        todo!()
    }
    /// The error suggests a near name.
    pub fn table(&self, name: &TableName) -> Result<Table> {
        todo!()
    }
    pub fn default_location(&self, name: &TableName) -> Result<Location> {
        todo!()
    }
    pub fn holds_files(location: &Location) -> Result<bool> {
        todo!()
    }
    /// Vets a new table, and stores nothing. A managed one over existing files becomes external, with a notice.
    pub fn define_table(
        &self,
        name: TableName,
        spec: TableSpec,
        kind: TableKind,
        location: Option<Location>,
    ) -> Result<Table> {
        todo!()
    }
    /// The definition for `TableChange::table` that renames it. Lock both names.
    pub fn renamed(&self, table: &Table, name: TableName) -> Result<Table> {
        todo!()
    }

    pub fn read_lock(&self, names: &[TableName]) -> Result<ReadGuard> {
        todo!()
    }
    pub fn partitions(&self, name: &TableName) -> Result<Vec<ListedPartition>> {
        todo!()
    }
    /// Those that `DROP PARTITION` hid and whose directories are still there.
    pub fn dropped_partitions(&self, name: &TableName) -> Result<Vec<ListedPartition>> {
        todo!()
    }
    pub fn snapshot(&self, name: &TableName) -> Result<Snapshot> {
        todo!()
    }
    /// Lists files only in the partitions whose values are wanted.
    pub fn snapshot_where(
        &self,
        name: &TableName,
        wanted: impl FnMut(&[Value]) -> bool,
    ) -> Result<Snapshot> {
        todo!()
    }
    /// Of a table that is defined but not yet created.
    pub fn first_snapshot(&self, table: Table) -> Result<Snapshot> {
        todo!()
    }
    /// Stores what was proven on the snapshot, but for files that have changed since.
    pub fn record(&self, snapshot: &Snapshot, proofs: Proofs) -> Result<()> {
        todo!()
    }

    /// Waits for the turn to write these tables (and their indexes), which need not exist yet.
    pub fn begin(&self, names: &[TableName]) -> Result<Transaction> {
        todo!()
    }
    pub fn has_landed(&self, table: &Table, load_id: &str) -> Result<bool> {
        todo!()
    }
    /// Gives up an interrupted commit that cannot be finished, keeping its files. False if there is none.
    pub fn abandon_commit(&self, name: &TableName) -> Result<bool> {
        todo!()
    }
}

impl Snapshot {
    /// Lists a table that no warehouse knows; nothing is proven and nothing is written.
    pub fn without_warehouse(
        table: Table,
        resources: &Resources,
        wanted: impl FnMut(&[Value]) -> bool,
    ) -> Result<Self> {
        todo!()
    }
    /// Takes the proofs into this snapshot only.
    pub fn apply(&mut self, proofs: &Proofs) {
        todo!()
    }
}

#[derive(Debug, Clone, Default)]
pub struct Proofs {
    pub facts: Vec<Fact>,
    files: (),
}

impl Proofs {
    pub fn add_file(&mut self, partition: &Partition, file: &DataFile, proof: FileProof) {
        todo!()
    }
    /// The content no longer has the XXH3 that skep wrote, though its stamp is the same.
    pub fn add_corrupt_file(&mut self, partition: &Partition, file: &DataFile) {
        todo!()
    }
}

/// The turn to write some tables. Dropping it removes what was staged.
#[derive(Debug)]
pub struct Transaction;

impl Transaction {
    /// Makes a staging directory for the partition with these values, existing or new.
    pub fn stage(&self, snapshot: &Snapshot, values: &[Value]) -> Result<PartitionWrite> {
        todo!()
    }
    /// Makes a directory under `.skep/kept/` for rows that the statement sets aside.
    pub fn kept_directory(&self) -> Result<PathBuf> {
        todo!()
    }
    pub fn commit(self, change: Change) -> Result<()> {
        todo!()
    }
}

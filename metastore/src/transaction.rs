//! A writer's turn: staging files, up to the commit.

use std::collections::HashMap;
use std::path::PathBuf;

use parking_lot::{Mutex, MutexGuard};
use skep_layout::partition::{parse_partition_name, partition_name};
use skep_layout::{TableName, Value};
use skep_storage::{Location, Scratch};

use crate::disk::{self, LONGEST_NAME};
use crate::listing::visible_entries;
use crate::lock::Turns;
use crate::ownership::real;
use crate::staging::Staging;
use crate::{Error, Partition, PartitionWrite, Problem, Result, Snapshot, Table, Warehouse};

/// The turn to write some tables. Dropping it removes what was staged.
#[derive(Debug)]
pub struct Transaction {
    pub(crate) warehouse: Warehouse,
    staging: Mutex<Staging>,
    /// In name order.
    pub(crate) tables: Vec<TableName>,
    pub(crate) turns: Turns,
}

impl Warehouse {
    /// Waits for the turn to write these tables (and their indexes), which need not exist yet.
    pub fn begin(&self, names: &[TableName]) -> Result<Transaction> {
        let tables = self.lock_names(names)?;
        let turns = self.locks.take_turns(&tables)?;
        while let Some((id, locked)) = self.unfinished_commit_to(&tables)? {
            self.recover(&id, &locked)?;
        }
        let staging = Mutex::new(Staging::new(self)?);
        Ok(Transaction { warehouse: self.clone(), staging, tables, turns })
    }
}

impl Transaction {
    /// Makes a staging directory for the partition with these values, existing or new.
    pub fn stage(&self, snapshot: &Snapshot, values: &[Value]) -> Result<PartitionWrite> {
        let table = &snapshot.table;
        if table.is_view() {
            return Err(Error::IsView(table.name.clone()));
        }
        let (name, target) = match snapshot.spellings_of(values) {
            [] => {
                let name = name_for_new(snapshot, values)?;
                let target = table.location.join(&name);
                (name, target)
            }
            [Partition { name, location, .. }] => (name.clone(), location.clone()),
            [first, second, ..] => {
                let (first, second) = (first.name.clone(), second.name.clone());
                return Err(Error::AmbiguousPartition { table: table.name.clone(), first, second });
            }
        };
        self.stage_at(table, name, values, target)
    }

    pub(crate) fn stage_at(
        &self,
        table: &Table,
        name: String,
        values: &[Value],
        target: Location,
    ) -> Result<PartitionWrite> {
        let mut staging = self.staging();
        let directory = match real(&target).local_path() {
            Some(target) => {
                let area = staging.area_for(target, table.location.local_path())?;
                staging.slot_in(&area)
            }
            None => staging.local_slot(),
        };
        disk::make_directories(&directory)?;
        Ok(PartitionWrite {
            name,
            values: values.to_vec(),
            directory,
            bucketing: table.spec.bucketing.clone(),
            files: Vec::new(),
            keep: Vec::new(),
            target,
            shared: HashMap::new(),
            restored: Vec::new(),
            access: None,
        })
    }

    /// A path under `.skep/kept/` for a Parquet file of the rows that the statement sets aside.
    pub fn kept_rows_path(&self, table: &TableName) -> Result<PathBuf> {
        let directory = self.staging().areas()[0].kept.clone();
        self.warehouse.make_private_directories(&directory)?;
        Ok(directory.join(format!("{table}{}", crate::trash::DROPPED_ROWS)))
    }

    /// A directory that a cluster's nodes reach, and that lasts until the commit is finished or given up.
    pub fn scratch(&self) -> Result<Location> {
        let mut staging = self.staging();
        let scratch = match staging.scratch.take() {
            Some(scratch) => scratch,
            None => Scratch::kept_for(&staging.areas()[0].directory, &self.warehouse.resources)?,
        };
        Ok(staging.scratch.insert(scratch).location().clone())
    }

    /// Where attempts write the files of a partition, for [`PartitionWrite::adopt`]. It is outside the
    /// staged directory, so that an attempt which was given up for lost can never write into the table.
    pub fn attempts_at(&self, write: &PartitionWrite) -> Result<Location> {
        if Scratch::is_remote(&self.warehouse.resources) {
            return self.scratch();
        }
        Ok(Location::local(disk::parent(&write.directory)))
    }

    pub(crate) fn staging(&self) -> MutexGuard<'_, Staging> {
        self.staging.lock()
    }
}

fn name_for_new(snapshot: &Snapshot, values: &[Value]) -> Result<String> {
    for dropped in snapshot.dropped.iter().filter(|dropped| dropped.values == values) {
        if !visible_entries(&dropped.location)?.is_empty() {
            let (table, partition) = (snapshot.table.name.clone(), dropped.name.clone());
            return Err(Error::DroppedPartition { table, partition });
        }
    }
    let earlier = snapshot.problems.iter().find_map(|problem| match problem {
        Problem::MissingPartition { name, values: missing, .. } if missing == values => Some(name),
        _ => None,
    });
    earlier.cloned().map_or_else(|| spell(&snapshot.table.spec.partition_columns, values), Ok)
}

/// The name of a new partition.
pub(crate) fn spell(columns: &[skep_layout::Column], values: &[Value]) -> Result<String> {
    let name = partition_name(columns, values);
    // A date past 9999 has a spelling, but no listing could read it back.
    parse_partition_name(columns, &name).map_err(Error::UnreadablePartitionName)?;
    match name.split('/').find(|level| level.len() > LONGEST_NAME) {
        Some(level) => Err(Error::LongPartitionName {
            start: level.chars().take(40).collect(),
            bytes: level.len(),
        }),
        None => Ok(name),
    }
}

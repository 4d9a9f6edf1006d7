//! The ids of the loads whose rows a table holds, so that a retry lands once.
//!
//! A local table's are rows of the metastore. Those of a table in S3 are an object beside its data,
//! where they outlive the warehouse that loaded them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use skep_storage::{Location, s3};

use crate::{Error, Result, Table, Warehouse};

pub(crate) const LEDGER_OBJECT: &str = "_skep.loads";
/// Stands for the partitions of a load that had no rows, or of which they were not recorded.
pub(crate) const ANYWHERE: &str = "/";

/// A load as it asks to be remembered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoadId {
    pub id: String,
    /// A hash of the input.
    pub content: u64,
}

/// A load that has landed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landed {
    /// `None` if it landed before contents were recorded.
    pub(crate) content: Option<u64>,
    /// The partitions that still have its rows.
    pub partitions: BTreeSet<String>,
    /// How many partitions it filled.
    pub(crate) spread: usize,
}

impl Landed {
    /// False once some of its partitions were truncated or dropped.
    pub fn is_whole(&self) -> bool {
        self.partitions.len() >= self.spread
    }

    /// Refuses another input under the same id.
    pub fn check_content(&self, table: &Table, load: &LoadId) -> Result<()> {
        if self.content.is_some_and(|content| content != load.content) {
            return Err(Error::OtherContent {
                table: table.name.clone(),
                load_id: load.id.clone(),
            });
        }
        Ok(())
    }
}

/// A table's loads, by their ids.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger(pub BTreeMap<String, Landed>);

impl Ledger {
    /// The loads as far as they lie in the chosen partitions.
    pub fn within(&self, is_chosen: impl Fn(&String) -> bool) -> Self {
        let part = |(id, load): (&String, &Landed)| {
            let partitions: BTreeSet<_> =
                load.partitions.iter().filter(|name| is_chosen(name)).cloned().collect();
            (!partitions.is_empty()).then(|| (id.clone(), Landed { partitions, ..*load }))
        };
        Self(self.0.iter().filter_map(part).collect())
    }

    pub fn merge(&mut self, other: &Self) {
        for (id, load) in &other.0 {
            let own = self.0.entry(id.clone()).or_insert_with(|| load.clone());
            own.partitions.extend(load.partitions.iter().cloned());
        }
    }

    /// A load that lands again in the partitions it had lost becomes whole.
    pub fn land(
        &mut self,
        table: &Table,
        load: &LoadId,
        mut partitions: BTreeSet<String>,
    ) -> Result<()> {
        if let Some(earlier) = self.0.get(&load.id) {
            earlier.check_content(table, load)?;
            if earlier.is_whole() || !earlier.partitions.is_disjoint(&partitions) {
                return Err(Error::AlreadyLanded {
                    table: table.name.clone(),
                    load_id: load.id.clone(),
                });
            }
            partitions.extend(earlier.partitions.iter().cloned());
        }
        if partitions.is_empty() {
            partitions.insert(ANYWHERE.to_owned());
        }
        let landed = Landed { content: Some(load.content), spread: partitions.len(), partitions };
        self.0.insert(load.id.clone(), landed);
        Ok(())
    }
}

impl Warehouse {
    /// What the table holds of a load. Rows in a partition that `DROP PARTITION` hid do not count.
    pub fn landed(&self, table: &Table, load_id: &str) -> Result<Option<Landed>> {
        let mut ledger = self.between_remote_commits(&table.location, || self.ledger(table))?;
        ledger.0.retain(|id, _| id == load_id);
        let declared = self.store.read(|rows| rows.unusual_declarations(table.id))?;
        Ok(ledger
            .within(|name| !declared.get(name).is_some_and(|said| said.dropped))
            .0
            .remove(load_id))
    }

    pub(crate) fn ledger(&self, table: &Table) -> Result<Ledger> {
        let mut ledger = self.store.read(|rows| rows.loads(table.id))?;
        if let Some(object) = ledger_object(table)
            && let Some(bytes) = s3::get(&object)?
        {
            let cause = |cause| {
                format!("it should list the table's load ids ({cause}); delete it to forget them")
            };
            let stored = serde_json::from_slice(&bytes);
            ledger.merge(&stored.map_err(|bad| skep_storage::Error::damaged(&object, cause(bad)))?);
        }
        Ok(ledger)
    }
}

pub(crate) fn ledger_object(table: &Table) -> Option<Location> {
    table.location.is_remote().then(|| table.location.join(LEDGER_OBJECT))
}

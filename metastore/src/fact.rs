//! What is known about a set of files: keys, indexes and statistics.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use skep_layout::{Constraint, TableSpec};
use skep_storage::Stamp;
use xxhash_rust::xxh3::xxh3_64;

use crate::proof::{Reading, fingerprint};
use crate::{Partition, Problem, Result, Snapshot};

/// Stands for the names and contents of a set of files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(pub u64);

/// Raise this when others' files come to be read differently: all that was derived from them lapses.
pub(crate) const READER_VERSION: u64 = 2;

impl Digest {
    pub(crate) fn of_stamp(stamp: &Stamp) -> Self {
        Self::of_numbers([
            stamp.size,
            stamp.inode,
            stamp.mtime as u64,
            stamp.ctime as u64,
            READER_VERSION,
        ])
    }

    pub(crate) fn of_numbers<const N: usize>(numbers: [u64; N]) -> Self {
        Self(xxh3_64(numbers.map(u64::to_le_bytes).as_flattened()))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Constraint(String),
    Index(String),
    Statistics,
    /// What reading the delete files of an Iceberg or Delta table showed.
    Deletes,
}

impl Subject {
    /// Whether the name stands for the same claim in both definitions of a table.
    pub(crate) fn is_same_in(&self, old: &TableSpec, new: &TableSpec) -> bool {
        match self {
            Self::Constraint(name) if Constraint::is_ad_hoc(name) => true,
            Self::Constraint(name) => match (old.constraint(name), new.constraint(name)) {
                (Some(old), Some(new)) => old.kind == new.kind && old.columns == new.columns,
                _ => false,
            },
            Self::Index(name) => {
                let [old, new] = [old, new].map(|spec| {
                    let index = spec.indexes.iter().find(|index| index.name == *name);
                    index.map(|index| (index.kind, &index.columns, &index.aggregates))
                });
                old == new
            }
            Self::Statistics | Self::Deletes => true,
        }
    }
}

/// A statement about the exact files that it covers. A table has one for each subject and
/// partition, and a newer one replaces it. Made by [`Snapshot::table_fact`] and
/// [`Snapshot::partition_fact`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fact {
    pub subject: Subject,
    /// `None` for a fact about several partitions taken together.
    pub partition: Option<String>,
    /// The digest of each partition that it was made on.
    pub covers: BTreeMap<String, Digest>,
    /// For a foreign key, the [`Snapshot::digest`] of the table that it refers to.
    pub parent: Option<Digest>,
    pub holds: bool,
    /// Seconds since 1970.
    pub at: i64,
    pub(crate) reading: Reading,
    /// JSON, stored apart and parsed only when it is asked for.
    #[serde(skip)]
    pub(crate) payload: Arc<str>,
}

impl Fact {
    pub fn payload<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.payload)?)
    }

    /// Whether the partition's files are still the ones that this fact was made on.
    pub fn describes(&self, partition: &Partition) -> bool {
        self.covers.get(&partition.name) == Some(&partition.digest())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConstraintState {
    Proven,
    Refuted,
    /// Checked once, but the files have changed since.
    Stale,
    Unchecked,
}

impl fmt::Display for ConstraintState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Proven => "proven",
            Self::Refuted => "refuted",
            Self::Stale => "stale",
            Self::Unchecked => "unchecked",
        })
    }
}

impl Snapshot {
    /// Stands for every listed file and for how they are read.
    pub fn digest(&self) -> Digest {
        let filled = self.partitions.iter().filter(|partition| !partition.files.is_empty());
        let digests: Vec<_> =
            filled.map(|partition| (&partition.name, partition.digest())).collect();
        Digest(fingerprint(&(Reading::of(&self.table.spec), digests)))
    }

    /// A fact about all the partitions of this snapshot taken together.
    pub fn table_fact(
        &self,
        subject: Subject,
        holds: bool,
        payload: &impl Serialize,
    ) -> Result<Fact> {
        Ok(Fact { partition: None, ..self.fact_on(&self.partitions, subject, holds, payload)? })
    }

    pub fn partition_fact(
        &self,
        subject: Subject,
        partition: &Partition,
        holds: bool,
        payload: &impl Serialize,
    ) -> Result<Fact> {
        let fact = self.fact_on(std::slice::from_ref(partition), subject, holds, payload)?;
        Ok(Fact { partition: Some(partition.name.clone()), ..fact })
    }

    fn fact_on(
        &self,
        partitions: &[Partition],
        subject: Subject,
        holds: bool,
        payload: &impl Serialize,
    ) -> Result<Fact> {
        Ok(Fact {
            subject,
            partition: None,
            covers: partitions
                .iter()
                .map(|partition| (partition.name.clone(), partition.digest()))
                .collect(),
            parent: None,
            holds,
            at: crate::now(),
            reading: Reading::of(&self.table.spec),
            payload: serde_json::to_string(payload)?.into(),
        })
    }

    /// The stored fact, whether or not the files have changed since: see [`Fact::describes`].
    pub fn fact(&self, subject: &Subject, partition: Option<&str>) -> Option<&Fact> {
        let found = self.facts.binary_search_by(|fact| fact_key(fact).cmp(&(subject, partition)));
        found.ok().map(|index| &self.facts[index])
    }

    /// The partition's own fact, if its files are still the ones that it was made on.
    pub fn current_fact(&self, subject: &Subject, partition: &Partition) -> Option<&Fact> {
        self.fact(subject, Some(&partition.name)).filter(|fact| fact.describes(partition))
    }

    fn facts_on<'a>(&'a self, subject: &Subject) -> impl Iterator<Item = &'a Fact> + use<'a> {
        let start = self.facts.partition_point(|fact| fact.subject < *subject);
        let end = self.facts.partition_point(|fact| fact.subject <= *subject);
        self.facts[start..end].iter()
    }

    /// For a write, which has no use for statistics. They can be the larger part of a snapshot.
    pub fn without_statistics(mut self) -> Self {
        self.facts.retain(|fact| fact.subject != Subject::Statistics);
        self
    }

    /// Adds facts, each in place of the one that has its subject and partition.
    pub(crate) fn add_facts(&mut self, facts: impl IntoIterator<Item = Fact>) {
        self.facts.extend(facts);
        self.facts.reverse();
        self.facts.sort_by(|a, b| fact_key(a).cmp(&fact_key(b)));
        self.facts.dedup_by(|older, newer| fact_key(older) == fact_key(newer));
    }

    /// The state of a constraint over the partitions of this snapshot. A foreign key is never
    /// proven without its parent: see [`Snapshot::foreign_key_state`].
    pub fn constraint_state(&self, name: &str) -> ConstraintState {
        self.state_against(name, None)
    }

    pub fn foreign_key_state(&self, name: &str, parent: &Snapshot) -> ConstraintState {
        self.state_against(name, Some(parent.digest()))
    }

    /// When the constraint was last checked, in seconds since 1970.
    pub fn constraint_checked_at(&self, name: &str) -> Option<i64> {
        self.facts_on(&Subject::Constraint(name.to_owned())).map(|fact| fact.at).max()
    }

    fn state_against(&self, name: &str, parent: Option<Digest>) -> ConstraintState {
        let Some(constraint) = self.table.spec.constraint(name) else {
            return ConstraintState::Unchecked;
        };
        let subject = Subject::Constraint(name.to_owned());
        let digests: BTreeMap<&str, Digest> = self
            .partitions
            .iter()
            .map(|partition| (partition.name.as_str(), partition.digest()))
            .collect();
        let still_there =
            |(name, digest): (&String, &Digest)| digests.get(name.as_str()) == Some(digest);
        let refutes = |fact: &Fact| {
            !fact.holds && fact.parent == parent && fact.covers.iter().all(still_there)
        };
        if self.facts_on(&subject).any(refutes) {
            return ConstraintState::Refuted;
        }

        let is_local = self.holds_partition_by_partition(constraint);
        let is_proven = |partition: &Partition| {
            let own = self.fact(&subject, Some(&partition.name)).filter(|_| is_local);
            [self.fact(&subject, None), own].into_iter().flatten().any(|fact| {
                fact.holds
                    && fact.parent == parent
                    && fact.covers.get(&partition.name) == digests.get(partition.name.as_str())
            })
        };
        if self.unread().next().is_none()
            && !self.has_gaps_in_log()
            && self
                .partitions
                .iter()
                .all(|partition| partition.files.is_empty() || is_proven(partition))
        {
            ConstraintState::Proven
        } else if self.facts_on(&subject).next().is_some() {
            ConstraintState::Stale
        } else {
            ConstraintState::Unchecked
        }
    }

    /// Whether proofs on each partition alone add up to a proof on the table.
    pub fn holds_partition_by_partition(&self, constraint: &Constraint) -> bool {
        let in_key = self
            .table
            .spec
            .partition_columns
            .iter()
            .all(|column| constraint.columns.contains(&column.name));
        let is_spelled_twice = self
            .problems
            .iter()
            .any(|problem| matches!(problem, Problem::DuplicatePartition { .. }));
        !constraint.kind.forbids_duplicates()
            || (in_key && !is_spelled_twice && self.lake.is_none())
    }
}

fn fact_key(fact: &Fact) -> (&Subject, Option<&str>) {
    (&fact.subject, fact.partition.as_deref())
}

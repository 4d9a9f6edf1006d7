//! Stages new entries for the partitions of an index that are not current.

mod unit;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_metastore::{Fact, Partition, StagedFile, TableChange, Transaction};
use skep_runtime::Resources;

use crate::coverage::{FORMAT_VERSION, Readers, Record};
use crate::{Index, Result};
pub use unit::BuildUnit;
use unit::{Built, Outcome};

const ENTRY_FILE: &str = "000000_0";

/// What a build does with a partition that holds a file which cannot be read as the table says.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unreadable {
    Fail,
    /// Leaves the partition's entries as they are, with a notice.
    Skip,
}

impl<'a> Index<'a> {
    /// Stages new entries for those of the partitions that are not current, in `change` of the index
    /// table. Returns the facts that the base table must get in the same commit.
    pub fn build(
        &self,
        partitions: impl IntoIterator<Item = &'a Partition>,
        unreadable: Unreadable,
        transaction: &Transaction,
        change: &mut TableChange,
        resources: &Resources,
    ) -> Result<Vec<Fact>> {
        let readers = match Readers::of(self) {
            Err(cause) if unreadable == Unreadable::Skip => {
                resources.notice(format!("index {} stays stale: {cause}", self.name()));
                return Ok(Vec::new());
            }
            readers => readers?,
        };
        let (mut units, mut targets, mut bytes) = (Vec::new(), Vec::new(), 0);
        let layout = std::sync::Arc::new(self.layout.clone());
        // Two spellings of one value share a partition of the index, which serves the first.
        for partition in partitions.into_iter().dedup_by(|a, b| a.values == b.values) {
            let coverage = self.coverage(partition);
            if !coverage.is_current() {
                let write = transaction.stage(self.stored, &partition.values)?;
                bytes += coverage.uncovered().map(|file| file.stamp.size).sum::<u64>();
                units.push(BuildUnit::new(
                    &layout,
                    &readers,
                    coverage,
                    transaction.attempts_at(&write)?,
                    unreadable,
                ));
                targets.push((partition, write));
            }
        }
        if units.is_empty() {
            return Ok(Vec::new());
        }
        let progress = resources.progress(&format!("indexing {}", self.name()), Some(bytes));
        let outcomes = if resources.cluster().is_some() {
            let share = bytes / units.len() as u64;
            resources.distribute_with(units, |_| progress.advance(0, share))?
        } else {
            let lanes = (resources.threads() / units.len()).max(1);
            resources.run_units(units, |unit| unit.build(lanes, resources, &progress))?
        };

        let mut built = Vec::new();
        for ((partition, mut write), outcome) in targets.into_iter().zip(outcomes) {
            match outcome {
                Outcome::Built(Built { file, xxh3, contents, rows }) => {
                    let name = ENTRY_FILE.to_owned();
                    write.adopt(
                        StagedFile { name, xxh3, rows: contents.entries, survey: None },
                        file,
                    )?;
                    change.writes.push(write);
                    built.push((partition, contents, rows));
                }
                Outcome::Skipped(cause) => {
                    resources.notice(format!("index {} stays stale: {cause}", self.name()));
                }
            }
        }
        let after = change.after()?;
        let fact = |(partition, contents, rows): (&Partition, _, Vec<u64>)| {
            let stored = after.partition(&partition.values).expect("it was just written").digest();
            let files = partition.files.iter().zip(rows);
            let files =
                files.map(|(file, rows)| (file.name.clone(), file.identity, rows)).collect();
            let record = Record { version: FORMAT_VERSION, stored, contents, files };
            Ok(self.base.partition_fact(self.subject(), partition, true, &record)?)
        };
        built.into_iter().map(fact).collect()
    }
}

//! Describes this warehouse's tables to a metastore, or to a person who will.

use itertools::Itertools;
use skep_hms::export::{Target, export};
use skep_hms::{Metastore, Push, Registration, Totals};
use skep_layout::{partition, property};
use skep_metastore::{ConstraintState, Partition, Snapshot, Table};
use skep_planner::statistics::partition_rows;

use super::Transfer;
use crate::constraints::{Parents, lock_with_parents};
use crate::error::refuse;
use crate::{Result, Session};

impl Session {
    /// Every table is compared before any is changed.
    pub fn push(&self, transfer: &Transfer) -> Result<Vec<Push>> {
        let metastore = Metastore::new(&transfer.uri, transfer.timeout)?;
        let databases =
            self.warehouse().databases()?.into_iter().map(|database| database.name).collect_vec();
        let tables_of = |database: &str| {
            Ok(self
                .warehouse()
                .tables(Some(database))?
                .into_iter()
                .map(|table| table.name.table)
                .collect())
        };
        let mut tables = Vec::new();
        for wanted in self.wanted(&transfer.tables, &databases, tables_of)? {
            let table = self.warehouse().table(&wanted.name)?;
            if !wanted.by_pattern || is_plain(&table) {
                tables.push(table);
            }
        }
        if tables.is_empty() {
            refuse!("only views and index tables match, and those stay in skep");
        }
        let described =
            tables.iter().map(|table| Ok((self.registration(table)?, table.id.to_string())));
        let pushes = metastore.plan(&described.collect::<Result<Vec<_>>>()?)?;
        self.resources().check_cancelled()?;
        if !transfer.dry_run {
            metastore.push(&pushes)?;
        }
        Ok(pushes)
    }

    /// The statements or JSON that register a table and its partitions with `target`.
    pub fn export(&self, table: &str, target: Target) -> Result<String> {
        let table = self.table(&skep_hiveql::parse_name(table)?)?;
        Ok(export(&self.registration(&table)?, target)?)
    }

    fn registration(&self, table: &Table) -> Result<Registration> {
        let name = &table.name;
        if !is_plain(table) {
            refuse!("{name} is a view or an index table, and those stay in skep");
        }
        let _guard = lock_with_parents(self, name, &table.spec.constraints)?;
        let snapshot = self.warehouse().snapshot(name)?;
        let mut spec = snapshot.table.spec.clone();
        // With it, a DROP in the other catalog would delete these files.
        spec.properties.retain(|key, _| !key.eq_ignore_ascii_case(property::EXTERNAL_PURGE));
        let parents = Parents::of(self, &snapshot, &spec.constraints)?;
        for key in &mut spec.constraints {
            let state = parents.state(&snapshot, key);
            if key.rely && state != ConstraintState::Proven {
                key.rely = false;
                self.resources().notice(format!(
                    "key {} of {name} is {state}, so it goes without RELY; skep check proves it",
                    key.name
                ));
            }
            (key.enabled, key.validated) = (false, false);
        }
        self.warn_of_unproven_buckets(&snapshot);
        let totals = |found: &Partition| Totals {
            files: found.files.len(),
            bytes: found.bytes(),
            rows: partition_rows(&snapshot, found),
        };
        let is_partitioned = !spec.partition_columns.is_empty();
        let partitions = snapshot.partitions.iter().filter(|_| is_partitioned).map(|found| {
            skep_hms::Partition {
                // The values are spelled as the directories are.
                values: found
                    .name
                    .split('/')
                    .filter_map(partition::split_directory_name)
                    .map(|(_, value)| value)
                    .collect(),
                location: found.location.uri(),
                bucketing: found.bucketing.clone(),
                totals: Some(totals(found)),
            }
        });
        Ok(Registration {
            name: name.clone(),
            location: snapshot.table.location.uri(),
            totals: snapshot.partitions.first().filter(|_| !is_partitioned).map(totals),
            partitions: partitions.collect(),
            spec,
        })
    }

    fn warn_of_unproven_buckets(&self, snapshot: &Snapshot) {
        let unproven = snapshot.partitions.iter().map(|partition| match &partition.bucketing {
            Some(bucketing) => partition
                .files
                .iter()
                .filter(|file| {
                    !file.is_placed() || !(bucketing.sort.is_empty() || file.is_sorted())
                })
                .count(),
            None => 0,
        });
        if let count @ 1.. = unproven.sum::<usize>() {
            let name = &snapshot.table.name;
            self.resources().notice(format!(
                "other engines will trust the buckets of {name}, which are not proven for {count} of its files; run skep check {name}"
            ));
        }
    }
}

fn is_plain(table: &Table) -> bool {
    !table.is_view() && !table.is_index()
}

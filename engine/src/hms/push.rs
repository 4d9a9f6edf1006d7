//! Describes this warehouse's tables to a metastore, or to a person who will.

use arrow::array::AsArray;
use itertools::Itertools;
use skep_hms::export::{Target, export};
use skep_hms::{Metastore, Push, Registration, Totals};
use skep_layout::{Format, TableName, TextOptions, TimestampUnit, partition, property};
use skep_metastore::{ConstraintState, Partition, Snapshot, Table};
use skep_planner::statistics::partition_rows;
use skep_storage::format::Scan;
use skep_validator::{Options, Report};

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
        let described = tables
            .iter()
            .map(|table| Ok((self.registration(table, transfer.reader)?, table.id.to_string())));
        let pushes = metastore.plan(&described.collect::<Result<Vec<_>>>()?)?;
        pushes
            .iter()
            .filter(|push| push.withholds_buckets)
            .for_each(|push| self.tell_of_withheld_buckets(&push.name));
        self.resources().check_cancelled()?;
        if !transfer.dry_run {
            metastore.push(&pushes)?;
        }
        Ok(pushes)
    }

    /// The statements or JSON that register a table and its partitions with `target`.
    pub fn export(&self, table: &str, target: Target) -> Result<String> {
        let table = self.table(&skep_hiveql::parse_name(table)?)?;
        let registration = self.registration(&table, Some(target))?;
        if registration.withholds_buckets() {
            self.tell_of_withheld_buckets(&table.name);
        }
        Ok(export(&registration, target)?)
    }

    fn tell_of_withheld_buckets(&self, name: &TableName) {
        self.resources().notice(format!("{name} goes without its buckets, as Hive 2 and Spark take bucketing version 2 for version 1; if neither uses the catalog, give --for hive3 or --for trino"));
    }

    /// Trino reads an escaped line break as the letter after the escape.
    fn refuse_escaped_line_breaks(&self, snapshot: &Snapshot) -> Result<()> {
        let Ok(Format::Text(TextOptions { escape: Some(escape), .. })) =
            snapshot.table.spec.effective_format()
        else {
            return Ok(());
        };
        let lines = crate::inspect::as_lines(&skep_table::admit(snapshot)?);
        let files =
            snapshot.partitions.iter().flat_map(|partition| lines.files(partition)).collect_vec();
        let scan =
            Scan::new(lines.columns().iter().map(|column| &column.name), TimestampUnit::Exact);
        let has_break = |line: &str| {
            let mut bytes = line.bytes();
            std::iter::from_fn(|| bytes.find(|byte| *byte == escape).and_then(|_| bytes.next()))
                .any(|escaped| b"nr".contains(&escaped))
        };
        self.resources().run_units(&files, |file| {
        for batch in lines.open(file)?.scan(&scan)? {
            if batch?.column(0).as_string::<i32>().iter().flatten().any(has_break) {
                refuse!("{} has an escaped line break, which Trino would read as the letter n or r; store the table as PARQUET or ORC", file.location);
            }
        }
        Ok(())
    }).map(drop)
    }

    fn registration(&self, table: &Table, reader: Option<Target>) -> Result<Registration> {
        if table.spec.format.is_lakehouse() {
            let cause = format!(
                "is stored as {}, which only its own engine can register",
                table.spec.format
            );
            return Err(skep_hms::Error::Unsupported { table: table.name.clone(), cause }.into());
        }
        let name = &table.name;
        if !is_plain(table) {
            refuse!("{name} is a view or an index table, and those stay in skep");
        }
        let _guard = lock_with_parents(self, name, &table.spec.constraints)?;
        let mut snapshot = self.warehouse().snapshot(name)?;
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
        if reader.is_some_and(Target::is_trino) {
            self.refuse_escaped_line_breaks(&snapshot)?;
        }
        self.prove_buckets(&mut snapshot)?;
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
            lists_partitions: true,
            knows_version_2: reader.is_some_and(Target::knows_version_2),
        })
    }

    /// Other engines trust buckets unread, so those that have no proof get one first.
    fn prove_buckets(&self, snapshot: &mut Snapshot) -> Result<()> {
        if snapshot.partitions.iter().all(|partition| partition.bucketing.is_none())
            || skep_table::admit(snapshot).is_err()
        {
            return Ok(());
        }
        let Report { findings, failures, proofs, .. } =
            skep_validator::check(snapshot, &Options::layout(), &[], self.resources())?;
        self.warehouse().record(snapshot, proofs.clone())?;
        snapshot.apply(&proofs);
        let errors = findings.iter().filter(|found| found.is_error());
        let mut faults = errors
            .map(|found| format!("{}: {}: {}", found.rule.name, found.place(), found.message))
            .chain(failures);
        match faults.next() {
            Some(fault) => refuse!(
                "other engines would trust the buckets of {}, which do not hold: {fault}\n  help: see `skep check`",
                snapshot.table.name
            ),
            None => Ok(()),
        }
    }
}

fn is_plain(table: &Table) -> bool {
    !table.is_view() && !table.is_index()
}

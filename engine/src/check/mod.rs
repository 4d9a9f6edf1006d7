//! Checks tables against what they declare, in a warehouse or from DDL alone.

mod ddl;
mod selection;

use std::collections::HashSet;

use itertools::Itertools;
use skep_hiveql::{Pattern, parse_name};
use skep_layout::TableName;
use skep_metastore::{Snapshot, Table, TableKind};
use skep_storage::Location;
pub use skep_validator::{Finding, Group, Rule, Severity};
use skep_validator::{Report, keys};

pub use self::ddl::check_ddl;
use self::selection::Selection;
use crate::constraints::{Parents, lock_with_parents};
use crate::error::refuse;
use crate::{Error, Result, Session, index};

#[derive(Clone, Debug, Default)]
pub struct CheckOptions {
    /// The groups of rules to check. With none, all are.
    pub only: Vec<Group>,
    /// Read every file again, whatever is proven.
    pub full: bool,
    /// A condition on partition columns, such as `dt >= '2024-01-01'`.
    pub filter: Option<String>,
}

impl CheckOptions {
    fn rules(&self) -> skep_validator::Options {
        skep_validator::Options { groups: self.only.clone(), full: self.full }
    }
}

/// What the check of one table found.
#[derive(Clone, Debug)]
pub struct CheckedTable {
    pub name: TableName,
    pub location: Location,
    pub findings: Vec<Finding>,
    /// Why part of the table could not be checked.
    pub failures: Vec<String>,
    pub files_read: u64,
    /// Files that were not opened.
    pub files_reused: u64,
    pub rows_read: u64,
}

impl CheckedTable {
    fn new(snapshot: &Snapshot, report: Report) -> Self {
        let Report { findings, failures, opened, .. } = report;
        let directories: HashSet<_> = opened.keys().filter_map(Location::parent).collect();
        let reread = (snapshot.partitions.iter())
            .filter(|partition| directories.contains(&partition.location))
            .flat_map(|partition| &partition.files)
            .filter(|file| opened.contains_key(&file.location));
        Self {
            name: snapshot.table.name.clone(),
            location: snapshot.table.location.clone(),
            findings,
            failures,
            files_read: opened.len() as u64,
            files_reused: (snapshot.files().count() - reread.count()) as u64,
            rows_read: opened.values().sum(),
        }
    }
}

impl Session {
    /// Checks the named tables, or all, and records what it proves. A name may hold `*`.
    pub fn check(&self, names: &[String], options: &CheckOptions) -> Result<Vec<CheckedTable>> {
        let tables = self.tables_to_check(names)?;
        let selection = Selection::new(&tables, options.filter.as_deref())?;
        selection.check(self.resources(), |table, wanted| {
            let (warehouse, rules) = (self.warehouse(), options.rules());
            let keys = if rules.includes(Group::Keys) { &table.spec.constraints[..] } else { &[] };
            let _guard = lock_with_parents(self, &table.name, keys)?;
            let snapshot =
                warehouse.snapshot_where(&table.name, |values| wanted.matches(values))?;
            if !wanted.has_chosen(&snapshot)? {
                return Ok(None);
            }
            let parents = Parents::of(self, &snapshot, keys)?;
            let mut report =
                skep_validator::check(&snapshot, &rules, &parents.snapshots(), self.resources())?;
            warehouse.record(&snapshot, std::mem::take(&mut report.proofs))?;
            keys::remove_unused_summaries(&snapshot)?;
            if rules.includes(Group::Indexes) {
                index::check(self, &snapshot, options.full, &mut report)?;
            }
            Ok(Some(CheckedTable::new(&snapshot, report)))
        })
    }

    pub(crate) fn tables_to_check(&self, names: &[String]) -> Result<Vec<Table>> {
        let mut all = self.warehouse().tables(None)?;
        all.retain(|table| matches!(table.kind, TableKind::Managed | TableKind::External));
        if all.is_empty() {
            let root = self.warehouse().root().display();
            refuse!(
                "the warehouse {root} has no tables to check; name another with -w, or check files with --ddl"
            );
        }
        let mut tables = Vec::new();
        for name in names {
            if !name.contains('*') {
                let table = self.table(&parse_name(name)?)?;
                match &table.kind {
                    TableKind::View { .. } => {
                        refuse!("{} is a view; check the tables beneath it", table.name)
                    }
                    TableKind::Index { of } => {
                        refuse!("{} holds an index; it is checked with {of}", table.name)
                    }
                    TableKind::Managed | TableKind::External => tables.push(table),
                }
                continue;
            }
            let pattern = Pattern(if name.contains('.') {
                name.clone()
            } else {
                format!("{}.{name}", self.database())
            });
            let matching =
                all.iter().filter(|table| pattern.matches(&table.name.to_string())).collect_vec();
            if matching.is_empty() {
                refuse!("no table matches {name}; SHOW TABLES lists them");
            }
            tables.extend(matching.into_iter().cloned());
        }
        Ok(if names.is_empty() {
            all
        } else {
            tables.into_iter().unique_by(|table| table.id).collect()
        })
    }
}

impl From<skep_validator::Error> for Error {
    fn from(error: skep_validator::Error) -> Self {
        match error {
            skep_validator::Error::Storage(cause) => cause.into(),
            skep_validator::Error::Metastore(cause) => cause.into(),
            other => Self::sorted(Box::new(other)),
        }
    }
}

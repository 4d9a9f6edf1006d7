//! Checks tables against what they declare: in a warehouse, from DDL, or from their files alone.

mod checker;
mod claims;
pub mod dbt;
mod ddl;
mod definitions;
mod help;
mod lint;
mod rows;
mod selection;

use itertools::Itertools;
use skep_hiveql::{Pattern, parse_name};
use skep_ingest::InputOptions;
use skep_layout::TableName;
use skep_metastore::{Snapshot, Table, TableKind};
use skep_runtime::Resources;
use skep_storage::Location;
use skep_validator::Report;
pub use skep_validator::{Finding, Group, Rule, Severity, SourceLine};

use self::checker::Checker;
pub use self::claims::{Claim, ClaimForm, is_meant};
pub use self::ddl::check_ddl;
pub use self::definitions::{Definitions, Script};
pub use self::lint::lint;
use crate::error::refuse;
pub use crate::files::is_path;
use crate::{Error, Result, Session};

#[derive(Clone, Debug, Default)]
pub struct CheckOptions {
    /// The groups of rules to check. With none, all are.
    pub only: Vec<Group>,
    /// Read every file again, whatever is proven.
    pub full: bool,
    /// A condition on partition columns, such as `dt >= '2024-01-01'`.
    pub filter: Option<String>,
    /// Checked beside those that the tables declare.
    pub claims: Vec<Claim>,
    /// A directory for the rows behind the findings.
    pub rows_to: Option<String>,
    /// A directory that keeps the proofs of tables that are in no warehouse.
    pub state: Option<String>,
    /// The Iceberg snapshot, branch or tag, or the Delta version, if it is not the current one.
    pub snapshot: Option<String>,
    /// How to read a path of CSV or JSON Lines.
    pub input: InputOptions,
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
    /// The file of offending rows, and how many it has.
    pub rows_written: Option<(Location, u64)>,
}

impl CheckedTable {
    fn new(snapshot: &Snapshot, Report { findings, failures, opened, .. }: Report) -> Self {
        Self {
            findings,
            failures,
            files_read: opened.len() as u64,
            files_reused: snapshot
                .files()
                .filter(|file| opened.is_empty() || !opened.contains_key(&file.location))
                .count() as u64,
            rows_read: opened.values().sum(),
            ..Self::unread(snapshot.table.name.clone(), snapshot.table.location.clone())
        }
    }

    fn unread(name: TableName, location: Location) -> Self {
        Self {
            name,
            location,
            findings: Vec::new(),
            failures: Vec::new(),
            files_read: 0,
            files_reused: 0,
            rows_read: 0,
            rows_written: None,
        }
    }

    /// Stands for a file, of data or of DDL, of which no table could be made.
    fn failed(path: &str, failure: String) -> Self {
        Self {
            failures: vec![failure],
            ..Self::unread(TableName::of_path(path), Location::local(path))
        }
    }
}

/// Checks folders, files, globs or S3 addresses. No warehouse is opened.
pub fn check_files(
    paths: &[String],
    options: &CheckOptions,
    resources: &Resources,
) -> Result<Vec<CheckedTable>> {
    Checker::new(None, &[], options, resources)?.check(Vec::new(), paths)
}

impl Session {
    /// Checks the named tables, or all, and records what it proves. A name may hold `*`, or be a path.
    pub fn check(&self, names: &[String], options: &CheckOptions) -> Result<Vec<CheckedTable>> {
        let (paths, tables): (Vec<_>, Vec<_>) =
            names.iter().cloned().partition(|name| is_path(name));
        let tables = if tables.is_empty() && !paths.is_empty() {
            Vec::new()
        } else {
            self.tables_to_check(&tables)?
        };
        Checker::new(Some(self), &[], options, &self.resources_for_files())?.check(tables, &paths)
    }

    /// The tables that a check of all would cover.
    pub fn checkable_tables(&self) -> Result<Vec<TableName>> {
        let tables = self.warehouse().tables(None)?.into_iter();
        Ok(tables
            .filter(|table| matches!(table.kind, TableKind::Managed | TableKind::External))
            .map(|table| table.name)
            .collect())
    }

    pub(crate) fn tables_to_check(&self, names: &[String]) -> Result<Vec<Table>> {
        let mut all = self.warehouse().tables(None)?;
        all.retain(|table| matches!(table.kind, TableKind::Managed | TableKind::External));
        if all.is_empty() {
            let root = self.warehouse().root().display();
            refuse!(
                "the warehouse {root} has no tables to check; name another with -w, or check files by a path with a slash in it, or with --ddl"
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

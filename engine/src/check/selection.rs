//! The tables and partitions that a check covers.

use std::cell::Cell;

use skep_dialect::PartitionFilter;
use skep_layout::Value;
use skep_metastore::{Problem, Snapshot, Table, TableKind};
use skep_runtime::Resources;

use super::CheckedTable;
use crate::error::refuse;
use crate::{Error, Result};

pub(super) struct Selection<'a> {
    tables: Vec<(&'a Table, Wanted)>,
    filter: Option<&'a str>,
    /// The tables that the filter does not apply to, and why.
    passed_over: Vec<(&'a Table, Error)>,
}

/// Which partitions of one table are chosen.
pub(super) struct Wanted {
    filter: Option<PartitionFilter>,
    failure: Cell<Option<Error>>,
}

impl Wanted {
    /// A filter that fails says no; [`Self::has_chosen`] then gives the error.
    pub fn matches(&self, values: &[Value]) -> bool {
        let matches = self.filter.as_ref().map_or(Ok(true), |filter| filter.matches(values));
        matches.map_err(|failure| self.failure.set(Some(failure.into()))).unwrap_or(false)
    }

    pub fn has_chosen(&self, snapshot: &Snapshot) -> Result<bool> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        let is_missing = |problem: &Problem| matches!(problem, Problem::MissingPartition { .. });
        Ok(self.filter.is_none()
            || !snapshot.partitions.is_empty()
            || snapshot.problems.iter().any(is_missing))
    }
}

impl<'a> Selection<'a> {
    pub fn new(tables: &'a [Table], filter: Option<&'a str>) -> Result<Self> {
        let mut selection = Self { tables: Vec::new(), filter, passed_over: Vec::new() };
        for table in tables {
            if filter.is_some() && table.spec.format.is_lakehouse() {
                let cause = "its partition values are claims that only a whole check can test, and a check reads only what is new; leave out --where";
                selection.passed_over.push((table, Error::Invalid(cause.to_owned())));
                continue;
            }
            match filter
                .map(|text| PartitionFilter::new(text, &table.spec.partition_columns))
                .transpose()
            {
                Ok(filter) => {
                    selection.tables.push((table, Wanted { filter, failure: Cell::new(None) }))
                }
                Err(cause) => selection.passed_over.push((table, cause.into())),
            }
        }
        let most_telling = selection
            .passed_over
            .iter()
            .max_by_key(|(table, _)| table.spec.partition_columns.len());
        match most_telling {
            Some((table, cause)) if selection.tables.is_empty() => {
                refuse!("{}: {cause}", table.name)
            }
            _ => Ok(selection),
        }
    }

    /// Checks each table in turn. One that fails does not stop the rest.
    pub fn check(
        &self,
        resources: &Resources,
        check: impl Fn(&Table, &Wanted) -> Result<Option<CheckedTable>>,
    ) -> Result<Vec<CheckedTable>> {
        for (table, _) in &self.passed_over {
            resources
                .notice(format!("{} was not checked, as --where does not apply to it", table.name));
        }
        let mut checked = Vec::new();
        for (table, wanted) in &self.tables {
            let result = require_directory(table).and_then(|()| check(table, wanted));
            resources.check_cancelled()?;
            checked.extend(result.unwrap_or_else(|failure| {
                let mut report = skep_validator::Report::default();
                report.failures.push(failure.to_string());
                Some(CheckedTable::new(&Snapshot::empty((*table).clone()), report))
            }));
        }
        if let (Some(filter), []) = (self.filter, &checked[..]) {
            refuse!(
                "no partition matches {filter}, so nothing was checked; SHOW PARTITIONS lists them"
            );
        }
        Ok(checked)
    }
}

/// An external table whose directory has gone would otherwise pass as empty.
fn require_directory(table: &Table) -> Result<()> {
    if table.kind == TableKind::External
        && !table.spec.format.is_lakehouse()
        && table.location.entry()?.is_none()
    {
        refuse!("its directory {} does not exist", table.location);
    }
    Ok(())
}

//! Registers a metastore's tables here, as external ones.

use std::collections::HashSet;

use itertools::Itertools;
use skep_hms::{Action, Metastore, Registration};
use skep_layout::{TableSpec, partition};
use skep_metastore::{Change, NewPartition, Problem, Snapshot, Table, TableChange, TableKind};
use skep_storage::Location;

use super::{Pulled, Transfer};
use crate::error::refuse;
use crate::{Result, Session};

impl Session {
    /// Takes all of the tables or none. No data file is opened, so nothing is proven yet.
    pub fn pull(&self, transfer: &Transfer) -> Result<Vec<Pulled>> {
        let metastore =
            Metastore::new(&skep_hms::with_usual_secrets(&transfer.uri), transfer.timeout)?;
        let mut tables = Vec::new();
        for wanted in self.wanted(&transfer.tables, &metastore.databases()?, |database| {
            Ok(metastore.tables(database)?)
        })? {
            self.resources().check_cancelled()?;
            match metastore.pull(&wanted.name) {
                Err(cause @ skep_hms::Error::Unsupported { .. }) if wanted.by_pattern => {
                    self.resources().notice(format!("skipped: {cause}"));
                }
                pulled => tables.push(pulled?),
            }
        }
        if tables.is_empty() {
            refuse!("skep can read none of the tables that match");
        }
        let warehouse = self.warehouse();
        let transaction =
            warehouse.begin(&tables.iter().map(|table| table.name.clone()).collect_vec())?;
        let changes: Vec<TableChange> =
            tables.iter().map(|table| self.change_to(table)).try_collect()?;
        let summary = |(table, change): (&Registration, &TableChange)| Pulled {
            name: table.name.clone(),
            action: action(change),
            partitions: table.partitions.len(),
        };
        let pulled = tables.iter().zip(&changes).map(summary).collect();
        if !transfer.dry_run {
            let known: HashSet<String> =
                warehouse.databases()?.into_iter().map(|database| database.name).collect();
            for database in tables
                .iter()
                .map(|table| &table.name.database)
                .dedup()
                .filter(|name| !known.contains(*name))
            {
                warehouse.create_database(database, None, None, Default::default())?;
            }
            let tables =
                changes.into_iter().filter(|change| action(change) != Action::Keep).collect();
            self.commit(transaction, Change { tables, ..Change::default() })?;
        }
        Ok(pulled)
    }

    fn change_to(&self, remote: &Registration) -> Result<TableChange> {
        let Registration { name, spec, location, .. } = remote;
        name.validate()?;
        let location = Location::parse(location)?;
        let declared =
            || Table::new(name.clone(), spec.clone(), TableKind::External, location.clone());
        let mut change = match self.warehouse().find_table(name)? {
            None if spec.format.is_lakehouse() => {
                return Ok(TableChange::create(self.warehouse().first_snapshot(declared())?));
            }
            None => TableChange::create(Snapshot::without_warehouse(
                declared(),
                self.resources(),
                |_| true,
            )?),
            Some(old) if old.kind != TableKind::External => refuse!(
                "{name} is one of this warehouse's own; rename it, or pull into another warehouse"
            ),
            Some(old) if spec.format.is_lakehouse() && old.spec.format == spec.format => {
                let mut table = Table { location, ..old.clone() };
                table.spec.properties.extend(spec.properties.clone());
                let mut change = TableChange::alter(old);
                change.table = self.warehouse().up_to_date(table)?;
                return Ok(change);
            }
            Some(old) if old.spec.format.is_lakehouse() || spec.format.is_lakehouse() => refuse!(
                "{name} is stored as {} here; DROP TABLE leaves its files, so drop it and pull again",
                old.spec.format
            ),
            Some(old)
                if old.location != location
                    || old.spec.partition_columns != spec.partition_columns =>
            {
                refuse!(
                    "{name} has another location or other partition columns here; DROP TABLE leaves its files, so drop it and pull again"
                )
            }
            Some(old) => {
                let mut change = TableChange::of(self.warehouse().snapshot(name)?);
                change.table.spec = keeping_local(spec.clone(), old.spec)?;
                change
            }
        };
        let is_rebucketed = change.before.table.spec.bucketing != change.table.spec.bucketing;
        let mut registered = HashSet::new();
        for partition in &remote.partitions {
            let pairs = spec.partition_columns.iter().zip(&partition.values);
            let values: Vec<_> =
                pairs.map(|(column, text)| partition::parse_value(column, text)).try_collect()?;
            if !registered.insert(values.clone()) {
                refuse!(
                    "{name} has two partitions with the values ({}); drop one in the metastore",
                    values.iter().join(", ")
                );
            }
            let location = Location::parse(&partition.location)?;
            let bucketing = if partition.bucketing == spec.bucketing {
                &change.table.spec.bucketing
            } else {
                &partition.bucketing
            }
            .clone();
            let found = change.before.partition(&values).filter(|found| found.location == location);
            if is_rebucketed || found.is_none_or(|found| found.bucketing != bucketing) {
                let location = found
                    .filter(|found| found.location == change.table.location.join(&found.name))
                    .map_or(Some(location), |_| None);
                change.add_partitions.push(NewPartition { values, location, bucketing });
            }
        }
        // Hive does not read a directory that it has no partition for.
        let unregistered = change
            .before
            .partitions
            .iter()
            .filter(|found| !found.values.is_empty() && !registered.contains(&found.values));
        let gone = change.before.problems.iter().filter_map(|problem| match problem {
            Problem::MissingPartition { name, values, .. } if !registered.contains(values) => {
                Some(name)
            }
            _ => None,
        });
        if remote.lists_partitions {
            change.drop_partitions =
                unregistered.map(|found| &found.name).chain(gone).cloned().collect();
        }
        Ok(change)
    }
}

fn action(change: &TableChange) -> Action {
    let is_same = change.table == change.before.table
        && change.add_partitions.is_empty()
        && change.drop_partitions.is_empty();
    match change.action {
        skep_metastore::Action::Create => Action::Create,
        _ if is_same => Action::Keep,
        _ => Action::Update,
    }
}

/// The indexes, constraints and settings that were added here outlive a second pull.
fn keeping_local(mut pulled: TableSpec, local: TableSpec) -> Result<TableSpec> {
    pulled.constraints.retain(|new| {
        !local.constraints.iter().any(|old| old.kind == new.kind && old.columns == new.columns)
    });
    pulled.constraints.splice(..0, local.constraints);
    pulled
        .properties
        .extend(local.properties.into_iter().filter(|(key, _)| key.starts_with("skep.")));
    pulled.indexes = local.indexes;
    // A metastore cannot say where NULLs sort.
    if let Some((own, theirs)) = local.bucketing.zip(pulled.bucketing.as_mut())
        && own.refines(theirs)
    {
        *theirs = own;
    }
    for index in &pulled.indexes {
        for name in index
            .columns
            .iter()
            .map(String::as_str)
            .chain(index.aggregates.iter().filter_map(|one| one.column()))
        {
            let old = local
                .columns
                .iter()
                .find(|column| column.name == name)
                .map(|column| &column.data_type);
            if old.is_some() && pulled.column(name).ok().map(|column| &column.data_type) != old {
                refuse!(
                    "column `{name}` has changed in the metastore; drop the index {} and pull again",
                    index.name
                );
            }
        }
    }
    pulled.validate()?;
    Ok(pulled)
}

//! `SET LOCATION`, `SET FILEFORMAT` and `SET SERDE`. They move and rewrite no file, so they are
//! refused where stored rows would drop out of sight or read otherwise.

use std::mem::discriminant;

use skep_hiveql::{PartitionSpec, Properties, storage};
use skep_layout::{Format, ReadOptions, TableSpec};
use skep_metastore::{NewPartition, Snapshot, TableChange, TableKind, Warehouse};
use skep_storage::Location;
use skep_storage::format::sniff;

use super::{partitions, properties};
use crate::error::refuse;
use crate::partition_clause::PartitionValues;
use crate::{Result, Session};

pub(super) fn set_location(
    session: &Session,
    change: &mut TableChange,
    clause: &PartitionSpec,
    text: &str,
) -> Result<()> {
    let (before, table) = (&change.before, &mut change.table);
    let (name, is_managed) = (table.name.clone(), table.owns_files());
    let refuse_hiding = |old: &Location| {
        refuse!(
            "the rows of {name} in {old} would drop out of sight; copy them with INSERT … SELECT, or TRUNCATE first"
        )
    };
    if !clause.is_empty() {
        let (old, location) = (named_partition(before, clause)?, partitions::locate(table, text)?);
        if is_managed && !old.files.is_empty() && old.location != location {
            return refuse_hiding(&old.location);
        }
        let (values, bucketing) = (old.values.clone(), old.bucketing.clone());
        change.add_partitions.push(NewPartition { values, location: Some(location), bucketing });
        return Ok(());
    }
    let location = Location::parse(text)?;
    if location == table.location {
        return Ok(());
    }
    let filled = before
        .partitions
        .iter()
        .filter(|old| !old.files.is_empty() && old.location.relative_to(&table.location).is_some());
    for old in filled {
        if is_managed {
            return refuse_hiding(&table.location);
        }
        // As in Hive, the partitions that there are stay where they are.
        if !old.values.is_empty() {
            let (values, bucketing) = (old.values.clone(), old.bucketing.clone());
            change.add_partitions.push(NewPartition {
                values,
                location: Some(old.location.clone()),
                bucketing,
            });
        }
    }
    if !change.add_partitions.is_empty() {
        session.resources().notice(format!("the partitions that {name} has stay in {}; ALTER TABLE … PARTITION (…) SET LOCATION repoints each", table.location));
    }
    if is_managed && Warehouse::holds_files(&location)? {
        table.kind = TableKind::External;
        session.resources().notice(format!("{location} already holds files, so {name} is now an external table: DROP TABLE will leave them"));
    }
    table.location = location;
    Ok(())
}

pub(super) fn set_format(
    change: &mut TableChange,
    clause: &PartitionSpec,
    format: Option<&Format>,
    serde_properties: &Properties,
) -> Result<()> {
    let (before, spec) = (&change.before, &mut change.table.spec);
    // Naming the format that it has already keeps its delimiters.
    let is_other =
        |new: &&Format| !matches!((new, &spec.format), (Format::Text(_), Format::Text(_)));
    if let Some(format) = format.filter(is_other) {
        spec.format = format.clone();
    }
    for (key, value) in serde_properties {
        let is_delimiter = match &mut spec.format {
            Format::Text(options) => options.set(key, value)?,
            _ => false,
        };
        if is_delimiter {
            spec.properties.remove(key);
        }
    }
    let mut adopted = Properties::new();
    storage::adopt_properties(&spec.format, serde_properties, &mut adopted);
    spec.properties.extend(adopted);

    let (name, old) = (&before.table.name, &before.table.spec);
    if !clause.is_empty() {
        named_partition(before, clause)?;
        if reading(spec)? != reading(old)? {
            refuse!(
                "all partitions of {name} share one format; change the table's, or copy this partition to a table of its own"
            );
        }
        *spec = old.clone();
        return Ok(());
    }
    if reading(spec)? != reading(old)? {
        check_files(before, spec)?;
    }
    if before.table.owns_files() {
        properties::check_writable(spec)?;
    }
    Ok(())
}

fn reading(spec: &TableSpec) -> Result<(Format, Option<ReadOptions>)> {
    Ok((spec.effective_format()?, ReadOptions::of(spec).ok()))
}

/// Of others' files, a new format may be the right one where the old was wrong.
fn check_files(before: &Snapshot, spec: &TableSpec) -> Result<()> {
    let (name, old) = (&before.table.name, &before.table.spec);
    let kind = |format: &Format| match format {
        Format::Csv(_) | Format::Json(_) => discriminant(&Format::Text(Default::default())),
        other => discriminant(other),
    };
    for file in before.files().filter(|file| file.stamp.size > 0) {
        let is_right_now = file.written.is_some()
            || (!old.partition_columns.is_empty() && kind(&old.format) == kind(&spec.format));
        if is_right_now || kind(&sniff(&file.location.open(None)?)?) != kind(&spec.format) {
            refuse!(
                "{} of {name} would be read otherwise than it was written; create a table in the new format and INSERT the rows",
                file.location
            );
        }
    }
    Ok(())
}

fn named_partition<'s>(
    snapshot: &'s Snapshot,
    clause: &PartitionSpec,
) -> Result<&'s skep_metastore::Partition> {
    let table = &snapshot.table;
    match snapshot.partition(&PartitionValues::of(table, clause)?.complete(table)?) {
        Some(partition) => Ok(partition),
        None => refuse!("{} has no such partition; SHOW PARTITIONS lists them", table.name),
    }
}

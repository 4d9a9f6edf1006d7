//! Keeps an external table's files in the buckets that its other catalogs declare.
//!
//! Hive and Spark trust their own entry for the table, and lose rows once the files leave it.

use itertools::Itertools;
use skep_hiveql::{TableDefinition, print};
use skep_layout::partition::split_directory_name;
use skep_layout::{BucketHash, Bucketing, TableSpec, property};
use skep_metastore::{Partition, Snapshot, Table, TableChange, TableKind};

use crate::Result;
use crate::error::refuse;

/// Notes the layout that a redefinition leaves behind. False if no row's bucket changes.
pub(crate) fn note_redeclared(change: &mut TableChange) -> bool {
    let (old, new) = (&change.before.table.spec, &mut change.table.spec);
    let Some(registered) = old.registered_buckets.as_ref().or(old.bucketing.as_ref()) else {
        return false;
    };
    // A version that the DDL never stated was only skep's guess.
    let hash = new.bucketing.as_ref().filter(|_| old.unstated_version).map(|own| own.hash);
    let registered = Bucketing { hash: hash.unwrap_or(registered.hash), ..registered.clone() };
    let is_moved = change.table.kind == TableKind::External
        && moves_rows(Some(&registered), new.bucketing.as_ref());
    new.registered_buckets = is_moved.then_some(registered);
    is_moved && old.bucketing != new.bucketing
}

/// Refuses writes that rebucket the table, unless forced. Then it gives what other catalogs need.
pub(crate) fn admit(change: &mut TableChange, force: bool) -> Result<Option<String>> {
    let written = change.writes.iter().map(|write| {
        (write.name.as_str(), change.before.partition(&write.values), write.bucketing.as_ref())
    });
    let statements = vet(&change.before, written, force)?;
    if statements.is_some() {
        change.table.spec.registered_buckets = None;
    }
    Ok(statements)
}

/// Each write is given by its partition's name, its stored content and its new layout.
pub(crate) fn vet<'a>(
    snapshot: &Snapshot,
    writes: impl Iterator<Item = (&'a str, Option<&'a Partition>, Option<&'a Bucketing>)>,
    force: bool,
) -> Result<Option<String>> {
    let table = &snapshot.table;
    let moved = writes.filter(|(_, stored, new)| {
        let stored =
            stored.filter(|stored| !stored.files.is_empty()).and_then(|it| it.bucketing.as_ref());
        moves_rows(stored, *new)
            || (*new == table.spec.bucketing.as_ref()
                && moves_rows(table.spec.registered_buckets.as_ref(), *new))
    });
    let moved = moved.map(|(name, ..)| name).collect_vec();
    if table.kind != TableKind::External || moved.is_empty() {
        return Ok(None);
    }
    let statements = for_other_catalogs(table, &moved);
    if !force {
        refuse!(
            "{} is external, and this would change its bucket count, key or hash. An engine whose \
             catalog still declares the old ones would lose rows in silence, so nothing was \
             written.\n  help: give --force (in SQL, SET skep.force=true), and then in each such \
             catalog run:\n{statements}",
            table.name
        );
    }
    Ok(Some(statements))
}

/// An engine that knows of no buckets reads any.
fn moves_rows(old: Option<&Bucketing>, new: Option<&Bucketing>) -> bool {
    old.is_some_and(|old| {
        new.is_none_or(|new| {
            (old.count, &old.columns, old.hash) != (new.count, &new.columns, new.hash)
        })
    })
}

/// The statements that make Hive's or Spark's catalog declare the table's present buckets.
pub(crate) fn for_other_catalogs(
    Table { name, spec, location, .. }: &Table,
    partitions: &[&str],
) -> String {
    let (table, hash) = (print::table_name(name), spec.bucketing.as_ref().map(|own| own.hash));
    if hash == Some(BucketHash::Spark) {
        let plain = TableSpec { constraints: Vec::new(), skew: None, ..spec.clone() };
        let create = print::create_table(name, &plain, true, Some(&location.uri()));
        let recover =
            (!spec.partition_columns.is_empty()).then(|| format!("\nMSCK REPAIR TABLE {table};"));
        return format!(
            "-- Spark cannot alter buckets, so declare the table anew. Drop its old entry only if \
             that is\n-- external: Spark deletes the files of a managed table.\n{create};{}",
            recover.unwrap_or_default()
        );
    }
    let clause = TableDefinition::of(spec)
        .buckets
        .as_ref()
        .map_or("NOT CLUSTERED".to_owned(), print::buckets);
    let version = hash.and_then(BucketHash::hive_version).map(|version| {
        format!(
            "ALTER TABLE {table} SET TBLPROPERTIES ('{}'='{version}');",
            property::BUCKETING_VERSION
        )
    });
    // Hive keeps a layout for each partition.
    let each = partitions.iter().filter(|name| !name.is_empty()).map(|name| {
        let pairs = name.split('/').filter_map(split_directory_name);
        let mut pairs = pairs.map(|(column, value)| {
            format!("{}={}", print::quote_name(&column), print::quote_text(&value))
        });
        format!("ALTER TABLE {table} PARTITION ({}) {clause};", pairs.join(", "))
    });
    [format!("ALTER TABLE {table} {clause};")].into_iter().chain(version).chain(each).join("\n")
}

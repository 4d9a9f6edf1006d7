//! `SET TBLPROPERTIES` and `UNSET TBLPROPERTIES`.

use skep_hiveql::Properties;
use skep_layout::{BucketHash, ReadOptions, TableSpec, property, suggest};
use skep_metastore::{TableChange, TableKind};
use skep_storage::format::WriteOptions;

use crate::Result;
use crate::error::refuse;

pub(super) fn set(change: &mut TableChange, properties: &Properties) -> Result<()> {
    for (key, value) in properties {
        let table = &mut change.table;
        match key.as_str() {
            "comment" => table.spec.comment = Some(value.clone()),
            "EXTERNAL" if value.eq_ignore_ascii_case("true") => table.kind = TableKind::External,
            "EXTERNAL" if table.owns_files() => {}
            "EXTERNAL" => refuse!(
                "{} cannot become managed, as DROP TABLE would then delete files that skep did not write; copy it with CREATE TABLE … AS",
                table.name
            ),
            property::CONSTRAINTS => {
                refuse!("change constraints with ADD CONSTRAINT and DROP CONSTRAINT")
            }
            property::BUCKETING_VERSION => set_version(change, value)?,
            _ => drop(table.spec.properties.insert(key.clone(), value.clone())),
        }
    }
    check_change(change)
}

pub(super) fn unset(change: &mut TableChange, keys: &[String], if_exists: bool) -> Result<()> {
    let spec = &mut change.table.spec;
    for key in keys {
        if key == property::BUCKETING_VERSION && spec.bucketing.is_some() {
            refuse!("a bucketed table always states its '{key}'; set it to '1' or '2'");
        }
        let old = if key == "comment" { spec.comment.take() } else { spec.properties.remove(key) };
        if old.is_none() && !if_exists {
            refuse!("there is no property '{key}'{}", suggest::hint(key, spec.properties.keys()));
        }
    }
    check_change(change)
}

fn set_version(change: &mut TableChange, value: &str) -> Result<()> {
    let key = property::BUCKETING_VERSION;
    let Some(hash) = BucketHash::from_hive_version(value) else {
        refuse!("'{key}' is {value:?}, but must be '1' or '2'");
    };
    // Of others' files this corrects the DDL. Those that skep wrote are known to fit the old hash.
    change.redeclares_partitions = !change.before.table.owns_files();
    let spec = &mut change.table.spec;
    match &mut spec.bucketing {
        None => drop(spec.properties.insert(key.to_owned(), value.trim().to_owned())),
        Some(spark) if spark.hash == BucketHash::Spark => {
            refuse!("this table has Spark's buckets, which have no '{key}'")
        }
        Some(bucketing) => (bucketing.hash, spec.unstated_version) = (hash, false),
    }
    Ok(())
}

fn check_change(change: &TableChange) -> Result<()> {
    let (before, spec) = (&change.before, &change.table.spec);
    if !before.table.owns_files() {
        return Ok(());
    }
    let is_read_otherwise = spec.effective_format()? != before.table.spec.effective_format()?
        || ReadOptions::of(&before.table.spec)
            .is_ok_and(|old| ReadOptions::of(spec).is_ok_and(|new| old != new));
    if is_read_otherwise && before.files().next().is_some() {
        refuse!(
            "the files of {} were written with its present delimiters, NULL text, header lines, encoding and time zone, and this change would alter the values read from them; create a table with the new properties and INSERT the rows",
            before.table.name
        );
    }
    check_writable(spec)
}

/// Refuses, for a managed table, properties that skep could not honour when it writes.
pub(super) fn check_writable(spec: &TableSpec) -> Result<()> {
    if spec.properties.get("transactional").is_some_and(|on| on.eq_ignore_ascii_case("true")) {
        refuse!("skep writes no ACID tables; remove 'transactional'='true'");
    }
    WriteOptions::for_table(spec)?;
    Ok(())
}

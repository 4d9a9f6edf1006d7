//! `--rows-to`: the rows behind a table's findings, as Parquet.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use itertools::Itertools;
use skep_layout::{Column, HiveType, TableName, TimestampUnit, Value};
use skep_metastore::{Snapshot, Table};
use skep_runtime::Resources;
use skep_storage::format::{FileWriter, Scan, WriteOptions};
use skep_storage::{Draft, Location};
use skep_validator::{Finding, Offenders, offending_rows};

use super::claims::Added;
use crate::error::refuse;
use crate::{Error, Result};

/// What a check writes among a table's files would be read as its rows.
pub(super) fn keep_outside(flag: &str, directory: Option<&str>, table: &Location) -> Result<()> {
    let Some(directory) = directory else { return Ok(()) };
    let location = Location::parse(directory)?;
    if location.relative_to(table).is_some_and(|path| {
        !path.split('/').any(|name| name == ".." || skep_layout::file_name::is_hidden(name))
    }) {
        refuse!("{flag} {directory} lies in the table at {table}; name a directory outside it");
    }
    Ok(())
}

/// A file for each table, named so that it is none of the user's.
pub(super) fn outputs(
    tables: &[Table],
    directory: Option<&str>,
) -> Result<HashMap<TableName, Location>> {
    let Some(directory) = directory.map(Location::parse).transpose()? else {
        return Ok(HashMap::new());
    };
    directory.create_directory()?;
    let mut taken = HashSet::new();
    let output = |Table { name, .. }: &Table| {
        let own = name.path().map_or(name.to_string(), |path| {
            path.trim_end_matches('/').rsplit('/').next().unwrap_or(path).to_owned()
        });
        let stem = own.replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "_");
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        let stem = [stem.clone()]
            .into_iter()
            .chain(numbered)
            .find(|stem| taken.insert(stem.clone()))
            .unwrap_or_default();
        (
            name.clone(),
            directory.join(&format!("offending-{}.parquet", stem.trim_end_matches(".parquet"))),
        )
    };
    Ok(tables.iter().map(output).collect())
}

/// Gives the number of rows. With none the file is written too, so that no earlier one is left.
pub(super) fn write(
    snapshot: &Snapshot,
    findings: &[Finding],
    parents: &[&Snapshot],
    added: &Added,
    output: &Location,
    resources: &Resources,
) -> Result<u64> {
    let spec = &snapshot.table.spec;
    let own = |name: &str, data_type| {
        let mut names =
            std::iter::successors(Some(format!("skep_{name}")), |name| Some(format!("{name}_")));
        Column::new(&names.find(|name| spec.column(name).is_err()).unwrap_or_default(), data_type)
    };
    let mut columns =
        Vec::from(["rule", "constraint", "file"].map(|name| own(name, HiveType::String)));
    columns.push(own("row", HiveType::BigInt));
    columns.extend(spec.all_columns().cloned());
    let unit = if findings.is_empty() || !has_nanos(snapshot) {
        spec.timestamp_unit()
    } else {
        TimestampUnit::Nanos
    };
    let draft = Draft::new(output, resources)?;
    let mut writer = FileWriter::create(
        draft.path(),
        &WriteOptions::for_export(&columns, unit).with_memory(resources.memory() / 4),
    )?;
    let label = |finding: &Finding| {
        Some((
            finding.constraint.clone()?,
            added.relabel(finding.clone()).swap_remove(0).constraint?,
        ))
    };
    let labels: HashMap<_, _> = findings.iter().filter_map(label).collect();
    offending_rows(
        snapshot,
        findings,
        parents,
        resources,
        |Offenders { partition, path, rows, marks }| {
            let mut arrays: Vec<ArrayRef> = vec![
                Arc::new(StringArray::from_iter_values(
                    marks.iter().map(|(_, finding)| finding.rule.name),
                )),
                Arc::new(StringArray::from_iter(
                    marks.iter().map(|(_, finding)| labels.get(finding.constraint.as_ref()?)),
                )),
                Arc::new(StringArray::new_repeated(path, marks.len())),
                Arc::new(Int64Array::from_iter_values(
                    marks.iter().map(|(row, _)| *row as i64 + 1),
                )),
            ];
            arrays.extend_from_slice(rows.columns());
            for (column, value) in spec.partition_columns.iter().zip(&partition.values) {
                arrays.push(Value::to_array(
                    std::iter::repeat_n(value, marks.len()),
                    &column.data_type,
                    unit,
                )?);
            }
            Ok::<_, Error>(writer.write(&RecordBatch::try_from_iter(
                columns.iter().map(|column| &column.name).zip(arrays),
            )?)?)
        },
    )?;
    let rows = writer.finish()?.rows;
    draft.publish()?;
    Ok(rows)
}

fn has_nanos(snapshot: &Snapshot) -> bool {
    let Ok(reader) = skep_table::admit(snapshot) else { return false };
    let scan = Scan::new(
        reader.columns().iter().map(|column| &column.name).collect_vec(),
        TimestampUnit::Micros,
    );
    snapshot.partitions.iter().any(|partition| {
        partition.values.iter().any(Value::has_nanos)
            || partition.files.iter().any(|file| {
                match skep_table::known_nanos_columns(&snapshot.table, file) {
                    Some(known) => !known.is_empty(),
                    None => !reader.nanos_columns(&reader.file(partition, file), &scan).is_empty(),
                }
            })
    })
}

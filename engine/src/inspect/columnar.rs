//! The columns of Parquet, ORC and Avro files, from all of their footers.

use std::collections::BTreeSet;

use itertools::Itertools;
use skep_layout::{Column, HiveType, TableSpec};
use skep_runtime::Resources;

use super::{Trial, readable, unless_damaged};
use crate::Result;

pub(super) fn describe(
    spec: &mut TableSpec,
    Trial { reader, files }: &Trial,
    notes: &mut Vec<String>,
    resources: &Resources,
) -> Result<()> {
    let footers = resources.run_units(files, |file| {
        let opened = reader.open(file);
        unless_damaged(opened.map(|file| (file.rows() != Some(0), file.stored_columns())))
    })?;
    let footers = readable(footers, notes)?;
    // Hive gives an empty bucket any schema, or none.
    let any_has_rows = footers.iter().any(|(has_rows, _)| *has_rows);
    let schemas = footers.into_iter().filter(|(has_rows, _)| *has_rows == any_has_rows);
    let schemas = schemas.map(|(_, columns)| columns).unique().collect_vec();

    let mut remarks = BTreeSet::new();
    for (name, stored) in schemas.iter().flatten() {
        let known = spec.columns.iter_mut().find(|column| column.name == *name);
        match (stored, known) {
            (None, _) => {
                _ = remarks.insert(format!("`{name}` is left out: Hive has no type for it."))
            }
            (Some(stored), None) => spec.columns.push(Column::new(name, stored.clone())),
            (Some(stored), Some(known)) => remarks.extend(widen(known, stored)),
        }
    }
    for Column { name, .. } in &spec.columns {
        if !schemas.iter().all(|schema| schema.iter().any(|(own, _)| own == name)) {
            remarks.insert(format!("Some files lack `{name}`, which is NULL there."));
        }
    }
    notes.extend(remarks);
    Ok(())
}

/// Says so if no type reads both.
fn widen(column: &mut Column, stored: &HiveType) -> Option<String> {
    let Column { name, data_type, .. } = column;
    let Some(common) = data_type.common(stored) else {
        return Some(format!(
            "Some files store `{name}` as {stored}, which {data_type} cannot read."
        ));
    };
    *data_type = common;
    None
}

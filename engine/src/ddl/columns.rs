//! `CHANGE COLUMN` and `REPLACE COLUMNS`, which rewrite no file and so must keep the meaning of every stored value.

use skep_hiveql::ColumnPosition;
use skep_layout::{Column, ConstraintKind, Format, ReadOptions, TableSpec};
use skep_metastore::{Snapshot, TableChange};

use super::references::children;
use crate::error::refuse;
use crate::{Result, Session};

const COPY_INSTEAD: &str = "copy the rows into a new table with INSERT … SELECT";

pub(super) fn change(
    session: &Session,
    change: &mut TableChange,
    name: &str,
    new: &Column,
    position: Option<&ColumnPosition>,
) -> Result<()> {
    let (before, spec) = (&change.before, &mut change.table.spec);
    let old = spec.column(name)?.clone();
    let new = Column { comment: new.comment.clone().or(old.comment.clone()), ..new.clone() };
    let is_same = (&old.name, &old.data_type) == (&new.name, &new.data_type);
    if let Some(place) = spec.partition_position(name) {
        if !is_same || position.is_some() {
            refuse!(
                "`{name}` names the table's directories, so only its comment can change; {COPY_INSTEAD}"
            );
        }
        spec.partition_columns[place] = new;
        return Ok(());
    }
    if !is_same {
        check_unused(session, before, name)?;
        if before.files().next().is_some() {
            check_type(before, &old, &new)?;
        }
    }
    let has_files = before.files().next().is_some();
    let goes_by_position = goes_by_position(spec);
    if old.name != new.name {
        if has_files && !goes_by_position {
            refuse!(
                "{} files find a column by its name, so renaming `{name}` would hide its values; {COPY_INSTEAD}",
                spec.format
            );
        }
        rename(before, spec, name, &new.name)?;
    }
    let from = place_of(spec, name)?;
    spec.columns.remove(from);
    let to = match position {
        None => from,
        Some(ColumnPosition::First) => 0,
        Some(ColumnPosition::After(other)) => place_of(spec, other)? + 1,
    };
    if to != from && has_files && (goes_by_position || spec.format == Format::Orc) {
        refuse!(
            "Hive finds the columns of {} files by position, so moving `{name}` would mix up their values; {COPY_INSTEAD}",
            spec.format
        );
    }
    spec.columns.insert(to, new);
    Ok(())
}

/// Every column that files may hold must live on in the new list.
pub(super) fn replace(
    session: &Session,
    change: &mut TableChange,
    columns: &[Column],
) -> Result<()> {
    let (before, spec) = (&change.before, &mut change.table.spec);
    let (has_files, by_position) = (before.files().next().is_some(), goes_by_position(spec));
    for (at, old) in before.table.spec.columns.iter().enumerate() {
        let named = columns.iter().position(|new| new.name == old.name);
        let heir =
            if has_files && by_position { columns.get(at) } else { named.map(|at| &columns[at]) };
        if heir.is_none_or(|new| (&new.name, &new.data_type) != (&old.name, &old.data_type)) {
            check_unused(session, before, &old.name)?;
        }
        match heir {
            _ if !has_files => {}
            None => {
                refuse!("leaving out `{}` would hide its stored values; {COPY_INSTEAD}", old.name)
            }
            Some(_)
                if named.is_some_and(|to| to != at)
                    && (by_position || spec.format == Format::Orc) =>
            {
                refuse!(
                    "Hive finds the columns of {} files by position, so moving `{}` would mix up their values; {COPY_INSTEAD}",
                    spec.format,
                    old.name
                )
            }
            Some(new) => {
                check_type(before, old, new)?;
                if new.name != old.name {
                    rename(before, spec, &old.name, &new.name)?;
                }
            }
        }
    }
    spec.columns = columns.to_vec();
    Ok(())
}

fn goes_by_position(spec: &TableSpec) -> bool {
    matches!(spec.format, Format::Text(_) | Format::Csv(_))
        || ReadOptions::of(spec).is_ok_and(|options| options.matches_by_position())
}

fn place_of(spec: &TableSpec, name: &str) -> Result<usize> {
    spec.column(name)?;
    match spec.columns.iter().position(|column| column.name == name) {
        Some(place) => Ok(place),
        None => refuse!("`{name}` is a partition column, and those always come last"),
    }
}

fn check_type(before: &Snapshot, old: &Column, new: &Column) -> Result<()> {
    let (name, from, to) = (&old.name, &old.data_type, &new.data_type);
    if !from.widens_to(to) {
        refuse!(
            "`{name}` cannot change from {from} to {to}, which could alter stored values; a type can only widen, as int does to bigint. For any other change, {COPY_INSTEAD}"
        );
    }
    let filled = before.partitions.iter().filter(|partition| !partition.files.is_empty());
    let mut layouts = filled.filter_map(|partition| partition.bucketing.as_ref());
    if from != to && layouts.any(|layout| layout.columns.contains(name)) {
        refuse!(
            "`{name}` is a bucket column, and as {to} its values could hash to other buckets than they are in; {COPY_INSTEAD}"
        );
    }
    Ok(())
}

/// Indexes and foreign keys hold a column's name and type in other tables.
fn check_unused(session: &Session, before: &Snapshot, name: &str) -> Result<()> {
    let table = &before.table;
    let has = |columns: &[String]| columns.iter().any(|column| column == name);
    for index in &table.spec.indexes {
        if has(&index.columns) || index.aggregates.iter().any(|sum| sum.column() == Some(name)) {
            refuse!("the index {} uses `{name}`; drop it first", index.name);
        }
    }
    for child in children(session, std::slice::from_ref(&table.name))?.iter().chain([table]) {
        for key in &child.spec.constraints {
            if let ConstraintKind::ForeignKey { parent, parent_columns } = &key.kind
                && ((*parent == table.name && has(parent_columns))
                    || (child.name == table.name && has(&key.columns)))
            {
                refuse!(
                    "the foreign key {} of {} uses `{name}`; drop it first",
                    key.name,
                    child.name
                );
            }
        }
    }
    Ok(())
}

/// Renames a column wherever the spec refers to it.
fn rename(before: &Snapshot, spec: &mut TableSpec, old: &str, new: &str) -> Result<()> {
    let mut layouts = before.partitions.iter().filter(|partition| !partition.files.is_empty());
    if layouts.any(|partition| partition.bucketing.as_ref().is_some_and(|own| own.involves(old))) {
        refuse!(
            "the table's files are bucketed or sorted by `{old}`, so it keeps its name; {COPY_INSTEAD}"
        );
    }
    let layout = spec.bucketing.iter_mut().flat_map(|bucketing| {
        bucketing.columns.iter_mut().chain(bucketing.sort.iter_mut().map(|sort| &mut sort.name))
    });
    let keys = spec.constraints.iter_mut().flat_map(|constraint| &mut constraint.columns);
    let skewed = spec.skew.iter_mut().flat_map(|skew| &mut skew.columns);
    layout
        .chain(keys)
        .chain(skewed)
        .filter(|name| *name == old)
        .for_each(|name| *name = new.into());
    Ok(())
}

//! The definition that an undo gives back.

use skep_layout::{Constraint, TableSpec};

use super::Undo;
use crate::history::Definition;
use crate::store::from_portable;
use crate::{Database, Error, Result, Table, Warehouse};

impl Warehouse {
    /// The present definition, with each part that the commit changed as it was before.
    pub(super) fn restored_definition(&self, undo: &Undo) -> Result<Option<Table>> {
        let table = |definition: &Option<Definition>| {
            definition.as_ref().map(|it| it.to_table(undo.entry.table, &undo.root)).transpose()
        };
        let (before, after) = (table(&undo.image.before)?, table(&undo.image.after)?);
        let taken = |error| match error {
            Error::TableExists(name) => undo.entry.refusal(format!(
                "another table is named {name} now; rename or drop that one first"
            )),
            other => other,
        };
        let (before, after, current) = match (before, after, &undo.current) {
            (Some(before), None, None) if self.find_table(&before.name)?.is_some() => {
                return Err(taken(Error::TableExists(before.name)));
            }
            (before, None, None) => return Ok(before),
            (_, Some(_), None) => {
                return Err(undo
                    .entry
                    .refusal("the table has been dropped since; undo that first"));
            }
            (None, _, Some(_)) => return Ok(None),
            (Some(_), None, Some(_)) => {
                return Err(undo.entry.refusal("the table is back already"));
            }
            (Some(before), Some(after), Some(current)) => (before, after, current),
        };
        let mut restored = match before.name != after.name && before.name != current.name {
            true => self.renamed(current, before.name.clone()).map_err(taken)?,
            false => current.clone(),
        };
        if before.name == after.name {
            revert(&mut restored.location, before.location, after.location);
        }
        revert(&mut restored.kind, before.kind, after.kind);
        revert_spec(&mut restored.spec, before.spec, after.spec);
        restored.spec.validate().map_err(|cause| undo.entry.refusal(cause.to_string()))?;
        Ok(Some(restored))
    }

    /// The database that has to come back with the table.
    pub(super) fn restored_database(&self, undo: &Undo) -> Result<Option<Database>> {
        let Some(table) = undo.restored.as_ref().filter(|_| undo.current.is_none()) else {
            return Ok(None);
        };
        let name = table.name.database.clone();
        match (self.database(&name), undo.image.database.clone()) {
            (Err(Error::NoSuchDatabase { .. }), Some((location, comment, properties))) => {
                let location = from_portable(&undo.root, &location)?;
                Ok(Some(Database { name, location, comment, properties }))
            }
            (Err(Error::NoSuchDatabase { .. }), None) => Err(undo
                .entry
                .refusal(format!("its database has gone; CREATE DATABASE {name} first"))),
            (found, _) => found.map(|_| None),
        }
    }

    /// The foreign keys that other tables lost when the commit dropped this one.
    pub fn keys_dropped_with(&self, undo: &Undo) -> Result<Vec<(Table, Vec<Constraint>)>> {
        let mut lost = Vec::new();
        for sibling in self.store.read(|rows| rows.entries_of(&undo.entry.transaction))? {
            let image = self.store.read(|rows| rows.image(sibling.id))?;
            let child = self.store.read(|rows| rows.table_by_id(sibling.table))?;
            let (Some(before), Some(child)) = (image.and_then(|image| image.before), child) else {
                continue;
            };
            let mut keys = before.to_table(sibling.table, &undo.root)?.spec.constraints;
            keys.retain(|key| {
                key.parent() == Some(&undo.entry.name) && child.spec.constraint(&key.name).is_none()
            });
            lost.extend((!keys.is_empty()).then_some((child, keys)));
        }
        Ok(lost)
    }
}

fn revert<T: PartialEq>(now: &mut T, before: T, after: T) {
    if before != after {
        *now = before;
    }
}

/// Of a list of named things, only those that the commit added, removed or changed.
fn revert_each<T: PartialEq>(
    now: &mut Vec<T>,
    before: Vec<T>,
    after: Vec<T>,
    name: fn(&T) -> &str,
) {
    if *now == after {
        return *now = before;
    }
    let has = |list: &[T], item: &T| list.iter().any(|other| name(other) == name(item));
    now.retain(|item| has(&before, item) || !has(&after, item));
    for item in before.into_iter().filter(|item| !after.contains(item)) {
        now.retain(|other| name(other) != name(&item));
        now.push(item);
    }
}

fn revert_spec(now: &mut TableSpec, before: TableSpec, after: TableSpec) {
    let TableSpec {
        columns,
        partition_columns,
        bucketing,
        unstated_version,
        registered_buckets,
        format,
        constraints,
        indexes,
        skew,
        comment,
        properties,
        nanos_columns: _,
    } = before;
    revert(&mut now.columns, columns, after.columns);
    revert(&mut now.partition_columns, partition_columns, after.partition_columns);
    revert(&mut now.bucketing, bucketing, after.bucketing);
    revert(&mut now.unstated_version, unstated_version, after.unstated_version);
    revert(&mut now.registered_buckets, registered_buckets, after.registered_buckets);
    revert(&mut now.format, format, after.format);
    revert(&mut now.skew, skew, after.skew);
    revert(&mut now.comment, comment, after.comment);
    revert_each(&mut now.constraints, constraints, after.constraints, |key| &key.name);
    revert_each(&mut now.indexes, indexes, after.indexes, |index| &index.name);
    let mut pairs = Vec::from_iter(std::mem::take(&mut now.properties));
    revert_each(&mut pairs, Vec::from_iter(properties), Vec::from_iter(after.properties), |pair| {
        &pair.0
    });
    now.properties.extend(pairs);
}

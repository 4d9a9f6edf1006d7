//! `ALTER TABLE`.

use skep_hiveql::settings::Setting;
use skep_hiveql::{BucketClause, Name, TableChange as Alteration};
use skep_layout::property::BUCKETING_VERSION;
use skep_layout::{BucketHash, TableName};
use skep_metastore::{Change, TableChange};

use super::references::{begin_with_children, follow_rename};
use super::{columns, partitions, properties, rebucketing, storage};
use crate::{Result, Session, constraints};

pub(crate) fn alter_table(session: &Session, name: &Name, alteration: &Alteration) -> Result<()> {
    let table = &session.resolve(name);
    use Alteration::{
        AddConstraint, DropConstraint, Rename, SetLocation, SetProperties, Skew, UnsetProperties,
    };
    if !matches!(
        alteration,
        Rename(_)
            | AddConstraint(_)
            | DropConstraint(_)
            | SetProperties(_)
            | UnsetProperties { .. }
            | SetLocation { .. }
            | Skew(_)
    ) {
        session.writable_table(table)?;
    }
    match alteration {
        Alteration::Rename(new) => rename(session, table, new),
        Alteration::AddConstraint(clause) => constraints::add(session, name, clause),
        Alteration::DropConstraint(constraint) => constraints::drop(session, name, constraint),
        Alteration::AddPartitions { partitions, if_not_exists } => {
            partitions::add(session, table, partitions, *if_not_exists)
        }
        Alteration::DropPartitions { partitions, if_exists, purge } => {
            partitions::drop(session, table, partitions, *if_exists, *purge)
        }
        Alteration::SetProperties(set) => redefine(session, table, |it| properties::set(it, set)),
        Alteration::UnsetProperties { keys, if_exists } => {
            redefine(session, table, |it| properties::unset(it, keys, *if_exists))
        }
        Alteration::AddColumns(added) => redefine(session, table, |it| {
            it.table.spec.columns.extend_from_slice(added);
            Ok(())
        }),
        Alteration::ReplaceColumns(new) => {
            redefine(session, table, |it| columns::replace(session, it, new))
        }
        Alteration::SetLocation { partition, location } => {
            redefine(session, table, |it| storage::set_location(session, it, partition, location))
        }
        Alteration::SetStorage { partition, format, serde_properties } => {
            redefine(session, table, |it| {
                storage::set_format(it, partition, format.as_ref(), serde_properties)
            })
        }
        Alteration::Concatenate(partition) => session.concatenate(table, partition),
        Alteration::ChangeColumn { name, column, position } => redefine(session, table, |it| {
            columns::change(session, it, name, column, position.as_ref())
        }),
        Alteration::Cluster(clause) => redefine(session, table, |it| {
            cluster(it, clause.as_ref());
            Ok(())
        }),
        Alteration::NotSorted => redefine(session, table, |it| {
            it.table.spec.bucketing.iter_mut().for_each(|bucketing| bucketing.sort.clear());
            Ok(())
        }),
        Alteration::Skew(skew) => redefine(session, table, |it| {
            it.table.spec.skew.clone_from(skew);
            Ok(())
        }),
    }
}

/// Commits a new definition for the files that are there.
fn redefine(
    session: &Session,
    name: &TableName,
    edit: impl FnOnce(&mut TableChange) -> Result<()>,
) -> Result<()> {
    let transaction = session.warehouse().begin(std::slice::from_ref(name))?;
    let mut change = match session.alterable_table(name)? {
        // The change may be what makes it readable again.
        table if table.spec.format.is_lakehouse() => TableChange::alter(table),
        _ => TableChange::of(session.warehouse().snapshot(name)?),
    };
    edit(&mut change)?;
    let spec = &change.table.spec;
    spec.validate()?;
    let leaves_old_layout = !change.redeclares_partitions
        && spec.bucketing != change.before.table.spec.bucketing
        && change.before.files().next().is_some();
    let is_rebucketed = rebucketing::note_redeclared(&mut change);
    let is_forced = is_rebucketed && session.settings().flag(Setting::Force);
    change.table.spec.registered_buckets.take_if(|_| is_forced);
    let statements = is_rebucketed.then(|| rebucketing::for_other_catalogs(&change.table, &[]));
    session.commit(transaction, change)?;
    if let Some(statements) = statements {
        let writes = if is_forced { "" } else { ", so a write in the new ones needs --force" };
        session.resources().notice(format!(
            "other catalogs of {name} still declare its old buckets{writes}. Once the files follow, run there:\n{statements}"
        ));
    } else if leaves_old_layout {
        session.resources().notice(format!(
            "the files that {name} already has keep their layout; `skep repair {name}` rewrites them"
        ));
    }
    Ok(())
}

fn cluster(change: &mut TableChange, clause: Option<&BucketClause>) {
    // With no partition to keep an older layout, the DDL is all that is known of others' files.
    change.redeclares_partitions =
        !change.table.owns_files() && change.table.spec.partition_columns.is_empty();
    let spec = &mut change.table.spec;
    let stated = spec.properties.remove(BUCKETING_VERSION);
    let hash = (spec.bucketing.as_ref().map(|bucketing| bucketing.hash))
        .or_else(|| BucketHash::from_hive_version(stated.as_deref()?));
    let unstated =
        if change.before.table.owns_files() { BucketHash::HiveV2 } else { BucketHash::HiveV1 };
    spec.bucketing = clause.map(|clause| clause.with_hash(hash.unwrap_or(unstated)));
    spec.unstated_version = clause.is_some()
        && (spec.unstated_version || (hash.is_none() && unstated == BucketHash::HiveV1));
    if let (None, Some(version)) = (clause, hash.and_then(BucketHash::hive_version)) {
        spec.properties.insert(BUCKETING_VERSION.to_owned(), version.to_string());
    }
}

pub(crate) fn rename(session: &Session, old: &TableName, new: &Name) -> Result<()> {
    let new = session.resolve(new);
    new.validate()?;
    let (transaction, children) = begin_with_children(session, &[old.clone(), new.clone()])?;
    let table = match session.warehouse().table(old)? {
        view if view.is_view() => view,
        _ => session.alterable_table(old)?,
    };
    let renamed = session.warehouse().renamed(&table, new.clone())?;
    let mut tables = vec![TableChange::alter(table)];
    tables[0].table = renamed;
    tables.extend(children.into_iter().map(TableChange::alter));
    tables.iter_mut().for_each(|change| follow_rename(&mut change.table, old, &new));
    session.commit(transaction, Change { tables, ..Change::default() })
}

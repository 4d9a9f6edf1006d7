//! What an `ALTER TABLE` does to a definition that no catalog holds.

use skep_hiveql::{ColumnPosition, TableChange};
use skep_layout::{BucketHash, property};

use super::{Declared, Excerpt};
use crate::Result;
use crate::error::refuse;

/// Whether an `ALTER TABLE` in another dialect could change how the files are read.
pub(super) fn may_matter(code: &str) -> bool {
    ![" owner ", " authorization ", " execute ", " touch ", " compact ", " statistics ", " tags "]
        .iter()
        .any(|word| code.contains(word))
}

impl Declared {
    pub(super) fn alter(
        &mut self,
        change: TableChange,
        database: &str,
        excerpt: Excerpt,
    ) -> Result<()> {
        let Self { name, spec, location, statements, has_own_partitions } = self;
        match change {
            TableChange::AddConstraint(clause) => {
                spec.constraints.push(clause.resolve(name, database, &spec.constraints))
            }
            TableChange::DropConstraint(dropped) => {
                spec.constraints.retain(|known| known.name != dropped)
            }
            TableChange::AddColumns(columns) => spec.columns.extend(columns),
            TableChange::ReplaceColumns(columns) => spec.columns = columns,
            TableChange::ChangeColumn { name, column, position } => {
                spec.column(&name)?;
                let Some(old) = spec.columns.iter().position(|known| known.name == name) else {
                    refuse!("`{name}` is a partition column, which cannot change")
                };
                spec.columns.remove(old);
                let new = match position {
                    None => old,
                    Some(ColumnPosition::First) => 0,
                    Some(ColumnPosition::After(other)) => spec
                        .columns
                        .iter()
                        .position(|known| known.name == other)
                        .map_or(old, |at| at + 1),
                };
                spec.columns.insert(new, column);
            }
            TableChange::Rename(new) => *name = new.resolve(database),
            TableChange::Cluster(clause) => {
                let stated = spec
                    .properties
                    .remove(property::BUCKETING_VERSION)
                    .and_then(|version| BucketHash::from_hive_version(&version));
                let hash = spec.bucketing.as_ref().map(|layout| layout.hash).or(stated);
                spec.unstated_version =
                    clause.is_some() && (spec.unstated_version || hash.is_none());
                spec.bucketing =
                    clause.map(|clause| clause.with_hash(hash.unwrap_or(BucketHash::HiveV1)));
            }
            TableChange::NotSorted => {
                spec.bucketing.iter_mut().for_each(|layout| layout.sort.clear())
            }
            TableChange::Skew(skew) => spec.skew = skew,
            TableChange::SetProperties(mut properties) => {
                if let Some(layout) = &mut spec.bucketing
                    && let Some(version) = properties.remove(property::BUCKETING_VERSION)
                {
                    let Some(hash) = BucketHash::from_hive_version(&version) else {
                        refuse!("'bucketing_version' is {version:?}, but must be '1' or '2'")
                    };
                    (layout.hash, spec.unstated_version) = (hash, false);
                }
                spec.properties.extend(properties);
            }
            TableChange::UnsetProperties { keys, .. } => {
                spec.properties.retain(|key, _| !keys.contains(key))
            }
            TableChange::SetLocation { partition, location: new } if partition.is_empty() => {
                *location = Some(new)
            }
            TableChange::SetStorage { partition, format, serde_properties }
                if partition.is_empty() =>
            {
                spec.format = format.unwrap_or(spec.format.clone());
                spec.properties.extend(serde_properties);
            }
            TableChange::AddPartitions { partitions, .. }
                if partitions.iter().all(|new| new.location.is_none()) =>
            {
                return Ok(());
            }
            TableChange::DropPartitions { .. } | TableChange::Concatenate(_) => return Ok(()),
            TableChange::AddPartitions { .. }
            | TableChange::SetLocation { .. }
            | TableChange::SetStorage { .. } => *has_own_partitions = true,
        }
        statements.push(excerpt);
        Ok(spec.validate()?)
    }
}

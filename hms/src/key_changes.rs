//! Which keys a push drops and adds.

use skep_layout::{Constraint, ConstraintKind, DEFAULT_DATABASE, TableName};

use crate::client::Catalog;
use crate::records::string;
use crate::thrift::Thrift;
use crate::{Error, Registration, Result};

/// A metastore cannot alter a key, so one that changes is dropped and added.
#[derive(Debug, Default)]
pub struct KeyChanges {
    pub(crate) old: Vec<Constraint>,
    pub new: Vec<Constraint>,
    /// Foreign keys whose parent will not have that primary key in the metastore.
    pub left_out: Vec<Constraint>,
}

impl KeyChanges {
    /// Those that do not come back.
    pub fn dropped(&self) -> impl Iterator<Item = &Constraint> {
        self.old.iter().filter(|old| self.new.iter().all(|new| new.name != old.name))
    }
}

/// One table of a push, with the keys that the metastore has for it.
pub(crate) struct Keyed<'a> {
    pub table: &'a Registration,
    pub theirs: Vec<Constraint>,
    pub is_ours: bool,
    /// Hive 2.3 cannot change the columns of a table while any key refers to them.
    pub changes_columns: bool,
}

impl Keyed<'_> {
    /// Ours that Hive 2.3 can hold.
    fn keys(&self) -> impl Iterator<Item = &Constraint> {
        let spec = &self.table.spec;
        spec.constraints.iter().filter(|key| {
            !matches!(key.kind, ConstraintKind::Unique | ConstraintKind::NotNull)
                && key.columns.iter().all(|name| spec.partition_position(name).is_none())
        })
    }
}

impl Thrift {
    pub(crate) fn plan_keys(&self, own: &Keyed, all: &[Keyed]) -> Result<KeyChanges> {
        let name = &own.table.name;
        let pushed = |name: &TableName| all.iter().find(|other| other.table.name == *name);
        let is_in_the_way = |key: &Constraint| {
            own.changes_columns
                || key.parent().and_then(pushed).is_some_and(|parent| parent.changes_columns)
        };
        let (mut changes, mut theirs) = (KeyChanges::default(), own.theirs.clone());
        for key in own.keys() {
            if let ConstraintKind::ForeignKey { parent, parent_columns } = &key.kind
                && !self.will_have_primary_key(parent, pushed(parent), parent_columns)?
            {
                changes.left_out.push(key.clone());
                continue;
            }
            let same =
                theirs.iter().position(|old| old.kind == key.kind && old.columns == key.columns);
            let name = match same.map(|at| theirs.remove(at)) {
                Some(old) if old.rely == key.rely && !is_in_the_way(key) => continue,
                Some(old) => changes.old.push_mut(old).name.clone(),
                // A constraint's name is unique in the whole metastore.
                None if name.database != DEFAULT_DATABASE => {
                    format!("{}_{}", name.database, key.name)
                }
                None => key.name.clone(),
            };
            changes.new.push(Constraint { name, ..key.clone() });
        }
        let blocked = |table: &TableName, key: &str| Error::KeyInTheWay {
            table: table.clone(),
            key: key.to_owned(),
        };
        if own.is_ours {
            changes.old.extend(theirs);
        } else if let Some(key) = theirs.iter().find(|key| is_in_the_way(key)) {
            return Err(blocked(name, &key.name));
        }
        if own.changes_columns {
            for part in self.referring_keys(name)? {
                let child = TableName::new(&string(&part.fktable_db), &string(&part.fktable_name));
                if pushed(&child).is_none() {
                    return Err(blocked(&child, &string(&part.fk_name)));
                }
            }
        }
        Ok(changes)
    }

    fn will_have_primary_key(
        &self,
        name: &TableName,
        pushed: Option<&Keyed>,
        columns: &[String],
    ) -> Result<bool> {
        let is_it =
            |key: &Constraint| key.kind == ConstraintKind::PrimaryKey && key.columns == columns;
        Ok(match pushed {
            Some(table) => {
                table.keys().chain(table.theirs.iter().filter(|_| !table.is_ours)).any(is_it)
            }
            None => self.table(name)?.is_some() && self.keys_of(name)?.iter().any(is_it),
        })
    }
}

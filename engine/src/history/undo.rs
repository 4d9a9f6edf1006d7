//! `skep undo`: the metastore stages the old files, and keys and indexes follow them here.

use skep_hiveql::parse_name;
use skep_metastore::{Action, Change, Commit, TableChange};

use crate::ddl::{begin_with_children, follow_rename, orphan};
use crate::{Result, Session, constraints, index};

#[derive(Debug, Clone, Default)]
pub struct UndoOptions {
    /// Without one, the table's latest.
    pub commit: Option<u64>,
    /// Also takes back what later commits did to the same partitions.
    pub force: bool,
}

#[derive(Debug, Clone)]
pub struct UndoReport {
    pub undone: Commit,
    /// The undo itself, which can be undone in turn.
    pub commit: Commit,
}

impl Session {
    /// Puts back the partitions and the definition that a commit changed, in a commit of its own.
    pub fn undo(&self, table: &str, options: &UndoOptions) -> Result<UndoReport> {
        let (warehouse, name) = (self.warehouse(), self.resolve(&parse_name(table)?));
        let found = warehouse.find_undo(&name, options.commit)?;
        let (transaction, children) = begin_with_children(self, &found.names())?;
        let undo = warehouse.find_undo(&name, Some(found.commit().id))?;
        let mut own = transaction.undo(&undo, options.force)?;

        let (old, new) = (own.before.table.name.clone(), own.table.name.clone());
        follow_rename(&mut own.table, &old, &new);
        let mut others = Vec::new();
        match own.action {
            Action::Drop => {
                others.extend(children.into_iter().map(|child| orphan(self, child, &found.names())))
            }
            Action::Create => {
                constraints::restore(self, &mut own, &undo)?;
                others.extend(constraints::restore_references(self, &own, &undo)?);
            }
            Action::Alter if old != new => {
                others.extend(children.into_iter().map(TableChange::alter));
                others.iter_mut().for_each(|child| follow_rename(&mut child.table, &old, &new));
            }
            Action::Alter => {
                constraints::restore(self, &mut own, &undo)?;
                if own.restored_partitions().next().is_some() {
                    others.extend(constraints::spare_children(self, &own, &children, true)?);
                }
            }
        }
        others.extend(index::restore(self, &transaction, &mut own, &undo)?);

        let tables = [own].into_iter().chain(others).collect();
        let commits = self.land(transaction, Change { tables, ..Change::default() })?;
        let commit = commits.into_iter().next().expect("an undo is always recorded");
        Ok(UndoReport { undone: undo.commit(), commit })
    }
}

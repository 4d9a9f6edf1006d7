//! Keeps foreign keys in step with the tables that they refer to.

use skep_layout::{Constraint, ConstraintKind, TableName};
use skep_metastore::{Table, TableChange, Transaction};

use crate::{Result, Session};

/// The other tables that have a foreign key to one of `parents`.
pub(super) fn children(session: &Session, parents: &[TableName]) -> Result<Vec<Table>> {
    let mut tables = session.warehouse().dependents(parents)?;
    tables.retain(|table| {
        let mut referred = table.spec.constraints.iter().filter_map(Constraint::parent);
        !parents.contains(&table.name) && referred.any(|parent| parents.contains(parent))
    });
    Ok(tables)
}

/// Takes the turn to write the tables and their children, and gives the children.
pub(crate) fn begin_with_children(
    session: &Session,
    names: &[TableName],
) -> Result<(Transaction, Vec<Table>)> {
    let mut known = children(session, names)?;
    loop {
        let all = names.iter().cloned().chain(known.iter().map(|child| child.name.clone()));
        let transaction = session.warehouse().begin(&all.collect::<Vec<_>>())?;
        // Another process may have added a key while this one waited.
        let current = children(session, names)?;
        if current == known {
            return Ok((transaction, current));
        }
        known = current;
    }
}

/// As in Hive, foreign keys to a table go with it.
pub(crate) fn orphan(session: &Session, child: Table, dropped: &[TableName]) -> TableChange {
    let mut change = TableChange::alter(child);
    let Table { name, spec, .. } = &mut change.table;
    for key in
        spec.constraints.extract_if(.., |key| key.parent().is_some_and(|it| dropped.contains(it)))
    {
        let notice =
            format!("the foreign key {} of {name} goes with the table it refers to", key.name);
        session.resources().notice(notice);
    }
    change
}

pub(crate) fn follow_rename(table: &mut Table, old: &TableName, new: &TableName) {
    for constraint in &mut table.spec.constraints {
        if let ConstraintKind::ForeignKey { parent, .. } = &mut constraint.kind
            && parent == old
        {
            parent.clone_from(new);
        }
    }
}

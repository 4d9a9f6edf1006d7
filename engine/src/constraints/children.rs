//! What the foreign keys that refer to a table mean for a change that takes its rows away.

use skep_metastore::{Table, TableChange};

use super::undoing::{examine, faults, refusal};
use crate::{Result, Session};

/// Refuses to take away rows that an enabled foreign key refers to, and gives the changes that keep
/// the children's proofs current.
pub(crate) fn spare_children(
    session: &Session,
    parent: &TableChange,
    children: &[Table],
    is_undo: bool,
) -> Result<Vec<TableChange>> {
    let own = &parent.table;
    let keys_of = |child: &Table| {
        child
            .spec
            .constraints
            .iter()
            .filter(|key| key.parent() == Some(&own.name))
            .cloned()
            .collect::<Vec<_>>()
    };
    let mut changes = Vec::new();
    for child in children.iter().chain([own]).filter(|child| !keys_of(child).is_empty()) {
        let (before, after) = (session.warehouse().snapshot(&child.name)?, parent.after()?);
        let rows = if child.name == own.name { &after } else { &before };
        let mut facts = Vec::new();
        for key in keys_of(child)
            .iter()
            .filter(|key| key.enabled || before.constraint_checked_at(&key.name).is_some())
        {
            let report = examine(session, rows, key, Some(&after))?;
            if let Some(fault) = report.findings.first().filter(|_| key.enabled)
                && faults(&report) > faults(&examine(session, &before, key, None)?)
            {
                let help =
                    "delete or change the rows that refer to them first, or drop the constraint";
                return Err(refusal(child, key, fault, (!is_undo).then_some(help)));
            }
            facts.extend(report.proofs.facts);
        }
        if child.name != own.name && !facts.is_empty() {
            let mut change = TableChange::of(before);
            change.facts = facts;
            changes.push(change);
        }
    }
    Ok(changes)
}

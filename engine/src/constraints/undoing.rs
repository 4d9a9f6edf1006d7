//! What constraints mean for an undo, which brings back old rows beside newer ones.

use std::slice;

use itertools::Itertools;
use skep_layout::Constraint;
use skep_metastore::{Snapshot, Table, TableChange, Undo};
use skep_validator::{Finding, Report, keys};

use super::{Parents, vet_references};
use crate::{Error, Result, Session};

/// Refuses an undo that would break an enforced constraint, and renews the proofs of the others.
/// A dropped table comes back in any case: a constraint that no longer holds is disabled.
pub(crate) fn restore(session: &Session, change: &mut TableChange, undo: &Undo) -> Result<()> {
    let moves_rows = change.restored_partitions().next().is_some();
    let is_back = |key: &Constraint| {
        undo.current.as_ref().is_none_or(|now| !now.spec.constraints.contains(key))
    };
    for key in change.table.spec.constraints.clone().iter().filter(|key| is_back(key)) {
        match vet_references(session, &change.table, slice::from_ref(key)) {
            Err(cause) if undo.current.is_none() => {
                leave_out(session, &mut change.table, key, &cause)
            }
            vetted => vetted?,
        }
    }
    let after = change.after()?;
    for key in &after.table.spec.constraints {
        let is_enforced =
            (key.enabled && (moves_rows || is_back(key))) || (key.validated && is_back(key));
        let was_checked = moves_rows && change.before.constraint_checked_at(&key.name).is_some();
        if !(is_enforced || was_checked) {
            continue;
        }
        let report = examine(session, &after, key, None)?;
        // A state that the table has had is no worse for coming back.
        let is_old_state = undo.is_latest() && key.parent().is_none();
        match (report.findings.first().filter(|_| is_enforced && !is_old_state), &undo.current) {
            (None, _) => {}
            (Some(fault), None) => disable(session, &mut change.table, key, fault),
            (Some(fault), Some(now)) => {
                let present = match is_back(key) {
                    true => 0,
                    false => faults(&examine(
                        session,
                        &session.warehouse().snapshot(&now.name)?,
                        key,
                        None,
                    )?),
                };
                if faults(&report) > present {
                    return Err(refusal(&after.table, key, fault, None));
                }
            }
        }
        change.facts.extend(report.proofs.facts);
    }
    Ok(())
}

/// Gives other tables back the foreign keys that went with a dropped table.
pub(crate) fn restore_references(
    session: &Session,
    parent: &TableChange,
    undo: &Undo,
) -> Result<Vec<TableChange>> {
    let (after, mut changes) = (parent.after()?, Vec::new());
    for (child, lost) in session.warehouse().keys_dropped_with(undo)? {
        let mut change = TableChange::of(session.warehouse().snapshot(&child.name)?);
        for key in &lost {
            change.table.spec.constraints.push(key.clone());
            if let Err(cause) = keys::vet_reference(&change.table.spec, key, &after.table.spec) {
                leave_out(session, &mut change.table, key, &cause);
                continue;
            }
            let report = examine(session, &change.after()?, key, Some(&after))?;
            if let Some(fault) = report.findings.first() {
                disable(session, &mut change.table, key, fault);
            }
            change.facts.extend(report.proofs.facts);
        }
        changes.push(change);
    }
    Ok(changes)
}

/// A foreign key is held against `parent`, or else against the table as it is stored.
pub(super) fn examine(
    session: &Session,
    table: &Snapshot,
    key: &Constraint,
    parent: Option<&Snapshot>,
) -> Result<Report> {
    let stored = Parents::of(session, table, [key].into_iter().filter(|_| parent.is_none()))?;
    let parents = stored.snapshots().into_iter().chain(parent).collect_vec();
    let mut report = Report::default();
    keys::check(table, key, &parents, false, session.resources(), &mut report)?;
    report.failures.pop().map_or(Ok(report), |failure| Err(Error::Failed(failure.into())))
}

pub(super) fn faults(report: &Report) -> u64 {
    report.findings.iter().map(|finding| finding.count).sum()
}

/// Of an undo, unless `help` is given for a write.
pub(super) fn refusal(
    table: &Table,
    key: &Constraint,
    fault: &Finding,
    help: Option<&str>,
) -> Error {
    let examples = fault.examples.iter().map(|example| format!("\n  {example}")).join("");
    let done = if help.is_some() { "changed" } else { "undone" };
    let help =
        help.unwrap_or("undo the later commit that it clashes with first, or drop the constraint");
    Error::BrokenClaim(format!(
        "nothing was {done}, as the {} `{}` of {} would not hold: {}: {}{examples}\n  help: {help}",
        key.kind, key.name, table.name, fault.rule.name, fault.message
    ))
}

fn leave_out(
    session: &Session,
    table: &mut Table,
    key: &Constraint,
    cause: &dyn std::fmt::Display,
) {
    table.spec.constraints.retain(|other| other.name != key.name);
    session
        .resources()
        .notice(format!("{} stays without its foreign key {}: {cause}", table.name, key.name));
}

fn disable(session: &Session, table: &mut Table, key: &Constraint, fault: &Finding) {
    for own in table.spec.constraints.iter_mut().filter(|own| own.name == key.name && own.enabled) {
        (own.enabled, own.validated) = (false, false);
        let notice = format!(
            "the key {} of {} comes back disabled: {}",
            key.name, table.name, fault.message
        );
        session.resources().notice(notice);
    }
}

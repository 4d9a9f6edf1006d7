//! What constraints mean for a write that is staged, but not yet committed.

use itertools::Itertools;
use skep_metastore::{Snapshot, TableChange};
use skep_validator::{Report, keys};

use super::Parents;
use crate::{Error, Result, Session};

/// Refuses a write that breaks an `ENABLE`d constraint, and otherwise extends their proofs.
pub(crate) fn admit(session: &Session, change: &mut TableChange) -> Result<()> {
    let enabled =
        change.table.spec.constraints.iter().filter(|key| key.enabled).cloned().collect_vec();
    if enabled.is_empty() || change.writes.is_empty() {
        return Ok(());
    }
    let (whole, after) = whole_table(session, change)?;
    let before = whole.as_ref().unwrap_or(&change.before);
    let parents = Parents::of(session, &after, &enabled)?;
    for constraint in &enabled {
        let facts =
            keys::admit(before, &after, constraint, &parents.snapshots(), session.resources())?;
        change.facts.extend(facts.map_err(Error::BrokenClaim)?);
    }
    Ok(())
}

/// Checks again, on the rewritten files, each constraint that was checked before. It refuses nothing.
pub(crate) fn extend(session: &Session, change: &mut TableChange) -> Result<()> {
    let constraints = change.table.spec.constraints.iter();
    let checked = constraints
        .filter(|key| change.before.constraint_checked_at(&key.name).is_some())
        .cloned()
        .collect_vec();
    if checked.is_empty() {
        return Ok(());
    }
    let (_, after) = whole_table(session, change)?;
    let (parents, mut report) = (Parents::of(session, &after, &checked)?, Report::default());
    for constraint in &checked {
        keys::check(
            &after,
            constraint,
            &parents.snapshots(),
            false,
            session.resources(),
            &mut report,
        )?;
    }
    change.facts.extend(report.proofs.facts);
    Ok(())
}

/// The table before the change, if that has listed only what it touches, and after it.
fn whole_table(
    session: &Session,
    change: &mut TableChange,
) -> Result<(Option<Snapshot>, Snapshot)> {
    if change.before.is_complete() {
        return Ok((None, change.after()?));
    }
    let whole = session.warehouse().snapshot(&change.before.table.name)?.without_statistics();
    let touched = std::mem::replace(&mut change.before, whole);
    let after = change.after();
    Ok((Some(std::mem::replace(&mut change.before, touched)), after?))
}

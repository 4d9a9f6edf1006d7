//! Keys whose RELY and proof disagree, and indexes that are not current.

use skep_hiveql::print::rebuild_index;
use skep_metastore::ConstraintState;
use skep_validator::counted;

use super::survey::{Survey, size};
use super::{Advice, statements};
use crate::constraints::Standing;
use crate::index::Status;

pub(super) fn on_keys(survey: &Survey) -> impl Iterator<Item = Advice> {
    let files = counted(survey.snapshot.files().count() as u64, "file");
    let extent = format!("{files} ({})", size(survey.snapshot.bytes()));
    let keys = survey.keys.iter().filter(|_| survey.filled().next().is_some());
    keys.filter_map(move |Standing { constraint, state, .. }| {
        let key = format!("{}, {},", constraint.name, statements::claim(constraint));
        let redeclare = |modifiers| statements::redeclare(survey.name(), constraint, modifiers);
        match (constraint.rely, state) {
            (false, ConstraintState::Proven) => {
                let message = format!("{key} is proven on {extent} but not RELY, so no query uses it");
                Some(Advice::new("unused-key", survey, message).by_statements(redeclare("VALIDATE RELY")))
            }
            (false, _) | (true, ConstraintState::Proven) => None,
            (true, ConstraintState::Refuted) => {
                let message = format!(
                    "{key} is RELY but false on {extent}; skep does not use it, but other engines trust it"
                );
                // Wrong answers come before slow ones.
let advice = Advice::new("unproven-key", survey, message).worth(u64::MAX);
                Some(advice.by_statements(redeclare("NOVALIDATE NORELY")).then_run("check", survey))
            }
            (true, _) => {
                let message = format!("{key} is RELY but unproven ({state}) on {extent}, so no query uses it");
                Some(Advice::new("unproven-key", survey, message).then_run("check", survey))
            }
        }
    })
}

pub(super) fn on_indexes(survey: &Survey) -> impl Iterator<Item = Advice> {
    let stale = survey.indexes.iter().filter(|status| !status.freshness.is_current());
    stale.map(|Status { index, freshness, .. }| {
        let scanned = counted((freshness.files - freshness.covered) as u64, "file");
        let message = format!("index {} is {freshness}, so queries scan {scanned}", index.name);
        let rebuild = rebuild_index(&index.name, survey.name());
        Advice::new("stale-index", survey, message).by_statements([rebuild])
    })
}

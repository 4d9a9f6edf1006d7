//! Decides whether constraints may be leaned on, and tells EXPLAIN either way.

use std::sync::Arc;

use skep_layout::{Constraint, ConstraintKind};
use skep_metastore::{ConstraintState, Snapshot};

use crate::Result;
use crate::context::Planning;

/// A constraint, on the files that one scan reads.
#[derive(Clone)]
pub(crate) struct Claim {
    pub snapshot: Arc<Snapshot>,
    pub position: usize,
}

/// Claims that together imply something.
pub(crate) type Grounds = Vec<Claim>;

impl Claim {
    pub fn constraint(&self) -> &Constraint {
        &self.snapshot.table.spec.constraints[self.position]
    }

    fn objection(&self, planning: &Planning) -> Result<Option<&'static str>> {
        let Constraint { name, kind, rely, .. } = self.constraint();
        if !rely {
            return Ok(Some("it is not declared RELY"));
        }
        let state = match kind {
            ConstraintKind::ForeignKey { parent, .. } => {
                self.snapshot.foreign_key_state(name, &*planning.whole_snapshot(parent)?)
            }
            _ => self.snapshot.constraint_state(name),
        };
        Ok(match state {
            ConstraintState::Proven => None,
            ConstraintState::Refuted => Some("it is refuted; skep check shows the rows"),
            ConstraintState::Stale => {
                Some("its proof is stale, as files have changed; run skep check")
            }
            ConstraintState::Unchecked => Some("it is unchecked; run skep check"),
        })
    }
}

/// Whether all the claims of any one alternative hold. `effect` is what the caller then does.
pub(crate) fn justify(alternatives: &[Grounds], effect: &str, planning: &Planning) -> Result<bool> {
    let mut objections = Vec::new();
    for grounds in alternatives {
        let before = objections.len();
        for claim in grounds {
            objections.extend(claim.objection(planning)?.map(|objection| (claim, objection)));
        }
        if objections.len() == before {
            for claim in grounds {
                planning.note(format!(
                    "rely={} on {}: {effect}",
                    claim.constraint().name,
                    claim.snapshot.table.name
                ));
            }
            return Ok(true);
        }
    }
    for (claim, objection) in objections {
        let (constraint, table) = (&claim.constraint().name, &claim.snapshot.table.name);
        planning.note(format!("constraint {constraint} on {table} is unused: {objection}"));
    }
    Ok(false)
}

/// Every way to take one alternative from each.
pub(crate) fn both(first: &[Grounds], second: &[Grounds]) -> Vec<Grounds> {
    /// Long chains of joins would multiply them without end.
    const MOST_ALTERNATIVES: usize = 16;
    let pairs = first.iter().flat_map(|a| second.iter().map(move |b| [a.as_slice(), b].concat()));
    pairs.take(MOST_ALTERNATIVES).collect()
}

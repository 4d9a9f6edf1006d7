//! What a table declares, set against its proofs.

use itertools::Itertools;
use serde::Serialize;
use skep_metastore::{ConstraintState, FileProof, ListedFile, Partition, Verdict};
use skep_validator::counted;

use crate::advise::statements;
use crate::advise::survey::Survey;
use crate::check::{Finding, Group};

#[derive(Clone, Debug, Serialize)]
pub struct Claim {
    pub text: String,
    pub standing: Standing,
    pub evidence: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Proven,
    Refuted,
    Unproven,
}

pub(super) fn of(survey: &Survey, findings: &[Finding]) -> Vec<Claim> {
    let faults =
        findings.iter().filter(|finding| finding.is_error() && finding.rule.group == Group::Files);
    let mut claims = vec![Claim {
        text: format!("STORED AS {}, in whole and well-named files", survey.spec().format),
        standing: if faults.clone().next().is_some() {
            Standing::Refuted
        } else {
            Standing::Proven
        },
        evidence: match faults.map(|finding| finding.rule.name).unique().join(", ") {
            rules if rules.is_empty() => counted(survey.snapshot.files().count() as u64, "file"),
            rules => rules,
        },
    }];
    if let Some(layout) = survey.bucketing() {
        let key = statements::names(&layout.columns);
        let text = format!("CLUSTERED BY ({key}) INTO {} BUCKETS, {}", layout.count, layout.hash);
        claims.push(on_files(text, survey, |proof| &proof.placement));
        if !layout.sort.is_empty() {
            let text = format!("SORTED BY ({})", layout.sort.iter().join(", "));
            claims.push(on_files(text, survey, |proof| &proof.order));
        }
    }
    claims.extend(survey.keys.iter().map(|key| {
        let rely = if key.constraint.rely { "RELY" } else { "NORELY" };
        Claim {
            text: format!("{} {rely}", statements::claim(&key.constraint)),
            standing: match key.state {
                ConstraintState::Proven => Standing::Proven,
                ConstraintState::Refuted => Standing::Refuted,
                ConstraintState::Stale | ConstraintState::Unchecked => Standing::Unproven,
            },
            evidence: match key.checked_at.is_null() {
                true => key.constraint.name.clone(),
                false => format!("{}, checked {} UTC", key.constraint.name, key.checked_at),
            },
        }
    }));
    claims
}

/// A claim that is proven file by file. A proof under an older layout is none of this one.
fn on_files(text: String, survey: &Survey, verdict: fn(&FileProof) -> &Option<Verdict>) -> Claim {
    let holds = |partition: &Partition, file: &ListedFile| {
        let proof =
            file.proof.as_ref().filter(|_| partition.bucketing.as_ref() == survey.bucketing())?;
        verdict(proof)
            .as_ref()
            .filter(|verdict| **verdict != Verdict::Lacks)
            .map(|verdict| *verdict == Verdict::Holds)
    };
    let partitions = survey.snapshot.partitions.iter();
    let counts = partitions.flat_map(|own| own.files.iter().map(|file| holds(own, file))).counts();
    let count = |verdict| counts.get(&verdict).copied().unwrap_or(0);
    let files = counted(counts.values().sum::<usize>() as u64, "file");
    let (standing, evidence) = match (count(Some(false)), count(None)) {
        (0, 0) => (Standing::Proven, files),
        (0, unproven) => (Standing::Unproven, format!("no proof on {unproven} of {files}")),
        (broken, _) => (Standing::Refuted, format!("false in {broken} of {files}")),
    };
    Claim { text, standing, evidence }
}

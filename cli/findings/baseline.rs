//! Findings that a team already knows of, read from an earlier JSON report.

use std::collections::HashMap;

use serde::Deserialize;
use skep_engine::check::Finding;
use skep_storage::Location;

use crate::{Error, Result};

/// The count that is accepted at each place.
#[derive(Default)]
pub struct Baseline(HashMap<Place, u64>);

#[derive(PartialEq, Eq, Hash, Deserialize)]
struct Place {
    rule: String,
    table: String,
    partition: Option<String>,
    file: Option<String>,
    constraint: Option<String>,
}

#[derive(Deserialize)]
struct Report {
    findings: Vec<Known>,
}

#[derive(Deserialize)]
struct Known {
    #[serde(flatten)]
    place: Place,
    count: u64,
}

impl Baseline {
    pub fn read(path: &str) -> Result<Self> {
        let failed = |cause: &dyn std::fmt::Display| {
            Error::Invalid(format!(
                "cannot read the baseline {path}: {cause}; make one with `skep check --format json --output {path}`"
            ))
        };
        let bytes = Location::parse(path)?
            .read()
            .map_err(|cause| failed(&cause))?
            .ok_or_else(|| failed(&"there is no such file"))?;
        let text = str::from_utf8(&bytes).map_err(|cause| failed(&cause))?;
        let report: Report = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|cause| failed(&cause))?;
        Ok(Self(
            report.findings.into_iter().map(|known| (known.place.settled(), known.count)).collect(),
        ))
    }

    pub fn covers(&self, finding: &Finding) -> bool {
        let Finding { rule, table, partition, file, constraint, count, .. } = finding.clone();
        let place = Place { rule: rule.name.to_owned(), table, partition, file, constraint };
        self.0.get(&place.settled()).is_some_and(|&known| count <= known)
    }
}

impl Place {
    /// These findings name a file only while few are left, and mending some must not make them new.
    fn settled(self) -> Self {
        let spans_files = ["duplicate-key", "orphan-key"].contains(&self.rule.as_str());
        Self { file: self.file.filter(|_| !spans_files), ..self }
    }
}

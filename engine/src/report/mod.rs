//! All that is known of some tables, for one page: claims, sizes, findings, pairs and advice.

mod claims;
mod heat;

use itertools::Itertools;
use serde::Serialize;
use skep_planner::statistics::row_count;

pub use self::claims::{Claim, Standing};
pub use self::heat::{HeatMap, HeatRow};
use crate::advise::pairs::{self, Pair};
use crate::advise::survey::{Survey, size};
use crate::advise::{self, Advice};
use crate::check::{CheckOptions, CheckedTable, Finding};
use crate::index::Status;
use crate::{Result, Session};

/// The most findings that a table lists, errors first.
const MOST_FINDINGS: usize = 100;

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub warehouse: String,
    pub made_at: String,
    /// Those with errors first, and then those with warnings.
    pub tables: Vec<TableReport>,
    pub pairs: Vec<Pairing>,
    pub advice: Vec<Advice>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TableReport {
    pub name: String,
    pub format: String,
    pub is_external: bool,
    pub size: String,
    pub rows: Option<u64>,
    pub files: usize,
    pub partitioned_by: Vec<String>,
    pub partitions: usize,
    pub claims: Vec<Claim>,
    pub heat: HeatMap,
    pub indexes: Vec<IndexReport>,
    pub errors: usize,
    pub warnings: usize,
    /// The first of the errors and warnings.
    pub findings: Vec<Finding>,
    /// Why part of the table could not be checked.
    pub failures: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct IndexReport {
    pub name: String,
    pub kind: String,
    pub columns: Vec<String>,
    pub size: String,
    /// Of the table's size.
    pub percent: f64,
    pub is_current: bool,
    pub state: String,
}

/// Two tables that share a key.
#[derive(Clone, Debug, Serialize)]
pub struct Pairing {
    pub tables: [String; 2],
    pub keys: [Vec<String>; 2],
    pub standing: Standing,
    /// The join that they allow, or why they allow none.
    pub detail: String,
}

impl Session {
    /// Checks the named tables, or all, as [`Session::check`] does, and describes them.
    pub fn report(&self, names: &[String]) -> Result<Report> {
        let checked = self.check(names, &CheckOptions::default())?;
        let surveys = Survey::all(self, names)?;
        let pairs = pairs::among(&surveys);
        let described = |checked: CheckedTable| {
            let survey = surveys.iter().find(|survey| *survey.name() == checked.name)?;
            Some(TableReport::new(survey, checked))
        };
        let mut tables: Vec<_> = checked.into_iter().filter_map(described).collect();
        tables.sort_by_key(|table| {
            (table.errors == 0 && table.failures.is_empty(), table.warnings == 0)
        });
        Ok(Report {
            warehouse: self.warehouse().root().display().to_string(),
            made_at: chrono::Utc::now().format("%Y-%m-%d %H:%M UTC").to_string(),
            tables,
            pairs: pairs.iter().map(Pairing::new).collect(),
            advice: advise::advise(self, &surveys, &pairs)?,
        })
    }
}

impl TableReport {
    fn new(survey: &Survey, CheckedTable { mut findings, failures, .. }: CheckedTable) -> Self {
        let (snapshot, spec) = (&survey.snapshot, survey.spec());
        let index = |Status { index, bytes, freshness }: &Status| IndexReport {
            name: index.name.clone(),
            kind: index.kind.to_string(),
            columns: index.columns.clone(),
            size: size(*bytes),
            percent: *bytes as f64 * 100.0 / snapshot.bytes().max(1) as f64,
            is_current: freshness.is_current(),
            state: freshness.to_string(),
        };
        findings.sort_by_key(|finding| finding.severity);
        let errors = findings.iter().filter(|finding| finding.is_error()).count();
        Self {
            name: survey.name().to_string(),
            format: spec.format.to_string(),
            is_external: !snapshot.table.owns_files(),
            size: size(snapshot.bytes()),
            rows: row_count(snapshot),
            files: snapshot.files().count(),
            partitioned_by: spec
                .partition_columns
                .iter()
                .map(|column| column.name.clone())
                .collect(),
            partitions: snapshot.partitions.len(),
            claims: claims::of(survey, &findings),
            heat: HeatMap::new(snapshot, &findings),
            indexes: survey.indexes.iter().map(index).collect(),
            errors,
            warnings: findings.len() - errors,
            findings: findings.into_iter().take(MOST_FINDINGS).collect(),
            failures,
        }
    }
}

impl Pairing {
    fn new(pair: &Pair) -> Self {
        let (standing, detail) = match (&pair.obstacles[..], pair.unproven()) {
            ([], None) if pair.is_sorted() => {
                (Standing::Proven, "equal keys lie in equal buckets, sorted alike".into())
            }
            ([], None) => {
                (Standing::Proven, "equal keys lie in equal buckets, not sorted alike".into())
            }
            ([], Some(survey)) => (
                Standing::Unproven,
                format!("the files of {} are not all proven to lie as it declares", survey.name()),
            ),
            (obstacles, _) => (Standing::Refuted, obstacles.iter().join("; ")),
        };
        let tables = pair.tables.map(|survey| survey.name().to_string());
        Self { tables, keys: [0, 1].map(|side| pair.columns(side)), standing, detail }
    }
}

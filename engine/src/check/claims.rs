//! Claims that a check makes beside those that a table declares.

use skep_hiveql::{Pattern, parse_name};
use skep_layout::{Constraint, ConstraintKind, TableName};
use skep_metastore::Table;
use skep_storage::Location;
use skep_validator::{Finding, Severity};

use crate::error::refuse;
use crate::files::is_path;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Claim {
    /// As [`is_meant`] takes it. `None` stands for every table of the check.
    pub table: Option<String>,
    pub form: ClaimForm,
    pub columns: Vec<String>,
    /// What its findings call it.
    pub name: Option<String>,
    pub severity: Severity,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ClaimForm {
    PrimaryKey,
    Unique,
    /// Two NULLs are equal, as in a `GROUP BY`.
    UniqueNullsNotDistinct,
    NotNull,
    /// The parent is a table or a path.
    References {
        parent: String,
        columns: Vec<String>,
    },
}

impl Claim {
    pub fn new(form: ClaimForm, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { table: None, form, columns: names(columns), name: None, severity: Severity::Error }
    }

    /// Reads `a,b=PARENT(c,d)`. Without brackets, the parent's columns have the same names.
    pub fn references(text: &str) -> Result<Self> {
        let Some((own, target)) = text
            .split_once('=')
            .map(|(own, target)| (own, target.trim()))
            .filter(|(_, target)| !target.is_empty())
        else {
            refuse!(
                "write COLUMNS=PARENT(COLUMNS), such as user_id=users(id) or user_id=./users.csv(id)"
            );
        };
        let (parent, theirs) = target
            .strip_suffix(')')
            .and_then(|target| target.rsplit_once('('))
            .unwrap_or((target, own));
        Ok(Self::new(
            ClaimForm::References {
                parent: parent.trim().to_owned(),
                columns: names(theirs.split(',')),
            },
            own.split(','),
        ))
    }

    /// Whether it refers to a table by name, and so needs a warehouse or DDL.
    pub fn names_a_table(&self) -> bool {
        matches!(&self.form, ClaimForm::References { parent, .. } if !is_path(parent))
    }

    fn constraint(&self, table: &Table, database: &str) -> Result<Constraint> {
        let kind = match &self.form {
            ClaimForm::PrimaryKey => ConstraintKind::PrimaryKey,
            ClaimForm::Unique => ConstraintKind::Unique,
            ClaimForm::UniqueNullsNotDistinct => ConstraintKind::UniqueNullsNotDistinct,
            ClaimForm::NotNull => ConstraintKind::NotNull,
            ClaimForm::References { parent, columns } => {
                let named = || parse_name(parent).map(|name| name.resolve(database));
                let parent = if is_path(parent) { TableName::of_path(parent) } else { named()? };
                ConstraintKind::ForeignKey { parent, parent_columns: columns.clone() }
            }
        };
        // A header's `Order Date` is the column `order_date`.
        let column = |name: &String| match table.spec.column(name) {
            Ok(_) => name.clone(),
            Err(_) => name.replace([' ', '-'], "_"),
        };
        let constraint = Constraint::ad_hoc(kind, self.columns.iter().map(column).collect());
        if constraint.columns.is_empty() {
            refuse!("{} names no column", constraint.kind);
        }
        skep_layout::TableSpec { constraints: vec![constraint.clone()], ..table.spec.clone() }
            .validate()
            .map_err(Error::from)?;
        Ok(constraint)
    }
}

fn names(written: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    written.into_iter().map(|name| name.as_ref().trim().to_lowercase()).collect()
}

/// Whether a path, or a name in which `*` stands for any text, means this table.
pub fn is_meant(pattern: &str, table: &TableName, database: &str) -> bool {
    match table.path() {
        Some(path) => {
            is_path(pattern) && Location::parse(pattern).ok() == Location::parse(path).ok()
        }
        None if pattern.contains('.') => Pattern(pattern.to_owned()).matches(&table.to_string()),
        None => table.database == database && Pattern(pattern.to_owned()).matches(&table.table),
    }
}

/// What the claims add to one table.
#[derive(Default)]
pub(super) struct Added {
    /// Those that it does not declare already.
    pub constraints: Vec<Constraint>,
    /// Of the claims that it cannot have.
    pub failures: Vec<String>,
    /// Each claim, with the name of the constraint that decides it.
    claims: Vec<(String, Claim)>,
}

impl Added {
    pub fn to(table: &Table, claims: &[Claim], database: &str) -> Self {
        let mut added = Self::default();
        for claim in claims.iter().filter(|claim| {
            claim.table.as_ref().is_none_or(|pattern| is_meant(pattern, &table.name, database))
        }) {
            match claim.constraint(table, database) {
                Err(cause) => added.failures.push(
                    claim
                        .name
                        .as_ref()
                        .map_or(cause.to_string(), |name| format!("{name}: {cause}")),
                ),
                Ok(new) => {
                    let mut known = table.spec.constraints.iter().chain(&added.constraints);
                    let same = known
                        .find(|known| known.kind == new.kind && known.columns == new.columns)
                        .map(|same| same.name.clone());
                    added.claims.push((same.clone().unwrap_or(new.name.clone()), claim.clone()));
                    added.constraints.extend(same.is_none().then_some(new));
                }
            }
        }
        added
    }

    /// The finding once for each named claim that it refutes, with that claim's name and severity.
    pub fn relabel(&self, finding: Finding) -> Vec<Finding> {
        let refuted =
            self.claims.iter().filter(|(key, _)| finding.constraint.as_ref() == Some(key));
        let mut findings: Vec<_> = refuted
            .map(|(key, claim)| {
                let severity =
                    if Constraint::is_ad_hoc(key) { claim.severity } else { finding.severity };
                let message = claim
                    .name
                    .as_ref()
                    .map_or(finding.message.clone(), |name| format!("{name}: {}", finding.message));
                Finding {
                    constraint: claim.name.clone().or(Some(key.clone())),
                    severity,
                    message,
                    ..finding.clone()
                }
            })
            .collect();
        findings.dedup();
        if findings.is_empty() { vec![finding] } else { findings }
    }
}

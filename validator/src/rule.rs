use std::fmt;
use std::str::FromStr;

use serde::{Serialize, Serializer};
use skep_layout::suggest;

use crate::rules;

/// A kind of fault, with the text that `skep check --explain` and `docs/rules.md` show.
#[derive(Debug)]
pub struct Rule {
    pub name: &'static str,
    pub group: Group,
    pub severity: Severity,
    /// What is wrong, and what a finding counts.
    pub meaning: &'static str,
    /// What Hive and Trino do on such a table.
    pub engines: &'static str,
    pub remedy: &'static str,
}

impl Rule {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let found = rules::ALL.iter().find(|rule| rule.name.eq_ignore_ascii_case(name));
        let names = rules::ALL.iter().map(|rule| rule.name);
        found.copied().ok_or_else(|| format!("there is no such rule{}", suggest::hint(name, names)))
    }

    /// The rule's section of the manual, in Markdown.
    pub fn explanation(&self) -> String {
        let Self { name, group, severity, meaning, engines, remedy } = self;
        format!(
            "## {name}\n\nSeverity: {severity}. Group: {group}.\n\n{meaning}\n\n\
             Hive and Trino: {engines}\n\nWay out: {remedy}\n"
        )
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
        })
    }
}

/// The rules that `--only` chooses together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Files,
    Placement,
    Order,
    Keys,
    Indexes,
    /// What `skep lint` finds in definitions alone.
    Ddl,
}

impl Group {
    pub const ALL: [Self; 5] =
        [Self::Files, Self::Placement, Self::Order, Self::Keys, Self::Indexes];

    fn name(self) -> &'static str {
        match self {
            Self::Files => "files",
            Self::Placement => "placement",
            Self::Order => "order",
            Self::Keys => "keys",
            Self::Indexes => "indexes",
            Self::Ddl => "ddl",
        }
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Group {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found =
            Self::ALL.into_iter().find(|group| group.name().eq_ignore_ascii_case(name.trim()));
        let names = Self::ALL.map(Self::name);
        found.ok_or_else(|| format!("there is no such group{}", suggest::hint(name, names)))
    }
}

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::TableName;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Constraint {
    pub name: String,
    pub kind: ConstraintKind,
    pub columns: Vec<String>,
    /// `ENABLE`: writes that would break it are refused.
    pub enabled: bool,
    /// `VALIDATE`: it was checked when it was added.
    pub validated: bool,
    /// `RELY`: queries may use it while its proof is current.
    pub rely: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ConstraintKind {
    PrimaryKey,
    Unique,
    NotNull,
    ForeignKey { parent: TableName, parent_columns: Vec<String> },
}

impl ConstraintKind {
    pub fn forbids_duplicates(&self) -> bool {
        matches!(self, Self::PrimaryKey | Self::Unique)
    }

    pub fn forbids_nulls(&self) -> bool {
        matches!(self, Self::PrimaryKey | Self::NotNull)
    }
}

impl fmt::Display for ConstraintKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::PrimaryKey => "PRIMARY KEY",
            Self::Unique => "UNIQUE",
            Self::NotNull => "NOT NULL",
            Self::ForeignKey { .. } => "FOREIGN KEY",
        })
    }
}

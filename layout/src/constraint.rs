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
    /// Two NULLs are equal too, as in a `GROUP BY`. No DDL declares it.
    UniqueNullsNotDistinct,
    NotNull,
    ForeignKey {
        parent: TableName,
        parent_columns: Vec<String>,
    },
}

impl Constraint {
    /// A claim that is made for one check and not declared. Its name spells all of it, so that its
    /// proof serves the next check that makes it, and is in upper case, as no declared name is.
    pub fn ad_hoc(kind: ConstraintKind, columns: Vec<String>) -> Self {
        let list = |names: &[String]| {
            let spell = |name: &String| match name.contains([',', '(', ')', '`']) {
                true => format!("`{}`", name.replace('`', "``")),
                false => name.clone(),
            };
            names.iter().map(spell).collect::<Vec<_>>().join(", ")
        };
        let mut name = format!("{kind} ({})", list(&columns));
        if let ConstraintKind::ForeignKey { parent, parent_columns } = &kind {
            name += &format!(" REFERENCES {parent} ({})", list(parent_columns));
        }
        Self { name, kind, columns, enabled: false, validated: false, rely: false }
    }

    /// The table that a foreign key refers to.
    pub fn parent(&self) -> Option<&TableName> {
        match &self.kind {
            ConstraintKind::ForeignKey { parent, .. } => Some(parent),
            _ => None,
        }
    }

    pub fn is_ad_hoc(name: &str) -> bool {
        name.starts_with(|c: char| c.is_ascii_uppercase()) && name.ends_with(')')
    }
}

impl ConstraintKind {
    pub fn forbids_duplicates(&self) -> bool {
        matches!(self, Self::PrimaryKey | Self::Unique | Self::UniqueNullsNotDistinct)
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
            Self::UniqueNullsNotDistinct => "UNIQUE NULLS NOT DISTINCT",
            Self::NotNull => "NOT NULL",
            Self::ForeignKey { .. } => "FOREIGN KEY",
        })
    }
}

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Format, TableName};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndexSpec {
    pub name: String,
    pub kind: IndexKind,
    pub columns: Vec<String>,
    pub aggregates: Vec<Aggregate>,
    /// The table that holds the index.
    pub table: TableName,
    pub format: Format,
    pub comment: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IndexKind {
    Compact,
    Aggregate,
    Bitmap,
}

/// One entry of an aggregate index's `AGGREGATES` property.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Aggregate {
    CountAll,
    Count(String),
    Sum(String),
    Min(String),
    Max(String),
}

impl Aggregate {
    /// The column of the base table that it reads.
    pub fn column(&self) -> Option<&str> {
        match self {
            Self::CountAll => None,
            Self::Count(column) | Self::Sum(column) | Self::Min(column) | Self::Max(column) => {
                Some(column)
            }
        }
    }

    pub fn function(&self) -> &'static str {
        match self {
            Self::CountAll | Self::Count(_) => "count",
            Self::Sum(_) => "sum",
            Self::Min(_) => "min",
            Self::Max(_) => "max",
        }
    }

    /// Its column in the index table.
    pub fn index_column(&self) -> String {
        format!("_{}_of_{}", self.function(), self.column().unwrap_or("all"))
    }
}

impl fmt::Display for Aggregate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.function(), self.column().unwrap_or("*"))
    }
}

impl fmt::Display for IndexKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Compact => "compact",
            Self::Aggregate => "aggregate",
            Self::Bitmap => "bitmap",
        })
    }
}

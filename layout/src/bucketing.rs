use std::fmt;

use serde::{Deserialize, Serialize};

pub const MAX_BUCKETS: u32 = 100_000;

/// The function that sends a key to its bucket. Files do not record it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BucketHash {
    HiveV1,
    HiveV2,
    Spark,
    Iceberg,
}

impl BucketHash {
    /// Those that a table of directories may have.
    pub const ALL: [Self; 3] = [Self::HiveV1, Self::HiveV2, Self::Spark];

    /// The value of the table property `bucketing_version`; Spark's buckets have none.
    pub fn hive_version(self) -> Option<u8> {
        match self {
            Self::HiveV1 => Some(1),
            Self::HiveV2 => Some(2),
            Self::Spark | Self::Iceberg => None,
        }
    }

    pub fn from_hive_version(version: &str) -> Option<Self> {
        match version.trim() {
            "1" => Some(Self::HiveV1),
            "2" => Some(Self::HiveV2),
            _ => None,
        }
    }
}

impl fmt::Display for BucketHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.hive_version() {
            Some(version) => write!(f, "bucketing version {version}"),
            None if *self == Self::Iceberg => f.write_str("Iceberg's hash"),
            None => f.write_str("Spark's hash"),
        }
    }
}

/// NULLs are the least value, unless the name says otherwise: Hive 4.1 can write the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Direction {
    Ascending,
    Descending,
    AscendingNullsLast,
    DescendingNullsFirst,
}

impl Direction {
    pub fn new(descends: bool, nulls_first: bool) -> Self {
        match (descends, nulls_first) {
            (false, true) => Self::Ascending,
            (false, false) => Self::AscendingNullsLast,
            (true, false) => Self::Descending,
            (true, true) => Self::DescendingNullsFirst,
        }
    }

    pub fn descends(self) -> bool {
        matches!(self, Self::Descending | Self::DescendingNullsFirst)
    }

    pub fn nulls_first(self) -> bool {
        matches!(self, Self::Ascending | Self::DescendingNullsFirst)
    }

    /// Whether NULLs are where every catalog and engine expects them.
    pub fn is_usual(self) -> bool {
        matches!(self, Self::Ascending | Self::Descending)
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ascending => "ASC",
            Self::Descending => "DESC",
            Self::AscendingNullsLast => "ASC NULLS LAST",
            Self::DescendingNullsFirst => "DESC NULLS FIRST",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SortColumn {
    pub name: String,
    pub direction: Direction,
}

impl SortColumn {
    pub fn ascending(name: &str) -> Self {
        Self { name: name.to_lowercase(), direction: Direction::Ascending }
    }
}

impl fmt::Display for SortColumn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.direction)
    }
}

/// `CLUSTERED BY (columns) SORTED BY (sort) INTO count BUCKETS`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Bucketing {
    pub columns: Vec<String>,
    pub sort: Vec<SortColumn>,
    pub count: u32,
    pub hash: BucketHash,
}

impl Bucketing {
    /// Whether the column decides where a row is, in the table or in its file.
    pub fn involves(&self, column: &str) -> bool {
        self.columns.iter().any(|name| name == column)
            || self.sort.iter().any(|sort| sort.name == column)
    }

    /// Whether it is `declared`, with more said of its order than a catalog can hold.
    pub fn refines(&self, declared: &Self) -> bool {
        let is_alike = |(ours, theirs): (&SortColumn, &SortColumn)| {
            ours.name == theirs.name && ours.direction.descends() == theirs.direction.descends()
        };
        (&self.columns, self.count, self.hash) == (&declared.columns, declared.count, declared.hash)
            && self.sort.iter().any(|key| !key.direction.is_usual())
            && self.sort.len() >= declared.sort.len()
            && self.sort.iter().zip(&declared.sort).all(is_alike)
    }
}

/// The greatest common divisor: the most units into which buckets of two counts pair up.
pub fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

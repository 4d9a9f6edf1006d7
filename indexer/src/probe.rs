//! Finds the rows that meet a condition, by combining lookups in one or several indexes.

mod lookup;

use skep_metastore::Partition;
use skep_runtime::Resources;

use crate::Result;
use crate::ewah::Ewah;
pub use lookup::{Lookup, Miss};

/// A filter with no NOT above its lookups, so that only the rows for which each is true matter.
pub enum Condition<'a> {
    Lookup(Lookup<'a>),
    All(Vec<Condition<'a>>),
    Any(Vec<Condition<'a>>),
    /// A part of the filter that no index can decide.
    Opaque,
}

/// The rows of one file that may meet a condition.
#[derive(Clone, Debug)]
pub struct Matches {
    pub rows: Ewah,
    /// Whether all of them do.
    pub is_exact: bool,
    pub file_rows: u64,
}

/// `None` for a file about which the indexes say nothing.
pub type FileRows = Option<Matches>;

/// What a probe learned about one partition.
pub struct Probed<'a> {
    /// In the order of the partition's files.
    pub files: Vec<FileRows>,
    /// The indexes that answered.
    pub used: Vec<&'a str>,
    /// The indexes that did not, or not for every file.
    pub misses: Vec<(&'a str, Miss)>,
}

impl<'a> Condition<'a> {
    pub fn probe(&self, partition: &'a Partition, resources: &Resources) -> Result<Probed<'a>> {
        let mut probed = Probed { files: Vec::new(), used: Vec::new(), misses: Vec::new() };
        probed.files = self.evaluate(partition, &mut probed, resources)?;
        Ok(probed)
    }

    /// Whether current indexes give exactly the rows that meet it.
    pub fn is_decidable(&self) -> bool {
        match self {
            Self::Lookup(_) => true,
            Self::All(parts) | Self::Any(parts) => parts.iter().all(Self::is_decidable),
            Self::Opaque => false,
        }
    }

    /// Whether it can rule any row out.
    pub fn narrows(&self) -> bool {
        match self {
            Self::Lookup(_) => true,
            Self::All(parts) => parts.iter().any(Self::narrows),
            Self::Any(parts) => parts.iter().all(Self::narrows),
            Self::Opaque => false,
        }
    }

    fn evaluate(
        &self,
        partition: &'a Partition,
        probed: &mut Probed<'a>,
        resources: &Resources,
    ) -> Result<Vec<FileRows>> {
        let unknown = || vec![None; partition.files.len()];
        let (parts, join): (_, fn(FileRows, FileRows) -> FileRows) = match self {
            Self::Lookup(lookup) => return lookup.run(partition, probed, resources),
            Self::All(parts) => (parts, both),
            Self::Any(parts) if self.narrows() => (parts, either),
            _ => return Ok(unknown()),
        };
        let mut joined: Option<Vec<FileRows>> = None;
        for part in parts {
            let files = part.evaluate(partition, probed, resources)?;
            joined = Some(match joined {
                Some(earlier) => earlier.into_iter().zip(files).map(|(a, b)| join(a, b)).collect(),
                None => files,
            });
        }
        Ok(joined.unwrap_or_else(unknown))
    }
}

fn both(left: FileRows, right: FileRows) -> FileRows {
    match (left, right) {
        (Some(left), Some(right)) => Some(left.joined(&right, Ewah::and)),
        (left, right) => left.or(right).map(|one| Matches { is_exact: false, ..one }),
    }
}

fn either(left: FileRows, right: FileRows) -> FileRows {
    Some(left?.joined(&right?, Ewah::or))
}

impl Matches {
    fn joined(self, other: &Self, operation: fn(&Ewah, &Ewah) -> Ewah) -> Self {
        let is_exact = self.is_exact && other.is_exact;
        Self { rows: operation(&self.rows, &other.rows), is_exact, ..self }
    }
}

//! What refutes a constraint. It is stored with the fact, so that findings repeat without a reading.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_keystore::Nulls;

use crate::Result;
use crate::finding::MOST_EXAMPLES;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Evidence {
    pub duplicates: Tally,
    pub orphans: Tally,
    pub nulls: Vec<FileNulls>,
}

impl Evidence {
    pub fn merged(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self::default();
        for Self { duplicates, orphans, nulls } in parts {
            all.duplicates.merge(duplicates);
            all.orphans.merge(orphans);
            all.nulls.extend(nulls);
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.duplicates.count == 0 && self.orphans.count == 0 && self.nulls.is_empty()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileNulls {
    pub partition: String,
    pub path: String,
    pub nulls: Nulls,
}

/// An exact count, with the examples that come first in the table whatever the order of the work.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    pub count: u64,
    pub examples: Vec<Example>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Example {
    pub row: Row,
    /// For a duplicate, an earlier row with the same key, and how many rows have it in all.
    pub twin: Option<(Row, u64)>,
    pub key: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Row {
    pub path: String,
    /// From 0.
    pub number: u64,
}

impl std::fmt::Display for Row {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} row {}", self.path, self.number + 1)
    }
}

impl Tally {
    /// Counts one, and makes its example only if that will be shown.
    pub fn add(
        &mut self,
        path: &str,
        number: u64,
        example: impl FnOnce(Row) -> Result<Example>,
    ) -> Result<()> {
        self.count += 1;
        let place = self
            .examples
            .partition_point(|shown| (&*shown.row.path, shown.row.number) < (path, number));
        if place < MOST_EXAMPLES {
            self.examples.insert(place, example(Row { path: path.to_owned(), number })?);
            self.examples.truncate(MOST_EXAMPLES);
        }
        Ok(())
    }

    /// The file that holds all that was counted, if the examples show that one does.
    pub fn only_file(&self) -> Option<&str> {
        let paths = self.examples.iter().map(|example| example.row.path.as_str());
        paths.clone().all_equal_value().ok().filter(|_| paths.len() as u64 == self.count)
    }

    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.examples.extend(other.examples);
        self.examples.sort_unstable();
        self.examples.truncate(MOST_EXAMPLES);
    }
}

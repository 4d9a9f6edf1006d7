//! What a write is asked to do.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use skep_layout::{Column, TableSpec, TimestampUnit, Value};

/// The most partitions that one write fills, unless its request says otherwise.
const MAX_PARTITIONS: u64 = 100_000;
/// The most files that one write makes.
pub(crate) const MAX_FILES: u32 = 10_000_000;

/// What becomes of the rows that a partition already has.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    /// There must be none.
    #[default]
    Fill,
    Append,
    Overwrite,
}

/// What becomes of rows that share the table's key.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Duplicates {
    /// An enabled key refuses them, and NULLs.
    #[default]
    Refuse,
    /// The row with the greatest value in this column stays.
    KeepLatest(String),
    /// A new row replaces a stored one, unless that has a greater value in the column, if one is named.
    Upsert(Option<String>),
    /// One of several equal rows stays. Rows that differ are refused.
    DropIdentical,
    /// Keys are not looked at.
    Allow,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Request {
    pub mode: Mode,
    /// For each partition column its value, or `None` to take it from each row.
    pub partition: Vec<Option<Value>>,
    pub duplicates: Duplicates,
    /// Lets a dynamic overwrite shrink a large partition to almost nothing.
    pub force: bool,
    pub max_partitions: u64,
    /// The partitions that an earlier run of this write filled. Their rows are passed over.
    pub landed: BTreeSet<String>,
    /// How the batches hold timestamps.
    pub unit: TimestampUnit,
}

impl Request {
    /// A write that takes every partition value from its rows.
    pub fn new(spec: &TableSpec, mode: Mode) -> Self {
        Self {
            mode,
            partition: vec![None; spec.partition_columns.len()],
            duplicates: Duplicates::Refuse,
            force: false,
            max_partitions: MAX_PARTITIONS,
            landed: BTreeSet::new(),
            unit: spec.timestamp_unit(),
        }
    }

    /// Whether the rows decide which partitions are written.
    pub(crate) fn is_dynamic(&self) -> bool {
        self.partition.iter().any(Option::is_none)
    }

    /// The columns of the batches: the stored ones, then the partition columns that have no value.
    pub fn columns(&self, spec: &TableSpec) -> Vec<Column> {
        let partition = spec.partition_columns.iter().zip(&self.partition);
        let dynamic = partition.filter(|(_, value)| value.is_none()).map(|(column, _)| column);
        spec.columns.iter().chain(dynamic).cloned().collect()
    }
}

//! Tables to a Hive Metastore and back, and the statements that register them by hand.

#![forbid(unsafe_code)]

mod client;
mod error;
pub mod export;
mod key_changes;
mod keys;
mod pull;
mod push;
mod records;
mod spark;

use skep_layout::{Bucketing, TableName, TableSpec};

pub use client::Metastore;
pub use error::{Error, Result};
pub use key_changes::KeyChanges;
pub use push::{Action, Push};

/// What a catalog knows of one table. Locations are URIs.
#[derive(Debug, Clone, PartialEq)]
pub struct Registration {
    pub name: TableName,
    pub spec: TableSpec,
    pub location: String,
    /// Of a table with no partition columns.
    pub totals: Option<Totals>,
    pub partitions: Vec<Partition>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Partition {
    /// As text, unescaped.
    pub values: Vec<String>,
    pub location: String,
    pub bucketing: Option<Bucketing>,
    pub totals: Option<Totals>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Totals {
    pub files: usize,
    pub bytes: u64,
    /// Known only for files that skep wrote or checked.
    pub rows: Option<u64>,
}

#[cfg(test)]
mod tests;

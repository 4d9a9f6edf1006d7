//! Tables to a Hive Metastore and back, and the statements that register them by hand.

#![forbid(unsafe_code)]

mod client;
mod error;
pub mod export;
mod glue;
mod key_changes;
mod keys;
mod lakehouse;
mod pull;
mod push;
mod records;
mod rest;
mod spark;
mod thrift;

use skep_hiveql::print;
use skep_layout::{BucketHash, Bucketing, TableName, TableSpec, property};

pub use client::Metastore;
pub use error::{Error, Result};
pub use key_changes::KeyChanges;
pub use lakehouse::IcebergCatalogs;
pub use push::{Action, Push};
pub use rest::with_usual_secrets;

/// What a catalog knows of one table. Locations are URIs.
#[derive(Debug, Clone, PartialEq)]
pub struct Registration {
    pub name: TableName,
    pub spec: TableSpec,
    pub location: String,
    /// Of a table with no partition columns.
    pub totals: Option<Totals>,
    pub partitions: Vec<Partition>,
    /// False where the engine finds the partitions by their directories, as Spark may.
    pub lists_partitions: bool,
    /// The catalog's engines are known to read version 2 of Hive's buckets.
    pub knows_version_2: bool,
}

impl Registration {
    /// Hive 2 and Spark take version 2 for version 1, and then miss rows and misplace them.
    pub fn withholds_buckets(&self) -> bool {
        !self.knows_version_2
            && self.spec.bucketing.as_ref().is_some_and(|own| own.hash == BucketHash::HiveV2)
    }

    /// As much of a layout as the catalog may show its engines, which expect NULLs to be least.
    fn declared(&self, layout: Option<&Bucketing>) -> Option<Bucketing> {
        let mut layout = layout.filter(|_| !self.withholds_buckets())?.clone();
        layout.sort.truncate(layout.sort.iter().take_while(|key| key.direction.is_usual()).count());
        Some(layout)
    }

    /// The spec to show, with a property for the layout if it cannot all be declared.
    fn declared_spec(&self) -> TableSpec {
        let mut spec = self.spec.clone();
        spec.bucketing = self.declared(self.spec.bucketing.as_ref());
        if let Some(whole) =
            self.spec.bucketing.as_ref().filter(|_| spec.bucketing != self.spec.bucketing)
        {
            spec.properties.insert(property::BUCKETS.into(), print::buckets(&whole.into()));
            spec.properties.extend(
                whole
                    .hash
                    .hive_version()
                    .map(|version| (property::BUCKETING_VERSION.into(), version.to_string())),
            );
        }
        spec
    }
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

//! The description of one data file.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skep_lakehouse::LakeFile;
use skep_layout::file_name::BucketFile;
use skep_layout::{Format, Value};
use skep_storage::{Location, Stamp};

/// All that it takes to read one file, beside the table's columns.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DataFile {
    pub location: Location,
    /// Reading fails once the file has another.
    pub stamp: Stamp,
    pub partition: Arc<PartitionId>,
    /// What its name claims. Only a proof shows that its rows belong there.
    pub bucket: Option<BucketFile>,
    /// With the table's read options.
    pub(crate) format: Arc<Format>,
    /// In an Iceberg or Delta table: its field ids, its deletes and its claims.
    pub lake: Option<Arc<LakeFile>>,
}

/// The partition that a file belongs to.
#[derive(Debug, Serialize, Deserialize)]
pub struct PartitionId {
    /// As its directories spell it. Empty in a table with no partition columns.
    pub name: String,
    pub values: Vec<Value>,
}

impl DataFile {
    pub fn name(&self) -> &str {
        self.location.name()
    }

    pub fn format(&self) -> &Format {
        self.lake.as_ref().map_or(&self.format, |lake| &lake.format)
    }
}

//! What misplaced or unsorted files do fit.

use skep_layout::{Bucketing, TableSpec};
use skep_metastore::{DataFile, Partition};
use skep_storage::Resources;

use crate::Result;

pub fn placement(
    _: &TableSpec,
    _: &Bucketing,
    _: &Partition,
    _: &Resources,
) -> Result<Option<String>> {
    Ok(None)
}

pub fn order(_: &TableSpec, _: &Bucketing, _: &DataFile, _: &Resources) -> Result<Option<String>> {
    Ok(None)
}

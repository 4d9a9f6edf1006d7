//! Indexes.

use skep_hiveql::{CreateIndex, Name, PartitionSpec};

use crate::{Result, Session, Sink};

pub(crate) fn create(_: &Session, _: &CreateIndex) -> Result<()> {
    todo!()
}

pub(crate) fn rebuild(_: &Session, _: &str, _: &Name, _: &PartitionSpec) -> Result<()> {
    todo!()
}

pub(crate) fn drop(_: &Session, _: &str, _: &Name, _: bool) -> Result<()> {
    todo!()
}

pub(crate) fn show(_: &Session, _: &Name, _: bool, _: &mut dyn Sink) -> Result<()> {
    todo!()
}

pub(crate) fn upkeep(
    _: &Session,
    _: &skep_metastore::Transaction,
    _: &mut skep_metastore::Change,
) -> Result<()> {
    Ok(())
}

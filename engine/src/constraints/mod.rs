//! Constraints.

use skep_hiveql::{ConstraintClause, Name};

use crate::{Result, Session, Sink};

pub(crate) fn add(_: &Session, _: &Name, _: &ConstraintClause) -> Result<()> {
    todo!()
}

pub(crate) fn drop(_: &Session, _: &Name, _: &str) -> Result<()> {
    todo!()
}

pub(crate) fn show(_: &Session, _: &Name, _: &mut dyn Sink) -> Result<()> {
    todo!()
}

pub(crate) fn on_create(_: &Session, _: &mut skep_metastore::TableChange) -> Result<()> {
    Ok(())
}

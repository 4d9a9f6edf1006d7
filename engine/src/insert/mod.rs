//! Statements that write rows.

use skep_hiveql::{CreateTable, Insert, LoadData};

use crate::{Result, Session};

pub(crate) fn insert(_: &Session, _: &[Insert]) -> Result<()> {
    todo!()
}

pub(crate) fn create_as(_: &Session, _: &CreateTable) -> Result<()> {
    todo!()
}

pub(crate) fn load_data(_: &Session, _: &LoadData) -> Result<()> {
    todo!()
}

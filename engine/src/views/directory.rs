//! `INSERT OVERWRITE DIRECTORY`.

use skep_hiveql::Query;
use skep_layout::Format;

use crate::{Result, Session};

pub(crate) fn write_directory(_: &Session, _path: &str, _: &Format, _: &Query) -> Result<()> {
    todo!()
}

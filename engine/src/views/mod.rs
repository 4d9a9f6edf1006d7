//! Views.

use skep_hiveql::CreateView;

use crate::{Result, Session};

pub(crate) fn create(_: &Session, _: &CreateView) -> Result<()> {
    todo!()
}

//! Plans and runs queries.

use skep_hiveql::{ExplainMode, Query};

use crate::{Result, Session, Sink};

pub(crate) fn select(_: &Session, _: &Query, _: &mut dyn Sink) -> Result<()> {
    todo!()
}

pub(crate) fn explain(_: &Session, _: ExplainMode, _: &Query, _: &mut dyn Sink) -> Result<()> {
    todo!()
}

//! Statistics.

use skep_hiveql::{Analyze, Describe};

use crate::{Result, Session, Sink};

pub(crate) fn analyze(_: &Session, _: &Analyze) -> Result<()> {
    todo!()
}

pub(crate) fn describe_column(_: &Session, _: &Describe, _: &mut dyn Sink) -> Result<()> {
    todo!()
}

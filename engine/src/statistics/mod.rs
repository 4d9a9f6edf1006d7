//! The statements that gather and show statistics.

mod analyze;
mod describe;
mod footers;

pub(crate) use analyze::analyze;
pub(crate) use describe::describe_column;

//! Rows to staged bucket files: route, sort, settle keys, encode and repair.
//!
//! A write has two phases. An [`Intake`] takes batches from any number of threads and scatters
//! their rows into cells, one for each bucket of each partition, spilling past its budget. It ends
//! in a [`Plan`], which says what would change. Staging the plan finishes each cell: its rows are
//! sorted, merged with the stored ones that stay, and encoded.

#![forbid(unsafe_code)]

mod distributed;
mod error;
mod files;
mod inherited;
mod intake;
mod keys;
mod plan;
pub mod repair;
mod request;
mod route;
mod rows;
mod stored;
#[cfg(test)]
mod tests;
mod unit;

pub use distributed::{Destination, Routed};
pub use error::{Error, KeyFault, Result, place};
pub use intake::Intake;
pub use keys::RowBits;
pub use keys::{JudgeUnit, RepeatsUnit, SuspectsUnit};
pub use plan::{Effect, PartitionChange, Plan};
pub use request::{Duplicates, Mode, Request};
pub use stored::count_partition;
pub use unit::WriteUnit;

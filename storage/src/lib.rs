//! Bytes to batches and back: locations, table formats, load inputs and spill.

pub mod convert;
mod error;
pub mod format;
pub mod input;
mod location;
mod positioned;
mod resources;
pub mod runs;
mod unit;

pub use error::{Error, Result};
pub use location::*;
pub use resources::{Cancel, Observer, Progress, ProgressSink, Resources};
pub use unit::{Cluster, Unit, serve};

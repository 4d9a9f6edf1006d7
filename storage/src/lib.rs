//! Bytes to batches and back: locations, table formats, sorting and spill.

mod error;
pub mod format;
mod location;
mod positioned;
pub mod runs;

pub use error::{Error, Result, kind_of_arrow};
pub use location::*;

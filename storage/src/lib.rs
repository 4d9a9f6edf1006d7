//! Bytes to batches and back: locations, table formats, sorting and spill.

mod aws;
mod error;
pub mod format;
pub mod http;
mod location;
mod positioned;
pub mod runs;

pub use error::{Error, Result, kind_of_arrow};
pub use location::*;

//! Bytes to batches and back: locations, table formats, load inputs and spill.

mod error;
mod location;
mod resources;

pub use error::{Error, Result};
pub use location::{Entry, EntryKind, Location, Source, SourceReader, Stamp};
pub use resources::{Cancel, Observer, Progress, ProgressSink, Resources};

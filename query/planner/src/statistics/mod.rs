//! The statistics that `ANALYZE` gathers and stores, and the sketches within them.

pub mod collect;
mod sketch;
pub mod stored;

pub use stored::{partition_rows, row_count};

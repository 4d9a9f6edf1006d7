//! Compact, aggregate and EWAH bitmap index tables: build and probe.
//!
//! An [`Index`] pairs a table's snapshot with its index table's. Each partition of the index is one
//! file of entries, and a [`Coverage`] says which of the table's files those entries still describe.
//! `docs/indexes.md` has the format.

mod audit;
mod build;
mod coverage;
mod entries;
mod error;
pub mod ewah;
mod probe;
mod shape;

pub use audit::Mismatch;
pub use build::{BuildUnit, Unreadable};
pub use coverage::{Coverage, Damage, Freshness, Index};
pub use error::{Error, Result};
pub use probe::{Condition, FileRows, Lookup, Matches, Miss, Probed};
pub use shape::{BUCKET_NAME, OFFSETS, Shape, is_built, mark_built, parse_aggregates};

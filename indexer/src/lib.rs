//! Compact, aggregate and EWAH bitmap index tables: build and probe.
//!
//! An [`Index`] pairs a table's snapshot with its index table's. Each partition of the index is one
//! file of entries, and a [`Coverage`] says which of the table's files those entries still describe.
//! `docs/indexes.md` has the format.

#![forbid(unsafe_code)]

mod audit;
mod build;
mod coverage;
mod entries;
mod error;
pub mod ewah;
mod layout;
mod probe;

pub use audit::Mismatch;
pub use build::{BuildUnit, Unreadable};
pub use coverage::{Coverage, Damage, Freshness, Index};
pub use error::{Error, Result};
pub use layout::{BUCKET_NAME, IndexLayout, OFFSETS, is_built, mark_built, parse_aggregates};
pub use probe::{Condition, FileRows, Lookup, Matches, Miss, Probed};

//! Stored key hashes, by which a uniqueness check need not read unchanged files again.
//!
//! Each data file has a [`Summary`]: the sorted 64-bit hashes of its keys. New summaries lie loose
//! in *segments*. Those of many partitions are merged into a *pack*, in which a hash can be looked
//! up. All of it is a cache: what is damaged or missing is made again from the data.

#![forbid(unsafe_code)]

mod build;
pub mod hash;
mod pack;
mod range;
mod sealed;
mod segment;
mod sorted;
mod span;
mod store;
mod summary;
mod wanted;

pub use build::{FilePart, SegmentBuilder};
pub use range::RangeUnit;
pub use segment::Listed;
pub use sorted::HashFilter;
pub use span::Span;
pub use store::{Hits, PackUnit, ProbeUnit, Store, TrimUnit};
pub use summary::{Nulls, Summary};
pub use wanted::Wanted;

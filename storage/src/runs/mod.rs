//! Sorting and partitioning of more rows than fit in memory.
//!
//! - [`sort_indices`] and [`sort_batch`] sort what is in memory.
//! - [`merge`] streams several sorted sources as one.
//! - [`Sorter`] sorts any amount within a budget, spilling [`SpilledRun`]s.
//! - [`Scatter`] groups any amount into numbered cells within a budget.
//!
//! Every sort and merge is stable, and in Hive's order.

mod exchange;
mod gather;
mod keys;
mod merge;
mod packed;
mod radix;
mod scatter;
mod size;
mod sorter;
mod spill;
#[cfg(test)]
mod tests;

pub use exchange::{Extent, PackedRun, RunPacker};
pub(crate) use gather::gather;
pub use gather::take_rows;
pub use keys::{Order, SortKey, SortKeys};
pub use merge::{Merge, merge};
pub use radix::{sort_batch, sort_indices};
pub use scatter::{Piece, Scatter, Scattered, cells_of};
pub use size::{batch_bytes, slices, widest_value};
pub use sorter::{Sorted, Sorter};
pub use spill::{RunWriter, SpilledRun};

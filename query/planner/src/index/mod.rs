//! Indexes in queries: choosing a scan's rows, and answering a grouping without its table.

mod aggregates;
mod conditions;
mod selection;

use skep_layout::IndexSpec;
use skep_metastore::{Snapshot, Warehouse};

pub(crate) use self::aggregates::rewrite;
pub(crate) use self::selection::select;

/// The index table, as far as it concerns the chosen partitions of its table.
pub fn stored(
    warehouse: &Warehouse,
    base: &Snapshot,
    index: &IndexSpec,
) -> crate::Result<Snapshot> {
    let wanted = |values: &[_]| base.is_complete() || base.partition(values).is_some();
    Ok(warehouse.snapshot_where(&index.table, wanted)?)
}

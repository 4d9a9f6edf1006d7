//! The unit that runs a fragment of a plan.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_executor::kernels::batch::{BATCH_ROWS, Need, assemble, decode, unused};
use skep_executor::kernels::stream::{Stream, chained, coalesced, mapped};
use skep_executor::operators::units::Share;
use skep_executor::operators::{Demand, Execution};
use skep_planner::Binding;
use skep_runtime::{Resources, Unit};
use skep_storage::Location;
use skep_storage::runs::{PackedRun, RunPacker};

use super::codec::Codec;
use super::fragment::Fragment;

/// Some files, with all that is to be done to their rows before they meet others.
#[derive(Serialize, Deserialize)]
pub struct QueryUnit {
    pub(super) binding: Arc<Binding>,
    pub(super) fragment: Fragment,
    pub(super) demand: Demand,
    pub(super) shared: Location,
}

impl Unit for QueryUnit {
    const KIND: &'static str = "query";
    /// A part for each sorted run, or one for all the rows.
    type Output = PackedRun;
    type Error = skep_dialect::Error;

    fn run(self, resources: &Resources) -> skep_dialect::Result<PackedRun> {
        let (node, resources) =
            (self.fragment.into_node(&Codec(self.binding.functions()?))?, &resources.pooled());
        let units = node.start(self.demand.clone(), Execution::new(&node, resources))?;
        // The other buckets have no files here.
        let runs = units
            .weights()
            .into_iter()
            .positions(|weight| weight > 0)
            .flat_map(|unit| units.open(unit, Share::WHOLE));
        let runs = if self.demand.sorted { runs.collect() } else { vec![chained(runs)] };
        let mut packer = RunPacker::new(&self.shared, resources)?;
        runs.into_iter().try_for_each(|run| packer.add_part(sendable(run, &self.demand.needs)))?;
        Ok(packer.finish()?)
    }
}

/// With no column that is not needed, and no dictionary, which each batch would repeat.
pub(super) fn sendable<'a>(rows: Stream<'a>, needs: &'a [Need]) -> Stream<'a> {
    let narrowed = mapped(rows, move |batch| {
        let column = |(column, need): (_, &Need)| {
            if *need == Need::Nothing { Ok(unused(batch.num_rows())) } else { decode(column) }
        };
        assemble(
            batch.schema_ref(),
            batch.columns().iter().zip(needs).map(column).try_collect()?,
            batch.num_rows(),
        )
    });
    coalesced(narrowed, BATCH_ROWS)
}

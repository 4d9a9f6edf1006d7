//! The unit that looks for repeats among stored hashes.

use std::ops::RangeInclusive;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_runtime::{Resources, Unit};
use skep_storage::{Error, Result};

use crate::Store;
use crate::sealed::words;
use crate::segment::{range_size, read_ranges};
use crate::sorted::{piece, repeated};
use crate::store::Sources;

/// Finds the repeated hashes in one range of some summaries.
#[derive(Serialize, Deserialize)]
pub struct RangeUnit {
    sources: Arc<Sources>,
    range: RangeInclusive<u64>,
    /// The most repeats worth giving back.
    pub most: usize,
}

impl Unit for RangeUnit {
    const KIND: &'static str = "key-range";
    /// `None` if there are more than the most.
    type Output = Option<Vec<u64>>;
    type Error = Error;

    fn run(self, _: &Resources) -> Result<Self::Output> {
        let Sources { runs, packs } = &*self.sources;
        let loose = read_ranges(runs, &self.range)?;
        let packed: Vec<_> =
            packs.iter().map(|(pack, asked)| pack.sorted(asked, &self.range)).try_collect()?;
        let runs = loose.iter().map(|bytes| words(bytes)).chain(packed.iter().map(Vec::as_slice));
        let repeats = repeated(&runs.collect_vec(), &self.range);
        Ok((repeats.len() <= self.most).then_some(repeats))
    }
}

impl Store<'_> {
    /// Cuts the hashes of these files into ranges that one thread can hold.
    pub fn range_units(&self, ids: &[u64], resources: &Resources) -> Vec<RangeUnit> {
        let sources = Arc::new(self.sources(ids));
        let parts = self.count(ids).div_ceil(range_size(sources.runs.len(), resources));
        let unit = |part| RangeUnit {
            sources: Arc::clone(&sources),
            range: piece(&(0..=u64::MAX), part, parts),
            most: 0,
        };
        (0..parts).map(unit).collect()
    }
}

//! Reads stored hashes, loose or packed.

use std::sync::Arc;

use hashbrown::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_storage::{Error, Location, Result};

use super::{Home, Stored};
use crate::Store;
use crate::pack::Pack;
use crate::sealed::words;
use crate::segment::HashRun;
use crate::sorted::value;
use crate::wanted::Wanted;

/// Where the hashes of several files are.
#[derive(Serialize, Deserialize)]
pub struct Sources {
    pub runs: Vec<(Arc<Location>, HashRun)>,
    /// Each with which of its members are meant.
    pub packs: Vec<(Arc<Pack>, Vec<bool>)>,
}

/// The wanted hashes of some files, by their ids. Files with none are left out.
pub type Hits = HashMap<u64, Vec<u64>>;

impl Store<'_> {
    pub fn sources(&self, ids: &[u64]) -> Sources {
        let stored = ids.iter().filter_map(|id| self.summaries.get(id));
        let mut sources = Sources { runs: Vec::new(), packs: packs_of(stored.clone()) };
        for stored in stored {
            if let Home::Segment(segment, runs) = &stored.home {
                sources.runs.extend(runs.iter().map(|run| (Arc::clone(segment), *run)));
            }
        }
        sources
    }

    /// Reads the summaries that these files have, and forgets those that are damaged.
    pub fn probe(&mut self, ids: &[u64], wanted: Wanted<'_>) -> Result<Hits> {
        let unread = (ids.iter().filter_map(|id| self.summaries.get(id)))
            .filter(|stored| !(stored.is_whole && matches!(wanted, Wanted::Nothing)))
            .collect_vec();
        let mut read = self.probe_segments(&unread, wanted)?;
        for (pack, asked) in packs_of(unread.iter().copied()) {
            let mut found = match pack.probe(&asked, wanted, &self.readers()) {
                Err(Error::Cancelled) => return Err(Error::Cancelled),
                found => found.ok(),
            };
            read.extend(unread.iter().filter_map(|stored| match &stored.home {
                Home::Pack(its, member) if Arc::ptr_eq(its, &pack) => {
                    let hashes = found.as_mut().map(|found| std::mem::take(&mut found[*member]));
                    Some((stored.summary.id, hashes))
                }
                _ => None,
            }));
        }
        let mut hits = Hits::new();
        for (id, hashes) in read {
            let Some(hashes) = hashes else {
                self.summaries.remove(&id);
                continue;
            };
            self.summaries.entry(id).and_modify(|stored| {
                // A lookup reads only part of a pack.
                stored.is_whole |=
                    !matches!((&stored.home, wanted), (Home::Pack(..), Wanted::OneAmong(_)));
            });
            hits.extend((!hashes.is_empty()).then_some((id, hashes)));
        }
        Ok(hits)
    }

    /// Each loose summary's id, with its wanted hashes if it is whole.
    fn probe_segments(
        &self,
        summaries: &[&Stored],
        wanted: Wanted<'_>,
    ) -> Result<Vec<(u64, Option<Vec<u64>>)>> {
        let loose = summaries.iter().filter_map(|stored| match &stored.home {
            Home::Segment(segment, runs) => Some((segment, stored.summary.id, runs)),
            Home::Pack(..) => None,
        });
        let loose = loose.collect_vec();
        let units = loose.chunk_by(|a, b| Arc::ptr_eq(a.0, b.0)).collect_vec();
        let read = self.readers().run_brief_units(units, |unit| {
            let segment = unit[0].0.open(None).ok();
            let probe = |runs: &[HashRun]| {
                let mut found = Vec::new();
                for run in runs {
                    let bytes = run.read(segment.as_ref()?).ok()?;
                    wanted.pick(words(&bytes).iter().map(value), &mut found);
                }
                Some(found)
            };
            Ok::<_, Error>(unit.iter().map(|(_, id, runs)| (*id, probe(runs))).collect_vec())
        })?;
        Ok(read.into_iter().flatten().collect())
    }
}

/// The packs that hold any of these summaries, each with which of its members they are.
fn packs_of<'a>(summaries: impl Iterator<Item = &'a Stored>) -> Vec<(Arc<Pack>, Vec<bool>)> {
    let mut packs = HashMap::new();
    for stored in summaries {
        if let Home::Pack(pack, member) = &stored.home {
            let none = || (Arc::clone(pack), vec![false; pack.members]);
            packs.entry(Arc::as_ptr(pack)).or_insert_with(none).1[*member] = true;
        }
    }
    packs.into_values().collect()
}

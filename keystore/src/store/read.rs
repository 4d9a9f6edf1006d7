//! Reads stored hashes, loose or packed.

use std::sync::Arc;

use hashbrown::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_runtime::{Resources, Unit};
use skep_storage::{Error, Location, Outbox, Result, Sent};

use super::{Home, Stored};
use crate::pack::Pack;
use crate::sealed::words;
use crate::segment::HashRun;
use crate::sorted::value;
use crate::wanted::{Sought, Wanted};
use crate::{HashFilter, Store};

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
        let stored = self.stored(ids);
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
        let unread = self
            .stored(ids)
            .filter(|stored| !(stored.is_whole && matches!(wanted, Wanted::Nothing)))
            .collect_vec();
        let holders = holders_of(&unread);
        let read = match &self.scratch {
            Some(scratch) if !holders.is_empty() => {
                let wanted = wanted.map(|hashes| {
                    Outbox::send_words(
                        scratch.location(),
                        hashes.within(&(0..=u64::MAX)),
                        self.resources,
                    )
                })?;
                let per_unit = holders.len().isqrt();
                let shares = holders.into_iter().chunks(per_unit);
                self.resources.distribute(
                    shares
                        .into_iter()
                        .map(|holders| ProbeUnit {
                            holders: holders.collect(),
                            wanted: wanted.clone(),
                        })
                        .collect(),
                )?
            }
            _ => {
                // A pack is read on all threads by itself.
                let (readers, (packs, segments)) = (
                    self.readers(),
                    holders
                        .iter()
                        .partition::<Vec<_>, _>(|holder| matches!(holder, Holder::Pack(..))),
                );
                let mut read =
                    readers.run_brief_units(segments, |holder| holder.probe(wanted, &readers))?;
                read.extend(
                    packs
                        .iter()
                        .map(|holder| holder.probe(wanted, &readers))
                        .collect::<Result<Vec<_>>>()?,
                );
                read
            }
        };
        let mut hits = Hits::new();
        for (id, hashes) in read.into_iter().flatten() {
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

/// A file of the store, with the ids of the summaries to read in it.
#[derive(Serialize, Deserialize)]
enum Holder {
    Segment(Arc<Location>, Vec<(u64, Vec<HashRun>)>),
    /// With an id for each member that is meant.
    Pack(Arc<Pack>, Vec<Option<u64>>),
}

/// Each summary's id, with its wanted hashes if it is whole.
type Probed = Vec<(u64, Option<Vec<u64>>)>;

fn holders_of(summaries: &[&Stored]) -> Vec<Holder> {
    let (mut segments, mut packs) = (Vec::<(Arc<Location>, Vec<_>)>::new(), HashMap::new());
    for Stored { summary, home, .. } in summaries {
        match (home, segments.last_mut()) {
            (Home::Segment(segment, runs), Some((last, listed))) if Arc::ptr_eq(segment, last) => {
                listed.push((summary.id, runs.to_vec()))
            }
            (Home::Segment(segment, runs), _) => {
                segments.push((Arc::clone(segment), vec![(summary.id, runs.to_vec())]))
            }
            (Home::Pack(pack, member), _) => {
                packs
                    .entry(Arc::as_ptr(pack))
                    .or_insert_with(|| (Arc::clone(pack), vec![None; pack.members]))
                    .1[*member] = Some(summary.id);
            }
        }
    }
    let packs = packs.into_values().map(|(pack, ids)| Holder::Pack(pack, ids));
    segments
        .into_iter()
        .map(|(segment, listed)| Holder::Segment(segment, listed))
        .chain(packs)
        .collect()
}

impl Holder {
    fn probe(&self, wanted: Wanted<'_>, resources: &Resources) -> Result<Probed> {
        match self {
            Self::Segment(segment, listed) => {
                let segment = unless_damaged(segment.open(None))?;
                let probe = |runs: &[HashRun]| {
                    let mut found = Vec::new();
                    for run in runs {
                        let bytes = run.read(segment.as_ref()?).ok()?;
                        wanted.pick(words(&bytes).iter().map(value), &mut found);
                    }
                    Some(found)
                };
                Ok(listed.iter().map(|(id, runs)| (*id, probe(runs))).collect())
            }
            Self::Pack(pack, ids) => {
                let mut found = unless_damaged(pack.probe(
                    &ids.iter().map(Option::is_some).collect_vec(),
                    wanted,
                    resources,
                ))?;
                let probed = |(member, id): (usize, &Option<u64>)| {
                    Some(((*id)?, found.as_mut().map(|found| std::mem::take(&mut found[member]))))
                };
                Ok(ids.iter().enumerate().filter_map(probed).collect())
            }
        }
    }
}

fn unless_damaged<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(refusal @ (Error::Cancelled | Error::OutsideRoots(_))) => Err(refusal),
        read => Ok(read.ok()),
    }
}

/// Looks hashes up in some segments and packs.
#[derive(Serialize, Deserialize)]
pub struct ProbeUnit {
    holders: Vec<Holder>,
    wanted: Sought<Sent>,
}

impl Unit for ProbeUnit {
    const KIND: &'static str = "key-lookup";
    type Output = Probed;
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Probed> {
        let wanted = self.wanted.map(|hashes| hashes.words().map(HashFilter::new))?;
        self.holders
            .iter()
            .map(|holder| holder.probe(wanted.as_ref(), resources))
            .flatten_ok()
            .collect()
    }
}

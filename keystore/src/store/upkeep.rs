//! Keeps summaries quick to search, and frees the space of those that are of no more use.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_runtime::{Resources, Unit};
use skep_storage::{Error, Location, Result, upload};
use skep_storage::{Outbox, s3};

use super::{Home, Stored};
use crate::pack::{Pack, Packer};
use crate::sealed::words;
use crate::segment::SegmentWriter;
use crate::sorted::HashFilter;
use crate::wanted::Wanted;
use crate::{Listed, Store, Summary};

/// With fewer, looking a new partition up in them saves less than packing them costs.
const PARTITIONS_WORTH_PACKING: usize = 16;
/// Bounds what one damaged byte costs to rebuild, and the room that a rewrite needs.
const MOST_PACKED: u64 = 1 << 28;

impl Store<'_> {
    /// Packs the loose summaries of these files, each given with its partition, once there are
    /// enough. Packs that are no larger join them,
    /// so that there are few and a hash is rewritten only a few times.
    pub fn pack_loose<'p>(&mut self, files: impl Iterator<Item = (u64, &'p str)>) -> Result<()> {
        let (mut ids, mut partitions, mut hashes) = (Vec::new(), HashSet::new(), 0);
        let mut packed: HashMap<*const Pack, (u64, Vec<u64>)> = HashMap::new();
        for (id, partition) in files {
            let Some(stored) = self.summaries.get(&id) else { continue };
            match &stored.home {
                Home::Segment(..) => {
                    ids.push(id);
                    partitions.insert(partition);
                    hashes += stored.summary.hashes;
                }
                Home::Pack(pack, _) => {
                    let its = packed.entry(Arc::as_ptr(pack));
                    its.or_insert_with(|| (pack.hashes(), Vec::new())).1.push(id);
                }
            }
        }
        // A partition too large for this is compared range by range, which runs serve better.
        let would_be_looked_up =
            hashes <= (partitions.len() * HashFilter::most(self.resources)) as u64;
        if self.is_temporary() || partitions.len() < PARTITIONS_WORTH_PACKING || !would_be_looked_up
        {
            return Ok(());
        }
        for (size, members) in packed.into_values().sorted_by_key(|(size, _)| *size) {
            let fits =
                size + hashes <= MOST_PACKED && ids.len() + members.len() <= self.files_at_once();
            if size <= hashes + hashes / 2 && fits {
                ids.extend(members);
                hashes += size;
            }
        }
        self.pack(&ids)
    }

    /// Moves summaries to new packs. Any that prove damaged are forgotten.
    fn pack(&mut self, ids: &[u64]) -> Result<()> {
        self.probe(ids, Wanted::Nothing)?;
        let (mut shares, mut room) = (Vec::<Vec<u64>>::new(), 0);
        for Stored { summary, .. } in self.stored(ids) {
            let fits =
                |share: &Vec<u64>| summary.hashes <= room && share.len() < self.files_at_once();
            match shares.last_mut().filter(|share| fits(share)) {
                Some(share) => share.push(summary.id),
                None => {
                    shares.push(vec![summary.id]);
                    room = MOST_PACKED;
                }
            }
            room = room.saturating_sub(summary.hashes);
        }
        if self.resources.cluster().is_some() {
            let units = shares.iter().map(|ids| self.pack_unit(ids)).collect();
            for (pack, members) in self.resources.distribute(units)? {
                self.add_pack(pack, members, true);
            }
        } else {
            // Here, each takes all the threads in turn.
            for ids in &shares {
                let (pack, members) = self.pack_unit(ids).run(self.resources)?;
                self.add_pack(pack, members, true);
            }
        }
        Ok(())
    }

    fn pack_unit(&self, ids: &[u64]) -> PackUnit {
        let mut packer = Packer::default();
        for Stored { summary, home, .. } in self.stored(ids) {
            match home {
                Home::Segment(segment, runs) => packer.add_loose(*summary, segment, runs),
                Home::Pack(pack, member) => packer.add_packed(*summary, pack, *member),
            }
        }
        PackUnit { packer, directory: self.directory() }
    }

    /// Frees the space of superseded summaries, and of those whose files are not `live`.
    pub fn tidy(self, live: Option<HashSet<u64>>) -> Result<()> {
        self.sweep(live, false)
    }

    /// Leaves not one hash of a file that is not `live`, whatever that costs.
    pub fn purge(self, live: HashSet<u64>) -> Result<()> {
        self.sweep(Some(live), true)
    }

    fn sweep(mut self, live: Option<HashSet<u64>>, is_thorough: bool) -> Result<()> {
        if self.is_temporary() {
            return Ok(());
        }
        if let Some(live) = live {
            self.summaries.retain(|id, _| live.contains(id));
        }
        let mut spent = self.tidy_packs(is_thorough)?;
        spent.extend(self.tidy_segments()?);
        let (sent, local): (Vec<_>, Vec<_>) = spent.iter().partition(|file| file.is_remote());
        local.into_iter().try_for_each(|file| remove(file, &self.directory))?;
        let Some(remote) = &self.remote else { return Ok(()) };
        let made = Location::local(&self.directory);
        self.readers().run_units(made.list()?, |entry| {
            upload(&made.join(&entry.name), &remote.join(&entry.name), self.resources)
        })?;
        s3::delete(remote, &sent.into_iter().map(Location::name).collect_vec())
    }

    /// A pack is rewritten before the hashes that are of no more use push it past ten bytes a key.
    /// Gives the files that may go.
    fn tidy_packs(&mut self, is_thorough: bool) -> Result<Vec<Location>> {
        let mut spent = Vec::new();
        for pack in self.packs.clone() {
            let is_member = |stored: &&Stored| matches!(&stored.home, Home::Pack(its, _) if Arc::ptr_eq(its, &pack));
            let kept = self
                .summaries
                .values()
                .map(Box::as_ref)
                .filter(is_member)
                .map(|stored| &stored.summary);
            let (ids, hashes): (Vec<_>, Vec<_>) = kept.map(|its| (its.id, its.hashes)).unzip();
            let useful: u64 = hashes.iter().sum();
            if ids.is_empty()
                || useful * 6 < pack.hashes() * 5
                || (is_thorough && useful < pack.hashes())
            {
                self.pack(&ids)?;
                spent.push(pack.location.clone());
            }
        }
        Ok(spent)
    }

    fn tidy_segments(&self) -> Result<Vec<Location>> {
        let mut kept: HashMap<*const Location, Vec<&Stored>> = HashMap::new();
        for stored in self.summaries.values() {
            if let Home::Segment(segment, _) = &stored.home {
                kept.entry(Arc::as_ptr(segment)).or_default().push(stored);
            }
        }
        let untidy = self.segments.iter().filter_map(|(segment, listed)| {
            let kept = kept.remove(&Arc::as_ptr(segment)).unwrap_or_default();
            (kept.is_empty() || kept.len() < *listed).then_some((segment, kept))
        });
        let (spent, kept): (Vec<_>, Vec<_>) =
            untidy.map(|(segment, kept)| (Location::clone(segment), kept)).unzip();
        let unit = |(segment, kept): (&Location, Vec<&Stored>)| {
            let listed = kept.iter().filter_map(|Stored { summary, home, .. }| match home {
                Home::Segment(_, runs) => Some((*summary, runs.to_vec())),
                Home::Pack(..) => None,
            });
            TrimUnit {
                segment: segment.clone(),
                kept: listed.sorted_by_key(|(summary, _)| summary.id).collect(),
                directory: self.directory(),
            }
        };
        self.resources.distribute(
            spent.iter().zip(kept).filter(|(_, kept)| !kept.is_empty()).map(unit).collect(),
        )?;
        Ok(spent)
    }
}

/// Merges summaries into one pack.
#[derive(Serialize, Deserialize)]
pub struct PackUnit {
    packer: Packer,
    directory: Location,
}

impl Unit for PackUnit {
    const KIND: &'static str = "key-pack";
    type Output = (Pack, Vec<Summary>);
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<Self::Output> {
        let outbox = Outbox::new(&self.directory, resources)?;
        let (mut pack, members) = self.packer.write(outbox.path(), resources)?;
        pack.location = outbox.send(pack.location.name())?.location;
        Ok((pack, members))
    }
}

/// Copies the summaries that are still of use to a new segment, unless they are damaged.
#[derive(Serialize, Deserialize)]
pub struct TrimUnit {
    segment: Location,
    kept: Vec<Listed>,
    directory: Location,
}

impl Unit for TrimUnit {
    const KIND: &'static str = "key-trim";
    type Output = ();
    type Error = Error;

    fn run(self, resources: &Resources) -> Result<()> {
        match self.copy(&Outbox::new(&self.directory, resources)?) {
            Err(Error::Damaged { .. }) => Ok(()),
            copied => copied,
        }
    }
}

impl TrimUnit {
    fn copy(&self, outbox: &Outbox) -> Result<()> {
        let (source, mut writer) =
            (self.segment.open(None)?, SegmentWriter::create(outbox.path())?);
        for (summary, runs) in &self.kept {
            for run in runs {
                writer.write_run(words(&run.read(&source)?))?;
            }
            writer.list(summary, runs);
        }
        outbox.send(writer.finish()?.name()).map(drop)
    }
}

fn remove(file: &Location, directory: &Path) -> skep_storage::Result<()> {
    fs::remove_file(directory.join(file.name())).map_err(Error::io("remove", file))
}

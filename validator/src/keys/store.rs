//! The summaries of one key: a directory of segments and packs, which is only ever a cache.

mod upkeep;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_metastore::Snapshot;
use skep_storage::{Error, Location, Resources};
use tempfile::TempDir;

use super::pack::{self, Pack};
use super::reader::{KeyFile, KeyReader};
use super::sealed::words;
use super::segment::{Listed, Run, read_directory};
use super::sorted::{HashFilter, value};
use super::summarise::{SummariseUnit, Summarised};
use super::summary::Summary;
use super::wanted::Wanted;
use crate::shares::shares;
use crate::{Report, Result};

pub(super) fn summaries_of(table: &Snapshot) -> Option<PathBuf> {
    table.side_directory.as_ref().map(|directory| directory.join("keys"))
}

pub(super) struct Store<'a> {
    reader: &'a KeyReader,
    resources: &'a Resources,
    directory: PathBuf,
    /// Each with how many summaries it lists, superseded ones too.
    segments: Vec<(Arc<Location>, usize)>,
    packs: Vec<Arc<Pack>>,
    summaries: HashMap<u64, Stored>,
    temporary: Option<TempDir>,
    _lock: File,
}

pub(super) struct Stored {
    pub summary: Summary,
    pub home: Home,
    /// Made or verified by this process.
    is_whole: bool,
}

/// Where the hashes of a file are.
pub(super) enum Home {
    Segment(Arc<Location>, Vec<Run>),
    /// With its number there.
    Pack(Arc<Pack>, usize),
}

/// Where the hashes of several files are.
#[derive(Serialize, Deserialize)]
pub(super) struct Sources {
    pub runs: Vec<(Arc<Location>, Run)>,
    /// Each with which of its members are meant.
    pub packs: Vec<(Arc<Pack>, Vec<bool>)>,
}

/// The wanted hashes of some files, by their ids. Files with none are left out.
type Hits = HashMap<u64, Vec<u64>>;

impl<'a> Store<'a> {
    /// Opens the key's summaries, or temporary ones if the table is in no warehouse.
    pub fn open(table: &Snapshot, reader: &'a KeyReader, resources: &'a Resources) -> Result<Self> {
        let (directory, temporary) = match summaries_of(table) {
            Some(home) => (home.join(reader.fingerprint()), None),
            None => {
                let spill = resources.spill_directory()?;
                let temporary =
                    TempDir::new_in(spill).map_err(Error::io("spill to", spill.display()))?;
                (temporary.path().to_owned(), Some(temporary))
            }
        };
        fs::create_dir_all(&directory).map_err(Error::io("create", directory.display()))?;
        let _lock = lock(&directory, resources)?;
        let location = Location::local(&directory);
        let (segments, packs, summaries) = Default::default();
        let mut store =
            Self { reader, resources, directory, segments, packs, summaries, temporary, _lock };
        for entry in location.list()? {
            let file = location.join(&entry.name);
            let source = file.open(None).ok();
            let as_pack = source.as_ref().filter(|_| entry.name.ends_with(pack::SUFFIX));
            match as_pack.and_then(Pack::read_directory) {
                Some((pack, members)) => store.add_pack(pack, members, false),
                None => {
                    let listed = source.as_ref().and_then(read_directory).unwrap_or_default();
                    store.add_segment(file, listed.len(), listed, false);
                }
            }
        }
        Ok(store)
    }

    pub fn get(&self, file: &KeyFile) -> Option<&Stored> {
        self.summaries.get(&file.id)
    }

    /// The hashes in the summaries that these files have.
    pub fn count(&self, files: &[&KeyFile]) -> u64 {
        files.iter().filter_map(|file| self.get(file)).map(|stored| stored.summary.hashes).sum()
    }

    pub fn sources(&self, files: &[&KeyFile]) -> Sources {
        let stored = files.iter().filter_map(|file| self.get(file));
        let mut sources = Sources { runs: Vec::new(), packs: packs_of(stored.clone()) };
        for stored in stored {
            if let Home::Segment(segment, runs) = &stored.home {
                sources.runs.extend(runs.iter().map(|run| (Arc::clone(segment), *run)));
            }
        }
        sources
    }

    /// Makes the next search read these files again.
    pub fn forget(&mut self, files: &[&KeyFile]) {
        for file in files {
            self.summaries.remove(&file.id);
        }
    }

    /// Sees to it that each readable file has a summary that is whole.
    pub fn complete(&mut self, files: &[&KeyFile], report: &mut Report) -> Result<()> {
        self.search(files, Wanted::Nothing, report).map(drop)
    }

    pub fn hashes(&mut self, files: &[&KeyFile], report: &mut Report) -> Result<Vec<u64>> {
        Ok(self.search(files, Wanted::All, report)?.into_values().concat())
    }

    /// Those of `files` that hold any of the hashes.
    pub fn holding<'f>(
        &mut self,
        files: &[&'f KeyFile],
        hashes: &HashFilter,
        report: &mut Report,
    ) -> Result<Vec<&'f KeyFile>> {
        self.with_hits(files, Wanted::OneAmong(hashes), report)
    }

    /// Those of `files` that hold any other hash than these.
    pub fn going_beyond<'f>(
        &mut self,
        files: &[&'f KeyFile],
        hashes: &HashFilter,
        report: &mut Report,
    ) -> Result<Vec<&'f KeyFile>> {
        self.with_hits(files, Wanted::OneOutside(hashes), report)
    }

    fn with_hits<'f>(
        &mut self,
        files: &[&'f KeyFile],
        wanted: Wanted<'_>,
        report: &mut Report,
    ) -> Result<Vec<&'f KeyFile>> {
        let hits = self.search(files, wanted, report)?;
        Ok(files.iter().copied().filter(|file| hits.contains_key(&file.id)).collect())
    }

    /// Summaries that are missing or damaged are made first. A file that cannot be read goes into
    /// the report, and is left without one.
    fn search(
        &mut self,
        files: &[&KeyFile],
        wanted: Wanted<'_>,
        report: &mut Report,
    ) -> Result<Hits> {
        let ids = |files: &[&KeyFile]| files.iter().map(|file| file.id).collect_vec();
        let mut hits = self.probe(&ids(files), wanted)?;
        let lacking =
            |file: &&KeyFile| self.get(file).is_none() && !report.gave_up_on(&file.location);
        let mut missing = files.iter().copied().filter(lacking).collect_vec();
        self.summarise(&missing, report)?;
        missing.retain(|file| self.get(file).is_some());
        hits.extend(self.probe(&ids(&missing), wanted)?);
        if missing.iter().any(|file| self.get(file).is_none()) {
            return Err(Error::Changed { location: Location::local(&self.directory) }.into());
        }
        Ok(hits)
    }

    /// Reads the summaries that these files have, and forgets those that are damaged.
    fn probe(&mut self, ids: &[u64], wanted: Wanted<'_>) -> Result<Hits> {
        let unread = (ids.iter().filter_map(|id| self.summaries.get(id)))
            .filter(|stored| !(stored.is_whole && matches!(wanted, Wanted::Nothing)))
            .collect_vec();
        let mut read = self.probe_segments(&unread, wanted)?;
        for (pack, asked) in packs_of(unread.iter().copied()) {
            let mut found = match pack.probe(&asked, wanted, self.resources) {
                Err(Error::Cancelled) => return Err(Error::Cancelled.into()),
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
        let read = self.resources.run_units(units, |unit| {
            let segment = unit[0].0.open(None).ok();
            let probe = |runs: &[Run]| {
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

    fn summarise(&mut self, files: &[&KeyFile], report: &mut Report) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let total = files.iter().map(|file| file.stamp.size).sum();
        let progress = self.resources.progress("reading keys", Some(total));
        // A segment holds one partition at most, so that it goes when the partition does.
        let shares = shares(files, self.resources, |file| (&file.partition.name, file.stamp.size));
        let unit = |files: &&[&KeyFile]| SummariseUnit {
            reader: self.reader.clone(),
            files: files.iter().copied().cloned().collect(),
            directory: self.directory.clone(),
        };
        let made = self.resources.distribute_with(shares.iter().map(unit).collect(), |made| {
            let rows = made.attempts.iter().flatten().map(|(summary, _)| summary.rows);
            progress.advance(rows.sum(), made.bytes);
        })?;
        for (files, Summarised { segment, attempts, .. }) in shares.iter().zip(made) {
            let noted = files.iter().zip(attempts).filter_map(|(file, attempt)| {
                file.note(report, attempt.as_ref().map(|(summary, _)| summary.rows));
                attempt.ok()
            });
            self.add_segment(segment, files.len(), noted.collect(), true);
        }
        Ok(())
    }

    fn add_segment(
        &mut self,
        segment: Location,
        count: usize,
        listed: Vec<Listed>,
        is_whole: bool,
    ) {
        let segment = Arc::new(segment);
        self.summaries.extend(listed.into_iter().map(|(summary, runs)| {
            let home = Home::Segment(Arc::clone(&segment), runs);
            (summary.id, Stored { summary, home, is_whole })
        }));
        self.segments.push((segment, count));
    }

    fn add_pack(&mut self, pack: Pack, members: Vec<Summary>, is_whole: bool) {
        let pack = Arc::new(pack);
        self.summaries.extend(members.into_iter().enumerate().map(|(member, summary)| {
            let home = Home::Pack(Arc::clone(&pack), member);
            (summary.id, Stored { summary, home, is_whole })
        }));
        self.packs.push(pack);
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

/// Checks and loads take turns, as each removes the segments that it has no use for.
fn lock(directory: &Path, resources: &Resources) -> skep_storage::Result<File> {
    let file = File::open(directory).map_err(Error::io("open", directory.display()))?;
    let mut has_waited = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(cause)) => {
                return Err(Error::io("lock", directory.display())(cause));
            }
            Err(TryLockError::WouldBlock) => resources.check_cancelled()?,
        }
        if !std::mem::replace(&mut has_waited, true) {
            resources.notice("waiting for another process that is checking the same key");
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

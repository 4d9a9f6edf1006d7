//! The summaries of one key: a directory of segments and packs, which is only ever a cache.

mod read;
mod upkeep;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use itertools::Itertools;
use skep_metastore::Snapshot;
use skep_runtime::Resources;
use skep_storage::{Entry, Error, Location};
use tempfile::TempDir;

use self::read::Hits;
pub(super) use self::read::Sources;
use super::pack::{self, Pack};
use super::reader::{KeyFile, KeyReader};
use super::segment::{Listed, Run, read_directory};
use super::sorted::HashFilter;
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
        // A pack may still list a summary that was made again since, so the newer comes later.
        let is_pack = |entry: &Entry| entry.name.ends_with(pack::SUFFIX);
        let age = |entry: &Entry| (!is_pack(entry), entry.stamp.mtime);
        for entry in location.list()?.into_iter().sorted_by_key(age) {
            let file = location.join(&entry.name);
            let source = file.open(None).ok();
            let as_pack = source.as_ref().filter(|_| is_pack(&entry));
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

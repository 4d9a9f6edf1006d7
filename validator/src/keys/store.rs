//! The summaries of one key: a directory of segments, which is only ever a cache.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use skep_metastore::Snapshot;
use skep_storage::{Error, Location, Resources};
use tempfile::TempDir;

use super::reader::{KeyFile, KeyReader};
use super::segment::{SegmentWriter, Summary, read_directory, words};
use super::sorted::HashFilter;
use super::summarise::{SummariseUnit, Summarised, Wanted, probe};
use crate::shares::shares;
use crate::{Report, Result};

pub(super) fn summaries_of(table: &Snapshot) -> Option<PathBuf> {
    table.side_directory.as_ref().map(|directory| directory.join("keys"))
}

pub(super) struct Store<'a> {
    reader: &'a KeyReader,
    resources: &'a Resources,
    directory: PathBuf,
    /// How many summaries each segment lists, superseded ones too.
    segments: HashMap<Arc<Location>, usize>,
    summaries: HashMap<u64, Stored>,
    temporary: Option<TempDir>,
    _lock: File,
}

pub(super) struct Stored {
    pub segment: Arc<Location>,
    pub summary: Summary,
    /// Made or verified by this process.
    is_whole: bool,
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
        let (location, segments, summaries) =
            (Location::local(&directory), HashMap::new(), HashMap::new());
        let mut store =
            Self { reader, resources, directory, segments, summaries, temporary, _lock };
        for entry in location.list()? {
            let segment = location.join(&entry.name);
            let summaries = segment
                .open(None)
                .ok()
                .and_then(|source| read_directory(&source))
                .unwrap_or_default();
            store.add(segment, summaries.len(), summaries, false);
        }
        Ok(store)
    }

    pub fn get(&self, file: &KeyFile) -> Option<&Stored> {
        self.summaries.get(&file.id)
    }

    /// The hashes in the summaries that these files have.
    pub fn count(&self, files: &[&KeyFile]) -> u64 {
        files.iter().filter_map(|file| self.get(file)).map(|stored| stored.summary.hashes()).sum()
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
        let has_hit = |file: &&KeyFile| hits.get(&file.id).is_some_and(|hits| !hits.is_empty());
        Ok(files.iter().copied().filter(has_hit).collect())
    }

    /// The wanted hashes of each file, by its id. Summaries that are missing or damaged are made
    /// first. A file that cannot be read goes into the report, and is left without one.
    fn search(
        &mut self,
        files: &[&KeyFile],
        wanted: Wanted<'_>,
        report: &mut Report,
    ) -> Result<HashMap<u64, Vec<u64>>> {
        let mut found = self.probe(files, wanted)?;
        let lacking =
            |file: &&KeyFile| !found.contains_key(&file.id) && !report.gave_up_on(&file.location);
        let mut missing = files.iter().copied().filter(lacking).collect_vec();
        self.forget(&missing);
        self.summarise(&missing, report)?;
        missing.retain(|file| self.get(file).is_some());
        found.extend(self.probe(&missing, wanted)?);
        if missing.iter().any(|file| !found.contains_key(&file.id)) {
            return Err(Error::Changed { location: Location::local(&self.directory) }.into());
        }
        Ok(found)
    }

    fn probe(&mut self, files: &[&KeyFile], wanted: Wanted<'_>) -> Result<HashMap<u64, Vec<u64>>> {
        let (settled, unread): (Vec<_>, Vec<_>) = (files.iter().filter_map(|file| self.get(file)))
            .partition(|stored| stored.is_whole && matches!(wanted, Wanted::Nothing));
        let mut found: HashMap<_, _> =
            settled.iter().map(|stored| (stored.summary.id, Vec::new())).collect();
        let units = unread.chunk_by(|a, b| Arc::ptr_eq(&a.segment, &b.segment)).collect_vec();
        let results = self.resources.run_units(units, |unit| {
            let summaries = unit.iter().map(|stored| &stored.summary).collect_vec();
            Ok::<_, Error>(probe(&unit[0].segment, &summaries, wanted))
        })?;
        let results = unread.iter().zip(results.into_iter().flatten());
        found.extend(results.filter_map(|(stored, hashes)| Some((stored.summary.id, hashes?))));
        for id in found.keys() {
            self.summaries.entry(*id).and_modify(|stored| stored.is_whole = true);
        }
        Ok(found)
    }

    fn summarise(&mut self, files: &[&KeyFile], report: &mut Report) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let total = files.iter().map(|file| file.stamp.size).sum();
        let progress = self.resources.progress("reading keys", Some(total));
        // A segment holds one partition at most, so that it goes when the partition does.
        let shares = shares(files, self.resources, |file| (&file.partition, file.stamp.size));
        let unit = |files: &&[&KeyFile]| SummariseUnit {
            reader: self.reader.clone(),
            files: files.iter().copied().cloned().collect(),
            directory: self.directory.clone(),
        };
        let made = self.resources.distribute_with(shares.iter().map(unit).collect(), |made| {
            let rows = made.attempts.iter().flatten().map(|summary| summary.rows);
            progress.advance(rows.sum(), made.bytes);
        })?;
        for (files, Summarised { segment, attempts, .. }) in shares.iter().zip(made) {
            let noted = files.iter().zip(attempts).filter_map(|(file, attempt)| {
                file.note(report, attempt.as_ref().map(|summary| summary.rows));
                attempt.ok()
            });
            self.add(segment, files.len(), noted.collect(), true);
        }
        Ok(())
    }

    fn add(&mut self, segment: Location, listed: usize, summaries: Vec<Summary>, is_whole: bool) {
        let segment = Arc::new(segment);
        let stored = |summary: Summary| {
            (summary.id, Stored { segment: Arc::clone(&segment), summary, is_whole })
        };
        self.summaries.extend(summaries.into_iter().map(stored));
        self.segments.insert(segment, listed);
    }

    /// Frees the space of superseded summaries, and of those whose files `table` no longer has.
    pub fn tidy(self, table: Option<&Snapshot>) -> Result<()> {
        if self.temporary.is_some() {
            return Ok(());
        }
        let live: Option<HashSet<u64>> = table.filter(|table| table.is_complete()).map(|table| {
            let ids = table.partitions.iter().flat_map(|partition| {
                partition.files.iter().map(|file| KeyFile::id_of(partition, file))
            });
            ids.collect()
        });
        let is_live =
            |stored: &&Stored| live.as_ref().is_none_or(|live| live.contains(&stored.summary.id));
        let kept = self
            .summaries
            .values()
            .filter(is_live)
            .into_group_map_by(|stored| Arc::as_ptr(&stored.segment));
        let untidy = self.segments.iter().filter_map(|(segment, &listed)| {
            let kept = kept.get(&Arc::as_ptr(segment)).map_or(&[][..], Vec::as_slice);
            (kept.is_empty() || kept.len() < listed).then_some((segment, kept))
        });
        self.resources.run_units(untidy.collect_vec(), |(segment, kept)| {
            match copy(segment, kept, &self.directory) {
                Ok(()) | Err(Error::Damaged { .. }) => {}
                Err(error) => return Err(error),
            }
            fs::remove_file(self.directory.join(segment.name()))
                .map_err(Error::io("remove", segment))
        })?;
        Ok(())
    }
}

fn copy(segment: &Location, kept: &[&Stored], directory: &Path) -> skep_storage::Result<()> {
    if kept.is_empty() {
        return Ok(());
    }
    let (source, mut writer) = (segment.open(None)?, SegmentWriter::create(directory)?);
    for Stored { summary, .. } in kept.iter().sorted_by_key(|stored| stored.summary.id) {
        for run in &summary.runs {
            writer.write_run(words(&run.read(&source)?))?;
        }
        writer.list(summary);
    }
    writer.finish().map(drop)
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

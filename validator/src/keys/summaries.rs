//! The summaries of one key of a table, made from its files where the store has none.

use std::fs;
use std::time::Duration;

use hashbrown::HashSet;
use itertools::Itertools;
use skep_keystore::{HashFilter, Hits, Store, Summary, Wanted};
use skep_layout::{Constraint, ConstraintKind};
use skep_metastore::Snapshot;
use skep_runtime::Resources;
use skep_storage::{Error, Location, Scratch};

use super::reader::{KeyFile, KeyReader};
use super::summarise::{SummariseUnit, Summarised};
use crate::shares::{readers, shares};
use crate::{Report, Result};

/// The summaries of a key that the table does not declare are kept this long after their last use,
/// which a file beside their directory tells.
const LEASE: Duration = Duration::from_secs(30 * 24 * 3600);
const LEASE_SUFFIX: &str = ".lease";
/// Each unit has a copy of what describes its files.
const UNITS_AT_ONCE: usize = 1024;

fn summaries_of(table: &Snapshot) -> Option<Location> {
    table.side_directory.as_ref().map(|directory| directory.join("keys"))
}

/// The names of the directories of the table's keys: all, or only those that it declares.
fn fingerprints(table: &Snapshot, with_ad_hoc: bool) -> Result<Vec<String>> {
    let keys = table.table.spec.constraints.iter().filter(|key| {
        key.kind != ConstraintKind::NotNull && (with_ad_hoc || !Constraint::is_ad_hoc(&key.name))
    });
    keys.map(|key| Ok(KeyReader::of(table, key)?.fingerprint())).collect()
}

/// Removes the local summaries of keys that the table no longer has, or now reads in another way.
pub fn remove_unused_summaries(snapshot: &Snapshot) -> Result<()> {
    let Some(home) = summaries_of(snapshot).filter(|_| skep_table::admit(snapshot).is_ok()) else {
        return Ok(());
    };
    let Some(directory) = home.local_path().filter(|path| path.exists()) else { return Ok(()) };
    let used = fingerprints(snapshot, true)?;
    for entry in home.list()? {
        let name = entry.name.trim_end_matches(LEASE_SUFFIX);
        let leased = fs::metadata(directory.join(format!("{name}{LEASE_SUFFIX}")))
            .and_then(|lease| lease.modified());
        if used.iter().any(|used| used == name)
            || leased.is_ok_and(|at| at.elapsed().unwrap_or_default() < LEASE)
        {
            continue;
        }
        let path = directory.join(&entry.name);
        let removed =
            if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
        match removed.map_err(Error::io("remove", path.display())) {
            Err(error) if !error.is_not_found() => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}

/// Removes every hash of a row that the table no longer has.
pub fn purge_summaries(table: &Snapshot, resources: &Resources) -> Result<()> {
    let Some(home) =
        summaries_of(table).filter(|home| home.local_path().is_some_and(|path| path.exists()))
    else {
        return Ok(());
    };
    home.local_path().into_iter().try_for_each(|home| Scratch::clear_below(home, resources))?;
    let resources = &resources.without_cluster();
    for key in home.list()?.into_iter().filter(|entry| !entry.name.ends_with(LEASE_SUFFIX)) {
        Store::open(Some(home.join(&key.name)), resources)?.purge(live_ids(table))?;
    }
    Ok(())
}

fn live_ids(table: &Snapshot) -> HashSet<u64> {
    let files = table.partitions.iter().flat_map(|partition| KeyFile::all_of(table, partition));
    files.map(|file| file.id).collect()
}

pub(super) fn ids(files: &[&KeyFile]) -> Vec<u64> {
    files.iter().map(|file| file.id).collect()
}

pub(super) struct Summaries<'a> {
    reader: &'a KeyReader,
    resources: &'a Resources,
    pub store: Store<'a>,
}

impl<'a> Summaries<'a> {
    /// They are temporary if nothing is kept of the table.
    pub fn open(table: &Snapshot, reader: &'a KeyReader, resources: &'a Resources) -> Result<Self> {
        let (home, name) = (summaries_of(table), reader.fingerprint());
        let store = Store::open(home.as_ref().map(|home| home.join(&name)), resources)?;
        if let Some(home) = home.as_ref().and_then(Location::local_path)
            && !fingerprints(table, false)?.contains(&name)
        {
            let _only_a_cache = fs::write(home.join(name + LEASE_SUFFIX), "\n");
        }
        Ok(Self { reader, resources, store })
    }

    pub fn temporary(reader: &'a KeyReader, resources: &'a Resources) -> Result<Self> {
        Ok(Self { reader, resources, store: Store::open(None, resources)? })
    }

    pub fn get(&self, file: &KeyFile) -> Option<&Summary> {
        self.store.summary(file.id)
    }

    pub fn count(&self, files: &[&KeyFile]) -> u64 {
        self.store.count(&ids(files))
    }

    /// Makes the next search read these files again.
    pub fn forget(&mut self, files: &[&KeyFile]) {
        files.iter().for_each(|file| self.store.forget(file.id));
    }

    pub fn pack_loose<'f>(&mut self, files: impl Iterator<Item = &'f KeyFile<'f>>) -> Result<()> {
        Ok(self.store.pack_loose(files.map(|file| (file.id, file.partition.name.as_str())))?)
    }

    /// Frees the space of superseded summaries, and of those whose files `table` no longer has.
    pub fn tidy(self, table: Option<&Snapshot>) -> Result<()> {
        Ok(self.store.tidy(table.filter(|table| table.is_complete()).map(live_ids))?)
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
        files: &[&'f KeyFile<'f>],
        hashes: &HashFilter,
        report: &mut Report,
    ) -> Result<Vec<&'f KeyFile<'f>>> {
        self.with_hits(files, Wanted::OneAmong(hashes), report)
    }

    /// Those of `files` that hold any other hash than these.
    pub fn going_beyond<'f>(
        &mut self,
        files: &[&'f KeyFile<'f>],
        hashes: &HashFilter,
        report: &mut Report,
    ) -> Result<Vec<&'f KeyFile<'f>>> {
        self.with_hits(files, Wanted::OneOutside(hashes), report)
    }

    fn with_hits<'f>(
        &mut self,
        files: &[&'f KeyFile<'f>],
        wanted: Wanted<'_>,
        report: &mut Report,
    ) -> Result<Vec<&'f KeyFile<'f>>> {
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
        let mut hits = self.store.probe(&ids(files), wanted)?;
        let lacking =
            |file: &&KeyFile| self.get(file).is_none() && !report.gave_up_on(&file.listed.location);
        let mut missing = files.iter().copied().filter(lacking).collect_vec();
        self.summarise(&missing, report)?;
        missing.retain(|file| self.get(file).is_some());
        hits.extend(self.store.probe(&ids(&missing), wanted)?);
        if missing.iter().any(|file| self.get(file).is_none()) {
            return Err(Error::Changed { location: self.store.directory() }.into());
        }
        Ok(hits)
    }

    fn summarise(&mut self, files: &[&KeyFile], report: &mut Report) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let total = files.iter().map(|file| file.listed.stamp.size).sum();
        let progress = self.resources.progress("reading keys", Some(total));
        // A segment holds one partition at most, so that it goes when the partition does.
        let shares =
            shares(files, self.resources, |file| (&file.partition.name, file.listed.stamp.size));
        let directory = self.store.directory();
        let unit = |files: &&[&KeyFile]| SummariseUnit {
            reader: self.reader.clone(),
            files: files.iter().map(|file| (file.id, self.reader.describe(file))).collect(),
            directory: directory.clone(),
            all_bytes: total,
        };
        let readers = readers(
            files.iter().map(|file| (&file.listed.location, file.listed.stamp.size)),
            self.resources,
        );
        for shares in shares.chunks(UNITS_AT_ONCE) {
            let made = readers.distribute_with(shares.iter().map(unit).collect(), |made| {
                let rows = made.attempts.iter().flatten().map(|(summary, _)| summary.rows);
                progress.advance(rows.sum(), made.bytes);
            })?;
            for (files, Summarised { segment, attempts, .. }) in shares.iter().zip(made) {
                let noted = files.iter().zip(attempts).filter_map(|(file, attempt)| {
                    file.note(report, attempt.as_ref().map(|(summary, _)| summary.rows));
                    attempt.ok()
                });
                self.store.add(segment, files.len(), noted.collect());
            }
        }
        Ok(())
    }
}

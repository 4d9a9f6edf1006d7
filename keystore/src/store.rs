//! The summaries of one key: a directory of segments and packs, which is only ever a cache.

mod read;
mod upkeep;

use std::fs::{self, File, TryLockError};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use itertools::Itertools;
use skep_runtime::Resources;
use skep_storage::{Entry, Error, Location, Result, Scratch};
use tempfile::TempDir;

pub use self::read::{Hits, ProbeUnit, Sources};
pub use self::upkeep::{PackUnit, TrimUnit};
use super::pack::{self, Pack};
use super::segment::{HashRun, Listed, read_directory};
use super::summary::Summary;

/// The open summaries of one key, each by the id of its data file. One process has a local
/// store at a time. In S3 there is no lock: each object is whole, and right whoever made it.
/// A summary that proves damaged is forgotten, and its owner makes it again from the data.
pub struct Store<'a> {
    resources: &'a Resources,
    /// Where new segments and packs are written.
    directory: PathBuf,
    /// Where they are then sent, if the store is in S3.
    remote: Option<Location>,
    /// On a cluster, for what passes between the nodes.
    scratch: Option<Scratch>,
    /// Each with how many summaries it lists, superseded ones too.
    segments: Vec<(Arc<Location>, usize)>,
    packs: Vec<Arc<Pack>>,
    /// Boxed, as the map has empty slots, and is held twice as it grows.
    summaries: HashMap<u64, Box<Stored>>,
    temporary: Option<TempDir>,
    _lock: File,
}

struct Stored {
    pub summary: Summary,
    pub home: Home,
    /// Made or verified by this process.
    is_whole: bool,
}

/// Where the hashes of a file are.
enum Home {
    Segment(Arc<Location>, Runs),
    /// With its number there.
    Pack(Arc<Pack>, usize),
}

/// Each of very many small files has one, which then needs no allocation.
enum Runs {
    One(HashRun),
    Several(Box<[HashRun]>),
}

impl From<Vec<HashRun>> for Runs {
    fn from(runs: Vec<HashRun>) -> Self {
        if let [only] = runs[..] { Self::One(only) } else { Self::Several(runs.into()) }
    }
}

impl Deref for Runs {
    type Target = [HashRun];

    fn deref(&self) -> &[HashRun] {
        match self {
            Self::One(run) => std::slice::from_ref(run),
            Self::Several(runs) => runs,
        }
    }
}

impl<'a> Store<'a> {
    /// Opens the summaries in a directory, or temporary ones without it.
    pub fn open(mut home: Option<Location>, resources: &'a Resources) -> Result<Self> {
        // Executors that share no file system keep the summaries where they can reach them.
        if let Some(anchor) =
            home.take_if(|home| Scratch::is_remote(resources) && !home.is_remote())
        {
            anchor.create_directory()?;
            home = anchor
                .local_path()
                .map(|anchor| Scratch::kept_for(anchor, resources))
                .transpose()?
                .map(|kept| kept.location().clone());
        }
        let scratch = resources.cluster().map(|_| Scratch::new(resources)).transpose()?;
        let (directory, temporary) =
            match home.as_ref().and_then(Location::local_path).map(Path::to_owned) {
                Some(directory) => (directory, None),
                None => {
                    let spill = resources.spill_directory()?;
                    let temporary =
                        TempDir::new_in(spill).map_err(Error::io("spill to", spill.display()))?;
                    (temporary.path().to_owned(), Some(temporary))
                }
            };
        fs::create_dir_all(&directory).map_err(Error::io("create", directory.display()))?;
        let _lock = lock(&directory, resources)?;
        let location = home.clone().unwrap_or_else(|| Location::local(&directory));
        let (segments, packs, summaries) = Default::default();
        let remote = home.filter(Location::is_remote);
        let mut store = Self {
            resources,
            directory,
            remote,
            scratch,
            segments,
            packs,
            summaries,
            temporary,
            _lock,
        };
        // A pack may still list a summary that was made again since, so the newer comes later.
        let is_pack = |entry: &Entry| entry.name.ends_with(pack::SUFFIX);
        let age = |entry: &Entry| (!is_pack(entry), entry.stamp.mtime);
        let read = |entry: Entry| {
            let file = location.join(&entry.name);
            let source = file.open(Some(&entry.stamp)).ok();
            let pack = source.as_ref().filter(|_| is_pack(&entry)).and_then(Pack::read_directory);
            let listed = source
                .as_ref()
                .filter(|_| pack.is_none())
                .and_then(read_directory)
                .unwrap_or_default();
            Ok::<_, Error>((file, pack, listed))
        };
        for (file, pack, listed) in store
            .readers()
            .run_brief_units(location.list()?.into_iter().sorted_by_key(age), read)?
        {
            match pack {
                Some((pack, members)) => store.add_pack(pack, members, false),
                None => store.add_segment(file, listed.len(), listed, false),
            }
        }
        Ok(store)
    }

    fn readers(&self) -> Resources {
        if self.remote.is_some() { self.resources.for_requests() } else { self.resources.clone() }
    }

    fn is_temporary(&self) -> bool {
        self.temporary.is_some() && self.remote.is_none()
    }

    /// Where units send new segments and packs.
    pub fn directory(&self) -> Location {
        match (&self.scratch, &self.remote) {
            (Some(_), Some(remote)) => remote.clone(),
            (Some(scratch), None) if self.temporary.is_some() => scratch.location().clone(),
            _ => Location::local(&self.directory),
        }
    }

    /// The most summaries to compare or to pack together, as each takes a few hundred bytes then.
    pub fn files_at_once(&self) -> usize {
        (self.resources.memory() >> 13).max(1 << 10)
    }

    /// The summaries that these files have.
    fn stored(&self, ids: &[u64]) -> impl Iterator<Item = &Stored> + Clone {
        ids.iter().filter_map(|id| self.summaries.get(id).map(Box::as_ref))
    }

    pub fn summary(&self, id: u64) -> Option<&Summary> {
        self.summaries.get(&id).map(|stored| &stored.summary)
    }

    pub fn is_packed(&self, id: u64) -> bool {
        self.summaries.get(&id).is_some_and(|stored| matches!(stored.home, Home::Pack(..)))
    }

    /// The hashes in the summaries that these files have.
    pub fn count(&self, ids: &[u64]) -> u64 {
        ids.iter().filter_map(|id| self.summary(*id)).map(|summary| summary.hashes).sum()
    }

    /// The hashes in all of the summaries, whether or not their files are still there.
    pub fn stored_hashes(&self) -> u64 {
        self.summaries.values().map(|stored| stored.summary.hashes).sum()
    }

    pub fn forget(&mut self, id: u64) {
        self.summaries.remove(&id);
    }

    /// Takes in a segment that was just written, with the summaries of its `count` files that are
    /// of use.
    pub fn add(&mut self, segment: Location, count: usize, listed: Vec<Listed>) {
        self.add_segment(segment, count, listed, true);
    }

    fn add_segment(
        &mut self,
        segment: Location,
        count: usize,
        listed: Vec<Listed>,
        is_whole: bool,
    ) {
        let segment = Arc::new(segment);
        for (summary, runs) in listed {
            let home = Home::Segment(Arc::clone(&segment), runs.into());
            self.summaries.insert(summary.id, Box::new(Stored { summary, home, is_whole }));
        }
        self.segments.push((segment, count));
    }

    fn add_pack(&mut self, pack: Pack, members: Vec<Summary>, is_whole: bool) {
        let pack = Arc::new(pack);
        for (member, summary) in members.into_iter().enumerate() {
            let home = Home::Pack(Arc::clone(&pack), member);
            self.summaries.insert(summary.id, Box::new(Stored { summary, home, is_whole }));
        }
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

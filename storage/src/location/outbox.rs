//! Where a unit writes files for other nodes to read.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skep_runtime::Resources;
use tempfile::TempDir;

use super::{Location, Source, Stamp, roots, upload};
use crate::{Error, Result};

/// A local directory that stands for a shared one: that itself, or one in spill if it is in S3.
pub struct Outbox<'a> {
    shared: Location,
    local: PathBuf,
    _spill: Option<TempDir>,
    resources: &'a Resources,
}

/// A file that has reached its shared directory.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sent {
    pub location: Location,
    pub stamp: Stamp,
}

impl<'a> Outbox<'a> {
    /// For files whose names no other attempt can choose.
    pub fn new(shared: &Location, resources: &'a Resources) -> Result<Self> {
        roots::permit(shared)?;
        let (local, _spill) = match shared.local_path() {
            Some(path) => (path.to_owned(), None),
            None => {
                let spill = resources.spill_directory()?;
                let directory =
                    TempDir::new_in(spill).map_err(Error::io("spill to", spill.display()))?;
                (directory.path().to_owned(), Some(directory))
            }
        };
        Ok(Self { shared: shared.clone(), local, _spill, resources })
    }

    /// A directory of its own below the shared one, so that a repeated unit does no harm.
    pub fn for_attempt(shared: &Location, resources: &'a Resources) -> Result<Self> {
        let outbox = Self::new(&shared.join(&format!("{:016x}", fastrand::u64(..))), resources)?;
        if !shared.is_remote() {
            fs::create_dir(&outbox.local).map_err(Error::io("write to", shared))?;
        }
        Ok(outbox)
    }

    pub fn path(&self) -> &Path {
        &self.local
    }

    /// Takes the name of a finished file in [`Self::path`].
    pub fn send(&self, name: &str) -> Result<Sent> {
        let (file, location) = (Location::local(&self.local).join(name), self.shared.join(name));
        let stamp = if location.is_remote() {
            upload(&file, &location, self.resources)?
        } else {
            file.stamp()?
        };
        Ok(Sent { location, stamp })
    }

    /// For a list that many units need, and that is too long to repeat in each.
    pub fn send_words(shared: &Location, words: &[u64], resources: &'a Resources) -> Result<Sent> {
        let (outbox, bytes) = (
            Self::for_attempt(shared, resources)?,
            words.iter().flat_map(|word| word.to_le_bytes()),
        );
        fs::write(outbox.local.join("words"), bytes.collect::<Vec<_>>())
            .map_err(Error::io("write to", shared))?;
        outbox.send("words")
    }
}

impl Sent {
    /// Two machines may see one file under different inodes, and a sent file never changes.
    pub fn open(&self) -> Result<Source> {
        self.location.open(self.location.is_remote().then_some(&self.stamp))
    }

    pub fn words(&self) -> Result<Vec<u64>> {
        let bytes = self.open()?.read_range(0..self.stamp.size)?;
        Ok(bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect())
    }

    /// Moves it, or copies it from S3 or from another file system.
    pub fn bring_to(&self, path: &Path) -> Result<()> {
        if self.location.local_path().is_some_and(|from| fs::rename(from, path).is_ok()) {
            return Ok(());
        }
        let mut content = self.open()?.reader();
        fs::File::create(path)
            .and_then(|mut file| std::io::copy(&mut content, &mut file))
            .map(drop)
            .map_err(Error::io("write", path.display()))
    }
}

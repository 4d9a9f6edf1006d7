//! A directory that all the nodes of a cluster reach, for what passes between the phases of a job.
//!
//! It lies in staging, under a name that this machine's spill directory keeps. A note there tells
//! whether it is still in use, so each job can sweep what failed ones and lost executors have left.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skep_runtime::Resources;
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64;

use super::{Location, s3};
use crate::{Error, Result};

#[derive(Debug)]
pub struct Scratch {
    note: Note,
    path: PathBuf,
    _lock: File,
}

#[derive(Debug, Serialize, Deserialize)]
struct Note {
    location: Location,
    /// While this exists, so does the directory, whether or not its note is locked.
    anchor: Option<PathBuf>,
}

impl Scratch {
    /// One that goes when this is dropped.
    pub fn new(resources: &Resources) -> Result<Self> {
        Self::open(None, resources)
    }

    /// The same one for as long as a local path exists.
    pub fn kept_for(anchor: &Path, resources: &Resources) -> Result<Self> {
        Self::open(Some(anchor.to_owned()), resources)
    }

    /// Whether the nodes share an object store in place of a file system.
    pub fn is_remote(resources: &Resources) -> bool {
        resources.staging().is_some_and(|staging| Location::from(staging.to_owned()).is_remote())
    }

    /// Empties all that are kept for paths at or below this one.
    pub fn clear_below(anchors: &Path, resources: &Resources) -> Result<()> {
        let is_below =
            |note: &Note| note.anchor.as_ref().is_some_and(|anchor| anchor.starts_with(anchors));
        notes_in(&notes_directory(resources)?)
            .filter(|(_, note)| is_below(note))
            .try_for_each(|(_, note)| remove(&note.location))
    }

    pub fn location(&self) -> &Location {
        &self.note.location
    }

    fn open(anchor: Option<PathBuf>, resources: &Resources) -> Result<Self> {
        let notes = notes_directory(resources)?;
        let failed = || Error::io("write to", notes.display());
        fs::create_dir_all(&notes).map_err(failed())?;
        if notes.symlink_metadata().map_err(failed())?.uid() != rustix::process::geteuid().as_raw()
        {
            return Err(Error::bad_location(
                notes.display(),
                "it belongs to another user; remove it",
            ));
        }
        let home = match resources.staging() {
            Some(staging) => Location::parse(staging)?.join(&own_name(&notes).map_err(failed())?),
            None => Location::local(notes.join("staging")),
        };
        home.create_directory()?;
        sweep(&home, &notes)?;

        let id = anchor.as_ref().map_or_else(
            || fastrand::u64(..),
            |anchor| xxh3_64(format!("{home} {}", anchor.display()).as_bytes()),
        );
        let (name, draft) =
            (format!("{id:016x}"), NamedTempFile::new_in(&notes).map_err(failed())?);
        let (note, path) = (Note { location: home.join(&name), anchor }, notes.join(name));
        let write = || {
            draft.as_file().lock_shared()?;
            serde_json::to_writer(draft.as_file(), &note)?;
            Ok(draft.persist(&path)?)
        };
        let _lock = write().map_err(failed())?;
        note.location.create_directory()?;
        Ok(Self { note, path, _lock })
    }
}

impl Note {
    fn is_anchored(&self) -> bool {
        self.anchor.as_deref().is_some_and(Path::exists)
    }
}

impl Drop for Scratch {
    /// What cannot be removed now is swept by a later job.
    fn drop(&mut self) {
        if !self.note.is_anchored() && remove(self.location()).is_ok() {
            fs::remove_file(&self.path).ok();
        }
    }
}

/// Spill may be in a directory that all users share.
fn notes_directory(resources: &Resources) -> Result<PathBuf> {
    Ok(resources
        .spill_directory()?
        .join(format!("skep-scratch-{}", rustix::process::geteuid().as_raw())))
}

/// Others may use the same staging, and only what is below this name is swept.
fn own_name(notes: &Path) -> std::io::Result<String> {
    let link = notes.join("name");
    let _unless_it_is_there =
        std::os::unix::fs::symlink(format!("skep-{:016x}", fastrand::u64(..)), &link);
    Ok(fs::read_link(link)?.display().to_string())
}

fn notes_in(notes: &Path) -> impl Iterator<Item = (PathBuf, Note)> + use<> {
    let paths = fs::read_dir(notes).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter_map(|path| {
        Some((path.clone(), serde_json::from_slice(&fs::read(path).ok()?).ok()?))
    })
}

fn sweep(home: &Location, notes: &Path) -> Result<()> {
    for (path, note) in notes_in(notes) {
        let is_idle = || File::open(&path).is_ok_and(|file| file.try_lock().is_ok());
        if !note.is_anchored() && is_idle() && remove(&note.location).is_ok() {
            fs::remove_file(path).ok();
        }
    }
    // A note comes before its directory, so these were written after their job had ended.
    let strays = home.list()?.into_iter().filter(|entry| !notes.join(&entry.name).exists());
    strays.for_each(|entry| drop(remove(&home.join(&entry.name))));
    Ok(())
}

fn remove(directory: &Location) -> Result<()> {
    match directory.local_path() {
        None => s3::delete_tree(directory),
        Some(path) if !path.exists() => Ok(()),
        Some(path) => fs::remove_dir_all(path).map_err(Error::io("remove", directory)),
    }
}

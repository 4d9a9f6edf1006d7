//! The lists of files that a journal holds, and how a directory is compared with one.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::Path;

use serde::{Deserialize, Serialize};
use skep_layout::file_name::is_hidden;
use skep_storage::{Location, Stamp};

use crate::error::During;
use crate::{Result, disk};

/// Files by their path below one directory.
pub(crate) type Inventory = BTreeMap<String, Expected>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Expected {
    /// Of the link itself, if the file is a symbolic link.
    pub stamp: Stamp,
    pub xxh3: Option<u64>,
    pub fate: Fate,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fate {
    /// Only in the new list, or only in the old, from which it goes to the trash.
    Replaced,
    /// It has a second hard link: in the other list, or in the trash that it comes back from.
    /// Making and removing a link changes the file's ctime.
    Linked,
    /// An old file that goes to `.skep/kept/`.
    SetAside,
}

impl Expected {
    pub fn is_at(&self, path: &Path) -> Result<bool> {
        disk::look(path)?.map_or(Ok(false), |found| self.describes(path, &found))
    }

    /// The checksum knows a file again in a warehouse that was copied before it recovered.
    fn describes(&self, path: &Path, found: &Metadata) -> Result<bool> {
        let mut stamp = Stamp::of(found);
        if self.fate == Fate::Linked {
            stamp.ctime = self.stamp.ctime;
        }
        match self.xxh3 {
            _ if stamp == self.stamp => Ok(true),
            Some(xxh3) if stamp.size == self.stamp.size && found.is_file() => {
                Ok(Location::local(path).open(None)?.xxh3()? == xxh3)
            }
            _ => Ok(false),
        }
    }
}

/// Hadoop's checksums and markers describe the files beside them, and go when those go.
pub(super) fn is_sidecar(name: &str) -> bool {
    name == "_SUCCESS" || (name.starts_with('.') && name.ends_with(".crc"))
}

/// The names in a directory, without following links. A missing directory has none.
pub(crate) fn children(directory: &Path) -> Result<Vec<(String, Metadata)>> {
    if !disk::exists(directory)? {
        return Ok(Vec::new());
    }
    let child = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry?;
        Ok((entry.file_name().to_string_lossy().into_owned(), entry.metadata()?))
    };
    let children: std::io::Result<_> =
        fs::read_dir(directory).and_then(|all| all.map(child).collect());
    children.during("list", directory)
}

/// The visible files and the sidecars in a directory.
pub(super) fn take(directory: &Path) -> Result<Inventory> {
    let mut files = children(directory)?;
    files.retain(|(name, found)| !found.is_dir() && (!is_hidden(name) || is_sidecar(name)));
    let expected = |found| Expected { stamp: Stamp::of(&found), xxh3: None, fate: Fate::Replaced };
    Ok(files.into_iter().map(|(name, found)| (name, expected(found))).collect())
}

/// How the directory's visible files differ from the list, if they do.
pub(super) fn difference(directory: &Path, list: &Inventory) -> Result<Option<String>> {
    let mut found: BTreeMap<_, _> = children(directory)?.into_iter().collect();
    found.retain(|name, found| !is_hidden(name) && !found.is_dir());
    for (name, expected) in list.iter().filter(|(name, _)| !is_hidden(name)) {
        match found.remove(name) {
            None => return Ok(Some(format!("{name} is missing"))),
            Some(found) if expected.describes(&directory.join(name), &found)? => {}
            Some(_) => return Ok(Some(format!("{name} has changed"))),
        }
    }
    Ok(found.into_keys().next().map(|name| format!("{name} is new")))
}

pub(super) fn remove_empty_directories(directory: &Path) -> Result<()> {
    for (name, _) in children(directory)?.iter().filter(|(_, found)| found.is_dir()) {
        remove_empty_directories(&directory.join(name))?;
        disk::remove_if_empty(&directory.join(name))?;
    }
    Ok(())
}

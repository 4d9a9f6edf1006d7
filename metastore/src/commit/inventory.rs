//! The lists of files that a journal holds, and how a directory is compared with one.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::path::Path;

use serde::{Deserialize, Serialize};
use skep_layout::file_name::is_hidden;
use skep_storage::{Location, Stamp};

use crate::error::During;
use crate::snapshot::below;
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
    /// Only in the old list, or only in the new.
    Replaced,
    /// In both, as two hard links. Making and removing a link changes the file's ctime.
    Linked,
    /// An old file that goes to `.skep/kept/`.
    SetAside,
}

impl Expected {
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
pub(super) fn children(directory: &Path) -> Result<Vec<(String, Metadata)>> {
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

/// The data files and sidecars in a directory, and with `deep` in those below it.
pub(super) fn take(directory: &Path, deep: bool) -> Result<Inventory> {
    let mut inventory = Inventory::new();
    let mut pending = vec![String::new()];
    while let Some(above) = pending.pop() {
        for (name, found) in children(&directory.join(&above))? {
            if found.is_dir() {
                pending.extend((deep && !is_hidden(&name)).then(|| below(&above, &name)));
            } else if !is_hidden(&name) || is_sidecar(&name) {
                let expected =
                    Expected { stamp: Stamp::of(&found), xxh3: None, fate: Fate::Replaced };
                inventory.insert(below(&above, &name), expected);
            }
        }
    }
    Ok(inventory)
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

/// Deletes the listed files that are unchanged, and the directories that this leaves empty.
pub(super) fn delete_unchanged(directory: &Path, list: &Inventory) -> Result<()> {
    let mut unchanged = Vec::new();
    for (name, expected) in list.iter().filter(|(_, file)| file.fate != Fate::SetAside) {
        let path = directory.join(name);
        if let Some(found) = disk::look(&path)?
            && expected.describes(&path, &found)?
        {
            unchanged.push(path);
        }
    }
    disk::remove_files(&unchanged)?;
    remove_empty_directories(directory)
}

fn remove_empty_directories(directory: &Path) -> Result<()> {
    for (name, _) in children(directory)?.iter().filter(|(_, found)| found.is_dir()) {
        remove_empty_directories(&directory.join(name))?;
        disk::remove_if_empty(&directory.join(name))?;
    }
    Ok(())
}

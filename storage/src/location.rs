//! Where files are, and the few things that skep does to read them.

mod source;
mod stamp;

use std::path::{Component, Path, PathBuf};
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};
pub use source::{Source, SourceReader};
pub use stamp::Stamp;

use crate::{Error, Result};

/// A file or a directory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Location(PathBuf);

/// One name in a directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub kind: EntryKind,
    pub stamp: Stamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    File,
    Directory,
    /// A broken link, a pipe or a device: nothing that can be read as data.
    Other,
}

impl Location {
    pub fn local(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// Reads a path or `file:` URI as a user writes it, and makes it absolute.
    /// As in Hadoop, a `%` in it is an ordinary character.
    pub fn parse(text: &str) -> Result<Self> {
        let bad = |cause: String| Error::BadLocation { text: text.to_owned(), cause };
        let path = match text.split_once("://") {
            Some(("file", path)) if path.starts_with('/') => path,
            Some((scheme, _)) if !scheme.contains('/') => {
                return Err(bad(format!(
                    "skep reads local folders, not {scheme}:// on another host; mount it and give the path"
                )));
            }
            _ => text.strip_prefix("file:").unwrap_or(text),
        };
        let absolute = std::path::absolute(path).map_err(|cause| bad(cause.to_string()))?;
        Ok(Self(absolute.components().filter(|part| *part != Component::CurDir).collect()))
    }

    /// The location of a name, or of several joined by `/`, below this one.
    pub fn join(&self, relative: &str) -> Self {
        let mut path = self.0.clone();
        path.extend(relative.split('/').filter(|name| !name.is_empty()));
        Self(path)
    }

    pub fn name(&self) -> &str {
        self.0.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub fn parent(&self) -> Option<Self> {
        self.0.parent().map(Self::local)
    }

    /// The path from `ancestor` down to here, if it is one; empty for the location itself.
    pub fn relative_to(&self, ancestor: &Self) -> Option<&str> {
        self.0.strip_prefix(&ancestor.0).ok()?.to_str()
    }

    /// The path, when the location is on a local file system.
    pub fn local_path(&self) -> Option<&Path> {
        Some(&self.0)
    }

    /// The form that Hive and Trino take after `LOCATION`.
    pub fn uri(&self) -> String {
        format!("file:{self}")
    }

    /// What is here, following links; `None` if nothing is.
    pub fn entry(&self) -> Result<Option<Entry>> {
        match fs::metadata(&self.0) {
            Ok(metadata) => Ok(Some(Entry::new(self.name().to_owned(), &metadata))),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(Error::io("look at", self)(cause)),
        }
    }

    pub fn stamp(&self) -> Result<Stamp> {
        let metadata = fs::metadata(&self.0).map_err(Error::io("look at", self))?;
        Ok(Stamp::of(&metadata))
    }

    /// The directory's entries in name order, hidden ones too, following links.
    /// A missing directory is an error for which [`Error::is_not_found`] holds.
    pub fn list(&self) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(&self.0).map_err(Error::io("list", self))? {
            match entry.and_then(|entry| Entry::listed(&entry)) {
                Ok(entry) => entries.push(entry),
                // It was removed since the directory was read.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                Err(cause) => return Err(Error::io("list", self)(cause)),
            }
        }
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    /// Opens the file, and fails with [`Error::Changed`] unless it still has the expected stamp.
    pub fn open(&self, expected: Option<&Stamp>) -> Result<Source> {
        Source::open(self, expected)
    }
}

impl Entry {
    fn new(name: String, metadata: &fs::Metadata) -> Self {
        let kind = match metadata.file_type() {
            kind if kind.is_file() => EntryKind::File,
            kind if kind.is_dir() => EntryKind::Directory,
            _ => EntryKind::Other,
        };
        Self { name, kind, stamp: Stamp::of(metadata) }
    }

    fn listed(entry: &fs::DirEntry) -> io::Result<Self> {
        let mut metadata = entry.metadata()?;
        if metadata.is_symlink() {
            metadata = fs::metadata(entry.path()).unwrap_or(metadata);
        }
        let name = entry.file_name().into_string().map_err(|name| {
            io::Error::other(format!("the name {name:?} is not UTF-8; rename or remove it"))
        })?;
        Ok(Self::new(name, &metadata))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

//! Where files are, and the few things that skep does to read them.

mod draft;
mod mounts;
mod outbox;
mod prefetch;
pub(crate) mod roots;
pub mod s3;
mod scratch;
mod source;
mod stamp;

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::hash::{Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs, io};

pub use draft::{Draft, upload};
pub use mounts::{set_default_mounts, set_mounts};
pub use outbox::{Outbox, Sent};
pub(crate) use prefetch::{InOrder, Prefetch};
pub use roots::confine;
pub use scratch::Scratch;
use serde::{Deserialize, Serialize};
pub use source::{Source, SourceReader};
pub use stamp::Stamp;

use crate::{Error, Result};

/// Engines differ in what they call S3, so a location keeps the word that it was given.
const S3_SCHEMES: [&str; 3] = ["s3", "s3a", "s3n"];
const LOCAL: u8 = u8::MAX;

/// A file or a directory, on this machine or in S3.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub struct Location {
    /// The path, which in S3 is `/bucket/key`, after one byte: a place in [`S3_SCHEMES`], or [`LOCAL`].
    /// It is small and shared, as a command holds several for each of a table's files.
    bytes: Arc<[u8]>,
}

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
        Self::new(LOCAL, &path.into())
    }

    fn new(scheme: u8, path: &Path) -> Self {
        Self { bytes: [&[scheme], path.as_os_str().as_bytes()].concat().into() }
    }

    fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.bytes[1..]))
    }

    /// Reads a path or URI as a user writes it, follows the mounts, and makes it absolute.
    /// As in Hadoop, a `%` in it is an ordinary character.
    pub fn parse(text: &str) -> Result<Self> {
        let path = match split_scheme(text) {
            None => text.strip_prefix("file:").unwrap_or(text),
            Some(("file", path)) if path.starts_with("///") || !path.starts_with("//") => path,
            Some((scheme, _)) => {
                if let Some(path) = mounts::path_of(text)? {
                    return Ok(Self::local(path));
                }
                let location = Self::in_s3(text).ok_or_else(|| unmounted(scheme, text))?;
                return s3::check_name(&location).map(|()| location);
            }
        };
        absolute(path).map(Self::local)
    }

    fn in_s3(text: &str) -> Option<Self> {
        let (scheme, path) = text.split_once("://")?;
        let scheme = S3_SCHEMES.into_iter().position(|known| known.eq_ignore_ascii_case(scheme))?;
        Some(Self::new(scheme as u8, Path::new("/")).join(path))
    }

    /// The location of a name, or of several joined by `/`, below this one.
    pub fn join(&self, relative: &str) -> Self {
        let mut path = PathBuf::with_capacity(self.path().as_os_str().len() + 1 + relative.len());
        path.push(self.path());
        path.extend(relative.split('/').filter(|name| !name.is_empty()));
        Self::new(self.bytes[0], &path)
    }

    pub fn name(&self) -> &str {
        self.path().file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    pub fn parent(&self) -> Option<Self> {
        let path =
            self.path().parent().filter(|path| !self.is_remote() || *path != Path::new("/"))?;
        Some(Self::new(self.bytes[0], path))
    }

    /// The path from `ancestor` down to here, if it is one; empty for the location itself.
    pub fn relative_to(&self, ancestor: &Self) -> Option<&str> {
        let below = self.path().strip_prefix(ancestor.path()).ok()?;
        below.to_str().filter(|_| self.is_remote() == ancestor.is_remote())
    }

    pub fn is_remote(&self) -> bool {
        self.bytes[0] != LOCAL
    }

    /// The path, when the location is on a local file system.
    pub fn local_path(&self) -> Option<&Path> {
        (!self.is_remote()).then_some(self.path())
    }

    /// The form that Hive and Trino take after `LOCATION`.
    pub fn uri(&self) -> String {
        match self.local_path() {
            Some(path) => mounts::uri_of(path).unwrap_or_else(|| format!("file:{self}")),
            None => self.to_string(),
        }
    }

    /// What is here, following links; `None` if nothing is.
    pub fn entry(&self) -> Result<Option<Entry>> {
        roots::permit(self)?;
        let Some(path) = self.local_path() else { return s3::entry(self) };
        match fs::metadata(path) {
            Ok(metadata) => Ok(Some(Entry::new(self.name().to_owned(), &metadata))),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(Error::io("look at", self)(cause)),
        }
    }

    pub fn is_directory(&self) -> bool {
        matches!(self.entry(), Ok(Some(entry)) if entry.kind == EntryKind::Directory)
    }

    /// Makes a local directory and those above it. S3 needs none.
    pub fn create_directory(&self) -> Result<()> {
        roots::permit(self)?;
        self.local_path().map_or(Ok(()), fs::create_dir_all).map_err(Error::io("create", self))
    }

    /// The whole of a small file; `None` if there is none.
    pub fn read(&self) -> Result<Option<bytes::Bytes>> {
        roots::permit(self)?;
        match self.local_path().map(fs::read) {
            None => s3::get(self),
            Some(Err(cause)) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Some(read) => Ok(Some(read.map_err(Error::io("read", self))?.into())),
        }
    }

    pub fn stamp(&self) -> Result<Stamp> {
        roots::permit(self)?;
        let Some(path) = self.local_path() else { return s3::head(self) };
        Ok(Stamp::of(&fs::metadata(path).map_err(Error::io("look at", self))?))
    }

    /// The directory's entries in name order, hidden ones too, following links.
    /// A missing local directory is an error for which [`Error::is_not_found`] holds.
    pub fn list(&self) -> Result<Vec<Entry>> {
        roots::permit(self)?;
        let mut entries = if self.is_remote() { s3::list(self)? } else { self.list_local()? };
        entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    fn list_local(&self) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in fs::read_dir(self.path()).map_err(Error::io("list", self))? {
            match entry.and_then(|entry| Entry::listed(&entry)) {
                Ok(entry) => entries.push(entry),
                // It was removed since the directory was read.
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
                Err(cause) => return Err(Error::io("list", self)(cause)),
            }
        }
        Ok(entries)
    }

    /// Opens the file, and fails with [`Error::Changed`] unless it still has the expected stamp.
    pub fn open(&self, expected: Option<&Stamp>) -> Result<Source> {
        roots::permit(self)?;
        Source::open(self, expected)
    }

    /// `s3://b/k` and `s3a://b/k` are one place.
    fn identity(&self) -> (bool, &Path) {
        (self.is_remote(), self.path())
    }
}

/// The scheme of a URI, and the rest from its first `/`.
fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = text.split_once(':')?;
    let is_word = !scheme.is_empty() && scheme.chars().all(|c| c.is_ascii_alphanumeric());
    (is_word && rest.starts_with('/')).then_some((scheme, rest))
}

fn absolute(path: &str) -> Result<PathBuf> {
    let absolute = std::path::absolute(path).map_err(|cause| Error::bad_location(path, cause))?;
    Ok(absolute.components().filter(|part| *part != Component::CurDir).collect())
}

fn unmounted(scheme: &str, uri: &str) -> Error {
    let host = uri.split_once("://").and_then(|(_, rest)| rest.split('/').next());
    let prefix = host.map_or(format!("{scheme}:/"), |host| format!("{scheme}://{host}/"));
    let cause = format!(
        "skep reads local folders and s3://; mount it on a folder, and say so with \
         SET skep.mounts={prefix}=/mnt/folder or in SKEP_MOUNTS"
    );
    Error::bad_location(uri, cause)
}

impl Entry {
    fn directory(name: String) -> Self {
        Self { name, kind: EntryKind::Directory, stamp: Stamp::default() }
    }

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
        match S3_SCHEMES.get(usize::from(self.bytes[0])) {
            Some(scheme) => write!(f, "{scheme}:/{}", self.path().display()),
            None => self.path().display().fmt(f),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.to_string())
    }
}

impl From<Location> for String {
    fn from(location: Location) -> Self {
        location.to_string()
    }
}

/// Takes back what `Display` gave. For what a user wrote, see [`Location::parse`].
impl From<String> for Location {
    fn from(text: String) -> Self {
        Self::in_s3(&text).unwrap_or_else(|| Self::local(text))
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Location {}

impl Ord for Location {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl PartialOrd for Location {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Location {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Location {
        Location::parse(text).unwrap()
    }

    #[test]
    fn the_schemes_of_s3_are_one_place_and_each_keeps_its_spelling() {
        let (plain, hadoop) = (parse("s3://lake/t"), parse("s3a://lake//t/"));
        assert_eq!(plain, hadoop);
        assert_eq!(hadoop.join("dt=50%25").uri(), "s3a://lake/t/dt=50%25");
        assert_eq!(hadoop.join("a/b").relative_to(&plain), Some("a/b"));
        assert_eq!(plain.relative_to(&parse("/lake")), None);
        assert_eq!(parse("s3://lake").parent(), None);
    }

    #[test]
    fn a_file_uri_is_a_path() {
        for text in ["file:/a/b", "file:///a/b/", "/a/./b"] {
            assert_eq!(parse(text).to_string(), "/a/b");
        }
    }

    #[test]
    fn a_bad_uri_is_refused_without_repeating_a_secret() {
        for text in ["s3://", "s3://lake/../x", "s3a://id:secret@lake/t", "file://host/a", "gs://b"]
        {
            assert!(!Location::parse(text).unwrap_err().to_string().contains("secret"));
        }
    }
}

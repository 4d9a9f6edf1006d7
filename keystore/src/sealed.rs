//! What segments and packs have in common: a body, then a directory of 64-bit little-endian words,
//! then the directory's length, its XXH3, and a mark that names the format and its version.

use std::fs::Permissions;
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use skep_storage::{Error, Location, Result, Source};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64;

use super::sorted::{Word, value};

pub const WORD: u64 = size_of::<Word>() as u64;

pub fn words(bytes: &[u8]) -> &[Word] {
    bytes.as_chunks().0
}

/// The length of the body, and the directory; `None` if it is torn, damaged or marked otherwise.
pub fn unseal(file: &Source, mark: Word) -> Option<(u64, impl Iterator<Item = u64>)> {
    let end = file.len().checked_sub(3 * WORD)?;
    let tail = file.read_range(end..file.len()).ok()?;
    let [length, checksum, found] = *words(&tail) else { return None };
    let start = end.checked_sub(value(&length)).filter(|_| found == mark)?;
    let directory = file.read_range(start..end).ok()?;
    let directory = (xxh3_64(&directory) == value(&checksum)).then_some(directory)?;
    Some((start, (0..words(&directory).len()).map(move |at| value(&words(&directory)[at]))))
}

/// The file is not synced: one that a crash tears fails its checksums and is rebuilt.
pub struct SealedWriter {
    file: BufWriter<NamedTempFile>,
    location: Location,
    length: u64,
}

impl SealedWriter {
    pub fn create(directory: &Path, suffix: &str) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix("").rand_bytes(12).suffix(suffix).permissions(Permissions::from_mode(0o666));
        let file =
            builder.tempfile_in(directory).map_err(Error::io("write to", directory.display()))?;
        let location = Location::local(file.path());
        Ok(Self { file: BufWriter::with_capacity(64 << 10, file), location, length: 0 })
    }

    /// Adds to the body, and says at which byte.
    pub fn append(&mut self, bytes: &[u8]) -> Result<u64> {
        self.file.write_all(bytes).map_err(Error::io("write", &self.location))?;
        let start = self.length;
        self.length += bytes.len() as u64;
        Ok(start)
    }

    pub fn seal(self, directory: impl IntoIterator<Item = u64>, mark: Word) -> Result<Location> {
        let Self { mut file, location, .. } = self;
        let mut directory: Vec<Word> = directory.into_iter().map(u64::to_le_bytes).collect();
        let bytes = directory.as_flattened();
        directory.extend([(bytes.len() as u64).to_le_bytes(), xxh3_64(bytes).to_le_bytes(), mark]);
        let mut keep = move || {
            file.write_all(directory.as_flattened())?;
            file.get_mut().disable_cleanup(true);
            file.flush()
        };
        keep().map_err(Error::io("write", &location))?;
        Ok(location)
    }
}

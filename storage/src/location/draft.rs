//! A file that appears whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use skep_runtime::Resources;
use tempfile::NamedTempFile;

use super::Stamp;
use super::s3::{self, Upload};
use crate::{Error, Location, Result};

/// Anything larger goes to S3 in parts.
const LARGEST_PUT: u64 = 8 << 20;

/// Written beside its place, or in spill if that is in S3. Dropping it leaves nothing.
#[derive(Debug)]
pub struct Draft {
    file: NamedTempFile,
    target: Location,
    resources: Resources,
}

impl Draft {
    /// A local target keeps its permissions, and a link to it stays a link.
    pub fn new(target: &Location, resources: &Resources) -> Result<Self> {
        let failed = |kind: io::ErrorKind| Error::io("write", target)(kind.into());
        let mut builder = tempfile::Builder::new();
        let (file, target) = match target.local_path() {
            None => (builder.tempfile_in(resources.spill_directory()?), target.clone()),
            Some(path) if path.is_dir() => return Err(failed(io::ErrorKind::IsADirectory)),
            Some(path) => {
                let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
                builder.permissions(
                    fs::metadata(&path)
                        .map_or(Permissions::from_mode(0o666), |old| old.permissions()),
                );
                (builder.tempfile_in(path.with_file_name("")), Location::local(path))
            }
        };
        Ok(Self {
            file: file.map_err(|cause| failed(cause.kind()))?,
            target,
            resources: resources.clone(),
        })
    }

    /// Where to write the content.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn publish_bytes(mut self, content: &[u8]) -> Result<()> {
        self.file.write_all(content).map_err(Error::io("write", &self.target))?;
        self.publish()
    }

    pub fn publish(self) -> Result<()> {
        let Self { file, target, resources } = self;
        let Some(path) = target.local_path() else {
            return upload(&Location::local(file.path()), &target, &resources).map(drop);
        };
        let synced = file.as_file().sync_all();
        synced.and_then(|()| Ok(file.persist(path).map(drop)?)).map_err(Error::io("write", &target))
    }
}

/// Copies a local file to S3.
pub fn upload(file: &Location, target: &Location, resources: &Resources) -> Result<Stamp> {
    let source = file.open(None)?;
    if source.len() <= LARGEST_PUT {
        return s3::put(target, source.read_range(0..source.len())?);
    }
    let upload = Upload::begin(target.clone())?;
    let stamp = upload.clone().send(&source, resources).and_then(|sent| sent.complete());
    stamp.inspect_err(|_| drop(upload.abort()))?.ok_or(Error::Changed { location: target.clone() })
}

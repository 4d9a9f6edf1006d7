//! Where the report goes.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

pub enum Destination {
    Stdout,
    /// A pipe or a device, which cannot be replaced.
    Stream(PathBuf),
    /// Written beside its place, and then renamed.
    File(NamedTempFile, PathBuf),
}

impl Destination {
    /// Done first, so that a path that cannot be written fails before a long check.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::Stdout) };
        let old = fs::metadata(path).ok();
        match &old {
            Some(old) if old.is_dir() => {
                return Err(failed(path, io::ErrorKind::IsADirectory.into()));
            }
            Some(old) if !old.is_file() => return Ok(Self::Stream(path.to_owned())),
            _ => {}
        }
        let target = fs::canonicalize(path)
            .or_else(|_| std::path::absolute(path))
            .map_err(|cause| failed(path, cause))?;
        let permissions = old.map_or(Permissions::from_mode(0o666), |old| old.permissions());
        let file = tempfile::Builder::new()
            .permissions(permissions)
            .tempfile_in(target.with_file_name(""));
        Ok(Self::File(file.map_err(|cause| failed(path, cause.kind().into()))?, target))
    }

    /// Colours are dropped unless they go to a terminal.
    pub fn write(self, report: &str) -> Result<()> {
        let plain = || anstream::adapter::strip_str(report).to_string();
        match self {
            Self::Stdout => match anstream::stdout().lock().write_all(report.as_bytes()) {
                // The exit code still tells what was found.
                Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                    Err(Error::Output(cause))
                }
                _ => Ok(()),
            },
            Self::Stream(path) => fs::write(&path, plain()).map_err(|cause| failed(&path, cause)),
            Self::File(mut file, path) => {
                let written =
                    file.write_all(plain().as_bytes()).and_then(|()| file.as_file().sync_all());
                written
                    .and_then(|()| Ok(file.persist(&path).map(drop)?))
                    .map_err(|cause| failed(&path, cause))
            }
        }
    }
}

fn failed(path: &Path, cause: io::Error) -> Error {
    skep_storage::Error::io("write", path.display())(cause).into()
}

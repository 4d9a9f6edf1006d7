//! Where a report goes.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use skep_engine::{Error, Resources, Result};
use skep_storage::{Draft, Location};

pub enum Destination {
    Stdout,
    /// A pipe or a device, which cannot be replaced.
    Stream(PathBuf),
    File(Draft),
}

impl Destination {
    /// Done first, so that a path that cannot be written fails before a long job.
    pub fn open(path: Option<&str>, resources: &Resources) -> Result<Self> {
        Ok(match path {
            None => Self::Stdout,
            Some(path) if fs::metadata(path).is_ok_and(|old| !old.is_file() && !old.is_dir()) => {
                Self::Stream(path.into())
            }
            Some(path) => Self::File(Draft::new(&Location::parse(path)?, resources)?),
        })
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
            Self::Stream(path) => Ok(fs::write(&path, plain())
                .map_err(skep_storage::Error::io("write", path.display()))?),
            Self::File(draft) => Ok(draft.publish_bytes(plain().as_bytes())?),
        }
    }
}

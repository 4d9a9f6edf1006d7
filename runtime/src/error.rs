//! The kinds into which every crate sorts its errors, and the errors of running work.

use std::any::Any;
use std::fmt::Display;
use std::io;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What the caller should do next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Correct the request, its input or its surroundings. As it is, it will fail again.
    BadRequest,
    /// Mend the data: it breaks a key or a layout that its table declares.
    BrokenClaim,
    /// Run it again later. It met another process, a full disk or a server that did not answer.
    Transient,
    /// Report it. Neither the request nor the data is known to be at fault.
    Bug,
}

impl ErrorKind {
    /// A refusal that names a place or a permission will be repeated; any other may pass.
    pub fn of_io(error: &io::Error) -> Self {
        use io::ErrorKind::*;
        match error.kind() {
            NotFound | PermissionDenied | AlreadyExists | NotADirectory | IsADirectory
            | DirectoryNotEmpty | ReadOnlyFilesystem | InvalidInput | InvalidData
            | InvalidFilename | CrossesDevices | Unsupported => Self::BadRequest,
            _ => Self::Transient,
        }
    }
}

/// An error that knows its [`ErrorKind`].
pub trait Classified: std::error::Error + Send + Sync + Any {
    fn kind(&self) -> ErrorKind;
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot {action} {place}: {cause}")]
    Io { action: &'static str, place: String, cause: io::Error },
    #[error("interrupted")]
    Cancelled,
    /// As an executor of a cluster met it.
    #[error("{message}")]
    Remote { kind: ErrorKind, message: String },
}

impl Error {
    /// For `map_err`, with the verb and the object of the message.
    pub fn io(action: &'static str, place: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, place: place.to_string(), cause }
    }
}

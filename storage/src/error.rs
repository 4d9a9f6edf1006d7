use std::fmt::Display;
use std::io;

use arrow::error::ArrowError;
use skep_runtime::{Classified, ErrorKind};

use crate::Location;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// As an executor of a cluster met it.
    #[error("{message}")]
    Remote { kind: ErrorKind, message: String },
    #[error(
        "an executor may not work on {0}, which is outside its roots; start it with --root, or give --staging a place under one"
    )]
    OutsideRoots(Location),
    /// The system refused; nothing is known about the data.
    #[error("cannot {action} {place}: {cause}")]
    Io { action: &'static str, place: String, cause: io::Error },
    /// The bytes were read, and are not a whole file of the declared format.
    #[error("{location} is unreadable: {cause}")]
    Damaged { location: Location, cause: String },
    /// The file may well be sound, but it is in another format or codec, or is encrypted.
    #[error("{location} is unreadable: {cause}")]
    Unsupported { location: Location, cause: String },
    #[error("{location} does not fit its table: {cause}")]
    SchemaMismatch { location: Location, cause: String },
    /// A value that the file's format, or the unit asked for, would change.
    #[error("{place}: {cause}")]
    Unrepresentable { place: String, cause: String },
    #[error("{location} changed while skep was using it; run the command again")]
    Changed { location: Location },
    #[error("cannot use the location {text:?}: {cause}")]
    BadLocation { text: String, cause: String },
    #[error(
        "{0:?} in skep.mounts or SKEP_MOUNTS is no mount; write hdfs://nameservice1/=/mnt/hdfs"
    )]
    BadMount(String),
    /// skep's own decoder failed, which says nothing of the file.
    #[error(
        "skep failed while decoding {location} ({cause}). This is a bug in skep, and the file may \
         be sound; please report it"
    )]
    Bug { location: Location, cause: String },
    #[error("interrupted")]
    Cancelled,
    #[error(transparent)]
    Layout(#[from] skep_layout::Error),
    #[error(transparent)]
    Arrow(#[from] ArrowError),
}

impl Error {
    /// For `map_err`: `file.write_all(bytes).map_err(Error::io("write", path.display()))`.
    pub fn io(action: &'static str, place: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, place: place.to_string(), cause }
    }

    pub fn damaged(location: &Location, cause: impl Display) -> Self {
        Self::Damaged { location: location.clone(), cause: cause.to_string() }
    }

    pub(crate) fn bad_location(text: impl Display, cause: impl Display) -> Self {
        Self::BadLocation { text: text.to_string(), cause: cause.to_string() }
    }

    /// Whether the bytes of one file are not rows of its table as that is declared.
    pub fn is_unreadable(&self) -> bool {
        matches!(
            self,
            Self::Damaged { .. } | Self::Unsupported { .. } | Self::SchemaMismatch { .. }
        )
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Io { cause, .. } if cause.kind() == io::ErrorKind::NotFound)
    }
}

impl From<skep_runtime::Error> for Error {
    fn from(error: skep_runtime::Error) -> Self {
        match error {
            skep_runtime::Error::Io { action, place, cause } => Self::Io { action, place, cause },
            skep_runtime::Error::Cancelled => Self::Cancelled,
            skep_runtime::Error::Remote { kind, message } => Self::Remote { kind, message },
        }
    }
}

/// Arrow fails on users' values by overflowing. Any other failure means that skep misused it.
pub fn kind_of_arrow(error: &ArrowError) -> ErrorKind {
    match error {
        ArrowError::IoError(_, cause) => ErrorKind::of_io(cause),
        ArrowError::ArithmeticOverflow(_)
        | ArrowError::CastError(_)
        | ArrowError::ComputeError(_)
        | ArrowError::DivideByZero
        | ArrowError::OffsetOverflowError(_)
        | ArrowError::ParseError(_) => ErrorKind::BadRequest,
        _ => ErrorKind::Bug,
    }
}

impl Classified for Error {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Io { cause, .. } => ErrorKind::of_io(cause),
            Self::Changed { .. } | Self::Cancelled => ErrorKind::Transient,
            Self::Bug { .. } => ErrorKind::Bug,
            Self::Remote { kind, .. } => *kind,
            Self::Arrow(cause) => kind_of_arrow(cause),
            _ => ErrorKind::BadRequest,
        }
    }
}

use std::fmt::Display;

use skep_runtime::{Classified, ErrorKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A name stands for no file.
    #[error("{name}: {cause}")]
    Missing { name: String, cause: String },
    /// A file or a line that cannot be loaded as it is. The cause ends with the way out.
    #[error("{place}: {cause}")]
    Bad { place: String, cause: String },
    #[error("{0}")]
    Usage(String),
    #[error(
        "more than {limit} rows are bad, so none was loaded; mend the input or raise --max-rejects. The first: {first}"
    )]
    TooManyRejects { limit: u64, first: String },
    #[error(transparent)]
    Storage(#[from] skep_storage::Error),
    #[error(transparent)]
    Lakehouse(#[from] skep_lakehouse::Error),
}

impl Error {
    pub(super) fn missing(name: impl Display, cause: impl Display) -> Self {
        Self::Missing { name: name.to_string(), cause: cause.to_string() }
    }

    pub(super) fn bad(place: impl Display, cause: impl Display) -> Self {
        Self::Bad { place: place.to_string(), cause: cause.to_string() }
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::Storage(error.into())
    }
}

impl From<skep_layout::Error> for Error {
    fn from(error: skep_layout::Error) -> Self {
        Self::Storage(error.into())
    }
}

impl From<skep_runtime::Error> for Error {
    fn from(error: skep_runtime::Error) -> Self {
        Self::Storage(error.into())
    }
}

impl Classified for Error {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Storage(cause) => cause.kind(),
            Self::Lakehouse(cause) => cause.kind(),
            _ => ErrorKind::BadRequest,
        }
    }
}

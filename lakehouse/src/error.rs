use std::fmt::Display;

use skep_runtime::{Classified, ErrorKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{place}: {cause}")]
    Bad { place: String, cause: String },
    #[error("{0}")]
    Catalog(Box<dyn Classified>),
    #[error(transparent)]
    Storage(#[from] skep_storage::Error),
}

impl Error {
    pub(crate) fn bad(place: impl Display, cause: impl Display) -> Self {
        Self::Bad { place: place.to_string(), cause: cause.to_string() }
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
            Self::Bad { .. } => ErrorKind::BadRequest,
            Self::Catalog(cause) => cause.kind(),
            Self::Storage(cause) => cause.kind(),
        }
    }
}

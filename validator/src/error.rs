use arrow::error::ArrowError;
use skep_runtime::{Classified, ErrorKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The check could not be made. What is wrong with a table is a [`crate::Finding`].
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file that the answer depends on could not be read.
    #[error("{0}")]
    Unread(String),
    #[error("foreign key `{name}` cannot be checked: {cause}")]
    ForeignKey { name: String, cause: String },
    #[error(transparent)]
    Storage(#[from] skep_storage::Error),
    #[error(transparent)]
    Metastore(#[from] skep_metastore::Error),
    #[error(transparent)]
    Layout(#[from] skep_layout::Error),
    #[error(transparent)]
    Table(#[from] skep_table::Unreadable),
    #[error(transparent)]
    Arrow(#[from] ArrowError),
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
            Self::Metastore(cause) => cause.kind(),
            Self::Arrow(cause) => skep_storage::kind_of_arrow(cause),
            _ => ErrorKind::BadRequest,
        }
    }
}

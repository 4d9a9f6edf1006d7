use arrow::error::ArrowError;
use skep_runtime::{Classified, ErrorKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The definition of an index cannot be met.
    #[error("{0}")]
    Refused(String),
    /// An index file decodes, but holds something that no build writes.
    #[error("{0}")]
    BadEntry(String),
    #[error(transparent)]
    Bitmap(#[from] crate::ewah::DamagedBitmap),
    #[error(transparent)]
    Layout(#[from] skep_layout::Error),
    #[error(transparent)]
    Storage(#[from] skep_storage::Error),
    #[error(transparent)]
    Metastore(#[from] skep_metastore::Error),
    #[error(transparent)]
    Table(#[from] skep_table::Unreadable),
    #[error(transparent)]
    Arrow(#[from] ArrowError),
}

impl Error {
    /// Whether a file's content is at fault, and not the system or the request.
    pub(crate) fn is_damage(&self) -> bool {
        use skep_storage::Error::{Damaged, SchemaMismatch, Unsupported};
        matches!(
            self,
            Self::BadEntry(_)
                | Self::Table(_)
                | Self::Bitmap(_)
                | Self::Storage(Damaged { .. } | Unsupported { .. } | SchemaMismatch { .. })
        )
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        matches!(self, Self::Storage(skep_storage::Error::Cancelled))
    }
}

macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::Refused(format!($($message)*)))
    };
}
pub(crate) use refuse;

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

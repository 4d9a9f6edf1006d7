use std::any::Any;
use std::io;

use arrow::error::ArrowError;
use skep_runtime::{Classified, ErrorKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a statement or command did not run to its end.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The request cannot be met as it is written.
    #[error("{0}")]
    Invalid(String),
    /// The data breaks a claim of its table, such as a key.
    #[error("{0}")]
    BrokenClaim(String),
    /// The failing statement of a script that has several.
    #[error("statement at line {line}: {cause}")]
    InScript { line: usize, cause: Box<Error> },
    /// The [`Sink`](crate::Sink) could not take a result.
    #[error("cannot write the result: {0}")]
    Output(io::Error),
    #[error(transparent)]
    Syntax(#[from] skep_hiveql::SyntaxError),
    #[error(transparent)]
    Layout(#[from] skep_layout::Error),
    #[error(transparent)]
    Storage(#[from] skep_storage::Error),
    #[error(transparent)]
    Metastore(#[from] skep_metastore::Error),
    /// A load, a check, an index or a query cannot be done as it was asked for.
    #[error(transparent)]
    Failed(Box<dyn std::error::Error + Send + Sync>),
    /// It failed for a reason that may pass.
    #[error(transparent)]
    Transient(Box<dyn std::error::Error + Send + Sync>),
    /// The fault is in skep.
    #[error(transparent)]
    Bug(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// What to do next.
    ///
    /// ```
    /// use skep_engine::{ErrorKind, Session};
    ///
    /// # let home = tempfile::tempdir()?;
    /// let mut session = Session::open(home.path().to_string_lossy())?;
    /// session.query("CREATE TABLE t (id INT, PRIMARY KEY (id))")?;
    /// let twice = session.query("INSERT INTO t VALUES (1), (1)").unwrap_err();
    /// assert_eq!(twice.kind(), ErrorKind::BrokenClaim);
    /// assert_eq!(session.query("SELECT * FROM u").unwrap_err().kind(), ErrorKind::BadRequest);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Invalid(_) | Self::Syntax(_) | Self::Layout(_) | Self::Failed(_) => {
                ErrorKind::BadRequest
            }
            Self::BrokenClaim(_) => ErrorKind::BrokenClaim,
            Self::Transient(_) => ErrorKind::Transient,
            Self::Bug(_) => ErrorKind::Bug,
            Self::InScript { cause, .. } => cause.kind(),
            Self::Output(cause) => ErrorKind::of_io(cause),
            Self::Storage(cause) => cause.kind(),
            Self::Metastore(cause) => cause.kind(),
        }
    }

    /// Whether the fault is in the data, and not in the request or the system.
    pub fn is_broken_claim(&self) -> bool {
        self.kind() == ErrorKind::BrokenClaim
    }

    /// Files another crate's error under its kind.
    pub(crate) fn sorted(cause: Box<dyn Classified>) -> Self {
        match cause.kind() {
            ErrorKind::BrokenClaim => Self::BrokenClaim(cause.to_string()),
            ErrorKind::Transient => Self::Transient(cause),
            ErrorKind::Bug => Self::Bug(cause),
            _ => Self::Failed(cause),
        }
    }

    /// Whether whoever was reading the result has stopped.
    pub fn is_closed_pipe(&self) -> bool {
        matches!(self.cause(), Self::Output(cause) if cause.kind() == io::ErrorKind::BrokenPipe)
    }

    fn cause(&self) -> &Self {
        match self {
            Self::InScript { cause, .. } => cause,
            _ => self,
        }
    }
}

impl From<ArrowError> for Error {
    fn from(cause: ArrowError) -> Self {
        Self::Storage(cause.into())
    }
}

impl Classified for Error {
    fn kind(&self) -> ErrorKind {
        self.kind()
    }
}

impl From<skep_planner::Error> for Error {
    fn from(error: skep_planner::Error) -> Self {
        match error {
            skep_planner::Error::Invalid(message) | skep_planner::Error::Unplanned(message) => {
                Self::Invalid(message)
            }
            skep_planner::Error::Syntax(cause) => cause.into(),
            skep_planner::Error::Layout(cause) => cause.into(),
            skep_planner::Error::Storage(cause) => cause.into(),
            skep_planner::Error::Metastore(cause) => cause.into(),
            skep_planner::Error::Internal(cause) => Self::Bug(cause.into()),
            // One of ours may have passed through a query, from the sink or the catalog.
            skep_planner::Error::Other(cause) if (&*cause as &dyn Any).is::<Self>() => {
                *(cause as Box<dyn Any>).downcast().expect("its type was just tested")
            }
            skep_planner::Error::Other(cause) => Self::sorted(cause),
        }
    }
}

impl From<Error> for skep_planner::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

/// Returns [`Error::Invalid`] with the formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::Invalid(format!($($message)*)).into())
    };
}
pub(crate) use refuse;

impl From<skep_runtime::Error> for Error {
    fn from(error: skep_runtime::Error) -> Self {
        Self::Storage(error.into())
    }
}

impl From<skep_table::Unreadable> for Error {
    fn from(cause: skep_table::Unreadable) -> Self {
        Self::Invalid(cause.to_string())
    }
}

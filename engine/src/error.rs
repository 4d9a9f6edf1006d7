use std::io;

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;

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
    /// A load, a check, an index or a query failed in its own way.
    #[error(transparent)]
    Failed(Box<dyn std::error::Error + Send + Sync>),
}

impl Error {
    /// Whether the fault is in the data, and not in the request or the system.
    pub fn is_broken_claim(&self) -> bool {
        matches!(self.cause(), Self::BrokenClaim(_))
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
        Self::Failed(cause.into())
    }
}

impl From<DataFusionError> for Error {
    /// Drops DataFusion's wrappers, and gives back an error of ours that passed through it.
    fn from(error: DataFusionError) -> Self {
        match error {
            DataFusionError::External(cause) => match cause.downcast::<Self>() {
                Ok(ours) => *ours,
                Err(cause) => Self::Failed(cause),
            },
            DataFusionError::Context(_, cause) | DataFusionError::Diagnostic(_, cause) => {
                (*cause).into()
            }
            DataFusionError::Collection(mut all) if !all.is_empty() => all.swap_remove(0).into(),
            DataFusionError::Plan(message) | DataFusionError::Execution(message) => {
                Self::Invalid(message)
            }
            DataFusionError::NotImplemented(what) => {
                Self::Invalid(format!("not supported: {what}"))
            }
            DataFusionError::SchemaError(cause, _) => Self::Invalid(cause.to_string()),
            other => Self::Failed(other.into()),
        }
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(error.into())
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

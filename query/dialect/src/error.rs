//! Why a query could not be bound, planned or run. The executor and the planner share it, since all
//! three pass their errors through DataFusion.

use arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use skep_runtime::{Classified, ErrorKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The query cannot be answered as it is written.
    #[error("{0}")]
    Invalid(String),
    /// DataFusion refuses a part of the query, in its own words.
    #[error("{0}")]
    Unplanned(String),
    #[error(transparent)]
    Syntax(#[from] skep_hiveql::SyntaxError),
    #[error(transparent)]
    Layout(#[from] skep_layout::Error),
    #[error(transparent)]
    Storage(#[from] skep_storage::Error),
    #[error(transparent)]
    Metastore(#[from] skep_metastore::Error),
    /// DataFusion met a plan that skep should not have given it.
    #[error(transparent)]
    Internal(DataFusionError),
    /// From an index, or from whoever supplies the catalog or takes the rows.
    #[error("{0}")]
    Other(Box<dyn Classified>),
}

impl Error {
    pub fn other(cause: impl Classified) -> Self {
        Self::Other(Box::new(cause))
    }
}

impl Classified for Error {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Invalid(_) | Self::Unplanned(_) | Self::Syntax(_) | Self::Layout(_) => {
                ErrorKind::BadRequest
            }
            Self::Storage(cause) => cause.kind(),
            Self::Metastore(cause) => cause.kind(),
            Self::Internal(_) => ErrorKind::Bug,
            Self::Other(cause) => cause.kind(),
        }
    }
}

impl From<skep_runtime::Error> for Error {
    fn from(error: skep_runtime::Error) -> Self {
        Self::Storage(error.into())
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Storage(error.into())
    }
}

impl From<DataFusionError> for Error {
    /// Drops DataFusion's wrappers, and gives back an error of ours that passed through it.
    fn from(error: DataFusionError) -> Self {
        match error {
            DataFusionError::External(cause) => match cause.downcast::<Self>() {
                Ok(ours) => *ours,
                Err(cause) => Self::Invalid(cause.to_string()),
            },
            DataFusionError::Context(_, cause) | DataFusionError::Diagnostic(_, cause) => {
                (*cause).into()
            }
            DataFusionError::Collection(mut all) if !all.is_empty() => all.swap_remove(0).into(),
            DataFusionError::Execution(message) => Self::Invalid(message),
            DataFusionError::Plan(message) => Self::Unplanned(message),
            DataFusionError::NotImplemented(what) => {
                Self::Unplanned(format!("not supported: {what}"))
            }
            DataFusionError::SchemaError(cause, _) => Self::Unplanned(cause.to_string()),
            DataFusionError::ArrowError(cause, _) => (*cause).into(),
            other => Self::Internal(other),
        }
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(error.into())
    }
}

/// Returns [`Error::Invalid`] with the formatted message.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::Invalid(format!($($message)*)).into())
    };
}

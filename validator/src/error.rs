use arrow::error::ArrowError;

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
    Arrow(#[from] ArrowError),
}

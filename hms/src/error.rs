use skep_layout::TableName;
use skep_runtime::{Classified, ErrorKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{0:?} is no metastore address; write thrift://HOST:PORT or glue://REGION, or https://… for an Iceberg REST catalog"
    )]
    BadAddress(String),
    #[error("cannot reach the metastore at {address}: {cause}")]
    Unreachable { address: String, cause: String },
    #[error(
        "the metastore at {address} did not answer within {seconds} s; if it is only slow, raise --timeout"
    )]
    Stalled { address: String, seconds: u64 },
    #[error("the metastore at {address} refused {call}: {cause}")]
    Refused { address: String, call: &'static str, cause: String },
    /// A table whose rows are not simply the files under its locations.
    #[error("{table} {cause}")]
    Unsupported { table: TableName, cause: String },
    #[error(
        "{table} differs in the metastore: {difference}; drop or rename it there, or push another name"
    )]
    Conflict { table: TableName, difference: String },
    #[error(
        "the key {key} of {table} keeps the metastore from changing columns; push that table too if the key is skep's, or drop the key there"
    )]
    KeyInTheWay { table: TableName, key: String },
}

impl Error {
    pub(crate) fn unsupported(table: &TableName, cause: impl Into<String>) -> Self {
        Self::Unsupported { table: table.clone(), cause: cause.into() }
    }
}

impl Classified for Error {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Unreachable { .. } | Self::Stalled { .. } => ErrorKind::Transient,
            _ => ErrorKind::BadRequest,
        }
    }
}

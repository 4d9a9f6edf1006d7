use arrow::datatypes::DataType;
use arrow::error::ArrowError;

use crate::HiveType;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A definition that Hive's rules or skep's limits do not allow.
    #[error("{0}")]
    InvalidSpec(String),
    #[error("there is no column `{name}`{hint}")]
    UnknownColumn { name: String, hint: String },
    #[error("{text:?} does not fit {data_type}: {cause}")]
    BadValue { text: String, data_type: HiveType, cause: &'static str },
    #[error("{name:?} is not a partition of this table: {cause}")]
    BadPartition { name: String, cause: String },
    #[error("a column of type {declared} cannot be held as Arrow's {found}")]
    WrongArray { declared: HiveType, found: DataType },
    #[error(transparent)]
    Arrow(#[from] ArrowError),
}

impl Error {
    pub(crate) fn wrong_array(declared: &HiveType, found: &DataType) -> Self {
        Self::WrongArray { declared: declared.clone(), found: found.clone() }
    }
}

/// Returns [`Error::InvalidSpec`] with the formatted message.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::InvalidSpec(format!($($message)*)))
    };
}
pub(crate) use refuse;

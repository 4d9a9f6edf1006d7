use std::fmt;

use arrow::array::ArrayRef;
use arrow::error::ArrowError;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_layout::{Column, HiveType, TableName, Value, render};
use skep_runtime::{Classified, ErrorKind};
use skep_storage::Location;

use crate::request::MAX_FILES;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "{place} already has rows; give --append to add to them, or --overwrite to replace them"
    )]
    Filled { place: String },
    #[error(
        "the overwrite would shrink {place} from {before} rows to {after}; to add the rows, append \
         them, and to replace all the same, name the partition or give --force (in SQL, SET skep.force=true)"
    )]
    Shrinks { place: String, before: u64, after: u64 },
    #[error(
        "the rows have more than {limit} partitions of {table}; partition by something coarser, \
         load in parts, or raise hive.exec.max.dynamic.partitions"
    )]
    TooManyPartitions { table: TableName, limit: u64 },
    #[error(
        "the write would make more than {MAX_FILES} files in {table}, {buckets} for each partition; \
         use fewer buckets or coarser partitions"
    )]
    TooManyFiles { table: TableName, buckets: u32 },
    #[error(
        "the value of `{column}` that starts with {start:?} is too long for a directory's name \
         (255 bytes); partition by something shorter"
    )]
    LongPartitionName { column: String, start: String },
    #[error(
        "the overwrite would replace {path} in {place}, whose rows cannot be counted; to replace \
         them all the same, name the partition or give --force (in SQL, SET skep.force=true)"
    )]
    Uncounted { place: String, path: String },
    #[error(
        "rewriting {location} would lose what the table does not declare: {}; \
         declare it with ALTER TABLE … ADD COLUMNS",
        columns.join(", ")
    )]
    Undeclared { location: Location, columns: Vec<String> },
    #[error(
        "{location} has timestamps that its writer moved to UTC from a time zone that it does not name, \
         so a rewrite would shift them; set the table property 'skep.timestamp.zone' to that zone, \
         such as 'UTC' or 'Asia/Shanghai'"
    )]
    UnknownZone { location: Location },
    /// Merging would give the fault a fresh proof.
    #[error(
        "cannot add to {place}, which has errors:\n  {}\n  help: see `skep check`, then run \
         `skep repair` or overwrite it",
        errors.join("\n  ")
    )]
    BrokenPartition { place: String, errors: Vec<String> },
    #[error("{0}")]
    Key(Box<KeyFault>),
    #[error("{0}")]
    Invalid(String),
    #[error(transparent)]
    Layout(#[from] skep_layout::Error),
    #[error(transparent)]
    Storage(#[from] skep_storage::Error),
    #[error(transparent)]
    Metastore(#[from] skep_metastore::Error),
    #[error(transparent)]
    Validator(#[from] skep_validator::Error),
    #[error(transparent)]
    Table(#[from] skep_table::Unreadable),
    #[error(transparent)]
    Arrow(#[from] ArrowError),
}

impl Error {
    /// Names the input rows that the error shows, by their origins in [`crate::Intake::add_from`].
    pub fn locate(mut self, describe: impl Fn(u64) -> String) -> Self {
        if let Self::Key(fault) = &mut self {
            for row in &mut fault.rows {
                if let Some(origin) = row.origin {
                    row.place = describe(origin);
                }
            }
        }
        self
    }
}

/// `default.orders`, or `partition dt=1 of default.orders`.
pub fn place(table: &TableName, partition: &str) -> String {
    match partition {
        "" => table.to_string(),
        _ => format!("partition {partition} of {table}"),
    }
}

/// Rows that break a key.
#[derive(Debug)]
pub struct KeyFault {
    pub(crate) message: String,
    pub(crate) rows: Vec<ShownRow>,
    pub(crate) help: &'static str,
}

impl From<KeyFault> for Error {
    fn from(fault: KeyFault) -> Self {
        Self::Key(Box::new(fault))
    }
}

impl fmt::Display for KeyFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}; nothing was written", self.message)?;
        self.rows.iter().try_for_each(|row| writeln!(f, "  {}: {}", row.place, row.values))?;
        write!(f, "  help: {}", self.help)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ShownRow {
    pub origin: Option<u64>,
    pub place: String,
    /// For a stored row, its file's place among those searched, and its number there.
    pub stored: Option<(u32, u64)>,
    values: String,
}

impl ShownRow {
    /// A new row, until it is given another place.
    pub fn new<'a>(
        columns: impl IntoIterator<Item = &'a Column>,
        arrays: &[ArrayRef],
        row: usize,
        origin: Option<u64>,
    ) -> Self {
        let show = |(column, array): (&Column, &ArrayRef)| {
            let text = match &column.data_type {
                // An exact timestamp would be rendered as the decimal that holds it.
                HiveType::Timestamp if array.is_valid(row) => {
                    Value::from_array(array, row, &column.data_type).ok().map(|at| at.to_string())
                }
                _ => render::cell(array, row),
            };
            let text = text.unwrap_or_else(|| "NULL".into());
            match text.char_indices().nth(60) {
                Some((end, _)) => format!("{}={}…", column.name, &text[..end]),
                None => format!("{}={text}", column.name),
            }
        };
        let values = columns.into_iter().zip(arrays).map(show).join(", ");
        Self { origin, place: "a new row".into(), stored: None, values }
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
            Self::Key(_) | Self::BrokenPartition { .. } => ErrorKind::BrokenClaim,
            Self::Validator(cause) => cause.kind(),
            Self::Storage(cause) => cause.kind(),
            Self::Metastore(cause) => cause.kind(),
            Self::Arrow(cause) => skep_storage::kind_of_arrow(cause),
            _ => ErrorKind::BadRequest,
        }
    }
}

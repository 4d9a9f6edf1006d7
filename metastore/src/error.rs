use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode::{DatabaseBusy, DatabaseLocked, DiskFull, SystemIoFailure};
use skep_layout::{TableFormat, TableName};
use skep_runtime::{Classified, ErrorKind};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no database {name}{hint}")]
    NoSuchDatabase { name: String, hint: String },
    #[error("there is no table {name}{hint}")]
    NoSuchTable { name: TableName, hint: String },
    #[error("{table} has no partition {partition}; SHOW PARTITIONS lists them")]
    NoSuchPartition { table: TableName, partition: String },
    #[error("database {0} already exists")]
    DatabaseExists(String),
    #[error("table {0} already exists")]
    TableExists(TableName),
    #[error("database {0} still has tables; drop them first, or add CASCADE")]
    DatabaseNotEmpty(String),
    #[error("the default database cannot be dropped")]
    DefaultDatabase,
    #[error("{0} is a view, and has no files")]
    IsView(TableName),
    #[error("{location} overlaps {other}; choose a location of its own")]
    Overlap { location: String, other: String },
    #[error("{0} already holds files; move them away, or choose another name")]
    LocationNotEmpty(String),
    #[error("{0} is not a directory; a location is the directory that holds the files")]
    NotADirectory(String),
    #[error(
        "cannot write to {table}: {first} and {second} are the same partition; merge or remove one"
    )]
    AmbiguousPartition { table: TableName, first: String, second: String },
    #[error(
        "cannot write to {table}: partition {partition} was dropped, but its files are still there; \
         bring it back with ALTER TABLE … ADD PARTITION, or move them away"
    )]
    DroppedPartition { table: TableName, partition: String },
    #[error(
        "the partition {start}… needs a directory name of {bytes} bytes, and the most is 255; \
         partition by a column with shorter values"
    )]
    LongPartitionName { start: String, bytes: usize },
    #[error("cannot make a partition whose name would not read back: {0}")]
    UnreadablePartitionName(skep_layout::Error),
    #[error("{0} is a mount point and cannot be swapped; put the table in a directory below it")]
    MountPoint(PathBuf),
    #[error(
        "the files of {table} lie in {location}, and the statement would move them; nothing was \
         changed. Drop that table, or give one of the two another location"
    )]
    OthersFiles { location: String, table: TableName },
    #[error(
        "the statement would move files of the warehouse {root}, in {location}; nothing was \
         changed. Run it in that warehouse, or choose another location"
    )]
    OtherWarehouse { location: String, root: String },
    #[error(
        "unsupported-layout: {location} belongs to {format}, to which skep never writes; use its \
         own engine. An external table can still be dropped, as that leaves its files"
    )]
    OtherFormat { location: String, format: TableFormat },
    #[error(
        "{link} is a symbolic link, and skep moves nothing behind one; nothing was changed. Remove \
         the link, or declare the real directory as the LOCATION of the table or partition"
    )]
    BehindLink { link: String },
    #[error(
        "the input {input} lies in {directory}, which this load would replace; nothing was changed. \
         Move the input out of the table first"
    )]
    HoldsInput { input: String, directory: String },
    #[error(
        "{directory} belongs to table {table}; insert into the table, or choose another folder"
    )]
    InManagedTable { directory: String, table: TableName },
    #[error(
        "{table} holds {path}, so its PARTITIONED BY seems to lack `{column}`; nothing was changed. \
         `skep inspect DIR` prints the DDL that the files follow"
    )]
    UndeclaredPartition { table: TableName, path: String, column: String },
    #[error("the definition of {name} cannot be stored, as it would not read back: {cause}")]
    Unstorable { name: String, cause: String },
    #[error(
        "{table} has no commit{}; `skep history {table}` lists them",
        id.map_or(" to undo".to_owned(), |id| format!(" {id}"))
    )]
    NoSuchCommit { table: TableName, id: Option<u64> },
    #[error("cannot undo commit {id} of {table}: {cause}")]
    CannotUndo { table: TableName, id: u64, cause: String },
    #[error(
        "gave up after {seconds} s of waiting for {holder}; run again later, or raise skep.lock.timeout"
    )]
    LockTimeout { holder: String, seconds: f64 },
    #[error(
        "{directory} was changed by another program while skep was writing ({difference}); \
         nothing was committed, so run the statement again"
    )]
    ChangedMeanwhile { directory: String, difference: String },
    #[error(
        "{0} was redefined while skep was writing; nothing was committed, so run the statement again"
    )]
    Redefined(TableName),
    #[error("load {load_id:?} has already landed in {table}")]
    AlreadyLanded { table: TableName, load_id: String },
    #[error(
        "load {load_id:?} has landed in {table} from other content, so nothing was loaded; give \
         this input an id of its own, or take the first load back with `skep undo`"
    )]
    OtherContent { table: TableName, load_id: String },
    #[error(
        "the change is committed but not yet in place, and the next command will finish it: {0}"
    )]
    Unfinished(Box<Error>),
    #[error(
        "cannot finish an interrupted commit: {directory} is not as the commit left it \
         ({difference}). Nothing was deleted. Undo that and run any command, or give the commit up \
         with `skep repair TABLE --accept`"
    )]
    CannotRecover { directory: String, difference: String },
    #[error(
        "the metastore has version {found}, and this skep knows versions up to {known}; upgrade skep"
    )]
    NewerMetastore { found: u32, known: u32 },
    #[error("cannot use the metastore {path}: {cause}")]
    Metastore { path: PathBuf, cause: Box<dyn std::error::Error + Send + Sync> },
    #[error("cannot {action} {path}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Layout(#[from] skep_layout::Error),
    #[error(transparent)]
    Storage(#[from] skep_storage::Error),
    #[error(transparent)]
    Lakehouse(#[from] skep_lakehouse::Error),
}

impl Error {
    /// Whether a recovery that failed like this would fail in the same way each time.
    pub fn is_lasting(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, StorageFull};
        match self {
            Self::Io { cause, .. } => ![StorageFull, QuotaExceeded].contains(&cause.kind()),
            other => matches!(other, Self::CannotRecover { .. }),
        }
    }

    /// The store fills in the path as the error leaves it.
    fn in_store(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Metastore { path: "record".into(), cause: Box::new(cause) }
    }
}

impl From<serde_json::Error> for Error {
    fn from(cause: serde_json::Error) -> Self {
        Self::in_store(cause)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        Self::in_store(cause)
    }
}

/// Names the action and the path in an I/O failure.
pub(crate) trait During<T> {
    fn during(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io { action, path: path.to_owned(), cause: cause.into() })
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
            Self::LockTimeout { .. }
            | Self::ChangedMeanwhile { .. }
            | Self::Redefined(_)
            | Self::Unfinished(_) => ErrorKind::Transient,
            Self::Io { cause, .. } => ErrorKind::of_io(cause),
            Self::Metastore { cause, .. } => {
                match cause.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
                    Some(DatabaseBusy | DatabaseLocked | DiskFull | SystemIoFailure) => {
                        ErrorKind::Transient
                    }
                    _ => ErrorKind::BadRequest,
                }
            }
            Self::Storage(cause) => cause.kind(),
            Self::Lakehouse(cause) => cause.kind(),
            _ => ErrorKind::BadRequest,
        }
    }
}

//! The SQLite file: its schema, and the rows that it holds.

mod blob;
pub(crate) mod catalog;
mod directory;
mod records;
#[cfg_attr(not(target_os = "linux"), path = "no_watch.rs")]
mod watch;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};
use skep_storage::Location;

use self::directory::Directory;
use crate::error::During;
use crate::{Error, Result, disk};
pub(crate) use blob::room_for;
pub(crate) use catalog::parse;
pub use directory::DirectoryGuard;
pub(crate) use directory::Places;
pub(crate) use records::{Declaration, FileRecord, FileRecords, OwnLayout};

/// Entry N takes a metastore from version N to N + 1. Add entries; never edit a released one.
const MIGRATIONS: &[&str] = &[include_str!("version_1.sql"), include_str!("version_2.sql")];

const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(crate) struct Store {
    root: Location,
    path: PathBuf,
    connection: Mutex<Option<Connection>>,
    directory: Mutex<Directory>,
}

/// The metastore within one SQLite transaction.
pub(crate) struct Rows<'a> {
    pub sql: &'a Connection,
    root: &'a Location,
    directory: &'a Mutex<Directory>,
}

impl Store {
    pub fn new(root: &Path, path: PathBuf) -> Self {
        Self {
            root: Location::local(root),
            path,
            connection: Mutex::default(),
            directory: Mutex::default(),
        }
    }

    pub fn forget_places(&self) {
        self.directory.lock().forget_places();
    }

    /// Where another warehouse keeps its own tables. Its metastore is neither migrated nor written.
    pub fn managed_locations(root: &Location, metastore: &Location) -> Result<Vec<Location>> {
        let path = PathBuf::from(metastore.to_string());
        let read = || {
            let sql = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            sql.busy_timeout(BUSY_TIMEOUT)?;
            let tables =
                Rows { sql: &sql, root, directory: &Mutex::default() }.tables(None)?.into_iter();
            Ok(tables.filter(|table| table.owns_files()).map(|table| table.location).collect())
        };
        read().map_err(|error: Error| error.in_metastore(&path))
    }

    /// A metastore that does not exist yet holds nothing, and reading does not make it.
    pub fn read<T: Default>(&self, work: impl FnOnce(&Rows) -> Result<T>) -> Result<T> {
        let mut connection = self.connection.lock();
        if connection.is_none() && !self.path.try_exists().during("look at", &self.path)? {
            return Ok(T::default());
        }
        self.transact(&mut connection, TransactionBehavior::Deferred, work)
    }

    /// All that `work` wrote is on disk when this returns, or none of it is.
    pub fn write<T>(&self, work: impl FnOnce(&Rows) -> Result<T>) -> Result<T> {
        let mut connection = self.connection.lock();
        if let (None, Some(directory)) = (&*connection, self.path.parent()) {
            fs::create_dir_all(directory).during("create", directory)?;
        }
        let result = self.transact(&mut connection, TransactionBehavior::Immediate, |rows| {
            let result = work(rows)?;
            disk::step().during("write", &self.path)?;
            Ok(result)
        })?;
        disk::step().during("write", &self.path)?;
        Ok(result)
    }

    /// Does nothing unless the metastore has been opened.
    pub fn vacuum(&self) -> Result<()> {
        let done =
            self.connection.lock().as_ref().map_or(Ok(()), |sql| sql.execute_batch("VACUUM"));
        done.map_err(|cause| Error::from(cause).in_metastore(&self.path))
    }

    fn transact<T>(
        &self,
        connection: &mut Option<Connection>,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Rows) -> Result<T>,
    ) -> Result<T> {
        let attempt = || {
            let connection = match connection {
                Some(connection) => connection,
                None => connection.insert(connect(&self.path, MIGRATIONS)?),
            };
            let transaction = connection.transaction_with_behavior(behavior)?;
            self.directory.lock().begin_transaction();
            let result =
                work(&Rows { sql: &transaction, root: &self.root, directory: &self.directory })?;
            transaction.commit()?;
            Ok(result)
        };
        attempt().map_err(|error: Error| error.in_metastore(&self.path))
    }
}

impl Error {
    fn in_metastore(self, path: &Path) -> Self {
        match self {
            Self::Metastore { cause, .. } => Self::Metastore { path: path.to_owned(), cause },
            error => error,
        }
    }

    /// Whether this user may read the metastore but not write it.
    pub(crate) fn is_read_only(&self) -> bool {
        let Self::Metastore { cause, .. } = self else { return false };
        let code = cause.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
        code == Some(ErrorCode::ReadOnly)
    }
}

/// A rollback journal, unlike a write-ahead log, lets a reader open the file without writing
/// anything, and works on network file systems. `EXTRA` also syncs the journal's removal.
fn connect(path: &Path, migrations: &[&str]) -> Result<Connection> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.pragma_update(None, "synchronous", "EXTRA")?;
    let known = migrations.len() as u32;
    let version =
        |sql: &Connection| match sql.pragma_query_value(None, "user_version", |row| row.get(0))? {
            found if found > known => Err(Error::NewerMetastore { found, known }),
            found => Ok(found),
        };
    let migrate = |connection: &mut Connection| -> Result<()> {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for migration in &migrations[version(&transaction)? as usize..] {
            transaction.execute_batch(migration)?;
        }
        transaction.pragma_update(None, "user_version", known)?;
        Ok(transaction.commit()?)
    };
    let found = version(&connection)?;
    if found < known {
        match migrate(&mut connection) {
            // Migrations only add what writers need, so a user who may not write still reads.
            Err(error) if found > 0 && error.is_read_only() => {}
            migrated => migrated?,
        }
    }
    Ok(connection)
}

/// A place inside the warehouse is stored relative to it, so that the warehouse can be moved.
pub(crate) fn portable(root: &Location, location: &Location) -> String {
    location.relative_to(root).map_or_else(|| location.to_string(), |path| format!("./{path}"))
}

pub(crate) fn from_portable(root: &Location, text: &str) -> Result<Location> {
    match text.strip_prefix("./") {
        Some(relative) => Ok(root.join(relative)),
        None => Ok(Location::parse(text)?),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_metastore_is_migrated_and_a_newer_one_refused() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("metastore.db");
        let first = connect(&path, MIGRATIONS).unwrap();
        first.execute("INSERT INTO loads VALUES (1, 'monday', 0, NULL)", []).unwrap();

        let next = [MIGRATIONS, &["ALTER TABLE loads ADD COLUMN note DEFAULT 'none'"]].concat();
        let row = connect(&path, &next).unwrap().query_row(
            "SELECT load_id || ' ' || note FROM loads",
            [],
            |row| row.get::<_, String>(0),
        );
        assert_eq!(row.unwrap(), "monday none");
        assert!(matches!(connect(&path, MIGRATIONS), Err(Error::NewerMetastore { .. })));
    }
}

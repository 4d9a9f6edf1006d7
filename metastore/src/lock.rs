//! Locks between processes. They are `flock`s, so the kernel frees those of a killed one.
//!
//! A table has three. Writers take turns on `turn`. Readers share `read`, which a commit holds
//! alone. Both pass through `gate`, where a waiting commit holds back readers who come after it.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use skep_layout::TableName;
use skep_storage::Resources;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::During;
use crate::{Error, Result, Warehouse};

const DEFAULT_TIMEOUT_MILLIS: u64 = 600_000;
/// An ordinary commit is over sooner, and waiting for it deserves no notice.
const QUIET_WAIT: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_millis(25);

/// While it lives, no commit changes the tables. Drop it before committing to one of them.
#[derive(Debug)]
pub struct ReadGuard {
    _files: Vec<Arc<File>>,
}

impl Warehouse {
    /// Locks the tables in name order, and finishes any commit to them that was interrupted.
    pub fn read_lock(&self, names: &[TableName]) -> Result<ReadGuard> {
        let names = self.lock_names(names)?;
        loop {
            let files = names.iter().filter_map(|name| self.locks.share(name).transpose());
            let guard = ReadGuard { _files: files.collect::<Result<_>>()? };
            let Some((id, tables)) = self.unfinished_commit_to(&names)? else { return Ok(guard) };
            drop(guard);
            self.recover(&id, &tables)?;
        }
    }

    pub(crate) fn lock_names(&self, names: &[TableName]) -> Result<Vec<TableName>> {
        let lock_name = |name: &TableName| {
            Ok(self
                .find_table(name)?
                .map_or_else(|| name.clone(), |table| table.lock_name().clone()))
        };
        let mut names = names.iter().map(lock_name).collect::<Result<Vec<_>>>()?;
        names.sort();
        names.dedup();
        Ok(names)
    }
}

#[derive(Debug)]
pub(crate) struct Locks {
    directory: PathBuf,
    resources: Resources,
    timeout_millis: AtomicU64,
    /// A reader who queued again behind a waiting commit would wait for itself.
    shared: Mutex<HashMap<TableName, Weak<File>>>,
}

impl Locks {
    pub fn new(directory: PathBuf, resources: Resources) -> Self {
        let timeout_millis = AtomicU64::new(DEFAULT_TIMEOUT_MILLIS);
        Self { directory, resources, timeout_millis, shared: Mutex::default() }
    }

    pub fn set_timeout(&self, timeout: Duration) {
        let millis = u64::try_from(timeout.as_millis()).unwrap_or(u64::MAX);
        self.timeout_millis.store(millis, Ordering::Relaxed);
    }

    pub fn take_turn(&self, table: &TableName) -> Result<File> {
        let holder = format!("another process that is writing to {table}");
        self.hold_alone(&self.path(table, "turn"), &holder)
    }

    /// Waits until nobody reads the tables, which are in name order.
    pub fn exclude_readers(&self, tables: &[TableName]) -> Result<Vec<File>> {
        let exclude = |table| {
            let holder = format!("another process that is reading {table}");
            let _gate = self.hold_alone(&self.path(table, "gate"), &holder)?;
            self.hold_alone(&self.path(table, "read"), &holder)
        };
        tables.iter().map(exclude).collect()
    }

    /// `None` if anyone is using one of the tables, or this user may not write.
    pub fn try_exclude_readers(&self, tables: &[TableName]) -> Option<Vec<File>> {
        tables.iter().map(|table| try_hold_alone(&self.path(table, "read"))).collect()
    }

    /// `None` in a warehouse that does not exist yet, or in which this user can make no lock.
    fn share(&self, table: &TableName) -> Result<Option<Arc<File>>> {
        let shared = || self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(held) = shared().get(table).and_then(Weak::upgrade) {
            return Ok(Some(held));
        }
        let holder = format!("another process that is committing to {table}");
        let _gate = self.hold_shared(&self.path(table, "gate"), &holder)?;
        let held = self.hold_shared(&self.path(table, "read"), &holder)?.map(Arc::new);
        if let Some(held) = &held {
            shared().insert(table.clone(), Arc::downgrade(held));
        }
        Ok(held)
    }

    /// Held while a staging directory is made and locked, and while the idle ones are chosen.
    pub fn guard_staging(&self) -> Result<File> {
        self.hold_alone(&self.directory.join("staging"), "another process that is starting a write")
    }

    fn hold_alone(&self, path: &Path, holder: &str) -> Result<File> {
        fs::create_dir_all(&self.directory).during("create", &self.directory)?;
        let file = open_for_writing(path).during("open", path)?;
        self.wait_for(holder, || is_taken(file.try_lock(), path))?;
        Ok(file)
    }

    fn hold_shared(&self, path: &Path, holder: &str) -> Result<Option<File>> {
        use ErrorKind::{NotFound, PermissionDenied, ReadOnlyFilesystem};
        let file = match File::open(path).or_else(|_| open_for_writing(path)) {
            Err(cause)
                if matches!(cause.kind(), NotFound | PermissionDenied | ReadOnlyFilesystem) =>
            {
                return Ok(None);
            }
            opened => opened.during("open", path)?,
        };
        self.wait_for(holder, || is_taken(file.try_lock_shared(), path))?;
        Ok(Some(file))
    }

    /// Tries until `attempt` gives true. Polling lets Ctrl-C and the timeout end the wait.
    pub fn wait_for(&self, holder: &str, mut attempt: impl FnMut() -> Result<bool>) -> Result<()> {
        let timeout = Duration::from_millis(self.timeout_millis.load(Ordering::Relaxed));
        let start = Instant::now();
        let mut announced = false;
        while !attempt()? {
            self.resources.check_cancelled()?;
            let waited = start.elapsed();
            if waited >= timeout {
                let seconds = timeout.as_secs_f64();
                return Err(Error::LockTimeout { holder: holder.to_owned(), seconds });
            }
            if waited >= QUIET_WAIT && !announced {
                self.resources.notice(format!("waiting for {holder}"));
                announced = true;
            }
            std::thread::sleep((waited / 4).clamp(Duration::from_millis(1), LONGEST_PAUSE));
        }
        Ok(())
    }

    /// Hashed, since two names can be longer than one file name may be.
    fn path(&self, table: &TableName, purpose: &str) -> PathBuf {
        self.directory.join(format!("{:016x}.{purpose}", xxh3_64(table.to_string().as_bytes())))
    }
}

pub(crate) fn try_hold_alone(path: &Path) -> Option<File> {
    open_for_writing(path).ok().filter(|file| file.try_lock().is_ok())
}

pub(crate) fn open_for_writing(path: &Path) -> std::io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).open(path)
}

fn is_taken(attempt: Result<(), TryLockError>, path: &Path) -> Result<bool> {
    match attempt {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(cause).during("lock", path),
    }
}

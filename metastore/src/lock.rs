//! Locks between processes. They are `flock`s, so the kernel frees those of a killed one.
//!
//! A table has three. Writers take turns on `turn`. Readers share `read`, which a commit holds
//! alone. Both pass through `gate`, where a waiting commit holds back readers who come after it.
//!
//! Each lock is an open file, so a statement on many tables escalates to the warehouse's. Everyone
//! shares its `writers` or `readers`, which a wide writer holds alone. A wide reader must shut out
//! commits but not other readers, which one `flock` cannot express. So it shares `wide-readers` and
//! waits until nobody shares `committers`, while a commit does the reverse and gives way.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use skep_layout::TableName;
use skep_runtime::Resources;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::During;
use crate::{Error, Result, Warehouse};

const DEFAULT_TIMEOUT_MILLIS: u64 = 600_000;
/// An ordinary commit is over sooner, and waiting for it deserves no notice.
const QUIET_WAIT: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_millis(25);
/// The most tables that one statement locks one by one.
const MOST_TABLES: usize = 16;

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
            let guard = ReadGuard { _files: self.locks.share(&names)? };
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
    shared: Mutex<HashMap<PathBuf, Weak<File>>>,
}

/// The right to write some tables, or all.
#[derive(Debug)]
pub(crate) struct Turns {
    files: Vec<File>,
    is_wide: bool,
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

    /// The tables are in name order.
    pub fn take_turns(&self, tables: &[TableName]) -> Result<Turns> {
        let writers = self.directory.join("writers");
        if tables.len() > MOST_TABLES {
            let file = self.hold_alone(&writers, "another process that is writing")?;
            return Ok(Turns { files: vec![file], is_wide: true });
        }
        fs::create_dir_all(&self.directory).during("create", &self.directory)?;
        let shared =
            self.hold_shared(&writers, "another process that is writing to many tables")?;
        let mut turns = Turns { files: Vec::from_iter(shared), is_wide: false };
        tables.iter().try_for_each(|table| self.take_another_turn(&mut turns, table))?;
        Ok(turns)
    }

    pub fn take_another_turn(&self, turns: &mut Turns, table: &TableName) -> Result<()> {
        if !turns.is_wide {
            let holder = format!("another process that is writing to {table}");
            turns.files.push(self.hold_alone(&self.path(table, "turn"), &holder)?);
        }
        Ok(())
    }

    /// Waits until nobody reads the tables, which are in name order.
    pub fn exclude_readers(&self, tables: &[TableName]) -> Result<Vec<Arc<File>>> {
        let exclude = |gate: &Path, read: &Path, holder: &str| {
            let _gate = self.hold_alone(gate, holder)?;
            self.hold_alone(read, holder).map(Arc::new)
        };
        if tables.len() > MOST_TABLES {
            let [gate, readers] = ["gate", "readers"].map(|name| self.directory.join(name));
            return Ok(vec![exclude(&gate, &readers, "another process that is reading")?]);
        }
        let mut files = Vec::from_iter(self.share_warehouse()?);
        for table in tables {
            let holder = format!("another process that is reading {table}");
            files.push(exclude(&self.path(table, "gate"), &self.path(table, "read"), &holder)?);
        }
        let holder = "another process that is reading many tables";
        self.wait_for(holder, || {
            let announced = self.hold_shared(&self.directory.join("committers"), holder)?;
            let is_clear = self.is_free("wide-readers")?;
            files.extend(announced.filter(|_| is_clear).map(Arc::new));
            Ok(is_clear)
        })?;
        Ok(files)
    }

    /// `None` if anyone is using one of the tables, or this user may not write.
    pub fn try_exclude_readers(&self, tables: &[TableName]) -> Option<Vec<Arc<File>>> {
        let impatient = Self::new(self.directory.clone(), self.resources.clone());
        impatient.set_timeout(Duration::ZERO);
        impatient.exclude_readers(tables).ok()
    }

    /// Gives no file in a warehouse that does not exist yet, or in which this user can make no lock.
    fn share(&self, tables: &[TableName]) -> Result<Vec<Arc<File>>> {
        let mut files = Vec::from_iter(self.share_warehouse()?);
        let wide = self.directory.join("wide-readers");
        let held = {
            let mut shared = self.shared();
            shared.retain(|_, file| file.strong_count() > 0);
            let new = tables.iter().filter(|table| !shared.contains_key(&self.path(table, "read")));
            (!shared.contains_key(&wide)).then(|| shared.len() + new.count())
        };
        if held.is_some_and(|held| held <= MOST_TABLES) {
            for table in tables {
                let holder = format!("another process that is committing to {table}");
                files.extend(self.pass(
                    &self.path(table, "gate"),
                    self.path(table, "read"),
                    &holder,
                )?);
            }
            return Ok(files);
        }
        let holder = "another process that is committing";
        files.extend(self.pass(&wide.clone(), wide, holder)?);
        self.wait_for(holder, || self.is_free("committers"))?;
        Ok(files)
    }

    fn share_warehouse(&self) -> Result<Option<Arc<File>>> {
        let holder = "another process that is committing to many tables";
        self.pass(&self.directory.join("gate"), self.directory.join("readers"), holder)
    }

    /// Shares a lock by way of its gate, unless this process has it already.
    fn pass(&self, gate: &Path, path: PathBuf, holder: &str) -> Result<Option<Arc<File>>> {
        if let Some(held) = self.shared().get(&path).and_then(Weak::upgrade) {
            return Ok(Some(held));
        }
        let _gate = self.hold_shared(gate, holder)?;
        let held = self.hold_shared(&path, holder)?.map(Arc::new);
        if let Some(held) = &held {
            self.shared().insert(path, Arc::downgrade(held));
        }
        Ok(held)
    }

    fn shared(&self) -> MutexGuard<'_, HashMap<PathBuf, Weak<File>>> {
        self.shared.lock()
    }

    /// Whether nobody shares one of the warehouse's locks.
    fn is_free(&self, name: &str) -> Result<bool> {
        let path = self.directory.join(name);
        match open_for_writing(&path).or_else(|_| File::open(&path)) {
            Ok(file) => is_taken(file.try_lock(), &path),
            Err(_) => Ok(true),
        }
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

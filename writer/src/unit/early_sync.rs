//! Syncs finished files while the next ones are encoded.
//!
//! The commit still syncs every file, but then finds little left to wait for.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use skep_storage::Error;

use crate::Result;

/// Smaller files are cheaper to sync all together.
const WORTHWHILE_BYTES: u64 = 512 << 10;
/// With this many files waiting, the disk is busy, and further ones are left to the commit.
const BACKLOG: usize = 8;

pub(super) struct EarlySync(SyncSender<PathBuf>);

impl EarlySync {
    pub fn during<T>(work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let (sender, finished) = sync_channel::<PathBuf>(BACKLOG);
        // The system reports a failed write only once, so the commit would not hear of it.
        let sync = |path: PathBuf| {
            let synced = File::open(&path).and_then(|file| file.sync_data());
            synced.map_err(Error::io("sync", path.display()))
        };
        thread::scope(|scope| {
            let syncing = scope.spawn(|| finished.into_iter().try_for_each(sync));
            let done = work(&Self(sender));
            syncing.join().expect("syncing does not panic")?;
            done
        })
    }

    pub fn offer(&self, path: &Path, bytes: u64) {
        if bytes >= WORTHWHILE_BYTES {
            self.0.try_send(path.to_owned()).ok();
        }
    }
}

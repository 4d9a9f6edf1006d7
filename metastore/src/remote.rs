//! What a transaction holds in S3: locks against other warehouses, open uploads, and copies of the
//! objects that it is about to displace.
//!
//! Nothing there ends with the process, so each is noted in staging, and freed when that is swept.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use skep_storage::Location;
use skep_storage::s3::{self, Upload};

use crate::error::During;
use crate::{Result, Warehouse, disk};

/// The object that a commit puts in a table's directory for as long as it changes it.
pub(crate) const LOCK_OBJECT: &str = "_skep.lock";
const LOCK_NOTES: &str = "locks-in-s3";
const UPLOAD_NOTES: &str = "uploads-to-s3";
const COPY_NOTES: &str = "copies-in-s3";
const PAUSE: Duration = Duration::from_millis(200);

impl Warehouse {
    /// The lock has no lease, since its commit may have to be finished days later.
    pub(crate) fn lock_remote(&self, id: &str, directory: &Location) -> Result<()> {
        let (lock, staging) = (directory.join(LOCK_OBJECT), self.staging_root().join(id));
        // Whoever may write but not delete could neither finish the commit nor free its lock.
        s3::delete(directory, &["_skep.probe"])?;
        note(&staging.join(LOCK_NOTES), &lock)?;
        disk::sync_all(&[staging.join(LOCK_NOTES), staging, self.staging_root()])?;
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        let owner =
            format!("commit {id} of the warehouse {}:{}", host.trim(), self.root().display());
        // A request that was repeated finds the lock that its first attempt made.
        while !s3::create(&lock, owner.clone().into())? && !is_held_by(&lock, id)? {
            self.wait_until_unlocked(&lock)?;
        }
        Ok(())
    }

    /// Runs `list` at a time when no other warehouse is committing to the directory.
    pub(crate) fn between_remote_commits<T>(
        &self,
        directory: &Location,
        mut list: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        if !directory.is_remote() {
            return list();
        }
        let lock = directory.join(LOCK_OBJECT);
        loop {
            self.wait_until_unlocked(&lock)?;
            let listed = list()?;
            if s3::find(&lock)?.is_none() {
                return Ok(listed);
            }
        }
    }

    fn wait_until_unlocked(&self, lock: &Location) -> Result<()> {
        if s3::find(lock)?.is_none() {
            return Ok(());
        }
        let owner = s3::get(lock)?.unwrap_or_default();
        let holder = format!(
            "{}, which holds {lock} (if it was killed, any skep command in that warehouse frees the lock)",
            String::from_utf8_lossy(&owner)
        );
        self.locks.wait_for(&holder, || {
            self.sweep_staging();
            let is_free = s3::find(lock)?.is_none();
            if !is_free {
                std::thread::sleep(PAUSE);
            }
            Ok(is_free)
        })
    }

    pub(crate) fn begin_upload(&self, id: &str, target: Location) -> Result<Upload> {
        let upload = Upload::begin(target)?;
        note(&self.staging_root().join(id).join(UPLOAD_NOTES), &upload)?;
        Ok(upload)
    }

    /// Once all are completed, none need be aborted.
    pub(crate) fn forget_uploads(&self, id: &str) {
        fs::remove_file(self.staging_root().join(id).join(UPLOAD_NOTES)).ok();
    }

    pub(crate) fn note_copies<'a>(
        &self,
        id: &str,
        piles: impl IntoIterator<Item = &'a Location>,
    ) -> Result<()> {
        let notes = self.staging_root().join(id).join(COPY_NOTES);
        piles.into_iter().try_for_each(|pile| note(&notes, pile))
    }

    /// Past the commit point they are the only copies, which no sweep may take.
    pub(crate) fn forget_copies(&self, id: &str) -> Result<()> {
        let staging = self.staging_root().join(id);
        if disk::exists(&staging.join(COPY_NOTES))? {
            disk::remove_files(&[staging.join(COPY_NOTES)])?;
        }
        if disk::exists(&staging.join(LOCK_NOTES))? { disk::sync_all(&[staging]) } else { Ok(()) }
    }

    pub(crate) fn release_remote(&self, id: &str) -> Result<()> {
        let staging = self.staging_root().join(id);
        for lock in noted::<Location>(&staging.join(LOCK_NOTES)) {
            if let Some(directory) = lock.parent()
                && is_held_by(&lock, id)?
            {
                s3::delete(&directory, &[LOCK_OBJECT])?;
            }
        }
        noted::<Location>(&staging.join(COPY_NOTES)).iter().try_for_each(s3::delete_tree)?;
        let uploads = noted::<Upload>(&staging.join(UPLOAD_NOTES));
        Ok(self
            .resources
            .uninterrupted()
            .for_requests()
            .run_units(&uploads, Upload::abort)
            .map(drop)?)
    }
}

fn is_held_by(lock: &Location, id: &str) -> Result<bool> {
    Ok(s3::get(lock)?.is_some_and(|owner| owner.starts_with(format!("commit {id} ").as_bytes())))
}

fn note(path: &Path, held: &impl Serialize) -> Result<()> {
    let line = serde_json::to_string(held)? + "\n";
    let file = File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(line.as_bytes())).during("write", path)
}

fn noted<T: DeserializeOwned>(path: &Path) -> Vec<T> {
    let notes = fs::read_to_string(path).unwrap_or_default();
    notes.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

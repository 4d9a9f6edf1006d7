//! Where a transaction's files wait, and how abandoned ones are swept away.
//!
//! A transaction locks `.skep/staging/ID/`. For a table on another file system it also uses a
//! hidden directory there, to which a link in the first one leads the sweep.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use skep_storage::{Location, Scratch};

use crate::error::During;
use crate::{Error, Result, Warehouse, disk, lock};

const LOCK: &str = "lock";
/// With a transaction's id, the name of its `kept/` beside a table on another file system.
pub(crate) const KEPT_BESIDE: &str = ".skep-kept-";

#[derive(Debug)]
pub(crate) struct Staging {
    warehouse: Warehouse,
    pub id: String,
    /// The first is in the warehouse.
    areas: Vec<Area>,
    slots: usize,
    /// The directories in S3 whose locks it holds.
    pub locked: HashSet<Location>,
    /// It is dropped after the areas have gone, unless an unfinished commit still needs them.
    pub scratch: Option<Scratch>,
    _lock: File,
}

/// One file system's places for staged files, and for those that are displaced.
#[derive(Debug, Clone)]
pub(crate) struct Area {
    pub directory: PathBuf,
    pub trash: PathBuf,
    pub kept: PathBuf,
}

impl Staging {
    pub fn new(warehouse: &Warehouse) -> Result<Self> {
        let id = format!("{}-{:016x}", crate::now(), crate::random_id());
        let area = Area {
            directory: warehouse.staging_root().join(&id),
            trash: warehouse.trash_root().join(&id),
            kept: warehouse.kept_root().join(&id),
        };
        let _guard = warehouse.locks.guard_staging()?;
        disk::make_directories(&area.directory)?;
        let path = area.directory.join(LOCK);
        let lock = lock::open_for_writing(&path).during("create", &path)?;
        lock.lock().during("lock", &path)?;
        Ok(Self {
            warehouse: warehouse.clone(),
            id,
            areas: vec![area],
            slots: 0,
            locked: HashSet::new(),
            scratch: None,
            _lock: lock,
        })
    }

    pub fn areas(&self) -> &[Area] {
        &self.areas
    }

    /// A name that nothing has yet, in the warehouse's own area.
    pub fn local_slot(&mut self) -> PathBuf {
        self.slot_in(&self.areas[0].clone())
    }

    pub fn slot_in(&mut self, area: &Area) -> PathBuf {
        self.slots += 1;
        let mut slot = area.directory.join(self.slots.to_string());
        slot.shrink_to_fit();
        slot
    }

    /// An area from which a rename reaches `target`, which belongs to the table at `table`.
    pub fn area_for(&mut self, target: &Path, table: Option<&Path>) -> Result<Area> {
        let beside = disk::nearest(disk::parent(target));
        if target.is_dir() && !target.is_symlink() && !disk::can_rename(target, beside)? {
            return Err(Error::MountPoint(target.to_owned()));
        }
        for area in &self.areas {
            if disk::can_rename(&area.directory, beside)? {
                return Ok(area.clone());
            }
        }
        let outside = table.map(|table| disk::nearest(disk::parent(table)));
        let home = match outside {
            Some(outside)
                if disk::check_writable(outside).is_ok() && disk::can_rename(outside, beside)? =>
            {
                outside
            }
            _ => beside,
        };
        let area = Area {
            directory: home.join(sibling_name(&self.id)),
            trash: home.join(format!(".skep-trash-{}", self.id)),
            kept: home.join(format!("{KEPT_BESIDE}{}", self.id)),
        };
        let pointer = self.local_slot();
        std::os::unix::fs::symlink(&area.directory, &pointer).during("create", &pointer)?;
        disk::make_directories(&area.directory)?;
        self.areas.push(area.clone());
        Ok(area)
    }
}

impl Drop for Staging {
    /// What cannot be removed now is swept by a later command.
    fn drop(&mut self) {
        self.warehouse.remove_staging(&self.id).ok();
    }
}

fn sibling_name(id: &str) -> String {
    format!(".skep-staging-{id}")
}

impl Warehouse {
    pub(crate) fn staging_root(&self) -> PathBuf {
        self.private_directory().join("staging")
    }

    pub(crate) fn kept_root(&self) -> PathBuf {
        self.private_directory().join("kept")
    }

    pub(crate) fn trash_root(&self) -> PathBuf {
        self.private_directory().join("trash")
    }

    /// Whether the transaction is running, or has left work for a later command.
    pub(crate) fn is_at_work(&self, id: &str) -> bool {
        self.staging_root().join(id).exists()
    }

    /// Removes what killed processes staged and never committed. A failure here harms nothing.
    pub(crate) fn sweep_staging(&self) {
        let entries = fs::read_dir(self.staging_root()).into_iter().flatten().flatten();
        let ids: Vec<_> =
            entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        for id in ids {
            let Ok(guard) = self.locks.guard_staging() else { return };
            if let Some(_idle) = lock::try_hold_alone(&self.staging_root().join(&id).join(LOCK)) {
                drop(guard);
                self.remove_staging(&id).ok();
            }
        }
    }

    /// Leaves alone the staging of a commit that is still in the journal, or is not cleaned up.
    pub(crate) fn remove_staging(&self, id: &str) -> Result<()> {
        let (unfinished, unclean) =
            self.store.read(|rows| Ok((rows.unfinished_commits()?, rows.cleanups()?)))?;
        if unfinished.iter().any(|(journalled, _)| journalled == id) {
            return Ok(());
        }
        self.release_remote(id).inspect_err(|cause| {
            self.resources.notice(format!(
                "a write's lock or uploads in S3 are left for a later command to free: {cause}"
            ));
        })?;
        if unclean.iter().any(|(journalled, _)| journalled == id) {
            return Ok(());
        }
        let directory = self.staging_root().join(id);
        for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
            if let Ok(sibling) = fs::read_link(entry.path())
                && sibling.ends_with(sibling_name(id))
            {
                disk::remove_tree(&sibling)?;
            }
        }
        disk::remove_tree(&directory)
    }
}

//! The journal's steps. Each can be run again after a crash at any point.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skep_storage::{Location, Stamp, s3};

use super::inventory::{self, Fate, Inventory};
use super::objects::{NewObject, Objects};
use crate::disk::Access;
use crate::{Error, Result, TableId, Warehouse, disk};

/// A path in the warehouse is relative to it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    MakeDirectory(PathBuf),
    SetAccess(PathBuf, Access),
    Swap(Swap),
    Objects(Objects),
    /// Parks a directory in staging, to take from it the files that are listed in `old`.
    Remove {
        target: PathBuf,
        parked: PathBuf,
        kept: PathBuf,
        old: Inventory,
        trash: Option<PathBuf>,
    },
    /// Takes the listed files from a directory that stays.
    Take {
        directory: PathBuf,
        old: Inventory,
        trash: Option<PathBuf>,
    },
    /// Writes or deletes the load ids of a table in S3.
    Ledger {
        object: Location,
        content: Option<String>,
    },
    /// Returns a stray to its table. Both places are in portable form.
    PutBack {
        from: String,
        to: String,
    },
    /// Deletes, from the trash or from `kept/`, what an undo has brought back.
    Clear(String),
    /// Removes a directory that is left with nothing in it.
    Prune(PathBuf),
    Rename {
        from: PathBuf,
        to: PathBuf,
    },
    SetAside {
        from: PathBuf,
        kept: PathBuf,
    },
    /// Deletes what skep derived from a dropped table.
    Discard(PathBuf),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Swap {
    pub table: TableId,
    pub partition: String,
    pub target: PathBuf,
    /// Holds the new files before the swap, and the old ones after it.
    pub staged: PathBuf,
    pub kept: PathBuf,
    /// Without one, the old files are deleted.
    pub trash: Option<PathBuf>,
    pub old: Inventory,
    pub new: Inventory,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Attempt {
    /// The directories were listed a moment ago, under the same lock.
    First,
    Recovery,
}

impl Warehouse {
    pub(super) fn roll_forward(&self, id: &str, steps: &[Step], attempt: Attempt) -> Result<()> {
        self.forget_copies(id)?;
        if attempt == Attempt::Recovery {
            // One directory in doubt stops the whole recovery before it has moved anything.
            self.swaps(steps).try_for_each(|swap| self.is_due(swap).map(drop))?;
        }
        let objects = steps.iter().filter_map(|step| match step {
            Step::Objects(objects) => Some(objects),
            _ => None,
        });
        let placed = self.change_objects(&objects.collect::<Vec<_>>(), attempt)?;
        let mut touched = BTreeSet::new();
        for step in steps {
            self.perform(step, attempt, &mut touched)?;
        }
        touched.retain(|directory: &PathBuf| directory.exists());
        disk::sync_all(&Vec::from_iter(touched))?;
        let cleaned = self.clean_up(steps);
        self.close_journal(id, steps, &placed, cleaned.is_ok())?;
        self.forget_uploads(id);
        if let Err(cause) = cleaned {
            self.resources.notice(format!(
                "the change is in place, and a later command will put its old files away: {cause}"
            ));
        }
        Ok(())
    }

    fn swaps<'a>(&self, steps: &'a [Step]) -> impl Iterator<Item = &'a Swap> {
        steps.iter().filter_map(|step| match step {
            Step::Swap(swap) => Some(swap),
            _ => None,
        })
    }

    /// Notes the directories whose entries may not be on disk yet, even if an earlier run made them.
    fn perform(
        &self,
        step: &Step,
        attempt: Attempt,
        touched: &mut BTreeSet<PathBuf>,
    ) -> Result<()> {
        let at = |path: &PathBuf| self.root().join(path);
        let mut touch = |path: &Path| disk::note_ancestors(path, touched);
        match step {
            Step::MakeDirectory(target) => {
                disk::make_directories(&at(target))?;
                touch(&at(target));
            }
            Step::Swap(swap) => {
                if attempt == Attempt::First || self.is_due(swap)? {
                    swap_directories(&at(&swap.staged), &at(&swap.target))?;
                }
                touch(&at(&swap.target));
                touch(&at(&swap.staged));
            }
            Step::Remove { target, parked, .. } => {
                if !disk::exists(&at(parked))? && disk::exists(&at(target))? {
                    disk::rename(&at(target), &at(parked))?;
                }
                touch(&at(target));
            }
            Step::Rename { from, to } => {
                if disk::exists(&at(from))? {
                    disk::make_directories(disk::parent(&at(to)))?;
                    disk::rename(&at(from), &at(to))?;
                }
                touch(&at(from));
                touch(&at(to));
            }
            Step::SetAside { from, kept } => {
                if !disk::exists(&at(kept))? && disk::exists(&at(from))? {
                    self.keep(&at(from), &at(kept))?;
                }
                touch(&at(from));
            }
            Step::Take { directory, old, trash } => {
                touched.insert(at(directory));
                self.dispose(&at(directory), old, trash.as_deref(), touched)?;
            }
            Step::SetAccess(directory, access) => disk::set_access(&at(directory), *access)?,
            Step::Prune(directory) => {
                disk::remove_if_empty(&at(directory))?;
                touch(&at(directory));
            }
            Step::Ledger { object, content: Some(json) } => {
                _ = s3::put(object, json.clone().into())?
            }
            Step::Ledger { object, content: None } => {
                s3::delete(&object.parent().unwrap_or(object.clone()), &[object.name()])?
            }
            Step::Objects(_) | Step::Discard(_) | Step::PutBack { .. } | Step::Clear(_) => {}
        }
        Ok(())
    }

    /// An exchange done twice undoes itself, so recovery has to tell whether it was done.
    fn is_due(&self, swap: &Swap) -> Result<bool> {
        let (target, staged) = (self.root().join(&swap.target), self.root().join(&swap.staged));
        let staged_differs = match disk::exists(&staged)? {
            true => inventory::difference(&staged, &swap.new)?,
            false => Some("it has gone".to_owned()),
        };
        let half_swapped = disk::exists(&parked_beside(&staged))? && !disk::exists(&target)?;
        let old_differs =
            if half_swapped { None } else { inventory::difference(&target, &swap.old)? };
        if staged_differs.is_none() && old_differs.is_none() {
            return Ok(true);
        }
        let Some(new_differs) = inventory::difference(&target, &swap.new)? else {
            return Ok(false);
        };
        let (directory, difference) = match (staged_differs, old_differs) {
            (None, Some(difference)) => (target, difference),
            (Some(difference), None) => (staged, difference),
            _ => (target, new_differs),
        };
        Err(Error::CannotRecover { directory: directory.display().to_string(), difference })
    }

    /// Files that stayed have a new ctime now that their old link has gone, and objects have
    /// their stamps only now that they are in place.
    fn close_journal(
        &self,
        id: &str,
        steps: &[Step],
        placed: &[(&NewObject, Stamp)],
        is_clean: bool,
    ) -> Result<()> {
        let has_links = |swap: &&Swap| swap.new.values().any(|file| file.fate == Fate::Linked);
        let mut relisted = Vec::new();
        for swap in self.swaps(steps).filter(has_links) {
            let target = Location::local(self.root().join(&swap.target));
            // Files that keep their old stamps are only read once more.
            relisted.push((swap, target.list().unwrap_or_default()));
        }
        disk::wait_out_tick(
            relisted.iter().flat_map(|(_, entries)| entries).map(|entry| &entry.stamp),
        );
        self.store.write(|rows| {
            for (swap, entries) in &relisted {
                let Some(mut records) = rows.files(swap.table, &swap.partition)? else { continue };
                for entry in entries {
                    if let Some(record) = records.files.get_mut(&entry.name)
                        && swap.new.get(&entry.name).is_some_and(|file| file.fate == Fate::Linked)
                        && entry.stamp == (Stamp { ctime: entry.stamp.ctime, ..record.stamp })
                    {
                        record.stamp = entry.stamp;
                    }
                }
                rows.put_files(swap.table, &swap.partition, &records)?;
            }
            for objects in
                placed.chunk_by(|(a, _), (b, _)| (a.table, &a.partition) == (b.table, &b.partition))
            {
                let NewObject { table, partition, .. } = objects[0].0;
                let Some(mut records) = rows.files(*table, partition)? else { continue };
                for (new, stamp) in objects {
                    records
                        .files
                        .entry(new.name.clone())
                        .and_modify(|record| record.stamp = *stamp);
                }
                rows.put_files(*table, partition, &records)?;
            }
            if !is_clean {
                rows.defer_cleanup(id)?;
            }
            rows.delete_journal(id)
        })
    }
}

fn swap_directories(staged: &Path, target: &Path) -> Result<()> {
    if disk::exists(target)? {
        if disk::exchange(staged, target)? {
            return Ok(());
        }
        disk::rename(target, &parked_beside(staged))?;
    }
    disk::make_directories(disk::parent(target))?;
    disk::rename_to_new(staged, target)
}

/// Where the old directory goes on a file system that cannot exchange two.
pub(super) fn parked_beside(staged: &Path) -> PathBuf {
    staged.with_extension("old")
}

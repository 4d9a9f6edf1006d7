//! Puts away what a commit has displaced. The table is whole by then, so a failure blocks nothing.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use skep_storage::{Location, s3};

use super::inventory::{self, Fate, Inventory};
use super::step::{Step, Swap, parked_beside};
use crate::error::During;
use crate::store::from_portable;
use crate::{Result, Warehouse, disk};

impl Warehouse {
    /// Goes on past a failure, and gives the first.
    pub(super) fn clean_up(&self, steps: &[Step]) -> Result<()> {
        let mut touched = BTreeSet::new();
        let mut outcome = Ok(());
        for step in steps {
            // What is to be put back may lie in what is to be cleared.
            if outcome.is_ok() || !matches!(step, Step::Clear(_)) {
                outcome = outcome.and(self.clean_up_after(step, &mut touched));
            }
        }
        touched.retain(|directory: &PathBuf| directory.exists());
        outcome.and(disk::sync_all(&Vec::from_iter(touched)))
    }

    fn clean_up_after(&self, step: &Step, touched: &mut BTreeSet<PathBuf>) -> Result<()> {
        let at = |path: &PathBuf| self.root().join(path);
        let place = |portable: &String| from_portable(&self.location(), portable);
        match step {
            Step::Swap(Swap { staged, kept, old, trash, .. }) => {
                self.empty(&at(staged), old, trash.as_deref(), &at(kept), touched)?;
                self.empty(&parked_beside(&at(staged)), old, trash.as_deref(), &at(kept), touched)
            }
            Step::Remove { parked, kept, old, trash, .. } => {
                self.empty(&at(parked), old, trash.as_deref(), &at(kept), touched)
            }
            Step::PutBack { from, to } => self.put_back(&place(from)?, &place(to)?, touched),
            Step::Clear(portable) => self.discard(&place(portable)?),
            Step::Discard(directory) => disk::remove_tree(&at(directory)),
            _ => Ok(()),
        }
    }

    /// The directory itself stays while the journal does, to show that its step is done.
    fn empty(
        &self,
        directory: &Path,
        old: &Inventory,
        trash: Option<&Path>,
        kept: &Path,
        touched: &mut BTreeSet<PathBuf>,
    ) -> Result<()> {
        if !disk::exists(directory)? {
            return Ok(());
        }
        self.dispose(directory, old, trash, touched)?;
        // Only the journals of format 1 list files further down.
        if old.keys().any(|path| path.contains('/')) {
            inventory::remove_empty_directories(directory)?;
        }
        for entry in std::fs::read_dir(directory).during("list", directory)? {
            let name = entry.during("list", directory)?.file_name();
            self.keep(&directory.join(&name), &kept.join(&name))?;
        }
        Ok(())
    }

    /// Takes the listed files that are unchanged out of the directory, to the trash if there is one.
    pub(super) fn dispose(
        &self,
        directory: &Path,
        old: &Inventory,
        trash: Option<&Path>,
        touched: &mut BTreeSet<PathBuf>,
    ) -> Result<()> {
        let mut doomed = Vec::new();
        let trash = trash.map(|trash| self.root().join(trash));
        for (name, expected) in old.iter().filter(|(_, file)| file.fate != Fate::SetAside) {
            let path = directory.join(name);
            let trash = trash.as_ref().filter(|_| expected.fate == Fate::Replaced);
            match trash {
                _ if !expected.is_at(&path)? => {}
                None => doomed.push(path),
                Some(trash) => {
                    if !touched.contains(trash) {
                        self.make_private_directories(trash)?;
                    }
                    disk::rename(&path, &trash.join(name))?;
                }
            }
            if let Some(trash) = trash.filter(|trash| !touched.contains(*trash) && trash.exists()) {
                disk::note_ancestors(&trash.join(name), touched);
            }
        }
        disk::remove_files(&doomed)
    }

    pub(super) fn keep(&self, from: &Path, to: &Path) -> Result<()> {
        self.make_private_directories(disk::parent(to))?;
        disk::rename(from, to)?;
        self.resources.notice(format!("moved aside rather than deleted: {}", to.display()));
        let mut made = BTreeSet::new();
        disk::note_ancestors(to, &mut made);
        disk::sync_all(&Vec::from_iter(made))
    }

    /// The directories that guarded these files do not come along, so only their remover may enter.
    pub(crate) fn make_private_directories(&self, path: &Path) -> Result<()> {
        for shared in [self.trash_root(), self.kept_root()] {
            if path.starts_with(&shared) && !shared.exists() {
                disk::make_directories(&shared)?;
            }
        }
        disk::make_private_directories(path)
    }

    /// A stray whose old place is taken, or which was cleared, is left as it is.
    fn put_back(
        &self,
        from: &Location,
        to: &Location,
        touched: &mut BTreeSet<PathBuf>,
    ) -> Result<()> {
        if let (Some(from), Some(path)) = (from.local_path(), to.local_path()) {
            if disk::exists(from)? && !disk::exists(path)? {
                disk::make_directories(disk::parent(path))?;
                disk::rename(from, path)?;
                disk::note_ancestors(path, touched);
            }
        } else if let (Some(stamp), None) = (s3::find(from)?, s3::find(to)?) {
            s3::copy(from, &stamp, to, &self.resources.uninterrupted())?;
            s3::delete(&from.parent().unwrap_or(from.clone()), &[from.name()])?;
        }
        Ok(())
    }
}

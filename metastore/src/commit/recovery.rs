//! Finishes, or gives up, the commits of processes that died.

use skep_layout::TableName;
use skep_storage::{Sent, s3};

use super::inventory;
use super::objects::Objects;
use super::step::{Attempt, Step, parked_beside};
use crate::{Result, Warehouse, disk};

impl Warehouse {
    /// Whoever holds a table's lock knows that this commit's process has let go of it.
    pub(crate) fn unfinished_commit_to(
        &self,
        tables: &[TableName],
    ) -> Result<Option<(String, Vec<TableName>)>> {
        let unfinished = self.store.read(|rows| rows.unfinished_commits())?;
        Ok(unfinished
            .into_iter()
            .find(|(_, locked)| locked.iter().any(|name| tables.contains(name))))
    }

    pub(crate) fn recover(&self, id: &str, tables: &[TableName]) -> Result<()> {
        let _alone = self.locks.exclude_readers(tables)?;
        self.finish(id, tables)
    }

    /// A commit that cannot be finished is an error only for commands that use its tables.
    pub(crate) fn recover_idle_tables(&self) -> Result<()> {
        for (id, tables) in self.store.read(|rows| rows.unfinished_commits())? {
            if let Some(_alone) = self.locks.try_exclude_readers(&tables) {
                self.finish(&id, &tables).ok();
            }
        }
        for (id, tables) in self.store.read(|rows| rows.cleanups()).unwrap_or_default() {
            if let Some(_alone) = self.locks.try_exclude_readers(&tables) {
                self.retry_cleanup(&id).ok();
            }
        }
        Ok(())
    }

    /// For whoever needs a commit's old files where the history says that they are.
    pub(crate) fn finish_cleanup(&self, id: &str) -> Result<()> {
        if !self.is_at_work(id) {
            return Ok(());
        }
        let cleanups = self.store.read(|rows| rows.cleanups())?;
        let Some((_, tables)) = cleanups.iter().find(|(own, _)| own == id) else { return Ok(()) };
        let _alone = self.locks.exclude_readers(tables)?;
        self.retry_cleanup(id)
    }

    /// It needs the tables alone, as unlinking an old name changes the stamp of a live file.
    fn retry_cleanup(&self, id: &str) -> Result<()> {
        let Some(steps) = self.store.read(|rows| rows.cleanup(id))? else { return Ok(()) };
        self.clean_up(&steps)?;
        self.store.write(|rows| rows.delete_cleanup(id))?;
        self.remove_staging(id)
    }

    fn finish(&self, id: &str, tables: &[TableName]) -> Result<()> {
        let Some(steps) = self.store.read(|rows| rows.journal(id))? else { return Ok(()) };
        self.roll_forward(id, &steps, Attempt::Recovery)?;
        let names: Vec<_> = tables.iter().map(TableName::to_string).collect();
        self.resources.notice(format!("finished an interrupted commit to {}", names.join(", ")));
        self.remove_staging(id)
    }

    /// Gives up an interrupted commit that cannot be finished. Directories stay as they are, and
    /// whatever is in staging is kept. False if there is no such commit.
    pub fn abandon_commit(&self, name: &TableName) -> Result<bool> {
        let names = self.lock_names(std::slice::from_ref(name))?;
        let Some((id, tables)) = self.unfinished_commit_to(&names)? else { return Ok(false) };
        let _alone = self.locks.exclude_readers(&tables)?;
        let Err(cause) = self.finish(&id, &tables) else { return Ok(false) };
        let Some(steps) = self.store.read(|rows| rows.journal(&id))? else { return Err(cause) };
        self.resources.notice(format!("giving up an interrupted commit to {name}"));
        for step in &steps {
            let (staged, kept) = match step {
                Step::Swap(swap) => (&swap.staged, &swap.kept),
                Step::Remove { parked, kept, .. } => (parked, kept),
                Step::Objects(Objects { new, .. }) if !new.is_empty() => {
                    let kept = self
                        .kept_root()
                        .join(&id)
                        .join(&name.database)
                        .join(&name.table)
                        .join(&new[0].partition)
                        .join("staged");
                    let local = new.iter().find_map(|new| new.staged.local_path());
                    if let Some(staged) = local.map(|file| self.root().join(disk::parent(file)))
                        && disk::exists(&staged)?
                    {
                        self.keep(&staged, &kept)?;
                    }
                    // A cluster's staging is about to be swept.
                    for new in new.iter().filter(|new| new.staged.is_remote()) {
                        if let Some(stamp) = s3::find(&new.staged)? {
                            self.make_private_directories(&kept)?;
                            Sent { location: new.staged.clone(), stamp }
                                .bring_to(&kept.join(&new.name))?;
                        }
                    }
                    continue;
                }
                _ => continue,
            };
            let (staged, kept) = (self.root().join(staged), self.root().join(kept));
            for (directory, name) in [(parked_beside(&staged), "parked"), (staged, "staged")] {
                if !inventory::children(&directory)?.is_empty() {
                    self.keep(&directory, &kept.join(name))?;
                }
            }
        }
        self.store.write(|rows| {
            rows.entries_of(&id)?
                .iter()
                .try_for_each(|entry| rows.forget_image(entry.id).map(drop))?;
            rows.delete_journal(&id)
        })?;
        self.remove_staging(&id).map(|()| true)
    }
}

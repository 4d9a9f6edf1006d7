//! Commits a change: sync, lock, list again, journal, swap, clean up.

mod cleanup;
mod definition;
pub(crate) mod inventory;
mod objects;
mod plan;
mod record;
mod recovery;
mod step;

use std::collections::HashMap;

use plan::Plan;
use skep_layout::TableName;
use step::Attempt;
pub(crate) use step::Step;

use crate::ownership::Ownership;
use crate::{Action, Change, Commit, Error, Result, TableChange, TableKind, Transaction};

impl Transaction {
    /// Gives the history's new entries. After an error nothing has changed, unless it is
    /// [`Error::Unfinished`].
    pub fn commit(mut self, mut change: Change) -> Result<Vec<Commit>> {
        let _span = tracing::info_span!("commit").entered();
        self.add_index_tables(&mut change)?;
        self.take_missing_turns(&change)?;
        let commits = self.put_in_place(&change)?;
        let warehouse = self.warehouse.clone();
        drop(self);
        warehouse.clear_expired(&change);
        Ok(commits)
    }

    /// For a dry run: refuses writes that would move what is not theirs, as a commit would.
    pub fn rehearse(&self, change: &Change) -> Result<()> {
        let mut ownership = Ownership::new(&self.warehouse, change);
        change.tables.iter().try_for_each(|table| ownership.permit_writes(table))
    }

    fn put_in_place(&self, change: &Change) -> Result<Vec<Commit>> {
        let warehouse = &self.warehouse;
        let mut staging = self.staging();
        let id = staging.id.clone();

        let mut plan = Plan::new(warehouse, &mut staging, change)?;
        plan.sync_staged_files()?;
        plan.upload_staged_files()?;
        plan.copy_replaced_objects()?;
        let _alone = warehouse.locks.exclude_readers(&self.tables)?;
        let mut edits =
            change.tables.iter().map(|table| plan.add(table)).collect::<Result<Vec<_>>>()?;
        let steps = plan.finish()?;
        warehouse.resources.check_cancelled()?;

        let mut commits = Vec::new();
        let journalled = warehouse.store.write(|rows| {
            for (table, edits) in change.tables.iter().zip(&mut edits) {
                commits.extend(record::add_entry(warehouse, rows, &id, change, table, edits)?);
            }
            definition::apply(warehouse, rows, change, &edits)?;
            if steps.is_empty() { Ok(()) } else { rows.insert_journal(&id, &self.tables, &steps) }
        });
        if steps.is_empty() {
            return journalled.map(|()| commits);
        }
        // SQLite can fail after its commit has taken effect, so the journal has the last word.
        if journalled.is_err() && warehouse.store.read(|rows| rows.journal::<Step>(&id))?.is_none()
        {
            return journalled.map(|()| commits);
        }
        let placed = warehouse.roll_forward(&id, &steps, Attempt::First);
        placed.map_err(|cause| Error::Unfinished(Box::new(cause)))?;
        for (table, edits) in change.tables.iter().zip(edits) {
            if let Some(place) = edits.leftovers.filter(|_| table.table.owns_files()) {
                let notice =
                    format!("files that skep did not write stay where they are, as in {place}");
                warehouse.resources.notice(notice);
            }
        }
        Ok(commits)
    }

    /// Index tables are dropped with their table, and follow its renaming.
    fn add_index_tables(&self, change: &mut Change) -> Result<()> {
        let is_affected = |base: &&TableChange| {
            base.action == Action::Drop || base.table.name != base.before.table.name
        };
        let affected: HashMap<TableName, Option<TableName>> =
            (change.tables.iter().filter(is_affected))
                .map(|base| {
                    (
                        base.before.table.name.clone(),
                        (base.action != Action::Drop).then(|| base.table.name.clone()),
                    )
                })
                .collect();
        if affected.is_empty() {
            return Ok(());
        }
        for index in self.warehouse.dependents(&affected.keys().cloned().collect::<Vec<_>>())? {
            let TableKind::Index { of } = &index.kind else { continue };
            let Some(new_name) = affected.get(of) else { continue };
            let position = change.tables.iter().position(|known| known.table.id == index.id);
            let position = position.unwrap_or_else(|| {
                change.tables.push(TableChange::alter(index));
                change.tables.len() - 1
            });
            match new_name.clone() {
                Some(of) => change.tables[position].table.kind = TableKind::Index { of },
                None => change.tables[position].action = Action::Drop,
            }
        }
        Ok(())
    }

    /// Listing again makes it safe to take a turn as late as this.
    fn take_missing_turns(&mut self, change: &Change) -> Result<()> {
        let tables = change.tables.iter().flat_map(|table| [&table.before.table, &table.table]);
        for name in tables.map(|table| table.lock_name()) {
            if let Err(position) = self.tables.binary_search(name) {
                self.warehouse.locks.take_another_turn(&mut self.turns, name)?;
                self.tables.insert(position, name.clone());
                drop(self.warehouse.read_lock(std::slice::from_ref(name))?);
            }
        }
        Ok(())
    }
}

//! Commits a change: sync, lock, list again, journal, swap, clean up.

mod definition;
mod inventory;
mod objects;
mod plan;
mod recovery;
mod step;

use plan::Plan;
use skep_layout::TableName;
use step::Run;
pub(crate) use step::Step;

use crate::{Action, Change, Error, Result, TableChange, TableKind, Transaction};

impl Transaction {
    /// After an error nothing has changed, unless it is [`Error::Unfinished`].
    pub fn commit(mut self, mut change: Change) -> Result<()> {
        let warehouse = self.warehouse.clone();
        self.add_index_tables(&mut change)?;
        self.take_missing_turns(&change)?;
        let mut staging = self.staging();
        let id = staging.id.clone();

        let mut plan = Plan::new(&warehouse, &mut staging);
        plan.sync_staged_files(&change)?;
        plan.upload_staged_files(&change)?;
        let _alone = warehouse.locks.exclude_readers(&self.tables)?;
        let edits =
            change.tables.iter().map(|table| plan.add(table)).collect::<Result<Vec<_>>>()?;
        let steps = plan.finish(&change)?;
        warehouse.resources.check_cancelled()?;

        let journalled = warehouse.store.write(|rows| {
            definition::apply(&warehouse, rows, &change, &edits)?;
            if steps.is_empty() { Ok(()) } else { rows.insert_journal(&id, &self.tables, &steps) }
        });
        if steps.is_empty() {
            return journalled;
        }
        // SQLite can fail after its commit has taken effect, so the journal has the last word.
        if journalled.is_err() && warehouse.store.read(|rows| rows.journal(&id))?.is_none() {
            return journalled;
        }
        warehouse
            .roll_forward(&id, &steps, Run::First)
            .map_err(|cause| Error::Unfinished(Box::new(cause)))
    }

    /// Index tables are dropped with their table, and follow its renaming.
    fn add_index_tables(&self, change: &mut Change) -> Result<()> {
        let is_affected = |base: &&TableChange| {
            base.action == Action::Drop || base.table.name != base.before.table.name
        };
        let affected: Vec<(TableName, Option<TableName>)> =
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
        for index in self.warehouse.tables(None)? {
            let TableKind::Index { of } = &index.kind else { continue };
            let Some((_, new_name)) = affected.iter().find(|(name, _)| name == of) else {
                continue;
            };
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
                self.turns.push(self.warehouse.locks.take_turn(name)?);
                self.tables.insert(position, name.clone());
                drop(self.warehouse.read_lock(std::slice::from_ref(name))?);
            }
        }
        Ok(())
    }
}

//! Plans which load ids a table gains and loses, so that they follow its rows.

use std::collections::BTreeSet;

use super::{Edits, Plan};
use crate::commit::Step;
use crate::loads::{ANYWHERE, Ledger, ledger_object};
use crate::{Action, Operation, Result, TableChange};

impl Plan<'_> {
    /// Needs the table's lock in S3, under which its ledger is read and written.
    pub(super) fn update_loads(&mut self, change: &TableChange, edits: &mut Edits) -> Result<()> {
        let table = &change.table;
        let (object, load) = (ledger_object(table), self.change.load.as_ref());
        // An external table's ledger in S3 stays with its rows.
        let drops_all = change.action == Action::Drop && (table.owns_files() || object.is_none());
        let filled = edits.image.partitions.iter().filter(|(_, image)| image.content.is_some());
        let mut scope: BTreeSet<String> = filled.map(|(name, _)| name.clone()).collect();
        let restoration = change.restoration.as_ref();
        scope.extend(restoration.into_iter().flat_map(|it| it.load_scope.iter().cloned()));
        if table.is_index() || (scope.is_empty() && load.is_none() && !drops_all) {
            return Ok(());
        }

        let stored = self.warehouse.ledger(table)?;
        let mut ledger = match restoration {
            _ if drops_all => Ledger::default(),
            Some(restoration) => {
                let mut ledger = stored.within(|name| !restoration.load_scope.contains(name));
                ledger.merge(&restoration.loads);
                ledger
            }
            // What an earlier table left here has no rows, or this one could not be made.
            None if change.action == Action::Create => Ledger::default(),
            None => {
                let emptied = emptied(change, edits);
                stored.within(|name| !emptied.contains(name))
            }
        };
        if let Some(load) = load {
            ledger.land(
                table,
                load,
                change.writes.iter().map(|write| write.name.clone()).collect(),
            )?;
        }

        let unplaced = |ledger: &Ledger| ledger.within(|name| name == ANYWHERE);
        scope.extend((unplaced(&stored) != unplaced(&ledger)).then(|| ANYWHERE.to_owned()));
        if drops_all {
            scope.extend(stored.0.values().flat_map(|load| load.partitions.iter().cloned()));
        }
        edits.image.loads = stored.within(|name| scope.contains(name));
        edits.image.load_scope = scope;
        match object {
            _ if ledger == stored => {}
            Some(object) => {
                self.lock(&table.location)?;
                let content = (!ledger.0.is_empty()).then(|| serde_json::to_string(&ledger));
                self.steps.push(Step::Ledger { object, content: content.transpose()? });
                edits.loads = Some(Ledger::default());
            }
            None => edits.loads = Some(ledger),
        }
        Ok(())
    }
}

/// The partitions whose loads are forgotten. An overwrite forgets none: a late retry of the load
/// that it corrected must not come back.
fn emptied(change: &TableChange, edits: &Edits) -> BTreeSet<String> {
    let is_emptied = |name: &&String| {
        let Some(image) = edits.image.partitions.get(*name) else { return false };
        let is_dropped = image
            .content
            .as_ref()
            .is_some_and(|content| content.stayed.is_none() && content.existed);
        is_dropped || image.declaration.dropped || change.operation == Some(Operation::Truncate)
    };
    let written = change.writes.iter().map(|write| &write.name);
    let mut emptied: BTreeSet<_> =
        written.chain(&change.drop_partitions).filter(is_emptied).cloned().collect();
    let before = &change.before;
    if !emptied.is_empty()
        && before.is_complete()
        && before.partitions.iter().all(|old| emptied.contains(&old.name))
    {
        emptied.insert(ANYWHERE.to_owned());
    }
    emptied
}

//! `skep history`, `skep undo` and `skep gc`, and the line that tells what a statement took away.

mod undo;

use skep_hiveql::parse_name;
use skep_layout::{DEFAULT_DATABASE, TableName};
pub use skep_metastore::{Commit, Operation, Pile, RowCount, RowDelta};
use skep_validator::counted;

pub use self::undo::{UndoOptions, UndoReport};
use crate::{Result, Session};

impl Session {
    /// The commits to one table, or to all, newest first. Those of a dropped table count too.
    pub fn history(&self, table: Option<&str>) -> Result<Vec<Commit>> {
        Ok(self.warehouse().history(self.optional_name(table)?.as_ref())?)
    }

    /// Lists what lies in the trash and in `kept/`. It clears the trash that has expired or, with
    /// `all`, everything, down to the traces of removed rows in statistics and key summaries.
    pub fn gc(&self, table: Option<&str>, all: bool) -> Result<Vec<Pile>> {
        let (warehouse, name) = (self.warehouse(), self.optional_name(table)?);
        let piles = warehouse.collect_garbage(name.as_ref(), all)?;
        if all {
            for table in warehouse.tables_that_lost_rows(name.as_ref())? {
                let _guard = warehouse.read_lock(std::slice::from_ref(&table.name))?;
                let snapshot = warehouse.snapshot(&table.name)?;
                warehouse.forget_stale_facts(&snapshot)?;
                skep_validator::keys::purge_summaries(&snapshot, self.resources())?;
            }
            warehouse.vacuum()?;
        }
        Ok(piles)
    }

    /// The command line that takes a commit back, while one can.
    pub fn undo_command(&self, commit: &Commit) -> Option<String> {
        let TableName { database, table } = &commit.table;
        let name =
            if database == DEFAULT_DATABASE { table.clone() } else { commit.table.to_string() };
        let command = format!("skep undo {name} --commit {}{}", commit.id, self.command_flags());
        commit.undoable.then_some(command)
    }

    /// How a closing line ends, after it has told what a commit removed.
    pub fn way_back(&self, commit: &Commit) -> String {
        match self.undo_command(commit) {
            Some(command) => format!("to take that back: {command}"),
            None => "nothing was kept in the trash".to_owned(),
        }
    }

    fn optional_name(&self, table: Option<&str>) -> Result<Option<TableName>> {
        Ok(table.map(parse_name).transpose()?.map(|name| self.resolve(&name)))
    }
}

/// `900 rows`, or `900 rows and 1 unreadable file`.
pub fn rows_in_words(RowCount { rows, uncounted_files }: RowCount) -> String {
    match uncounted_files {
        0 => counted(rows, "row"),
        files => format!("{} and {}", counted(rows, "row"), counted(files, "uncounted file")),
    }
}

/// `None` for a commit that takes nothing away.
pub(crate) fn closing_line(session: &Session, commit: &Commit) -> Option<String> {
    let (table, removed) = (&commit.table, rows_in_words(commit.rows.removed));
    let done = match commit.operation {
        Operation::Overwrite if commit.rows.removed != RowCount::default() => {
            format!("overwrote {table} with {}", rows_in_words(commit.rows.added))
        }
        Operation::Truncate => format!("truncated {table}"),
        Operation::DropPartition => format!("dropped partitions of {table}"),
        Operation::Drop => format!("dropped {table}"),
        _ => return None,
    };
    Some(format!("{done}: {removed} removed; {}", session.way_back(commit)))
}

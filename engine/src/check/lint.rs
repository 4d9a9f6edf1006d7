//! `skep lint`: what definitions alone show.

use skep_storage::Location;

use super::CheckedTable;
use super::definitions::{Declared, Definitions};

/// `earlier` are the definitions under which the stored files were written. A table that has another
/// location now is taken to start anew.
pub fn lint(definitions: &Definitions, earlier: Option<&Definitions>) -> Vec<CheckedTable> {
    let unplaced = |table: &Declared| table.at(Location::local(&table.statements[0].file));
    let all: Vec<_> = definitions.tables.iter().map(unplaced).collect();
    let mut checked = Vec::new();
    for (declared, table) in definitions.tables.iter().zip(&all) {
        let is_same =
            |old: &&Declared| {
                old.name == declared.name
                    && old.location.as_ref().zip(declared.location.as_ref()).is_none_or(
                        |(old, new)| old.trim_end_matches('/') == new.trim_end_matches('/'),
                    )
            };
        let old = earlier.and_then(|earlier| earlier.tables.iter().find(is_same)).map(unplaced);
        checked.push(CheckedTable {
            findings: skep_validator::lint(table, &all, old.as_ref()),
            ..CheckedTable::unread(table.name.clone(), table.location.clone())
        });
    }
    definitions.point_at_lines(&mut checked);
    checked.extend(definitions.failures());
    checked
}

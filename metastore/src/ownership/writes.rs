//! Holds the writes of a change against the rule, before any of its work is done.

use std::collections::HashSet;

use skep_layout::partition::split_directory_name;
use skep_storage::Location;

use super::{Intent, Ownership};
use crate::{Error, Problem, Result, RowCount, TableChange};

impl Ownership<'_> {
    pub fn permit_writes(&mut self, change: &TableChange) -> Result<()> {
        let (before, table) = (&change.before, &change.before.table);
        let drops_files = table.owns_files() && !change.drop_partitions.is_empty();
        if change.writes.is_empty() && change.set_aside.is_empty() && !drops_files {
            return Ok(());
        }
        if let Some((path, format)) = before.other_format() {
            return Err(Error::OtherFormat {
                location: table.location.join(path).to_string(),
                format,
            });
        }
        let swapped: HashSet<&Location> = change.writes.iter().map(|write| &write.target).collect();
        let is_swapped =
            |place: &Location| place.parent().is_some_and(|above| swapped.contains(&above));
        let set_aside: HashSet<&Location> = change.set_aside.iter().collect();
        for problem in &before.problems {
            let Problem::StrayDirectory { path, location } = problem else { continue };
            if !is_swapped(location) && !set_aside.contains(location) {
                continue;
            }
            if let Some((column, _)) = split_directory_name(location.name()) {
                let (table, path) = (table.name.clone(), path.clone());
                return Err(Error::UndeclaredPartition { table, path, column });
            }
            if location.is_remote() {
                self.permit(table, location, Intent::SetAside { is_directory: true })?;
            }
        }
        for write in &change.writes {
            let leaving =
                before.partition(&write.values).map(|old| write.leaving(old)).unwrap_or_default();
            let nested = leaving
                .iter()
                .filter(|_| write.target.is_remote())
                .filter_map(|file| file.name.split_once('/'));
            for directory in nested.map(|(directory, _)| directory).collect::<HashSet<_>>() {
                self.permit(
                    table,
                    &write.target.join(directory),
                    Intent::SetAside { is_directory: true },
                )?;
            }
            let loses_rows = !leaving.is_empty()
                && change.rows.is_none_or(|rows| rows.removed != RowCount::default());
            let (partition, staying) = (write.name.as_str(), write.keep.as_slice());
            let intent = Intent::Replace { partition, leaving: &leaving, staying, loses_rows };
            self.permit(table, &write.target, intent)?;
        }
        for stray in change.set_aside.iter().filter(|stray| !is_swapped(stray)) {
            let is_directory = match stray.local_path() {
                Some(path) => path.is_dir(),
                None => before.has_stray_directory(stray),
            };
            self.permit(table, stray, Intent::SetAside { is_directory })?;
        }
        Ok(())
    }
}

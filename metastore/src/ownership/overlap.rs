//! Keeps a managed table's directory apart from every other table's.

use std::collections::{HashMap, HashSet};
use std::fs;

use skep_storage::Location;

use super::real;
use crate::store::{Rows, from_portable};
use crate::{Error, Result, Table, TableId, Warehouse};

impl Warehouse {
    /// A managed table has a directory to itself, so that all it writes there is its own.
    pub(crate) fn check_overlap(
        &self,
        table: &Table,
        rows: &Rows,
        counts: impl Fn(&Table) -> bool,
    ) -> Result<()> {
        if !table.owns_files() {
            return Ok(());
        }
        let own = real(&table.location);
        let refuse = |other| Err(Error::Overlap { location: table.location.to_string(), other });
        let overlaps =
            |other: &Location| own.relative_to(other).or(other.relative_to(&own)).is_some();
        if overlaps(&Location::local(self.private_directory())) {
            return refuse(format!("skep's own files in {}", self.private_directory().display()));
        }
        // Most tables lie side by side. One look at their parent shows which of them could be in the way.
        let (root, locations, mut parents) = (self.location(), rows.locations()?, HashMap::new());
        for (id, stored) in &locations {
            let (parent, name) = stored.rsplit_once('/').unwrap_or(("", stored));
            if !parents.contains_key(parent) {
                parents.insert(parent, suspects_beside(&from_portable(&root, stored)?, &own));
            }
            let is_suspect = ["", ".", ".."].contains(&name)
                || parents[parent].as_ref().is_none_or(|names| names.contains(name));
            if is_suspect
                && overlaps(&real(&from_portable(&root, stored)?))
                && let Some(other) = rows
                    .table_by_id(TableId(*id))?
                    .filter(|other| other.id != table.id && !other.is_view() && counts(other))
            {
                return refuse(format!("table {} at {}", other.name, other.location));
            }
        }
        Ok(())
    }
}

/// The names in the directory above `sibling` that may overlap `own`, which is real; `None` if all may.
fn suspects_beside(sibling: &Location, own: &Location) -> Option<HashSet<String>> {
    let parent = real(&sibling.parent().filter(|_| !sibling.name().is_empty())?);
    if parent.relative_to(own).is_some() {
        return None;
    }
    let towards_own = own.relative_to(&parent).and_then(|below| below.split('/').next());
    let mut names: HashSet<_> = towards_own.map(str::to_owned).into_iter().collect();
    for entry in fs::read_dir(parent.local_path()?).ok()? {
        let entry = entry.ok()?;
        if entry.file_type().ok()?.is_symlink() {
            names.insert(entry.file_name().into_string().ok()?);
        }
    }
    Some(names)
}

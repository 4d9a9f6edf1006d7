//! Keeps a managed table's directory apart from every other table's.

use skep_storage::Location;

use super::real;
use crate::store::Rows;
use crate::{Error, Result, Table, Warehouse};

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
        for id in rows.places()?.tables_near(&own).into_iter().filter(|id| *id != table.id) {
            if let Some(other) = rows.table_by_id(id)?
                && !other.is_view()
                && counts(&other)
                && overlaps(&real(&other.location))
            {
                return refuse(format!("table {} at {}", other.name, other.location));
            }
        }
        Ok(())
    }
}

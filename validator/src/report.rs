use std::collections::{HashMap, HashSet};

use skep_layout::TableName;
use skep_metastore::Proofs;
use skep_storage::Location;

use crate::Finding;
use crate::trouble::Trouble;

/// What the check of one table found, proved and read.
#[derive(Debug, Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    pub proofs: Proofs,
    /// Why files could not be looked at, such as a read that the system refused.
    pub failures: Vec<String>,
    /// The data files that were opened, with the rows read from each.
    pub opened: HashMap<Location, u64>,
    given_up: HashSet<Location>,
    omits_opened: bool,
}

impl Report {
    /// For a caller that asks only what could not be read.
    pub(crate) fn of_troubles() -> Self {
        Self { omits_opened: true, ..Self::default() }
    }

    pub(crate) fn note_rows(&mut self, location: &Location, rows: u64) {
        if self.omits_opened {
            return;
        }
        let most = self.opened.entry(location.clone()).or_default();
        *most = rows.max(*most);
    }

    /// Reports a file that cannot be read, once however many rules need it.
    pub(crate) fn give_up(
        &mut self,
        table: &TableName,
        partition: &str,
        path: &str,
        location: &Location,
        trouble: &Trouble,
    ) {
        if self.given_up.insert(location.clone()) {
            match trouble.finding(table) {
                Ok(finding) => self.findings.push(finding.in_partition(partition).in_file(path)),
                Err(failure) => self.failures.push(failure.to_owned()),
            }
        }
    }

    pub(crate) fn has_read_all(&self) -> bool {
        self.given_up.is_empty()
    }

    pub(crate) fn gave_up_on(&self, location: &Location) -> bool {
        self.given_up.contains(location)
    }
}

//! Which files an index describes, and whether they are still the same files.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use skep_layout::IndexSpec;
use skep_metastore::{Digest, Fact, ListedFile, Partition, Snapshot, Subject};
use skep_storage::format::{FileReader, Scan};
use skep_table::{TableReader, admit};

use crate::{IndexLayout, Result};

/// Of the entries and of [`Record`]. A partition built under another version counts as not built.
pub(crate) const FORMAT_VERSION: u32 = 1;

/// The list items that one batch of entries may hold.
const ITEMS_PER_BATCH: u64 = 1 << 22;

/// What the metastore keeps on one partition of an index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub version: u32,
    /// The digest of the index table's partition.
    pub stored: Digest,
    pub contents: Contents,
    /// The name, identity and row count of each file that was indexed, in name order.
    pub files: Vec<(String, Digest, u64)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Contents {
    pub entries: u64,
    /// The most items in one entry's list.
    pub longest: u64,
    /// The aggregated columns that may hold a NULL.
    pub nullable: BTreeSet<String>,
    /// A sum did not fit its type: an integer has wrapped, and a decimal may be NULL.
    pub overflowed: bool,
}

/// One index of a table, at one moment.
pub struct Index<'a> {
    pub base: &'a Snapshot,
    /// The index table, with at least the partitions of `base`.
    pub stored: &'a Snapshot,
    pub layout: IndexLayout,
}

/// Why the entries of a partition cannot be trusted at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    Lost,
    Changed,
    /// A check found entries that the data does not bear out.
    Wrong,
}

/// One partition of the table, set against its entries.
pub struct Coverage<'a> {
    pub partition: &'a Partition,
    /// For each of the partition's files, its row count if it is as it was when it was indexed.
    pub(crate) unchanged: Vec<Option<u64>>,
    /// The paths of files that have entries, and have since changed or gone.
    pub outdated: Vec<String>,
    pub damage: Option<Damage>,
    /// The file of entries.
    pub file: Option<&'a ListedFile>,
    pub(crate) record: Option<Record>,
}

/// How much of its table an index serves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Freshness {
    pub files: usize,
    pub covered: usize,
    pub stale_partitions: usize,
    pub is_built: bool,
}

impl<'a> Index<'a> {
    pub fn new(base: &'a Snapshot, index: &IndexSpec, stored: &'a Snapshot) -> Result<Self> {
        Ok(Self { base, stored, layout: IndexLayout::new(&base.table.spec, index)? })
    }

    pub fn name(&self) -> &str {
        &self.layout.index.name
    }

    pub fn is_built(&self) -> bool {
        crate::is_built(&self.stored.table.spec)
    }

    pub fn coverage(&self, partition: &'a Partition) -> Coverage<'a> {
        let fact = self.base.fact(&self.subject(), Some(&partition.name));
        let record = fact.and_then(|fact| fact.payload::<Record>().ok());
        let record = record.filter(|record| record.version == FORMAT_VERSION);
        let stored = self.stored.partition(&partition.values).filter(|own| !own.files.is_empty());
        let damage = record.as_ref().and_then(|record| match stored {
            None => Some(Damage::Lost),
            Some(_) if fact.is_some_and(|fact| !fact.holds) => Some(Damage::Wrong),
            Some(stored) => (stored.digest() != record.stored).then_some(Damage::Changed),
        });
        let (mut unchanged, mut outdated) = (vec![None; partition.files.len()], Vec::new());
        for (name, identity, rows) in record.iter().flat_map(|record| &record.files) {
            match partition.files.binary_search_by(|file| file.name.cmp(name)) {
                Ok(at) if partition.files[at].identity == *identity => unchanged[at] = Some(*rows),
                _ => outdated.push(partition.path_of(name)),
            }
        }
        let file = stored.and_then(|stored| stored.files.first());
        Coverage { partition, unchanged, outdated, damage, file, record }
    }

    pub fn coverages(&self) -> impl Iterator<Item = Coverage<'a>> {
        self.base.partitions.iter().map(|partition| self.coverage(partition))
    }

    /// Partitions of the index table that the table no longer has.
    pub fn orphans(&self) -> impl Iterator<Item = &'a Partition> {
        let is_gone = |own: &&Partition| self.base.partition(&own.values).is_none();
        self.stored.partitions.iter().filter(move |own| self.base.is_complete() && is_gone(own))
    }

    pub fn freshness(&self) -> Freshness {
        let mut freshness = Freshness {
            stale_partitions: self.orphans().count(),
            is_built: self.is_built(),
            ..Freshness::default()
        };
        for coverage in self.coverages() {
            freshness.files += coverage.partition.files.len();
            freshness.covered += coverage.covered().count();
            freshness.stale_partitions += usize::from(!coverage.is_current());
        }
        freshness
    }

    /// The fact that keeps queries off a partition's entries until they are rebuilt.
    pub fn refutation(&self, coverage: &Coverage) -> Result<Fact> {
        Ok(self.base.partition_fact(self.subject(), coverage.partition, false, &coverage.record)?)
    }

    pub(crate) fn subject(&self) -> Subject {
        Subject::Index(self.name().to_owned())
    }
}

/// The ways to the rows of a table, and to the entries of its index.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Readers {
    pub base: TableReader,
    entries: TableReader,
}

impl Readers {
    pub fn of(index: &Index) -> Result<Self> {
        Ok(Self { base: admit(index.base)?, entries: admit(index.stored)? })
    }

    pub fn open_entries(&self, coverage: &Coverage, file: &ListedFile) -> Result<FileReader> {
        Ok(self.entries.open(&self.entries.file(coverage.partition, file))?)
    }
}

impl IndexLayout {
    /// A scan of entries whose batches stay small, however long their lists are.
    pub(crate) fn entry_scan<'c>(
        &self,
        coverage: &Coverage,
        columns: impl IntoIterator<Item = &'c str>,
    ) -> Scan {
        let mut scan = Scan::new(columns, self.table.timestamp_unit());
        let longest = coverage.contents().map_or(1, |contents| contents.longest.max(1));
        scan.batch_rows = scan.batch_rows.min((ITEMS_PER_BATCH / longest).max(1) as usize);
        scan
    }

    pub(crate) fn whole_entries(&self, coverage: &Coverage) -> Scan {
        self.entry_scan(coverage, self.table.columns.iter().map(|c| c.name.as_str()))
    }
}

impl<'a> Coverage<'a> {
    /// As if the partition had no entries.
    pub(crate) fn none(partition: &'a Partition) -> Self {
        let unchanged = vec![None; partition.files.len()];
        Self { partition, unchanged, outdated: Vec::new(), damage: None, file: None, record: None }
    }

    /// The row count of the partition's file at this position, if the entries speak for it.
    pub fn rows_of(&self, position: usize) -> Option<u64> {
        self.unchanged[position].filter(|_| self.damage.is_none())
    }

    /// The files that the entries speak for, with their row counts.
    pub fn covered(&self) -> impl Iterator<Item = (&'a ListedFile, u64)> {
        let files = self.partition.files.iter().enumerate();
        files.filter_map(|(position, file)| Some((file, self.rows_of(position)?)))
    }

    pub fn uncovered(&self) -> impl Iterator<Item = &'a ListedFile> {
        let files = self.partition.files.iter().enumerate();
        files.filter(|(position, _)| self.rows_of(*position).is_none()).map(|(_, file)| file)
    }

    pub fn is_current(&self) -> bool {
        self.damage.is_none() && self.outdated.is_empty() && self.uncovered().next().is_none()
    }

    /// Whether an aggregated column is known to hold no NULL, so that `count(*)` counts it too.
    pub fn has_no_nulls(&self, measure: &str) -> bool {
        self.contents().is_some_and(|contents| !contents.nullable.contains(measure))
    }

    pub fn entries(&self) -> u64 {
        self.contents().map_or(0, |contents| contents.entries)
    }

    pub fn has_exact_sums(&self) -> bool {
        self.contents().is_some_and(|contents| !contents.overflowed)
    }

    pub(crate) fn contents(&self) -> Option<&Contents> {
        self.record.as_ref().map(|record| &record.contents)
    }

    /// The position among the partition's files of the one that an entry names, if it is unchanged.
    pub(crate) fn position_of(&self, path: &str) -> Option<usize> {
        let name = path.strip_prefix(&self.partition.name)?.trim_start_matches('/');
        let found = self.partition.files.binary_search_by(|file| file.name.as_str().cmp(name));
        found.ok().filter(|&position| self.unchanged[position].is_some())
    }
}

impl Freshness {
    pub fn is_current(&self) -> bool {
        self.is_built && self.stale_partitions == 0
    }
}

impl fmt::Display for Freshness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self { is_built: false, .. } => f.write_str("not built"),
            Self { stale_partitions: 0, .. } => f.write_str("current"),
            Self { covered, files, .. } => write!(f, "stale: covers {covered} of {files} files"),
        }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lost => "its file of entries is gone",
            Self::Changed => "its file of entries is not as skep wrote it",
            Self::Wrong => "a check found that its entries differ from the data",
        })
    }
}

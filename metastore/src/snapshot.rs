//! A table's files at one moment, with what is proven about them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skep_lakehouse::{LakeFile, Listing};
use skep_layout::file_name::{BucketFile, looks_like_data};
use skep_layout::{Bucketing, TableFormat, TableSpec, Value};
use skep_storage::{Location, Stamp};
use xxhash_rust::xxh3::Xxh3;

use crate::proof::Survey;
use crate::{Digest, Fact, FileProof, Files, ListedPartition, Table, Verdict, Written};

/// A table's definition, one listing of its directories, and those stored proofs that still fit the
/// listed files. Everything that a command concludes about a table comes from one snapshot, and
/// whoever reads a file compares its stamp with the one here. It holds no lock.
#[derive(Debug, Clone)]
pub struct Snapshot {
    pub table: Table,
    /// The chosen partitions, in the order of their values. A table with no partition columns
    /// has exactly one, named `""`.
    pub partitions: Vec<Partition>,
    /// How many the table has, chosen or not.
    pub partition_count: usize,
    /// What is wrong with the directory tree, apart from partitions that were not chosen.
    pub problems: Vec<Problem>,
    /// For what others derive from this table, such as key summaries. It is made by whoever writes
    /// there, and goes with the table. `None` where nothing is kept.
    pub side_directory: Option<Location>,
    /// What the log of an Iceberg or Delta table says.
    pub lake: Option<Arc<Listing>>,
    /// Sorted by subject and partition.
    pub(crate) facts: Vec<Fact>,
    /// Hidden by `DROP PARTITION`.
    pub(crate) dropped: Vec<ListedPartition>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Partition {
    /// `dt=2024-01-01/hour=01`, spelled as the directories are.
    pub name: String,
    pub values: Vec<Value>,
    pub location: Location,
    /// Its own layout, which may be older than the table's.
    pub bucketing: Option<Bucketing>,
    /// Every file that is not hidden, whatever its name, in name order. That of one in a
    /// subdirectory is its path from here.
    pub files: Files,
    /// The files that skep wrote or saw with rows, and that have gone.
    pub lost: Vec<LostFile>,
}

/// A file as the listing found it, with what is known of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ListedFile {
    pub name: String,
    pub location: Location,
    pub stamp: Stamp,
    /// Stands for the content. Unlike the stamp, it outlives a copy of a file that skep wrote.
    pub identity: Digest,
    /// What the name says.
    pub bucket: Option<BucketFile>,
    /// Present only while it is current.
    pub proof: Option<FileProof>,
    /// What skep wrote under this name, if it did.
    pub written: Option<Written>,
    /// The table is managed, and the file is no longer what skep wrote.
    pub changed: bool,
    /// What an Iceberg or Delta log says of it.
    #[serde(skip)]
    pub lake: Option<Arc<LakeFile>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LostFile {
    pub name: String,
    pub rows: u64,
}

/// A `path` is relative to the table.
#[derive(Debug, Clone, PartialEq)]
pub enum Problem {
    /// A file beside the partition directories, or something that is neither file nor directory.
    StrayFile { path: String, location: Location },
    /// A directory among data files.
    StrayDirectory { path: String, location: Location },
    /// The mark of a table whose live rows a log decides, such as `_delta_log` or `delta_1_1`.
    OtherFormat { path: String, format: TableFormat },
    /// A directory whose name is not a partition of this table.
    BadPartition { path: String, location: Location, cause: String },
    /// Two spellings of one value. Both are among the partitions.
    DuplicatePartition { first: String, second: String },
    /// The directory of an external table, or one that a partition was given, is not there.
    MissingDirectory { path: String, location: Location },
    /// A partition that skep wrote or saw with rows has gone. It is not among the partitions.
    MissingPartition { name: String, values: Vec<Value>, rows: u64 },
}

impl Problem {
    /// Among the names and values of partitions, in the order of their values.
    pub(crate) fn duplicates<'a>(
        partitions: impl Iterator<Item = (&'a String, &'a Vec<Value>)>,
    ) -> Vec<Self> {
        let partitions: Vec<_> = partitions.collect();
        let pairs = partitions.windows(2).filter(|pair| pair[0].1 == pair[1].1);
        pairs
            .map(|pair| Self::DuplicatePartition {
                first: pair[0].0.clone(),
                second: pair[1].0.clone(),
            })
            .collect()
    }
}

impl Snapshot {
    /// For a cluster's executor, which is told of partitions, in the order of their values, and lists none.
    pub fn of_partitions(table: Table, partitions: Vec<Partition>) -> Self {
        Self { partition_count: partitions.len(), partitions, ..Self::empty(table) }
    }

    /// The snapshot of a table that has no files yet.
    pub fn empty(table: Table) -> Self {
        let mut partitions = Vec::new();
        if table.spec.partition_columns.is_empty() {
            partitions.push(Partition::empty(&table, String::new(), Vec::new()));
        }
        Self {
            table,
            partition_count: partitions.len(),
            partitions,
            problems: Vec::new(),
            side_directory: None,
            lake: None,
            facts: Vec::new(),
            dropped: Vec::new(),
        }
    }

    /// Whether every partition was chosen.
    pub fn is_complete(&self) -> bool {
        self.partitions.len() == self.partition_count
    }

    pub fn partition(&self, values: &[Value]) -> Option<&Partition> {
        self.spellings_of(values).first()
    }

    pub fn partition_named(&self, name: &str) -> Option<&Partition> {
        if self.lake.is_some() {
            return self
                .partitions
                .binary_search_by(|partition| partition.name.as_str().cmp(name))
                .ok()
                .map(|at| &self.partitions[at]);
        }
        let values =
            skep_layout::partition::parse_partition_name(&self.table.spec.partition_columns, name);
        self.spellings_of(&values.ok()?).iter().find(|partition| partition.name == name)
    }

    pub fn files(&self) -> impl Iterator<Item = &ListedFile> + Clone {
        self.partitions.iter().flat_map(|partition| &partition.files)
    }

    pub fn bytes(&self) -> u64 {
        self.files().map(|file| file.stamp.size).sum()
    }

    /// What lies in the table, seems to hold rows of it, and is not among its files.
    pub fn unread(&self) -> impl Iterator<Item = (&str, &Problem)> {
        self.problems.iter().filter_map(|problem| match problem {
            Problem::StrayFile { path, location } if looks_like_data(location.name()) => {
                Some((path.as_str(), problem))
            }
            Problem::BadPartition { path, location, .. } if location.name().contains('=') => {
                Some((path.as_str(), problem))
            }
            Problem::StrayDirectory { path, .. } => Some((path.as_str(), problem)),
            _ => None,
        })
    }

    /// The first sign that the directories are not a plain Hive table's, with its path.
    pub fn other_format(&self) -> Option<(&str, TableFormat)> {
        self.problems.iter().find_map(|problem| match problem {
            Problem::OtherFormat { path, format } => Some((path.as_str(), *format)),
            _ => None,
        })
    }

    pub(crate) fn has_stray_file(&self, at: &Location) -> bool {
        (self.problems.iter())
            .any(|found| matches!(found, Problem::StrayFile { location, .. } if location == at))
    }

    pub(crate) fn has_stray_directory(&self, at: &Location) -> bool {
        self.problems.iter().any(|problem| match problem {
            Problem::StrayDirectory { location, .. } | Problem::BadPartition { location, .. } => {
                location == at
            }
            _ => false,
        })
    }

    pub(crate) fn spellings_of(&self, values: &[Value]) -> &[Partition] {
        let start = self.partitions.partition_point(|partition| *partition.values < *values);
        let end = self.partitions.partition_point(|partition| *partition.values <= *values);
        &self.partitions[start..end]
    }
}

impl Partition {
    pub fn without_files(&self) -> Self {
        let Self { name, values, location, bucketing, .. } = self;
        Self {
            name: name.clone(),
            values: values.clone(),
            location: location.clone(),
            bucketing: bucketing.clone(),
            files: Files::default(),
            lost: Vec::new(),
        }
    }

    pub(crate) fn empty(table: &Table, name: String, values: Vec<Value>) -> Self {
        Self {
            location: table.location.join(&name),
            name,
            values,
            bucketing: table.spec.bucketing.clone(),
            files: Files::default(),
            lost: Vec::new(),
        }
    }

    pub fn file(&self, name: &str) -> Option<&ListedFile> {
        let found = self.files.binary_search_by(|file| file.name.as_str().cmp(name));
        found.ok().map(|index| &self.files[index])
    }

    /// The path of one of its files, relative to the table.
    pub fn path_of(&self, file_name: &str) -> String {
        below(&self.name, file_name)
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.stamp.size).sum()
    }

    /// The exact count, if every file's is known.
    pub fn rows(&self) -> Option<u64> {
        self.files.iter().map(ListedFile::rows).sum()
    }

    /// Stands for the names and contents of its files.
    pub fn digest(&self) -> Digest {
        let mut hasher = Xxh3::new();
        for file in &self.files {
            hasher.update(file.name.as_bytes());
            hasher.update(b"/");
            hasher.update(&file.identity.0.to_le_bytes());
        }
        Digest(hasher.digest())
    }
}

impl ListedFile {
    /// A file of which nothing is known.
    pub(crate) fn unknown(directory: &Location, name: String, stamp: Stamp) -> Self {
        Self {
            location: directory.join(&name),
            bucket: BucketFile::parse(&name),
            name,
            stamp,
            identity: Digest::of_stamp(&stamp),
            proof: None,
            written: None,
            changed: false,
            lake: None,
        }
    }

    /// The exact count, if the file was read whole or written by skep.
    pub fn rows(&self) -> Option<u64> {
        self.proof
            .as_ref()
            .filter(|proof| proof.faults.is_none() && !self.has_deletes())
            .map(|proof| proof.rows)
    }

    /// Whether every row is proven to belong to the bucket that the name says.
    pub fn is_placed(&self) -> bool {
        self.proof.as_ref().is_some_and(|proof| proof.placement == Some(Verdict::Holds))
    }

    /// Whether the rows are proven to be in the partition's sort order.
    pub fn is_sorted(&self) -> bool {
        self.proof.as_ref().is_some_and(|proof| proof.order == Some(Verdict::Holds))
    }

    /// What is known of all of its columns, unless the table has gained some since.
    pub fn survey(&self, spec: &TableSpec) -> Option<&Survey> {
        let survey = self.proof.as_ref()?.survey.as_deref()?;
        let lacks_new_columns =
            self.known_xxh3().is_some() || (self.lake.is_some() && survey.undeclared.is_empty());
        (survey.columns == spec.columns.len() || lacks_new_columns).then_some(survey)
    }

    /// Whether rows may be skipped by what its footer says.
    pub fn has_proven_statistics(&self, spec: &TableSpec) -> bool {
        self.known_xxh3().is_some()
            || self.survey(spec).is_some_and(|survey| survey.wrong_statistics.is_none())
    }

    pub fn is_in_subdirectory(&self) -> bool {
        self.name.contains('/')
    }

    /// The XXH3 of the content, if it is still what skep wrote.
    pub fn known_xxh3(&self) -> Option<u64> {
        let written = self.written.filter(|written| written.identity() == self.identity);
        written.map(|written| written.xxh3)
    }
}

/// Joins two relative paths, of which the first may be empty.
pub(crate) fn below(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.to_owned() } else { [directory, "/", name].concat() }
}

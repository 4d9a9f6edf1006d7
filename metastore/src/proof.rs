//! What is known about one file, and the declarations that such knowledge depends on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use skep_layout::{BucketHash, Bucketing, ReadOptions, TableSpec, TimestampUnit};
use xxhash_rust::xxh3::xxh3_64;

use crate::Digest;

/// Raise this when a check is corrected: every stored proof then lapses.
const CHECKER_VERSION: u32 = 1;

/// By the name of the rule.
type Faults = BTreeMap<String, Fault>;

/// What reading a file showed. A claim that was not looked at is `None`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FileProof {
    pub rows: u64,
    pub placement: Option<Verdict>,
    pub order: Option<Verdict>,
    /// Only some columns were decoded, so damage in the others would have gone unseen.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
    /// Why the file could not be read. `rows` then means nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub faults: Option<Box<Faults>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub survey: Option<Box<Survey>>,
}

/// What only writing a file, or reading all of its columns, shows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Survey {
    /// How many columns the table had. It says nothing of those added since.
    pub columns: usize,
    /// The declared columns that the file lacks.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub absent: Vec<String>,
    /// If any is absent, and in an Iceberg or Delta table, the stored columns that are not declared.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub undeclared: Vec<String>,
    /// The columns with timestamps finer than a microsecond.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nanos: Vec<String>,
    /// In an Iceberg or Delta table, the columns that have no NULL, not even in a deleted row.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without_nulls: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wrong_statistics: Option<Fault>,
}

impl FileProof {
    pub fn with_faults(self, faults: impl IntoIterator<Item = (String, Fault)>) -> Self {
        let faults = Faults::from_iter(faults);
        Self { faults: (!faults.is_empty()).then(|| faults.into()), ..self }
    }

    /// The proof of a file whose rows were routed and sorted as it was written.
    pub fn holding(rows: u64) -> Self {
        let holds = Some(Verdict::Holds);
        Self { rows, placement: holds.clone(), order: holds, ..Self::default() }
    }

    /// Keeps the earlier verdicts on claims that this reading did not look at.
    pub(crate) fn over(self, earlier: Option<FileProof>) -> Self {
        let Some(earlier) = earlier.filter(|_| self.faults.is_none()) else { return self };
        Self {
            is_partial: self.is_partial && earlier.is_partial,
            placement: self.placement.or(earlier.placement),
            order: self.order.or(earlier.order),
            survey: self.survey.or(earlier.survey),
            ..self
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Holds,
    Broken(Box<Fault>),
    /// It does not hold, and nothing claimed that it does.
    Lacks,
}

/// A finding, kept so that it can be repeated without reading the file again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    pub count: u64,
    pub message: String,
    pub help: String,
    pub examples: Vec<String>,
}

/// A file as skep wrote it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Written {
    pub size: u64,
    /// XXH3 (64 bits) of the content.
    pub xxh3: u64,
    pub rows: u64,
}

impl Written {
    pub(crate) fn identity(&self) -> Digest {
        Digest::of_numbers([self.size, self.xxh3])
    }
}

/// How files were read when something was proven: the columns, format, read options and checker.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Reading {
    /// How many columns the table had. Adding more changes nothing about the first ones.
    columns: usize,
    hash: u64,
}

impl Reading {
    pub fn of(spec: &TableSpec) -> Self {
        Self::of_first(spec, spec.columns.len())
    }

    fn of_first(spec: &TableSpec, count: usize) -> Self {
        let columns = spec.columns.iter().take(count).chain(&spec.partition_columns);
        let columns: Vec<_> =
            columns.map(|column| (&column.name, column.data_type.to_string())).collect();
        let options = (spec.effective_format().ok(), spec.timestamp_unit() == TimestampUnit::Nanos);
        let hash = fingerprint(&(CHECKER_VERSION, columns, options));
        match ReadOptions::of(spec) {
            _ if spec.format.is_lakehouse() => Self {
                columns: count,
                hash: fingerprint(&(hash, spec.field_ids().take(count).collect::<Vec<_>>())),
            },
            Ok(options) if options.is_default() => Self { columns: count, hash },
            options => Self { columns: count, hash: fingerprint(&(hash, options.ok())) },
        }
    }

    /// Whether the columns that were read then are still read in the same way.
    pub fn is_prefix_of(self, spec: &TableSpec) -> bool {
        self == Self::of_first(spec, self.columns)
    }
}

/// Everything but the file itself that a [`FileProof`] depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Basis {
    pub reading: Reading,
    pub bucketing: u64,
}

impl Basis {
    pub fn new(reading: Reading, bucketing: Option<&Bucketing>) -> Self {
        Self { reading, bucketing: Self::hash_of(bucketing) }
    }

    /// In an Iceberg table each file has its own layout, among its claims.
    fn hash_of(bucketing: Option<&Bucketing>) -> u64 {
        fingerprint(&bucketing.filter(|layout| layout.hash != BucketHash::Iceberg))
    }

    pub fn applies_to(&self, spec: &TableSpec, bucketing: Option<&Bucketing>) -> bool {
        self.bucketing == Self::hash_of(bucketing) && self.reading.is_prefix_of(spec)
    }
}

/// A hash of a plain value that is the same on every machine and in every run.
pub(crate) fn fingerprint(value: &impl Serialize) -> u64 {
    xxh3_64(&serde_json::to_vec(value).expect("plain values have a JSON form"))
}

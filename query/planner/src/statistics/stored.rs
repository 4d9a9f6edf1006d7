//! Statistics as they are stored, one fact for each partition, and added up over a snapshot.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use skep_layout::Value;
use skep_metastore::{Fact, Partition, Snapshot, Subject};

use super::sketch::DistinctSketch;

/// Raise this when the form, or the hash in the sketches, changes: older statistics are then unused.
const VERSION: u32 = 1;
const MOST_FREQUENT_VALUES: usize = 16;
/// Longer texts are not stored, as bounds or as frequent values.
const LONGEST_VALUE: usize = 256;

#[derive(Debug, Serialize, Deserialize)]
pub struct PartitionStatistics {
    version: u32,
    pub rows: u64,
    /// A query parses only the columns that it asks about.
    pub columns: BTreeMap<String, Box<RawValue>>,
}

impl PartitionStatistics {
    pub fn new(rows: u64) -> Self {
        Self { version: VERSION, rows, columns: BTreeMap::new() }
    }

    pub fn current(snapshot: &Snapshot, partition: &Partition) -> Option<Self> {
        Self::read(snapshot.current_fact(&Subject::Statistics, partition)?)
    }

    fn read(fact: &Fact) -> Option<Self> {
        fact.payload().ok().filter(|stored: &Self| stored.version == VERSION)
    }

    fn column(&self, name: &str) -> Option<ColumnStatistics> {
        serde_json::from_str(self.columns.get(name)?.get()).ok()
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ColumnStatistics {
    pub rows: u64,
    pub nulls: u64,
    /// The least and greatest value; `None` if there is no value, or if they are not kept.
    pub bounds: Option<(Value, Value)>,
    /// Not counting NULL. `None` for a nested column.
    pub distinct: Option<u64>,
    pub sketch: DistinctSketch,
    /// The most frequent first. A count is exact or a little too low.
    pub frequent: Vec<(Value, u64)>,
    /// In bytes, of text and binary values.
    pub total_length: u64,
    pub longest: u64,
}

impl ColumnStatistics {
    /// Of a partition column, within one partition.
    fn constant(value: &Value, rows: u64) -> Self {
        if value.is_null() || rows == 0 {
            return Self { rows, nulls: rows, distinct: Some(0), ..Self::default() };
        }
        let length = length(value) as u64;
        Self {
            rows,
            bounds: Some((value.clone(), value.clone())),
            distinct: Some(1),
            frequent: vec![(value.clone(), rows)],
            total_length: length * rows,
            longest: length,
            ..Self::default()
        }
    }

    pub fn values(&self) -> u64 {
        self.rows - self.nulls
    }

    pub fn lists_every_value(&self) -> bool {
        self.frequent.iter().map(|(_, rows)| rows).sum::<u64>() == self.values()
    }

    /// Keeps what is worth storing.
    pub fn trimmed(mut self) -> Self {
        self.bounds = self.bounds.filter(|(least, greatest)| is_short(least) && is_short(greatest));
        self.frequent.retain(|(value, _)| is_short(value));
        self.frequent.sort_by(|a, b| (Reverse(a.1), &a.0).cmp(&(Reverse(b.1), &b.0)));
        self.frequent.truncate(MOST_FREQUENT_VALUES);
        self
    }

    fn sum(parts: &[Self]) -> Self {
        let mut sum = Self::default();
        let mut counts = BTreeMap::<&Value, u64>::new();
        for part in parts {
            sum.rows += part.rows;
            sum.nulls += part.nulls;
            sum.total_length += part.total_length;
            sum.longest = sum.longest.max(part.longest);
            sum.sketch.merge(&part.sketch);
            part.frequent
                .iter()
                .for_each(|(value, rows)| *counts.entry(value).or_default() += rows);
        }
        let filled = parts.iter().filter(|part| part.values() > 0);
        let bounds: Option<Vec<_>> = filled.map(|part| part.bounds.clone()).collect();
        sum.bounds = bounds.and_then(|all| all.into_iter().reduce(widest));
        sum.frequent = counts.into_iter().map(|(value, rows)| (value.clone(), rows)).collect();
        sum.frequent.sort_by_key(|(_, rows)| Reverse(*rows));

        let each: Option<Vec<u64>> = parts.iter().map(|part| part.distinct).collect();
        sum.distinct = each.map(|each| match sum.lists_every_value() {
            true => sum.frequent.len() as u64,
            false => {
                sum.sketch.count().clamp(each.iter().copied().max().unwrap_or(0), each.iter().sum())
            }
        });
        sum
    }
}

pub fn widest(a: (Value, Value), b: (Value, Value)) -> (Value, Value) {
    (a.0.min(b.0), a.1.max(b.1))
}

fn length(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Binary(bytes) => bytes.len(),
        _ => 0,
    }
}

/// The exact number of rows, if proofs or current statistics give it for every partition.
pub fn row_count(snapshot: &Snapshot) -> Option<u64> {
    snapshot.partitions.iter().map(|partition| partition_rows(snapshot, partition)).sum()
}

pub fn partition_rows(snapshot: &Snapshot, partition: &Partition) -> Option<u64> {
    partition.rows().or_else(|| Some(PartitionStatistics::current(snapshot, partition)?.rows))
}

/// The statistics of one snapshot's partitions.
pub struct TableStatistics {
    pub snapshot: Arc<Snapshot>,
    partitions: Vec<Known>,
    sums: RefCell<BTreeMap<String, Option<Rc<ColumnStatistics>>>>,
}

struct Known {
    rows: Option<u64>,
    stored: Option<PartitionStatistics>,
    is_current: bool,
}

impl TableStatistics {
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        let known = |partition: &Partition| {
            let fact = snapshot.fact(&Subject::Statistics, Some(&partition.name));
            let stored = fact.and_then(PartitionStatistics::read);
            let is_current = fact.is_some_and(|fact| fact.describes(partition));
            let analyzed = stored.as_ref().filter(|_| is_current).map(|stored| stored.rows);
            Known { rows: partition.rows().or(analyzed), stored, is_current }
        };
        let partitions = snapshot.partitions.iter().map(known).collect();
        Self { snapshot, partitions, sums: RefCell::default() }
    }

    /// The exact count of the partition at this position.
    pub fn rows_in(&self, partition: usize) -> Option<u64> {
        self.partitions[partition].rows
    }

    /// Whether statistics were computed on files that have changed since.
    pub fn is_stale(&self) -> bool {
        self.partitions.iter().any(|known| known.stored.is_some() && !known.is_current)
    }

    /// Over these partitions, if each one's statistics describe its present files.
    pub fn exact(&self, name: &str, partitions: &[usize]) -> Option<ColumnStatistics> {
        let parts = partitions.iter().map(|partition| self.part(name, *partition, true));
        Some(ColumnStatistics::sum(&parts.collect::<Option<Vec<_>>>()?))
    }

    /// Over whichever partitions have any statistics, stale ones too.
    pub fn rough(&self, name: &str) -> Option<Rc<ColumnStatistics>> {
        let sum = || {
            let parts = (0..self.partitions.len()).filter_map(|at| self.part(name, at, false));
            let parts = parts.filter(|part| part.rows > 0).collect_vec();
            (!parts.is_empty()).then(|| Rc::new(ColumnStatistics::sum(&parts)))
        };
        self.sums.borrow_mut().entry(name.to_owned()).or_insert_with(sum).clone()
    }

    fn part(
        &self,
        name: &str,
        partition: usize,
        must_be_current: bool,
    ) -> Option<ColumnStatistics> {
        let known = &self.partitions[partition];
        match self.snapshot.table.spec.partition_position(name) {
            _ if known.rows == Some(0) => Some(ColumnStatistics::constant(&Value::Null, 0)),
            Some(level) => {
                let rows = known.rows.or((!must_be_current).then_some(1))?;
                Some(ColumnStatistics::constant(
                    &self.snapshot.partitions[partition].values[level],
                    rows,
                ))
            }
            None if must_be_current && !known.is_current => None,
            None => known.stored.as_ref()?.column(name),
        }
    }
}

/// The statistics that one query has looked at.
#[derive(Default)]
pub struct Cache(RefCell<Vec<Rc<TableStatistics>>>);

impl Cache {
    pub fn of(&self, snapshot: Arc<Snapshot>) -> Rc<TableStatistics> {
        let mut tables = self.0.borrow_mut();
        if let Some(known) = tables.iter().find(|known| Arc::ptr_eq(&known.snapshot, &snapshot)) {
            return Rc::clone(known);
        }
        let new = Rc::new(TableStatistics::new(snapshot));
        tables.push(Rc::clone(&new));
        new
    }
}

pub(super) fn is_short(value: &Value) -> bool {
    length(value) <= LONGEST_VALUE
}

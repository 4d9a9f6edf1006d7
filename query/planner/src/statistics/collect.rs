//! Reads a file, and gathers the statistics of its columns.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Int32Type;
use datafusion::functions_aggregate::min_max::{MaxAccumulator, MinAccumulator};
use datafusion::logical_expr::Accumulator;
use skep_keystore::hash::hash_keys;
use skep_layout::{Column, TimestampUnit, Value};
use skep_runtime::Resources;
use skep_storage::format::{FileReader, Scan};
use skep_table::{DataFile, TableReader};

use super::sketch::FrequentValues;
use super::stored::{ColumnStatistics, widest};
use crate::Result;

/// What some files hold.
pub struct Collected {
    pub rows: u64,
    columns: Vec<ColumnCollector>,
}

#[derive(Default)]
struct ColumnCollector {
    statistics: ColumnStatistics,
    frequent: FrequentValues,
}

impl Collected {
    pub fn nothing(columns: &[Column]) -> Self {
        Self { rows: 0, columns: columns.iter().map(|_| ColumnCollector::default()).collect() }
    }

    pub fn counted(rows: u64) -> Self {
        Self { rows, columns: Vec::new() }
    }

    pub fn read(
        (reader, file, opened): (&TableReader, &DataFile, &FileReader),
        unit: TimestampUnit,
        known_nanos: Option<&[String]>,
        columns: &[Column],
        resources: &Resources,
    ) -> Result<Self> {
        let mut collected = Self::nothing(columns);
        let names = columns.iter().map(|column| &column.name);
        let mut scan = Scan::new(names, unit);
        scan.ahead_bytes = resources.memory_per_thread() / 8;
        scan.nanos_columns =
            known_nanos.map_or_else(|| reader.nanos_columns(file, &scan), <[_]>::to_vec);
        for batch in opened.scan(&scan)? {
            resources.check_cancelled()?;
            let batch = batch?;
            collected.rows += batch.num_rows() as u64;
            for (collector, array) in collected.columns.iter_mut().zip(batch.columns()) {
                collector.add(array)?;
            }
        }
        Ok(collected)
    }

    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.columns.iter_mut().zip(other.columns).for_each(|(own, other)| own.merge(other));
    }

    pub fn into_columns(
        self,
        columns: &[Column],
    ) -> impl Iterator<Item = (&Column, ColumnStatistics)> {
        let rows = self.rows;
        columns.iter().zip(self.columns).map(
            move |(column, ColumnCollector { statistics, frequent })| {
                let mut statistics = ColumnStatistics { rows, ..statistics };
                let estimated = || statistics.sketch.count().min(statistics.values());
                let distinct = frequent.exact_count().unwrap_or_else(estimated);
                statistics.distinct = (!column.data_type.is_nested()).then_some(distinct);
                statistics.frequent = frequent.into_counts().collect();
                (column, statistics.trimmed())
            },
        )
    }
}

impl ColumnCollector {
    fn add(&mut self, array: &ArrayRef) -> Result<()> {
        self.statistics.nulls += array.null_count() as u64;
        if array.data_type().is_nested() || array.null_count() == array.len() {
            return Ok(());
        }
        let arrays = &[skep_layout::order::comparable(array)?];
        // The accumulators that queries use, so that an answer from here is the answer of a scan.
        let least = extreme(MinAccumulator::try_new(array.data_type())?, arrays)?;
        let greatest = extreme(MaxAccumulator::try_new(array.data_type())?, arrays)?;
        self.widen(Some((least, greatest)));

        let hashes = hash_keys(arrays)?;
        let hashes = hashes.iter().copied().enumerate().filter(|(row, _)| array.is_valid(*row));
        let sketch = &mut self.statistics.sketch;
        self.frequent.add(array, hashes.inspect(|(_, hash)| sketch.add(*hash)));

        if array.as_string_opt::<i32>().is_some() || array.as_binary_opt::<i32>().is_some() {
            let lengths = arrow::compute::kernels::length::length(array)?;
            for length in lengths.as_primitive::<Int32Type>().iter().flatten() {
                self.statistics.total_length += length as u64;
                self.statistics.longest = self.statistics.longest.max(length as u64);
            }
        }
        Ok(())
    }

    fn merge(&mut self, Self { statistics: other, frequent }: Self) {
        self.frequent.merge(frequent);
        self.statistics.sketch.merge(&other.sketch);
        self.statistics.nulls += other.nulls;
        self.statistics.total_length += other.total_length;
        self.statistics.longest = self.statistics.longest.max(other.longest);
        self.widen(other.bounds);
    }

    fn widen(&mut self, bounds: Option<(Value, Value)>) {
        self.statistics.bounds =
            self.statistics.bounds.take().into_iter().chain(bounds).reduce(widest);
    }
}

fn extreme(mut accumulator: impl Accumulator, arrays: &[ArrayRef]) -> Result<Value> {
    accumulator.update_batch(arrays)?;
    Ok(Value::from_arrow(&accumulator.evaluate()?.to_array()?, 0).unwrap_or(Value::Null))
}

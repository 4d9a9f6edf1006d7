//! Sketches of a column, which take a fixed space and can be merged.

use std::cmp::Reverse;

use arrow::array::Array;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use skep_layout::Value;

use super::stored::is_short;

const REGISTER_BITS: u32 = 10;
const REGISTERS: usize = 1 << REGISTER_BITS;

/// A HyperLogLog, whose standard error is 1.04 / √registers: 3.3%.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(into = "String", from = "String")]
pub struct DistinctSketch(Vec<u8>);

impl Default for DistinctSketch {
    fn default() -> Self {
        Self(vec![0; REGISTERS])
    }
}

impl DistinctSketch {
    pub fn add(&mut self, hash: u64) {
        let register = &mut self.0[(hash >> (64 - REGISTER_BITS)) as usize];
        let rank = (hash << REGISTER_BITS | 1 << (REGISTER_BITS - 1)).leading_zeros() + 1;
        *register = (rank as u8).max(*register);
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own = (*own).max(*other));
    }

    pub fn count(&self) -> u64 {
        let registers = REGISTERS as f64;
        let sum: f64 = self.0.iter().map(|rank| 0.5_f64.powi((*rank).into())).sum();
        let raw = 0.7213 / (1.0 + 1.079 / registers) * registers * registers / sum;
        let empty = self.0.iter().filter(|rank| **rank == 0).count() as f64;
        let is_small = raw <= 2.5 * registers && empty > 0.0;
        (if is_small { registers * (registers / empty).ln() } else { raw }).round() as u64
    }
}

/// Stored as one character for each register.
impl From<DistinctSketch> for String {
    fn from(sketch: DistinctSketch) -> Self {
        sketch.0.iter().map(|rank| char::from(b'#' + rank)).collect()
    }
}

impl From<String> for DistinctSketch {
    fn from(text: String) -> Self {
        let mut ranks: Vec<u8> = text.bytes().map(|byte| byte.saturating_sub(b'#')).collect();
        ranks.resize(REGISTERS, 0);
        Self(ranks)
    }
}

/// Misra and Gries's counters: a value that fills over one row in 1,024 is never lost.
#[derive(Debug, Default)]
pub struct FrequentValues {
    counters: HashMap<u64, Counter>,
    overflowed: bool,
}

#[derive(Debug)]
struct Counter {
    /// Falls whenever room is made.
    weight: u64,
    /// The rows since the value was last taken in, so never too many.
    rows: u64,
    value: Held,
}

#[derive(Debug)]
enum Held {
    /// Most values do not outlast their batch, and are never copied out of it.
    Row(usize),
    Value(Value),
    /// Too long to be stored, so it is only counted.
    Long,
}

impl FrequentValues {
    const CAPACITY: usize = 1024;

    pub fn add(&mut self, array: &dyn Array, hashes: impl Iterator<Item = (usize, u64)>) {
        for (row, hash) in hashes {
            let counter = self.counters.entry(hash).or_insert(Counter {
                weight: 0,
                rows: 0,
                value: Held::Row(row),
            });
            counter.weight += 1;
            counter.rows += 1;
        }
        self.make_room();
        for counter in self.counters.values_mut() {
            if let Held::Row(row) = counter.value {
                let value = Value::from_arrow(array, row).unwrap_or(Value::Null);
                counter.value = if is_short(&value) { Held::Value(value) } else { Held::Long };
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.overflowed |= other.overflowed;
        for (hash, Counter { weight, rows, value }) in other.counters {
            let counter =
                self.counters.entry(hash).or_insert(Counter { weight: 0, rows: 0, value });
            counter.weight += weight;
            counter.rows += rows;
        }
        self.make_room();
    }

    fn make_room(&mut self) {
        if self.counters.len() <= Self::CAPACITY {
            return;
        }
        let mut weights: Vec<_> =
            self.counters.values().map(|counter| Reverse(counter.weight)).collect();
        let Reverse(cut) = *weights.select_nth_unstable(Self::CAPACITY).1;
        self.counters.retain(|_, counter| {
            counter.weight = counter.weight.saturating_sub(cut);
            counter.weight > 0
        });
        self.overflowed = true;
    }

    /// The number of distinct values, if all of them had room.
    pub fn exact_count(&self) -> Option<u64> {
        (!self.overflowed).then_some(self.counters.len() as u64)
    }

    pub fn into_counts(self) -> impl Iterator<Item = (Value, u64)> {
        self.counters.into_values().filter_map(|counter| match counter.value {
            Held::Value(value) => Some((value, counter.rows)),
            Held::Row(_) | Held::Long => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::Int64Array;

    use super::*;

    #[test]
    fn merged_sketches_count_shared_values_once() {
        let mut random = fastrand::Rng::with_seed(1);
        let hashes: Vec<u64> = (0..60_000).map(|_| random.u64(..)).collect();
        let [mut first, mut second] = [(); 2].map(|()| DistinctSketch::default());
        hashes[..40_000].iter().for_each(|hash| first.add(*hash));
        hashes[20_000..].iter().for_each(|hash| second.add(*hash));
        first.merge(&String::from(second).into());
        assert!(first.count().abs_diff(60_000) < 6_000, "{}", first.count());
    }

    #[test]
    fn a_hot_value_outlasts_many_rare_ones() {
        let mut frequent = FrequentValues::default();
        for batch in 0..5 {
            let values = (0..4000).map(|row| if row % 100 == 0 { -1 } else { batch * 4000 + row });
            let array = Int64Array::from_iter_values(values);
            frequent.add(&array, array.values().iter().map(|value| *value as u64).enumerate());
        }
        assert_eq!(frequent.exact_count(), None);
        assert_eq!(frequent.into_counts().collect::<Vec<_>>(), [(Value::Integer(-1), 200)]);
    }
}

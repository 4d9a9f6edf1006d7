//! A count and a checksum of rows that do not depend on their order.

use std::iter::Sum;
use std::ops::Add;
use std::slice;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use skep_keystore::hash::hash_keys;
use skep_layout::render;

use crate::Result;

/// Stands in for the hash of NULL.
const NULL: u64 = 0x6e75_6c6c_6e75_6c6c;
const ODD: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checksum {
    pub rows: u64,
    sum: u64,
}

impl Checksum {
    pub fn of(batch: &RecordBatch) -> Result<Self> {
        let mut rows = vec![0_u64; batch.num_rows()];
        for column in batch.columns() {
            let values = hash_keys(slice::from_ref(&flat(column)))?;
            for (row, (hash, value)) in rows.iter_mut().zip(values).enumerate() {
                let value = if column.is_valid(row) { value } else { NULL };
                // Not a plain sum, or values could change rows unnoticed.
                let mixed = (*hash ^ value).wrapping_mul(ODD);
                *hash = mixed ^ (mixed >> 32);
            }
        }
        Ok(Self { rows: rows.len() as u64, sum: rows.into_iter().fold(0, u64::wrapping_add) })
    }
}

fn flat(column: &ArrayRef) -> ArrayRef {
    if !column.data_type().is_nested() {
        return column.clone();
    }
    Arc::new((0..column.len()).map(|row| render::cell(column, row)).collect::<StringArray>())
}

impl Add for Checksum {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, sum: self.sum.wrapping_add(other.sum) }
    }
}

impl Sum for Checksum {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Self::add)
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::Int32Array;

    use super::*;

    fn checksum(rows: &[(Option<i32>, &str)]) -> Checksum {
        let numbers: ArrayRef = Arc::new(rows.iter().map(|row| row.0).collect::<Int32Array>());
        let texts: ArrayRef = Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row.1)));
        Checksum::of(&RecordBatch::try_from_iter([("n", numbers), ("t", texts)]).unwrap()).unwrap()
    }

    #[test]
    fn order_and_batches_do_not_matter_and_values_do() {
        let (a, b) = ((Some(0), "a"), (Some(2), "b"));
        assert_eq!(checksum(&[a, b]), checksum(&[b]) + checksum(&[a]));
        for other in [[(a.0, b.1), (b.0, a.1)], [(None, a.1), b], [a, a]] {
            assert_ne!(checksum(&[a, b]), checksum(&other), "{other:?}");
        }
    }
}

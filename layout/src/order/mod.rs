//! Hive's sort order: ascending puts NULLs first and descending puts them last; text compares as unsigned
//! bytes; floats run -Infinity, …, -0.0, 0.0, …, Infinity, NaN.
//!
//! That is Arrow's total order, except that Hive has one NaN where Arrow has many, some of them first.

mod check;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

use arrow::array::{ArrayRef, DynComparator, make_comparator};
use arrow::compute::SortOptions;
use arrow::error::ArrowError;

use crate::Direction;
use crate::float::{self, Zeros};
pub use check::{Descent, OrderCheck};

/// What Arrow's kernels need in order to sort a [`comparable`] column as Hive does.
pub fn sort_options(direction: Direction) -> SortOptions {
    SortOptions { descending: direction.descends(), nulls_first: direction.nulls_first() }
}

/// `array` with every NaN, at any depth, made the one that sorts last. Free for types without floats.
pub fn comparable(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    float::canonical(array, Zeros::Apart)
}

fn all_comparable(columns: &[ArrayRef]) -> Result<Vec<ArrayRef>, ArrowError> {
    columns.iter().map(comparable).collect()
}

/// Compares a row of one set of sort columns with a row of another.
pub struct RowComparator {
    columns: Vec<DynComparator>,
}

impl RowComparator {
    pub fn new(
        left: &[ArrayRef],
        right: &[ArrayRef],
        directions: &[Direction],
    ) -> Result<Self, ArrowError> {
        let columns = itertools::izip!(left, right, directions).map(|(left, right, &direction)| {
            make_comparator(&comparable(left)?, &comparable(right)?, sort_options(direction))
        });
        Ok(Self { columns: columns.collect::<Result<_, _>>()? })
    }

    pub fn compare(&self, left: usize, right: usize) -> Ordering {
        let mut verdicts = self.columns.iter().map(|compare| compare(left, right));
        verdicts.find(|verdict| verdict.is_ne()).unwrap_or(Ordering::Equal)
    }
}

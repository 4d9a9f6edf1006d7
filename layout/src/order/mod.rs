//! Hive's sort order: ascending puts NULLs first and descending puts them last; text compares as unsigned
//! bytes; floats run -Infinity, …, -0.0, 0.0, …, Infinity, NaN.
//!
//! That is Arrow's total order, except that Hive has one NaN where Arrow has many, some of them first.

mod check;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DynComparator, make_array, make_comparator};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::error::ArrowError;

use crate::Direction;

pub use check::{Descent, OrderCheck};

/// What Arrow's kernels need in order to sort a [`comparable`] column as Hive does.
pub fn sort_options(direction: Direction) -> SortOptions {
    let descending = direction == Direction::Descending;
    SortOptions { descending, nulls_first: !descending }
}

/// `array` with every NaN, at any depth, made the one that sorts last. Free for types without floats.
pub fn comparable(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    Ok(match array.data_type() {
        DataType::Float32 => {
            let one_nan =
                |value: f32| if value.is_nan() { f32::from_bits(0x7fc0_0000) } else { value };
            Arc::new(array.as_primitive::<Float32Type>().unary::<_, Float32Type>(one_nan))
        }
        DataType::Float64 => {
            let one_nan =
                |value: f64| if value.is_nan() { f64::from_bits(0x7ff8 << 48) } else { value };
            Arc::new(array.as_primitive::<Float64Type>().unary::<_, Float64Type>(one_nan))
        }
        nested if holds_floats(nested) => {
            let data = array.to_data();
            let children = data
                .child_data()
                .iter()
                .map(|child| Ok(comparable(&make_array(child.clone()))?.to_data()));
            let children = children.collect::<Result<_, ArrowError>>()?;
            make_array(data.into_builder().child_data(children).build()?)
        }
        _ => array.clone(),
    })
}

fn holds_floats(data_type: &DataType) -> bool {
    match data_type {
        DataType::List(field) | DataType::Map(field, _) => holds_floats(field.data_type()),
        DataType::Struct(fields) => fields.iter().any(|field| holds_floats(field.data_type())),
        DataType::Dictionary(_, values) => holds_floats(values),
        other => other.is_floating(),
    }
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

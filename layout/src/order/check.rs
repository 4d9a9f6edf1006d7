//! Counts the places where a stream of batches is out of order.

use arrow::array::{Array, ArrayRef, AsArray, UInt64Array, make_comparator};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp;
use arrow::compute::{SortOptions, take};
use arrow::datatypes::{DataType, Date32Type, Int32Type, Int64Type};
use arrow::error::ArrowError;

use super::{all_comparable, sort_options};
use crate::Direction;
use crate::simd::vectorised;

/// A row that sorts before the one above it.
#[derive(Debug, Clone)]
pub struct Descent {
    /// Counted from 0 over all batches.
    pub row: u64,
    /// The sort key of the row above, as arrays of one value.
    pub previous: Vec<ArrayRef>,
    pub current: Vec<ArrayRef>,
}

/// Follows the sort columns of one file, batch by batch, comparing every row with the one above.
#[derive(Debug)]
pub struct OrderCheck {
    options: Vec<SortOptions>,
    last_key: Option<Vec<ArrayRef>>,
    rows: u64,
    descents: u64,
    first: Option<Descent>,
}

impl OrderCheck {
    pub fn new(directions: impl IntoIterator<Item = Direction>) -> Self {
        let options = directions.into_iter().map(sort_options).collect();
        Self { options, last_key: None, rows: 0, descents: 0, first: None }
    }

    /// Takes the next rows, as one array for each sort column.
    pub fn push(&mut self, columns: &[ArrayRef]) -> Result<(), ArrowError> {
        let Some(last) = columns.first().and_then(|column| column.len().checked_sub(1)) else {
            return Ok(());
        };
        let columns = all_comparable(columns)?;
        if let Some(previous) = self.last_key.take() {
            self.compare(&previous, &key_at(&columns, 0)?, self.rows)?;
        }
        if !self.plainly_sorted(&columns) {
            let slice =
                |start| columns.iter().map(|column| column.slice(start, last)).collect::<Vec<_>>();
            self.compare(&slice(0), &slice(1), self.rows + 1)?;
        }
        self.last_key = Some(key_at(&columns, last)?);
        self.rows += last as u64 + 1;
        Ok(())
    }

    /// How many rows sort before the row above them.
    pub fn descents(&self) -> u64 {
        self.descents
    }

    pub fn first_descent(&self) -> Option<&Descent> {
        self.first.as_ref()
    }

    /// The common case, with no allocation: one ascending integer column that is in order.
    fn plainly_sorted(&self, columns: &[ArrayRef]) -> bool {
        let ([column], [SortOptions { descending: false, .. }]) = (columns, &self.options[..])
        else {
            return false;
        };
        column.null_count() == 0
            && match column.data_type() {
                DataType::Int32 => ascends(column.as_primitive::<Int32Type>().values()),
                DataType::Int64 => ascends(column.as_primitive::<Int64Type>().values()),
                DataType::Date32 => ascends(column.as_primitive::<Date32Type>().values()),
                _ => false,
            }
    }

    /// Counts the rows of `below`, the first of which is `first_row`, that sort before their row of `above`.
    fn compare(
        &mut self,
        above: &[ArrayRef],
        below: &[ArrayRef],
        first_row: u64,
    ) -> Result<(), ArrowError> {
        // From the last column to the first: a later column matters only where the earlier ones tie.
        let mut descends: Option<BooleanBuffer> = None;
        for ((above, below), &options) in above.iter().zip(below).zip(&self.options).rev() {
            let here = sorts_after(above, below, options)?;
            descends = Some(match descends.filter(|later| later.count_set_bits() > 0) {
                Some(later) => &here | &(&later & &!&sorts_after(below, above, options)?),
                None => here,
            });
        }
        let Some(descends) = descends else { return Ok(()) };
        self.descents += descends.count_set_bits() as u64;
        if let (None, Some(at)) = (&self.first, descends.set_indices().next()) {
            let (previous, current) = (key_at(above, at)?, key_at(below, at)?);
            self.first = Some(Descent { row: first_row + at as u64, previous, current });
        }
        Ok(())
    }
}

fn ascends<T: Ord + Copy>(values: &[T]) -> bool {
    vectorised(
        #[inline(always)]
        || {
            values
                .iter()
                .zip(&values[1..])
                .fold(true, |sorted, (above, below)| sorted & (above <= below))
        },
    )
}

/// Where `left` sorts strictly after `right`.
fn sorts_after(
    left: &ArrayRef,
    right: &ArrayRef,
    options: SortOptions,
) -> Result<BooleanBuffer, ArrowError> {
    if left.data_type().is_nested() {
        let compare = make_comparator(left, right, options)?;
        return Ok(BooleanBuffer::collect_bool(left.len(), |row| compare(row, row).is_gt()));
    }
    let (by_value, nulls) =
        if options.descending { cmp::lt(left, right)? } else { cmp::gt(left, right)? }.into_parts();
    let Some(both_valid) = nulls else { return Ok(by_value) };
    let valid = |array: &ArrayRef| {
        array
            .logical_nulls()
            .map_or_else(|| BooleanBuffer::new_set(array.len()), |n| n.into_inner())
    };
    let by_null = if options.nulls_first {
        &valid(left) & &!&valid(right)
    } else {
        &!&valid(left) & &valid(right)
    };
    Ok(&(&by_value & both_valid.inner()) | &by_null)
}

/// One row with its dictionaries undone, so that it compares with a row of any other batch.
fn key_at(columns: &[ArrayRef], row: usize) -> Result<Vec<ArrayRef>, ArrowError> {
    let plain = |column: &ArrayRef| match column.as_any_dictionary_opt() {
        Some(dictionary) => take(dictionary.values(), &dictionary.keys().slice(row, 1), None),
        None => take(column, &UInt64Array::from(vec![row as u64]), None),
    };
    columns.iter().map(plain).collect()
}

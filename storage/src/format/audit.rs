//! Holds what a footer says of a column against the values, as they are stored.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{cast, max, max_binary, min, min_binary, take};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};

use super::arrays::without_nulls;
use super::fault::Outcome;
use super::prune::{ColumnStats, Extremes, Scalar};
use super::time::moments;

/// Statistics of some rows of a block, numbered from its start.
pub struct Claim {
    pub rows: Range<u64>,
    pub stats: ColumnStats,
}

/// Follows one column through one block. Each claim is reported at most once.
pub struct Audit {
    /// Each with the NULLs seen so far, in descending order of first row.
    waiting: Vec<(Claim, u64)>,
    open: Vec<(Claim, u64)>,
    row: u64,
}

impl Audit {
    pub fn new(mut claims: Vec<Claim>) -> Self {
        claims.retain(|claim| !claim.rows.is_empty());
        claims.sort_by_key(|claim| std::cmp::Reverse(claim.rows.start));
        Self {
            waiting: claims.into_iter().map(|claim| (claim, 0)).collect(),
            open: Vec::new(),
            row: 0,
        }
    }

    /// Takes the next rows, and gives the rows of each claim that they refute, with how.
    pub fn push(&mut self, array: &ArrayRef) -> Outcome<Vec<(Range<u64>, &'static str)>> {
        let (first, mut refuted) = (self.row, Vec::new());
        let end = first + array.len() as u64;
        while self.row < end {
            while let Some(due) = self.waiting.pop_if(|(claim, _)| claim.rows.start <= self.row) {
                self.open.push(due);
            }
            let edges = self.open.iter().map(|(claim, _)| claim.rows.end);
            let next = edges
                .chain(self.waiting.last().map(|(claim, _)| claim.rows.start))
                .fold(end, u64::min);
            let rows = array.slice((self.row - first) as usize, (next - self.row) as usize);
            let has_bounds = self.open.iter().any(|(claim, _)| claim.stats.extremes.is_some());
            let found = if has_bounds { extremes(&rows)? } else { None };
            let nulls = rows.logical_null_count();
            self.open.retain_mut(|(Claim { rows: span, stats }, seen)| {
                *seen += nulls as u64;
                let is_whole = span.end == next;
                let is_miscounted = (nulls > 0 && !stats.has_nulls)
                    || (nulls < rows.len() && !stats.has_values)
                    || (is_whole && stats.nulls.is_some_and(|stated| stated != *seen));
                let fault = match stats.extremes.as_ref().zip(found.as_ref()) {
                    _ if is_miscounted => Some("its NULLs are miscounted"),
                    Some((stated, found)) if is_below(&found.min, &stated.min) => {
                        Some("a value is below the stated minimum")
                    }
                    Some((stated, found)) if is_below(&stated.max, &found.max) => {
                        Some("a value is above the stated maximum")
                    }
                    _ => None,
                };
                refuted.extend(fault.map(|fault| (span.clone(), fault)));
                fault.is_none() && !is_whole
            });
            self.row = next;
        }
        Ok(refuted)
    }
}

fn is_below(a: &Scalar, b: &Scalar) -> bool {
    std::mem::discriminant(a) == std::mem::discriminant(b) && a < b
}

/// NaN is left out, as writers differ on it. `None` for a type whose statistics are not used.
fn extremes(array: &ArrayRef) -> Outcome<Option<Extremes>> {
    Ok(match array.data_type() {
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            extremes(&take(dictionary.values(), dictionary.keys(), None)?)?
        }
        DataType::Utf8 | DataType::Binary => {
            let bytes = cast(array, &DataType::Binary)?;
            min_binary(bytes.as_binary::<i32>())
                .zip(max_binary(bytes.as_binary::<i32>()))
                .map(Extremes::bytes)
        }
        DataType::Decimal128(..) => {
            let values = array.as_primitive::<Decimal128Type>();
            min(values).zip(max(values)).map(|(min, max)| Extremes::integers(min, max))
        }
        DataType::Float32 | DataType::Float64 => {
            let values = cast(array, &DataType::Float64)?;
            Extremes::of_floats(
                values
                    .as_primitive::<Float64Type>()
                    .iter()
                    .flatten()
                    .filter(|value| !value.is_nan()),
            )
        }
        DataType::Timestamp(..) | DataType::FixedSizeBinary(12) => {
            let all = moments(&without_nulls(array)?)?;
            all.iter()
                .min()
                .zip(all.iter().max())
                .map(|(min, max)| Extremes::integers(min.as_nanos(), max.as_nanos()))
        }
        DataType::Boolean
        | DataType::Date32
        | DataType::Int8
        | DataType::Int16
        | DataType::Int32
        | DataType::Int64 => {
            let values = cast(array, &DataType::Int64)?;
            let values = values.as_primitive::<Int64Type>();
            min(values).zip(max(values)).map(|(min, max)| Extremes::integers(min, max))
        }
        _ => None,
    })
}

//! The least and greatest value in one integer column of a key.
//!
//! Files whose spans are apart share no key, so where ids rise with time, a new day need not be
//! compared with the old ones.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use serde::{Deserialize, Serialize};
use skep_layout::simd::vectorised;
use skep_storage::Result;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Span {
    pub least: i64,
    pub greatest: i64,
}

impl Default for Span {
    /// Of no keys at all.
    fn default() -> Self {
        Self { least: i64::MAX, greatest: i64::MIN }
    }
}

impl Span {
    /// With no such column, it is the span that overlaps any other.
    pub fn of(column: Option<&ArrayRef>) -> Result<Self> {
        let Some(column) = column else { return Ok(Self { least: i64::MIN, greatest: i64::MAX }) };
        let column = cast(column, &DataType::Int64)?;
        let column = column.as_primitive::<Int64Type>();
        let widen = |span: Self, value| span.joined(Self { least: value, greatest: value });
        Ok(match column.nulls() {
            Some(_) => column.iter().flatten().fold(Self::default(), widen),
            None => vectorised(
                #[inline(always)]
                || column.values().iter().copied().fold(Self::default(), widen),
            ),
        })
    }

    #[inline]
    pub fn joined(self, other: Self) -> Self {
        Self { least: self.least.min(other.least), greatest: self.greatest.max(other.greatest) }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.least.max(other.least) <= self.greatest.min(other.greatest)
    }
}

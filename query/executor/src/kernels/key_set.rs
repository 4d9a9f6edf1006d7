//! The distinct keys of one side of a join, by which the other side is pruned.

use std::ops::Bound::Included;

use arrow::array::{Array, ArrayRef, BooleanArray, UInt32Array};
use arrow::compute::{concat, take};
use arrow::datatypes::DataType;
use itertools::{Itertools, MinMaxResult};
use skep_layout::Value;
use skep_storage::format::Test;

use super::key_table::{ABSENT, KeyTable, first_rows};
use crate::Result;

/// More keys are tested against statistics by their range alone.
const LONGEST_LIST: usize = 4096;

pub struct KeySet {
    table: KeyTable,
    values: Vec<ArrayRef>,
}

impl KeySet {
    pub fn new(data_type: &DataType) -> Result<Self> {
        Ok(Self { table: KeyTable::new([data_type], 0)?, values: Vec::new() })
    }

    pub fn add(&mut self, keys: &ArrayRef) -> Result<()> {
        let known = self.table.len();
        let numbers = self.table.intern(std::slice::from_ref(keys))?;
        if self.table.len() > known {
            self.values.push(take(keys, &UInt32Array::from(first_rows(&numbers, known)), None)?);
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        2 * self.table.bytes()
    }

    pub fn contains(&self, keys: &ArrayRef) -> Result<BooleanArray> {
        let numbers = self.table.find(std::slice::from_ref(keys))?;
        Ok(numbers.iter().map(|number| *number != ABSENT).collect_vec().into())
    }

    /// A test that every key passes, NULL among them.
    pub fn as_test(&self) -> Result<Option<Test>> {
        if self.values.is_empty() {
            return Ok(Some(Test::In(Vec::new())));
        }
        let keys = concat(&self.values.iter().map(AsRef::as_ref).collect_vec())?;
        if keys.data_type().is_floating() || keys.data_type().is_nested() {
            return Ok(None);
        }
        let values = (0..keys.len()).map(|row| Value::from_arrow(&keys, row));
        if keys.len() <= LONGEST_LIST {
            return Ok(values.collect::<Option<_>>().map(Test::In));
        }
        Ok(match values.minmax() {
            MinMaxResult::MinMax(Some(least), Some(most)) if !least.is_null() => {
                Some(Test::Range(Included(least), Included(most)))
            }
            _ => None,
        })
    }
}

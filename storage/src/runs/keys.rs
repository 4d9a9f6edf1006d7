//! Sort keys, reduced to three shapes that compare without looking at their type.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch};
use arrow::buffer::{NullBuffer, ScalarBuffer};
use arrow::compute::cast;
use arrow::datatypes::{ArrowNativeType, DataType, Decimal128Type};
use arrow::error::ArrowError;
use arrow::row::{RowConverter, SortField};
use serde::{Deserialize, Serialize};
use skep_layout::Direction;
use skep_layout::float::sort_word;

/// One column to sort by. Ascending puts NULLs first and descending puts them last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SortKey {
    /// The column's position in the batch.
    pub column: usize,
    pub direction: Direction,
}

impl SortKey {
    pub fn ascending(column: usize) -> Self {
        Self { column, direction: Direction::Ascending }
    }
}

/// The columns to sort by, most significant first. Under the empty order all rows tie.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order(Arc<[SortKey]>);

impl Order {
    pub fn new(keys: impl IntoIterator<Item = SortKey>) -> Self {
        Self(keys.into_iter().collect())
    }

    pub fn ascending(columns: impl IntoIterator<Item = usize>) -> Self {
        Self::new(columns.into_iter().map(SortKey::ascending))
    }

    pub fn keys(&self) -> &[SortKey] {
        &self.0
    }
}

/// The sort keys of one batch, to compare its rows with each other or with another batch's.
pub struct SortKeys {
    pub(super) columns: Vec<KeyColumn>,
}

impl SortKeys {
    pub fn new(batch: &RecordBatch, order: &Order) -> Result<Self, ArrowError> {
        let columns =
            order.keys().iter().map(|key| KeyColumn::new(batch.column(key.column), key.direction));
        Ok(Self { columns: columns.collect::<Result<_, _>>()? })
    }

    /// `other` must come from the same order over the same types.
    pub fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        self.compare_from(0, row, other, other_row)
    }

    #[inline]
    pub(super) fn compare_from(
        &self,
        column: usize,
        row: usize,
        other: &Self,
        other_row: usize,
    ) -> Ordering {
        let pairs = self.columns[column..].iter().zip(&other.columns[column..]);
        let mut orderings = pairs.map(|(ours, theirs)| ours.compare(row, theirs, other_row));
        orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    }
}

pub(super) struct KeyColumn {
    values: Values,
    pub nulls: Option<NullBuffer>,
    pub direction: Direction,
}

enum Values {
    /// Anything of up to 64 bits, mapped so that unsigned order is Hive's order.
    Words(Vec<u64>),
    Wide(ScalarBuffer<i128>),
    Bytes(BinaryArray),
}

const SIGN: u64 = 1 << 63;
/// A word of a string holds this many of its bytes, then how many remain, up to one more.
const WORD_BYTES: usize = 7;

impl KeyColumn {
    pub fn new(array: &ArrayRef, direction: Direction) -> Result<Self, ArrowError> {
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        Ok(Self { values: Values::of(array)?, nulls, direction })
    }

    #[inline]
    fn compare(&self, row: usize, other: &Self, other_row: usize) -> Ordering {
        let ascending = match (self.is_valid(row), other.is_valid(other_row)) {
            (true, true) => match (&self.values, &other.values) {
                (Values::Words(ours), Values::Words(theirs)) => ours[row].cmp(&theirs[other_row]),
                (Values::Wide(ours), Values::Wide(theirs)) => ours[row].cmp(&theirs[other_row]),
                (Values::Bytes(ours), Values::Bytes(theirs)) => {
                    ours.value(row).cmp(theirs.value(other_row))
                }
                _ => unreachable!("sort keys of different types"),
            },
            (ours, theirs) if self.direction.is_usual() => ours.cmp(&theirs),
            (ours, theirs) => theirs.cmp(&ours),
        };
        if self.direction.descends() { ascending.reverse() } else { ascending }
    }

    #[inline]
    pub fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// Fills `words` with word number `depth` of each row. Values sort as their sequences of words do.
    pub fn words(&self, rows: &[u32], depth: usize, words: &mut Vec<u64>) {
        let flip = self.flip();
        let rows = rows.iter().map(|&row| row as usize);
        words.clear();
        match &self.values {
            Values::Words(values) => words.extend(rows.map(|row| values[row] ^ flip)),
            Values::Wide(values) if depth == 0 => {
                words.extend(rows.map(|row| (values[row] >> 64) as u64 ^ SIGN ^ flip))
            }
            Values::Wide(values) => words.extend(rows.map(|row| values[row] as u64 ^ flip)),
            Values::Bytes(values) => {
                words.extend(
                    rows.map(|row| string_word(&values.value(row)[depth * WORD_BYTES..]) ^ flip),
                );
            }
        }
    }

    /// Whether values that share `word` at `depth` can still differ.
    pub fn continues(&self, word: u64, depth: usize) -> bool {
        match self.values {
            Values::Words(_) => false,
            Values::Wide(_) => depth == 0,
            Values::Bytes(_) => usize::from((word ^ self.flip()) as u8) > WORD_BYTES,
        }
    }

    fn flip(&self) -> u64 {
        if self.direction.descends() { u64::MAX } else { 0 }
    }
}

impl Values {
    fn of(array: &ArrayRef) -> Result<Self, ArrowError> {
        Ok(match array.data_type() {
            DataType::Boolean => {
                Self::Words(array.as_boolean().values().iter().map(u64::from).collect())
            }
            DataType::Int8 => words(array, |value: i8| signed(value.into())),
            DataType::Int16 => words(array, |value: i16| signed(value.into())),
            DataType::Int32 | DataType::Date32 => words(array, |value: i32| signed(value.into())),
            DataType::Int64 | DataType::Timestamp(..) => words(array, signed),
            DataType::UInt32 => words(array, |value: u32| value.into()),
            DataType::UInt64 => words(array, |value: u64| value),
            DataType::Float32 => words(array, |value: f32| sort_word(value.into())),
            DataType::Float64 => words(array, sort_word),
            DataType::Decimal128(..) => {
                Self::Wide(array.as_primitive::<Decimal128Type>().values().clone())
            }
            DataType::Utf8 => Self::Bytes(array.as_string::<i32>().clone().into()),
            DataType::Binary => Self::Bytes(array.as_binary().clone()),
            DataType::Utf8View | DataType::LargeUtf8 => Self::of(&cast(array, &DataType::Utf8)?)?,
            DataType::Dictionary(_, values) => Self::of(&cast(array, values)?)?,
            other => {
                let converter = RowConverter::new(vec![SortField::new(other.clone())])?;
                Self::Bytes(
                    converter.convert_columns(std::slice::from_ref(array))?.try_into_binary()?,
                )
            }
        })
    }
}

fn words<T: ArrowNativeType>(array: &ArrayRef, word: impl Fn(T) -> u64) -> Values {
    let data = array.to_data();
    Values::Words(data.buffer::<T>(0)[..array.len()].iter().map(|&value| word(value)).collect())
}

fn signed(value: i64) -> u64 {
    value as u64 ^ SIGN
}

#[inline]
fn string_word(rest: &[u8]) -> u64 {
    if let Some(head) = rest.first_chunk::<8>() {
        return u64::from_be_bytes(*head) & !0xff | (WORD_BYTES as u64 + 1);
    }
    let mut word = [0; 8];
    word[..rest.len()].copy_from_slice(rest);
    u64::from_be_bytes(word) | rest.len() as u64
}

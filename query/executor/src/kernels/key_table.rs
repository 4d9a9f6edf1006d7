//! Numbers keys densely, in the order of their first rows. Joins and groupings both start here.
//!
//! Each column has a table typed on its values. A key of several columns is the pair of the number
//! of its first columns and the number of its next.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::{
    ArrowNativeType, DataType, Decimal128Type, Float32Type, Float64Type, Int32Type,
};
use arrow::row::{RowConverter, Rows, SortField};
use skep_layout::float::{Float, Zeros};

use super::batch::decode;
use super::slots::{Bytes, Slots, Words};
use crate::Result;

/// The number of a key that is not in the table.
pub const ABSENT: u32 = u32::MAX;

pub struct KeyTable {
    columns: Vec<ColumnTable>,
    pairs: Vec<Slots<Words>>,
}

impl KeyTable {
    /// For keys of at least one column, with room for `keys` of them.
    pub fn new<'a>(types: impl IntoIterator<Item = &'a DataType>, keys: usize) -> Result<Self> {
        let columns = types.into_iter().map(|data_type| ColumnTable::new(data_type, keys));
        let columns: Vec<_> = columns.collect::<Result<_>>()?;
        Ok(Self { pairs: columns.iter().skip(1).map(|_| Slots::new(keys)).collect(), columns })
    }

    pub fn len(&self) -> usize {
        self.pairs.last().map_or_else(|| self.columns[0].len(), Slots::len)
    }

    pub fn bytes(&self) -> usize {
        let columns = self.columns.iter().map(ColumnTable::bytes);
        columns.chain(self.pairs.iter().map(Slots::bytes)).sum()
    }

    /// The number of each row's key, which is added if it is new. NULL is a value like any other.
    pub fn intern(&mut self, key: &[ArrayRef]) -> Result<Vec<u32>> {
        let mut numbers = self.columns[0].intern(&key[0])?;
        for (position, pairs) in self.pairs.iter_mut().enumerate() {
            let next = self.columns[position + 1].intern(&key[position + 1])?;
            numbers.iter_mut().zip(next).for_each(|(a, b)| *a = pairs.intern(&pair(*a, b)));
        }
        Ok(numbers)
    }

    /// The number of each row's key, or [`ABSENT`].
    pub fn find(&self, key: &[ArrayRef]) -> Result<Vec<u32>> {
        let mut numbers = self.columns[0].find(&key[0])?;
        for (position, pairs) in self.pairs.iter().enumerate() {
            let next = self.columns[position + 1].find(&key[position + 1])?;
            numbers.iter_mut().zip(next).for_each(|(a, b)| *a = pairs.find(&pair(*a, b)));
        }
        Ok(numbers)
    }
}

/// The first row of each key that is numbered `known` or higher.
pub fn first_rows(numbers: &[u32], known: usize) -> Vec<u32> {
    let (mut rows, mut count) = (vec![0; numbers.len() + 1], 0);
    for (row, number) in numbers.iter().enumerate() {
        rows[count] = row as u32;
        count += usize::from(*number as usize == known + count);
    }
    rows.truncate(count);
    rows
}

fn pair(first: u32, second: u32) -> u64 {
    u64::from(first) << 32 | u64::from(second)
}

struct ColumnTable {
    values: Values,
    /// The last dictionary seen, and the number of each of its entries that has been used.
    dictionary: Option<(ArrayRef, Vec<u32>)>,
}

enum Values {
    Words(Slots<Words>),
    Text(Slots<Bytes>),
    /// Any other type, in Arrow's row format.
    Encoded(Slots<Bytes>, RowConverter),
}

impl ColumnTable {
    fn new(data_type: &DataType, keys: usize) -> Result<Self> {
        let values = match data_type {
            DataType::Utf8 => Values::Text(Slots::new(keys)),
            DataType::Decimal128(..=18, _) => Values::Words(Slots::new(keys)),
            _ if data_type.primitive_width().is_some_and(|width| width <= 8) => {
                Values::Words(Slots::new(keys))
            }
            _ => {
                let converter = RowConverter::new(vec![SortField::new(data_type.clone())])?;
                Values::Encoded(Slots::new(keys), converter)
            }
        };
        Ok(Self { values, dictionary: None })
    }

    fn len(&self) -> usize {
        match &self.values {
            Values::Words(slots) => slots.len(),
            Values::Text(slots) | Values::Encoded(slots, _) => slots.len(),
        }
    }

    fn bytes(&self) -> usize {
        match &self.values {
            Values::Words(slots) => slots.bytes(),
            Values::Text(slots) | Values::Encoded(slots, _) => slots.bytes(),
        }
    }

    fn intern(&mut self, column: &ArrayRef) -> Result<Vec<u32>> {
        let (rows, nulls) = (column.len(), column.logical_nulls());
        Ok(match &mut self.values {
            Values::Words(slots) => {
                let words = &words(column)[..];
                slots.intern_all(rows, nulls, |row| &words[row])
            }
            Values::Text(slots) => match column.as_dictionary_opt::<Int32Type>() {
                Some(coded) => {
                    let entries = coded.values();
                    self.dictionary.take_if(|(known, _)| !Arc::ptr_eq(known, entries));
                    let fresh = || (Arc::clone(entries), vec![ABSENT; entries.len()]);
                    let (_, numbers) = self.dictionary.get_or_insert_with(fresh);
                    let texts = entries.as_string::<i32>();
                    let number = |(row, entry): (usize, &i32)| {
                        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                            return slots.intern_null();
                        }
                        let number = &mut numbers[*entry as usize];
                        if *number == ABSENT {
                            *number = slots.intern(texts.value(*entry as usize).as_bytes());
                        }
                        *number
                    };
                    coded.keys().values().iter().enumerate().map(number).collect()
                }
                None => {
                    let texts = column.as_string::<i32>();
                    slots.intern_all(rows, nulls, |row| texts.value(row).as_bytes())
                }
            },
            Values::Encoded(slots, converter) => {
                let encoded = encode(converter, column)?;
                slots.intern_all(rows, None, |row| encoded.row(row).data())
            }
        })
    }

    fn find(&self, column: &ArrayRef) -> Result<Vec<u32>> {
        let column = &decode(column)?;
        let (rows, nulls) = (column.len(), column.logical_nulls());
        Ok(match &self.values {
            Values::Words(slots) => {
                let words = &words(column)[..];
                slots.find_all(rows, nulls, |row| &words[row])
            }
            Values::Text(slots) => {
                let texts = column.as_string::<i32>();
                slots.find_all(rows, nulls, |row| texts.value(row).as_bytes())
            }
            Values::Encoded(slots, converter) => {
                let encoded = encode(converter, column)?;
                slots.find_all(rows, None, |row| encoded.row(row).data())
            }
        })
    }
}

fn encode(converter: &RowConverter, column: &ArrayRef) -> Result<Rows> {
    Ok(converter.convert_columns(&[skep_layout::order::comparable(column)?])?)
}

/// Each value as a word that is equal exactly where the values are.
fn words(column: &ArrayRef) -> ScalarBuffer<u64> {
    fn raw<T: ArrowNativeType>(column: &dyn Array) -> ScalarBuffer<T> {
        let data = column.to_data();
        ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
    }
    fn each<T: Copy>(values: &[T], word: impl Fn(T) -> u64) -> ScalarBuffer<u64> {
        values.iter().map(|value| word(*value)).collect::<Vec<_>>().into()
    }
    let float = |value: f64| value.canonical(Zeros::Equal).to_bits();
    match (column.data_type(), column.data_type().primitive_width()) {
        (DataType::Float64, _) => each(column.as_primitive::<Float64Type>().values(), float),
        (DataType::Float32, _) => {
            each(column.as_primitive::<Float32Type>().values(), |value| float(value.into()))
        }
        (DataType::Decimal128(..), _) => {
            each(column.as_primitive::<Decimal128Type>().values(), |value| value as u64)
        }
        (_, Some(1)) => each(&raw::<u8>(column), u64::from),
        (_, Some(2)) => each(&raw::<u16>(column), u64::from),
        (_, Some(4)) => each(&raw::<u32>(column), u64::from),
        _ => raw(column),
    }
}

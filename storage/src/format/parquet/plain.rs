//! Parquet's plain encoding, decoded.

use std::sync::Arc;

use arrow::array::{ArrayRef, ArrowPrimitiveType, Decimal128Array, PrimitiveArray};
use arrow::buffer::Buffer;
use arrow::datatypes::{
    DataType, Date32Type, Float32Type, Float64Type, Int32Type, Int64Type, TimeUnit,
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType,
};
use bytes::{Buf, Bytes};
use parquet::basic::Type as Physical;
use parquet::schema::types::ColumnDescriptor;

use super::values;
use crate::format::decoded::{self, STRIDE, word_at};
use crate::format::fault::{Fault, Outcome};
use crate::format::time::{from_int96, timestamp_array};
use crate::runs::gather;

pub struct Plain {
    data_type: DataType,
    layout: Layout,
}

enum Layout {
    /// So many bytes for each value.
    Fixed(usize, Convert),
    /// Each value follows its length.
    Strings,
}

/// From the bytes of whole values, their width and their type.
type Convert = fn(&[u8], usize, &DataType) -> ArrayRef;

impl Plain {
    /// `None` for the rarer types, which are left to the `parquet` crate.
    pub fn of(column: &ColumnDescriptor, data_type: &DataType) -> Option<Self> {
        use {DataType as A, Physical as P};
        let layout = match (column.physical_type(), values::width(column)) {
            (_, None) if matches!(data_type, A::Utf8 | A::Binary) => Layout::Strings,
            (physical, Some(width @ 1..)) => {
                let convert: Convert = match (physical, data_type) {
                    (P::INT32, A::Int32) => copied::<Int32Type>,
                    (P::INT32, A::Date32) => copied::<Date32Type>,
                    (P::INT64, A::Int64) => copied::<Int64Type>,
                    (P::FLOAT, A::Float32) => copied::<Float32Type>,
                    (P::DOUBLE, A::Float64) => copied::<Float64Type>,
                    (P::INT64, A::Timestamp(unit, _)) => match unit {
                        TimeUnit::Millisecond => copied::<TimestampMillisecondType>,
                        TimeUnit::Microsecond => copied::<TimestampMicrosecondType>,
                        TimeUnit::Nanosecond => copied::<TimestampNanosecondType>,
                        TimeUnit::Second => return None,
                    },
                    (P::INT32 | P::INT64, A::Decimal128(..)) => integer_decimals,
                    (P::FIXED_LEN_BYTE_ARRAY, A::Decimal128(..)) if width <= 16 => wide_decimals,
                    (P::INT96, _) => timestamps,
                    _ => return None,
                };
                Layout::Fixed(width, convert)
            }
            _ => return None,
        };
        Some(Self { data_type: data_type.clone(), layout })
    }

    /// Takes `count` values off the front of `bytes`.
    pub fn read(&self, bytes: &mut Bytes, count: usize) -> Outcome<ArrayRef> {
        let (array, length) = match self.layout {
            Layout::Fixed(width, convert) => {
                let values = bytes.get(..count * width).ok_or_else(Fault::cut_short)?;
                (convert(values, width, &self.data_type), values.len())
            }
            Layout::Strings => self.strings(bytes, count, 0..count)?,
        };
        bytes.advance(length);
        Ok(array)
    }

    /// Takes `count` values too, but gives only those at these ascending places.
    pub fn read_at(&self, bytes: &mut Bytes, count: usize, places: &[u32]) -> Outcome<ArrayRef> {
        let Layout::Fixed(width, _) = self.layout else {
            let places = places.iter().map(|place| *place as usize);
            let (array, length) = self.strings(bytes, count, places)?;
            bytes.advance(length);
            return Ok(array);
        };
        if count * width > bytes.len() {
            return Err(Fault::cut_short());
        }
        let mut chosen = vec![0; places.len() * width + STRIDE];
        for (index, place) in places.iter().enumerate() {
            chosen[index * width..][..STRIDE]
                .copy_from_slice(&word_at::<STRIDE>(bytes, *place as usize * width));
        }
        bytes.advance(count * width);
        self.read(&mut chosen.into(), places.len())
    }

    /// Those at `places` among `count`. Also returns how many bytes all of them take.
    fn strings(
        &self,
        bytes: &[u8],
        count: usize,
        places: impl ExactSizeIterator<Item = usize> + Clone,
    ) -> Outcome<(ArrayRef, usize)> {
        let starts = string_starts(bytes, count).ok_or_else(Fault::cut_short)?;
        let span = |place: usize| starts[place] as usize + 4..starts[place + 1] as usize;
        let (offsets, data) = gather(bytes, places.map(span)).ok_or_else(Fault::cut_short)?;
        let is_text = self.data_type == DataType::Utf8;
        Ok((decoded::strings(offsets, data, is_text)?, starts[count] as usize))
    }
}

/// Where the length of each of `count` strings is, and where the last one ends.
fn string_starts(bytes: &[u8], count: usize) -> Option<Vec<u32>> {
    if count > bytes.len() / 4 {
        return None;
    }
    // Ids and codes have one length, which can be checked without waiting for each in turn.
    let first = word_at::<4>(bytes, 0);
    let size = 4 + u32::from_le_bytes(first) as usize;
    let all = count.checked_mul(size).and_then(|end| bytes.get(..end));
    if all.is_some_and(|all| all.chunks_exact(size).all(|value| value.starts_with(&first))) {
        return Some((0..count + 1).map(|place| (place * size) as u32).collect());
    }
    let (mut starts, mut at) = (vec![0; count + 1], 0);
    for next in &mut starts[1..] {
        at += 4 + u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize;
        *next = at as u32;
    }
    (at <= bytes.len()).then_some(starts)
}

fn copied<T: ArrowPrimitiveType>(bytes: &[u8], _: usize, data_type: &DataType) -> ArrayRef {
    let array = PrimitiveArray::<T>::new(Buffer::from_slice_ref(bytes).into(), None);
    Arc::new(array.with_data_type(data_type.clone()))
}

fn integer_decimals(bytes: &[u8], width: usize, data_type: &DataType) -> ArrayRef {
    let values: Vec<i128> = match width {
        4 => bytes.as_chunks().0.iter().map(|&value| i32::from_le_bytes(value).into()).collect(),
        _ => bytes.as_chunks().0.iter().map(|&value| i64::from_le_bytes(value).into()).collect(),
    };
    Arc::new(Decimal128Array::from(values).with_data_type(data_type.clone()))
}

/// Highest byte first. A whole word is loaded, and the next value's bytes are shifted out.
fn wide_decimals(bytes: &[u8], width: usize, data_type: &DataType) -> ArrayRef {
    let starts = (0..bytes.len() / width).map(move |index| index * width);
    let values: Vec<i128> = match width {
        ..=8 => {
            let short = move |at| i64::from_be_bytes(word_at(bytes, at)) >> (64 - 8 * width);
            starts.map(short).map(i128::from).collect()
        }
        _ => {
            starts.map(|at| i128::from_be_bytes(word_at(bytes, at)) >> (128 - 8 * width)).collect()
        }
    };
    Arc::new(Decimal128Array::from(values).with_data_type(data_type.clone()))
}

fn timestamps(bytes: &[u8], _: usize, _: &DataType) -> ArrayRef {
    timestamp_array(bytes.as_chunks().0.iter().copied().map(from_int96))
}

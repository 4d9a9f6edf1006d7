//! The 64-bit hash of a key. Summaries store it, so a change here needs a new summary version.

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow::error::ArrowError;
use skep_layout::float::{Zeros, canonical};
use skep_layout::simd::vectorised;
use xxhash_rust::xxh3::xxh3_64;

const START: u64 = 0x9e37_79b9_7f4a_7c15;

/// The hash of each row. Equal keys hash alike, whatever the width of their integers and the unit
/// of their timestamps. All NULLs hash alike.
pub fn hash_keys(columns: &[ArrayRef]) -> Result<Vec<u64>, ArrowError> {
    let mut hashes = Vec::new();
    append_hashes(&mut hashes, columns).map(|()| hashes)
}

/// Adds [`hash_keys`] to the end of `all`.
pub(crate) fn append_hashes(all: &mut Vec<u64>, columns: &[ArrayRef]) -> Result<(), ArrowError> {
    let start = all.len();
    all.resize(start + columns.first().map_or(0, |column| column.len()), START);
    let hashes = &mut all[start..];
    for column in columns {
        let nulls = column.nulls().map(|nulls| !nulls.inner());
        let before: Vec<_> = nulls
            .iter()
            .flat_map(|nulls| nulls.set_indices())
            .map(|row| (row, hashes[row]))
            .collect();
        absorb_column(hashes, &canonical(column, Zeros::Equal)?)?;
        before.into_iter().for_each(|(row, hash)| hashes[row] = mix(!hash));
    }
    Ok(())
}

/// Which rows have a whole key; `None` if all do.
pub fn whole_keys(columns: &[ArrayRef]) -> Option<NullBuffer> {
    let union = |all: Option<NullBuffer>, column: &ArrayRef| {
        NullBuffer::union(all.as_ref(), column.nulls())
    };
    columns.iter().fold(None, union).filter(|nulls| nulls.null_count() > 0)
}

fn absorb_column(hashes: &mut [u64], column: &ArrayRef) -> Result<(), ArrowError> {
    let rows = 0..column.len();
    match column.data_type() {
        DataType::Boolean => absorb(hashes, column.as_boolean().values().iter().map(u64::from)),
        DataType::Int8 => absorb_words::<Int8Type>(hashes, column, |value| value as u64),
        DataType::Int16 => absorb_words::<Int16Type>(hashes, column, |value| value as u64),
        DataType::Int32 => absorb_words::<Int32Type>(hashes, column, |value| value as u64),
        DataType::Int64 => absorb_words::<Int64Type>(hashes, column, |value| value as u64),
        DataType::Date32 => absorb_words::<Date32Type>(hashes, column, |value| value as u64),
        DataType::Float32 => {
            absorb_words::<Float32Type>(hashes, column, |value| value.to_bits().into())
        }
        DataType::Float64 => absorb_words::<Float64Type>(hashes, column, f64::to_bits),
        DataType::Decimal128(..) => absorb_words::<Decimal128Type>(hashes, column, narrowed),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            absorb_words::<TimestampNanosecondType>(hashes, column, |nanos| narrowed(nanos.into()));
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            let word = |micros| narrowed(i128::from(micros) * 1000);
            absorb_words::<TimestampMicrosecondType>(hashes, column, word);
        }
        DataType::Utf8 => {
            let texts = column.as_string::<i32>();
            absorb(hashes, rows.map(|row| xxh3_64(texts.value(row).as_bytes())));
        }
        DataType::Binary => {
            let values = column.as_binary::<i32>();
            absorb(hashes, rows.map(|row| xxh3_64(values.value(row))));
        }
        other => {
            return Err(ArrowError::InvalidArgumentError(format!("a key cannot be a {other}")));
        }
    }
    Ok(())
}

fn absorb_words<T: ArrowPrimitiveType>(
    hashes: &mut [u64],
    column: &ArrayRef,
    word: impl Fn(T::Native) -> u64,
) {
    absorb(hashes, column.as_primitive::<T>().values().iter().map(|&value| word(value)));
}

fn absorb(hashes: &mut [u64], words: impl Iterator<Item = u64>) {
    vectorised(
        #[inline(always)]
        || {
            for (hash, word) in hashes.iter_mut().zip(words) {
                *hash = mix(*hash ^ word);
            }
        },
    );
}

#[inline(always)]
fn narrowed(value: i128) -> u64 {
    value as u64 ^ mix((value >> 64) as u64)
}

/// SplitMix64's finaliser. It is one to one, so keys of a single integer never collide.
#[inline(always)]
pub const fn mix(word: u64) -> u64 {
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Float64Array, Int32Array, Int64Array};
    use skep_layout::{HiveType, TimestampUnit, Value};

    use super::*;

    fn hashes(column: impl Array + 'static) -> Vec<u64> {
        hash_keys(&[Arc::new(column)]).unwrap()
    }

    #[test]
    fn zero_hashes_to_the_first_output_of_splitmix64() {
        assert_eq!(hashes(Int64Array::from(vec![0])), [0xe220_a839_7b1d_cdaf]);
    }

    #[test]
    fn equal_values_hash_alike_however_they_are_held() {
        assert_eq!(hashes(Int32Array::from(vec![-1, 7])), hashes(Int64Array::from(vec![-1, 7])));
        let floats =
            |sign: f64| Float64Array::from(vec![0_f64.copysign(sign), f64::NAN.copysign(sign)]);
        assert_eq!(hashes(floats(1.0)), hashes(floats(-1.0)));
        let times = [-5000, 1_704_112_496_789_000_000].map(Value::Timestamp);
        let in_unit = |unit| hashes(Value::to_array(&times, &HiveType::Timestamp, unit).unwrap());
        assert_eq!(in_unit(TimestampUnit::Exact), in_unit(TimestampUnit::Micros));
        assert_eq!(in_unit(TimestampUnit::Exact), in_unit(TimestampUnit::Nanos));
    }
}

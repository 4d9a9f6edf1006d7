//! Walks one Arrow column and mixes each value into its row's hash.

use arrow::array::{AnyDictionaryArray, Array, ArrowPrimitiveType, AsArray};
use arrow::buffer::NullBuffer;
use arrow::compute::take;
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};

use crate::simd::vectorised;
use crate::{Error, HiveType, Result};

/// One engine's hash. Each method takes a row's hash so far and returns it with one more value mixed in.
pub(super) trait Algorithm {
    const START: i32;
    /// Whether mixing in a value is the same as `null(hash)` plus the value's hash from `START`.
    const ADDITIVE: bool;

    fn null(hash: i32) -> i32;
    fn tinyint(hash: i32, value: i8) -> i32;
    fn smallint(hash: i32, value: i16) -> i32;
    fn int(hash: i32, value: i32) -> i32;
    fn bigint(hash: i32, value: i64) -> i32;
    fn float(hash: i32, value: f32) -> i32;
    fn double(hash: i32, value: f64) -> i32;
    fn decimal(hash: i32, unscaled: i128, precision: u8, scale: u8) -> i32;
    fn string(hash: i32, value: &[u8]) -> i32;
    /// BINARY and VARCHAR.
    fn bytes(hash: i32, value: &[u8]) -> i32;
    fn char(hash: i32, unpadded: &str, length: u32) -> i32;
    fn timestamp(hash: i32, seconds: i64, nanos: u32) -> i32;
    fn nested(hashes: &mut [i32], column: Nested<'_>) -> Result<()>;
}

type Child<'a> = (&'a HiveType, &'a dyn Array);

/// A column of arrays, maps or structs, taken apart.
pub(super) struct Nested<'a> {
    pub nulls: Option<&'a NullBuffer>,
    pub shape: Nesting<'a>,
}

pub(super) enum Nesting<'a> {
    Array { offsets: &'a [i32], elements: Child<'a> },
    Map { offsets: &'a [i32], keys: Child<'a>, values: Child<'a> },
    Struct(Vec<Child<'a>>),
}

pub(super) fn mix<A: Algorithm>(
    hashes: &mut [i32],
    declared: &HiveType,
    array: &dyn Array,
) -> Result<()> {
    let mismatch = || Error::wrong_array(declared, array.data_type());
    if let Some(dictionary) = array.as_any_dictionary_opt() {
        if mix_dictionary::<A>(hashes, declared, dictionary)? {
            return Ok(());
        }
        let plain = take(dictionary.values(), dictionary.keys(), None).map_err(|_| mismatch())?;
        return mix::<A>(hashes, declared, &plain);
    }
    match take_apart(declared, array) {
        Some(nested) => A::nested(hashes, nested),
        None => mix_flat::<A>(hashes, declared, array).ok_or_else(mismatch),
    }
}

/// Hashes each distinct value once. Returns false where that is impossible or does not pay.
fn mix_dictionary<A: Algorithm>(
    hashes: &mut [i32],
    declared: &HiveType,
    dictionary: &dyn AnyDictionaryArray,
) -> Result<bool> {
    let distinct = dictionary.values();
    let untouched = || hashes.iter().all(|&hash| hash == A::START);
    if distinct.is_empty() || distinct.len() > hashes.len() || !(A::ADDITIVE || untouched()) {
        return Ok(false);
    }
    let mut own = vec![A::START; distinct.len()];
    mix::<A>(&mut own, declared, distinct)?;
    let looked_up = dictionary.normalized_keys().into_iter().map(|key| own[key]);
    mix_each::<A, _>(hashes, dictionary.keys().nulls(), looked_up, |hash, own| match A::ADDITIVE {
        true => A::null(hash).wrapping_add(own),
        false => own,
    });
    Ok(true)
}

fn take_apart<'a>(declared: &'a HiveType, array: &'a dyn Array) -> Option<Nested<'a>> {
    let shape = match declared {
        HiveType::Array(element) => {
            let list = array.as_list_opt::<i32>()?;
            Nesting::Array { offsets: list.value_offsets(), elements: (element, list.values()) }
        }
        HiveType::Map(key, value) => {
            let map = array.as_map_opt()?;
            Nesting::Map {
                offsets: map.value_offsets(),
                keys: (key, map.keys()),
                values: (value, map.values()),
            }
        }
        HiveType::Struct(fields) => {
            let columns = array.as_struct_opt()?.columns();
            Nesting::Struct(
                fields
                    .iter()
                    .zip(columns)
                    .map(|((_, field), column)| (field, column.as_ref()))
                    .collect(),
            )
        }
        _ => return None,
    };
    Some(Nested { nulls: array.nulls(), shape })
}

fn mix_flat<A: Algorithm>(
    hashes: &mut [i32],
    declared: &HiveType,
    array: &dyn Array,
) -> Option<()> {
    match *declared {
        HiveType::Boolean => {
            let values = array.as_boolean_opt()?.values().iter();
            mix_each::<A, _>(hashes, array.nulls(), values, |hash, value| {
                A::tinyint(hash, value.into())
            });
            Some(())
        }
        HiveType::TinyInt => mix_primitive::<A, Int8Type>(hashes, array, A::tinyint),
        HiveType::SmallInt => mix_primitive::<A, Int16Type>(hashes, array, A::smallint),
        HiveType::Int => mix_primitive::<A, Int32Type>(hashes, array, A::int),
        HiveType::Date => mix_primitive::<A, Date32Type>(hashes, array, A::int),
        HiveType::BigInt => mix_primitive::<A, Int64Type>(hashes, array, A::bigint),
        HiveType::Float => mix_primitive::<A, Float32Type>(hashes, array, A::float),
        HiveType::Double => mix_primitive::<A, Float64Type>(hashes, array, A::double),
        HiveType::Decimal { precision, scale } => {
            matches!(array.data_type(), DataType::Decimal128(_, held) if *held as u8 == scale)
                .then_some(())?;
            mix_primitive::<A, Decimal128Type>(hashes, array, |hash, value| {
                A::decimal(hash, value, precision, scale)
            })
        }
        HiveType::String => {
            mix_text::<A>(hashes, array, |hash, text| A::string(hash, text.as_bytes()))
        }
        HiveType::Varchar(_) => {
            mix_text::<A>(hashes, array, |hash, text| A::bytes(hash, text.as_bytes()))
        }
        HiveType::Char(length) => mix_text::<A>(hashes, array, |hash, text| {
            A::char(hash, text.trim_end_matches(' '), length)
        }),
        HiveType::Binary => {
            let values = array.as_binary_opt::<i32>()?;
            mix_each::<A, _>(
                hashes,
                array.nulls(),
                (0..array.len()).map(|row| values.value(row)),
                A::bytes,
            );
            Some(())
        }
        HiveType::Timestamp => mix_timestamps::<A>(hashes, array),
        HiveType::Array(_) | HiveType::Map(..) | HiveType::Struct(_) => None,
    }
}

fn mix_timestamps<A: Algorithm>(hashes: &mut [i32], array: &dyn Array) -> Option<()> {
    const BILLION: i64 = 1_000_000_000;
    const MILLION: i64 = 1_000_000;
    match array.data_type() {
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            mix_primitive::<A, TimestampMicrosecondType>(hashes, array, |hash, micros| {
                A::timestamp(
                    hash,
                    micros.div_euclid(MILLION),
                    micros.rem_euclid(MILLION) as u32 * 1000,
                )
            })
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            mix_primitive::<A, TimestampNanosecondType>(hashes, array, |hash, nanos| {
                A::timestamp(hash, nanos.div_euclid(BILLION), nanos.rem_euclid(BILLION) as u32)
            })
        }
        DataType::Decimal128(_, 9) => {
            mix_primitive::<A, Decimal128Type>(hashes, array, |hash, nanos| {
                A::timestamp(
                    hash,
                    nanos.div_euclid(BILLION.into()) as i64,
                    nanos.rem_euclid(BILLION.into()) as u32,
                )
            })
        }
        _ => None,
    }
}

fn mix_text<A: Algorithm>(
    hashes: &mut [i32],
    array: &dyn Array,
    step: impl Fn(i32, &str) -> i32,
) -> Option<()> {
    let rows = 0..array.len();
    match array.as_string_view_opt() {
        Some(views) => {
            mix_each::<A, _>(hashes, array.nulls(), rows.map(|row| views.value(row)), step)
        }
        None => {
            let texts = array.as_string_opt::<i32>()?;
            mix_each::<A, _>(hashes, array.nulls(), rows.map(|row| texts.value(row)), step);
        }
    }
    Some(())
}

fn mix_primitive<A: Algorithm, T: ArrowPrimitiveType>(
    hashes: &mut [i32],
    array: &dyn Array,
    step: impl Fn(i32, T::Native) -> i32,
) -> Option<()> {
    let values = array.as_primitive_opt::<T>()?.values();
    mix_each::<A, _>(hashes, array.nulls(), values.iter().copied(), step);
    Some(())
}

pub(super) fn mix_each<A: Algorithm, V>(
    hashes: &mut [i32],
    nulls: Option<&NullBuffer>,
    values: impl Iterator<Item = V>,
    step: impl Fn(i32, V) -> i32,
) {
    match nulls.filter(|nulls| nulls.null_count() > 0) {
        None => vectorised(
            #[inline(always)]
            || {
                for (hash, value) in hashes.iter_mut().zip(values) {
                    *hash = step(*hash, value);
                }
            },
        ),
        Some(nulls) => {
            for ((hash, value), valid) in hashes.iter_mut().zip(values).zip(nulls) {
                *hash = if valid { step(*hash, value) } else { A::null(*hash) };
            }
        }
    }
}

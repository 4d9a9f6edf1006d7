//! Arrow values as the bytes of their Parquet type.

use arrow::array::{ArrayRef, ArrowPrimitiveType, AsArray};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type,
    Int64Type, TimestampMicrosecondType, TimestampNanosecondType, ToByteSlice,
};
use parquet::basic::Type as Physical;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescriptor;
use skep_layout::{HiveType, TimestampUnit};

use crate::format::fault::Outcome;
use crate::format::prune::{Extremes, Scalar};
use crate::format::strings::Strings;
use crate::format::time::{extend_int96, in_unit, moments};

// Arrow's buffers are copied as they are.
const _: () = assert!(cfg!(target_endian = "little"));

/// The bytes that one value takes while its page is being filled.
pub fn width(column: &ColumnDescriptor) -> Option<usize> {
    match column.physical_type() {
        Physical::BOOLEAN => Some(1),
        Physical::INT32 | Physical::FLOAT => Some(4),
        Physical::INT64 | Physical::DOUBLE => Some(8),
        Physical::INT96 => Some(12),
        Physical::FIXED_LEN_BYTE_ARRAY => Some(column.type_length() as usize),
        Physical::BYTE_ARRAY => None,
    }
}

/// Appends values that have no NULLs, and returns their extremes, unless they are strings.
pub fn append(
    page: &mut Strings,
    array: &ArrayRef,
    column: &ColumnDescriptor,
) -> Outcome<Option<Extremes>> {
    let out = &mut page.bytes;
    Ok(match array.data_type() {
        _ if column.physical_type() == Physical::INT96 => {
            extend_int96(out, array)?;
            None
        }
        DataType::Boolean => {
            let start = out.len();
            out.extend(array.as_boolean().values().iter().map(u8::from));
            Extremes::of_integers(&out[start..])
        }
        DataType::Int8 => widened::<Int8Type>(out, array),
        DataType::Int16 => widened::<Int16Type>(out, array),
        DataType::Int32 => Extremes::of_integers(copied::<Int32Type>(out, array)),
        DataType::Date32 => Extremes::of_integers(copied::<Date32Type>(out, array)),
        DataType::Int64 => Extremes::of_integers(copied::<Int64Type>(out, array)),
        DataType::Float32 => {
            Extremes::of_floats(copied::<Float32Type>(out, array).iter().map(|&v| v.into()))
        }
        DataType::Float64 => Extremes::of_floats(copied::<Float64Type>(out, array).iter().copied()),
        DataType::Decimal128(..) if column.type_precision() > 0 => {
            let values = array.as_primitive::<Decimal128Type>().values();
            match column.physical_type() {
                Physical::INT64 => {
                    out.extend(values.iter().flat_map(|&v| (v as i64).to_le_bytes()))
                }
                _ => big_endian(out, values, column.type_length() as usize),
            }
            Extremes::of_integers(values)
        }
        DataType::Utf8 | DataType::Binary => {
            page.extend(array);
            None
        }
        _ => int64_timestamps(
            out,
            array,
            super::marks::int64_time(column).map(|time| time.unit).unwrap_or_default(),
        )?,
    })
}

fn copied<'a, T: ArrowPrimitiveType>(out: &mut Vec<u8>, array: &'a ArrayRef) -> &'a [T::Native] {
    let values: &[T::Native] = array.as_primitive::<T>().values();
    out.extend_from_slice(values.to_byte_slice());
    values
}

fn widened<T: ArrowPrimitiveType<Native: Into<i32>>>(
    out: &mut Vec<u8>,
    array: &ArrayRef,
) -> Option<Extremes> {
    let values: Vec<i32> = array.as_primitive::<T>().values().iter().map(|&v| v.into()).collect();
    out.extend_from_slice(values.to_byte_slice());
    Extremes::of_integers(&values)
}

/// Each value is stored sixteen bytes at a time, and the next one overwrites the excess: a copy
/// of a fixed size is several times faster.
fn big_endian(out: &mut Vec<u8>, values: &[i128], width: usize) {
    let (start, end) = (out.len(), out.len() + values.len() * width);
    out.resize(end + 16, 0);
    for (value, at) in values.iter().zip((start..end).step_by(width)) {
        out[at..at + 16].copy_from_slice(&(value << (128 - 8 * width)).to_be_bytes());
    }
    out.truncate(end);
}

fn int64_timestamps(
    out: &mut Vec<u8>,
    array: &ArrayRef,
    unit: TimestampUnit,
) -> Outcome<Option<Extremes>> {
    let array = match *array.data_type() == HiveType::Timestamp.to_arrow(unit) {
        true => array.clone(),
        false => in_unit(moments(array)?, None, unit)?,
    };
    Ok(Extremes::of_integers(match unit {
        TimestampUnit::Nanos => copied::<TimestampNanosecondType>(out, &array),
        _ => copied::<TimestampMicrosecondType>(out, &array),
    }))
}

/// A minimum or a maximum as statistics spell it.
pub fn bound_bytes(bound: &Scalar, column: &ColumnDescriptor) -> Vec<u8> {
    let width = width(column).unwrap_or(0);
    match (bound, column.physical_type()) {
        (Scalar::Integer(n), Physical::FIXED_LEN_BYTE_ARRAY) => {
            n.to_be_bytes()[16 - width..].into()
        }
        (Scalar::Integer(n), _) => n.to_le_bytes()[..width].into(),
        (Scalar::Float(x), Physical::FLOAT) => (*x as f32).to_le_bytes().into(),
        (Scalar::Float(x), _) => x.to_le_bytes().into(),
        (Scalar::Bytes(bytes), _) => bytes.clone(),
    }
}

pub fn statistics(extremes: Option<Extremes>, nulls: u64, column: &ColumnDescriptor) -> Statistics {
    let exact = !extremes.as_ref().is_some_and(Extremes::is_long);
    let extremes = extremes.and_then(Extremes::shortened);
    let integer = |bound: &Scalar| if let Scalar::Integer(n) = bound { *n } else { 0 };
    let float = |bound: &Scalar| if let Scalar::Float(x) = bound { *x } else { 0.0 };
    let bytes = |bound: &Scalar| ByteArray::from(bound_bytes(bound, column));
    macro_rules! of {
        ($kind:ident, $convert:expr) => {{
            let min = extremes.as_ref().map(|ends| &ends.min).map($convert);
            let max = extremes.as_ref().map(|ends| &ends.max).map($convert);
            let known = exact && min.is_some();
            // Old readers take the older pair of fields, and compare them as signed.
            let signed = !matches!(
                column.physical_type(),
                Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY
            );
            let values = ValueStatistics::new(min, max, None, Some(nulls), false)
                .with_backwards_compatible_min_max(signed);
            Statistics::$kind(values.with_min_is_exact(known).with_max_is_exact(known))
        }};
    }
    match column.physical_type() {
        Physical::BOOLEAN => of!(Boolean, |bound| integer(bound) != 0),
        Physical::INT32 => of!(Int32, |bound| integer(bound) as i32),
        Physical::INT64 => of!(Int64, |bound| integer(bound) as i64),
        Physical::INT96 => Statistics::int96(None, None, None, Some(nulls), false),
        Physical::FLOAT => of!(Float, |bound| float(bound) as f32),
        Physical::DOUBLE => of!(Double, float),
        Physical::BYTE_ARRAY => of!(ByteArray, bytes),
        Physical::FIXED_LEN_BYTE_ARRAY => {
            of!(FixedLenByteArray, |bound| FixedLenByteArray::from(bytes(bound)))
        }
    }
}

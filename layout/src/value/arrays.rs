//! Values out of and into Arrow arrays.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, BooleanArray, PrimitiveArray, StringArray,
};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal32Type, Decimal64Type, Decimal128Type,
    Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, TimeUnit,
    TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType,
    TimestampSecondType, UInt8Type, UInt16Type, UInt32Type, UInt64Type,
};
use arrow::downcast_dictionary_array;

use crate::{Error, HiveType, Result, TimestampUnit, Value};

impl Value {
    /// The value in one row of a column of the declared primitive type.
    pub fn from_array(array: &dyn Array, row: usize, data_type: &HiveType) -> Result<Self> {
        match (Self::from_arrow(array, row), data_type) {
            (Some(Self::Decimal { unscaled, .. }), HiveType::Timestamp) => {
                Ok(Self::Timestamp(unscaled))
            }
            (Some(value), _) => Ok(value),
            (None, _) => Err(Error::wrong_array(data_type, array.data_type())),
        }
    }

    /// The value as its Arrow type says; `None` for a type that is not one of Hive's primitives.
    pub fn from_arrow(array: &dyn Array, row: usize) -> Option<Self> {
        fn at<T: ArrowPrimitiveType>(array: &dyn Array, row: usize) -> T::Native {
            array.as_primitive::<T>().value(row)
        }
        let decimal = |unscaled: i128, scale: &i8| {
            Some(Self::Decimal { unscaled, scale: u8::try_from(*scale).ok()? })
        };
        let timestamp = |ticks: i64, nanos: i128| Self::Timestamp(i128::from(ticks) * nanos);
        if array.is_null(row) {
            return Some(Self::Null);
        }
        Some(match array.data_type() {
            DataType::Null => Self::Null,
            DataType::Boolean => Self::Boolean(array.as_boolean().value(row)),
            DataType::Int8 => Self::Integer(at::<Int8Type>(array, row).into()),
            DataType::Int16 => Self::Integer(at::<Int16Type>(array, row).into()),
            DataType::Int32 => Self::Integer(at::<Int32Type>(array, row).into()),
            DataType::Int64 => Self::Integer(at::<Int64Type>(array, row)),
            DataType::UInt8 => Self::Integer(at::<UInt8Type>(array, row).into()),
            DataType::UInt16 => Self::Integer(at::<UInt16Type>(array, row).into()),
            DataType::UInt32 => Self::Integer(at::<UInt32Type>(array, row).into()),
            DataType::UInt64 => decimal(at::<UInt64Type>(array, row).into(), &0)?,
            DataType::Float32 => Self::Float(at::<Float32Type>(array, row)),
            DataType::Float64 => Self::Double(at::<Float64Type>(array, row)),
            DataType::Decimal32(_, scale) => {
                decimal(at::<Decimal32Type>(array, row).into(), scale)?
            }
            DataType::Decimal64(_, scale) => {
                decimal(at::<Decimal64Type>(array, row).into(), scale)?
            }
            DataType::Decimal128(_, scale) => decimal(at::<Decimal128Type>(array, row), scale)?,
            DataType::Utf8 => Self::String(array.as_string::<i32>().value(row).into()),
            DataType::LargeUtf8 => Self::String(array.as_string::<i64>().value(row).into()),
            DataType::Utf8View => Self::String(array.as_string_view().value(row).into()),
            DataType::Binary => Self::Binary(array.as_binary::<i32>().value(row).into()),
            DataType::LargeBinary => Self::Binary(array.as_binary::<i64>().value(row).into()),
            DataType::BinaryView => Self::Binary(array.as_binary_view().value(row).into()),
            DataType::FixedSizeBinary(_) => {
                Self::Binary(array.as_fixed_size_binary().value(row).into())
            }
            DataType::Date32 => Self::Date(at::<Date32Type>(array, row)),
            DataType::Timestamp(unit, _) => match unit {
                TimeUnit::Second => timestamp(at::<TimestampSecondType>(array, row), 1_000_000_000),
                TimeUnit::Millisecond => {
                    timestamp(at::<TimestampMillisecondType>(array, row), 1_000_000)
                }
                TimeUnit::Microsecond => {
                    timestamp(at::<TimestampMicrosecondType>(array, row), 1_000)
                }
                TimeUnit::Nanosecond => timestamp(at::<TimestampNanosecondType>(array, row), 1),
            },
            _ => downcast_dictionary_array! {
                array => Self::from_arrow(array.values(), array.key(row)?)?,
                _ => return None,
            },
        })
    }

    /// A column of the declared type. A value of another type, or one that `unit` would change,
    /// is an error.
    pub fn to_array<'a>(
        values: impl IntoIterator<Item = &'a Self>,
        data_type: &HiveType,
        unit: TimestampUnit,
    ) -> Result<ArrayRef> {
        let column = Typed { values: values.into_iter().collect(), data_type, unit };
        match data_type {
            HiveType::Boolean => column.collect::<BooleanArray, _>(|value| match value {
                Self::Boolean(value) => Some(*value),
                _ => None,
            }),
            HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) => column
                .collect::<StringArray, _>(|value| match value {
                    Self::String(text) => Some(text.as_str()),
                    _ => None,
                }),
            HiveType::Binary => column.collect::<BinaryArray, _>(|value| match value {
                Self::Binary(bytes) => Some(bytes.as_slice()),
                _ => None,
            }),
            HiveType::Float => column.primitive::<Float32Type>(|value| match value {
                Self::Float(value) => Some(*value),
                _ => None,
            }),
            HiveType::Double => column.primitive::<Float64Type>(|value| match value {
                Self::Double(value) => Some(*value),
                _ => None,
            }),
            HiveType::TinyInt => column.whole::<Int8Type>(1),
            HiveType::SmallInt => column.whole::<Int16Type>(1),
            HiveType::Int => column.whole::<Int32Type>(1),
            HiveType::BigInt => column.whole::<Int64Type>(1),
            HiveType::Date => column.whole::<Date32Type>(1),
            HiveType::Decimal { .. } => column.whole::<Decimal128Type>(1),
            HiveType::Timestamp => match unit {
                TimestampUnit::Micros => column.whole::<TimestampMicrosecondType>(1_000),
                TimestampUnit::Nanos => column.whole::<TimestampNanosecondType>(1),
                TimestampUnit::Exact => column.whole::<Decimal128Type>(1),
            },
            _ => Err(Error::wrong_array(data_type, &DataType::Null)),
        }
    }
}

struct Typed<'a, 't> {
    values: Vec<&'a Value>,
    data_type: &'t HiveType,
    unit: TimestampUnit,
}

impl<'a> Typed<'a, '_> {
    fn natives<A, N>(&self, native: impl Fn(&'a Value) -> Option<N>) -> Result<A>
    where
        A: FromIterator<Option<N>>,
    {
        let misfit = |value: &Value| Error::BadValue {
            text: value.to_string(),
            data_type: self.data_type.clone(),
            cause: match value {
                Value::Timestamp(_) => "the table's 'skep.timestamp.unit' cannot hold it",
                _ => "it is of another type or out of range",
            },
        };
        (self.values.iter())
            .map(|value| match value {
                Value::Null => Ok(None),
                _ => native(value).map(Some).ok_or_else(|| misfit(value)),
            })
            .collect()
    }

    fn collect<A, N>(&self, native: impl Fn(&'a Value) -> Option<N>) -> Result<ArrayRef>
    where
        A: Array + FromIterator<Option<N>> + 'static,
    {
        Ok(Arc::new(self.natives::<A, N>(native)?))
    }

    fn primitive<T: ArrowPrimitiveType>(
        &self,
        native: impl Fn(&'a Value) -> Option<T::Native>,
    ) -> Result<ArrayRef> {
        let array = PrimitiveArray::<T>::from_iter(self.natives::<Vec<_>, _>(native)?);
        Ok(Arc::new(array.with_data_type(self.data_type.to_arrow(self.unit))))
    }

    /// A column that counts whole steps of `step` of the value's own smallest unit.
    fn whole<T>(&self, step: i128) -> Result<ArrayRef>
    where
        T: ArrowPrimitiveType<Native: TryFrom<i128>>,
    {
        self.primitive::<T>(|value| {
            let number = match (value, self.data_type) {
                (Value::Integer(value), declared) if declared.is_integer() => (*value).into(),
                (Value::Date(days), HiveType::Date) => (*days).into(),
                (Value::Timestamp(nanos), HiveType::Timestamp) => *nanos,
                (Value::Decimal { unscaled, scale }, HiveType::Decimal { scale: declared, .. }) => {
                    unscaled
                        .checked_mul(10_i128.checked_pow(declared.checked_sub(*scale)?.into())?)?
                }
                _ => return None,
            };
            (number % step == 0).then(|| (number / step).try_into().ok())?
        })
    }
}

//! Numbers and moments, from any source, to the columns that hold them.

use std::fmt::Display;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullBufferBuilder, PrimitiveArray};
use arrow::compute::cast;
use arrow::datatypes::*;
use skep_layout::time::Moment;
use skep_layout::{HiveType, TimestampUnit};

use super::{Converter, Digits, Flaw, exact_days, exact_micros, show};

impl Converter<'_> {
    /// `None` when the two types have nothing in common.
    pub(super) fn scalars(
        &mut self,
        array: &ArrayRef,
        from: Option<&HiveType>,
        to: &HiveType,
    ) -> Option<ArrayRef> {
        let is_time = matches!(array.data_type(), DataType::Date32 | DataType::Timestamp(..))
            || from == Some(&HiveType::Timestamp);
        match to {
            HiveType::Date | HiveType::Timestamp if is_time => self.times(array, to),
            _ if to.is_text() && is_time => Some(self.through_text(array, to, show_time)),
            _ if to.is_text() => Some(self.through_text(array, to, show)),
            _ if is_time || !array.data_type().is_numeric() => None,
            HiveType::TinyInt | HiveType::SmallInt | HiveType::Int | HiveType::BigInt => {
                self.numbers(array, to)
            }
            HiveType::Decimal { .. } => self.numbers(array, to),
            HiveType::Float | HiveType::Double => self.floats(array, to),
            HiveType::Boolean if array.data_type().is_integer() => {
                Some(self.through_text(array, to, show))
            }
            _ => None,
        }
    }

    fn numbers(&mut self, array: &ArrayRef, to: &HiveType) -> Option<ArrayRef> {
        let first_fault = self.faults.len();
        let converted = match *array.data_type() {
            DataType::Decimal128(_, scale) => {
                let digits = |mantissa| Ok(Digits { mantissa, exponent: -i32::from(scale) });
                self.exact_numbers(array.as_primitive::<Decimal128Type>().iter(), to, digits)
            }
            DataType::Float32 | DataType::Float64 => self.through_text(array, to, show_number),
            _ => {
                let wide = cast(array, &DataType::Int64).ok()?;
                let digits = |value: i64| Ok(Digits { mantissa: value.into(), exponent: 0 });
                self.exact_numbers(wide.as_primitive::<Int64Type>().iter(), to, digits)
            }
        };
        self.faults[first_fault..]
            .iter_mut()
            .for_each(|fault| fault.value = show(array, fault.row));
        Some(converted)
    }

    fn floats(&mut self, array: &ArrayRef, to: &HiveType) -> Option<ArrayRef> {
        match (array.data_type(), to) {
            (DataType::Int8 | DataType::Int16, _)
            | (DataType::Int32 | DataType::Float32, HiveType::Double) => {
                cast(array, &to.to_arrow(self.unit)).ok()
            }
            _ => Some(self.through_text(array, to, show_number)),
        }
    }

    fn times(&mut self, array: &ArrayRef, to: &HiveType) -> Option<ArrayRef> {
        let first_fault = self.faults.len();
        let converted = match array.data_type() {
            DataType::Date32 => {
                self.moments(array.as_primitive::<Date32Type>().iter(), to, |days| {
                    Ok(Moment::from_days(days))
                })
            }
            DataType::Timestamp(unit, _) => {
                let counts = cast(array, &DataType::Int64).ok()?;
                let counts = counts.as_primitive::<Int64Type>().iter();
                let per_second = match unit {
                    TimeUnit::Second => 1,
                    TimeUnit::Millisecond => 1_000,
                    TimeUnit::Microsecond => 1_000_000,
                    TimeUnit::Nanosecond => 1_000_000_000,
                };
                self.moments(counts, to, |count| Ok(Moment::from_ticks(count, per_second)))
            }
            _ => self.moments(array.as_primitive_opt::<Decimal128Type>()?.iter(), to, |nanos| {
                Moment::checked_from_nanos(nanos).ok_or(Flaw::OutOfRange)
            }),
        };
        self.faults[first_fault..]
            .iter_mut()
            .for_each(|fault| fault.value = show_time(array, fault.row));
        Some(converted)
    }

    /// The rare conversions share the rules for text, so that a value fares alike in any input format.
    fn through_text(
        &mut self,
        array: &ArrayRef,
        to: &HiveType,
        show: fn(&dyn Array, usize) -> String,
    ) -> ArrayRef {
        let texts: Vec<_> =
            (0..array.len()).map(|row| array.is_valid(row).then(|| show(array, row))).collect();
        let spelling = Default::default();
        let mut plain = Converter::new(self.unit, &spelling);
        let converted = plain.texts(texts.iter().map(Option::as_deref), to);
        self.faults.append(&mut plain.faults);
        converted
    }

    /// Builds an integer or DECIMAL column.
    pub(super) fn exact_numbers<V: Display + Copy>(
        &mut self,
        values: impl ExactSizeIterator<Item = Option<V>>,
        to: &HiveType,
        read: impl Fn(V) -> Result<Digits, Flaw>,
    ) -> ArrayRef {
        match *to {
            HiveType::TinyInt => {
                self.build::<Int8Type, _>(values, to, |value| read(value)?.integer())
            }
            HiveType::SmallInt => {
                self.build::<Int16Type, _>(values, to, |value| read(value)?.integer())
            }
            HiveType::Int => self.build::<Int32Type, _>(values, to, |value| read(value)?.integer()),
            HiveType::Decimal { precision, scale } => {
                self.build::<Decimal128Type, _>(values, to, |value| {
                    read(value)?.decimal(precision, scale)
                })
            }
            _ => self.build::<Int64Type, _>(values, to, |value| read(value)?.integer()),
        }
    }

    /// Builds a DATE or TIMESTAMP column.
    pub(super) fn moments<V: Display + Copy>(
        &mut self,
        values: impl ExactSizeIterator<Item = Option<V>>,
        to: &HiveType,
        read: impl Fn(V) -> Result<Moment, Flaw>,
    ) -> ArrayRef {
        match (to, self.unit) {
            (HiveType::Date, _) => {
                self.build::<Date32Type, _>(values, to, |value| exact_days(read(value)?))
            }
            (_, TimestampUnit::Micros) => {
                self.build::<TimestampMicrosecondType, _>(values, to, |value| {
                    exact_micros(read(value)?)
                })
            }
            (_, TimestampUnit::Nanos) => {
                self.build::<TimestampNanosecondType, _>(values, to, |value| {
                    i64::try_from(read(value)?.as_nanos()).map_err(|_| Flaw::OutOfRange)
                })
            }
            (_, TimestampUnit::Exact) => {
                self.build::<Decimal128Type, _>(values, to, |value| Ok(read(value)?.as_nanos()))
            }
        }
    }

    pub(super) fn build<T: ArrowPrimitiveType, V: Display + Copy>(
        &mut self,
        values: impl ExactSizeIterator<Item = Option<V>>,
        to: &HiveType,
        convert: impl Fn(V) -> Result<T::Native, Flaw>,
    ) -> ArrayRef {
        let mut converted = Vec::with_capacity(values.len());
        let mut nulls = NullBufferBuilder::new(values.len());
        for (row, value) in values.enumerate() {
            let native = value.and_then(|value| {
                convert(value)
                    .map_err(|flaw| self.refuse(row, &value.to_string(), flaw.explain(to)))
                    .ok()
            });
            nulls.append(native.is_some());
            converted.push(native.unwrap_or_default());
        }
        Arc::new(
            PrimitiveArray::<T>::new(converted.into(), nulls.finish())
                .with_data_type(to.to_arrow(self.unit)),
        )
    }
}

/// A float's shortest digits, which are the ones that its writer meant. A whole number keeps them all.
fn show_number(array: &dyn Array, row: usize) -> String {
    let (value, shortest) = match array.data_type() {
        DataType::Float32 => {
            let value = array.as_primitive::<Float32Type>().value(row);
            (f64::from(value), format!("{value:?}"))
        }
        DataType::Float64 => {
            let value = array.as_primitive::<Float64Type>().value(row);
            (value, format!("{value:?}"))
        }
        _ => return show(array, row),
    };
    if value.fract() == 0.0 && value.abs() < 1e19 { format!("{value:.0}") } else { shortest }
}

pub(super) fn show_time(array: &dyn Array, row: usize) -> String {
    match array.as_primitive_opt::<Decimal128Type>() {
        Some(exact) => skep_layout::Value::Timestamp(exact.value(row)).to_string(),
        None => show(array, row),
    }
}

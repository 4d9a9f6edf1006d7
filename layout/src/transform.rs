//! Iceberg's partition transforms, and the types that it has beyond Hive's.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BinaryArray, Int32Array, Int64Array, StringArray, new_null_array,
};
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Int32Type, Int64Type};
use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};
use serde::{Deserialize, Serialize};

use crate::hash::bucket_ids;
use crate::{BucketHash, Error, HiveType, Result, Value};

const NANOS_PER_HOUR: i128 = 3_600_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Transform {
    Identity,
    Bucket(u32),
    Truncate(u32),
    Year,
    Month,
    Day,
    Hour,
    Void,
}

/// What a column is in its table, where the Hive type that shows it does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subtype {
    #[default]
    Plain,
    /// Shown as text.
    Uuid,
    /// Microseconds since midnight, shown as text.
    Time,
    /// A timestamp that counts nanoseconds.
    Nanos,
}

impl Subtype {
    pub fn is_shown_as_text(self) -> bool {
        matches!(self, Self::Uuid | Self::Time)
    }

    pub fn uuid_text(bytes: &[u8; 16]) -> String {
        let hex = format!("{:032x}", u128::from_be_bytes(*bytes));
        [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &hex[part]).join("-")
    }

    /// Of one width, so that the texts sort as the times do.
    pub fn time_text(micros: i64) -> String {
        let seconds = micros / 1_000_000;
        format!(
            "{:02}:{:02}:{:02}.{:06}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60,
            micros % 1_000_000
        )
    }

    pub fn parse_time(text: &str) -> Option<i64> {
        let time: NaiveTime = text.parse().ok()?;
        Some(
            i64::from(time.num_seconds_from_midnight()) * 1_000_000
                + i64::from(time.nanosecond() / 1000),
        )
    }
}

impl Transform {
    /// The type of its values. A bucket and a count of years, months, days or hours are INT.
    pub fn result_type(self, source: &HiveType) -> HiveType {
        if matches!(self, Self::Identity | Self::Truncate(_) | Self::Void) {
            source.clone()
        } else {
            HiveType::Int
        }
    }

    /// Timestamps come and go in [`crate::TimestampUnit::Exact`].
    pub fn apply(self, array: &ArrayRef, source: &HiveType, subtype: Subtype) -> Result<ArrayRef> {
        let unfit = || Error::InvalidSpec(format!("the transform {self} does not take a {source}"));
        let nanos = || array.as_primitive::<Decimal128Type>();
        Ok(match (self, source) {
            (Self::Identity, _) => array.clone(),
            (Self::Void, _) => new_null_array(array.data_type(), array.len()),
            (Self::Bucket(count), _) => {
                let (hashed, values) = as_hashed(array, source, subtype);
                let buckets = bucket_ids(BucketHash::Iceberg, count, &[(&hashed, &values)])?;
                Arc::new(Int32Array::new(
                    buckets.into_iter().map(|bucket| bucket as i32).collect(),
                    array.nulls().cloned(),
                ))
            }
            (Self::Truncate(width), _) => truncate(array, width).ok_or_else(unfit)?,
            (Self::Hour, HiveType::Timestamp) => {
                Arc::new(nanos().unary::<_, Int32Type>(|at| at.div_euclid(NANOS_PER_HOUR) as i32))
            }
            (Self::Year | Self::Month | Self::Day, HiveType::Timestamp) => {
                Arc::new(nanos().unary::<_, Int32Type>(|at| {
                    self.of_day(at.div_euclid(24 * NANOS_PER_HOUR) as i32)
                }))
            }
            (Self::Year | Self::Month | Self::Day, HiveType::Date) => Arc::new(
                array.as_primitive::<Date32Type>().unary::<_, Int32Type>(|day| self.of_day(day)),
            ),
            _ => return Err(unfit()),
        })
    }

    fn of_day(self, day: i32) -> i32 {
        let date = || NaiveDate::from_epoch_days(day).unwrap_or_default();
        match self {
            Self::Year => date().year() - 1970,
            Self::Month => (date().year() - 1970) * 12 + date().month0() as i32,
            _ => day,
        }
    }

    /// One of its values as Iceberg's paths spell it.
    pub fn show(self, value: &Value) -> String {
        let day = |day: i64| Value::Date(day as i32);
        match (self, value) {
            (_, Value::Null) => "null".to_owned(),
            (Self::Year, Value::Integer(years)) => (1970 + years).to_string(),
            (Self::Month, Value::Integer(months)) => {
                format!("{}-{:02}", 1970 + months.div_euclid(12), 1 + months.rem_euclid(12))
            }
            (Self::Day, Value::Integer(days)) => day(*days).to_string(),
            (Self::Hour, Value::Integer(hours)) => {
                format!("{}-{:02}", day(hours.div_euclid(24)), hours.rem_euclid(24))
            }
            _ => value.to_string(),
        }
    }
}

/// The values that the hash takes, with their type.
pub fn as_hashed(array: &ArrayRef, source: &HiveType, subtype: Subtype) -> (HiveType, ArrayRef) {
    let texts = || array.as_string::<i32>().iter();
    let bytes =
        |text: &str| u128::from_str_radix(&text.replace('-', ""), 16).ok().map(u128::to_be_bytes);
    match subtype {
        Subtype::Uuid => {
            (HiveType::Binary, Arc::new(texts().map(|text| bytes(text?)).collect::<BinaryArray>()))
        }
        Subtype::Time => (
            HiveType::BigInt,
            Arc::new(texts().map(|text| Subtype::parse_time(text?)).collect::<Int64Array>()),
        ),
        Subtype::Plain | Subtype::Nanos => (source.clone(), array.clone()),
    }
}

fn truncate(array: &ArrayRef, width: u32) -> Option<ArrayRef> {
    let length = width as usize;
    Some(match array.data_type() {
        DataType::Int32 => Arc::new(
            array
                .as_primitive::<Int32Type>()
                .unary::<_, Int32Type>(|value| value.wrapping_sub(value.rem_euclid(width as i32))),
        ),
        DataType::Int64 => Arc::new(
            array
                .as_primitive::<Int64Type>()
                .unary::<_, Int64Type>(|value| value.wrapping_sub(value.rem_euclid(width.into()))),
        ),
        decimal @ DataType::Decimal128(..) => {
            let cut = array.as_primitive::<Decimal128Type>().unary::<_, Decimal128Type>(|value| {
                value.wrapping_sub(value.rem_euclid(width.into()))
            });
            Arc::new(cut.with_data_type(decimal.clone()))
        }
        DataType::Utf8 => {
            let start =
                |text: &str| text.char_indices().nth(length).map_or(text.len(), |(end, _)| end);
            Arc::new(
                array
                    .as_string::<i32>()
                    .iter()
                    .map(|text| text.map(|text| &text[..start(text)]))
                    .collect::<StringArray>(),
            )
        }
        DataType::Binary => Arc::new(
            array
                .as_binary::<i32>()
                .iter()
                .map(|bytes| bytes.map(|bytes| &bytes[..length.min(bytes.len())]))
                .collect::<BinaryArray>(),
        ),
        _ => return None,
    })
}

impl FromStr for Transform {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        let number = |start: &str| {
            name.strip_prefix(start)?
                .strip_suffix(']')?
                .parse::<i32>()
                .ok()
                .filter(|number| *number > 0)
                .map(|number| number as u32)
        };
        let plain = [Self::Identity, Self::Year, Self::Month, Self::Day, Self::Hour, Self::Void]
            .into_iter()
            .find(|known| known.to_string() == name);
        plain
            .or(number("bucket[").map(Self::Bucket))
            .or(number("truncate[").map(Self::Truncate))
            .ok_or(())
    }
}

impl fmt::Display for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bucket(count) => write!(f, "bucket[{count}]"),
            Self::Truncate(width) => write!(f, "truncate[{width}]"),
            other => f.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TimestampUnit;
    use crate::hash::hash_rows;

    fn column(data_type: &HiveType, text: &str) -> ArrayRef {
        let value = if *data_type == HiveType::Binary {
            Value::Binary(vec![0, 1, 2, 3])
        } else {
            Value::parse(data_type, text).unwrap()
        };
        Value::to_array([&value], data_type, TimestampUnit::Exact).unwrap()
    }

    #[test]
    fn the_hashes_are_those_of_the_specification() {
        for (data_type, subtype, text, expected) in [
            (HiveType::Int, Subtype::Plain, "34", 2017239379),
            (HiveType::BigInt, Subtype::Plain, "34", 2017239379),
            (HiveType::Decimal { precision: 4, scale: 2 }, Subtype::Plain, "14.20", -500754589),
            (HiveType::Date, Subtype::Plain, "2017-11-16", -653330422),
            (HiveType::String, Subtype::Time, "22:31:08", -662762989),
            (HiveType::Timestamp, Subtype::Plain, "2017-11-16 22:31:08", -2047944441),
            (HiveType::Timestamp, Subtype::Plain, "2017-11-16 22:31:08.000001", -1207196810),
            (HiveType::Timestamp, Subtype::Nanos, "2017-11-16 22:31:08.000001001", -1207196810),
            (HiveType::String, Subtype::Plain, "iceberg", 1210000089),
            (HiveType::String, Subtype::Uuid, "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1488055340),
            (HiveType::Binary, Subtype::Plain, "", -188683207),
            (HiveType::Boolean, Subtype::Plain, "true", 1392991556),
            (HiveType::Float, Subtype::Plain, "1", -142385009),
            (HiveType::Double, Subtype::Plain, "-0.0", 1669671676),
        ] {
            let (hashed, values) = as_hashed(&column(&data_type, text), &data_type, subtype);
            assert_eq!(
                hash_rows(BucketHash::Iceberg, &[(&hashed, &values)]).unwrap(),
                [expected],
                "{data_type} {text}"
            );
        }
    }

    #[test]
    fn transforms_round_down() {
        for (name, data_type, text, expected) in [
            ("truncate[10]", HiveType::Int, "-1", "-10"),
            ("truncate[50]", HiveType::Decimal { precision: 4, scale: 2 }, "10.65", "10.50"),
            ("truncate[2]", HiveType::String, "ßüx", "ßü"),
            ("year", HiveType::Date, "1969-12-31", "1969"),
            ("month", HiveType::Timestamp, "1969-12-31 23:59:59.999999", "1969-12"),
            ("day", HiveType::Timestamp, "1969-12-31 23:59:59.999999", "1969-12-31"),
            ("hour", HiveType::Timestamp, "1969-12-31 23:00:00", "1969-12-31-23"),
            ("void", HiveType::Int, "1", "null"),
        ] {
            let transform: Transform = name.parse().unwrap();
            let made =
                transform.apply(&column(&data_type, text), &data_type, Subtype::Plain).unwrap();
            assert_eq!(
                transform.show(
                    &Value::from_array(&made, 0, &transform.result_type(&data_type)).unwrap()
                ),
                expected
            );
        }
    }
}

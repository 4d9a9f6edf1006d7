//! The statistics of a group of rows, a stripe or a file.

use orc_rust::proto::{self, ColumnStatistics};
use skep_layout::{HiveType, Value};

use crate::format::prune::{Extremes, Scalar};

#[derive(Clone, Default)]
pub struct Tally {
    /// Those that are not NULL.
    pub values: u64,
    pub has_null: bool,
    pub extremes: Option<Extremes>,
    /// Of bytes in strings, or of booleans that are true.
    pub total: u64,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.values += other.values;
        self.has_null |= other.has_null;
        self.total += other.total;
        Extremes::widen(&mut self.extremes, other.extremes.clone());
    }

    /// Java takes a missing minimum to mean that all values are NULL, so values always get one.
    pub fn to_proto(&self, data_type: &HiveType) -> ColumnStatistics {
        let mut out = ColumnStatistics {
            number_of_values: Some(self.values),
            has_null: Some(self.has_null),
            ..ColumnStatistics::default()
        };
        let sum = Some(self.total as i64);
        match data_type {
            HiveType::Boolean => {
                out.bucket_statistics = Some(proto::BucketStatistics { count: vec![self.total] });
            }
            HiveType::TinyInt | HiveType::SmallInt | HiveType::Int | HiveType::BigInt => {
                let (minimum, maximum) = self.integers(|end| end as i64);
                out.int_statistics = Some(proto::IntegerStatistics { minimum, maximum, sum: None });
            }
            HiveType::Float | HiveType::Double => out.double_statistics = Some(self.floats()),
            &HiveType::Decimal { scale, .. } => {
                let (minimum, maximum) =
                    self.integers(|unscaled| Value::Decimal { unscaled, scale }.to_string());
                out.decimal_statistics =
                    Some(proto::DecimalStatistics { minimum, maximum, sum: None });
            }
            HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) => {
                let (minimum, maximum) = self.strings();
                out.string_statistics =
                    Some(proto::StringStatistics { minimum, maximum, sum, ..Default::default() });
            }
            HiveType::Binary => out.binary_statistics = Some(proto::BinaryStatistics { sum }),
            HiveType::Date => {
                let (minimum, maximum) = self.integers(|days| days as i32);
                out.date_statistics = Some(proto::DateStatistics { minimum, maximum });
            }
            HiveType::Timestamp => {
                let (minimum_utc, maximum_utc) =
                    self.integers(|at| at.div_euclid(1_000_000) as i64);
                let (minimum_nanos, maximum_nanos) =
                    self.integers(|at| at.rem_euclid(1_000_000) as i32 + 1);
                out.timestamp_statistics = Some(proto::TimestampStatistics {
                    minimum_utc,
                    maximum_utc,
                    minimum_nanos,
                    maximum_nanos,
                    ..Default::default()
                });
            }
            HiveType::Array(_) | HiveType::Map(..) | HiveType::Struct(_) => {}
        }
        out
    }

    fn integers<T>(&self, convert: impl Fn(i128) -> T) -> (Option<T>, Option<T>) {
        match self.extremes {
            Some(Extremes { min: Scalar::Integer(min), max: Scalar::Integer(max) }) => {
                (Some(convert(min)), Some(convert(max)))
            }
            _ => (None, None),
        }
    }

    /// New readers distrust the bounds when the sum is NaN, and old ones sort NaN last.
    fn floats(&self) -> proto::DoubleStatistics {
        let (minimum, maximum, sum) = match self.extremes {
            Some(ref ends) if ends.is_nan() => {
                (Some(f64::NEG_INFINITY), Some(f64::NAN), Some(f64::NAN))
            }
            Some(Extremes { min: Scalar::Float(min), max: Scalar::Float(max) }) => {
                (Some(min), Some(max), None)
            }
            _ => (None, None, None),
        };
        proto::DoubleStatistics { minimum, maximum, sum }
    }

    fn strings(&self) -> (Option<String>, Option<String>) {
        match self.extremes.clone().and_then(Extremes::shortened).or_else(|| self.extremes.clone())
        {
            Some(Extremes { min: Scalar::Bytes(min), max: Scalar::Bytes(max) }) => {
                (String::from_utf8(min).ok(), String::from_utf8(max).ok())
            }
            _ => (None, None),
        }
    }
}

//! Deciding from statistics which rows need not be read.

use std::ops::{Bound, RangeBounds};

use arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};
use skep_layout::simd::vectorised;
use skep_layout::{HiveType, Value};

/// A condition that every wanted row meets. A scan may return rows that fail it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnPredicate {
    pub column: String,
    pub test: Test,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Test {
    Range(Bound<Value>, Bound<Value>),
    /// A NULL among the values matches NULL.
    In(Vec<Value>),
    IsNull,
    IsNotNull,
}

impl Test {
    /// The only values that pass, if it names them.
    pub fn listed(&self) -> Option<&[Value]> {
        match self {
            Self::In(values) => Some(values),
            Self::IsNull => Some(&[Value::Null]),
            _ => None,
        }
    }

    /// The values that it compares with.
    pub fn values(&self) -> Vec<&Value> {
        match self {
            Self::Range(low, high) => [low, high]
                .into_iter()
                .filter_map(|end| match end {
                    Bound::Included(value) | Bound::Excluded(value) => Some(value),
                    Bound::Unbounded => None,
                })
                .collect(),
            _ => self.listed().unwrap_or_default().iter().collect(),
        }
    }
}

/// A value as statistics compare it.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Scalar {
    Integer(i128),
    Float(f64),
    Bytes(Vec<u8>),
}

#[derive(Clone, Debug)]
pub struct Extremes {
    pub min: Scalar,
    pub max: Scalar,
}

/// Longer strings are cut short in statistics.
const LONGEST_BOUND: usize = 256;

impl Extremes {
    pub fn integers(min: impl Into<i128>, max: impl Into<i128>) -> Self {
        Self { min: Scalar::Integer(min.into()), max: Scalar::Integer(max.into()) }
    }

    pub fn bytes((min, max): (&[u8], &[u8])) -> Self {
        Self { min: Scalar::Bytes(min.to_vec()), max: Scalar::Bytes(max.to_vec()) }
    }

    pub fn of_integers<T: Copy + Ord + Into<i128>>(values: &[T]) -> Option<Self> {
        let first = *values.first()?;
        let (min, max) = vectorised(
            #[inline(always)]
            || values.iter().fold((first, first), |(a, b), &v| (a.min(v), b.max(v))),
        );
        Some(Self::integers(min, max))
    }

    /// With a NaN among the values, both ends are NaN.
    pub fn of_floats(values: impl Iterator<Item = f64>) -> Option<Self> {
        let ends = values.map(|value| (value, value)).reduce(|(min, max), (value, _)| {
            let poisoned = value.is_nan() || min.is_nan();
            if poisoned { (f64::NAN, f64::NAN) } else { (min.min(value), max.max(value)) }
        });
        // Either zero stands for both, as readers differ on whether they are equal.
        ends.map(|(min, max)| Self {
            min: Scalar::Float(if min == 0.0 { -0.0 } else { min }),
            max: Scalar::Float(if max == 0.0 { 0.0 } else { max }),
        })
    }

    pub fn is_nan(&self) -> bool {
        matches!(self.min, Scalar::Float(min) if min.is_nan())
    }

    pub fn widen(ends: &mut Option<Self>, other: Option<Self>) {
        match (ends.as_mut(), other) {
            (_, None) => {}
            (Some(ends), Some(other)) if !other.is_nan() => {
                if other.min < ends.min {
                    ends.min = other.min;
                }
                if other.max > ends.max {
                    ends.max = other.max;
                }
            }
            (_, other) => *ends = other,
        }
    }

    pub fn is_long(&self) -> bool {
        let long = |end: &Scalar| matches!(end, Scalar::Bytes(b) if b.len() > LONGEST_BOUND);
        long(&self.min) || long(&self.max)
    }

    /// Bounds of a modest length that are still UTF-8 if the strings were.
    pub fn shortened(mut self) -> Option<Self> {
        if let Scalar::Bytes(min) = &mut self.min
            && min.len() > LONGEST_BOUND
        {
            let starts_character = |&at: &usize| min[at] & 0xC0 != 0x80;
            min.truncate((0..=LONGEST_BOUND).rfind(starts_character).unwrap_or(0));
        }
        if let Scalar::Bytes(max) = &mut self.max
            && max.len() > LONGEST_BOUND
        {
            let last = max[..LONGEST_BOUND].iter().rposition(|&byte| byte < 0x7F)?;
            max.truncate(last + 1);
            max[last] += 1;
        }
        (!self.is_nan()).then_some(self)
    }
}

/// What statistics say of some rows of one column. Unknown counts as true.
pub struct ColumnStats {
    pub extremes: Option<Extremes>,
    pub has_nulls: bool,
    pub has_values: bool,
    /// The count, if it is stated.
    pub nulls: Option<u64>,
}

impl ColumnStats {
    pub const UNKNOWN: Self =
        Self { extremes: None, has_nulls: true, has_values: true, nulls: None };
    pub const ALL_NULL: Self =
        Self { extremes: None, has_nulls: true, has_values: false, nulls: None };
}

/// How the statistics of a stored column are to be understood. Floats have none that can be
/// trusted, as writers differ on NaN.
#[derive(Clone, Copy, PartialEq)]
pub enum Domain {
    Boolean,
    Number {
        scale: u32,
    },
    Date,
    /// In nanoseconds.
    Timestamp,
    Bytes,
    Unordered,
}

impl Domain {
    /// CHAR has none, as some writers pad it.
    pub fn of(stored: &DataType, declared: &HiveType) -> Self {
        match (declared, stored) {
            (HiveType::Timestamp, DataType::Date32) => Self::Unordered,
            (HiveType::Timestamp, _) => Self::Timestamp,
            (HiveType::Boolean, _) => Self::Boolean,
            (HiveType::Date, _) => Self::Date,
            (HiveType::String | HiveType::Varchar(_) | HiveType::Binary, _) => Self::Bytes,
            (_, DataType::Decimal128(_, scale @ 0..)) => Self::Number { scale: *scale as u32 },
            _ if stored.is_signed_integer() => Self::Number { scale: 0 },
            _ => Self::Unordered,
        }
    }

    fn scalar(self, value: &Value) -> Option<Scalar> {
        let rescaled = |unscaled: i128, from: u32, to: u32| {
            unscaled.checked_mul(10i128.checked_pow(to.checked_sub(from)?)?)
        };
        Some(match (self, value) {
            (Self::Boolean, Value::Boolean(value)) => Scalar::Integer((*value).into()),
            (Self::Number { scale }, Value::Integer(value)) => {
                Scalar::Integer(rescaled((*value).into(), 0, scale)?)
            }
            (Self::Number { scale: to }, Value::Decimal { unscaled, scale }) => {
                Scalar::Integer(rescaled(*unscaled, (*scale).into(), to)?)
            }
            (Self::Date, Value::Date(days)) => Scalar::Integer((*days).into()),
            (Self::Timestamp, Value::Timestamp(nanos)) => Scalar::Integer(*nanos),
            (Self::Bytes, Value::String(text)) => Scalar::Bytes(text.as_bytes().to_vec()),
            (Self::Bytes, Value::Binary(bytes)) => Scalar::Bytes(bytes.to_vec()),
            _ => return None,
        })
    }

    /// A value that cannot be compared with the statistics bounds nothing.
    fn bound(self, bound: &Bound<Value>) -> Bound<Scalar> {
        match bound.as_ref().map(|value| self.scalar(value)) {
            Bound::Included(Some(scalar)) => Bound::Included(scalar),
            Bound::Excluded(Some(scalar)) => Bound::Excluded(scalar),
            _ => Bound::Unbounded,
        }
    }
}

/// A [`Test`] in the terms of one stored column.
pub struct PruningPredicate {
    nulls: bool,
    values: Values,
}

enum Values {
    Between(Bound<Scalar>, Bound<Scalar>),
    /// In ascending order.
    Among(Vec<Scalar>),
}

impl PruningPredicate {
    pub fn new(test: &Test, domain: Domain) -> Self {
        let any = Values::Between(Bound::Unbounded, Bound::Unbounded);
        match test {
            Test::IsNull => Self { nulls: true, values: Values::Among(Vec::new()) },
            Test::IsNotNull => Self { nulls: false, values: any },
            Test::Range(low, high) => Self {
                nulls: false,
                values: Values::Between(domain.bound(low), domain.bound(high)),
            },
            Test::In(values) => {
                let nulls = values.iter().any(Value::is_null);
                let others = values.iter().filter(|value| !value.is_null());
                let scalars: Option<Vec<_>> = others.map(|value| domain.scalar(value)).collect();
                let among = scalars.map(|mut scalars| {
                    scalars.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
                    Values::Among(scalars)
                });
                Self { nulls, values: among.unwrap_or(any) }
            }
        }
    }

    /// False when statistics could not rule out a single row that has a value.
    pub fn looks_at_values(&self) -> bool {
        !matches!(self.values, Values::Between(Bound::Unbounded, Bound::Unbounded))
    }

    pub fn may_match(&self, summary: &ColumnStats) -> bool {
        (self.nulls && summary.has_nulls)
            || (summary.has_values && self.values.may_overlap(summary.extremes.as_ref()))
    }
}

impl Values {
    fn may_overlap(&self, extremes: Option<&Extremes>) -> bool {
        match (self, extremes) {
            (Self::Among(values), None) => !values.is_empty(),
            (Self::Between(..), None) => true,
            (Self::Among(values), Some(Extremes { min, max })) => {
                values.get(values.partition_point(|value| value < min)).is_some_and(|v| v <= max)
            }
            (Self::Between(low, high), Some(Extremes { min, max })) => {
                (low.as_ref(), Bound::Unbounded).contains(max)
                    && (Bound::Unbounded, high.as_ref()).contains(min)
            }
        }
    }
}

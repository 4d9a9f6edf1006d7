//! One typed value: a partition value, a bound, or a key shown in a message.

mod arrays;
mod text;

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

/// A value of a primitive type. Values of one type are ordered as Hive sorts them ascending:
/// NULL first, text by its UTF-8 bytes, -0.0 before 0.0 and NaN last.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Value {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(#[serde(with = "as_text")] f32),
    Double(#[serde(with = "as_text")] f64),
    Decimal {
        #[serde(with = "as_text")]
        unscaled: i128,
        scale: u8,
    },
    String(String),
    Binary(Vec<u8>),
    /// Days since 1970-01-01.
    Date(i32),
    /// Nanoseconds since 1970-01-01 00:00:00.
    Timestamp(#[serde(with = "as_text")] i128),
}

/// What equality, order and hash all look at.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Rank<'a> {
    Null,
    Number(i128),
    /// The whole part, rounded down, and the fraction at the largest scale.
    Decimal(i128, i128),
    Bytes(&'a [u8]),
}

impl Value {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_nan(&self) -> bool {
        matches!(self, Self::Float(number) if number.is_nan())
            || matches!(self, Self::Double(number) if number.is_nan())
    }

    /// Whether it is a timestamp with digits finer than a microsecond.
    pub fn has_nanos(&self) -> bool {
        matches!(self, Self::Timestamp(nanos) if nanos % 1000 != 0)
    }

    fn rank(&self) -> Rank<'_> {
        match self {
            Self::Null => Rank::Null,
            Self::Boolean(value) => Rank::Number((*value).into()),
            Self::Integer(value) => Rank::Number((*value).into()),
            Self::Float(value) => float_rank((*value).into()),
            Self::Double(value) => float_rank(*value),
            Self::Decimal { unscaled, scale } => {
                let scale = u32::from(*scale).min(38);
                let one = 10_i128.pow(scale);
                let fraction = unscaled.rem_euclid(one) * 10_i128.pow(38 - scale);
                Rank::Decimal(unscaled.div_euclid(one), fraction)
            }
            Self::String(text) => Rank::Bytes(text.as_bytes()),
            Self::Binary(bytes) => Rank::Bytes(bytes),
            Self::Date(days) => Rank::Number((*days).into()),
            Self::Timestamp(nanos) => Rank::Number(*nanos),
        }
    }
}

fn float_rank(value: f64) -> Rank<'static> {
    Rank::Number(crate::float::sort_word(value).into())
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.rank() == other.rank()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.rank().hash(state);
    }
}

/// JSON numbers hold neither NaN nor 128 bits.
mod as_text {
    use std::fmt::Display;
    use std::str::FromStr;

    use serde::{Deserialize, Deserializer, Serializer, de};

    pub fn serialize<S: Serializer>(value: &impl Display, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(value)
    }

    pub fn deserialize<'de, D, T>(from: D) -> Result<T, D::Error>
    where
        D: Deserializer<'de>,
        T: FromStr<Err: Display>,
    {
        String::deserialize(from)?.parse().map_err(de::Error::custom)
    }
}

#[cfg(test)]
mod tests;

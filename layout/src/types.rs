use std::fmt;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::refuse;

const LONGEST_CHAR: u32 = 255;
const LONGEST_VARCHAR: u32 = 65_535;
const WIDEST_DECIMAL: u8 = 38;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum HiveType {
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    String,
    Varchar(u32),
    /// Held without its padding, as Hive hashes and compares it.
    Char(u32),
    Binary,
    Date,
    Timestamp,
    Array(Box<HiveType>),
    Map(Box<HiveType>, Box<HiveType>),
    Struct(Vec<(String, HiveType)>),
}

/// How timestamps are held in memory. No 64-bit unit has both Hive's range and its precision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimestampUnit {
    /// Reaches every year, without the last three digits.
    #[default]
    Micros,
    /// Keeps every digit, from 1677 to 2262.
    Nanos,
    /// Seconds as `Decimal128(38, 9)`: loses nothing.
    Exact,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Column {
    /// In lower case.
    pub name: String,
    pub data_type: HiveType,
    pub comment: Option<String>,
}

impl Column {
    pub fn new(name: &str, data_type: HiveType) -> Self {
        Self { name: name.to_lowercase(), data_type, comment: None }
    }

    pub fn to_arrow(&self, unit: TimestampUnit) -> Field {
        Field::new(&self.name, self.data_type.to_arrow(unit), true)
    }
}

pub fn arrow_schema<'a>(
    columns: impl IntoIterator<Item = &'a Column>,
    unit: TimestampUnit,
) -> SchemaRef {
    Arc::new(Schema::new(columns.into_iter().map(|column| column.to_arrow(unit)).collect_vec()))
}

impl TimestampUnit {
    pub fn to_arrow(self) -> DataType {
        match self {
            Self::Micros => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Nanos => DataType::Timestamp(TimeUnit::Nanosecond, None),
            Self::Exact => DataType::Decimal128(38, 9),
        }
    }
}

impl HiveType {
    /// The one Arrow type in which every part of skep holds this type.
    pub fn to_arrow(&self, unit: TimestampUnit) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::TinyInt => DataType::Int8,
            Self::SmallInt => DataType::Int16,
            Self::Int => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal { precision, scale } => DataType::Decimal128(*precision, *scale as i8),
            Self::String | Self::Varchar(_) | Self::Char(_) => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Timestamp => unit.to_arrow(),
            Self::Array(item) => DataType::new_list(item.to_arrow(unit), true),
            Self::Map(key, value) => {
                let entry = Fields::from(vec![
                    Field::new("key", key.to_arrow(unit), false),
                    Field::new("value", value.to_arrow(unit), true),
                ]);
                DataType::Map(Arc::new(Field::new_struct("entries", entry, false)), false)
            }
            Self::Struct(fields) => DataType::Struct(
                fields
                    .iter()
                    .map(|(name, field)| Field::new(name, field.to_arrow(unit), true))
                    .collect(),
            ),
        }
    }

    /// The narrowest Hive type that holds every value of an Arrow type, if there is one.
    pub fn from_arrow(data_type: &DataType) -> Option<Self> {
        use DataType as A;
        let inner = |field: &Field| Self::from_arrow(field.data_type()).map(Box::new);
        Some(match data_type {
            A::Boolean => Self::Boolean,
            A::Int8 => Self::TinyInt,
            A::Int16 | A::UInt8 => Self::SmallInt,
            A::Int32 | A::UInt16 => Self::Int,
            A::Int64 | A::UInt32 => Self::BigInt,
            A::UInt64 => Self::Decimal { precision: 20, scale: 0 },
            A::Float16 | A::Float32 => Self::Float,
            A::Float64 => Self::Double,
            A::Decimal32(precision, scale)
            | A::Decimal64(precision, scale)
            | A::Decimal128(precision, scale)
            | A::Decimal256(precision, scale)
                if *precision <= WIDEST_DECIMAL =>
            {
                Self::Decimal { precision: *precision, scale: u8::try_from(*scale).ok()? }
            }
            A::Null | A::Utf8 | A::LargeUtf8 | A::Utf8View => Self::String,
            A::Binary | A::LargeBinary | A::BinaryView | A::FixedSizeBinary(_) => Self::Binary,
            A::Date32 | A::Date64 => Self::Date,
            A::Timestamp(..) => Self::Timestamp,
            A::Dictionary(_, values) => Self::from_arrow(values)?,
            A::List(item) | A::LargeList(item) | A::FixedSizeList(item, _) => {
                Self::Array(inner(item)?)
            }
            A::Map(entries, _) => match entries.data_type() {
                A::Struct(pair) if pair.len() == 2 => Self::Map(inner(&pair[0])?, inner(&pair[1])?),
                _ => return None,
            },
            A::Struct(fields) => Self::Struct(
                fields
                    .iter()
                    .map(|field| Some((field.name().to_lowercase(), *inner(field)?)))
                    .collect::<Option<_>>()?,
            ),
            _ => return None,
        })
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Struct(_))
    }

    /// The types of its primitive parts, depth first: the order of Parquet's leaves.
    pub fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::Array(item) => item.leaves(),
            Self::Map(key, value) => [key.leaves(), value.leaves()].concat(),
            Self::Struct(fields) => fields.iter().flat_map(|(_, field)| field.leaves()).collect(),
            primitive => vec![primitive],
        }
    }

    pub fn has_timestamps(&self) -> bool {
        self.leaves().contains(&&Self::Timestamp)
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::String | Self::Varchar(_) | Self::Char(_))
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    pub fn is_integer(&self) -> bool {
        self.integer_bits().is_some()
    }

    pub fn is_numeric(&self) -> bool {
        self.is_integer() || self.is_float() || matches!(self, Self::Decimal { .. })
    }

    pub fn integer_bits(&self) -> Option<u32> {
        match self {
            Self::TinyInt => Some(8),
            Self::SmallInt => Some(16),
            Self::Int => Some(32),
            Self::BigInt => Some(64),
            _ => None,
        }
    }

    /// Whether every value of this type is the same value in `wider`, and files that hold
    /// this type can be read as it.
    pub fn widens_to(&self, wider: &Self) -> bool {
        match (self, wider) {
            _ if self == wider => true,
            (Self::Float, Self::Double) | (Self::Varchar(_), Self::String) => true,
            (Self::Varchar(old), Self::Varchar(new)) | (Self::Char(old), Self::Char(new)) => {
                old <= new
            }
            (Self::Decimal { precision, scale }, Self::Decimal { precision: p, scale: s }) => {
                scale <= s && precision.saturating_sub(*scale) <= p.saturating_sub(*s)
            }
            (Self::Array(old), Self::Array(new)) => old.widens_to(new),
            (Self::Map(key, value), Self::Map(k, v)) => key.widens_to(k) && value.widens_to(v),
            (Self::Struct(old), Self::Struct(new)) => {
                old.len() == new.len()
                    && old.iter().zip(new).all(|(a, b)| a.0 == b.0 && a.1.widens_to(&b.1))
            }
            _ => self.integer_bits().zip(wider.integer_bits()).is_some_and(|(a, b)| a <= b),
        }
    }

    /// The type that reads files of both types, if there is one. An integer is read as a DOUBLE only
    /// while that changes no value.
    pub fn common(&self, other: &Self) -> Option<Self> {
        let digits = |of: &Self| match *of {
            Self::Decimal { precision, scale } => Some((precision - scale, scale)),
            _ => of.integer_bits().map(|bits| ((1u64 << (bits - 1)).ilog10() as u8 + 1, 0)),
        };
        let is_binary_number = |of: &Self| of.is_integer() || of.is_float();
        Some(match (self, other) {
            _ if self.widens_to(other) => other.clone(),
            _ if other.widens_to(self) => self.clone(),
            _ if self.is_text() && other.is_text() => Self::String,
            _ if is_binary_number(self) && is_binary_number(other) => Self::Double,
            (Self::Date, Self::Timestamp) | (Self::Timestamp, Self::Date) => Self::Timestamp,
            (Self::Array(a), Self::Array(b)) => Self::Array(Box::new(a.common(b)?)),
            (Self::Map(key, value), Self::Map(k, v)) => {
                Self::Map(Box::new(key.common(k)?), Box::new(value.common(v)?))
            }
            (Self::Struct(ours), Self::Struct(theirs)) => {
                let mut fields = ours.clone();
                for (name, field) in theirs {
                    match fields.iter_mut().find(|(known, _)| known == name) {
                        Some((_, known)) => *known = known.common(field)?,
                        None => fields.push((name.clone(), field.clone())),
                    }
                }
                Self::Struct(fields)
            }
            _ => {
                let (a, b) = digits(self).zip(digits(other))?;
                let scale = a.1.max(b.1);
                let precision =
                    Some(a.0.max(b.0) + scale).filter(|digits| *digits <= WIDEST_DECIMAL)?;
                Self::Decimal { precision, scale }
            }
        })
    }

    pub fn validate(&self) -> Result<()> {
        match self {
            Self::Decimal { precision, scale }
                if !(1..=WIDEST_DECIMAL).contains(precision) || scale > precision =>
            {
                refuse!("{self} is no type: a decimal has 1 to 38 digits, its scale among them")
            }
            Self::Char(length) if !(1..=LONGEST_CHAR).contains(length) => {
                refuse!("{self} is no type: CHAR holds 1 to {LONGEST_CHAR} characters; use STRING")
            }
            Self::Varchar(length) if !(1..=LONGEST_VARCHAR).contains(length) => refuse!(
                "{self} is no type: VARCHAR holds 1 to {LONGEST_VARCHAR} characters; use STRING"
            ),
            Self::Array(item) => item.validate(),
            Self::Map(key, _) if key.is_nested() => {
                refuse!("{self} is no type: the key of a map must be a primitive type")
            }
            Self::Map(key, value) => key.validate().and_then(|()| value.validate()),
            Self::Struct(fields) => {
                if fields.is_empty() || !fields.iter().map(|(name, _)| name).all_unique() {
                    refuse!("{self} is no type: a struct needs fields with different names");
                }
                fields.iter().try_for_each(|(_, field)| field.validate())
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for HiveType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("boolean"),
            Self::TinyInt => f.write_str("tinyint"),
            Self::SmallInt => f.write_str("smallint"),
            Self::Int => f.write_str("int"),
            Self::BigInt => f.write_str("bigint"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Decimal { precision, scale } => write!(f, "decimal({precision},{scale})"),
            Self::String => f.write_str("string"),
            Self::Varchar(length) => write!(f, "varchar({length})"),
            Self::Char(length) => write!(f, "char({length})"),
            Self::Binary => f.write_str("binary"),
            Self::Date => f.write_str("date"),
            Self::Timestamp => f.write_str("timestamp"),
            Self::Array(item) => write!(f, "array<{item}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let mut fields = fields.iter().map(|(name, field)| format!("{name}:{field}"));
                write!(f, "struct<{}>", fields.join(","))
            }
        }
    }
}

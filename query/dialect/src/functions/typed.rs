//! Expressions that know their Hive type, which Arrow's type alone does not tell.

use std::fmt;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, lit};
use skep_layout::{HiveType, TimestampUnit, Value};

use super::decimal;
use crate::{Result, refuse};

#[derive(Debug, Clone, PartialEq)]
pub struct Type {
    pub hive: HiveType,
    pub unit: TimestampUnit,
    /// The type of a bare NULL, which turns into any other. Left alone, it is a string.
    pub void: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Typed {
    pub expr: Expr,
    pub of: Type,
}

impl From<HiveType> for Type {
    fn from(hive: HiveType) -> Self {
        Self { hive, unit: TimestampUnit::Micros, void: false }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.void { f.write_str("void") } else { self.hive.fmt(f) }
    }
}

impl Type {
    pub const VOID: Self = Self { hive: HiveType::String, unit: TimestampUnit::Micros, void: true };

    pub fn new(hive: HiveType, unit: TimestampUnit) -> Self {
        let matters = unit != TimestampUnit::Micros
            && hive.to_arrow(unit) != hive.to_arrow(TimestampUnit::Micros);
        if matters { Self { hive, unit, void: false } } else { hive.into() }
    }

    pub fn to_arrow(&self) -> DataType {
        if self.void { DataType::Null } else { self.hive.to_arrow(self.unit) }
    }

    /// Another type with the same timestamps, such as that of an item or a field.
    pub fn with(&self, hive: HiveType) -> Self {
        Self::new(hive, self.unit)
    }

    pub fn is_time(&self) -> bool {
        matches!(self.hive, HiveType::Date | HiveType::Timestamp)
    }

    /// The type that holds all of `types`, as the branches of a `CASE` or a `UNION` need.
    pub fn common<'a>(types: impl IntoIterator<Item = &'a Self>, place: &str) -> Result<Self> {
        types.into_iter().try_fold(Self::VOID, |left, right| match left.merge(right) {
            Some(both) => Ok(both),
            None => refuse!("{place} mixes {left} and {right}; CAST one to the other"),
        })
    }

    pub(super) fn merge(&self, other: &Self) -> Option<Self> {
        if self.void || other.void {
            return Some(if self.void { other } else { self }.clone());
        }
        let unit = if self.unit == TimestampUnit::Micros { other.unit } else { self.unit };
        merge(&self.hive, &other.hive).map(|hive| Self::new(hive, unit))
    }
}

/// Follows Hive's `FunctionRegistry.getCommonClass`.
fn merge(left: &HiveType, right: &HiveType) -> Option<HiveType> {
    use HiveType as H;
    let is_spelled = |t: &H| t.is_text() || t.is_numeric() || matches!(t, H::Date | H::Timestamp);
    // `array()` holds strings, and must not turn the numbers of another array into text.
    let within = |a: &H, b: &H| merge(a, b).filter(|_| a.is_text() == b.is_text());
    Some(match (left, right) {
        _ if left == right => left.clone(),
        _ if left.is_integer() && right.is_integer() => {
            std::cmp::max_by_key(left, right, |side| side.integer_bits()).clone()
        }
        (H::Double, other) | (other, H::Double) if other.is_numeric() => H::Double,
        (H::Float, other) | (other, H::Float) if other.is_numeric() => H::Float,
        _ if left.is_numeric() && right.is_numeric() => decimal::common(left, right)?,
        (H::Char(a), H::Char(b)) => H::Char(*a.max(b)),
        (H::Varchar(a), H::Varchar(b)) => H::Varchar(*a.max(b)),
        (H::Date, H::Timestamp) | (H::Timestamp, H::Date) => H::Timestamp,
        _ if (left.is_text() || right.is_text()) && is_spelled(left) && is_spelled(right) => {
            H::String
        }
        (H::Array(a), H::Array(b)) => H::Array(within(a, b)?.into()),
        (H::Map(a, x), H::Map(b, y)) => H::Map(within(a, b)?.into(), within(x, y)?.into()),
        (H::Struct(a), H::Struct(b)) if a.len() == b.len() => H::Struct(
            (a.iter().zip(b))
                .map(|(a, b)| Some((a.0.clone(), within(&a.1, &b.1).filter(|_| a.0 == b.0)?)))
                .collect::<Option<_>>()?,
        ),
        _ => return None,
    })
}

impl Typed {
    pub fn new(expr: Expr, of: impl Into<Type>) -> Self {
        Self { expr, of: of.into() }
    }

    pub fn null() -> Self {
        Self::new(lit(ScalarValue::Null), Type::VOID)
    }

    pub fn boolean(expr: Expr) -> Self {
        Self::new(expr, HiveType::Boolean)
    }

    pub fn text(text: &str) -> Self {
        Self::new(lit(text), HiveType::String)
    }

    pub fn int(number: i32) -> Self {
        Self::new(lit(number), HiveType::Int)
    }

    pub fn literal(value: &Value, of: Type) -> Result<Self> {
        let array = Value::to_array([value], &of.hive, of.unit)?;
        Ok(Self::new(lit(ScalarValue::try_from_array(&array, 0)?), of))
    }

    pub fn constant(&self) -> Option<&ScalarValue> {
        self.expr.as_literal()
    }

    pub fn constant_text(&self) -> Option<&str> {
        self.constant()?.try_as_str()?
    }

    pub fn constant_integer(&self) -> Option<i64> {
        match Value::from_arrow(&self.constant()?.to_array().ok()?, 0)? {
            Value::Integer(number) => Some(number),
            _ => None,
        }
    }

    /// The expression of a `WHERE`, an `ON` or the like.
    pub fn condition(self, place: &str) -> Result<Expr> {
        if !self.of.void && self.of.hive != HiveType::Boolean {
            refuse!("{place} needs a condition, but has a value of type {}", self.of);
        }
        Ok(self.cast(HiveType::Boolean)?.expr)
    }
}

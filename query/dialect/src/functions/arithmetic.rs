//! `+ - * / %` and the bit operators. Integers wrap, and division by zero is NULL.

use arrow::array::{AsArray, Int64Array};
use arrow::compute::{cast, not, nullif};
use arrow::datatypes::{DataType, Int64Type};
use datafusion::logical_expr::{Expr, Operator, binary_expr};
use skep_layout::HiveType;

use super::kernel::{apply, collect, values};
use super::{Type, Typed, decimal};
use crate::{Result, refuse};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

impl Arithmetic {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Subtract => "subtract",
            Self::Multiply => "multiply",
            Self::Divide => "divide",
            Self::Remainder => "mod",
        }
    }

    fn operator(self) -> Operator {
        match self {
            Self::Add => Operator::Plus,
            Self::Subtract => Operator::Minus,
            Self::Multiply => Operator::Multiply,
            Self::Divide => Operator::Divide,
            Self::Remainder => Operator::Modulo,
        }
    }
}

pub fn arithmetic(operation: Arithmetic, left: Typed, right: Typed) -> Result<Typed> {
    let is_days =
        |day: &Typed, count: &Typed| day.of.hive == HiveType::Date && count.of.hive.is_integer();
    match operation {
        Arithmetic::Add if is_days(&left, &right) => {
            return super::call("date_add", vec![left, right]);
        }
        Arithmetic::Add if is_days(&right, &left) => {
            return super::call("date_add", vec![right, left]);
        }
        Arithmetic::Subtract if is_days(&left, &right) => {
            return super::call("date_sub", vec![left, right]);
        }
        _ => {}
    }
    let operator = operation.operator();
    let (left, right) = (operand(left, operator)?, operand(right, operator)?);
    let common = Type::common([&left.of, &right.of], &format!("`{operator}`"))?.hive;
    let common = match common {
        HiveType::Decimal { .. } => return exact(operation, as_decimal(left)?, as_decimal(right)?),
        _ if operation == Arithmetic::Divide => HiveType::Double,
        _ => common,
    };
    let (left, mut right) = (left.cast(common.clone())?, right.cast(common.clone())?);
    if matches!(operation, Arithmetic::Divide | Arithmetic::Remainder) {
        right = null_if_zero(right)?;
    }
    Ok(Typed::new(binary_expr(left.expr, operator, right.expr), common))
}

/// `left DIV right`
pub fn whole_quotient(left: Typed, right: Typed) -> Result<Typed> {
    let whole = |side| operand(side, Operator::Divide)?.cast(HiveType::BigInt);
    of_longs("div", [whole(left)?, whole(right)?], |a, b| (b != 0).then(|| a.wrapping_div(b)))
}

pub fn negate(value: Typed) -> Result<Typed> {
    let value = operand(value, Operator::Minus)?;
    let negated = value.constant().and_then(|constant| constant.arithmetic_negate().ok());
    let expr = negated.map_or_else(|| -value.expr, |constant| Expr::Literal(constant, None));
    Ok(Typed::new(expr, value.of))
}

pub fn bitwise(operator: Operator, left: Typed, right: Typed) -> Result<Typed> {
    let common = Type::common([&left.of, &right.of], &format!("`{operator}`"))?;
    if !common.hive.is_integer() {
        refuse!("`{operator}` needs whole numbers, not {} and {}", left.of, right.of);
    }
    let sides = [left.cast(HiveType::BigInt)?, right.cast(HiveType::BigInt)?];
    // DataFusion's own operators are simplified as if nothing were NULL: `x ^ x` becomes 0.
    let long = match operator {
        Operator::BitwiseAnd => of_longs("bit_and", sides, |a, b| Some(a & b)),
        Operator::BitwiseOr => of_longs("bit_or", sides, |a, b| Some(a | b)),
        _ => of_longs("bit_xor", sides, |a, b| Some(a ^ b)),
    };
    long?.cast(common)
}

fn of_longs(name: &str, sides: [Typed; 2], function: fn(i64, i64) -> Option<i64>) -> Result<Typed> {
    apply(name, sides, HiveType::BigInt, move |arrays| {
        let pairs = values::<Int64Type>(&arrays[0]).zip(values::<Int64Type>(&arrays[1]));
        collect::<Int64Array, _>(pairs.map(|(a, b)| function(a?, b?)))
    })
}

fn operand(value: Typed, operator: Operator) -> Result<Typed> {
    match &value.of.hive {
        _ if value.of.void => value.cast(HiveType::TinyInt),
        number if number.is_numeric() => Ok(value),
        text if text.is_text() => value.cast(HiveType::Double),
        other if value.of.is_time() => {
            refuse!(
                "`{operator}` needs numbers, not a {other}; use date_add, datediff or an INTERVAL"
            )
        }
        other => refuse!("`{operator}` needs numbers, not a {other}"),
    }
}

/// A constant takes only the digits that it has, which keeps the scale of a result high.
fn as_decimal(value: Typed) -> Result<Typed> {
    let digits = value.constant_integer().map(|n| n.unsigned_abs().max(1).ilog10() as u8 + 1);
    let narrow = digits.map(|whole| decimal::bounded(whole, 0));
    match narrow.or(decimal::of(&value.of.hive)) {
        Some(decimal) => value.cast(decimal),
        None => Ok(value),
    }
}

fn exact(operation: Arithmetic, left: Typed, right: Typed) -> Result<Typed> {
    let [a, b] = [&left, &right].map(|side| decimal::digits(&side.of.hive).unwrap_or_default());
    let (precision, scale) = decimal::result(operation, a, b);
    // Arrow's kernels are faster, and agree while nothing is rounded or near overflow.
    if precision < 38 && !matches!(operation, Arithmetic::Divide | Arithmetic::Remainder) {
        let expr = binary_expr(left.expr, operation.operator(), right.expr);
        return Ok(Typed::new(expr, HiveType::Decimal { precision, scale }));
    }
    decimal::calculate(operation, [left, right], (precision, scale))
}

fn null_if_zero(divisor: Typed) -> Result<Typed> {
    let of = divisor.of.clone();
    apply("nonzero", [divisor], of, |arrays| {
        let is_zero = not(cast(&arrays[0], &DataType::Boolean)?.as_boolean())?;
        Ok(nullif(&arrays[0], &is_zero)?)
    })
}

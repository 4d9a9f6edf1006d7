//! Hive's decimals: result types, and arithmetic that rounds half up and overflows to NULL.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal128Array, Decimal256Array};
use arrow::compute::binary;
use arrow::datatypes::{DataType, Decimal128Type, DecimalType, i256};
use datafusion::common::DFSchema;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator};
use skep_layout::HiveType;
use skep_layout::numeral::Numeral;

use super::kernel::{apply, function, values};
use super::{Arithmetic, Typed};
use crate::Result;

const MOST_DIGITS: u8 = 38;

/// The narrowest decimal that holds a decimal or an integer type.
pub(super) fn of(exact: &HiveType) -> Option<HiveType> {
    digits(exact).map(|(whole, scale)| HiveType::Decimal { precision: whole + scale, scale })
}

/// How many digits come before the point, and how many after it.
pub(super) fn digits(exact: &HiveType) -> Option<(u8, u8)> {
    Some(match exact {
        HiveType::TinyInt => (3, 0),
        HiveType::SmallInt => (5, 0),
        HiveType::Int => (10, 0),
        HiveType::BigInt => (19, 0),
        HiveType::Decimal { precision, scale } => (precision - scale, *scale),
        _ => return None,
    })
}

/// A type with this many digits before the point, and as many of `scale` after it as still fit.
pub(super) fn bounded(whole: u8, scale: u8) -> HiveType {
    let whole = whole.min(MOST_DIGITS);
    let scale = scale.min(MOST_DIGITS - whole);
    HiveType::Decimal { precision: (whole + scale).max(1), scale }
}

pub(super) fn common(left: &HiveType, right: &HiveType) -> Option<HiveType> {
    let (left, right) = (digits(left)?, digits(right)?);
    Some(bounded(left.0.max(right.0), left.1.max(right.1)))
}

/// The precision and scale of a result, by Hive's `GenericUDFBaseNumeric.adjustPrecScale`.
pub(super) fn result(operator: Arithmetic, left: (u8, u8), right: (u8, u8)) -> (u8, u8) {
    let (whole, scale) = match operator {
        Arithmetic::Add | Arithmetic::Subtract => (left.0.max(right.0) + 1, left.1.max(right.1)),
        Arithmetic::Multiply => (left.0 + right.0 + 1, left.1 + right.1),
        Arithmetic::Divide => (left.0 + right.1, (left.1 + right.0 + right.1 + 1).max(6)),
        Arithmetic::Remainder => (left.0.min(right.0), left.1.max(right.1)),
    };
    match whole + scale <= MOST_DIGITS {
        true => (whole + scale, scale),
        false => (MOST_DIGITS, MOST_DIGITS.saturating_sub(whole).max(scale.min(6))),
    }
}

/// Works in 256 bits, for results that must be rounded or may overflow. Both sides are decimals.
pub(super) fn calculate(
    operator: Arithmetic,
    sides: [Typed; 2],
    (precision, scale): (u8, u8),
) -> Result<Typed> {
    let [a, b] = sides.each_ref().map(|side| digits(&side.of.hive).map_or(0, |d| i32::from(d.1)));
    let wanted = i32::from(scale);
    let lift = u32::try_from(wanted + b - a).ok().and_then(|places| 10_i128.checked_pow(places));
    let one = move |left: i128, right: i128| {
        if let (Arithmetic::Divide, Some(dividend)) =
            (operator, lift.and_then(|lift| left.checked_mul(lift)))
        {
            let (quotient, rest) = (dividend.checked_div(right)?, (dividend % right).abs());
            return Some(if rest >= right.abs() - rest {
                quotient + dividend.signum() * right.signum()
            } else {
                quotient
            });
        }

        if let (Arithmetic::Add | Arithmetic::Subtract, true) =
            (operator, a == wanted && b == wanted)
        {
            return if operator == Arithmetic::Add {
                left.checked_add(right)
            } else {
                left.checked_sub(right)
            };
        }
        let (left, right) = (i256::from_i128(left), i256::from_i128(right));
        let aligned = || shift(left, a.max(b) - a).zip(shift(right, a.max(b) - b));
        let (exact, places) = match operator {
            Arithmetic::Add => (aligned().and_then(|(l, r)| l.checked_add(r))?, a.max(b)),
            Arithmetic::Subtract => (aligned().and_then(|(l, r)| l.checked_sub(r))?, a.max(b)),
            Arithmetic::Remainder => (aligned().and_then(|(l, r)| l.checked_rem(r))?, a.max(b)),
            Arithmetic::Multiply => (left.checked_mul(right)?, a + b),
            Arithmetic::Divide => {
                let lift = wanted + b - a;
                (divide(shift(left, lift.max(0))?, shift(right, -lift.min(0))?)?, wanted)
            }
        };
        shift(exact, wanted - places)?.to_i128()
    };
    apply(operator.name(), sides, HiveType::Decimal { precision, scale }, move |sides| {
        if operator == Arithmetic::Multiply
            && wanted == a + b
            && precision == MOST_DIGITS
            && let Some(products) = small_products(sides)
        {
            return Ok(Arc::new(products.with_precision_and_scale(precision, scale as i8)?));
        }
        let pairs = values::<Decimal128Type>(&sides[0]).zip(values::<Decimal128Type>(&sides[1]));
        array(pairs.map(|(left, right)| one(left?, right?)), precision, scale)
    })
}

/// The usual product is of numbers that are far smaller than their types allow, and has under 38 digits.
fn small_products(sides: &[ArrayRef]) -> Option<Decimal128Array> {
    let [left, right] = [0, 1].map(|side| sides[side].as_primitive::<Decimal128Type>());
    let is_small = |side: &Decimal128Array| {
        side.values().iter().fold(true, |all, value| all & (*value == i128::from(*value as i64)))
    };
    let product = |a: i128, b: i128| i128::from(a as i64) * i128::from(b as i64);
    (is_small(left) && is_small(right)).then(|| binary(left, right, product).ok())?
}

/// The same arithmetic or cast with no test for overflow, if its types leave room for none.
pub(crate) fn unchecked(expr: &Expr, schema: &DFSchema) -> Option<Expr> {
    let digits = |expr: &Expr| match expr.get_type(schema) {
        Ok(DataType::Decimal128(precision, scale)) => Some((precision, scale)),
        _ => None,
    };
    let of = |(precision, scale)| DataType::Decimal128(precision, scale);
    if let Expr::Cast(cast) = expr
        && let DataType::Decimal256(precision, scale) = *cast.field.data_type()
    {
        let (from, wide) = (
            digits(&cast.expr).filter(|from| *from == (precision, scale))?,
            cast.field.data_type().clone(),
        );
        let widen = function("widen", vec![of(from)], wide.clone(), move |sides| {
            let values: Decimal256Array =
                sides[0].as_primitive::<Decimal128Type>().unary(i256::from_i128);
            Ok(Arc::new(values.with_data_type(wide.clone())))
        });
        return Some(widen.call(vec![(*cast.expr).clone()]));
    }
    let Expr::BinaryExpr(BinaryExpr {
        left,
        op: op @ (Operator::Plus | Operator::Minus | Operator::Multiply),
        right,
    }) = expr
    else {
        return None;
    };
    let (op, a, b, result) = (
        *op,
        digits(left)?,
        digits(right)?,
        digits(expr).filter(|(precision, _)| *precision < MOST_DIGITS)?,
    );
    let kernel = function(&op.to_string(), vec![of(a), of(b)], of(result), move |sides| {
        let [left, right] = [0, 1].map(|side| sides[side].as_primitive::<Decimal128Type>());
        let lift = |scale: i8| 10_i128.pow((result.1 - scale) as u32);
        let (x, y) = (lift(a.1), if op == Operator::Minus { -lift(b.1) } else { lift(b.1) });
        let values: Decimal128Array = match op {
            Operator::Multiply => binary(left, right, i128::wrapping_mul)?,
            _ => binary(left, right, |left, right| {
                left.wrapping_mul(x).wrapping_add(right.wrapping_mul(y))
            })?,
        };
        Ok(Arc::new(values.with_data_type(of(result))))
    });
    Some(kernel.call(vec![(**left).clone(), (**right).clone()]))
}

/// Multiplies by ten to the power of `places`, rounding half up.
pub(super) fn shift(value: i256, places: i32) -> Option<i256> {
    if places == 0 {
        return Some(value);
    }
    let power = 10_i128.checked_pow(places.unsigned_abs()).map(i256::from_i128);
    match (power.or_else(|| i256::from_i128(10).checked_pow(places.unsigned_abs())), places > 0) {
        (power, true) => value.checked_mul(power?),
        (Some(power), false) => divide(value, power),
        (None, false) => Some(i256::ZERO),
    }
}

/// As [`shift`], but a half goes to the even digit.
pub(super) fn shift_to_even(value: i256, places: i32) -> Option<i256> {
    let (rounded, two) = (shift(value, places)?, i256::from_i128(2));
    let was_half = places < 0
        && rounded != i256::ZERO
        && (shift(rounded, -places)? - value).wrapping_abs() * two == shift(i256::ONE, -places)?;
    Some(if was_half { rounded - rounded % two } else { rounded })
}

/// As [`shift`], but the digits that are lost are just dropped.
pub(super) fn shift_down(value: i256, places: i32) -> Option<i256> {
    if places >= 0 {
        return shift(value, places);
    }
    Some(shift(i256::ONE, -places).map_or(i256::ZERO, |power| value / power))
}

fn divide(dividend: i256, divisor: i256) -> Option<i256> {
    let quotient = dividend.checked_div(divisor)?;
    let rest = (dividend - quotient * divisor).wrapping_abs();
    let away = dividend.signum() * divisor.signum();
    Some(if rest >= divisor.wrapping_abs() - rest { quotient + away } else { quotient })
}

/// Reads `-1.5e3` as an unscaled value.
pub(super) fn parse(text: &str, scale: u8) -> Option<i128> {
    Some(Numeral::parse(text)?.unscaled(scale.into())?.value)
}

/// A value with too many digits becomes NULL.
pub(super) fn array(
    unscaled: impl Iterator<Item = Option<i128>>,
    precision: u8,
    scale: u8,
) -> Result<ArrayRef> {
    let fits = |value: &i128| Decimal128Type::is_valid_decimal_precision(*value, precision);
    let array: Decimal128Array = unscaled.map(|value| value.filter(fits)).collect();
    Ok(Arc::new(array.with_precision_and_scale(precision, scale as i8)?))
}

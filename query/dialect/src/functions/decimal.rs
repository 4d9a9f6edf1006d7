//! Hive's decimals: result types, and arithmetic that rounds half up and overflows to NULL.

use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array};
use arrow::datatypes::{Decimal128Type, DecimalType, i256};
use skep_layout::HiveType;
use skep_layout::numeral::Numeral;

use super::kernel::{apply, values};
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
    let one = move |left: i128, right: i128| {
        // The usual product is exact, and of two numbers that are far smaller than their types allow.
        if let (Arithmetic::Multiply, true, Ok(left), Ok(right)) =
            (operator, wanted == a + b, i64::try_from(left), i64::try_from(right))
        {
            return Some(i128::from(left) * i128::from(right));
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
        let pairs = values::<Decimal128Type>(&sides[0]).zip(values::<Decimal128Type>(&sides[1]));
        array(pairs.map(|(left, right)| one(left?, right?)), precision, scale)
    })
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

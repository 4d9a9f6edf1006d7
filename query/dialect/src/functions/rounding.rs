//! `round`, `bround`, `trunc`, `floor` and `ceil`.

use arrow::array::{Float64Array, Int64Array};
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type, i256};
use skep_layout::HiveType::{self, BigInt, Double};
use skep_layout::numeral::Numeral;

use super::kernel::{apply, collect, values};
use super::math::unary;
use super::{Call, Function, Typed, dates, decimal};
use crate::Result;

pub(super) const FUNCTIONS: &[Function] = &[
    (&["round"], 1..=2, |c| round(c, decimal::shift)),
    (&["bround"], 1..=2, |c| round(c, decimal::shift_to_even)),
    (&["trunc"], 1..=2, |c| {
        match c.hive_type(0).is_numeric() || !c.has(1) || c.hive_type(1).is_numeric() {
            true => round(c, decimal::shift_down),
            false => dates::truncate(c),
        }
    }),
    (&["floor", "ceil", "ceiling"], 1..=1, to_whole),
];

/// Multiplies by a power of ten, and settles what becomes of the digits that are lost.
type Shift = fn(i256, i32) -> Option<i256>;

/// Past this, a double has no digits on either side of the point.
const MOST_PLACES: i64 = 400;

fn round(call: &Call, shift: Shift) -> Result<Typed> {
    let number = call.number(0)?;
    if call.has(1) && call.get(1).constant().is_some_and(|places| places.is_null()) {
        return Typed::null().cast(number.of);
    }
    let places = if call.has(1) {
        call.constant_integer(1)?.clamp(-MOST_PLACES, MOST_PLACES) as i32
    } else {
        0
    };
    let (name, of) = (format!("{}_{places}", call.name), number.of.clone());
    let to_scale = move |value: i256, scale: i32, wanted: i32| match shift(
        value,
        places.min(scale) - scale,
    )? {
        i256::ZERO => Some(i256::ZERO),
        kept => decimal::shift(kept, wanted - places.min(scale)),
    };
    match of.hive {
        HiveType::Decimal { precision, scale } => {
            let carry = u8::from(places < i32::from(scale) && call.name != "trunc");
            let kept = if call.name == "trunc" { scale } else { places.clamp(0, 38) as u8 };
            rescale(&name, number, decimal::bounded(precision - scale + carry, kept), to_scale)
        }
        _ if of.hive.is_integer() => apply(&name, [number.cast(BigInt)?], BigInt, move |arrays| {
            let one = |value: i64| Some(to_scale(value.into(), 0, 0)?.as_i128() as i64);
            collect::<Int64Array, _>(values::<Int64Type>(&arrays[0]).map(|value| one(value?)))
        })?
        .cast(of),
        _ => {
            let is_to_nearest = call.name != "trunc";
            apply(&name, [number.cast(Double)?], Double, move |arrays| {
                let one = |x| {
                    is_to_nearest
                        .then(|| far_from_half(x, places))
                        .flatten()
                        .or_else(|| as_written(x, places, shift))
                };
                // Adding zero takes the sign off a zero.
                collect::<Float64Array, _>(
                    values::<Float64Type>(&arrays[0]).map(|x| Some(0.0 + one(x?).unwrap_or(x?))),
                )
            })?
            .cast(of)
        }
    }
}

/// The nearest, where arithmetic on doubles is sure to find it.
fn far_from_half(number: f64, places: i32) -> Option<f64> {
    let power = 10_f64.powi(places);
    let scaled = number * power;
    let is_clear = (0..=15).contains(&places)
        && scaled.abs() < 1e12
        && (scaled.abs().fract() - 0.5).abs() > 1e-3;
    is_clear.then(|| scaled.round() / power)
}

/// Hive rounds a double's shortest digits, so 0.285 goes up although its exact value is a little
/// less. `None` if it has no digit to lose.
fn as_written(number: f64, places: i32, shift: Shift) -> Option<f64> {
    let (digits, exponent) = shortest_digits(number)?;
    let lost = Some(-(exponent + places)).filter(|lost| *lost > 0)?;
    format!("{}e{}", shift(digits, -lost)?, -places).parse().ok()
}

/// A finite double as a whole number and a power of ten.
pub(super) fn shortest_digits(number: f64) -> Option<(i256, i32)> {
    let written = format!("{number:e}");
    let (mantissa, exponent) = written.split_once('e')?;
    let numeral = Numeral::parse(mantissa)?;
    let scale = numeral.fraction.len() as i32;
    Some((
        i256::from_i128(numeral.unscaled(scale.into())?.value),
        exponent.parse::<i32>().ok()? - scale,
    ))
}

fn to_whole(call: &Call) -> Result<Typed> {
    let (number, up) = (call.number(0)?, call.name != "floor");
    match number.of.hive {
        HiveType::Decimal { precision, scale } => rescale(
            call.name,
            number,
            decimal::bounded(precision - scale + 1, 0),
            move |value, scale, _| {
                let one = decimal::shift(i256::ONE, scale)?;
                let (whole, step) = (value / one, (value % one).signum());
                Some(if step.is_positive() == up { whole + step } else { whole })
            },
        ),
        _ if number.of.hive.is_integer() => number.cast(BigInt),
        _ => unary(call, if up { |x| Some(x.ceil()) } else { |x| Some(x.floor()) })?.cast(BigInt),
    }
}

/// Maps unscaled values by a function that is also given the old scale and the new.
fn rescale(
    name: &str,
    number: Typed,
    to: HiveType,
    function: impl Fn(i256, i32, i32) -> Option<i256> + Send + Sync + 'static,
) -> Result<Typed> {
    let [(_, old), (whole, new)] =
        [&number.of.hive, &to].map(|of| decimal::digits(of).unwrap_or_default());
    apply(name, [number], to, move |arrays| {
        let one = |value| function(i256::from_i128(value), old.into(), new.into())?.to_i128();
        decimal::array(
            values::<Decimal128Type>(&arrays[0]).map(|value| one(value?)),
            whole + new,
            new,
        )
    })
}

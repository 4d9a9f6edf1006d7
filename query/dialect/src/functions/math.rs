//! Functions on numbers, and `hash`.

use std::f64::consts;

use arrow::array::{Float64Array, Int32Array, Int64Array};
use arrow::datatypes::{Float64Type, Int32Type, Int64Type};
use datafusion::logical_expr::lit;
use datafusion_spark::function::math as spark;
use skep_layout::HiveType::{self, BigInt, Double, Int};
use skep_layout::{BucketHash, hash};

use super::Arithmetic::{Add, Remainder};
use super::kernel::{apply, collect, stock, values};
use super::{Call, Function, MANY, Typed, arithmetic, negate};
use crate::Result;

pub(super) const FUNCTIONS: &[Function] = &[
    (&["abs"], 1..=1, |c| stock(spark::abs(), [c.number(0)?], c.number(0)?.of)),
    (&["negative"], 1..=1, |c| negate(c.get(0))),
    (&["positive"], 1..=1, |c| c.number(0)),
    (&["mod"], 2..=2, |c| arithmetic(Remainder, c.get(0), c.get(1))),
    (&["pmod"], 2..=2, |c| {
        let rest = arithmetic(Remainder, c.get(0), c.get(1))?;
        arithmetic(Remainder, arithmetic(Add, rest, c.get(1))?, c.get(1))
    }),
    (&["sign"], 1..=1, |c| {
        let sign = unary(c, |x| Some(if x == 0.0 { 0.0 } else { x.signum() }))?;
        sign.cast(if matches!(c.hive_type(0), HiveType::Decimal { .. }) { Int } else { Double })
    }),
    (&["sqrt"], 1..=1, |c| unary(c, |x| (x >= 0.0).then(|| x.sqrt()))),
    (&["cbrt"], 1..=1, |c| unary(c, |x| Some(x.cbrt()))),
    (&["exp"], 1..=1, |c| unary(c, |x| Some(x.exp()))),
    (&["ln"], 1..=1, |c| unary(c, ln)),
    (&["log"], 1..=2, |c| match c.has(1) {
        true => binary(c, |base, x| Some(ln(x)? / ln(base).filter(|ln| *ln > 0.0)?)),
        false => unary(c, ln),
    }),
    (&["log2"], 1..=1, |c| unary(c, |x| Some(ln(x)? / consts::LN_2))),
    (&["log10"], 1..=1, |c| unary(c, |x| (x > 0.0).then(|| x.log10()))),
    (&["pow", "power"], 2..=2, |c| binary(c, |x, y| Some(x.powf(y)))),
    (&["sin"], 1..=1, |c| unary(c, |x| Some(x.sin()))),
    (&["cos"], 1..=1, |c| unary(c, |x| Some(x.cos()))),
    (&["tan"], 1..=1, |c| unary(c, |x| Some(x.tan()))),
    (&["asin"], 1..=1, |c| unary(c, |x| Some(x.asin()))),
    (&["acos"], 1..=1, |c| unary(c, |x| Some(x.acos()))),
    (&["atan"], 1..=1, |c| unary(c, |x| Some(x.atan()))),
    (&["degrees"], 1..=1, |c| unary(c, |x| Some(x.to_degrees()))),
    (&["radians"], 1..=1, |c| unary(c, |x| Some(x.to_radians()))),
    (&["pi"], 0..=0, |_| Ok(Typed::new(lit(consts::PI), Double))),
    (&["e"], 0..=0, |_| Ok(Typed::new(lit(consts::E), Double))),
    (&["rand"], 0..=1, super::random::rand),
    (&["factorial"], 1..=1, |c| c.stock(spark::factorial(), &[Int], BigInt)),
    (&["shiftleft"], 2..=2, |c| shift(c, i32::wrapping_shl, i64::wrapping_shl)),
    (&["shiftright"], 2..=2, |c| shift(c, i32::wrapping_shr, i64::wrapping_shr)),
    (&["shiftrightunsigned"], 2..=2, |c| {
        shift(
            c,
            |x, by| (x as u32).wrapping_shr(by) as i32,
            |x, by| (x as u64).wrapping_shr(by) as i64,
        )
    }),
    (&["hash"], 1..=MANY, hive_hash),
];

fn ln(number: f64) -> Option<f64> {
    (number > 0.0).then(|| number.ln())
}

pub(super) fn unary(call: &Call, function: fn(f64) -> Option<f64>) -> Result<Typed> {
    apply(call.name, call.all(&[Double])?, Double, move |arrays| {
        collect::<Float64Array, _>(values::<Float64Type>(&arrays[0]).map(|x| function(x?)))
    })
}

fn binary(call: &Call, function: fn(f64, f64) -> Option<f64>) -> Result<Typed> {
    apply(call.name, call.all(&[Double])?, Double, move |arrays| {
        let pairs = values::<Float64Type>(&arrays[0]).zip(values::<Float64Type>(&arrays[1]));
        collect::<Float64Array, _>(pairs.map(|(x, y)| function(x?, y?)))
    })
}

/// As in Java, anything narrower than a long is shifted as an int, and the distance wraps.
fn shift(call: &Call, int: fn(i32, u32) -> i32, long: fn(i64, u32) -> i64) -> Result<Typed> {
    let is_long = *call.hive_type(0) == BigInt;
    let of = if is_long { BigInt } else { Int };
    apply(call.name, call.all(&[of.clone(), Int])?, of, move |arrays| {
        let distances = values::<Int32Type>(&arrays[1]).map(|by| by.map(i32::cast_unsigned));
        match is_long {
            true => collect::<Int64Array, _>(
                values::<Int64Type>(&arrays[0]).zip(distances).map(|(x, by)| Some(long(x?, by?))),
            ),
            false => collect::<Int32Array, _>(
                values::<Int32Type>(&arrays[0]).zip(distances).map(|(x, by)| Some(int(x?, by?))),
            ),
        }
    })
}

/// The hash of bucketing version 1, in later releases of Hive too.
fn hive_hash(call: &Call) -> Result<Typed> {
    let arguments = call.arguments.iter().map(|argument| match argument.of.void {
        true => argument.clone().cast(Int),
        false => Ok(argument.clone()),
    });
    let arguments = arguments.collect::<Result<Vec<_>>>()?;
    let types: Vec<HiveType> = arguments.iter().map(|argument| argument.of.hive.clone()).collect();
    // A VARCHAR hashes unlike a STRING with the same text, so the name must tell them apart.
    let name = format!("hash<{}>", itertools::join(&types, ","));
    apply(&name, arguments, Int, move |arrays| {
        let key: Vec<_> = types.iter().zip(arrays.iter().map(AsRef::as_ref)).collect();
        collect::<Int32Array, _>(hash::hash_rows(BucketHash::HiveV1, &key)?.into_iter())
    })
}

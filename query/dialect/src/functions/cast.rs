//! `CAST`, which in Hive gives NULL where it fails.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Date32Array, Float32Array, Float64Array, Int64Array,
    StringArray,
};
use arrow::compute::cast as arrow_cast;
use arrow::datatypes::{DataType, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{cast, lit};
use skep_layout::time::{self, Moment, NANOS_PER_SECOND, Spellings};
use skep_layout::{HiveType, TimestampUnit, Value, render};

use super::kernel::{apply, collect, texts, values};
use super::{Type, Typed, decimal};
use crate::{Result, refuse};

impl Typed {
    pub fn cast(self, to: impl Into<Type>) -> Result<Self> {
        let (from, mut to) = (self.of.clone(), to.into());
        if from == to || to.void {
            return Ok(self);
        }
        if from.void {
            return Ok(Self::new(lit(ScalarValue::try_from(to.to_arrow())?), to));
        }
        if from.to_arrow() == to.to_arrow()
            && (to.hive == HiveType::String || from.hive.widens_to(&to.hive))
        {
            return Ok(Self::new(self.expr, to));
        }
        let is_empty =
            matches!(self.constant(), Some(ScalarValue::List(list)) if list.value_length(0) == 0);
        if !(is_allowed(&from, &to) || is_empty && matches!(to.hive, HiveType::Array(_))) {
            refuse!("{from} cannot be cast to {to}");
        }
        if to.hive == HiveType::Timestamp && self.constant_text().is_some_and(needs_nanos) {
            to.unit = TimestampUnit::Nanos;
        }
        if self.constant().is_none() && is_plain(&from.hive, &to.hive) {
            return Ok(Self::new(cast(self.expr, to.to_arrow()), to));
        }
        apply(&to.to_string(), [self], to.clone(), move |arrays| convert(&arrays[0], &from, &to))
    }

    /// NULL also where a `CAST` would wrap, saturate or guess, as in Spark and Trino.
    pub fn try_cast(self, to: HiveType) -> Result<Self> {
        let (from, returns) = (self.of.clone(), Type::from(to.clone()));
        if from.void || !(from.hive.is_text() || from.hive.is_numeric()) {
            return self.cast(to);
        }
        if to == HiveType::Boolean && from.hive.is_text() {
            return apply("try_cast", [self], returns, |arrays| {
                collect::<BooleanArray, _>(texts(&arrays[0]).map(|text| {
                    match text?.trim().to_ascii_lowercase().as_str() {
                        "true" | "t" | "yes" | "y" | "1" => Some(true),
                        "false" | "f" | "no" | "n" | "0" => Some(false),
                        _ => None,
                    }
                }))
            });
        }
        if !to.is_integer() {
            return self.cast(to);
        }
        apply("try_cast", [self], returns.clone(), move |arrays| {
            let whole = match from.hive.is_text() {
                true => collect::<Int64Array, _>(
                    texts(&arrays[0]).map(|text| text?.trim().parse().ok()),
                )?,
                false => arrays[0].clone(),
            };
            Ok(arrow_cast(&whole, &returns.to_arrow())?)
        })
    }
}

fn is_allowed(from: &Type, to: &Type) -> bool {
    use HiveType as H;
    match (&from.hive, &to.hive) {
        // Arrow's cast spells whole numbers as Hive does.
        (H::Array(a), H::Array(b)) if a.is_integer() && **b == H::String => true,
        (a, b) if a.is_nested() || b.is_nested() => {
            from.merge(to).is_some_and(|both| both.hive == *b)
        }
        (a, b) if a.is_text() || b.is_text() => true,
        (H::Binary, _) | (_, H::Binary) => false,
        (H::Date, _) | (_, H::Date) => from.is_time() && to.is_time(),
        _ => true,
    }
}

/// Whether Arrow's cast means the same and cannot fail. The optimizer sees through these.
fn is_plain(from: &HiveType, to: &HiveType) -> bool {
    match (from, to) {
        (HiveType::Date, HiveType::Timestamp) => true,
        (HiveType::Boolean, _) => to.is_integer() || to.is_float(),
        (_, HiveType::Float | HiveType::Double) => from.is_numeric(),
        (_, HiveType::Decimal { .. }) => decimal::of(from).is_some_and(|from| from.widens_to(to)),
        _ => to.is_nested() || (from.is_integer() && from.widens_to(to)),
    }
}

fn convert(array: &ArrayRef, from: &Type, to: &Type) -> Result<ArrayRef> {
    use HiveType as H;
    let plain = |array: &ArrayRef| Ok(arrow_cast(array, &to.to_arrow())?);
    let by_way_of = |middle: HiveType| {
        convert(&convert(array, from, &middle.clone().into())?, &middle.into(), to)
    };
    match (&from.hive, &to.hive) {
        (a, b) if is_plain(a, b) => plain(array),
        (a, H::Varchar(length) | H::Char(length)) if a.is_text() => {
            let padding: &[char] = if matches!(to.hive, H::Char(_)) { &[' '] } else { &[] };
            collect::<StringArray, _>(texts(array).map(|text| {
                let end =
                    text?.char_indices().nth(*length as usize).map_or(text?.len(), |(at, _)| at);
                Some(text?[..end].trim_end_matches(padding))
            }))
        }
        (a, _) if a.is_text() => parse(array, to),
        (_, H::Varchar(_) | H::Char(_)) => by_way_of(H::String),
        (a, H::String) => spell(array, a),
        // Left to the optimizer, a comparison with a finer constant would cut the constant.
        (H::Timestamp, H::Date | H::Timestamp) => plain(array),
        (H::Timestamp, b) if b.is_integer() => wrap(&seconds(array, from)?, b),
        (H::Timestamp, _) => {
            let ticks = arrow_cast(array, &DataType::Int64)?;
            let each = ticks_per_second(from) as f64;
            let seconds =
                ticks.as_primitive::<Int64Type>().unary::<_, Float64Type>(|t| t as f64 / each);
            convert(&(Arc::new(seconds) as ArrayRef), &H::Double.into(), to)
        }
        // Hive reads a whole number as milliseconds, and any other as seconds.
        (a, H::Timestamp) => {
            let each = ticks_per_second(to) as f64 / if a.is_integer() { 1e3 } else { 1.0 };
            let numbers = arrow_cast(array, &DataType::Float64)?;
            let ticks =
                values::<Float64Type>(&numbers).map(|number| Some((number? * each).round()));
            plain(&arrow_cast(&collect::<Float64Array, _>(ticks)?, &DataType::Int64)?)
        }
        (H::Decimal { .. }, H::Boolean) => by_way_of(H::Double),
        (H::Boolean, _) => by_way_of(H::Int),
        (H::Float | H::Double, H::Decimal { .. }) => by_way_of(H::String),
        (H::Float | H::Double, b) if b.is_integer() => {
            // Java saturates at the bounds of a long or an int, and wraps from there.
            let narrow =
                |number: f64| if *b == H::BigInt { number as i64 } else { (number as i32).into() };
            let numbers = arrow_cast(array, &DataType::Float64)?;
            wrap(
                &collect::<Int64Array, _>(values::<Float64Type>(&numbers).map(|n| n.map(narrow)))?,
                b,
            )
        }
        (a, b) if a.is_integer() && b.is_integer() => {
            wrap(&arrow_cast(array, &DataType::Int64)?, b)
        }
        _ => plain(array),
    }
}

fn wrap(longs: &ArrayRef, to: &HiveType) -> Result<ArrayRef> {
    let numbers = longs.as_primitive::<Int64Type>();
    Ok(match to {
        HiveType::TinyInt => Arc::new(numbers.unary::<_, Int8Type>(|number| number as i8)),
        HiveType::SmallInt => Arc::new(numbers.unary::<_, Int16Type>(|number| number as i16)),
        HiveType::Int => Arc::new(numbers.unary::<_, Int32Type>(|number| number as i32)),
        _ => longs.clone(),
    })
}

fn ticks_per_second(timestamp: &Type) -> i64 {
    if timestamp.unit == TimestampUnit::Nanos { 1_000_000_000 } else { 1_000_000 }
}

fn seconds(timestamps: &ArrayRef, of: &Type) -> Result<ArrayRef> {
    let (ticks, each) = (arrow_cast(timestamps, &DataType::Int64)?, ticks_per_second(of));
    Ok(Arc::new(ticks.as_primitive::<Int64Type>().unary::<_, Int64Type>(|t| t.div_euclid(each))))
}

fn spell(array: &ArrayRef, from: &HiveType) -> Result<ArrayRef> {
    if from.is_integer() {
        return Ok(arrow_cast(array, &DataType::Utf8)?);
    }
    collect::<StringArray, _>((0..array.len()).map(|row| match Value::from_arrow(array, row)? {
        Value::Boolean(value) => Some(value.to_string().to_uppercase()),
        Value::Binary(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
        value @ Value::Decimal { scale: 1.., .. } => {
            Some(value.to_string().trim_end_matches('0').trim_end_matches('.').to_owned())
        }
        _ => render::cell(array, row),
    }))
}

pub(super) fn parse(array: &ArrayRef, to: &Type) -> Result<ArrayRef> {
    let trimmed = texts(array).map(|text| text.map(str::trim));
    let parsed = match to.hive {
        HiveType::Boolean => collect::<BooleanArray, _>(trimmed.map(|text| {
            let is_false = |word: &&str| text.is_some_and(|text| text.eq_ignore_ascii_case(word));
            text.map(|_| !["", "false", "0", "no", "off"].iter().any(is_false))
        })),
        HiveType::Float => {
            collect::<Float32Array, _>(trimmed.map(|text| float_text(text?)?.parse().ok()))
        }
        HiveType::Double => {
            collect::<Float64Array, _>(trimmed.map(|text| float_text(text?)?.parse().ok()))
        }
        HiveType::Decimal { precision, scale } => {
            decimal::array(trimmed.map(|text| decimal::parse(text?, scale)), precision, scale)
        }
        HiveType::Date => collect::<Date32Array, _>(trimmed.map(|text| parse_date(text?))),
        HiveType::Timestamp => collect::<Int64Array, _>(
            trimmed.map(|text| parse_timestamp(text?)?.ticks(ticks_per_second(to))),
        ),
        _ if to.hive.is_integer() => collect::<Int64Array, _>(trimmed.map(|text| {
            let (whole, fraction) = text?.split_once('.').unwrap_or((text?, ""));
            whole.parse().ok().filter(|_| fraction.bytes().all(|byte| byte.is_ascii_digit()))
        })),
        _ => Ok(array.clone()),
    };
    Ok(arrow_cast(&parsed?, &to.to_arrow())?)
}

/// Rust also reads `inf` and `nan` in any case, where Java has one spelling for each.
fn float_text(text: &str) -> Option<&str> {
    let word = text.trim_start_matches(['+', '-']);
    (!word.starts_with(char::is_alphabetic) || word == "NaN" || word == "Infinity").then_some(text)
}

/// A time with a zone falls on its day in UTC. Whatever else follows the date after a space or a
/// `T` is not looked at.
fn parse_date(text: &str) -> Option<i32> {
    let (date, rest) = time::hive_date(text)?;
    match (!rest.is_empty()).then(|| parse_timestamp(text)).flatten() {
        Some(moment) => Some(moment.seconds.div_euclid(time::SECONDS_PER_DAY) as i32),
        None => (rest.is_empty() || rest.starts_with([' ', 'T'])).then(|| date.to_epoch_days()),
    }
}

fn parse_timestamp(text: &str) -> Option<Moment> {
    Some(time::parse(text, Spellings::Cast).ok()?.moment)
}

fn needs_nanos(text: &str) -> bool {
    let nanos = parse_timestamp(text.trim()).and_then(|moment| moment.ticks(NANOS_PER_SECOND));
    nanos.is_some_and(|nanos| nanos % 1000 != 0)
}

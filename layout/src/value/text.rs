//! Values to and from the text that Hive uses in partition names and results.

use std::fmt;

use chrono::{DateTime, NaiveDate};

use crate::numeral::{Numeral, Unscaled};
use crate::time::{self, Spellings};
use crate::{Error, HiveType, Result, Value};

const NANOS_PER_SECOND: i128 = 1_000_000_000;

type Parsed = std::result::Result<Value, &'static str>;

impl Value {
    /// Reads Hive's own spelling of a value, with binary as hex. Nothing is rounded or cut.
    pub fn parse(data_type: &HiveType, text: &str) -> Result<Self> {
        parse(data_type, text).map_err(|cause| Error::BadValue {
            text: text.to_owned(),
            data_type: data_type.clone(),
            cause,
        })
    }
}

fn parse(data_type: &HiveType, text: &str) -> Parsed {
    const NO_NUMBER: &str = "it is not a number";
    match data_type {
        HiveType::Boolean => (text.to_ascii_lowercase().parse().map(Value::Boolean))
            .map_err(|_| "it is neither true nor false"),
        HiveType::TinyInt => integer::<i8>(text),
        HiveType::SmallInt => integer::<i16>(text),
        HiveType::Int => integer::<i32>(text),
        HiveType::BigInt => integer::<i64>(text),
        HiveType::Float => text.parse().map(Value::Float).map_err(|_| NO_NUMBER),
        HiveType::Double => text.parse().map(Value::Double).map_err(|_| NO_NUMBER),
        HiveType::Decimal { precision, scale } => decimal(text, *precision, *scale),
        HiveType::String => Ok(Value::String(text.to_owned())),
        HiveType::Varchar(length) => bounded_text(text, *length),
        HiveType::Char(length) => bounded_text(text.trim_end_matches(' '), *length),
        HiveType::Binary => hex(text).map(Value::Binary).ok_or("it is not pairs of hex digits"),
        HiveType::Date => {
            let date = time::hive_date(text).filter(|(_, rest)| rest.is_empty());
            let (date, _) = date.ok_or("it is not a date written as YYYY-MM-DD")?;
            Ok(Value::Date(date.to_epoch_days()))
        }
        HiveType::Timestamp => {
            let written = time::parse(text, Spellings::Stored)
                .map_err(|_| "it is not a time written as YYYY-MM-DD HH:MM:SS[.fffffffff]")?;
            Ok(written.moment.value())
        }
        HiveType::Array(_) | HiveType::Map(..) | HiveType::Struct(_) => {
            Err("a nested value has no literal")
        }
    }
}

fn integer<T: TryFrom<i128> + Into<i64>>(text: &str) -> Parsed {
    let wide: i128 = text.parse().map_err(|_| "it is not a whole number")?;
    T::try_from(wide).map(|value| Value::Integer(value.into())).map_err(|_| "it is out of range")
}

fn decimal(text: &str, precision: u8, scale: u8) -> Parsed {
    let numeral = Numeral::parse(text).filter(|numeral| numeral.exponent.is_none());
    match numeral.ok_or("it is not a decimal number")?.unscaled(scale.into()) {
        Some(Unscaled { is_exact: false, .. }) => Err("it has too many digits after the point"),
        Some(found) if found.fits(precision) => Ok(Value::Decimal { unscaled: found.value, scale }),
        _ => Err("it has too many digits before the point"),
    }
}

fn bounded_text(text: &str, length: u32) -> Parsed {
    if text.chars().count() > length as usize {
        return Err("it is too long");
    }
    Ok(Value::String(text.to_owned()))
}

fn hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(pair.first()?)? * 16 + digit(pair.get(1)?)?) as u8);
    text.as_bytes().chunks(2).map(byte).collect()
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write_float(f, *value),
            Self::Double(value) => write_float(f, *value),
            Self::Decimal { unscaled, scale: 0 } => write!(f, "{unscaled}"),
            Self::Decimal { unscaled, scale } => {
                let sign = if *unscaled < 0 { "-" } else { "" };
                let places = usize::from(*scale);
                let digits = format!("{:0>width$}", unscaled.unsigned_abs(), width = places + 1);
                let (whole, fraction) = digits.split_at(digits.len() - places);
                write!(f, "{sign}{whole}.{fraction}")
            }
            Self::String(text) => f.write_str(text),
            Self::Binary(bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
            Self::Date(days) => match NaiveDate::from_epoch_days(*days) {
                Some(date) => write!(f, "{date}"),
                None => write!(f, "day {days} from 1970"),
            },
            Self::Timestamp(nanos) => write_timestamp(f, *nanos),
        }
    }
}

/// Java's `Double.toString`: plain from 0.001 to below ten million, otherwise `1.0E10`.
fn write_float<T>(f: &mut fmt::Formatter<'_>, value: T) -> fmt::Result
where
    T: Copy + Into<f64> + fmt::Debug + fmt::UpperExp,
{
    let wide: f64 = value.into();
    if wide.is_infinite() {
        return f.write_str(if wide < 0.0 { "-Infinity" } else { "Infinity" });
    }
    if wide == 0.0 || wide.is_nan() || (1e-3..1e7).contains(&wide.abs()) {
        return write!(f, "{value:?}");
    }
    let scientific = format!("{value:E}");
    if scientific.contains('.') {
        f.write_str(&scientific)
    } else {
        f.write_str(&scientific.replace('E', ".0E"))
    }
}

fn write_timestamp(f: &mut fmt::Formatter<'_>, nanos: i128) -> fmt::Result {
    let seconds = nanos.div_euclid(NANOS_PER_SECOND);
    match i64::try_from(seconds).ok().and_then(|seconds| DateTime::from_timestamp(seconds, 0)) {
        Some(time) => write!(f, "{}", time.naive_utc())?,
        None => return write!(f, "nanosecond {nanos} from 1970"),
    }
    match nanos.rem_euclid(NANOS_PER_SECOND) {
        0 => Ok(()),
        fraction => write!(f, ".{}", format!("{fraction:09}").trim_end_matches('0')),
    }
}

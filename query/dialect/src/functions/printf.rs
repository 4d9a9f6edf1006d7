//! `printf`, by the rules of `java.util.Formatter`.

use arrow::array::StringArray;
use skep_layout::HiveType::{self, Double, String as Text};
use skep_layout::Value;

use super::kernel::{apply, collect, texts};
use super::rounding::shortest_digits;
use super::strings::with_commas;
use super::{Call, Typed, decimal};
use crate::{Error, Result, refuse};

/// A width or a precision past this is a mistake, and would only fill the memory.
const WIDEST: usize = 1 << 16;

pub(super) fn printf(call: &Call) -> Result<Typed> {
    let argument = |at: usize| match call.hive_type(at) {
        _ if at == 0 || call.arguments[at].of.void => call.text(at),
        HiveType::Decimal { .. } => call.to(at, Double),
        nested if nested.is_nested() => Err(call.wrong(at, "of a primitive type")),

        HiveType::Binary => call.text(at),
        _ => Ok(call.get(at)),
    };
    let arguments = (0..call.arguments.len()).map(argument).collect::<Result<Vec<_>>>()?;
    apply(call.name, arguments, Text, |arrays| {
        let line = |(row, format): (usize, Option<&str>)| {
            let value = |array: &arrow::array::ArrayRef| {
                let bits = array.data_type().primitive_width().unwrap_or(8) as u32 * 8;
                (Value::from_arrow(array, row).unwrap_or(Value::Null), bits)
            };
            format
                .map(|format| fill(format, &arrays[1..].iter().map(value).collect::<Vec<_>>()))
                .transpose()
        };
        let lines = texts(&arrays[0]).enumerate().map(line).collect::<Result<Vec<_>>>()?;
        collect::<StringArray, _>(lines.into_iter())
    })
}

/// `%[index$][flags][width][.precision]conversion`
struct Specifier<'f> {
    index: Option<usize>,
    flags: &'f str,
    width: usize,
    precision: Option<usize>,
    conversion: char,
}

/// Each value comes with the width of its type in bits.
fn fill(format: &str, values: &[(Value, u32)]) -> Result<String> {
    let (mut text, mut rest, mut next, mut last) = (String::new(), format, 0, 0);
    while let Some((plain, after)) = rest.split_once('%') {
        text += plain;
        let malformed = || {
            Error::Invalid(format!(
                "printf() cannot read the format {format:?}; write %% for a percent sign"
            ))
        };
        let specifier;
        (specifier, rest) = Specifier::parse(after).ok_or_else(malformed)?;
        if let mark @ ('%' | 'n') = specifier.conversion {
            text.push(if mark == 'n' { '\n' } else { mark });
            continue;
        }
        match specifier.index {
            Some(index) => last = index.wrapping_sub(1),
            None if specifier.flags.contains('<') => {}
            None => (last, next) = (next, next + 1),
        }
        let Some((value, bits)) = values.get(last) else {
            refuse!("the format {format:?} needs more values than printf() was given")
        };
        let Some(spelled) = specifier.spell(value, *bits) else {
            refuse!(
                "printf() cannot write {value} as %{}; use %s, or CAST the value",
                specifier.conversion
            )
        };
        text += &if specifier.conversion.is_uppercase() { spelled.to_uppercase() } else { spelled };
    }
    Ok(text + rest)
}

impl<'f> Specifier<'f> {
    fn parse(text: &'f str) -> Option<(Self, &'f str)> {
        let number = |text: &'f str| {
            let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
            (text[..text.len() - rest.len()].parse::<usize>().ok(), rest)
        };
        let (index, text) = match number(text) {
            (Some(index), rest) if rest.starts_with('$') => (Some(index), &rest[1..]),
            _ => (None, text),
        };
        let (flags, rest) = text.split_at(
            text.len() - text.trim_start_matches(['-', '#', '+', ' ', '0', ',', '(', '<']).len(),
        );
        let (width, rest) = number(rest);
        let (precision, rest) = rest.strip_prefix('.').map_or((None, rest), number);
        let conversion = rest.chars().next().filter(|_| width.max(precision) <= Some(WIDEST))?;
        Some((
            Self { index, flags, width: width.unwrap_or(0), precision, conversion },
            &rest[conversion.len_utf8()..],
        ))
    }

    fn spell(&self, value: &Value, bits: u32) -> Option<String> {
        let prefix = |mark| if self.flags.contains('#') { mark } else { "" };
        let unsigned = |number: i64| number.cast_unsigned() & (u64::MAX >> (64 - bits));
        Some(match (self.conversion.to_ascii_lowercase(), value) {
            ('b', _) => {
                self.text(&(!matches!(value, Value::Null | Value::Boolean(false))).to_string())
            }
            (_, Value::Null) => self.text("null"),
            ('s', Value::String(text)) => self.text(text),
            // As `java.sql.Timestamp` prints itself.
            ('s', Value::Timestamp(nanos)) if nanos % 1_000_000_000 == 0 => {
                self.text(&format!("{value}.0"))
            }
            ('s', _) => self.text(&value.to_string()),
            ('c', Value::Integer(code)) => {
                self.text(&char::from_u32((*code).try_into().ok()?)?.to_string())
            }
            ('d', Value::Integer(number)) => {
                self.number(*number < 0, "", &number.unsigned_abs().to_string())
            }
            ('x', Value::Integer(number)) => {
                self.number(false, prefix("0x"), &format!("{:x}", unsigned(*number)))
            }
            ('o', Value::Integer(number)) => {
                self.number(false, prefix("0"), &format!("{:o}", unsigned(*number)))
            }
            ('e' | 'f' | 'g', Value::Float(number)) => self.float((*number).into())?,
            ('e' | 'f' | 'g', Value::Double(number)) => self.float(*number)?,
            _ => return None,
        })
    }

    fn text(&self, text: &str) -> String {
        self.padded(text.chars().take(self.precision.unwrap_or(usize::MAX)).collect())
    }

    fn padded(&self, text: String) -> String {
        let padding = " ".repeat(self.width.saturating_sub(text.chars().count()));
        if self.flags.contains('-') { text + &padding } else { padding + &text }
    }

    fn number(&self, is_negative: bool, prefix: &str, digits: &str) -> String {
        let (before, after) = match is_negative {
            true if self.flags.contains('(') => ("(", ")"),
            true => ("-", ""),
            false => {
                (["+", " "].into_iter().find(|sign| self.flags.contains(sign)).unwrap_or(""), "")
            }
        };
        let digits = if self.flags.contains(',') { with_commas(digits) } else { digits.to_owned() };
        let length = before.len() + prefix.len() + digits.len() + after.len();
        let zeros = "0".repeat(if self.flags.contains('0') {
            self.width.saturating_sub(length)
        } else {
            0
        });
        self.padded(format!("{before}{prefix}{zeros}{digits}{after}"))
    }

    /// Java rounds the shortest digits half up, and fills up with zeros.
    fn float(&self, number: f64) -> Option<String> {
        let Some((digits, exponent)) = shortest_digits(number.abs()) else {
            return Some(self.padded(Value::Double(number).to_string()));
        };
        let scaled = |by: i32| match exponent + by {
            zeros @ 0.. if number != 0.0 => Some(format!("{digits}{}", "0".repeat(zeros as usize))),
            lost => Some(decimal::shift(digits, lost.min(0))?.to_string()),
        };
        let with_point = |digits: String, places: usize| {
            let digits = "0".repeat((places + 1).saturating_sub(digits.len())) + &digits;
            let (whole, fraction) = digits.split_at(digits.len() - places);
            if places == 0 { whole.to_owned() } else { format!("{whole}.{fraction}") }
        };
        let (style, precision) =
            (self.conversion.to_ascii_lowercase(), self.precision.unwrap_or(6));
        let places = if style == 'g' { precision.max(1) - 1 } else { precision };
        let mut power = exponent + digits.to_string().len() as i32 - 1;
        power += i32::from(scaled(places as i32 - power)?.len() > places + 1);
        let spelled = match style {
            'f' => with_point(scaled(places as i32)?, places),
            'g' if (-4..=places as i32).contains(&power) => {
                with_point(scaled(places as i32 - power)?, (places as i32 - power) as usize)
            }
            _ => format!("{}e{power:+03}", with_point(scaled(places as i32 - power)?, places)),
        };
        Some(self.number(number.is_sign_negative(), "", &spelled))
    }
}

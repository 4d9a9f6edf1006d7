//! Numbers from text, with no rounding that the writer of the text would not expect.

use std::borrow::Cow;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use skep_layout::numeral::Numeral;

use super::Flaw;

/// Which mark parts a number from its decimals. The other one may group thousands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum DecimalMark {
    /// A point, but `1,234` is refused: it could be either.
    #[default]
    Unstated,
    Point,
    Comma,
}

impl DecimalMark {
    /// The mark of a number such as `2,192,098` or `1.234,5`, which only one of them can read.
    pub(crate) fn proven_by(text: &str) -> Option<Self> {
        match [Self::Point, Self::Comma].map(|mark| ungroup(text.trim(), mark).is_some()) {
            [true, false] => Some(Self::Point),
            [false, true] => Some(Self::Comma),
            _ => None,
        }
    }

    fn point_and_group(self) -> (char, char) {
        if self == DecimalMark::Comma { (',', '.') } else { ('.', ',') }
    }
}

const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut n = 1;
    while n < powers.len() {
        powers[n] = powers[n - 1] * 10;
        n += 1;
    }
    powers
};

/// An exact number, `mantissa * 10^exponent`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Digits {
    pub mantissa: i128,
    pub exponent: i32,
}

impl Digits {
    #[inline]
    pub fn parse(text: &str, mark: DecimalMark) -> Result<Digits, Flaw> {
        match Self::parse_short(text.as_bytes(), mark.point_and_group().0 as u8) {
            Some(digits) => Ok(digits),
            None => Self::parse_plain(&plain_number(text, mark)?),
        }
    }

    /// The common case: a sign, a point and few enough digits for 64 bits.
    #[inline]
    fn parse_short(text: &[u8], point: u8) -> Option<Digits> {
        let unsigned = text.strip_prefix(b"-").unwrap_or(text);
        if unsigned.len() > 18 || !unsigned.last()?.is_ascii_digit() {
            return None;
        }
        let (mut magnitude, mut exponent) = (0i64, 0);
        for (position, &byte) in unsigned.iter().enumerate() {
            if byte.is_ascii_digit() {
                magnitude = magnitude * 10 + i64::from(byte - b'0');
            } else if byte == point && exponent == 0 {
                exponent = position as i32 + 1 - unsigned.len() as i32;
            } else {
                return None;
            }
        }
        let mantissa = if unsigned.len() < text.len() { -magnitude } else { magnitude };
        Some(Digits { mantissa: mantissa.into(), exponent })
    }

    /// Reads Rust's own spelling. The mantissa has no trailing zeros, so equal numbers compare equal.
    pub fn parse_plain(text: &str) -> Result<Digits, Flaw> {
        let numeral = Numeral::parse(text).ok_or(Flaw::Malformed)?;
        let places = match numeral.fraction.len() as i64 {
            0 => numeral.whole.trim_end_matches('0').len() as i64 - numeral.whole.len() as i64,
            places => places,
        };
        let scale = places - i64::from(numeral.exponent.unwrap_or(0));
        let too_many = if text.contains('.') { Flaw::DigitsLost } else { Flaw::OutOfRange };
        let mantissa = numeral.unscaled(scale).ok_or(too_many)?.value;
        Ok(Digits { mantissa, exponent: if mantissa == 0 { 0 } else { -scale as i32 } })
    }

    /// The number times `10^scale`, if that is whole.
    #[inline]
    pub fn unscaled(self, scale: u8) -> Result<i128, Flaw> {
        let shift = self.exponent + i32::from(scale);
        if shift == 0 || self.mantissa == 0 {
            return Ok(self.mantissa);
        }
        let power = POWERS_OF_TEN.get(shift.unsigned_abs() as usize);
        if shift > 0 {
            return power
                .and_then(|&power| self.mantissa.checked_mul(power))
                .ok_or(Flaw::OutOfRange);
        }
        let power = power.filter(|&power| self.mantissa % power == 0).ok_or(Flaw::DigitsLost)?;
        Ok(self.mantissa / power)
    }

    #[inline]
    pub fn integer<T: TryFrom<i128>>(self) -> Result<T, Flaw> {
        T::try_from(self.unscaled(0)?).map_err(|_| Flaw::OutOfRange)
    }

    #[inline]
    pub fn decimal(self, precision: u8, scale: u8) -> Result<i128, Flaw> {
        let unscaled = self.unscaled(scale)?;
        let limit = POWERS_OF_TEN[usize::from(precision.min(38))].unsigned_abs();
        if unscaled.unsigned_abs() < limit { Ok(unscaled) } else { Err(Flaw::OutOfRange) }
    }

    /// How many digits the mantissa has.
    pub fn length(self) -> u32 {
        self.mantissa.unsigned_abs().checked_ilog10().map_or(1, |log| log + 1)
    }
}

/// `text` with a decimal point, an ASCII sign, and no grouping or surrounding spaces.
pub(crate) fn plain_number(text: &str, mark: DecimalMark) -> Result<Cow<'_, str>, Flaw> {
    let text = text.trim();
    if mark != DecimalMark::Comma && text.bytes().all(|byte| byte != b',' && byte.is_ascii()) {
        return Ok(Cow::Borrowed(text));
    }
    let plain = ungroup(text, mark);
    if mark != DecimalMark::Unstated {
        return plain.map(Cow::Owned).ok_or(Flaw::Malformed);
    }
    let with_comma = text.contains(',') && ungroup(text, DecimalMark::Comma).is_some();
    match (plain, with_comma) {
        (Some(plain), false) => Ok(Cow::Owned(plain)),
        (Some(_), true) => Err(Flaw::AmbiguousComma),
        (None, true) => Err(Flaw::DecimalComma),
        (None, false) => Err(Flaw::Malformed),
    }
}

fn ungroup(text: &str, mark: DecimalMark) -> Option<String> {
    let (point, group) = mark.point_and_group();
    let negative = text.strip_prefix(['-', '\u{2212}']);
    let unsigned = negative.unwrap_or(text);
    let (whole, fraction) = unsigned.split_at(unsigned.find(point).unwrap_or(unsigned.len()));
    let groups: Vec<&str> = whole.split([group, '\u{a0}', '\u{202f}']).collect();
    if let [first, rest @ ..] = groups.as_slice()
        && !rest.is_empty()
    {
        let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
        let is_whole = |group: &&str| group.len() == 3 && group.bytes().all(|b| b.is_ascii_digit());
        if !leads || !rest.iter().all(is_whole) {
            return None;
        }
    }
    let sign = if negative.is_some() { "-" } else { "" };
    let plain = format!("{sign}{}{}", groups.concat(), fraction.replacen(point, ".", 1));
    plain.parse::<f64>().is_ok().then_some(plain)
}

/// Whether `value`, printed to as many digits as `digits` has, gives those digits back.
pub(crate) fn survives_as_float(digits: Digits, value: f64) -> bool {
    let decimals = digits.length() as usize - 1;
    Digits::parse_plain(&format!("{value:.decimals$e}")) == Ok(digits)
}

/// A fraction takes the nearest DOUBLE, as there is no wider float. A whole number must survive.
#[inline]
pub(super) fn parse_double(text: &str, mark: DecimalMark) -> Result<f64, Flaw> {
    let text = plain_number(text, mark)?;
    parse_float(&text, text.len() > 15 && !text.contains(['.', 'e', 'E']))
}

pub(super) fn parse_single(text: &str, mark: DecimalMark) -> Result<f32, Flaw> {
    let text = plain_number(text, mark)?;
    parse_float(&text, text.bytes().filter(u8::is_ascii_digit).count() > 6)
}

#[inline]
fn parse_float<T: FromStr + Into<f64> + Copy>(text: &str, check_digits: bool) -> Result<T, Flaw> {
    let parsed: T = text.parse().map_err(|_| Flaw::Malformed)?;
    let value: f64 = parsed.into();
    let is_word = || !text.bytes().any(|byte| byte.is_ascii_digit());
    if (value.is_normal() && !check_digits) || is_word() {
        return Ok(parsed);
    }
    let digits = Digits::parse_plain(text)?;
    if value.is_infinite() || (value == 0.0 && digits.mantissa != 0) {
        return Err(Flaw::OutOfRange);
    }
    if check_digits && !survives_as_float(digits, value) {
        Err(Flaw::DigitsLost)
    } else {
        Ok(parsed)
    }
}

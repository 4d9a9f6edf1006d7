//! The one reader of exact numbers. Callers differ in what they do when digits do not fit.

/// A number as it is written, such as `-12.50e3`. It may have any number of digits.
#[derive(Debug, Clone, Copy)]
pub struct Numeral<'a> {
    pub is_negative: bool,
    /// The digits before and after the point, less the zeros at the two ends.
    pub whole: &'a str,
    pub fraction: &'a str,
    pub exponent: Option<i16>,
}

/// A number times a power of ten, rounded half up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unscaled {
    pub value: i128,
    /// Rounding changed nothing.
    pub is_exact: bool,
}

impl<'a> Numeral<'a> {
    /// Reads what Java's `BigDecimal` does: a sign, digits with a point, and an exponent.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (number, exponent) = match text.split_once(['e', 'E']) {
            Some((number, exponent)) => (number, Some(exponent.parse().ok()?)),
            None => (text, None),
        };
        let unsigned = number.strip_prefix(['-', '+']).unwrap_or(number);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let mut digits = whole.bytes().chain(fraction.bytes()).peekable();
        (digits.peek().is_some() && digits.all(|byte| byte.is_ascii_digit())).then(|| Self {
            is_negative: number.starts_with('-'),
            whole: whole.trim_start_matches('0'),
            fraction: fraction.trim_end_matches('0'),
            exponent,
        })
    }

    /// How many places it takes before the point, and after it.
    pub fn places(&self) -> (u32, u32) {
        let exponent = i64::from(self.exponent.unwrap_or(0));
        let clamped = |places: i64| places.clamp(0, u32::MAX.into()) as u32;
        (
            clamped(self.whole.len() as i64 + exponent),
            clamped(self.fraction.len() as i64 - exponent),
        )
    }

    /// The number times `10^scale`. `None` if that overflows 128 bits.
    pub fn unscaled(&self, scale: i64) -> Option<Unscaled> {
        let kept = self.whole.len() as i64 + i64::from(self.exponent.unwrap_or(0)) + scale;
        let mut digits = self.whole.bytes().chain(self.fraction.bytes()).map(|byte| byte - b'0');
        let mut magnitude = 0_i128;
        for _ in 0..kept {
            let digit = match digits.next() {
                None if magnitude == 0 => break,
                digit => digit.unwrap_or(0),
            };
            magnitude = magnitude.checked_mul(10)?.checked_add(digit.into())?;
        }
        let rounds_up = kept >= 0 && digits.clone().next() >= Some(5);
        let magnitude = magnitude.checked_add(rounds_up.into())?;
        Some(Unscaled {
            value: if self.is_negative { -magnitude } else { magnitude },
            is_exact: digits.all(|digit| digit == 0),
        })
    }
}

impl Unscaled {
    pub fn fits(self, precision: u8) -> bool {
        self.value.unsigned_abs() < 10_u128.pow(precision.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_are_shifted_and_rounded_half_up() {
        let most = "9".repeat(38);
        for (text, scale, expected) in [
            ("12.50", 2, Some((1250, true))),
            ("-0.125", 2, Some((-13, false))),
            ("+.004", 2, Some((0, false))),
            ("5e-1", 0, Some((1, false))),
            ("5e-2", 0, Some((0, false))),
            ("1200e-2", 0, Some((12, true))),
            ("0.001E3", 1, Some((10, true))),
            ("0e30000", 0, Some((0, true))),
            (&most, 0, Some((10_i128.pow(38) - 1, true))),
            (&most, 1, None),
        ] {
            let found = Numeral::parse(text).unwrap().unscaled(scale);
            assert_eq!(found.map(|it| (it.value, it.is_exact)), expected, "{text}");
        }
        for text in ["", ".", "-", "1e", "e1", "1.2.3", "--1", " 1", "1e99999"] {
            assert!(Numeral::parse(text).is_none(), "{text}");
        }
    }
}

//! The type of text that is spelled as Hive writes that type.
//!
//! It is stricter than a load's inference, as these files stay as they are: `007` and `2024/03/25`
//! would not read back as they are written.

use skep_layout::{HiveType, Value};

const WIDEST_DECIMAL: usize = 38;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Spelled {
    #[default]
    Nothing,
    Decimal {
        whole: usize,
        scale: usize,
    },
    Other(HiveType),
}

impl Spelled {
    pub const TEXT: Self = Self::Other(HiveType::String);

    pub fn of(text: &str) -> Self {
        use HiveType::*;
        let spells = |data_type: &HiveType| {
            Value::parse(data_type, text).is_ok_and(|value| value.to_string() == text)
        };
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
        let is_number = [whole, fraction]
            .iter()
            .all(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()));
        match whole.as_bytes() {
            [b'0', _, ..] if is_number => Self::TEXT,
            _ if is_number && whole.len() < unsigned.len() => {
                Self::Decimal { whole: whole.len(), scale: fraction.len() }
            }
            _ if is_number => match [Int, BigInt].into_iter().find(spells) {
                Some(integer) => Self::Other(integer),
                None => Self::TEXT,
            },
            _ => [Date, Timestamp, Boolean, Double]
                .into_iter()
                .find(spells)
                .map_or(Self::TEXT, Self::Other),
        }
    }

    /// What holds the values of both.
    pub fn or(self, other: Self) -> Self {
        use HiveType::{BigInt, Double, Int};
        match (self, other) {
            (Self::Nothing, known) | (known, Self::Nothing) => known,
            (one, other) if one == other => one,
            (Self::Other(Int | BigInt), Self::Other(Int | BigInt)) => Self::Other(BigInt),
            (Self::Other(Double), number) | (number, Self::Other(Double)) => match number {
                Self::Decimal { .. } | Self::Other(Int) => Self::Other(Double),
                _ => Self::TEXT,
            },
            (one, other) => match one.digits().zip(other.digits()) {
                Some((a, b)) => Self::Decimal { whole: a.0.max(b.0), scale: a.1.max(b.1) },
                None => Self::TEXT,
            },
        }
    }

    pub fn to_type(&self) -> HiveType {
        match self {
            Self::Decimal { whole, scale } if whole + scale <= WIDEST_DECIMAL => {
                let precision = if whole + scale <= 18 { 18 } else { WIDEST_DECIMAL as u8 };
                HiveType::Decimal { precision, scale: *scale as u8 }
            }
            Self::Other(data_type) => data_type.clone(),
            _ => HiveType::String,
        }
    }

    fn digits(&self) -> Option<(usize, usize)> {
        match self {
            Self::Decimal { whole, scale } => Some((*whole, *scale)),
            Self::Other(HiveType::Int) => Some((10, 0)),
            Self::Other(HiveType::BigInt) => Some((19, 0)),
            _ => None,
        }
    }
}

//! The narrowest type that holds every value seen so far.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use skep_layout::time::WrittenTime;
use skep_layout::{HiveType, Value};

use super::DecimalMark;
use crate::convert::{
    Digits, Flaw, JsonObject, Spelling, exact_micros, json_text, plain_number, survives_as_float,
};

const WIDEST_DECIMAL: u32 = 38;
/// Objects with more different keys than this are maps.
const MOST_STRUCT_FIELDS: usize = 100;
/// JSON that is nested deeper than this stays text.
const DEEPEST: usize = 32;
const NULL_WORDS: [&str; 12] =
    ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "Null", "(null)", "None", "\\N", "-", "?"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Guess {
    #[default]
    Nothing,
    Boolean,
    Number(Number),
    Time {
        has_time: bool,
        has_nanos: bool,
    },
    Text,
    /// A type that a file states.
    Stated(HiveType),
    Array(Box<Guess>),
    Map(Box<Guess>),
    Struct(Members),
}

/// Named guesses, each with the place where its name first appeared, so that threads agree on their order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Members(BTreeMap<String, (Position, Guess)>);

/// An origin, and a position within its row.
pub(super) type Position = (u64, usize);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Number {
    whole_digits: u32,
    scale: u32,
    beyond_bigint: bool,
    /// Written with a point or an exponent.
    is_fraction: bool,
    beyond_double: bool,
    /// NaN or infinity.
    has_word: bool,
    /// It has a comma that may mark decimals.
    needs_mark: bool,
}

/// A common spelling of NULL, which is still only text until the user says so.
pub(super) fn null_word(text: &str) -> Option<&'static str> {
    let text = text.trim_ascii();
    NULL_WORDS.into_iter().find(|word| *word == text)
}

/// `1.234`, which is over a thousand where the comma marks decimals.
pub(super) fn could_be_thousands(text: &str) -> bool {
    let Some((whole, rest)) = text.trim().trim_start_matches('-').split_once('.') else {
        return false;
    };
    matches!((whole.len(), rest.len()), (1..=3, 3))
        && !whole.starts_with('0')
        && whole.bytes().chain(rest.bytes()).all(|byte| byte.is_ascii_digit())
}

/// Whether this is a number as a spreadsheet shows it: `$1,200.50`, `12%`, `(0.75)` or `0.75-`.
pub(super) fn is_dressed_number(text: &str) -> bool {
    let text = text.trim();
    let dressed = text.strip_prefix('-').unwrap_or(text);
    let bare = dressed.trim_matches(|c| "$€£¥₹%() \u{a0}".contains(c)).trim_end_matches('-');
    bare.len() < dressed.len() && Number::of(bare, DecimalMark::Unstated).is_some()
}

/// Whether this is a number or a date, and so unlikely to be a column's name.
pub(super) fn looks_typed(text: &str) -> bool {
    let is_digits = || text.trim().bytes().all(|byte| byte.is_ascii_digit());
    text.contains(|c: char| c.is_ascii_digit())
        && (is_digits() || Guess::of_text(text, &Spelling::default()) != Guess::Text)
}

impl Guess {
    pub fn of_text(text: &str, spelling: &Spelling) -> Self {
        let text = text.trim();
        if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
            return Self::Boolean;
        }
        // With a stated pattern such as `%Y%m%d`, digits are a date before they are a number.
        let stated = spelling.date_format.as_ref().filter(|format| format.fits(text));
        match Number::of(text, spelling.decimal_mark).filter(|_| stated.is_none()) {
            Some(number) => Self::Number(number),
            None => Self::of_string(text, spelling),
        }
    }

    /// A folder's value has a type only if it is spelled as Hive spells that type.
    pub fn of_folder(text: &str) -> Self {
        if text.is_empty() {
            return Self::Nothing;
        }
        let guess = Self::of_text(text, &Spelling::default());
        let is_plain =
            Value::parse(&guess.to_type(), text).is_ok_and(|value| value.to_string() == text);
        if is_plain { guess } else { Self::Text }
    }

    /// Text that is known to be no number, as a JSON string is.
    pub fn of_string(text: &str, spelling: &Spelling) -> Self {
        if spelling.date_format.is_none() && text.bytes().all(|byte| byte.is_ascii_digit()) {
            return Self::Text;
        }
        match spelling.time(text) {
            Ok(WrittenTime { moment, has_time }) => {
                Self::Time { has_time, has_nanos: exact_micros(moment).is_err() }
            }
            // The load will settle it or ask.
            Err(Flaw::AmbiguousDate) => {
                Self::Time { has_time: text.contains(':'), has_nanos: false }
            }
            Err(_) => Self::Text,
        }
    }

    pub fn of_json(json: &str, origin: u64, depth: usize, spelling: &Spelling) -> Self {
        let inner = |value: &RawValue| Self::of_json(value.get(), origin, depth + 1, spelling);
        let guess = match json.as_bytes().first() {
            _ if depth > DEEPEST => None,
            Some(b'n') => Some(Self::Nothing),
            Some(b'"') => {
                let text =
                    serde_json::from_str(json).ok().and_then(|value| json_text(value).ok()?);
                text.map(|text| Self::of_string(&text, spelling))
            }
            Some(b'[') => serde_json::from_str::<Vec<&RawValue>>(json).ok().map(|items| {
                Self::Array(Box::new(items.into_iter().map(inner).fold(Self::Nothing, Self::merge)))
            }),
            Some(b'{') => serde_json::from_str(json).ok().map(|JsonObject(values)| {
                let mut members = Members::default();
                for (position, (key, value)) in values.into_iter().enumerate() {
                    members.add(key.to_lowercase(), (origin, position), inner(value));
                }
                members.into_guess()
            }),
            _ => Some(Self::of_text(json, &Spelling::default())),
        };
        guess.unwrap_or(Self::Text)
    }

    pub fn merge(self, other: Self) -> Self {
        use Guess::*;
        match (self, other) {
            (Nothing, guess) | (guess, Nothing) => guess,
            (Boolean, Boolean) => Boolean,
            (Number(a), Number(b)) => Number(a.merge(b)),
            (Time { has_time, has_nanos }, Time { has_time: time, has_nanos: nanos }) => {
                Time { has_time: has_time || time, has_nanos: has_nanos || nanos }
            }
            (Stated(a), Stated(b)) if a.widens_to(&b) => Stated(b),
            (Stated(a), Stated(b)) if b.widens_to(&a) => Stated(a),
            (Stated(a), Stated(b))
                if a.is_numeric()
                    && let Some(common) = a.common(&b) =>
            {
                Stated(common)
            }
            (Stated(stated), other) | (other, Stated(stated)) => {
                Self::of_type(&stated).merge(other)
            }
            (Array(a), Array(b)) => Array(Box::new(a.merge(*b))),
            (Map(a), Map(b)) => Map(Box::new(a.merge(*b))),
            (Map(value), Struct(members)) | (Struct(members), Map(value)) => {
                Map(Box::new(value.merge(members.merged())))
            }
            (Struct(mut a), Struct(b)) => {
                a.extend(b);
                a.into_guess()
            }
            _ => Text,
        }
    }

    /// What the values of a stated type could be.
    fn of_type(stated: &HiveType) -> Self {
        let inner = |inner: &HiveType| Self::Stated(inner.clone());
        let exact = |whole_digits, scale, beyond_bigint| {
            let beyond_double = whole_digits + scale > 15;
            Self::Number(Number {
                whole_digits,
                scale,
                beyond_bigint,
                is_fraction: scale > 0,
                beyond_double,
                has_word: false,
                needs_mark: false,
            })
        };
        match stated {
            HiveType::Boolean => Self::Boolean,
            HiveType::TinyInt | HiveType::SmallInt | HiveType::Int => exact(10, 0, false),
            HiveType::BigInt => exact(19, 0, false),
            HiveType::Decimal { precision, scale } => {
                exact((precision - scale).into(), (*scale).into(), true)
            }
            HiveType::Float | HiveType::Double => {
                Self::Number(Number { is_fraction: true, has_word: true, ..Number::default() })
            }
            HiveType::Date | HiveType::Timestamp => {
                Self::Time { has_time: *stated != HiveType::Date, has_nanos: false }
            }
            HiveType::Array(item) => Self::Array(Box::new(inner(item))),
            HiveType::Map(_, value) => Self::Map(Box::new(inner(value))),
            HiveType::Struct(fields) => {
                let member = |(position, (name, field)): (usize, &(String, _))| {
                    (name.clone(), ((0, position), inner(field)))
                };
                Self::Struct(Members(fields.iter().enumerate().map(member).collect()))
            }
            HiveType::String | HiveType::Varchar(_) | HiveType::Char(_) | HiveType::Binary => {
                Self::Text
            }
        }
    }

    pub fn needs_decimal_mark(&self) -> bool {
        matches!(self, Self::Number(number) if number.needs_mark)
    }

    pub fn has_nanos(&self) -> bool {
        match self {
            Self::Time { has_nanos, .. } => *has_nanos,
            Self::Array(inner) | Self::Map(inner) => inner.has_nanos(),
            Self::Struct(members) => members.0.values().any(|(_, guess)| guess.has_nanos()),
            _ => false,
        }
    }

    pub fn to_type(&self) -> HiveType {
        match self {
            Self::Nothing | Self::Text => HiveType::String,
            Self::Boolean => HiveType::Boolean,
            Self::Number(number) => number.to_type(),
            Self::Time { has_time: true, .. } => HiveType::Timestamp,
            Self::Time { .. } => HiveType::Date,
            Self::Stated(stated) => stated.clone(),
            Self::Array(item) => HiveType::Array(Box::new(item.to_type())),
            Self::Struct(members) if members.0.is_empty() => Self::Map(Box::default()).to_type(),
            Self::Map(value) => {
                HiveType::Map(Box::new(HiveType::String), Box::new(value.to_type()))
            }
            Self::Struct(members) => HiveType::Struct(
                members.in_order().map(|(name, guess)| (name.clone(), guess.to_type())).collect(),
            ),
        }
    }
}

impl Members {
    pub fn add(&mut self, name: String, position: Position, guess: Guess) {
        let (first, known) = self.0.entry(name).or_insert((position, Guess::Nothing));
        *first = position.min(*first);
        *known = std::mem::take(known).merge(guess);
    }

    pub fn extend(&mut self, other: Self) {
        other.0.into_iter().for_each(|(name, (position, guess))| self.add(name, position, guess));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn in_order(&self) -> impl Iterator<Item = (&String, &Guess)> {
        self.0
            .iter()
            .sorted_by_key(|(_, (first, _))| *first)
            .map(|(name, (_, guess))| (name, guess))
    }

    fn merged(self) -> Guess {
        self.0.into_values().map(|(_, guess)| guess).fold(Guess::Nothing, Guess::merge)
    }

    /// Keys that Hive's type syntax cannot spell are data, not names.
    fn into_guess(self) -> Guess {
        let is_name =
            |key: &String| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || c == '_');
        if self.len() <= MOST_STRUCT_FIELDS && self.0.keys().all(is_name) {
            return Guess::Struct(self);
        }
        Guess::Map(Box::new(self.merged()))
    }
}

impl Number {
    fn of(text: &str, mark: DecimalMark) -> Option<Self> {
        let unsigned = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (whole, rest) = unsigned.split_at(digits(unsigned));
        let is_short = unsigned.len() <= 15 && matches!(whole, [b'1'..=b'9', ..]);
        let short = Self { whole_digits: whole.len() as u32, ..Self::default() };
        match rest {
            [] if is_short => Some(short),
            [b'.', places @ ..]
                if is_short && mark != DecimalMark::Comma && digits(places) == places.len() =>
            {
                let scale =
                    places.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1);
                Some(Self {
                    scale: scale as u32,
                    beyond_bigint: scale > 0,
                    is_fraction: true,
                    ..short
                })
            }
            [b'-' | b'/' | b':', ..] => None,
            _ => Self::of_any(text, mark),
        }
    }

    fn of_any(text: &str, mark: DecimalMark) -> Option<Self> {
        let fraction = Self { is_fraction: true, ..Self::default() };
        let plain = match plain_number(text, mark) {
            Ok(plain) => plain,
            // The load will ask what the comma means.
            Err(Flaw::AmbiguousComma | Flaw::DecimalComma) => {
                return Some(Self { needs_mark: true, ..fraction });
            }
            Err(_) => return None,
        };
        let is_fraction = plain.contains(['.', 'e', 'E']);
        match plain.strip_prefix('-').unwrap_or(&plain).as_bytes() {
            // `00123` and `+4930123` are codes: as numbers they would come back another way.
            [b'0', b'0'..=b'9', ..] => return None,
            [b'+', ..] if !is_fraction => return None,
            b"NaN" | b"nan" | b"inf" | b"Inf" | b"Infinity" => {
                return Some(Self { has_word: true, ..fraction });
            }
            _ => {}
        }
        let digits = Digits::parse_plain(&plain).ok()?;
        let is_safe = digits.length() <= 15 && digits.exponent.abs() < 290;
        Some(Self {
            whole_digits: digits.length().saturating_add_signed(digits.exponent),
            scale: digits.exponent.min(0).unsigned_abs(),
            beyond_bigint: digits.integer::<i64>().is_err(),
            is_fraction,
            beyond_double: !is_safe && !survives_as_float(digits, plain.parse().unwrap_or(0.0)),
            has_word: false,
            needs_mark: false,
        })
    }

    fn merge(self, other: Self) -> Self {
        Self {
            whole_digits: self.whole_digits.max(other.whole_digits),
            scale: self.scale.max(other.scale),
            beyond_bigint: self.beyond_bigint | other.beyond_bigint,
            is_fraction: self.is_fraction | other.is_fraction,
            beyond_double: self.beyond_double | other.beyond_double,
            has_word: self.has_word | other.has_word,
            needs_mark: self.needs_mark | other.needs_mark,
        }
    }

    fn to_type(self) -> HiveType {
        if !self.is_fraction && !self.beyond_bigint {
            HiveType::BigInt
        } else if self.is_fraction && !self.beyond_double {
            HiveType::Double
        } else if self.whole_digits + self.scale <= WIDEST_DECIMAL && !self.has_word {
            HiveType::Decimal { precision: WIDEST_DECIMAL as u8, scale: self.scale as u8 }
        } else {
            HiveType::String
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_way_to_a_numbers_shape_agrees_with_the_long_way() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..20_000 {
            let length = random.usize(1..18);
            let text: String = (0..length)
                .map(|_| char::from(*random.choice(b"00011223459.-").unwrap()))
                .collect();
            let mark = random.choice([DecimalMark::Unstated, DecimalMark::Comma]).unwrap();
            assert_eq!(Number::of(&text, mark), Number::of_any(&text, mark), "{text}");
        }
    }
}

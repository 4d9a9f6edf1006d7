//! A column of text to a column of any type.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, BooleanArray, StringBuilder};
use arrow::datatypes::{Float32Type, Float64Type};
use skep_layout::HiveType;

use super::number::{parse_double, parse_single};
use super::{Converter, Digits, Flaw, Spelling, hex};

/// A column of text that can be walked more than once.
pub(crate) trait Texts<'t>: ExactSizeIterator<Item = Option<&'t str>> + Clone {}
impl<'t, T: ExactSizeIterator<Item = Option<&'t str>> + Clone> Texts<'t> for T {}

impl Converter<'_> {
    /// Parses each text. Nested values are written as JSON.
    pub fn texts<'t>(&mut self, texts: impl Texts<'t>, to: &HiveType) -> ArrayRef {
        let (spelling, mark) = (self.spelling, self.spelling.decimal_mark);
        let is_hex = |text| hex::read(text).is_some();
        if spelling.has_hex
            && (to.is_text() || *to == HiveType::Binary)
            && texts.clone().flatten().any(is_hex)
        {
            return self.hex_texts(texts, to);
        }
        match to {
            HiveType::Boolean => self.booleans(texts),
            HiveType::TinyInt
            | HiveType::SmallInt
            | HiveType::Int
            | HiveType::BigInt
            | HiveType::Decimal { .. } => {
                self.exact_numbers(texts, to, |text| Digits::parse(text, mark))
            }
            HiveType::Float => {
                self.build::<Float32Type, _>(texts, to, |text| parse_single(text, mark))
            }
            HiveType::Double => {
                self.build::<Float64Type, _>(texts, to, |text| parse_double(text, mark))
            }
            HiveType::Date | HiveType::Timestamp => {
                self.moments(texts, to, |text| Ok(spelling.time(text)?.moment))
            }
            HiveType::String => self.bounded_strings(texts, to, usize::MAX),
            HiveType::Varchar(limit) => self.bounded_strings(texts, to, *limit as usize),
            HiveType::Char(limit) => {
                let unpadded = texts.map(|text| text.map(|text| text.trim_end_matches(' ')));
                self.bounded_strings(unpadded, to, *limit as usize)
            }
            HiveType::Binary => Arc::new(texts.collect::<BinaryArray>()),
            HiveType::Array(_) | HiveType::Map(..) | HiveType::Struct(_) => {
                self.json(&texts.collect::<Vec<_>>(), to)
            }
        }
    }

    fn hex_texts<'t>(&mut self, texts: impl Texts<'t>, to: &HiveType) -> ArrayRef {
        let bytes = |text: &str| hex::read(text).unwrap_or_else(|| text.into());
        let bytes: ArrayRef = Arc::new(texts.map(|text| text.map(bytes)).collect::<BinaryArray>());
        let plain = Spelling::default();
        let mut inner = Converter::new(self.unit, &plain);
        let converted = inner.array(&bytes, None, to);
        self.faults.append(&mut inner.faults);
        converted
    }

    fn booleans<'t>(&mut self, texts: impl Texts<'t>) -> ArrayRef {
        let parse = |(row, text): (usize, Option<&str>)| {
            let text = text?.trim();
            let is_any =
                |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
            let truth = is_any(["true", "t", "yes", "y", "1"]);
            if truth || is_any(["false", "f", "no", "n", "0"]) {
                return Some(truth);
            }
            self.refuse(row, text, Flaw::Malformed.explain(&HiveType::Boolean));
            None
        };
        Arc::new(texts.enumerate().map(parse).collect::<BooleanArray>())
    }

    /// `limit` counts characters, as Hive does.
    fn bounded_strings<'t>(
        &mut self,
        texts: impl Texts<'t>,
        to: &HiveType,
        limit: usize,
    ) -> ArrayRef {
        let bytes = texts.clone().flatten().map(str::len).sum();
        let mut strings = StringBuilder::with_capacity(texts.len(), bytes);
        for (row, text) in texts.enumerate() {
            match text {
                Some(text) if text.len() > limit && text.chars().count() > limit => {
                    self.refuse(row, text, Flaw::TooLong.explain(to));
                    strings.append_null();
                }
                text => strings.append_option(text),
            }
        }
        Arc::new(strings.finish())
    }
}

use std::path::PathBuf;
use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::bind::loose;
use super::part::Field;
use super::rejects::REASON_COLUMN;
use super::{DateFormat, DecimalMark, Error, Result, column_name, matched_name};

/// What the user says about the inputs. Whatever is left unsaid is read from each file.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct InputOptions {
    /// Spellings of NULL, besides an empty field.
    pub nulls: Vec<String>,
    pub delimiter: Option<Symbol>,
    pub quote: Option<Symbol>,
    pub no_quotes: bool,
    /// Inside quotes, makes the next quote or escape an ordinary character. In MySQL's files it acts
    /// everywhere.
    pub escape: Option<Symbol>,
    pub no_header: bool,
    /// The line that names the columns, from 1.
    pub header_line: Option<u64>,
    pub encoding: Option<Encoding>,
    pub date_format: Option<DateFormat>,
    pub decimal_mark: DecimalMark,
    pub ignore_columns: Vec<String>,
    /// Columns of the input, each with the name that it is to have. An input need not have them.
    pub renames: Vec<(String, String)>,
    pub allow_missing_columns: bool,
    pub rejects: Option<PathBuf>,
    pub max_rejects: Option<u64>,
}

impl InputOptions {
    pub(super) fn validate(&self) -> Result<()> {
        let cause = if self.no_header && self.header_line.is_some() {
            "--no-header and --header-line contradict each other; give one"
        } else if !self.renames.iter().map(|(old, _)| matched_name(old)).all_unique() {
            "--rename gives one column two names; for a copy, use --derive"
        } else if self.header_line == Some(0) {
            "--header-line counts from 1; for a file with no header, give --no-header"
        } else if self.max_rejects.is_some_and(|most| most > 0) && self.rejects.is_none() {
            "--max-rejects needs --rejects FILE, so that the bad rows are kept"
        } else if self.delimiter.is_some_and(|Symbol(delimiter)| Some(delimiter) == self.quote()) {
            "the delimiter and the quote must differ; give --quote or --no-quotes"
        } else {
            return Ok(());
        };
        Err(Error::Usage(cause.to_owned()))
    }

    pub(super) fn quote(&self) -> Option<u8> {
        (!self.no_quotes).then(|| self.quote.map_or(b'"', |Symbol(quote)| quote))
    }

    pub(super) fn ignores(&self, column: &str) -> bool {
        column == REASON_COLUMN
            || self.ignore_columns.iter().any(|name| loose(&column_name(name)) == loose(column))
    }

    pub(super) fn renamed(&self, column: &str) -> String {
        let rename = self.renames.iter().find(|(old, _)| matched_name(old) == loose(column));
        rename.map_or_else(|| column.to_owned(), |(_, new)| column_name(new))
    }

    pub(super) fn rename(&self, fields: &mut [Field]) {
        for field in fields {
            let name = self.renamed(&field.name);
            if name != field.name {
                *field = Field::named(name);
            }
        }
    }
}

/// One ASCII character with a meaning in CSV: `;`, `tab`, `\t`, `\x01` or `\001`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symbol(pub(super) u8);

impl FromStr for Symbol {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let byte = match text.as_bytes() {
            [byte] => Some(*byte),
            b"tab" | b"\\t" => Some(b'\t'),
            b"space" => Some(b' '),
            [b'\\', b'x' | b'u', ..] => u8::from_str_radix(&text[2..], 16).ok(),
            [b'\\', ..] => u8::from_str_radix(&text[1..], 8).ok(),
            _ => None,
        };
        let usable = |byte: &u8| byte.is_ascii() && !b"\0\r\n".contains(byte);
        let advice =
            "give one ASCII character that is no line break, such as ';', 'tab' or '\\x01'";
        byte.filter(usable).map(Self).ok_or_else(|| advice.to_owned())
    }
}

/// A character encoding, by any of its names in the WHATWG Encoding Standard.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Encoding(pub(super) &'static encoding_rs::Encoding);

impl FromStr for Encoding {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let advice = "give an encoding such as windows-1252, latin1, utf-16le, shift_jis or gbk";
        let found = encoding_rs::Encoding::for_label_no_replacement(name.as_bytes());
        found.map(Self).ok_or_else(|| advice.to_owned())
    }
}

impl From<Encoding> for String {
    fn from(Encoding(encoding): Encoding) -> Self {
        encoding.name().to_owned()
    }
}

impl TryFrom<String> for Encoding {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

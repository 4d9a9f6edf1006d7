//! One line of a CSV table as its fields. Neither reader lets a field span lines.

use skep_layout::read_options::{
    ESCAPE, QUOTE, SEPARATOR, SPARK_ESCAPE, SPARK_NULL, SPARK_QUOTE, SPARK_SEPARATOR,
};
use skep_layout::{CsvSerde, ReadOptions};

use crate::format::fault::Outcome;

/// `None` is NULL.
pub type Fields = Vec<Option<Vec<u8>>>;

pub struct CsvDialect {
    serde: CsvSerde,
    separator: u8,
    quote: u8,
    escape: u8,
    null: Vec<u8>,
}

impl CsvDialect {
    pub fn new(serde: CsvSerde, options: &ReadOptions) -> Outcome<Self> {
        let [separator, quote, escape] = match serde {
            CsvSerde::OpenCsv => [SEPARATOR, QUOTE, ESCAPE],
            CsvSerde::Spark => [SPARK_SEPARATOR, SPARK_QUOTE, SPARK_ESCAPE],
        };
        let escape = match options.character(escape, b'\\')? {
            // Hive's `OpenCSVSerde` takes this for "not set".
            b'"' if serde == CsvSerde::OpenCsv => b'\\',
            escape => escape,
        };
        let null = options.get(SPARK_NULL).unwrap_or_default().into();
        Ok(Self {
            serde,
            separator: options.character(separator, b',')?,
            quote: options.character(quote, b'"')?,
            escape,
            null,
        })
    }

    /// The error says what is wrong with the line's quotes.
    pub fn fields(&self, line: &[u8]) -> Result<Fields, &'static str> {
        match self.serde {
            CsvSerde::OpenCsv if line.is_empty() => Ok(Vec::new()),
            CsvSerde::OpenCsv => self.as_opencsv(line),
            CsvSerde::Spark => self.as_spark(line),
        }
    }

    /// As `CSVParser` of opencsv 2.3, which has no NULL and drops an escape that escapes nothing.
    fn as_opencsv(&self, line: &[u8]) -> Result<Fields, &'static str> {
        let (mut fields, mut field) = (Vec::new(), Vec::new());
        let (mut is_quoted, mut has_begun, mut at) = (false, false, 0);
        while let Some(&byte) = line.get(at) {
            let next = line.get(at + 1).copied();
            let is_pair = (is_quoted || has_begun)
                && (byte == self.escape || byte == self.quote)
                && (next == Some(self.quote) || (byte == self.escape && next == Some(byte)));
            if is_pair {
                field.extend(next);
            } else if byte == self.quote {
                let is_inner = at > 2
                    && line[at - 1] != self.separator
                    && next.is_some_and(|next| next != self.separator);
                match is_inner {
                    true if !field.is_empty() && field.trim_ascii().is_empty() => field.clear(),
                    true => field.push(byte),
                    false => {}
                }
                is_quoted = !is_quoted;
            } else if byte == self.separator && !is_quoted {
                fields.push(Some(std::mem::take(&mut field)));
                has_begun = false;
            } else if byte != self.escape {
                field.push(byte);
                has_begun = true;
            }
            has_begun ^= byte == self.quote;
            at += 1 + usize::from(is_pair);
        }
        fields.push(Some(field));
        if is_quoted { Err(UNCLOSED) } else { Ok(fields) }
    }

    /// As Spark sets up univocity. What that makes of a bare quote inside quotes is refused.
    fn as_spark(&self, mut line: &[u8]) -> Result<Fields, &'static str> {
        let mut fields = Vec::new();
        loop {
            let (field, is_quoted);
            (field, is_quoted, line) = match line.split_first() {
                Some((&first, inside)) if first == self.quote => {
                    self.quoted(inside).map(|(field, rest)| (field, true, rest))?
                }
                _ => {
                    let (field, rest) =
                        line.split_at(memchr::memchr(self.separator, line).unwrap_or(line.len()));
                    (field.to_vec(), false, rest)
                }
            };
            fields.push(
                Some(field).filter(|field| *field != self.null && (is_quoted || !field.is_empty())),
            );
            match line.split_first() {
                None => return Ok(fields),
                Some((&next, rest)) if next == self.separator => line = rest,
                Some(_) => {
                    return Err(
                        "text follows a closing quote; if quotes are doubled, give the table the option escape '\"'",
                    );
                }
            }
        }
    }

    /// The field that ends at the next closing quote, and what follows that.
    fn quoted<'a>(&self, mut text: &'a [u8]) -> Result<(Vec<u8>, &'a [u8]), &'static str> {
        let mut field = Vec::new();
        loop {
            text = match text {
                [first, next, rest @ ..]
                    if *first == self.escape && [self.quote, self.escape].contains(next) =>
                {
                    field.push(*next);
                    rest
                }
                [first, rest @ ..] if *first == self.quote => return Ok((field, rest)),
                [first, rest @ ..] => {
                    field.push(*first);
                    rest
                }
                [] => return Err(UNCLOSED),
            };
        }
    }
}

const UNCLOSED: &str = "a quote is not closed, and a field of a CSV table cannot span lines; bring the file in with `skep load`";

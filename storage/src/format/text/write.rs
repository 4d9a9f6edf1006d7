//! Rows as lines. A value that would not read back as itself is refused.

use std::io::Write;

use arrow::array::{Array, ArrayRef, AsArray};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use skep_layout::read_options::Charset;
use skep_layout::{Column, HiveType, TextOptions, Value};

use super::lines::{BYTE_ORDER_MARK, LONGEST_LINE};
use super::{separator, spelling};
use crate::format::codec::Codec;
use crate::format::fault::{Fault, Outcome};
use crate::format::write::{Encoder, Sink};

const FLUSH_BYTES: usize = 256 << 10;

pub struct TextEncoder {
    output: Output,
    columns: Vec<Column>,
    line: Line,
    started: bool,
    charset: Option<Charset>,
}

enum Output {
    Plain(Sink),
    Gzip(GzEncoder<Sink>),
    Zlib(ZlibEncoder<Sink>),
}

struct Line {
    options: TextOptions,
    bytes: Vec<u8>,
}

impl TextEncoder {
    pub fn new(
        sink: Sink,
        columns: &[Column],
        options: &TextOptions,
        codec: Codec,
        charset: Option<Charset>,
    ) -> Self {
        let output = match codec {
            Codec::Gzip => Output::Gzip(GzEncoder::new(sink, Compression::default())),
            Codec::Deflate => Output::Zlib(ZlibEncoder::new(sink, Compression::default())),
            _ => Output::Plain(sink),
        };
        let line = Line { options: options.clone(), bytes: Vec::new() };
        Self { output, columns: columns.to_vec(), line, started: false, charset }
    }

    /// Readers will skip these lines, so they must be there. The first names the columns.
    fn write_header(&mut self, first_row: &[ArrayRef]) {
        let Line { options, bytes } = &mut self.line;
        if options.skip_header_lines > 0 {
            let names = self.columns.iter().map(|column| column.name.replace(['\n', '\r'], " "));
            bytes.extend(
                names.map(String::into_bytes).collect::<Vec<_>>().join(&options.field_delimiter),
            );
            bytes.extend(std::iter::repeat_n(b'\n', options.skip_header_lines as usize));
        } else if let Some(text) = first_row[0].as_string_opt::<i32>()
            && text.value(0).as_bytes().starts_with(BYTE_ORDER_MARK)
        {
            // Readers drop one mark at the start of a file.
            bytes.extend_from_slice(BYTE_ORDER_MARK);
        }
    }

    fn flush(&mut self) -> Outcome<()> {
        if let Some(charset) = self.charset {
            self.line.bytes = spelling::encode(&self.line.bytes, charset)?;
        }
        match &mut self.output {
            Output::Plain(sink) => sink.write_all(&self.line.bytes)?,
            Output::Gzip(encoder) => encoder.write_all(&self.line.bytes)?,
            Output::Zlib(encoder) => encoder.write_all(&self.line.bytes)?,
        }
        self.line.bytes.clear();
        Ok(())
    }
}

impl Encoder for TextEncoder {
    fn write(&mut self, arrays: &[ArrayRef], rows: usize) -> Outcome<()> {
        if rows > 0 && !std::mem::replace(&mut self.started, true) {
            self.write_header(arrays);
        }
        for row in 0..rows {
            let start = self.line.bytes.len();
            for (place, (array, column)) in arrays.iter().zip(&self.columns).enumerate() {
                self.line.divide(place, 0)?;
                let written = self.line.value(array, row, &column.data_type, 1);
                written.map_err(|fault| fault.in_column(&column.name))?;
            }
            if self.line.bytes.len() - start > LONGEST_LINE {
                return Err(Fault::Refused("a row is longer than the 64 MiB of a line".into()));
            }
            self.line.bytes.push(b'\n');
            if self.line.bytes.len() >= FLUSH_BYTES {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn memory_size(&self) -> usize {
        self.line.bytes.len()
    }

    fn finish(mut self: Box<Self>) -> Outcome<Sink> {
        let footer = if self.started { self.line.options.skip_footer_lines } else { 0 };
        self.line.bytes.extend(std::iter::repeat_n(b'\n', footer as usize));
        self.flush()?;
        Ok(match self.output {
            Output::Plain(sink) => sink,
            Output::Gzip(encoder) => encoder.finish()?,
            Output::Zlib(encoder) => encoder.finish()?,
        })
    }
}

impl Line {
    /// Puts the level's separator before every value but the first.
    fn divide(&mut self, place: usize, level: usize) -> Outcome<()> {
        let separator = separator(&self.options, level)?;
        self.bytes.extend((place > 0).then_some(separator));
        Ok(())
    }

    /// `level` is that of the separator inside the value.
    fn value(
        &mut self,
        array: &dyn Array,
        row: usize,
        data_type: &HiveType,
        level: usize,
    ) -> Outcome<()> {
        if array.is_null(row) {
            self.bytes.extend_from_slice(self.options.null_text.as_bytes());
            return Ok(());
        }
        let start = self.bytes.len();
        match data_type {
            HiveType::Array(item) => {
                let items = array.as_list::<i32>().value(row);
                for place in 0..items.len() {
                    self.divide(place, level)?;
                    self.value(&items, place, item, level + 1)?;
                }
                if !items.is_empty() && self.bytes.len() == start {
                    return Err(refusal("an array of one empty value", "would read back as empty"));
                }
            }
            HiveType::Map(key, value) => {
                let entries = array.as_map().value(row);
                let mut keys = std::collections::HashSet::new();
                for place in 0..entries.len() {
                    self.divide(place, level)?;
                    let key_start = self.bytes.len();
                    self.value(entries.column(0), place, key, level + 2)?;
                    if !keys.insert(self.bytes[key_start..].to_vec()) {
                        return Err(refusal("a map that repeats a key", "would read back shorter"));
                    }
                    self.divide(1, level + 1)?;
                    self.value(entries.column(1), place, value, level + 2)?;
                }
            }
            HiveType::Struct(fields) => {
                for (place, (_, field)) in fields.iter().enumerate() {
                    self.divide(place, level)?;
                    self.value(array.as_struct().column(place), row, field, level + 1)?;
                }
            }
            HiveType::Binary => {
                self.text(&STANDARD.encode(array.as_binary::<i32>().value(row)), None, level)?;
            }
            _ if data_type.is_text() => {
                self.text(array.as_string::<i32>().value(row), self.options.escape, level)?;
            }
            _ => {
                let text = Value::from_array(array, row, data_type)
                    .map_err(crate::Error::from)?
                    .to_string();
                let dated = matches!(data_type, HiveType::Date | HiveType::Timestamp);
                if dated && text.as_bytes().get(4) != Some(&b'-') {
                    return Err(refusal(&text, "is outside the years 0 to 9999"));
                }
                self.text(&text, None, level)?;
            }
        }
        if self.bytes[start..] == *self.options.null_text.as_bytes() {
            let what =
                format!("a value of {data_type} that is written as {:?}", self.options.null_text);
            return Err(refusal(&what, "would read back as NULL"));
        }
        Ok(())
    }

    /// Hive takes escapes out of strings only.
    fn text(&mut self, text: &str, escape: Option<u8>, level: usize) -> Outcome<()> {
        let mut special = [false; 256];
        for enclosing in 0..level {
            special[usize::from(separator(&self.options, enclosing)?)] = true;
        }
        for byte in [b'\n', b'\r'].into_iter().chain(self.options.escape) {
            special[usize::from(byte)] = true;
        }
        for byte in text.bytes() {
            match (special[usize::from(byte)], escape, byte) {
                (false, ..) => self.bytes.push(byte),
                (true, Some(escape), b'\n') => self.bytes.extend([escape, b'n']),
                (true, Some(escape), b'\r') => self.bytes.extend([escape, b'r']),
                (true, Some(escape), _) if !matches!(byte, b'n' | b'r') => {
                    self.bytes.extend([escape, byte])
                }
                (true, ..) => {
                    let shown: String = text.chars().take(80).collect();
                    return Err(Fault::Refused(format!(
                        "{shown:?} holds '{}', which divides the text; give the table ESCAPED BY \
                         '\\\\' or other delimiters, or store it as PARQUET or ORC",
                        byte.escape_ascii()
                    )));
                }
            }
        }
        Ok(())
    }
}

fn refusal(what: &str, why: &str) -> Fault {
    Fault::Refused(format!("in Hive's text, {what} {why}; store the table as PARQUET or ORC"))
}

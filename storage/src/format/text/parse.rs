//! The text of a column's fields as an array.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, ListArray, MapArray, StringBuilder, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use itertools::Itertools;
use skep_layout::numeral::Numeral;
use skep_layout::{Column, HiveType, TextOptions, TimestampUnit, Value};

use super::separator;
use super::spelling::{Spelling, not_in};
use crate::format::fault::{Fault, Outcome};

#[derive(Clone, Copy)]
pub struct Cell<'a> {
    /// `None` when the line ends before it.
    pub text: Option<&'a [u8]>,
    pub line: u64,
}

/// The parts of `text` between separators that are not escaped.
pub fn split(text: &[u8], separator: u8, escape: Option<u8>) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let (text, mut from) = (rest.take()?, 0);
        while let Some(found) = text
            .get(from..)
            .and_then(|tail| memchr::memchr2(separator, escape.unwrap_or(separator), tail))
        {
            if text[from + found] == separator {
                rest = Some(&text[from + found + 1..]);
                return Some(&text[..from + found]);
            }
            from += found + 2;
        }
        Some(text)
    })
}

pub struct Parser<'a> {
    pub options: &'a TextOptions,
    /// The text that stands for NULL, if any does.
    pub null: Option<&'a [u8]>,
    pub spelling: &'a Spelling,
    pub strict: bool,
    pub malformed: u64,
    /// The columns for which a line had a field.
    pub present: Vec<String>,
}

impl Parser<'_> {
    pub fn note(&mut self, column: &Column, is_present: bool) {
        self.present.extend(is_present.then(|| column.name.clone()));
    }

    /// Timestamps come exact. `level` is that of the separator inside these cells.
    pub fn column(
        &mut self,
        cells: &[Cell],
        data_type: &HiveType,
        level: usize,
    ) -> Outcome<ArrayRef> {
        let null = self.null;
        let cells =
            cells.iter().map(|cell| Cell { text: cell.text.filter(|&t| Some(t) != null), ..*cell });
        let cells = cells.collect_vec();
        let nulls = || Some(cells.iter().map(|cell| cell.text.is_some()).collect::<NullBuffer>());
        Ok(match (data_type, data_type.to_arrow(TimestampUnit::Exact)) {
            (HiveType::Array(item), DataType::List(field)) => {
                let lists: Vec<_> =
                    cells.iter().map(|cell| self.items(cell, level)).try_collect()?;
                let offsets = OffsetBuffer::from_lengths(lists.iter().map(Vec::len));
                let items = self.column(&lists.concat(), item, level + 1)?;
                Arc::new(ListArray::try_new(field, offsets, items, nulls())?)
            }
            (HiveType::Map(key, value), DataType::Map(field, _)) => {
                let maps: Vec<_> =
                    cells.iter().map(|cell| self.entries(cell, key, level)).try_collect()?;
                let offsets = OffsetBuffer::from_lengths(maps.iter().map(Vec::len));
                let (keys, values): (Vec<_>, Vec<_>) = maps.into_iter().flatten().unzip();
                let pair = vec![
                    self.column(&keys, key, level + 2)?,
                    self.column(&values, value, level + 2)?,
                ];
                let DataType::Struct(fields) = field.data_type() else {
                    unreachable!("a map's entry")
                };
                let entries = StructArray::try_new(fields.clone(), pair, None)?;
                Arc::new(MapArray::try_new(field, offsets, entries, nulls(), false)?)
            }
            (HiveType::Struct(declared), DataType::Struct(fields)) => {
                let columns = self.fields(&cells, data_type, declared.len(), level)?;
                let columns = columns.iter().zip(declared);
                let columns =
                    columns.map(|(cells, (_, field))| self.column(cells, field, level + 1));
                Arc::new(StructArray::try_new(fields, columns.try_collect()?, nulls())?)
            }
            (HiveType::Binary, _) => {
                Arc::new(cells.iter().map(|cell| cell.text.map(binary)).collect::<BinaryArray>())
            }
            (_, DataType::Utf8) => self.strings(&cells, data_type)?,
            _ => {
                let values: Vec<_> =
                    cells.iter().map(|cell| self.value(cell, data_type)).try_collect()?;
                Value::to_array(&values, data_type, TimestampUnit::Exact)
                    .map_err(crate::Error::from)?
            }
        })
    }

    fn items<'c>(&self, cell: &Cell<'c>, level: usize) -> Outcome<Vec<Cell<'c>>> {
        let Some(text) = cell.text.filter(|text| !text.is_empty()) else { return Ok(Vec::new()) };
        let items = split(text, separator(self.options, level)?, self.options.escape);
        Ok(items.map(|item| Cell { text: Some(item), ..*cell }).collect())
    }

    /// Hive passes over an entry whose key is NULL or came before.
    fn entries<'c>(
        &mut self,
        cell: &Cell<'c>,
        key_type: &HiveType,
        level: usize,
    ) -> Outcome<Vec<(Cell<'c>, Cell<'c>)>> {
        let (mut entries, mut seen) = (Vec::new(), HashSet::new());
        for entry in self.items(cell, level)?.iter().filter_map(|entry| entry.text) {
            let mut parts = split(entry, separator(self.options, level + 1)?, self.options.escape);
            let key = parts.next().unwrap_or_default();
            let spelled = key_type.is_text()
                || *key_type == HiveType::Binary
                || str::from_utf8(key).is_ok_and(|key| Value::parse(key_type, key).is_ok());
            if spelled && key != self.options.null_text.as_bytes() && seen.insert(key) {
                let value = entry.get(key.len() + 1..);
                entries.push((Cell { text: Some(key), ..*cell }, Cell { text: value, ..*cell }));
            } else {
                self.flaw(&Cell { text: Some(key), ..*cell }, "a new key of its map")?;
            }
        }
        Ok(entries)
    }

    fn fields<'c>(
        &mut self,
        cells: &[Cell<'c>],
        data_type: &HiveType,
        count: usize,
        level: usize,
    ) -> Outcome<Vec<Vec<Cell<'c>>>> {
        let (separator, escape) = (separator(self.options, level)?, self.options.escape);
        let mut columns = vec![Vec::with_capacity(cells.len()); count];
        for cell in cells {
            let mut fields = cell.text.into_iter().flat_map(|text| split(text, separator, escape));
            columns
                .iter_mut()
                .for_each(|column| column.push(Cell { text: fields.next(), ..*cell }));
            if fields.next().is_some() {
                self.flaw(cell, data_type)?;
            }
        }
        Ok(columns)
    }

    /// Hive cuts what is too long.
    fn strings(&mut self, cells: &[Cell], data_type: &HiveType) -> Outcome<ArrayRef> {
        let mut strings = StringBuilder::with_capacity(cells.len(), 0);
        for cell in cells {
            let Some(bytes) = cell.text.map(|text| unescape(text, self.options.escape)) else {
                strings.append_null();
                continue;
            };
            let text = str::from_utf8(&bytes).map_err(|_| not_in("UTF-8", cell.line))?;
            let (whole, most) = match *data_type {
                HiveType::Char(most) => (text.trim_end_matches(' '), most as usize),
                HiveType::Varchar(most) => (text, most as usize),
                _ => (text, usize::MAX),
            };
            let cut = (whole.len() > most).then(|| whole.char_indices().nth(most)).flatten();
            if cut.is_some() {
                self.flaw(cell, data_type)?;
            }
            strings.append_value(cut.map_or(whole, |(end, _)| &whole[..end]));
        }
        Ok(Arc::new(strings.finish()))
    }

    fn value(&mut self, cell: &Cell, data_type: &HiveType) -> Outcome<Value> {
        let Some(text) = cell.text.filter(|text| !text.is_empty()) else { return Ok(Value::Null) };
        let text = str::from_utf8(text).unwrap_or_default();
        let padded = data_type.is_float() || matches!(data_type, HiveType::Decimal { .. });
        let text = if padded { text.trim_ascii() } else { text };
        if let Some(value) = self.spelling.stated(text, data_type) {
            return Ok(value);
        }
        Value::parse(data_type, text).or_else(|_| {
            let other = self.spelling.other(text, data_type).map(|value| (value, true));
            let (value, exact) =
                other.or_else(|| approximate(text, data_type)).unwrap_or((Value::Null, false));
            if exact { Ok(value) } else { self.flaw(cell, data_type).map(|()| value) }
        })
    }

    #[cold]
    pub fn flaw(&mut self, cell: &Cell, expected: impl std::fmt::Display) -> Outcome<()> {
        self.malformed += 1;
        if !self.strict {
            return Ok(());
        }
        let text: String =
            String::from_utf8_lossy(cell.text.unwrap_or_default()).chars().take(80).collect();
        Err(Fault::Mismatch(format!("line {} has {text:?}, which is not {expected}", cell.line)))
    }
}

/// Hive drops the fraction of an integer and rounds a decimal. Also says if that changed nothing.
fn approximate(text: &str, data_type: &HiveType) -> Option<(Value, bool)> {
    if let &HiveType::Decimal { precision, scale } = data_type {
        let found = Numeral::parse(text)?.unscaled(scale.into())?;
        let value = Value::Decimal { unscaled: found.value, scale };
        return found.fits(precision).then_some((value, found.is_exact));
    }
    let (whole, fraction) = text.split_once('.').filter(|_| data_type.is_integer())?;
    let value = Value::parse(data_type, whole).ok()?;
    let digits = fraction.bytes().all(|byte| byte.is_ascii_digit());
    digits.then(|| (value, fraction.bytes().all(|byte| byte == b'0')))
}

/// Hive takes the bytes themselves if they are not Base64.
fn binary(text: &[u8]) -> Vec<u8> {
    STANDARD
        .decode(text)
        .or_else(|_| STANDARD_NO_PAD.decode(text))
        .unwrap_or_else(|_| text.to_vec())
}

fn unescape(text: &[u8], escape: Option<u8>) -> Cow<'_, [u8]> {
    let Some(escape) = escape.filter(|escape| text.contains(escape)) else { return text.into() };
    let (mut plain, mut bytes) = (Vec::with_capacity(text.len()), text.iter().copied());
    while let Some(byte) = bytes.next() {
        plain.push(match (byte == escape).then(|| bytes.next()).flatten() {
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            escaped => escaped.unwrap_or(byte),
        });
    }
    plain.into()
}

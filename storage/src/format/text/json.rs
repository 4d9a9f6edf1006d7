//! The objects of a JSON table as columns. Keys match in any case, and those with no column are
//! passed over.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use itertools::Itertools;
use serde::Deserialize;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;
use skep_layout::read_options::{DOTS_IN_KEYS, IGNORE_MALFORMED, MAPPING};
use skep_layout::{Column, HiveType, JsonSerde, ReadOptions, TimestampUnit};

use super::parse::{Cell, Parser};
use crate::format::fault::{Fault, Outcome};

/// A value as it is written, unless it is absent or null, and its line.
type Json<'a> = (Option<&'a RawValue>, u64);

/// The members of an object in their order, with numbers still as digits.
#[derive(Default)]
struct Object<'a>(Vec<(String, &'a RawValue)>);

pub struct JsonReader<'p, 'o> {
    pub serde: JsonSerde,
    pub options: &'o ReadOptions,
    pub parser: &'p mut Parser<'o>,
}

impl JsonReader<'_, '_> {
    pub fn columns<'c>(
        &mut self,
        lines: &[Cell],
        columns: impl Iterator<Item = &'c Column>,
    ) -> Outcome<Vec<ArrayRef>> {
        let objects: Vec<_> = lines.iter().map(|line| self.object(line)).try_collect()?;
        let column = |column: &Column| {
            let key = self
                .options
                .get(&format!("{MAPPING}{}", column.name))
                .unwrap_or(&column.name)
                .to_lowercase();
            let values = objects
                .iter()
                .zip(lines)
                .map(|(object, line)| (self.member(object, &key), line.line))
                .collect_vec();
            self.parser.note(column, values.iter().any(|(value, _)| value.is_some()));
            self.column(&values, &column.data_type).map_err(|fault| fault.in_column(&column.name))
        };
        columns.map(column).collect()
    }

    fn object<'a>(&mut self, line: &Cell<'a>) -> Outcome<Object<'a>> {
        let text = line.text.unwrap_or_default().trim_ascii();
        match serde_json::from_slice(text) {
            Ok(object) => Ok(object),
            Err(_) if text.is_empty() => Ok(Object::default()),
            // Both give a row of NULLs, but Spark gives a row for each item of an array.
            Err(_)
                if self.options.is_on(IGNORE_MALFORMED)
                    || (self.serde == JsonSerde::Spark && text[0] != b'[') =>
            {
                self.parser.flaw(line, "a JSON object").map(|()| Object::default())
            }
            Err(cause) => {
                Err(Fault::Mismatch(format!("line {} is not one JSON object: {cause}", line.line)))
            }
        }
    }

    fn member<'a>(&self, object: &Object<'a>, name: &str) -> Option<&'a RawValue> {
        let has_dots = self.options.is_on(DOTS_IN_KEYS);
        let is_named = |key: &str| {
            let key = key.chars().flat_map(char::to_lowercase);
            key.map(|letter| if has_dots && letter == '.' { '_' } else { letter }).eq(name.chars())
        };
        object.0.iter().rev().find(|(key, _)| is_named(key)).map(|(_, value)| *value)
    }

    /// `None` for NULL, and for a value of another kind.
    fn parts<'a, T: Deserialize<'a>>(
        &mut self,
        values: &[Json<'a>],
        expected: &HiveType,
    ) -> Outcome<Vec<Option<T>>> {
        let part = |&(value, line): &Json<'a>| {
            let Some(text) = value.map(RawValue::get) else { return Ok(None) };
            serde_json::from_str(text).or_else(|_| {
                self.parser
                    .flaw(&Cell { text: Some(text.as_bytes()), line }, expected)
                    .map(|()| None)
            })
        };
        values.iter().map(part).collect()
    }

    fn column(&mut self, values: &[Json], data_type: &HiveType) -> Outcome<ArrayRef> {
        let lines = || values.iter().map(|(_, line)| *line);
        Ok(match (data_type, data_type.to_arrow(TimestampUnit::Exact)) {
            (HiveType::Array(item), DataType::List(field)) => {
                let lists = self.parts::<Vec<&RawValue>>(values, data_type)?;
                let offsets = OffsetBuffer::from_lengths(
                    lists.iter().map(|list| list.as_ref().map_or(0, Vec::len)),
                );
                let items = lists.iter().zip(lines()).flat_map(|(list, line)| {
                    list.iter().flatten().map(move |item| (Some(*item), line))
                });
                Arc::new(ListArray::try_new(
                    field,
                    offsets,
                    self.column(&items.collect_vec(), item)?,
                    nulls(&lists),
                )?)
            }
            (HiveType::Map(key, value), DataType::Map(field, _)) => {
                let maps = self.parts::<Object>(values, data_type)?;
                let (mut keys, mut items, mut lengths) = (Vec::new(), Vec::new(), Vec::new());
                for (map, line) in maps.iter().zip(lines()) {
                    let entries = map
                        .iter()
                        .flat_map(|map| map.0.iter().rev().unique_by(|(key, _)| key))
                        .collect_vec();
                    lengths.push(entries.len());
                    keys.extend(
                        entries
                            .iter()
                            .rev()
                            .map(|(key, _)| Cell { text: Some(key.as_bytes()), line }),
                    );
                    items.extend(entries.iter().rev().map(|(_, item)| (Some(*item), line)));
                }
                let pair = vec![self.parser.column(&keys, key, 0)?, self.column(&items, value)?];
                let DataType::Struct(fields) = field.data_type() else {
                    unreachable!("a map's entry")
                };
                let entries = StructArray::try_new(fields.clone(), pair, None)
                    .map_err(|_| Fault::Mismatch(format!("a key is not {key}")))?;
                Arc::new(MapArray::try_new(
                    field,
                    OffsetBuffer::from_lengths(lengths),
                    entries,
                    nulls(&maps),
                    false,
                )?)
            }
            (HiveType::Struct(declared), DataType::Struct(fields)) => {
                let objects = self.parts::<Object>(values, data_type)?;
                let column = |(name, field): &(String, HiveType)| {
                    let members = objects.iter().map(|object| self.member(object.as_ref()?, name));
                    self.column(&members.zip(lines()).collect_vec(), field)
                };
                Arc::new(StructArray::try_new(
                    fields,
                    declared.iter().map(column).try_collect()?,
                    nulls(&objects),
                )?)
            }
            _ => {
                let texts = values.iter().map(|(value, _)| value.and_then(text_of)).collect_vec();
                let cells = texts
                    .iter()
                    .zip(lines())
                    .map(|(text, line)| Cell { text: text.as_deref().map(str::as_bytes), line });
                self.parser.column(&cells.collect_vec(), data_type, 0)?
            }
        })
    }
}

/// A string's content, or any other value as it is written.
fn text_of(value: &RawValue) -> Option<Cow<'_, str>> {
    Some(value.get())
        .filter(|text| *text != "null")
        .map(|text| serde_json::from_str(text).map_or(text.into(), Cow::Owned))
}

fn nulls<T>(parts: &[Option<T>]) -> Option<NullBuffer> {
    Some(parts.iter().map(Option::is_some).collect())
}

impl<'a> Deserialize<'a> for Object<'a> {
    fn deserialize<D: serde::Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self::default())
    }
}

impl<'a> Visitor<'a> for Object<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some(member) = members.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

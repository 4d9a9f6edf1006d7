//! Nested values from JSON text. Numbers stay text until their type is known, so no digit is lost.

use std::borrow::Cow;

use arrow::array::ArrayRef;
use itertools::Itertools;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use skep_layout::HiveType;

use super::nested::{Offsets, field_named};
use super::{Converter, DecimalMark, Flaw, Spelling};

/// An object's members in their order, repeated keys included.
pub(crate) struct JsonObject<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

#[derive(serde::Deserialize)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Deserialize<'a> for JsonObject<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(JsonObject(Vec::with_capacity(24)))
    }
}

impl<'a> Visitor<'a> for JsonObject<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some((JsonString(key), value)) = members.next_entry()? {
            self.0.push((key, value));
        }
        Ok(self)
    }
}

/// A string's content, `None` for `null`, and anything else as it was written.
pub(crate) fn json_text(value: &RawValue) -> serde_json::Result<Option<Cow<'_, str>>> {
    match value.get() {
        "null" => Ok(None),
        quoted if quoted.starts_with('"') && memchr::memchr(b'\\', quoted.as_bytes()).is_none() => {
            Ok(Some(Cow::Borrowed(&quoted[1..quoted.len() - 1])))
        }
        quoted if quoted.starts_with('"') => {
            serde_json::from_str(quoted).map(|JsonString(text)| Some(text))
        }
        other => Ok(Some(Cow::Borrowed(other))),
    }
}

type Item<'a> = Option<Cow<'a, str>>;

fn items(text: &str) -> serde_json::Result<Vec<Item<'_>>> {
    serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().map(json_text).collect()
}

fn members(text: &str) -> serde_json::Result<Vec<(Cow<'_, str>, Item<'_>)>> {
    let JsonObject(members) = serde_json::from_str(text)?;
    members.into_iter().map(|(key, value)| Ok((key, json_text(value)?))).collect()
}

impl Converter<'_> {
    pub(super) fn json(&mut self, texts: &[Option<&str>], to: &HiveType) -> ArrayRef {
        match to {
            HiveType::Array(item) => {
                let rows = self.parse_each(texts, to, items);
                let items: Vec<_> = rows.iter().flatten().flatten().map(Option::as_deref).collect();
                self.list(shape(&rows), to, |this| this.children(&items, item))
            }
            HiveType::Map(key, value) => {
                let rows = self.parse_each(texts, to, members);
                // Readers keep one value for each key, and differ on which.
                for (row, members) in rows.iter().enumerate() {
                    let mut keys = members.iter().flatten().map(|(key, _)| key).duplicates();
                    if let Some(key) = keys.next() {
                        self.refuse(row, key, "is a key twice in one map; keep one".to_owned());
                    }
                }
                let entries = rows.iter().flatten().flatten();
                let (keys, values): (Vec<_>, Vec<_>) =
                    entries.map(|(key, value)| (Some(&**key), value.as_deref())).unzip();
                self.map(shape(&rows), to, |this| {
                    [this.children(&keys, key), this.children(&values, value)]
                })
            }
            HiveType::Struct(fields) => self.json_records(texts, fields, to),
            _ => self.texts(texts.iter().copied(), to),
        }
    }

    fn json_records(
        &mut self,
        texts: &[Option<&str>],
        fields: &[(String, HiveType)],
        to: &HiveType,
    ) -> ArrayRef {
        let rows = self.parse_each(texts, to, members);
        let mut columns = vec![vec![None; rows.len()]; fields.len()];
        for (row, members) in rows.iter().enumerate() {
            for (key, value) in members.iter().flatten() {
                let Some(value) = value.as_deref() else { continue };
                match field_named(fields, key) {
                    Some(at) if columns[at][row].is_none() => columns[at][row] = Some(value),
                    _ => self.refuse_field(row, value, key, to),
                }
            }
        }
        let children =
            fields.iter().zip(&columns).map(|((_, to), texts)| self.children(texts, to)).collect();
        self.record(children, Some(rows.iter().map(Option::is_some).collect()), rows.len(), to)
    }

    /// JSON has a decimal point, whatever the file around it has.
    fn children(&mut self, texts: &[Option<&str>], to: &HiveType) -> ArrayRef {
        let spelling = Spelling { decimal_mark: DecimalMark::Point, ..self.spelling.clone() };
        let mut inner = Converter::new(self.unit, &spelling);
        let converted = inner.json(texts, to);
        self.faults.append(&mut inner.faults);
        converted
    }

    fn parse_each<'t, T>(
        &mut self,
        texts: &[Option<&'t str>],
        to: &HiveType,
        parse: impl Fn(&'t str) -> serde_json::Result<T>,
    ) -> Vec<Option<T>> {
        let parse = |(row, text): (usize, &Option<&'t str>)| {
            let text = (*text)?;
            parse(text).map_err(|_| self.refuse(row, text, Flaw::Malformed.explain(to))).ok()
        };
        texts.iter().enumerate().map(parse).collect()
    }
}

fn shape<T>(rows: &[Option<Vec<T>>]) -> Offsets {
    Offsets::of(&rows.iter().map(|row| row.as_ref().map(Vec::len)).collect::<Vec<_>>())
}

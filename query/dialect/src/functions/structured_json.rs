//! `to_json` and `from_json`, with Spark's meanings.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StringArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use serde_json::value::RawValue;
use skep_hiveql::parse_type;
use skep_layout::HiveType::{self, String as Text};
use skep_layout::{Value, render};

use super::kernel::{apply, collect, texts};
use super::{Call, Function, Type, Typed, cast};
use crate::{Result, refuse};

pub(super) const FUNCTIONS: &[Function] = &[
    (&["to_json"], 1..=1, |c| {
        if !c.hive_type(0).is_nested() && !c.get(0).of.void {
            return Err(c.wrong(0, "a struct, a map or an array"));
        }
        apply(c.name, [c.get(0)], Text, |arrays| {
            collect::<StringArray, _>((0..arrays[0].len()).map(|row| write(&arrays[0], row)))
        })
    }),
    (&["from_json"], 2..=2, from_json),
];

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// A struct's NULL fields are left out.
fn write(array: &dyn Array, row: usize) -> Option<String> {
    let or_null = |array: &dyn Array, row| write(array, row).unwrap_or("null".to_owned());
    Some(match (Value::from_arrow(array, row), array.data_type()) {
        (Some(Value::Null), _) | (_, DataType::Null) => return None,
        (Some(Value::String(text)), _) => quoted(&text),
        (Some(Value::Binary(bytes)), _) => quoted(&BASE64_STANDARD.encode(bytes)),
        (Some(time @ Value::Timestamp(_)), _) => {
            let text = time.to_string().replace(' ', "T");
            let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
            format!("\"{whole}.{fraction:0<3.3}Z\"")
        }
        (Some(value), _) => match value.to_string() {
            word if matches!(value, Value::Date(_)) || word.ends_with(['N', 'y']) => quoted(&word),
            plain => plain,
        },
        (None, DataType::Struct(fields)) => {
            let members = fields.iter().zip(array.as_struct().columns());
            let mut members = members.filter_map(|(field, column)| {
                Some(format!("{}:{}", quoted(field.name()), write(column, row)?))
            });
            format!("{{{}}}", members.join(","))
        }
        (None, DataType::Map(..)) => {
            let entries = array.as_map().value(row);
            let entry = |at| {
                format!(
                    "{}:{}",
                    quoted(&render::cell(entries.column(0), at).unwrap_or_default()),
                    or_null(entries.column(1), at)
                )
            };
            format!("{{{}}}", (0..entries.len()).map(entry).join(","))
        }
        (None, _) => {
            let items = array.as_list::<i32>().value(row);
            format!("[{}]", (0..items.len()).map(|at| or_null(&items, at)).join(","))
        }
    })
}

/// The schema is a type, or a list of columns such as `'a INT, b STRING'`.
fn from_json(call: &Call) -> Result<Typed> {
    let schema = call.constant_text(1)?;
    let of = match parse_type(&schema).or_else(|_| parse_type(&format!("struct<{schema}>"))) {
        Ok(of) if of.is_nested() => of,
        _ => refuse!(
            "from_json() cannot read the schema {schema:?}; write one such as 'a INT, b ARRAY<STRING>'"
        ),
    };
    let is_struct = matches!(of, HiveType::Struct(_));
    apply(call.name, call.all(&[Text])?, of.clone(), move |arrays| {
        // Where a struct is wanted, text that holds none gives a struct of NULLs.
        let value = |text| match serde_json::from_str::<&RawValue>(text).map(RawValue::get) {
            Ok(json) if !is_struct || json.starts_with('{') => Some(json),
            _ => (is_struct && !text.trim().is_empty()).then_some("{}"),
        };
        read(&texts(&arrays[0]).map(|text| value(text?)).collect_vec(), &of)
    })
}

/// An object's members in their order, with the values still unparsed.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'a> serde::Deserialize<'a> for Members<'a> {
    fn deserialize<D: serde::Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> serde::de::Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: serde::de::MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// A value that does not fit its type is NULL.
fn read(values: &[Option<&str>], of: &HiveType) -> Result<ArrayRef> {
    let objects = || {
        values
            .iter()
            .map(|json| Some(serde_json::from_str::<Members>((*json)?).ok()?.0))
            .collect_vec()
    };
    fn shape<T>(rows: &[Option<Vec<T>>]) -> (OffsetBuffer<i32>, Option<NullBuffer>) {
        let lengths = rows.iter().map(|row| row.as_ref().map_or(0, Vec::len));
        (OffsetBuffer::from_lengths(lengths), Some(rows.iter().map(Option::is_some).collect()))
    }
    Ok(match (of, Type::from(of.clone()).to_arrow()) {
        (HiveType::Struct(members), DataType::Struct(fields)) => {
            let objects = objects();
            let column = |(name, of): &(String, HiveType)| {
                let found = objects.iter().map(|object| {
                    Some(
                        object
                            .as_ref()?
                            .iter()
                            .rfind(|(key, _)| key.to_lowercase() == *name)?
                            .1
                            .get(),
                    )
                });
                read(&found.collect_vec(), of)
            };
            Arc::new(StructArray::try_new(
                fields,
                members.iter().map(column).try_collect()?,
                shape(&objects).1,
            )?)
        }
        (HiveType::Array(item), DataType::List(field)) => {
            let rows = values
                .iter()
                .map(|json| serde_json::from_str::<Vec<&RawValue>>((*json)?).ok())
                .collect_vec();
            let (items, (offsets, nulls)) = (
                rows.iter().flatten().flatten().map(|item| Some(item.get())).collect_vec(),
                shape(&rows),
            );
            Arc::new(ListArray::try_new(field, offsets, read(&items, item)?, nulls)?)
        }
        (HiveType::Map(key, item), DataType::Map(ref entry, _))
            if let DataType::Struct(fields) = entry.data_type() =>
        {
            if **key != Text {
                refuse!("the keys of a JSON object are strings, so from_json() cannot make a {of}");
            }
            let objects = objects();
            let (members, (offsets, nulls)) = (objects.iter().flatten().flatten(), shape(&objects));
            let keys = collect::<StringArray, _>(members.clone().map(|(key, _)| Some(key)))?;
            let items = read(&members.map(|(_, value)| Some(value.get())).collect_vec(), item)?;
            Arc::new(MapArray::try_new(
                entry.clone(),
                offsets,
                StructArray::try_new(fields.clone(), vec![keys, items], None)?,
                nulls,
                false,
            )?)
        }
        (HiveType::Binary, _) => {
            collect::<arrow::array::BinaryArray, _>(values.iter().map(|json| {
                BASE64_STANDARD.decode(serde_json::from_str::<String>((*json)?).ok()?).ok()
            }))?
        }
        _ => cast::parse(
            &collect::<StringArray, _>(values.iter().map(|json| scalar_text((*json)?, of)))?,
            &of.clone().into(),
        )?,
    })
}

fn scalar_text(json: &str, of: &HiveType) -> Option<String> {
    let is_string = json.starts_with('"');
    let fits = match of {
        _ if json == "null" => false,
        HiveType::Boolean => json == "true" || json == "false",
        _ if of.is_integer() => json.parse::<i64>().is_ok(),
        _ if of.is_float() => !is_string || json.ends_with("N\"") || json.ends_with("y\""),
        _ => true,
    };
    fits.then(|| if is_string { serde_json::from_str(json).ok() } else { Some(json.to_owned()) })?
}

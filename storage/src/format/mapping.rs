//! Finds a file's columns as Iceberg and Delta do: by field id, or by a name that is not the table's.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, NullArray, StringArray, StructArray,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Int64Type, TimeUnit};
use itertools::Itertools;
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;
use serde::{Deserialize, Serialize};
use skep_layout::transform::Subtype;
use skep_layout::{Column, HiveType, TimestampUnit, Value};

use super::fault::{Fault, Outcome};

/// A column of the table, or a part of one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MappedField {
    pub name: String,
    pub data_type: HiveType,
    pub subtype: Subtype,
    pub id: Option<i32>,
    /// Its names in files that have no ids.
    pub aliases: Vec<String>,
    /// Its value in files that lack it.
    pub default: Value,
    /// The fields of a struct, the item of an array, or the key and the value of a map.
    pub children: Vec<MappedField>,
}

/// How one file's columns become the table's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mapping {
    pub fields: Arc<[MappedField]>,
    /// The partition's values, by column. They come before a default.
    pub constants: Vec<(String, Value)>,
    /// They come even before what the file stores.
    pub constants_win: bool,
    /// Dates and times mean what they say, whatever calendar or zone the footer names.
    pub ignores_marks: bool,
}

impl MappedField {
    pub fn column(&self) -> Column {
        Column::new(&self.name, self.data_type.clone())
    }

    pub(super) fn place_among(&self, stored: &Fields) -> Option<usize> {
        if self.id.is_some() && has_ids(stored) {
            return stored.iter().position(|field| id_of(field) == self.id);
        }
        let named = |is_same: fn(&str, &str) -> bool| {
            stored
                .iter()
                .position(|field| self.aliases.iter().any(|alias| is_same(alias, field.name())))
        };
        // Only Delta, which then has no ids, ignores case.
        named(|a, b| a == b).or_else(|| {
            named(|a, b| a.to_lowercase() == b.to_lowercase()).filter(|_| self.id.is_none())
        })
    }

    /// The stored values with the table's names for their fields. What does not fit is left as it is.
    pub(super) fn relabel(&self, array: &ArrayRef) -> Outcome<ArrayRef> {
        let field = |name: &str, array: &ArrayRef, nullable| {
            Arc::new(Field::new(name, array.data_type().clone(), nullable))
        };
        let nulls = array.nulls().cloned();
        Ok(match (array.data_type(), &self.data_type, &self.children[..]) {
            (DataType::List(_), HiveType::Array(_), [item]) => {
                let list = array.as_list::<i32>();
                let items = item.relabel(list.values())?;
                Arc::new(ListArray::try_new(
                    field("item", &items, true),
                    list.offsets().clone(),
                    items,
                    nulls,
                )?)
            }
            (DataType::Map(..), HiveType::Map(..), [key, value]) => {
                let map = array.as_map();
                let (keys, values) = (key.relabel(map.keys())?, value.relabel(map.values())?);
                let entries = StructArray::try_new(
                    [field("key", &keys, false), field("value", &values, true)].into(),
                    vec![keys, values],
                    None,
                )?;
                let entry = Arc::new(Field::new("entries", entries.data_type().clone(), false));
                Arc::new(MapArray::try_new(entry, map.offsets().clone(), entries, nulls, false)?)
            }
            (DataType::Struct(stored), HiveType::Struct(_), children) => {
                let child = |child: &Self| match child.place_among(stored) {
                    Some(place) => child.relabel(array.as_struct().column(place)),
                    None => child.default_values(array.len()),
                };
                let columns: Vec<_> = children.iter().map(child).try_collect()?;
                let fields = children
                    .iter()
                    .zip(&columns)
                    .map(|(child, column)| field(&child.name, column, true))
                    .collect();
                Arc::new(StructArray::try_new_with_length(fields, columns, nulls, array.len())?)
            }
            (DataType::Binary | DataType::FixedSizeBinary(16), ..)
                if self.subtype == Subtype::Uuid =>
            {
                let bytes = cast(array, &DataType::Binary)?;
                let text = |bytes: &[u8]| {
                    bytes
                        .try_into()
                        .map(Subtype::uuid_text)
                        .map_err(|_| Fault::damaged("a UUID does not have 16 bytes"))
                };
                Arc::new(
                    bytes
                        .as_binary::<i32>()
                        .iter()
                        .map(|bytes| bytes.map(text).transpose())
                        .collect::<Outcome<StringArray>>()?,
                )
            }
            (DataType::Int64 | DataType::Time32(_) | DataType::Time64(_), ..)
                if self.subtype == Subtype::Time =>
            {
                let micros = cast(
                    &cast(array, &DataType::Time64(TimeUnit::Microsecond))?,
                    &DataType::Int64,
                )?;
                Arc::new(
                    micros
                        .as_primitive::<Int64Type>()
                        .iter()
                        .map(|micros| micros.map(Subtype::time_text))
                        .collect::<StringArray>(),
                )
            }
            _ => array.clone(),
        })
    }

    /// In a form that a file could have stored.
    fn default_values(&self, rows: usize) -> Outcome<ArrayRef> {
        if self.default.is_null() {
            return Ok(Arc::new(NullArray::new(rows)));
        }
        let unit = if self.subtype == Subtype::Nanos {
            TimestampUnit::Nanos
        } else {
            TimestampUnit::Micros
        };
        Ok(Value::to_array(std::iter::repeat_n(&self.default, rows), &self.data_type, unit)?)
    }
}

impl Mapping {
    pub(super) fn field(&self, name: &str) -> Option<&MappedField> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub fn constant(&self, name: &str) -> Option<&Value> {
        self.constants.iter().find(|(column, _)| column == name).map(|(_, value)| value)
    }

    pub(super) fn place_of(&self, name: &str, stored: &Fields) -> Option<usize> {
        self.field(name)
            .filter(|_| !(self.constants_win && self.constant(name).is_some()))?
            .place_among(stored)
    }

    /// The value of a column that is not read from the file, unless that is NULL.
    pub(super) fn filler(&self, name: &str) -> Option<&Value> {
        self.constant(name)
            .or(self.field(name).map(|field| &field.default))
            .filter(|value| !value.is_null())
    }

    /// Such a file would read as rows of NULLs.
    pub(super) fn check_kinship(&self, stored: &Fields) -> Outcome<()> {
        if has_ids(stored)
            || self.fields.is_empty()
            || self.fields.iter().any(|field| !field.aliases.is_empty())
        {
            return Ok(());
        }
        Err(Fault::Mismatch("it has no field ids, and the table has no 'schema.name-mapping.default' to give it any".to_owned()))
    }
}

fn id_of(field: &FieldRef) -> Option<i32> {
    field.metadata().get(PARQUET_FIELD_ID_META_KEY)?.parse().ok()
}

fn has_ids(stored: &Fields) -> bool {
    stored.iter().any(|field| id_of(field).is_some())
}

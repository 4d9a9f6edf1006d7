//! A table's schema, as Hive's types with field ids.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value as Json;
use skep_layout::transform::{Subtype, Transform};
use skep_layout::{Constraint, ConstraintKind, HiveType, Value};
use skep_storage::format::MappedField;

use super::metadata::Metadata;
use super::values;
use crate::fields::{decimal, items, nested, repeated_name};
use crate::{FaultKind, LogFault, Term};

const NAME_MAPPING: &str = "schema.name-mapping.default";

pub(super) struct Schema {
    pub fields: Arc<[MappedField]>,
    pub keys: Vec<Constraint>,
    /// The columns that only other schemas have. Equality deletes may still be on them.
    others: Vec<MappedField>,
}

impl Schema {
    pub fn new(
        metadata: &Metadata,
        id: Option<i64>,
        faults: &mut Vec<LogFault>,
    ) -> Result<Self, String> {
        let json = metadata
            .schemas()
            .rfind(|schema| id.is_none() || schema["schema-id"].as_i64().or(Some(0)) == id)
            .ok_or("its schema is not among its schemas")?;
        let names = metadata
            .properties
            .get(NAME_MAPPING)
            .map_or(Ok(Json::Null), |text| serde_json::from_str(text));
        let names = names.map_err(|cause| format!("its '{NAME_MAPPING}' is not JSON: {cause}"))?;
        let (fields, refused): (Vec<_>, Vec<_>) =
            items(&json["fields"]).map(|field| member(field, &names)).partition_result();
        faults.extend(
            refused
                .into_iter()
                .chain(repeated_name(&fields))
                .map(|what| LogFault::new(FaultKind::Unsupported, what)),
        );
        let earlier = metadata.schemas().rev().flat_map(|schema| items(&schema["fields"]));
        let earlier = earlier
            .unique_by(|field| field["id"].as_i64())
            .filter_map(|field| member(field, &names).ok());
        // A later column may have taken the name.
        let others = earlier
            .map(|field| MappedField {
                name: format!("{} (field {})", field.name, field.id.unwrap_or_default()),
                ..field
            })
            .collect();
        let mut schema = Self { fields: fields.into(), keys: Vec::new(), others };

        let name_of = |id: &Json| Some(schema.column(id.as_i64()? as i32)?.name.clone());
        let identifiers =
            items(&json["identifier-field-ids"]).map(name_of).collect::<Option<Vec<_>>>();
        if identifiers.is_none() {
            faults.push(LogFault::new(
                FaultKind::Untested,
                "it has an identifier field within a struct, which skep does not check",
            ));
        }
        let identifiers = identifiers.unwrap_or_default();
        let required = items(&json["fields"])
            .filter(|field| field["required"] == true)
            .filter_map(|field| name_of(&field["id"]));
        let required = required
            .filter(|name| !identifiers.contains(name))
            .map(|name| Constraint::ad_hoc(ConstraintKind::NotNull, vec![name]))
            .collect_vec();
        schema.keys = (!identifiers.is_empty())
            .then(|| Constraint::ad_hoc(ConstraintKind::PrimaryKey, identifiers))
            .into_iter()
            .chain(required)
            .collect();
        Ok(schema)
    }

    pub fn column(&self, id: i32) -> Option<&MappedField> {
        self.fields.iter().find(|field| field.id == Some(id))
    }

    pub fn column_or_dropped(&self, id: i32) -> Option<&MappedField> {
        self.column(id).or(self.others.iter().find(|field| field.id == Some(id)))
    }

    /// `None` if the schema does not have the field.
    pub fn term(&self, id: i32, transform: Transform) -> Option<Term> {
        fn find(fields: &[MappedField], id: i32) -> Option<(Vec<String>, &MappedField)> {
            fields.iter().find_map(|field| {
                let (mut path, found) = match field.data_type {
                    HiveType::Struct(_) => find(&field.children, id)?,
                    _ => (
                        Vec::new(),
                        Some(field)
                            .filter(|field| field.id == Some(id) && !field.data_type.is_nested())?,
                    ),
                };
                path.insert(0, field.name.clone());
                Some((path, found))
            })
        }
        let (path, field) = find(&self.fields, id)?;
        Some(Term { path, data_type: field.data_type.clone(), subtype: field.subtype, transform })
    }
}

/// A field of a struct. `names` is the name mapping of its level.
fn member(json: &Json, names: &Json) -> Result<MappedField, String> {
    let name = json["name"].as_str().unwrap_or_default();
    let mut field = typed(name, &json["id"], &json["type"], names)?;
    if !json["initial-default"].is_null() {
        let default = values::of_json(&json["initial-default"], &field);
        field.default = default.ok_or_else(|| {
            format!("`{name}` has a default of type {}, which skep does not read", field.data_type)
        })?;
    }
    Ok(field)
}

fn typed(name: &str, id: &Json, json: &Json, names: &Json) -> Result<MappedField, String> {
    let mapped = items(names).find(|entry| entry["field-id"] == *id).unwrap_or(&Json::Null);
    let part =
        |role: &str| typed(name, &json[format!("{role}-id")], &json[role], &mapped["fields"]);
    let kind = json.as_str().or(json["type"].as_str()).unwrap_or_default();
    let children = match kind {
        "struct" => {
            items(&json["fields"]).map(|field| member(field, &mapped["fields"])).try_collect()?
        }
        "list" => vec![part("element")?],
        "map" => vec![part("key")?, part("value")?],
        _ => Vec::new(),
    };
    let (data_type, subtype) = match kind {
        "struct" | "list" | "map" => (nested(kind, &children)?, Subtype::Plain),
        "uuid" => (HiveType::String, Subtype::Uuid),
        "time" => (HiveType::String, Subtype::Time),
        "timestamp_ns" | "timestamptz_ns" => (HiveType::Timestamp, Subtype::Nanos),
        _ => (
            primitive(kind)
                .ok_or_else(|| format!("`{name}` has the type {kind}, which skep does not read"))?,
            Subtype::Plain,
        ),
    };
    let aliases =
        items(&mapped["names"]).filter_map(|alias| alias.as_str().map(str::to_owned)).collect();
    Ok(MappedField {
        name: name.to_lowercase(),
        data_type,
        subtype,
        id: id.as_i64().map(|id| id as i32),
        aliases,
        default: Value::Null,
        children,
    })
}

fn primitive(name: &str) -> Option<HiveType> {
    Some(match name {
        "boolean" => HiveType::Boolean,
        "int" => HiveType::Int,
        "long" => HiveType::BigInt,
        "float" => HiveType::Float,
        "double" => HiveType::Double,
        "date" => HiveType::Date,
        "timestamp" | "timestamptz" => HiveType::Timestamp,
        "string" | "unknown" => HiveType::String,
        _ if name == "binary" || name.starts_with("fixed[") => HiveType::Binary,
        _ => decimal(name)?,
    })
}

//! A table's schema, as Hive's types with the names or ids that its files have.

use delta_kernel::Snapshot;
use itertools::Itertools;
use serde_json::Value as Json;
use skep_layout::transform::{Subtype, Transform};
use skep_layout::{Constraint, ConstraintKind, HiveType, Value};
use skep_storage::format::MappedField;

use crate::fields::{decimal, items, nested};
use crate::{Definition, FaultKind, LogFault, PartitionField, Term};

/// Also gives the partition columns.
pub(super) fn define(snapshot: &Snapshot) -> (Definition, Vec<MappedField>) {
    let json = serde_json::json!(snapshot.schema());
    let metadata = snapshot.table_configuration().metadata();
    let mode = metadata
        .configuration()
        .get("delta.columnMapping.mode")
        .map_or("none".to_owned(), |mode| mode.to_lowercase());
    let (fields, refused): (Vec<_>, Vec<_>) =
        items(&json["fields"]).map(|field| member(field, &mode)).partition_result();
    let required = items(&json["fields"])
        .filter(|field| field["nullable"] == false)
        .filter_map(|field| field["name"].as_str());
    let keys = required
        .map(|name| Constraint::ad_hoc(ConstraintKind::NotNull, vec![name.to_lowercase()]))
        .collect();
    let named =
        |name: &String| fields.iter().find(|field| field.name == name.to_lowercase()).cloned();
    let partition_columns = metadata.partition_columns().iter().filter_map(named).collect();
    let unsupported =
        refused.into_iter().map(|what| LogFault::new(FaultKind::Unsupported, what)).collect();
    (Definition { fields: fields.into(), bucketing: None, keys, unsupported }, partition_columns)
}

pub(super) fn identity(field: &MappedField) -> PartitionField {
    let term = Term {
        path: vec![field.name.clone()],
        data_type: field.data_type.clone(),
        subtype: Subtype::Plain,
        transform: Transform::Identity,
    };
    PartitionField { name: field.name.clone(), term }
}

fn member(json: &Json, mode: &str) -> Result<MappedField, String> {
    let (name, mapped) = (json["name"].as_str().unwrap_or_default(), &json["metadata"]);
    let physical = mapped["delta.columnMapping.physicalName"]
        .as_str()
        .filter(|_| mode != "none")
        .unwrap_or(name);
    let id = mapped["delta.columnMapping.id"].as_i64().filter(|_| mode == "id").map(|id| id as i32);
    Ok(MappedField { id, aliases: vec![physical.to_owned()], ..typed(name, &json["type"], mode)? })
}

fn typed(name: &str, json: &Json, mode: &str) -> Result<MappedField, String> {
    let part = |role: &str| typed(name, &json[role], mode);
    let kind = json.as_str().or(json["type"].as_str()).unwrap_or_default();
    let children = match kind {
        "struct" => items(&json["fields"]).map(|field| member(field, mode)).try_collect()?,
        "array" => vec![part("elementType")?],
        "map" => vec![part("keyType")?, part("valueType")?],
        _ => Vec::new(),
    };
    let data_type = match kind {
        "struct" | "array" | "map" => nested(kind, &children)?,
        "boolean" => HiveType::Boolean,
        "byte" => HiveType::TinyInt,
        "short" => HiveType::SmallInt,
        "integer" => HiveType::Int,
        "long" => HiveType::BigInt,
        "float" => HiveType::Float,
        "double" => HiveType::Double,
        "date" => HiveType::Date,
        "timestamp" | "timestamp_ntz" => HiveType::Timestamp,
        "string" | "void" => HiveType::String,
        "binary" => HiveType::Binary,
        _ => decimal(kind)
            .ok_or_else(|| format!("`{name}` has the type {kind}, which skep does not read"))?,
    };
    Ok(MappedField {
        name: name.to_lowercase(),
        data_type,
        subtype: Subtype::Plain,
        id: None,
        aliases: Vec::new(),
        default: Value::Null,
        children,
    })
}

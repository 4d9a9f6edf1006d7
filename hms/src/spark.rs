//! The table properties in which Spark keeps a schema and a layout that Hive cannot describe.

use hive_metastore as thrift;
use serde_json::{Value, json};
use skep_hiveql::{Properties, SPARK_PROVIDER, SPARK_SCHEMA, TableDefinition, parse_type};
use skep_layout::{BucketHash, Column, HiveType, TableSpec};

use crate::records;

/// Follows Spark's `HiveExternalCatalog.tableMetaToTableProps`. Empty unless the buckets are Spark's.
pub(crate) fn properties(spec: &TableSpec) -> Properties {
    let Some(bucketing) =
        spec.bucketing.as_ref().filter(|bucketing| bucketing.hash == BucketHash::Spark)
    else {
        return Properties::new();
    };
    let schema = structure(spec.all_columns().map(|column| (&column.name, &column.data_type)));
    let mut properties = Properties::from([
        ("spark.sql.sources.provider".into(), spec.format.to_string().to_lowercase()),
        ("spark.sql.sources.schema".into(), schema.to_string()),
        ("spark.sql.sources.schema.numBuckets".into(), bucketing.count.to_string()),
        ("spark.sql.partitionProvider".into(), "catalog".into()),
    ]);
    let lists: [(&str, &str, Vec<&String>); 3] = [
        ("numBucketCols", "bucketCol", bucketing.columns.iter().collect()),
        ("numSortCols", "sortCol", bucketing.sort.iter().map(|key| &key.name).collect()),
        (
            "numPartCols",
            "partCol",
            spec.partition_columns.iter().map(|column| &column.name).collect(),
        ),
    ];
    for (count, item, names) in lists.into_iter().filter(|(.., names)| !names.is_empty()) {
        properties.insert(format!("spark.sql.sources.schema.{count}"), names.len().to_string());
        for (position, name) in names.into_iter().enumerate() {
            properties.insert(format!("spark.sql.sources.schema.{item}.{position}"), name.clone());
        }
    }
    properties
}

fn structure<'a>(fields: impl Iterator<Item = (&'a String, &'a HiveType)>) -> Value {
    let field =
        |(name, of)| json!({"name": name, "type": data_type(of), "nullable": true, "metadata": {}});
    json!({"type": "struct", "fields": fields.map(field).collect::<Vec<_>>()})
}

fn data_type(of: &HiveType) -> Value {
    match of {
        HiveType::TinyInt => "byte".into(),
        HiveType::SmallInt => "short".into(),
        HiveType::Int => "integer".into(),
        HiveType::BigInt => "long".into(),
        HiveType::Array(item) => {
            json!({"type": "array", "elementType": data_type(item), "containsNull": true})
        }
        HiveType::Map(key, value) => {
            json!({"type": "map", "keyType": data_type(key), "valueType": data_type(value), "valueContainsNull": true})
        }
        HiveType::Struct(fields) => structure(fields.iter().map(|(name, of)| (name, of))),
        same => same.to_string().into(),
    }
}

/// Whether the metastore, and not a listing, says which partitions there are.
pub(crate) fn lists_partitions(table: &thrift::Table) -> bool {
    let parameters = records::properties(&table.parameters);
    parameters.get(SPARK_PROVIDER).is_none_or(|provider| provider.eq_ignore_ascii_case("hive"))
        || parameters
            .get("spark.sql.partitionProvider")
            .is_some_and(|provider| provider == "catalog")
}

/// Puts the columns of one of Spark's own tables in place of those that it showed Hive, which may
/// be a placeholder. A long schema is cut into numbered parts.
pub(crate) fn read_schema(definition: &mut TableDefinition) -> Result<(), String> {
    let properties = &definition.properties;
    let numbered = |kind: &'static str| {
        (0..).map_while(move |n| properties.get(&format!("{SPARK_SCHEMA}.{kind}.{n}")))
    };
    let text = properties
        .get(SPARK_SCHEMA)
        .cloned()
        .unwrap_or_else(|| numbered("part").map(String::as_str).collect());
    if text.is_empty() || !properties.contains_key(SPARK_PROVIDER) {
        return Ok(());
    }
    let schema: Value = serde_json::from_str(&text)
        .map_err(|cause| format!("has a '{SPARK_SCHEMA}' that is not JSON: {cause}"))?;
    let column = |field: &Value| {
        let (name, data_type) = read_field(field).ok_or_else(|| {
            format!("has the column {} of type {}, which Hive lacks", field["name"], field["type"])
        })?;
        let shown = definition
            .columns
            .iter()
            .chain(&definition.partition_columns)
            .find(|shown| shown.name == name);
        let comment = field["metadata"]["comment"]
            .as_str()
            .map(str::to_owned)
            .or(shown.and_then(|shown| shown.comment.clone()));
        Ok(Column { comment, ..Column::new(&name, data_type) })
    };
    let columns = schema["fields"]
        .as_array()
        .into_iter()
        .flatten()
        .map(column)
        .collect::<Result<_, String>>()?;
    definition.partition_names = numbered("partCol").map(|name| name.to_lowercase()).collect();
    (definition.columns, definition.partition_columns) = (columns, Vec::new());
    Ok(())
}

fn read_field(field: &Value) -> Option<(String, HiveType)> {
    let bounded = field["metadata"]["__CHAR_VARCHAR_TYPE_STRING"]
        .as_str()
        .and_then(|text| parse_type(text).ok());
    Some((field["name"].as_str()?.to_lowercase(), bounded.or_else(|| read_type(&field["type"]))?))
}

fn read_type(of: &Value) -> Option<HiveType> {
    let inner = |key: &str| read_type(&of[key]).map(Box::new);
    Some(match of.as_str().or(of["type"].as_str())? {
        "byte" => HiveType::TinyInt,
        "short" => HiveType::SmallInt,
        "integer" => HiveType::Int,
        "long" => HiveType::BigInt,
        "timestamp_ntz" => HiveType::Timestamp,
        "array" => HiveType::Array(inner("elementType")?),
        "map" => HiveType::Map(inner("keyType")?, inner("valueType")?),
        "struct" => HiveType::Struct(
            of["fields"].as_array()?.iter().map(read_field).collect::<Option<_>>()?,
        ),
        same => parse_type(same).ok()?,
    })
}

//! The table properties in which Spark keeps a layout that Hive cannot describe.

use serde_json::{Value, json};
use skep_hiveql::Properties;
use skep_layout::{BucketHash, HiveType, TableSpec};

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

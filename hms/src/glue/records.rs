//! Glue's JSON as the Hive Metastore's records, and back.

use hive_metastore as thrift;
use pilota::{AHashMap, FastStr};
use serde_json::{Value, json};
use skep_layout::TableName;

use crate::client::text;
use crate::records::{properties, string, strings};

pub(crate) fn table_input(table: &thrift::Table) -> Value {
    json!({
        "Name": string(&table.table_name),
        "TableType": string(&table.table_type),
        "StorageDescriptor": descriptor(&table.sd),
        "PartitionKeys": columns(&table.partition_keys),
        "Parameters": properties(&table.parameters),
    })
}

pub(crate) fn partition_input(partition: &thrift::Partition) -> Value {
    json!({
        "Values": strings(&partition.values),
        "StorageDescriptor": descriptor(&partition.sd),
        "Parameters": properties(&partition.parameters),
    })
}

fn descriptor(descriptor: &Option<thrift::StorageDescriptor>) -> Value {
    let descriptor = descriptor.clone().unwrap_or_default();
    let serde = descriptor.serde_info.unwrap_or_default();
    let order =
        |order: &thrift::Order| json!({"Column": string(&order.col), "SortOrder": order.order});
    json!({
        "Columns": columns(&descriptor.cols),
        "Location": string(&descriptor.location),
        "InputFormat": string(&descriptor.input_format),
        "OutputFormat": string(&descriptor.output_format),
        "SerdeInfo": {
            "SerializationLibrary": string(&serde.serialization_lib),
            "Parameters": properties(&serde.parameters),
        },
        "NumberOfBuckets": descriptor.num_buckets,
        "BucketColumns": strings(&descriptor.bucket_cols),
        "SortColumns": descriptor.sort_cols.iter().flatten().map(order).collect::<Vec<_>>(),
    })
}

fn columns(fields: &Option<Vec<thrift::FieldSchema>>) -> Vec<Value> {
    let column = |field: &thrift::FieldSchema| {
        let mut column = json!({"Name": string(&field.name), "Type": string(&field.r#type)});
        if let Some(comment) = &field.comment {
            column["Comment"] = comment.as_str().into();
        }
        column
    };
    fields.iter().flatten().map(column).collect()
}

pub(super) fn read_table(name: &TableName, table: &Value) -> thrift::Table {
    let mut parameters = read_map(&table["Parameters"]);
    parameters.extend(read_text(&table["Description"]).map(|comment| (text("comment"), comment)));
    thrift::Table {
        db_name: Some(text(&name.database)),
        table_name: Some(text(&name.table)),
        table_type: read_text(&table["TableType"]),
        sd: read_descriptor(&table["StorageDescriptor"]),
        partition_keys: read_columns(&table["PartitionKeys"]),
        parameters: Some(parameters),
        ..Default::default()
    }
}

pub(super) fn read_partition(partition: &Value) -> thrift::Partition {
    thrift::Partition {
        values: read_texts(&partition["Values"]),
        sd: read_descriptor(&partition["StorageDescriptor"]),
        parameters: Some(read_map(&partition["Parameters"])),
        ..Default::default()
    }
}

fn read_descriptor(descriptor: &Value) -> Option<thrift::StorageDescriptor> {
    descriptor.as_object()?;
    let number = |value: &Value| value.as_i64().and_then(|number| number.try_into().ok());
    let order = |order: &Value| thrift::Order {
        col: read_text(&order["Column"]),
        order: number(&order["SortOrder"]),
    };
    let serde = &descriptor["SerdeInfo"];
    Some(thrift::StorageDescriptor {
        cols: read_columns(&descriptor["Columns"]),
        location: read_text(&descriptor["Location"]),
        input_format: read_text(&descriptor["InputFormat"]),
        output_format: read_text(&descriptor["OutputFormat"]),
        serde_info: Some(thrift::SerDeInfo {
            name: None,
            serialization_lib: read_text(&serde["SerializationLibrary"]),
            parameters: Some(read_map(&serde["Parameters"])),
        }),
        num_buckets: number(&descriptor["NumberOfBuckets"]).filter(|count| *count > 0).or(Some(-1)),
        bucket_cols: read_texts(&descriptor["BucketColumns"]),
        sort_cols: Some(items(&descriptor["SortColumns"]).map(order).collect()),
        stored_as_sub_directories: descriptor["StoredAsSubDirectories"].as_bool(),
        ..Default::default()
    })
}

fn read_columns(columns: &Value) -> Option<Vec<thrift::FieldSchema>> {
    let column = |column: &Value| thrift::FieldSchema {
        name: read_text(&column["Name"]),
        r#type: read_text(&column["Type"]),
        comment: read_text(&column["Comment"]),
    };
    Some(items(columns).map(column).collect())
}

/// Glue's clients write an empty text for none.
fn read_text(value: &Value) -> Option<FastStr> {
    value.as_str().filter(|text| !text.is_empty()).map(text)
}

fn read_texts(list: &Value) -> Option<Vec<FastStr>> {
    Some(items(list).filter_map(Value::as_str).map(text).collect())
}

fn read_map(map: &Value) -> AHashMap<FastStr, FastStr> {
    map.as_object()
        .into_iter()
        .flatten()
        .filter_map(|(key, value)| Some((text(key), text(value.as_str()?))))
        .collect()
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

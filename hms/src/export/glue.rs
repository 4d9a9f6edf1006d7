//! The requests of AWS Glue's `CreateTable` and `BatchCreatePartition`.

use hive_metastore as thrift;
use serde_json::{Value, json};

use super::BATCH;
use crate::records::{properties, string, strings};

pub(super) fn requests(table: &thrift::Table, partitions: &[thrift::Partition]) -> String {
    let (database, name) = (string(&table.db_name), string(&table.table_name));
    let partition = |partition: &thrift::Partition| {
        json!({
            "Values": strings(&partition.values),
            "StorageDescriptor": descriptor(&partition.sd),
            "Parameters": properties(&partition.parameters),
        })
    };
    let batch = |batch: &[thrift::Partition]| {
        let inputs: Vec<_> = batch.iter().map(partition).collect();
        json!({"DatabaseName": database, "TableName": name, "PartitionInputList": inputs})
    };
    let requests = json!({
        "CreateTable": {
            "DatabaseName": database,
            "TableInput": {
                "Name": name,
                "TableType": string(&table.table_type),
                "StorageDescriptor": descriptor(&table.sd),
                "PartitionKeys": columns(&table.partition_keys),
                "Parameters": properties(&table.parameters),
            },
        },
        "BatchCreatePartition": partitions.chunks(BATCH).map(batch).collect::<Vec<_>>(),
    });
    format!("{requests:#}\n")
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

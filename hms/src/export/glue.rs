//! The requests of AWS Glue's `CreateTable` and `BatchCreatePartition`.

use hive_metastore as thrift;
use serde_json::json;

use super::BATCH;
use crate::glue::records::{partition_input, table_input};
use crate::records::string;

pub(super) fn requests(table: &thrift::Table, partitions: &[thrift::Partition]) -> String {
    let (database, name) = (string(&table.db_name), string(&table.table_name));
    let batch = |batch: &[thrift::Partition]| {
        let inputs: Vec<_> = batch.iter().map(partition_input).collect();
        json!({"DatabaseName": database, "TableName": name, "PartitionInputList": inputs})
    };
    let requests = json!({
        "CreateTable": {"DatabaseName": database, "TableInput": table_input(table)},
        "BatchCreatePartition": partitions.chunks(BATCH).map(batch).collect::<Vec<_>>(),
    });
    format!("{requests:#}\n")
}

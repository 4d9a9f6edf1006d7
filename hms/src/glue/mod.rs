//! The AWS Glue Data Catalog.

mod calls;
pub(crate) mod records;

use hive_metastore as thrift;
use serde_json::{Value, json};
use skep_layout::TableName;

pub(crate) use self::calls::{Glue, pause};
use self::records::{items, partition_input, read_partition, read_table, table_input};
use crate::Result;
use crate::client::Catalog;
use crate::records::{string, strings};
use crate::thrift::Thrift;

/// What `UpdateTable` takes of what `GetTable` gives. It replaces the whole table.
const TABLE_INPUT: [&str; 11] = [
    "Name",
    "Description",
    "Owner",
    "Retention",
    "StorageDescriptor",
    "PartitionKeys",
    "ViewOriginalText",
    "ViewExpandedText",
    "TableType",
    "Parameters",
    "TargetTable",
];

impl Glue {
    fn stored_table(&self, name: &TableName) -> Result<Option<Value>> {
        let answer = self.call_unless(
            "GetTable",
            json!({"DatabaseName": name.database, "Name": name.table}),
            "EntityNotFoundException",
        )?;
        Ok(answer.map(|mut answer| answer["Table"].take()))
    }

    fn names(&self, call: &'static str, request: Value, list: &str) -> Result<Vec<String>> {
        self.pages(call, request, list, |item| item["Name"].as_str().unwrap_or_default().to_owned())
    }
}

impl Catalog for Glue {
    fn address(&self) -> &str {
        &self.address
    }

    fn keys(&self) -> Option<&Thrift> {
        None
    }

    fn databases(&self) -> Result<Vec<String>> {
        self.names("GetDatabases", json!({}), "DatabaseList")
    }

    fn tables(&self, database: &str) -> Result<Vec<String>> {
        self.names("GetTables", json!({"DatabaseName": database}), "TableList")
    }

    fn create_database(&self, name: &str) -> Result<()> {
        self.call_unless("CreateDatabase", json!({"DatabaseInput": {"Name": name}}), calls::EXISTS)
            .map(drop)
    }

    fn table(&self, name: &TableName) -> Result<Option<thrift::Table>> {
        Ok(self.stored_table(name)?.map(|table| read_table(name, &table)))
    }

    fn create_table(&self, table: thrift::Table) -> Result<()> {
        let name = TableName::new(&string(&table.db_name), &string(&table.table_name));
        let created = self.call_unless(
            "CreateTable",
            json!({"DatabaseName": name.database, "TableInput": table_input(&table)}),
            calls::EXISTS,
        )?;
        // A call whose answer was lost has been repeated, or another has made the table meanwhile.
        match created.is_some()
            || self.table(&name)?.is_some_and(|stored| stored.parameters == table.parameters)
        {
            true => Ok(()),
            false => Err(self.refusal(
                "CreateTable",
                &format!("{name} has just been made by another; push again"),
            )),
        }
    }

    /// What Glue knows beyond Hive's records stays.
    fn alter_table(&self, name: &TableName, new: thrift::Table) -> Result<()> {
        let old = self.stored_table(name)?.unwrap_or_default();
        let (new, mut input) = (
            table_input(&new),
            Value::from_iter(
                TABLE_INPUT.iter().filter_map(|key| Some((*key, old.get(key)?.clone()))),
            ),
        );
        input["Parameters"] = new["Parameters"].clone();
        for key in ["Columns", "NumberOfBuckets", "BucketColumns", "SortColumns"] {
            input["StorageDescriptor"][key] = new["StorageDescriptor"][key].clone();
        }
        for column in input["StorageDescriptor"]["Columns"].as_array_mut().into_iter().flatten() {
            let known = items(&old["StorageDescriptor"]["Columns"])
                .find(|known| known["Name"] == column["Name"]);
            if let Some(parameters) = known.and_then(|known| known.get("Parameters")) {
                column["Parameters"] = parameters.clone();
            }
        }
        let mut request = json!({"DatabaseName": name.database, "TableInput": input});
        if let Some(version) = old.get("VersionId") {
            request["VersionId"] = version.clone();
        }
        self.call("UpdateTable", request).map(drop)
    }

    fn partitions(&self, name: &TableName) -> Result<Vec<thrift::Partition>> {
        self.pages(
            "GetPartitions",
            json!({"DatabaseName": name.database, "TableName": name.table, "MaxResults": 1000}),
            "Partitions",
            read_partition,
        )
    }

    fn add_partitions(&self, name: &TableName, partitions: &[thrift::Partition]) -> Result<()> {
        self.in_batches(
            "BatchCreatePartition",
            name,
            partitions,
            "PartitionInputList",
            partition_input,
        )
    }

    fn alter_partitions(&self, name: &TableName, partitions: &[thrift::Partition]) -> Result<()> {
        self.in_batches("BatchUpdatePartition", name, partitions, "Entries", |partition| json!({"PartitionValueList": strings(&partition.values), "PartitionInput": partition_input(partition)}))
    }
}

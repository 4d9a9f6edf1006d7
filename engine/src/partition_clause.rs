//! `PARTITION (dt='2024-01-01', hour)`, read against a table.

use skep_hiveql::PartitionSpec;
use skep_layout::{Column, Value, partition, suggest};
use skep_metastore::Table;

use crate::Result;
use crate::error::refuse;

/// The values that a `PARTITION (…)` clause gives, in the order of the table's partition columns.
#[derive(Debug, Clone)]
pub(crate) struct PartitionValues(pub Vec<Option<Value>>);

impl PartitionValues {
    pub fn of(table: &Table, clause: &PartitionSpec) -> Result<Self> {
        let columns = &table.spec.partition_columns;
        let mut values = vec![None; columns.len()];
        for given in clause {
            let position = partition_position(table, &given.column)?;
            let parse = |text| partition::parse_value(&columns[position], text);
            values[position] = given.value.as_deref().map(parse).transpose()?;
        }
        Ok(Self(values))
    }

    pub fn matches(&self, values: &[Value]) -> bool {
        self.0.iter().zip(values).all(|(given, value)| given.as_ref().is_none_or(|v| v == value))
    }

    /// The one partition that the clause names.
    pub fn complete(self, table: &Table) -> Result<Vec<Value>> {
        let required = |(value, column): (Option<Value>, &Column)| match value {
            Some(value) => Ok(value),
            None => refuse!("PARTITION (…) needs a value for `{}` too", column.name),
        };
        self.0.into_iter().zip(&table.spec.partition_columns).map(required).collect()
    }
}

pub(crate) fn partition_position(table: &Table, column: &str) -> Result<usize> {
    let names = table.spec.partition_columns.iter().map(|column| &column.name);
    match table.spec.partition_position(column) {
        Some(position) => Ok(position),
        None if names.len() == 0 => {
            refuse!("{} is not partitioned; leave out PARTITION", table.name)
        }
        None => refuse!(
            "{} has no partition column `{column}`{}",
            table.name,
            suggest::hint(column, names)
        ),
    }
}

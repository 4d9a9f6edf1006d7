//! A catalog's records of Iceberg and Delta tables, whose own logs hold the rest.

use std::time::Duration;

use hive_metastore as thrift;
use skep_hiveql::TableDefinition;
use skep_layout::{Format, TableName, TableSpec, property};

use crate::records::properties;
use crate::{Metastore, Result};

pub(crate) const METADATA_LOCATION: &str = "metadata_location";
const TIMEOUT: Duration = Duration::from_secs(60);

/// Asks the catalog that a table was pulled from, each time that the table is read.
#[derive(Debug)]
pub struct IcebergCatalogs;

impl skep_lakehouse::Catalogs for IcebergCatalogs {
    fn metadata_location(&self, catalog: &str, table: &str) -> skep_lakehouse::Result<String> {
        let ask = || -> Result<_> {
            let (database, name) = table.split_once('.').unwrap_or(("default", table));
            let catalog = Metastore::new(catalog, TIMEOUT)?.catalog;
            let found = catalog
                .table(&TableName::new(database, name))?
                .and_then(|found| properties(&found.parameters).remove(METADATA_LOCATION));
            found.ok_or_else(|| {
                catalog.refusal("to load a table", &format!("it has no Iceberg table {table}"))
            })
        };
        ask().map_err(|cause| skep_lakehouse::Error::Catalog(Box::new(cause)))
    }
}

/// None of the record's properties is kept: they could name another catalog, and a secret to send to it.
pub(crate) fn spec(address: &str, name: &TableName, table: &thrift::Table) -> Option<TableSpec> {
    let mut definition =
        TableDefinition { properties: properties(&table.parameters), ..TableDefinition::default() };
    definition.adopt(&Default::default());
    let mut spec = TableSpec::new(Vec::new(), definition.format.filter(Format::is_lakehouse)?);
    if spec.format == Format::Iceberg && definition.properties.contains_key(METADATA_LOCATION) {
        spec.properties = [
            (property::CATALOG.to_owned(), address.to_owned()),
            (property::CATALOG_TABLE.to_owned(), name.to_string()),
        ]
        .into();
    }
    Some(spec)
}

//! A catalog of Hive tables, whichever protocol it speaks.

use std::time::Duration;

use hive_metastore as thrift;
use pilota::FastStr;
use skep_layout::TableName;

use crate::glue::Glue;
use crate::thrift::Thrift;
use crate::{Error, Result, rest};

/// A Hive Metastore, AWS Glue or an Iceberg REST catalog.
pub struct Metastore {
    pub(crate) catalog: Box<dyn Catalog>,
    pub(crate) uri: String,
}

/// The calls that skep makes, in the Hive Metastore's records. None drops a table or a partition.
pub(crate) trait Catalog {
    fn address(&self) -> &str;
    /// What holds keys. Glue has none, so there they travel in a property.
    fn keys(&self) -> Option<&Thrift>;
    fn databases(&self) -> Result<Vec<String>>;
    fn tables(&self, database: &str) -> Result<Vec<String>>;
    fn create_database(&self, name: &str) -> Result<()>;
    fn table(&self, name: &TableName) -> Result<Option<thrift::Table>>;
    fn create_table(&self, table: thrift::Table) -> Result<()>;
    fn alter_table(&self, name: &TableName, new: thrift::Table) -> Result<()>;
    fn partitions(&self, name: &TableName) -> Result<Vec<thrift::Partition>>;
    /// Passes over those that are there.
    fn add_partitions(&self, name: &TableName, partitions: &[thrift::Partition]) -> Result<()>;
    fn alter_partitions(&self, name: &TableName, partitions: &[thrift::Partition]) -> Result<()>;

    fn refusal(&self, call: &'static str, cause: &dyn std::fmt::Display) -> Error {
        Error::Refused { address: self.address().to_owned(), call, cause: cause.to_string() }
    }
}

impl Metastore {
    /// Nothing is sent before the first call. Each call must end within `timeout`.
    pub fn new(uri: &str, timeout: Duration) -> Result<Self> {
        Ok(Self {
            uri: uri.to_owned(),
            catalog: if uri.starts_with("glue://") {
                Box::new(Glue::new(uri, timeout)?)
            } else if rest::is_address(uri) {
                Box::new(rest::Rest::new(uri, timeout)?)
            } else {
                Box::new(Thrift::new(uri, timeout)?)
            },
        })
    }

    pub fn databases(&self) -> Result<Vec<String>> {
        self.catalog.databases()
    }

    pub fn tables(&self, database: &str) -> Result<Vec<String>> {
        self.catalog.tables(database)
    }
}

pub(crate) fn text(text: &str) -> FastStr {
    FastStr::new(text)
}

//! The Thrift calls that skep makes. Hive 2.3 and 4 have each of them, and none drops a table or a partition.

use std::net::ToSocketAddrs;
use std::time::Duration;

use hive_metastore as thrift;
use pilota::FastStr;
use skep_layout::TableName;
use tokio::runtime::Runtime;
use volo_thrift::codec::default::DefaultMakeCodec;
use volo_thrift::{ClientError, MaybeException};

use crate::client::{Catalog, text};
use crate::{Error, Result};

/// Hive's own default for `hive.metastore.batch.retrieve.max`.
const BATCH: usize = 300;
const USUAL_PORT: u16 = 9083;

/// A metastore with no Kerberos or TLS.
pub(crate) struct Thrift {
    client: thrift::ThriftHiveMetastoreClient,
    runtime: Runtime,
    address: String,
    timeout: Duration,
}

/// Makes a call, and turns the listed variants of its exception into an error.
macro_rules! call {
    ($self:ident.$method:ident($($argument:expr),*), $exception:ident: $($variant:ident)*) => {
        match $self.wait(stringify!($method), $self.client.$method($($argument),*))? {
            MaybeException::Ok(answer) => Ok(answer),
            $(MaybeException::Exception(thrift::$exception::$variant(thrown)) => {
                Err($self.refusal(stringify!($method), &thrown.message.unwrap_or_default()))
            })*
        }
    };
}

impl Thrift {
    pub fn new(uri: &str, timeout: Duration) -> Result<Self> {
        let address = uri.strip_prefix("thrift://").map(|address| address.trim_end_matches('/'));
        let address =
            address.filter(|address| !address.is_empty() && !address.contains([',', '/', '@']));
        let address = match address.ok_or_else(|| Error::BadAddress(uri.to_owned()))? {
            host if !host.contains(':') => format!("{host}:{USUAL_PORT}"),
            whole => whole.to_owned(),
        };
        let unreachable = |cause: std::io::Error| Error::Unreachable {
            address: address.clone(),
            cause: cause.to_string(),
        };
        // Hive's launcher tells the JVM to prefer IPv4, so that is where it listens.
        let socket =
            address.to_socket_addrs().map_err(unreachable)?.min_by_key(|socket| socket.is_ipv6());
        let socket = socket.ok_or_else(|| Error::BadAddress(uri.to_owned()))?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(unreachable)?;
        let client = runtime.block_on(async {
            thrift::ThriftHiveMetastoreClientBuilder::new("hms")
                .address(socket)
                .make_codec(DefaultMakeCodec::buffered())
                .rpc_timeout(None)
                .connect_timeout(None)
                .read_write_timeout(None)
                .build()
        });
        Ok(Self { client, runtime, address, timeout })
    }

    pub(crate) fn primary_key(&self, name: &TableName) -> Result<Vec<thrift::SqlPrimaryKey>> {
        let (db_name, tbl_name) = parts(name);
        let request = thrift::PrimaryKeysRequest { db_name, tbl_name };
        Ok(call!(self.get_primary_keys(request), ThriftHiveMetastoreGetPrimaryKeysException: O1 O2)?.primary_keys)
    }
    pub(crate) fn foreign_keys(&self, child: &TableName) -> Result<Vec<thrift::SqlForeignKey>> {
        let (database, table) = parts(child);
        let (foreign_db_name, foreign_tbl_name) = (Some(database), Some(table));
        self.find_foreign_keys(thrift::ForeignKeysRequest {
            foreign_db_name,
            foreign_tbl_name,
            ..Default::default()
        })
    }
    pub(crate) fn referring_keys(&self, parent: &TableName) -> Result<Vec<thrift::SqlForeignKey>> {
        let (database, table) = parts(parent);
        let (parent_db_name, parent_tbl_name) = (Some(database), Some(table));
        let request =
            thrift::ForeignKeysRequest { parent_db_name, parent_tbl_name, ..Default::default() };
        match self.find_foreign_keys(request.clone()) {
            // Hive 2.3 fails unless the child is named too, so every table is asked.
            Err(Error::Refused { .. }) => {}
            answer => return answer,
        }
        let mut keys = Vec::new();
        for database in self.databases()? {
            for table in self.tables(&database)? {
                keys.extend(self.find_foreign_keys(thrift::ForeignKeysRequest {
                    foreign_db_name: Some(text(&database)),
                    foreign_tbl_name: Some(text(&table)),
                    ..request.clone()
                })?);
            }
        }
        Ok(keys)
    }
    pub(crate) fn add_primary_key(
        &self,
        primary_key_cols: Vec<thrift::SqlPrimaryKey>,
    ) -> Result<()> {
        let request = thrift::AddPrimaryKeyRequest { primary_key_cols };
        call!(self.add_primary_key(request), ThriftHiveMetastoreAddPrimaryKeyException: O1 O2)
    }
    pub(crate) fn add_foreign_key(
        &self,
        foreign_key_cols: Vec<thrift::SqlForeignKey>,
    ) -> Result<()> {
        let request = thrift::AddForeignKeyRequest { foreign_key_cols };
        call!(self.add_foreign_key(request), ThriftHiveMetastoreAddForeignKeyException: O1 O2)
    }
    pub(crate) fn drop_constraint(&self, name: &TableName, constraint: &str) -> Result<()> {
        let (dbname, tablename) = parts(name);
        let request =
            thrift::DropConstraintRequest { dbname, tablename, constraintname: text(constraint) };
        call!(self.drop_constraint(request), ThriftHiveMetastoreDropConstraintException: O1 O3)
    }

    fn wait<T>(
        &self,
        call: &'static str,
        answer: impl Future<Output = Result<T, ClientError>>,
    ) -> Result<T> {
        let address = self.address.clone();
        match self.runtime.block_on(async { tokio::time::timeout(self.timeout, answer).await }) {
            Ok(Ok(answer)) => Ok(answer),
            Err(_) => Err(Error::Stalled { address, seconds: self.timeout.as_secs() }),
            Ok(Err(ClientError::Transport(cause)))
                if cause.kind() == std::io::ErrorKind::ConnectionRefused =>
            {
                Err(Error::Unreachable { address, cause: "the connection was refused".to_owned() })
            }
            Ok(Err(cause @ (ClientError::Transport(_) | ClientError::Protocol(_)))) => {
                let cause = format!("{cause}; skep speaks plain Thrift, with no Kerberos or TLS");
                Err(Error::Unreachable { address, cause })
            }
            Ok(Err(cause)) => Err(self.refusal(call, &cause)),
        }
    }
    fn find_foreign_keys(
        &self,
        request: thrift::ForeignKeysRequest,
    ) -> Result<Vec<thrift::SqlForeignKey>> {
        Ok(call!(self.get_foreign_keys(request), ThriftHiveMetastoreGetForeignKeysException: O1 O2)?.foreign_keys)
    }
}

impl Catalog for Thrift {
    fn address(&self) -> &str {
        &self.address
    }

    fn keys(&self) -> Option<&Thrift> {
        Some(self)
    }

    fn databases(&self) -> Result<Vec<String>> {
        let names =
            call!(self.get_all_databases(), ThriftHiveMetastoreGetAllDatabasesException: O1)?;
        Ok(names.iter().map(FastStr::to_string).collect())
    }

    fn tables(&self, database: &str) -> Result<Vec<String>> {
        let names = call!(self.get_all_tables(text(database)), ThriftHiveMetastoreGetAllTablesException: O1)?;
        Ok(names.iter().map(FastStr::to_string).collect())
    }

    fn create_database(&self, name: &str) -> Result<()> {
        let database = thrift::Database { name: Some(text(name)), ..Default::default() };
        call!(self.create_database(database), ThriftHiveMetastoreCreateDatabaseException: O1 O2 O3)
    }

    /// Hive 4.0.1 removed `get_table`.
    fn table(&self, name: &TableName) -> Result<Option<thrift::Table>> {
        use thrift::ThriftHiveMetastoreGetTableReqException::{O1 as Other, O2 as NoSuchTable};
        let (db_name, tbl_name) = parts(name);
        // Hive 3 fails the call for an insert-only table unless the client claims to know of them.
        const INSERT_ONLY_TABLES: i32 = 2;
        let capabilities =
            Some(thrift::ClientCapabilities { values: vec![INSERT_ONLY_TABLES.into()] });
        let request = thrift::GetTableRequest { db_name, tbl_name, capabilities };
        match self.wait("get_table_req", self.client.get_table_req(request))? {
            MaybeException::Ok(found) => Ok(Some(found.table)),
            MaybeException::Exception(NoSuchTable(_)) => Ok(None),
            MaybeException::Exception(Other(thrown)) => {
                Err(self.refusal("get_table_req", &thrown.message.unwrap_or_default()))
            }
        }
    }

    fn create_table(&self, table: thrift::Table) -> Result<()> {
        call!(self.create_table(table), ThriftHiveMetastoreCreateTableException: O1 O2 O3 O4)
    }

    fn alter_table(&self, name: &TableName, new: thrift::Table) -> Result<()> {
        let (database, table) = parts(name);
        call!(self.alter_table(database, table, new), ThriftHiveMetastoreAlterTableException: O1 O2)
    }

    fn partitions(&self, name: &TableName) -> Result<Vec<thrift::Partition>> {
        let (database, table) = parts(name);
        let names = call!(
            self.get_partition_names(database.clone(), table.clone(), -1),
            ThriftHiveMetastoreGetPartitionNamesException: O2
        )?;
        let mut partitions = Vec::with_capacity(names.len());
        for batch in names.chunks(BATCH) {
            partitions.extend(call!(
                self.get_partitions_by_names(database.clone(), table.clone(), batch.to_vec()),
                ThriftHiveMetastoreGetPartitionsByNamesException: O1 O2
            )?);
        }
        Ok(partitions)
    }

    fn add_partitions(&self, name: &TableName, partitions: &[thrift::Partition]) -> Result<()> {
        for batch in partitions.chunks(BATCH) {
            let (db_name, tbl_name) = parts(name);
            let request = thrift::AddPartitionsRequest {
                db_name,
                tbl_name,
                parts: batch.to_vec(),
                if_not_exists: true,
                need_result: Some(false),
                cat_name: None,
            };
            call!(self.add_partitions_req(request), ThriftHiveMetastoreAddPartitionsReqException: O1 O2 O3)?;
        }
        Ok(())
    }

    fn alter_partitions(&self, name: &TableName, partitions: &[thrift::Partition]) -> Result<()> {
        partitions.chunks(BATCH).try_for_each(|batch| {
            let (database, table) = parts(name);
            call!(self.alter_partitions(database, table, batch.to_vec()), ThriftHiveMetastoreAlterPartitionsException: O1 O2)
        })
    }
}

fn parts(name: &TableName) -> (FastStr, FastStr) {
    (text(&name.database), text(&name.table))
}

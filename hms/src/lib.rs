//! Table specs to a Hive Metastore and back, over Thrift.

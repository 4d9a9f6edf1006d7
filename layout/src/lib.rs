//! Hive's rules, with no I/O: types, table specs, bucket hashes, file names, partitions and sort order.

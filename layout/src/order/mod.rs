//! Hive's sort order.

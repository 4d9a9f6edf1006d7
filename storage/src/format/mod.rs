//! Table files: Parquet, ORC and Hive text.

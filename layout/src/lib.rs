//! Hive's rules, with no I/O: types, table specs, bucket hashes, file names, partitions and sort order.

mod bucketing;
mod constraint;
mod error;
pub mod file_name;
pub mod float;
mod format;
pub mod hash;
mod index;
mod name;
pub mod numeral;
pub mod order;
pub mod partition;
pub mod read_options;
pub mod render;
pub mod simd;
mod spec;
pub mod suggest;
mod table_format;
pub mod time;
pub mod transform;
mod types;
mod value;

pub use bucketing::{BucketHash, Bucketing, Direction, MAX_BUCKETS, SortColumn, gcd};
pub use constraint::{Constraint, ConstraintKind};
pub use error::{Error, Result};
pub use format::{CsvSerde, Format, JsonSerde, TextOptions};
pub use index::{Aggregate, IndexKind, IndexSpec};
pub use name::{DEFAULT_DATABASE, TableName};
pub use read_options::{Calendar, ReadOptions};
pub use spec::{Skew, TableSpec, parse_hours, property};
pub use table_format::TableFormat;
pub use types::{Column, HiveType, TimestampUnit, arrow_schema};
pub use value::Value;

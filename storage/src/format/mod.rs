//! Table files: Parquet, ORC and Hive text, and for reading only, Avro, CSV and JSON.
//!
//! [`FileReader`] and [`FileWriter`] are the way in. Each columnar format supplies its statistics
//! and a decoder per column; pruning, row selection and types are handled once, above them.

mod arrays;
mod audit;
mod avro;
mod codec;
mod columnar;
mod conform;
mod conversion;
mod counting;
pub(crate) mod decoded;
pub(crate) mod dictionary;
pub(crate) mod fault;
mod mapping;
mod marks;
mod options;
mod orc;
mod parquet;
mod prune;
mod read;
mod row_set;
mod scan;
mod selection;
mod snappy;
mod sniff;
pub(crate) mod strings;
#[cfg(test)]
pub(crate) mod tests;
mod text;
mod time;
pub(crate) mod varint;
mod write;

pub(crate) use self::parquet::bit_pack;
pub use conform::in_unit;
pub use fault::caught;
pub use mapping::{MappedField, Mapping};
pub use marks::TimeMarks;
pub use options::WriteOptions;
pub use prune::{ColumnPredicate, Test};
pub use read::FileReader;
pub use row_set::RowSet;
pub use scan::{Batches, LazyBatch, ROW_NUMBER, Scan, ScanCounts};
pub use sniff::sniff;
pub use time::has_nanos;
pub use write::{FileWriter, Written};

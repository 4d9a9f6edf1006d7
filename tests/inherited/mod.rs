//! Tables that others wrote: read as their writers meant, or refused.

mod claims;
mod folders;
mod serdes;
mod time;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;

use crate::support::{Run, Sandbox, binary, copy_tree, fixture, python, repository};

/// A Parquet file from the `parquet` crate, with more keys in its footer.
fn parquet(columns: &[(&str, ArrayRef)], keys: &[(&str, &str)]) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns.iter().cloned()).unwrap();
    let keys = keys.iter().map(|(key, value)| KeyValue::new(key.to_string(), value.to_string()));
    let properties =
        WriterProperties::builder().set_key_value_metadata(Some(keys.collect())).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn integers(values: &[i64]) -> ArrayRef {
    Arc::new(arrow::array::Int64Array::from(values.to_vec()))
}

/// The external table `t` over one of Hive's directories.
fn from_hive(directory: &str, definition: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    copy_tree(&fixture(&format!("hive/inherited/{directory}")), &sandbox.path("x"));
    declare(&sandbox, definition);
    sandbox
}

fn declare(sandbox: &Sandbox, definition: &str) {
    sandbox
        .sql(&format!("DROP TABLE IF EXISTS t; CREATE EXTERNAL TABLE t {definition} LOCATION 'x'"));
}

fn set(sandbox: &Sandbox, key: &str, value: &str) {
    sandbox.sql(&format!("ALTER TABLE t SET TBLPROPERTIES ('{key}'='{value}')"));
}

#[test]
#[ignore = "needs DuckDB, pyarrow, Polars, pandas and fastparquet"]
fn tables_of_four_libraries_are_read_checked_and_repaired_to_the_same_rows() {
    let sandbox = Sandbox::new();
    Run::of(
        sandbox.program(python()).arg(repository("tests/inherited/libraries.py")).arg(binary()),
    )
    .exits(0);
}

//! Writing rows: `skep load`, `INSERT`, `CREATE TABLE AS` and `LOAD DATA`.

mod bounds;
mod creating;
mod feeds;
mod insert;
mod keys;
mod layout;
mod modes;
mod partitions;
mod reporting;
mod shaping;

use std::fs::{self, File};

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;

use crate::support::{Run, Sandbox};

/// Runs `skep load t in.csv FLAGS` on this text. The flags are quoted as in a shell.
fn load(sandbox: &Sandbox, csv: impl AsRef<[u8]>, flags: &str) -> Run {
    sandbox.write("in.csv", csv);
    sandbox.line(&format!("load t in.csv {flags}"))
}

/// A header, and a line for each item.
fn csv(header: &str, lines: impl IntoIterator<Item: ToString>) -> String {
    let lines = lines.into_iter().map(|line| line.to_string() + "\n");
    format!("{header}\n{}", lines.collect::<String>())
}

/// The rows of one of `t`'s Parquet files as CSV lines, read without skep.
fn rows_of(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let file = File::open(sandbox.path("warehouse/t").join(file)).unwrap();
    let text = |field: &Field| match field {
        Field::Str(text) => text.clone(),
        Field::Null => "NULL".to_owned(),
        other => other.to_string(),
    };
    let rows = SerializedFileReader::new(file).unwrap().into_iter().map(Result::unwrap);
    rows.map(|row| {
        row.get_column_iter().map(|(_, field)| text(field)).collect::<Vec<_>>().join(",")
    })
    .collect()
}

fn row_groups(sandbox: &Sandbox, file: &str) -> usize {
    let file = File::open(sandbox.path("warehouse/t").join(file)).unwrap();
    SerializedFileReader::new(file).unwrap().num_row_groups()
}

/// Every row of `t`, after its partition's directory if it has one, sorted.
fn stored(sandbox: &Sandbox) -> Vec<String> {
    let mut rows = Vec::new();
    for file in sandbox.files("warehouse/t") {
        let partition = &file[..file.rfind('/').map_or(0, |slash| slash + 1)];
        rows.extend(rows_of(sandbox, &file).iter().map(|row| format!("{partition}{row}")));
    }
    rows.sort();
    rows
}

/// The name and content of every file of `t`.
fn contents(sandbox: &Sandbox) -> Vec<(String, Vec<u8>)> {
    let read =
        |name: String| (name.clone(), fs::read(sandbox.path("warehouse/t").join(name)).unwrap());
    sandbox.files("warehouse/t").into_iter().map(read).collect()
}

/// A full check reads every row, and must find nothing at all.
#[track_caller]
fn assert_clean(sandbox: &Sandbox) {
    assert_eq!(sandbox.check(&["t", "--full"]).exits(0).rules(), [""; 0]);
}

/// What a write left in staging or spill.
fn leftovers(sandbox: &Sandbox) -> Vec<String> {
    [sandbox.files("warehouse/.skep/staging"), sandbox.files("warehouse/.skep/spill")].concat()
}

//! Counts and keys as findings spell them.

use arrow::array::ArrayRef;
use itertools::Itertools;
use skep_layout::{Column, DEFAULT_DATABASE, TableName, Value, render};

/// `1 row`, `9,120 rows`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

pub(crate) fn grouped(number: u64) -> String {
    let digits = number.to_string();
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",")
}

/// The command that mends a table.
pub(crate) fn repair(table: &TableName, flags: &str) -> String {
    match table.database.as_str() {
        DEFAULT_DATABASE => format!("`skep repair {}{flags}`", table.table),
        _ => format!("`skep repair {table}{flags}`"),
    }
}

/// One row of some columns: `id=7, name="Ann"`.
pub(crate) fn key(columns: &[Column], arrays: &[ArrayRef], row: usize) -> String {
    const LONGEST: usize = 100;
    let term = |(column, array): (&Column, &ArrayRef)| {
        let text = match Value::from_array(array, row, &column.data_type) {
            Ok(Value::Null) => "NULL".to_owned(),
            Ok(Value::String(text)) => format!("{text:?}"),
            Ok(value) => value.to_string(),
            Err(_nested) => render::cell(array, row).unwrap_or_default(),
        };
        match text.char_indices().nth(LONGEST) {
            Some((end, _)) => format!("{}={}…", column.name, &text[..end]),
            None => format!("{}={text}", column.name),
        }
    };
    columns.iter().zip(arrays).map(term).join(", ")
}

/// The verb that agrees with a count.
pub(crate) fn agreeing(count: u64, one: &'static str, several: &'static str) -> &'static str {
    if count == 1 { one } else { several }
}

//! Results as JSON: an array with one object on each line.

use std::collections::HashSet;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Fields, SchemaRef};
use itertools::Itertools;
use skep_engine::Sink;
use skep_layout::render;

use super::printer::Printer;
use crate::Result;

pub struct Json {
    out: Printer,
    has_rows: bool,
}

impl Json {
    pub fn new(out: Printer) -> Self {
        Self { out, has_rows: false }
    }
}

impl Sink for Json {
    fn begin(&mut self, _schema: &SchemaRef) -> Result<()> {
        self.has_rows = false;
        self.out.print("[")
    }

    fn batch(&mut self, batch: &RecordBatch) -> Result<()> {
        let (mut lines, keys) = (String::new(), keys(batch.schema_ref().fields()));
        for row in 0..batch.num_rows() {
            lines += if self.has_rows { ",\n" } else { "\n" };
            lines += &object(&keys, batch.columns(), row);
            self.has_rows = true;
        }
        self.out.print(&lines)
    }

    fn end(&mut self) -> Result<()> {
        self.out.print(if self.has_rows { "\n]\n" } else { "]\n" })
    }
}

/// The names in quotes. A repeated `id` becomes `id_2`, as a reader keeps one value for each key.
fn keys(fields: &Fields) -> Vec<String> {
    let is_given = |name: &str| fields.find(name).is_some();
    let mut taken = HashSet::new();
    let mut key = |name: &str| {
        let (mut key, mut number) = (name.to_owned(), 1);
        while (number > 1 && is_given(&key)) || !taken.insert(key.clone()) {
            number += 1;
            key = format!("{name}_{number}");
        }
        string(&key)
    };
    fields.iter().map(|field| key(field.name())).collect()
}

fn object(keys: &[String], columns: &[ArrayRef], row: usize) -> String {
    let pair = |(key, column): (&String, &ArrayRef)| format!("{key}:{}", value(column, row));
    let mut pairs = keys.iter().zip(columns).map(pair);
    format!("{{{}}}", pairs.join(","))
}

/// Numbers keep every digit. NaN and the infinities, which JSON lacks, are strings.
fn value(array: &dyn Array, row: usize) -> String {
    match array.data_type() {
        _ if array.is_null(row) => "null".to_owned(),
        DataType::Struct(fields) => object(&keys(fields), array.as_struct().columns(), row),
        DataType::List(_) => {
            let items = array.as_list::<i32>().value(row);
            format!("[{}]", (0..items.len()).map(|item| value(&items, item)).join(","))
        }
        DataType::Map(..) => {
            let entries = array.as_map().value(row);
            let pair = |entry| {
                let key = render::cell(entries.column(0), entry).unwrap_or_default();
                string(&key) + ":" + &value(entries.column(1), entry)
            };
            format!("{{{}}}", (0..entries.len()).map(pair).join(","))
        }
        kind => match render::cell(array, row) {
            None => "null".to_owned(),
            Some(text) if *kind == DataType::Boolean => text,
            Some(text) if kind.is_numeric() && text.ends_with(|c: char| c.is_ascii_digit()) => text,
            Some(text) => string(&text),
        },
    }
}

fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

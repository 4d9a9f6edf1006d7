//! Results as JSON: an array with one object on each line.

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Fields, SchemaRef};
use itertools::Itertools;
use skep_engine::Sink;
use skep_layout::render;

use crate::Result;
use crate::terminal::print;

#[derive(Default)]
pub struct Json {
    has_rows: bool,
}

impl Sink for Json {
    fn begin(&mut self, _schema: &SchemaRef) -> Result<()> {
        self.has_rows = false;
        print("[")
    }

    fn batch(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut lines = String::new();
        for row in 0..batch.num_rows() {
            lines += if self.has_rows { ",\n" } else { "\n" };
            lines += &object(batch.schema_ref().fields(), batch.columns(), row);
            self.has_rows = true;
        }
        print(&lines)
    }

    fn end(&mut self) -> Result<()> {
        print(if self.has_rows { "\n]\n" } else { "]\n" })
    }
}

fn object(fields: &Fields, columns: &[ArrayRef], row: usize) -> String {
    let names = fields.iter().map(|field| string(field.name()));
    let mut pairs = names.zip(columns).map(|(name, column)| name + ":" + &value(column, row));
    format!("{{{}}}", pairs.join(","))
}

/// Numbers keep every digit. NaN and the infinities, which JSON lacks, are strings.
fn value(array: &dyn Array, row: usize) -> String {
    match array.data_type() {
        _ if array.is_null(row) => "null".to_owned(),
        DataType::Struct(fields) => object(fields, array.as_struct().columns(), row),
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

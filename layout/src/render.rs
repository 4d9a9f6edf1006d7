//! Values of any type as Hive prints them in results.

use std::fmt::Write;

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;
use arrow::util::display::array_value_to_string;

use crate::Value;

/// The text of one value, or `None` for NULL. Arrays, maps and structs look like JSON.
pub fn cell(array: &dyn Array, row: usize) -> Option<String> {
    cell_with(array, row, |bytes| Value::Binary(bytes.to_vec()).to_string())
}

/// How bytes are spelled, at any depth.
type Spell = fn(&[u8]) -> String;

/// [`cell`] with another spelling of bytes than hex.
pub fn cell_with(array: &dyn Array, row: usize, spell: Spell) -> Option<String> {
    match Value::from_arrow(array, row) {
        Some(Value::Null) => None,
        Some(Value::String(text)) => Some(text),
        Some(Value::Binary(bytes)) => Some(spell(&bytes)),
        Some(value) => Some(value.to_string()),
        None if array.data_type().is_nested() => {
            let mut text = String::new();
            write_nested(&mut text, array, row, spell);
            Some(text)
        }
        None => array_value_to_string(array, row).ok(),
    }
}

fn write_nested(out: &mut String, array: &dyn Array, row: usize, spell: Spell) {
    match Value::from_arrow(array, row) {
        Some(Value::Null) => out.push_str("null"),
        Some(Value::String(text)) => write_quoted(out, &text),
        Some(Value::Binary(bytes)) => write_quoted(out, &spell(&bytes)),
        Some(value @ (Value::Date(_) | Value::Timestamp(_))) => {
            write_quoted(out, &value.to_string());
        }
        Some(value) => out.push_str(&value.to_string()),
        None => write_container(out, array, row, spell),
    }
}

fn write_container(out: &mut String, array: &dyn Array, row: usize, spell: Spell) {
    let items = match array.data_type() {
        DataType::List(_) => array.as_list::<i32>().value(row),
        DataType::LargeList(_) => array.as_list::<i64>().value(row),
        DataType::FixedSizeList(..) => array.as_fixed_size_list().value(row),
        DataType::Map(..) => {
            let entries = array.as_map().value(row);
            return write_each(out, ['{', '}'], entries.len(), |out, entry| {
                write_nested(out, entries.column(0), entry, spell);
                out.push(':');
                write_nested(out, entries.column(1), entry, spell);
            });
        }
        DataType::Struct(fields) => {
            return write_each(out, ['{', '}'], fields.len(), |out, field| {
                write_quoted(out, fields[field].name());
                out.push(':');
                write_nested(out, array.as_struct().column(field), row, spell);
            });
        }
        _ => return write_quoted(out, &array_value_to_string(array, row).unwrap_or_default()),
    };
    write_each(out, ['[', ']'], items.len(), |out, item| write_nested(out, &items, item, spell));
}

fn write_each(
    out: &mut String,
    [open, close]: [char; 2],
    count: usize,
    write: impl Fn(&mut String, usize),
) {
    out.push(open);
    for position in 0..count {
        if position > 0 {
            out.push(',');
        }
        write(out, position);
    }
    out.push(close);
}

fn write_quoted(out: &mut String, text: &str) {
    let _infallible = write!(out, "{}", serde_json::Value::from(text));
}

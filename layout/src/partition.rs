//! Partition directory names, as Hive's `FileUtils.makePartName` spells them.

use itertools::Itertools;

use crate::numeral::Numeral;
use crate::time::{self, Spellings};
use crate::{Column, Error, HiveType, Result, Value};

/// The directory of NULL and of the empty string.
pub const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

const ESCAPED: &str = "\"#%'*/:=?[\\]^{";

pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_ascii_control() || ESCAPED.contains(character) {
            escaped.push_str(&format!("%{:02X}", u32::from(character)));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Hive escapes only ASCII, and other writers the bytes of UTF-8. Escapes that are not UTF-8 are
/// each one character, as Hive reads them, and a malformed one stays as it is.
pub fn unescape(name: &str) -> String {
    let mut bytes = Vec::with_capacity(name.len());
    let mut rest = name;
    while let Some((before, after)) = rest.split_once('%') {
        bytes.extend_from_slice(before.as_bytes());
        let digits = after.get(..2).filter(|pair| pair.bytes().all(|b| b.is_ascii_hexdigit()));
        let code = digits.and_then(|pair| u8::from_str_radix(pair, 16).ok());
        bytes.push(code.unwrap_or(b'%'));
        rest = if code.is_some() { &after[2..] } else { after };
    }
    bytes.extend_from_slice(rest.as_bytes());
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().copied().map(char::from));
    }
    text
}

/// The value that a partition of `value` reads back as.
pub fn stored_value(value: Value) -> Value {
    match value {
        Value::String(text) if text.is_empty() || text == DEFAULT_PARTITION => Value::Null,
        value => value,
    }
}

/// Reads the unescaped text of a partition value, as given in a directory name or `PARTITION (…)`.
pub fn parse_value(column: &Column, text: &str) -> Result<Value> {
    if text.is_empty() || text == DEFAULT_PARTITION {
        return Ok(Value::Null);
    }
    Value::parse(&column.data_type, text).map(stored_value)
}

/// Reads the unescaped value in a directory's name, as any of Hive, Spark, DuckDB, Arrow, pandas and
/// Polars spells it. Those after Spark give the empty string a directory of its own.
pub fn parse_directory_value(column: &Column, text: &str) -> Result<Value> {
    let respelled = || match column.data_type {
        _ if column.data_type.is_text() => None,
        _ if ["null", "nan", "<na>", "nat"].contains(&text.to_lowercase().as_str()) => {
            Some(Value::Null)
        }
        HiveType::Timestamp => Some(time::parse(text, Spellings::Cast).ok()?.moment.value()),
        HiveType::Decimal { precision, scale } => {
            let found = Numeral::parse(text)?.unscaled(scale.into())?;
            (found.is_exact && found.fits(precision))
                .then_some(Value::Decimal { unscaled: found.value, scale })
        }
        // pandas holds integers as floats once one is missing.
        _ if column.data_type.is_integer() => {
            Value::parse(&column.data_type, text.strip_suffix(".0")?).ok()
        }
        _ => None,
    };
    match text {
        "" if column.data_type.is_text() => Ok(Value::String(String::new())),
        _ => parse_value(column, text).or_else(|error| respelled().ok_or(error)),
    }
}

/// The unescaped text of a partition value.
fn value_text(column: &Column, value: &Value) -> String {
    match (value, &column.data_type) {
        (Value::Null, _) => DEFAULT_PARTITION.to_owned(),
        (Value::String(text), _) if text.is_empty() => DEFAULT_PARTITION.to_owned(),
        (Value::String(text), HiveType::Char(length)) => format!("{text:<0$}", *length as usize),
        (Value::Decimal { scale: 1.., .. }, _) => {
            value.to_string().trim_end_matches('0').trim_end_matches('.').to_owned()
        }
        _ => value.to_string(),
    }
}

/// One level of a partition's path: `dt=2024-01-01`.
pub fn directory_name(column: &Column, value: &Value) -> String {
    format!("{}={}", escape(&column.name), escape(&value_text(column, value)))
}

/// The path of a partition below its table: `dt=2024-01-01/hour=1`.
pub fn partition_name(columns: &[Column], values: &[Value]) -> String {
    columns.iter().zip(values).map(|(column, value)| directory_name(column, value)).join("/")
}

/// The lower-case column and the unescaped value text of one level, if it has that shape.
pub fn split_directory_name(name: &str) -> Option<(String, String)> {
    let (column, value) = name.split_once('=').filter(|(column, _)| !column.is_empty())?;
    Some((unescape(column).to_lowercase(), unescape(value)))
}

pub fn parse_directory_name(column: &Column, name: &str) -> Result<Value> {
    let bad = |cause| Error::BadPartition { name: name.to_owned(), cause };
    match split_directory_name(name) {
        Some((named, text)) if named == column.name => {
            parse_directory_value(column, &text).map_err(|error| bad(error.to_string()))
        }
        _ => Err(bad(format!("directories at this level are named {}=VALUE", column.name))),
    }
}

pub fn parse_partition_name(columns: &[Column], name: &str) -> Result<Vec<Value>> {
    let levels = name.split('/').filter(|level| !level.is_empty()).collect_vec();
    if levels.len() != columns.len() {
        let shape = columns.iter().map(|column| format!("{}=VALUE", column.name)).join("/");
        let cause = format!("its partitions are named {shape}");
        return Err(Error::BadPartition { name: name.to_owned(), cause });
    }
    columns.iter().zip(levels).map(|(column, level)| parse_directory_name(column, level)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_those_that_hive_makes_and_read_back() {
        let vectors = include_str!("../../tests/fixtures/vectors/partition-names.jsonl");
        for line in vectors.lines() {
            let vector: serde_json::Value = serde_json::from_str(line).unwrap();
            let column = Column::new(vector["column"].as_str().unwrap(), HiveType::String);
            let value = vector["value"].as_str().map_or(Value::Null, |v| Value::String(v.into()));
            let name = vector["dir"].as_str().unwrap();
            assert_eq!(directory_name(&column, &value), name);
            assert_eq!(parse_directory_name(&column, name).unwrap(), stored_value(value));
        }
        assert_eq!(vectors.lines().count(), 95);
    }

    #[test]
    fn typed_values_are_spelled_as_hive_spells_them() {
        let cases = [
            (HiveType::Decimal { precision: 5, scale: 2 }, "1.50", "p=1.5"),
            (HiveType::Decimal { precision: 5, scale: 2 }, "100", "p=100"),
            (HiveType::Double, "1", "p=1.0"),
            (HiveType::Char(3), "a", "p=a  "),
            (HiveType::Timestamp, "2024-01-01 12:00:00", "p=2024-01-01 12%3A00%3A00"),
        ];
        for (data_type, text, name) in cases {
            let column = Column::new("p", data_type);
            assert_eq!(directory_name(&column, &parse_value(&column, text).unwrap()), name);
        }
    }

    #[test]
    fn a_malformed_escape_stays() {
        assert_eq!(unescape("50%-%2f%+1%é%4"), "50%-/%+1%é%4");
    }

    #[test]
    fn other_writers_spellings_are_read() {
        let decimal = HiveType::Decimal { precision: 9, scale: 8 };
        let cases = [
            (HiveType::String, "p=S%C3%A3o%20P%2F+", "São P/+"),
            (HiveType::String, "p=caf%E9", "café"),
            (HiveType::String, "p=", ""),
            (HiveType::Int, "p=NULL", "NULL"),
            (HiveType::Int, "p=7.0", "7"),
            (decimal, "p=1E-8", "0.00000001"),
            (HiveType::Timestamp, "p=2024-01-02%2003%3A04%3A05%2B01", "2024-01-02 02:04:05"),
            (
                HiveType::Timestamp,
                "p=2024-01-02%2003%3A04%3A05.000600Z",
                "2024-01-02 03:04:05.0006",
            ),
        ];
        for (data_type, name, value) in cases {
            assert_eq!(
                parse_directory_name(&Column::new("p", data_type), name).unwrap().to_string(),
                value
            );
        }
    }
}

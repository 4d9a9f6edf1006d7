use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::refuse;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Parquet,
    Orc,
    Text(TextOptions),
    /// A format or SerDe that skep knows by name only, such as `RCFILE`.
    Unsupported(String),
}

impl fmt::Display for Format {
    /// The word after `STORED AS`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Parquet => "PARQUET",
            Self::Orc => "ORC",
            Self::Text(_) => "TEXTFILE",
            Self::Unsupported(name) => name,
        })
    }
}

/// The settings of Hive's `LazySimpleSerDe`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TextOptions {
    pub field_delimiter: u8,
    pub collection_delimiter: u8,
    pub map_key_delimiter: u8,
    pub escape: Option<u8>,
    pub null_text: String,
    pub skip_header_lines: u64,
    pub skip_footer_lines: u64,
}

impl Default for TextOptions {
    fn default() -> Self {
        Self {
            field_delimiter: 1,
            collection_delimiter: 2,
            map_key_delimiter: 3,
            escape: None,
            null_text: "\\N".to_owned(),
            skip_header_lines: 0,
            skip_footer_lines: 0,
        }
    }
}

impl TextOptions {
    /// Applies a SerDe or table property by Hive's name for it; false if it is no text setting.
    pub fn set(&mut self, key: &str, value: &str) -> Result<bool> {
        match key {
            "field.delim" => self.field_delimiter = delimiter(key, value)?,
            // Hive 2 misspells the name.
            "collection.delim" | "colelction.delim" => {
                self.collection_delimiter = delimiter(key, value)?;
            }
            "mapkey.delim" => self.map_key_delimiter = delimiter(key, value)?,
            "escape.delim" => self.escape = Some(delimiter(key, value)?),
            "serialization.null.format" => self.null_text = value.to_owned(),
            "skip.header.line.count" => self.skip_header_lines = line_count(key, value)?,
            "skip.footer.line.count" => self.skip_footer_lines = line_count(key, value)?,
            "line.delim" if delimiter(key, value)? == b'\n' => {}
            "line.delim" => refuse!("lines of a text table end with '\\n', not {value:?}"),
            "serialization.encoding" if !value.replace('-', "").eq_ignore_ascii_case("utf8") => {
                refuse!(
                    "skep reads Hive's text as UTF-8, not {value}; convert the files, or bring them in with `skep load`"
                )
            }
            "serialization.last.column.takes.rest" if value.eq_ignore_ascii_case("true") => {
                refuse!("skep does not implement {key}; declare every column")
            }
            "timestamp.formats" => {
                refuse!(
                    "skep does not implement {key}; declare the column as STRING, and convert it with unix_timestamp"
                )
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// Hive takes a number as the byte's value, and anything else as the character itself.
fn delimiter(key: &str, value: &str) -> Result<u8> {
    match (value.parse::<i8>(), value.as_bytes()) {
        (Ok(byte), _) => Ok(byte as u8),
        (_, [byte]) => Ok(*byte),
        _ => refuse!(
            "{key} is {value:?}, but must be one ASCII character, or a byte's number from -128 to 127"
        ),
    }
}

fn line_count(key: &str, value: &str) -> Result<u64> {
    match value.trim().parse() {
        Ok(count) => Ok(count),
        Err(_) => refuse!("{key} is {value:?}, but must be a number of lines"),
    }
}

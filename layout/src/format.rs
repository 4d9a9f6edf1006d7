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
    /// skep reads this and the next two, and does not write them.
    Csv(CsvSerde),
    Json(JsonSerde),
    Avro,
    /// A log lists the files of this and the next, and names the format of each.
    Iceberg,
    Delta,
    /// A format or SerDe that skep knows by name only, such as `RCFILE`.
    Unsupported(String),
}

/// Who cuts the lines of a CSV table into fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CsvSerde {
    OpenCsv,
    Spark,
}

/// Who reads the objects of a JSON table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum JsonSerde {
    Hive,
    HCatalog,
    OpenX,
    Spark,
}

impl Format {
    /// Whether its files have footers, and can be read from any row.
    pub fn is_columnar(&self) -> bool {
        matches!(self, Self::Parquet | Self::Orc) || self.is_lakehouse()
    }

    /// Whether the table's own log gives its columns, its layout and its files.
    pub fn is_lakehouse(&self) -> bool {
        matches!(self, Self::Iceberg | Self::Delta)
    }

    /// Whether it is one of Spark's own, which only `USING` can declare.
    pub fn is_sparks(&self) -> bool {
        matches!(self, Self::Csv(CsvSerde::Spark) | Self::Json(JsonSerde::Spark))
    }
}

impl fmt::Display for Format {
    /// The word after `STORED AS` or `USING`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Parquet => "PARQUET",
            Self::Orc => "ORC",
            Self::Text(_) => "TEXTFILE",
            Self::Csv(_) => "CSV",
            Self::Json(_) => "JSON",
            Self::Avro => "AVRO",
            Self::Iceberg => "ICEBERG",
            Self::Delta => "DELTA",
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

pub(crate) fn line_count(key: &str, value: &str) -> Result<u64> {
    match value.trim().parse() {
        Ok(count) => Ok(count),
        Err(_) => refuse!("{key} is {value:?}, but must be a number of lines"),
    }
}

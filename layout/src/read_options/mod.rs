//! How a table's properties say that its files are to be read.

mod properties;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::properties::*;
use crate::error::refuse;
use crate::time::{DatePattern, Zone};
use crate::{Format, Result, TableSpec};

/// The properties among [`PROPERTIES`] that a table sets and skep honours, by their usual names.
/// Most tables have none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadOptions(BTreeMap<String, String>);

/// The calendar of files that do not state theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calendar {
    Gregorian,
    /// Until October 1582.
    Julian,
}

/// A character set in which ASCII keeps its bytes, other than UTF-8.
#[derive(Clone, Copy, Debug)]
pub enum Charset {
    /// Java's ISO-8859-1. The web's standard, which names the others, takes it for windows-1252.
    Latin1,
    Other(&'static encoding_rs::Encoding),
}

impl ReadOptions {
    /// Fails, naming it, on a property that skep cannot follow.
    pub fn of(spec: &TableSpec) -> Result<Self> {
        let mut options = Self::default();
        for (key, value) in spec.properties.iter().filter(|_| !spec.format.is_lakehouse()) {
            let Some(property) = Property::find(key, &spec.format) else { continue };
            let is = |choice: &&str| choice.eq_ignore_ascii_case(value);
            let name = if property.names == [MAPPING] {
                key.to_lowercase()
            } else {
                property.names[0].into()
            };
            match property.treatment {
                Treatment::Flag if is(&"true") => _ = options.0.insert(name, "true".into()),
                Treatment::Flag if is(&"false") => {}
                Treatment::Flag => refuse!("'{key}' is {value:?}, but must be 'true' or 'false'"),
                Treatment::Value => _ = options.0.insert(name, value.clone()),
                Treatment::Only(choices) if choices.iter().any(is) => {}
                Treatment::Only(_) => {
                    refuse!(
                        "'{key}' is {value:?}, which changes the rows in a way that skep does not implement"
                    )
                }
            }
        }
        options.validate(spec).map(|()| options)
    }

    fn validate(&self, spec: &TableSpec) -> Result<()> {
        self.calendar()?;
        self.line_counts()?;
        self.patterns(SPARK_DATE_FORMAT)?;
        self.timestamp_patterns()?;
        for key in [SEPARATOR, QUOTE, ESCAPE, SPARK_SEPARATOR, SPARK_QUOTE, SPARK_ESCAPE] {
            self.character(key, 0)?;
        }
        if let (Some(_), Format::Text(text)) = (self.charset()?, spec.effective_format()?)
            && ![text.field_delimiter, text.collection_delimiter, text.map_key_delimiter].is_ascii()
        {
            refuse!("with '{ENCODING}', the delimiters must be ASCII");
        }
        let key =
            spec.bucketing.iter().flat_map(|bucketing| spec.columns_named(&bucketing.columns));
        if self.zone()?.is_some_and(|zone| zone != Zone::UTC)
            && key.flatten().any(|column| column.data_type.has_timestamps())
        {
            refuse!(
                "'{ZONE}' would move the TIMESTAMP bucket key, which its engine hashed in UTC; set it to 'UTC'"
            );
        }
        Ok(())
    }

    pub fn is_default(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn is_on(&self, flag: &str) -> bool {
        self.0.contains_key(flag)
    }

    pub fn matches_by_position(&self) -> bool {
        self.is_on(BY_POSITION) || self.is_on(ORC_BY_POSITION)
    }

    pub fn zone(&self) -> Result<Option<Zone>> {
        match self.get(ZONE).map(str::parse).transpose() {
            Ok(zone) => Ok(zone),
            Err(cause) => refuse!("in '{ZONE}', {cause}"),
        }
    }

    pub fn calendar(&self) -> Result<Option<Calendar>> {
        match self.get(CALENDAR).map(str::to_lowercase).as_deref() {
            None => Ok(self.is_on(ORC_PROLEPTIC).then_some(Calendar::Gregorian)),
            Some("gregorian") => Ok(Some(Calendar::Gregorian)),
            Some("julian") => Ok(Some(Calendar::Julian)),
            Some(other) => {
                refuse!("'{CALENDAR}' is {other:?}, but must be 'gregorian' or 'julian'")
            }
        }
    }

    /// `None` for UTF-8.
    pub fn charset(&self) -> Result<Option<Charset>> {
        let Some(name) = self.get(ENCODING).or(self.get(SPARK_ENCODING)) else { return Ok(None) };
        let known = encoding_rs::Encoding::for_label(name.as_bytes());
        match (name.to_lowercase().replace(['-', '_'], "").as_str(), known) {
            ("utf8" | "ascii" | "usascii", _) => Ok(None),
            ("iso88591" | "88591" | "latin1" | "l1", _) => Ok(Some(Charset::Latin1)),
            (_, Some(known)) if known.is_ascii_compatible() => Ok(Some(Charset::Other(known))),
            _ => refuse!(
                "'{ENCODING}' is {name:?}, which skep does not read in a table; bring the files in with `skep load --encoding`"
            ),
        }
    }

    /// The lines to skip at the start and at the end of each CSV or JSON file.
    pub fn line_counts(&self) -> Result<[u64; 2]> {
        let count =
            |key| self.get(key).map_or(Ok(0), |count| crate::format::line_count(key, count));
        Ok([count(HEADER_LINES)?, count(FOOTER_LINES)?])
    }

    /// A setting of a CSV table. Spark takes an empty one for the NUL character.
    pub fn character(&self, key: &str, default: u8) -> Result<u8> {
        match self.get(key).map(str::as_bytes) {
            None => Ok(default),
            Some([]) => Ok(0),
            Some(b"\\t") if key == SPARK_SEPARATOR => Ok(b'\t'),
            Some(&[byte]) => Ok(byte),
            Some(_) => refuse!("'{key}' must be one ASCII character"),
        }
    }

    pub fn timestamp_patterns(&self) -> Result<Vec<DatePattern>> {
        self.patterns(if self.is_on(TIMESTAMP_FORMATS) {
            TIMESTAMP_FORMATS
        } else {
            SPARK_TIMESTAMP_FORMAT
        })
    }

    /// Whether a timestamp may be a count of milliseconds.
    pub fn has_millis(&self) -> bool {
        self.listed(TIMESTAMP_FORMATS).iter().any(|pattern| pattern.eq_ignore_ascii_case("millis"))
    }

    pub fn patterns(&self, key: &str) -> Result<Vec<DatePattern>> {
        let mut patterns = Vec::new();
        for text in self.listed(key).iter().filter(|text| !text.eq_ignore_ascii_case("millis")) {
            match DatePattern::new(text) {
                Ok(_) if text.contains('[') => {
                    refuse!("in '{key}', skep does not read optional parts in brackets")
                }
                Ok(pattern) => patterns.push(pattern),
                Err(cause) => refuse!("in '{key}', {cause}"),
            }
        }
        Ok(patterns)
    }

    /// Hive parts its patterns with commas, and escapes those within one.
    fn listed(&self, key: &str) -> Vec<String> {
        match self.get(key) {
            Some(list) if key == TIMESTAMP_FORMATS => {
                list.replace("\\,", "\0").split(',').map(|item| item.replace('\0', ",")).collect()
            }
            one => one.into_iter().map(str::to_owned).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Column, HiveType, TextOptions};

    fn options(format: Format, key: &str, value: &str) -> Result<ReadOptions> {
        let mut spec = TableSpec::new(vec![Column::new("a", HiveType::Int)], format);
        spec.properties.insert(key.into(), value.into());
        ReadOptions::of(&spec)
    }

    #[test]
    fn a_property_counts_only_where_and_when_it_changes_the_rows() {
        assert!(options(Format::Parquet, BY_POSITION, "TRUE").unwrap().is_on(BY_POSITION));
        assert!(options(Format::Parquet, BY_POSITION, "false").unwrap().is_default());
        assert!(options(Format::Orc, BY_POSITION, "true").unwrap().is_default());
        assert!(options(Format::Orc, "transactional", "false").unwrap().is_default());
    }

    #[test]
    fn what_cannot_be_followed_is_refused_by_name() {
        let text = Format::Text(TextOptions::default());
        let cases = [
            (Format::Orc, "transactional", "true"),
            (Format::Parquet, "table_type", "ICEBERG"),
            (Format::Parquet, ZONE, "Mars/Olympus"),
            (text.clone(), ENCODING, "UTF-16"),
            (text, "textinputformat.record.delimiter", "|"),
        ];
        for (format, key, value) in cases {
            assert!(options(format, key, value).unwrap_err().to_string().contains(key));
        }
    }

    #[test]
    fn the_manual_names_every_property() {
        let page = include_str!("../../../docs/inherited.md");
        for name in PROPERTIES.iter().flat_map(|property| property.names) {
            let name = name.trim_start_matches("option.");
            assert!(
                page.contains(&format!("`{name}`")) || page.contains(&format!("'{name}'")),
                "{name}"
            );
        }
    }
}

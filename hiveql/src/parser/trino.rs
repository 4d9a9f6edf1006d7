//! Trino's `WITH (name = value, …)`, as the table that its Hive connector makes of it.

use skep_layout::property::BUCKETING_VERSION;
use skep_layout::{CsvSerde, Direction, Format, JsonSerde, SortColumn, TextOptions};

use crate::cursor::Cursor;
use crate::definition::TABLE_TYPE;
use crate::error::{Fault, Result};
use crate::storage::provided_format;
use crate::{BucketClause, TableDefinition};

/// Trino's properties that are Hive's under another name, from its `HiveMetadata`.
const RENAMED: [(&str, &str); 14] = [
    ("bucketing_version", BUCKETING_VERSION),
    ("textfile_field_separator", "field.delim"),
    ("textfile_field_separator_escape", "escape.delim"),
    ("null_format", "serialization.null.format"),
    ("skip_header_line_count", "skip.header.line.count"),
    ("skip_footer_line_count", "skip.footer.line.count"),
    ("csv_separator", "separatorChar"),
    ("csv_quote", "quoteChar"),
    ("csv_escape", "escapeChar"),
    ("avro_schema_url", "avro.schema.url"),
    ("avro_schema_literal", "avro.schema.literal"),
    ("transactional", "transactional"),
    ("auto_purge", "auto.purge"),
    ("parquet_compression", "parquet.compression"),
];

/// The starts of the names of those that change no row.
const HARMLESS: [&str; 4] =
    ["orc_bloom_filter_", "parquet_bloom_filter_", "partition_projection_", "orc_compression"];

impl Cursor<'_, '_> {
    /// What follows `WITH`. Gives the location, and whether it is called external.
    pub(super) fn trino_properties(
        &mut self,
        definition: &mut TableDefinition,
    ) -> Result<Option<(String, bool)>> {
        let (start, mut location) = (self.offset(), None);
        let mut buckets = BucketClause { columns: Vec::new(), sort: Vec::new(), count: 0 };
        definition.format = Some(Format::Orc);
        self.list(|cursor| {
            let (at, key) = (cursor.clone(), cursor.name("a property name")?);
            cursor.expect("=")?;
            let names = |cursor: &mut Self| {
                Ok(cursor.trino_array()?.iter().map(|name| name.to_lowercase()).collect::<Vec<_>>())
            };
            match key.as_str() {
                "format" => definition.format = Some(format(&cursor.trino_value()?)),
                "external_location" | "location" => {
                    location = Some((cursor.trino_value()?, key != "location"))
                }
                "partitioned_by" => definition.partition_names = names(cursor)?,
                "partitioning" | "format_version" => {
                    cursor.take_until(&[","]);
                    definition.properties.insert(TABLE_TYPE.to_owned(), "ICEBERG".to_owned());
                }
                "bucketed_by" => buckets.columns = names(cursor)?,
                "bucket_count" => buckets.count = cursor.number("a bucket count")?,
                "sorted_by" => {
                    buckets.sort = names(cursor)?.iter().map(|key| sort_column(key)).collect()
                }
                _ if HARMLESS.iter().any(|start| key.starts_with(start)) => {
                    _ = cursor.take_until(&[","])
                }
                _ => {
                    let (_, name) = RENAMED
                        .iter()
                        .find(|(known, _)| *known == key)
                        .ok_or_else(|| at.unsupported(&format!("Trino's property `{key}`")))?;
                    definition.properties.insert((*name).to_owned(), cursor.trino_value()?);
                }
            }
            Ok(())
        })?;
        match (buckets.columns.is_empty(), buckets.count) {
            (true, 0)
                if buckets.sort.is_empty() || definition.properties.contains_key(TABLE_TYPE) => {}
            (false, 1..) => {
                definition.properties.entry(BUCKETING_VERSION.to_owned()).or_insert("1".to_owned());
                definition.buckets = Some(buckets);
            }
            _ => return Err(Fault::new(start, "buckets need both bucketed_by and bucket_count")),
        }
        Ok(location)
    }

    fn trino_array(&mut self) -> Result<Vec<String>> {
        self.expect("ARRAY [")?;
        let items = if self.at("]") { Vec::new() } else { self.separated(Self::trino_value)? };
        self.expect("]").map(|()| items)
    }

    /// In `U&'…'`, `\XXXX` and `\+XXXXXX` are code points.
    fn trino_value(&mut self) -> Result<String> {
        if !self.eat("U &") {
            return self.value();
        }
        let (at, escaped) = (self.offset(), self.text("a value")?);
        let (mut text, mut rest) = (String::new(), escaped.as_str());
        while let Some((plain, escape)) = rest.split_once('\\') {
            let length = match escape.as_bytes().first() {
                Some(b'\\') => 1,
                Some(b'+') => 7,
                _ => 4,
            };
            let code = escape.get(..length).and_then(|digits| {
                if length == 1 {
                    Some('\\')
                } else {
                    char::from_u32(u32::from_str_radix(digits, 16).ok()?)
                }
            });
            text.push_str(plain);
            text.push(code.ok_or_else(|| {
                Fault::new(at, "expected four hexadecimal digits after each backslash")
            })?);
            rest = &escape[length..];
        }
        Ok(text + rest)
    }
}

fn format(name: &str) -> Format {
    match name.to_uppercase().as_str() {
        "TEXTFILE" => Format::Text(TextOptions::default()),
        "CSV" => Format::Csv(CsvSerde::OpenCsv),
        "JSON" => Format::Json(JsonSerde::HCatalog),
        "OPENX_JSON" => Format::Json(JsonSerde::OpenX),
        "RCBINARY" | "RCTEXT" => provided_format("RCFILE"),
        other => provided_format(other),
    }
}

fn sort_column(key: &str) -> SortColumn {
    match key.strip_suffix(" desc") {
        Some(name) => SortColumn { name: name.trim().to_owned(), direction: Direction::Descending },
        None => SortColumn::ascending(key.trim_end_matches(" asc").trim()),
    }
}

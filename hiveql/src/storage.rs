//! The Java classes and SerDe properties by which Hive names a file format.

use skep_layout::read_options::{self, Property};
use skep_layout::{CsvSerde, Format, JsonSerde, Result, TextOptions};

use crate::Properties;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Classes {
    pub serde: &'static str,
    pub input: &'static str,
    pub output: &'static str,
}

const PARQUET: Classes = Classes {
    serde: "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe",
    input: "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat",
    output: "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat",
};
const ORC: Classes = Classes {
    serde: "org.apache.hadoop.hive.ql.io.orc.OrcSerde",
    input: "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat",
    output: "org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat",
};
const TEXT: Classes = Classes {
    serde: "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
    input: "org.apache.hadoop.mapred.TextInputFormat",
    output: "org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat",
};

const AVRO: Classes = Classes {
    serde: "org.apache.hadoop.hive.serde2.avro.AvroSerDe",
    input: "org.apache.hadoop.hive.ql.io.avro.AvroContainerInputFormat",
    output: "org.apache.hadoop.hive.ql.io.avro.AvroContainerOutputFormat",
};

/// The SerDes that read lines of text in other ways.
const OF_LINES: [(&str, Format); 4] = [
    ("org.apache.hadoop.hive.serde2.OpenCSVSerde", Format::Csv(CsvSerde::OpenCsv)),
    ("org.apache.hadoop.hive.serde2.JsonSerDe", Format::Json(JsonSerde::Hive)),
    ("org.apache.hive.hcatalog.data.JsonSerDe", Format::Json(JsonSerde::HCatalog)),
    ("org.openx.data.jsonserde.JsonSerDe", Format::Json(JsonSerde::OpenX)),
];

/// The words after `STORED AS` that skep knows by name only, by a part of their input class.
const UNSUPPORTED: [(&str, &str); 2] = [("RCFile", "RCFILE"), ("SequenceFile", "SEQUENCEFILE")];

/// Whether an unsupported format's name may follow `STORED AS`. Any other is a class.
pub(crate) fn is_format_word(name: &str) -> bool {
    UNSUPPORTED.iter().any(|(_, word)| *word == name)
}

pub fn classes(format: &Format) -> Option<Classes> {
    match format {
        Format::Parquet => Some(PARQUET),
        Format::Orc => Some(ORC),
        Format::Text(_) => Some(TEXT),
        Format::Avro => Some(AVRO),
        _ => OF_LINES
            .iter()
            .find(|(_, known)| known == format)
            .map(|(serde, _)| Classes { serde, ..TEXT }),
    }
}

/// The format that a SerDe and an input class make together. Either may be left out.
pub fn format(serde: Option<&str>, input: Option<&str>, properties: &Properties) -> Result<Format> {
    let formats =
        [Format::Text(TextOptions::default()), Format::Parquet, Format::Orc, Format::Avro];
    let formats = formats.into_iter().chain(OF_LINES.map(|(_, format)| format));
    let known: Vec<_> = formats.filter_map(|format| Some((classes(&format)?, format))).collect();
    let has_serde = |classes: &Classes| serde.is_none_or(|serde| serde == classes.serde);
    let found = known.iter().find(|(classes, _)| {
        has_serde(classes) && input.is_none_or(|input| input == classes.input)
    });
    let by_input = UNSUPPORTED.iter().find(|(part, _)| input.is_some_and(|i| i.contains(part)));
    Ok(match (found, by_input) {
        (Some((_, Format::Text(_))), _) => text_format(properties)?,
        (Some((_, format)), _) => format.clone(),
        (None, Some((_, word))) => Format::Unsupported((*word).to_owned()),
        (None, None) => {
            let foreign = serde.filter(|_| !known.iter().any(|(classes, _)| has_serde(classes)));
            Format::Unsupported(foreign.or(input).unwrap_or_default().to_owned())
        }
    })
}

/// The format that Spark means by a word after `USING`.
pub fn provided_format(provider: &str) -> Format {
    match provider.to_lowercase().as_str() {
        "parquet" => Format::Parquet,
        "orc" => Format::Orc,
        "avro" => Format::Avro,
        "iceberg" => Format::Iceberg,
        "delta" => Format::Delta,
        "csv" => Format::Csv(CsvSerde::Spark),
        "json" => Format::Json(JsonSerde::Spark),
        _ => Format::Unsupported(provider.to_owned()),
    }
}

/// Adds the SerDe properties or Spark options that change the rows to a table's own, which win as
/// they do in Hive.
pub fn adopt_properties(format: &Format, serde: &Properties, table: &mut Properties) {
    for (key, value) in serde {
        let key = if key == "comment" { read_options::SPARK_COMMENT } else { key };
        if Property::find(key, format).is_some() {
            table.entry(key.to_owned()).or_insert_with(|| value.clone());
        }
    }
}

fn text_format(properties: &Properties) -> Result<Format> {
    let mut options = TextOptions::default();
    if let Some(fallback) = properties.get("serialization.format") {
        options.set("field.delim", fallback)?;
    }
    for (key, value) in properties {
        options.set(key, value)?;
    }
    Ok(Format::Text(options))
}

/// The SerDe properties for the delimiters that are not Hive's defaults.
pub fn serde_properties(options: &TextOptions) -> Properties {
    let default = TextOptions::default();
    let changed = |byte: u8, default: u8| (byte != default).then_some(byte);
    let collection = changed(options.collection_delimiter, default.collection_delimiter);
    let delimiters = [
        ("field.delim", changed(options.field_delimiter, default.field_delimiter)),
        // Hive 2 reads only its misspelling, and later releases only the correction.
        ("colelction.delim", collection),
        ("collection.delim", collection),
        ("mapkey.delim", changed(options.map_key_delimiter, default.map_key_delimiter)),
        ("escape.delim", options.escape),
    ];
    let mut properties: Properties = delimiters
        .into_iter()
        .filter_map(|(key, byte)| Some((key.to_owned(), delimiter_text(byte?))))
        .collect();
    if options.null_text != default.null_text {
        properties.insert("serialization.null.format".to_owned(), options.null_text.clone());
    }
    properties
}

/// Hive reads a number as the byte's value, so a digit cannot stand for itself.
pub(crate) fn delimiter_text(byte: u8) -> String {
    match byte.is_ascii() && !byte.is_ascii_digit() {
        true => char::from(byte).to_string(),
        false => (byte as i8).to_string(),
    }
}

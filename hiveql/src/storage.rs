//! The Java classes and SerDe properties by which Hive names a file format.

use skep_layout::{Format, Result, TextOptions};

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

/// The words after `STORED AS` that skep knows by name only, by a part of their input class.
const UNSUPPORTED: [(&str, &str); 3] =
    [("RCFile", "RCFILE"), ("SequenceFile", "SEQUENCEFILE"), ("Avro", "AVRO")];

/// Whether an unsupported format's name may follow `STORED AS`. Any other is a class.
pub(crate) fn is_format_word(name: &str) -> bool {
    UNSUPPORTED.iter().any(|(_, word)| *word == name)
}

pub fn classes(format: &Format) -> Option<Classes> {
    match format {
        Format::Parquet => Some(PARQUET),
        Format::Orc => Some(ORC),
        Format::Text(_) => Some(TEXT),
        Format::Unsupported(_) => None,
    }
}

/// The format that a SerDe and an input class make together. Either may be left out.
pub fn format(serde: Option<&str>, input: Option<&str>, properties: &Properties) -> Result<Format> {
    let known = [PARQUET, ORC, TEXT].into_iter().find(|classes| {
        serde.is_none_or(|serde| serde == classes.serde)
            && input.is_none_or(|input| input == classes.input)
    });
    let by_input = UNSUPPORTED.iter().find(|(part, _)| input.is_some_and(|i| i.contains(part)));
    Ok(match (known, by_input) {
        (Some(PARQUET), _) if serde.or(input).is_some() => Format::Parquet,
        (Some(ORC), _) => Format::Orc,
        (Some(_), _) => text_format(properties)?,
        (None, Some((_, word))) => Format::Unsupported((*word).to_owned()),
        (None, None) => {
            let foreign = serde.filter(|&serde| serde != TEXT.serde).or(input);
            Format::Unsupported(foreign.unwrap_or_default().to_owned())
        }
    })
}

fn text_format(properties: &Properties) -> Result<Format> {
    // These change how bytes become values, so reading past them would misread the table.
    const UNREAD: [(&str, &[&str]); 3] = [
        ("serialization.encoding", &["utf-8", "utf8"]),
        ("serialization.last.column.takes.rest", &["false"]),
        ("timestamp.formats", &[]),
    ];
    for (key, harmless) in UNREAD {
        if properties.get(key).is_some_and(|value| !harmless.contains(&&*value.to_lowercase())) {
            return Ok(Format::Unsupported(format!("text with {key}")));
        }
    }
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

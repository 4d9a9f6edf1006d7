//! The spellings of values that a table's SerDe or properties add to Hive's own.

use std::borrow::Cow;

use skep_layout::numeral::Numeral;
use skep_layout::read_options::{Charset, SPARK_DATE_FORMAT};
use skep_layout::time::{self, DatePattern, Spellings};
use skep_layout::{CsvSerde, Format, HiveType, JsonSerde, ReadOptions, Value};

use crate::format::fault::{Fault, Outcome};

pub struct Spelling {
    format: Format,
    dates: Vec<DatePattern>,
    timestamps: Vec<DatePattern>,
    has_millis: bool,
}

impl Spelling {
    pub fn new(format: &Format, options: &ReadOptions) -> Outcome<Self> {
        Ok(Self {
            format: format.clone(),
            dates: options.patterns(SPARK_DATE_FORMAT)?,
            timestamps: options.timestamp_patterns()?,
            has_millis: options.has_millis(),
        })
    }

    /// By the table's own patterns, which come before Hive's spelling.
    #[inline]
    pub fn stated(&self, text: &str, data_type: &HiveType) -> Option<Value> {
        let read = |patterns: &[DatePattern]| {
            patterns.iter().find_map(|pattern| pattern.parse_whole(text))
        };
        match data_type {
            HiveType::Date => Some(Value::Date(read(&self.dates)?.date().to_epoch_days())),
            HiveType::Timestamp => {
                let time = read(&self.timestamps)?.and_utc();
                Some(
                    time::Moment {
                        seconds: time.timestamp(),
                        nanos: time.timestamp_subsec_nanos(),
                    }
                    .value(),
                )
            }
            _ => None,
        }
    }

    /// For text that is not in Hive's spelling.
    pub fn other(&self, text: &str, data_type: &HiveType) -> Option<Value> {
        let since_1970 =
            |places| Some(Value::Timestamp(Numeral::parse(text)?.unscaled(places)?.value));
        let has_zones = self.format.is_sparks() || self.format == Format::Json(JsonSerde::OpenX);
        match (data_type, &self.format) {
            // Hive reads every such column as text. These are Athena's spellings.
            (HiveType::Date, Format::Csv(CsvSerde::OpenCsv)) => text.parse().ok().map(Value::Date),
            (HiveType::Timestamp, Format::Csv(CsvSerde::OpenCsv)) => since_1970(6),
            (HiveType::Timestamp, _) if self.has_millis => since_1970(6),
            (HiveType::Timestamp, _) if has_zones && text.contains(':') => {
                time::parse(text, Spellings::Cast).ok().map(|written| written.moment.value())
            }
            (HiveType::Timestamp, Format::Json(JsonSerde::OpenX))
                if text.len() >= 13 && !text.contains('.') =>
            {
                since_1970(6)
            }
            (HiveType::Timestamp, Format::Json(JsonSerde::OpenX | JsonSerde::Spark)) => {
                since_1970(9)
            }
            _ => None,
        }
    }
}

/// A line in UTF-8. Hive too converts a line before it looks for the fields.
pub fn decode(bytes: &[u8], charset: Charset, line: u64) -> Outcome<Cow<'_, str>> {
    match charset {
        Charset::Latin1 => Ok(encoding_rs::mem::decode_latin1(bytes)),
        Charset::Other(known) => known
            .decode_without_bom_handling_and_without_replacement(bytes)
            .ok_or_else(|| not_in(known.name(), line)),
    }
}

pub fn not_in(charset: &str, line: u64) -> Fault {
    Fault::Unsupported(format!(
        "line {line} is not {charset}; name its encoding in the table property 'serialization.encoding'"
    ))
}

/// Lines of UTF-8 in the table's character set.
pub fn encode(lines: &[u8], charset: Charset) -> Outcome<Vec<u8>> {
    let text = str::from_utf8(lines).map_err(Fault::damaged)?;
    let bytes = |text: &str| {
        let bytes = match charset {
            Charset::Latin1 => {
                text.chars().map(|letter| u8::try_from(letter).ok()).collect::<Option<_>>()?
            }
            Charset::Other(known) => known.encode(text).0.into_owned(),
        };
        decode(&bytes, charset, 0).is_ok_and(|back| back == text).then_some(bytes)
    };
    bytes(text).ok_or_else(|| {
        let letter =
            text.chars().find(|letter| bytes(&letter.to_string()).is_none()).unwrap_or_default();
        Fault::Refused(format!(
            "the table's 'serialization.encoding' has no {letter:?}; store the table in UTF-8"
        ))
    })
}

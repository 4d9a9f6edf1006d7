//! Every table or SerDe property that changes which rows a table's files hold, or their values.
//!
//! The names are from Hive's `serdeConstants`, `LazySerDeParameters`, `OpenCSVSerde`, `JsonSerDe`,
//! `AvroSerdeUtils` and `DataWritableReadSupport`, from `OrcConf`, from the OpenX SerDe, and from
//! Spark's `FileIndexOptions`, `CSVOptions`, `JSONOptions` and `ParquetOptions`. The delimiters of
//! `ROW FORMAT DELIMITED` are in [`crate::TextOptions`].

use self::Formats::*;
use self::Treatment::*;
use crate::{CsvSerde, Format, JsonSerde};

pub const ZONE: &str = "skep.timestamp.zone";
pub const CALENDAR: &str = "skep.calendar";
pub const BY_POSITION: &str = "parquet.column.index.access";
pub const ORC_BY_POSITION: &str = "orc.force.positional.evolution";
pub const ORC_PROLEPTIC: &str = "orc.proleptic.gregorian.default";
pub const RECURSIVE: &str = "mapred.input.dir.recursive";
pub const ENCODING: &str = "serialization.encoding";
pub const LAST_TAKES_REST: &str = "serialization.last.column.takes.rest";
pub const TIMESTAMP_FORMATS: &str = "timestamp.formats";
pub const HEADER_LINES: &str = "skip.header.line.count";
pub const FOOTER_LINES: &str = "skip.footer.line.count";
pub const SEPARATOR: &str = "separatorChar";
pub const QUOTE: &str = "quoteChar";
pub const ESCAPE: &str = "escapeChar";
pub const SPARK_SEPARATOR: &str = "sep";
pub const SPARK_QUOTE: &str = "quote";
pub const SPARK_ESCAPE: &str = "escape";
pub const SPARK_HEADER: &str = "header";
pub const SPARK_NULL: &str = "nullValue";
/// Spark calls it `comment`, which among table properties is the table's own.
pub const SPARK_COMMENT: &str = "option.comment";
pub const SPARK_ENCODING: &str = "encoding";
pub const SPARK_DATE_FORMAT: &str = "dateFormat";
pub const SPARK_TIMESTAMP_FORMAT: &str = "timestampFormat";
pub const IGNORE_MALFORMED: &str = "ignore.malformed.json";
pub const DOTS_IN_KEYS: &str = "dots.in.keys";
/// Followed by a column's name.
pub const MAPPING: &str = "mapping.";
pub const AVRO_SCHEMA: &str = "avro.schema.literal";

pub struct Property {
    /// The usual name, then others with the same meaning. Case does not count.
    pub names: &'static [&'static str],
    pub formats: Formats,
    pub treatment: Treatment,
}

#[derive(Clone, Copy)]
pub enum Formats {
    Any,
    Parquet,
    Orc,
    Avro,
    /// Parquet and Avro, which can store instants.
    Zoned,
    /// Those and ORC, which store days as numbers.
    Binary,
    /// Hive's three kinds of lines.
    HiveLines,
    /// Those but `ROW FORMAT DELIMITED`.
    SerdeLines,
    Delimited,
    OpenCsv,
    Json,
    OpenX,
    SparkCsv,
    SparkJson,
    SparkLines,
}

#[derive(Clone, Copy)]
pub enum Treatment {
    /// `true` is honoured, and `false` is the default.
    Flag,
    /// Any value is honoured that is well formed.
    Value,
    /// Any value but these is refused.
    Only(&'static [&'static str]),
}

const fn property(
    names: &'static [&'static str],
    formats: Formats,
    treatment: Treatment,
) -> Property {
    Property { names, formats, treatment }
}

const OFF: Treatment = Only(&["false"]);
const NEVER: Treatment = Only(&[]);

#[rustfmt::skip]
pub const PROPERTIES: &[Property] = &[
    property(&[RECURSIVE, "mapreduce.input.fileinputformat.input.dir.recursive", "hive.input.dir.recursive",
        "recursiveFileLookup"], Any, Flag),
    property(&["transactional", "projection.enabled"], Any, OFF),
    property(&["table_type"], Any, Only(&["hive", "external_table", "managed_table"])),
    property(&["storage_handler", "pathGlobFilter", "modifiedBefore", "modifiedAfter"], Any, NEVER),
    property(&["hive.exec.default.partition.name"], Any, Only(&["__HIVE_DEFAULT_PARTITION__"])),
    property(&[ZONE], Zoned, Value),
    property(&[CALENDAR], Binary, Value),
    property(&["datetimeRebaseMode", "int96RebaseMode"], Zoned, Only(&["corrected", "exception"])),
    property(&[BY_POSITION], Parquet, Flag),
    property(&[ORC_BY_POSITION], Orc, Flag),
    property(&["orc.force.positional.evolution.level"], Orc, Only(&["1"])),
    property(&[ORC_PROLEPTIC], Orc, Flag),
    property(&["orc.skip.corrupt.data"], Orc, OFF),
    property(&[AVRO_SCHEMA, "avro.schema.url", "avroSchema"], Avro, Value),
    property(&["positionalFieldMatching"], Avro, OFF),
    property(&[ENCODING], HiveLines, Value),
    property(&[TIMESTAMP_FORMATS], HiveLines, Value),
    property(&["textinputformat.record.delimiter"], HiveLines, Only(&["\n"])),
    property(&[HEADER_LINES], SerdeLines, Value),
    property(&[FOOTER_LINES], SerdeLines, Value),
    property(&[LAST_TAKES_REST], Delimited, Flag),
    property(&["hive.lazysimple.extended_boolean_literal"], Delimited, OFF),
    property(&["hive.serialization.decode.binary.as.base64"], Delimited, Only(&["true"])),
    property(&[SEPARATOR], OpenCsv, Value),
    property(&[QUOTE], OpenCsv, Value),
    property(&[ESCAPE], OpenCsv, Value),
    property(&["json.binary.format"], Json, Only(&["base64"])),
    property(&[IGNORE_MALFORMED], OpenX, Flag),
    property(&[DOTS_IN_KEYS], OpenX, Flag),
    property(&[MAPPING], OpenX, Value),
    property(&["case.insensitive"], OpenX, Only(&["true"])),
    property(&[SPARK_SEPARATOR, "delimiter"], SparkCsv, Value),
    property(&[SPARK_QUOTE], SparkCsv, Value),
    property(&[SPARK_ESCAPE], SparkCsv, Value),
    property(&[SPARK_HEADER], SparkCsv, Flag),
    property(&[SPARK_NULL], SparkCsv, Value),
    property(&["ignoreLeadingWhiteSpace", "ignoreTrailingWhiteSpace"], SparkCsv, OFF),
    property(&[SPARK_COMMENT, "emptyValue", "nanValue", "positiveInf", "negativeInf", "charToEscapeQuoteEscaping",
        "unescapedQuoteHandling"], SparkCsv, NEVER),
    property(&["allowComments", "allowUnquotedFieldNames", "allowNumericLeadingZeros", "allowUnquotedControlChars",
        "allowBackslashEscapingAnyCharacter"], SparkJson, OFF),
    property(&[SPARK_ENCODING, "charset"], SparkLines, Value),
    property(&[SPARK_DATE_FORMAT], SparkLines, Value),
    property(&[SPARK_TIMESTAMP_FORMAT, "timestampNTZFormat"], SparkLines, Value),
    property(&["multiLine"], SparkLines, OFF),
    property(&["mode"], SparkLines, Only(&["permissive", "failfast"])),
    property(&["lineSep"], SparkLines, Only(&["\n", "\r\n"])),
    property(&["locale"], SparkLines, Only(&["en-us"])),
    property(&["timeZone", ZONE], SparkLines, Only(&["utc"])),
    property(&["columnNameOfCorruptRecord"], SparkLines, NEVER),
];

impl Property {
    /// The property that a key names in a table of this format, if it changes the rows.
    pub fn find(key: &str, format: &Format) -> Option<&'static Self> {
        let is_named = |name: &&str| {
            name.eq_ignore_ascii_case(key) || (*name == MAPPING && key.starts_with(MAPPING))
        };
        PROPERTIES
            .iter()
            .find(|known| known.formats.include(format) && known.names.iter().any(is_named))
    }
}

impl Formats {
    fn include(self, format: &Format) -> bool {
        let has_serde = matches!(format, Format::Csv(_) | Format::Json(_)) && !format.is_sparks();
        match self {
            Any => true,
            Parquet => *format == Format::Parquet,
            Orc => *format == Format::Orc,
            Avro => *format == Format::Avro,
            Zoned => matches!(format, Format::Parquet | Format::Avro),
            Binary => matches!(format, Format::Parquet | Format::Avro | Format::Orc),
            HiveLines => has_serde || matches!(format, Format::Text(_)),
            SerdeLines => has_serde,
            Delimited => matches!(format, Format::Text(_)),
            OpenCsv => *format == Format::Csv(CsvSerde::OpenCsv),
            Json => matches!(format, Format::Json(_)),
            OpenX => *format == Format::Json(JsonSerde::OpenX),
            SparkCsv => *format == Format::Csv(CsvSerde::Spark),
            SparkJson => *format == Format::Json(JsonSerde::Spark),
            SparkLines => format.is_sparks(),
        }
    }
}

//! The parts of a footer that tell how its dates and times are meant.

use parquet::arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type as Physical};
use parquet::file::metadata::{FileMetaData, KeyValue};
use parquet::schema::types::ColumnDescriptor;
use skep_layout::{Column, TimestampUnit};

use crate::format::columnar::Leaf;
use crate::format::marks::{Int64Time, Stored, TimeMarks, Writer};
use crate::format::options::ParquetOptions;

const HIVE_ROOT: &str = "hive_schema";

pub fn of_footer(footer: &FileMetaData) -> TimeMarks {
    let schema = footer.schema_descr();
    let writer = match footer.created_by().unwrap_or_default() {
        name if name.starts_with("skep ") => Writer::Skep,
        name if !name.starts_with("parquet-mr") => Writer::Other,
        name if schema.name() == HIVE_ROOT && !name.contains("trino") => Writer::Hive,
        _ => Writer::Java,
    };
    let pairs = footer.key_value_metadata().into_iter().flatten();
    let mut marks = TimeMarks::new(
        writer,
        pairs.map(|pair| (pair.key.as_str(), pair.value.as_deref().unwrap_or_default())),
    );
    let has_arrow_schema = footer
        .key_value_metadata()
        .into_iter()
        .flatten()
        .any(|pair| pair.key == ARROW_SCHEMA_META_KEY);
    marks.lacks_arrow_schema = !has_arrow_schema
        && schema.columns().iter().any(|column| column.physical_type() == Physical::INT96);
    for (position, column) in schema.columns().iter().enumerate() {
        if let Some(int64) = int64_time(column) {
            marks.int64.insert(schema.get_column_root(position).name().to_lowercase(), int64);
        }
    }
    marks
}

/// `created_by`, and the name of the schema's root, that give the same marks back.
pub fn names(marks: &TimeMarks) -> (String, &'static str) {
    let library = if marks.is_java() { "parquet-mr-" } else { "" };
    let root = if marks.writer == Writer::Java { "schema" } else { HIVE_ROOT };
    (format!("{library}skep version {} (build 0)", env!("CARGO_PKG_VERSION")), root)
}

pub(in crate::format) fn int64_time(column: &ColumnDescriptor) -> Option<Int64Time> {
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Timestamp(stated)), _) => {
            let unit = if stated.unit == TimeUnit::NANOS {
                TimestampUnit::Nanos
            } else {
                TimestampUnit::Micros
            };
            Some(Int64Time { unit, is_instant: stated.is_adjusted_to_u_t_c })
        }
        (None, ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIMESTAMP_MICROS) => {
            Some(Int64Time { unit: TimestampUnit::Micros, is_instant: true })
        }
        _ => None,
    }
}

pub(in crate::format) fn leaf(column: &ColumnDescriptor) -> Option<Leaf> {
    match column.logical_type_ref() {
        _ if column.physical_type() == Physical::INT96 => Some(Leaf::Time(Stored::Int96)),
        _ if column.converted_type() == ConvertedType::DATE => Some(Leaf::Time(Stored::Date)),
        Some(LogicalType::Uuid) => Some(Leaf::Uuid),
        _ => int64_time(column).filter(|time| time.is_instant).map(|_| Leaf::Time(Stored::Instant)),
    }
}

/// Tells Arrow's readers to take INT96 as microseconds. As nanoseconds, years past 2262 wrap around.
pub fn arrow_schema(
    columns: &[Column],
    options: &ParquetOptions,
    marks: &TimeMarks,
) -> Option<KeyValue> {
    let is_int96 = |column: &Column| {
        column.data_type.has_timestamps()
            && options.for_column(&column.name, marks).timestamps == TimestampUnit::Exact
    };
    let helps = options.holds_micros
        && !marks.lacks_arrow_schema
        && marks.int64.is_empty()
        && columns.iter().any(is_int96);
    helps.then(|| {
        KeyValue::new(
            ARROW_SCHEMA_META_KEY.to_owned(),
            encode_arrow_schema(&skep_layout::arrow_schema(columns, TimestampUnit::Micros)),
        )
    })
}

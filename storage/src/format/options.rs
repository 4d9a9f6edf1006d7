//! How a table's files are to be written, from its properties.

use skep_layout::{
    BucketHash, Column, Format, HiveType, ReadOptions, SortColumn, TableSpec, TextOptions,
    TimestampUnit,
};

use super::codec::Codec;
use super::conversion::Conversions;
use super::fault::Outcome;
use super::marks::{Stored, TimeMarks};
use crate::Result;

#[derive(Clone, Debug)]
pub struct WriteOptions {
    pub(super) columns: Vec<Column>,
    pub(super) sort: Vec<SortColumn>,
    pub(super) format: FormatOptions,
    /// Hive pads CHAR in every format but Parquet, and Spark in all.
    pub(super) pad_chars: bool,
    pub(super) marks: TimeMarks,
    /// How the files will be read back.
    pub(super) reading: ReadOptions,
}

#[derive(Clone, Debug)]
pub(super) enum FormatOptions {
    Parquet(ParquetOptions),
    Orc(OrcOptions),
    Text(TextOptions, Codec),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ParquetOptions {
    pub codec: Codec,
    /// Delta encodings and 64-bit decimals, which Hive 2.3 does not read.
    pub modern: bool,
    /// `Exact` stands for INT96.
    pub timestamps: TimestampUnit,
    /// INT64 timestamps are marked as adjusted to UTC.
    pub has_instants: bool,
    /// No timestamp is expected to be finer.
    pub holds_micros: bool,
    pub page_rows: usize,
    pub page_bytes: usize,
    pub group_rows: usize,
    pub group_bytes: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct OrcOptions {
    pub codec: Codec,
    /// The rows that one entry of the row index covers.
    pub index_stride: usize,
    pub stripe_bytes: usize,
}

const BLOCK_BYTES: usize = 64 << 20;
const SMALLEST_BLOCK: usize = 64 << 10;

impl WriteOptions {
    /// Fails on a format that skep cannot write, and on a property with an unknown value.
    pub fn for_table(spec: &TableSpec) -> Result<Self> {
        Self::beside(spec, None)
    }

    /// For a file that joins or replaces one with these marks.
    pub fn beside(spec: &TableSpec, neighbour: Option<TimeMarks>) -> Result<Self> {
        let format = match spec.effective_format()? {
            Format::Parquet => FormatOptions::Parquet(ParquetOptions::for_table(spec)?),
            Format::Orc => FormatOptions::Orc(OrcOptions::for_table(spec)?),
            Format::Text(text) => {
                let codecs =
                    [("none", Codec::None), ("gzip", Codec::Gzip), ("deflate", Codec::Deflate)];
                FormatOptions::Text(text, choice(spec, &["skep.text.compression"], &codecs)?)
            }
            name => {
                return Err(invalid(format!(
                    "skep does not write {name} files; store the table as PARQUET, ORC or TEXTFILE"
                )));
            }
        };
        let bucketing = spec.bucketing.as_ref();
        let is_sparks = bucketing.is_some_and(|bucketing| bucketing.hash == BucketHash::Spark);
        let reading = ReadOptions::of(spec)?;
        Ok(Self {
            columns: spec.columns.clone(),
            sort: bucketing.map(|bucketing| bucketing.sort.clone()).unwrap_or_default(),
            pad_chars: !matches!(format, FormatOptions::Parquet(_)) || is_sparks,
            format,
            marks: TimeMarks::for_new_file(neighbour, &reading, is_sparks)?,
            reading,
        })
    }

    /// Stores more columns after the table's own.
    pub fn with_columns(mut self, more: &[Column]) -> Self {
        self.columns.extend_from_slice(more);
        self
    }

    /// What a column's values go through on their way into a file.
    pub(super) fn conversions(&self, column: &Column) -> Outcome<Conversions> {
        let timestamps = match &self.format {
            FormatOptions::Parquet(options) => {
                match options.for_column(&column.name, &self.marks) {
                    ParquetOptions { timestamps: TimestampUnit::Exact, .. } => Some(Stored::Int96),
                    int64 => int64.has_instants.then_some(Stored::Instant),
                }
            }
            FormatOptions::Orc(_) => Some(Stored::Clock),
            FormatOptions::Text(..) => return Ok(Conversions::default()),
        };
        let conversion = |leaf: &HiveType| match (leaf, timestamps) {
            (HiveType::Date, _) => self.marks.conversion(Stored::Date, &self.reading),
            (HiveType::Timestamp, Some(stored)) => self.marks.conversion(stored, &self.reading),
            _ => Ok(None),
        };
        column.data_type.leaves().into_iter().map(conversion).collect()
    }

    /// Parquet for any reader, with INT64 timestamps in `unit`: few of them read INT96 past 2262.
    pub fn for_export(columns: &[Column], unit: TimestampUnit) -> Self {
        let format =
            FormatOptions::Parquet(ParquetOptions { timestamps: unit, ..ParquetOptions::HIVE });
        Self { format, ..Self::for_index(columns, &[], unit) }
    }

    /// Parquet made for look-ups: zstd, delta encodings and small pages. Timestamps are stored in
    /// `unit`, with statistics unless it is exact.
    pub fn for_index(columns: &[Column], sort: &[SortColumn], unit: TimestampUnit) -> Self {
        let format = FormatOptions::Parquet(ParquetOptions {
            codec: Codec::Zstd,
            modern: true,
            timestamps: unit,
            page_rows: 4096,
            page_bytes: 64 << 10,
            ..ParquetOptions::HIVE
        });
        let (marks, reading) = Default::default();
        Self {
            columns: columns.to_vec(),
            sort: sort.to_vec(),
            format,
            pad_chars: false,
            marks,
            reading,
        }
    }

    /// As [`Self::for_index`], but plain and with Snappy: the words of a bitmap gain nothing from
    /// deltas, and dense ones are then read with no decoding.
    pub fn for_bitmaps(columns: &[Column], sort: &[SortColumn], unit: TimestampUnit) -> Self {
        let mut options = Self::for_index(columns, sort, unit);
        if let FormatOptions::Parquet(parquet) = &mut options.format {
            (parquet.codec, parquet.modern) = (Codec::Snappy, false);
        }
        options
    }

    /// The order that the footer will claim, in place of the table's.
    pub fn with_sort(self, sort: &[SortColumn]) -> Self {
        Self { sort: sort.to_vec(), ..self }
    }

    /// Ends each row group or stripe before it holds more than about `bytes`.
    pub fn with_memory(mut self, bytes: usize) -> Self {
        let bytes = bytes.max(SMALLEST_BLOCK);
        match &mut self.format {
            FormatOptions::Parquet(options) => options.group_bytes = options.group_bytes.min(bytes),
            FormatOptions::Orc(options) => options.stripe_bytes = options.stripe_bytes.min(bytes),
            FormatOptions::Text(..) => {}
        }
        self
    }

    /// What a file's name must end with: Hadoop knows compressed text by nothing else.
    pub fn suffix(&self) -> &'static str {
        match self.format {
            FormatOptions::Text(_, Codec::Gzip) => ".gz",
            FormatOptions::Text(_, Codec::Deflate) => ".deflate",
            _ => "",
        }
    }
}

impl ParquetOptions {
    const HIVE: Self = Self {
        codec: Codec::Snappy,
        modern: false,
        timestamps: TimestampUnit::Exact,
        has_instants: false,
        holds_micros: false,
        page_rows: 16_384,
        page_bytes: 1 << 20,
        group_rows: 1 << 20,
        group_bytes: BLOCK_BYTES,
    };

    /// A column keeps the kind of timestamps that it has in the files beside this one.
    pub fn for_column(self, name: &str, marks: &TimeMarks) -> Self {
        match marks.int64.get(name) {
            Some(time) if self.timestamps == TimestampUnit::Nanos => {
                Self { has_instants: time.is_instant, ..self }
            }
            Some(time) => Self { timestamps: time.unit, has_instants: time.is_instant, ..self },
            None => self,
        }
    }

    fn for_table(spec: &TableSpec) -> Result<Self> {
        let codecs = [
            ("snappy", Codec::Snappy),
            ("zstd", Codec::Zstd),
            ("gzip", Codec::Gzip),
            ("uncompressed", Codec::None),
            ("none", Codec::None),
        ];
        let modern =
            choice(spec, &["skep.parquet.encodings"], &[("hive", false), ("modern", true)])?;
        Ok(Self {
            codec: choice(spec, &["parquet.compression", "compression"], &codecs)?,
            modern,
            timestamps: if modern { spec.timestamp_unit() } else { TimestampUnit::Exact },
            holds_micros: spec.timestamp_unit() == TimestampUnit::Micros,
            group_bytes: number(spec, "parquet.block.size", BLOCK_BYTES)?,
            page_bytes: number(spec, "parquet.page.size", Self::HIVE.page_bytes)?,
            ..Self::HIVE
        })
    }
}

impl OrcOptions {
    fn for_table(spec: &TableSpec) -> Result<Self> {
        let codecs = [
            ("snappy", Codec::Snappy),
            ("zlib", Codec::Deflate),
            ("zstd", Codec::Zstd),
            ("none", Codec::None),
            ("uncompressed", Codec::None),
        ];
        Ok(Self {
            codec: choice(spec, &["orc.compress", "compression"], &codecs)?,
            index_stride: number(spec, "orc.row.index.stride", 10_000)?,
            stripe_bytes: number(spec, "orc.stripe.size", BLOCK_BYTES)?,
        })
    }
}

fn property<'a>(spec: &'a TableSpec, key: &str) -> Option<(&'a String, &'a String)> {
    spec.properties.iter().find(|(name, _)| name.eq_ignore_ascii_case(key))
}

/// The first choice is the default.
fn choice<T: Copy>(spec: &TableSpec, keys: &[&str], choices: &[(&str, T)]) -> Result<T> {
    let Some((key, value)) = keys.iter().find_map(|key| property(spec, key)) else {
        return Ok(choices[0].1);
    };
    let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value.trim()));
    chosen.map(|(_, choice)| *choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        invalid(format!("'{key}' is {value:?}, but skep writes only '{}'", names.join("', '")))
    })
}

fn number(spec: &TableSpec, key: &str, default: usize) -> Result<usize> {
    const RANGE: std::ops::RangeInclusive<usize> = 1000..=1 << 30;
    let Some((key, value)) = property(spec, key) else { return Ok(default) };
    value.trim().parse().ok().filter(|number| RANGE.contains(number)).ok_or_else(|| {
        let (least, most) = RANGE.into_inner();
        invalid(format!("'{key}' is {value:?}, but must be a number from {least} to {most}"))
    })
}

fn invalid(message: String) -> crate::Error {
    skep_layout::Error::InvalidSpec(message).into()
}

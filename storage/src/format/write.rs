//! A table file, written from first row to last.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use arrow::array::{ArrayRef, RecordBatch};
use serde::{Deserialize, Serialize};
use skep_layout::Column;
use tracing::{Span, debug_span};
use xxhash_rust::xxh3::Xxh3Default;

use super::arrays::prepare;
use super::conversion::Conversions;
use super::fault::{Fault, Outcome};
use super::options::{FormatOptions, WriteOptions};
use super::orc::OrcEncoder;
use super::parquet::ParquetEncoder;
use super::text::TextEncoder;
use crate::location::roots;
use crate::{Error, Location, Result};

const WRITE_BYTES: usize = 256 << 10;

/// Holds one row group or stripe at most. A file that was not finished is not valid.
pub struct FileWriter {
    path: PathBuf,
    columns: Vec<(Column, Conversions)>,
    pad_chars: bool,
    encoder: Box<dyn Encoder>,
    rows: u64,
    _span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Written {
    pub rows: u64,
    pub bytes: u64,
    /// XXH3, in 64 bits, of the whole file.
    pub xxh3: u64,
}

pub(super) trait Encoder: Send {
    fn write(&mut self, arrays: &[ArrayRef], rows: usize) -> Outcome<()>;

    fn memory_size(&self) -> usize;

    fn finish(self: Box<Self>) -> Outcome<Sink>;
}

impl FileWriter {
    /// Makes the file, or empties it. Its directory must exist.
    pub fn create(path: &Path, options: &WriteOptions) -> Result<Self> {
        let _span = debug_span!("write", file = %path.display());
        roots::permit(&Location::local(path))?;
        let file = File::create(path).map_err(Error::io("create", path.display()))?;
        let sink = Sink {
            file: BufWriter::with_capacity(WRITE_BYTES, file),
            hash: Box::default(),
            bytes: 0,
        };
        let WriteOptions { columns, sort, format, pad_chars, marks, reading } = options;
        let start = || -> Outcome<Box<dyn Encoder>> {
            Ok(match format {
                FormatOptions::Parquet(options) => {
                    Box::new(ParquetEncoder::new(sink, columns, sort, *options, marks)?)
                }
                FormatOptions::Orc(options) => Box::new(OrcEncoder::new(
                    sink,
                    columns,
                    *options,
                    marks.has_julian_dates(None),
                )?),
                FormatOptions::Text(options, codec) => {
                    Box::new(TextEncoder::new(sink, columns, options, *codec, reading.charset()?))
                }
            })
        };
        let encoder = start().map_err(|fault| fault.writing(path.display()))?;
        let columns =
            columns.iter().map(|column| Ok((column.clone(), options.conversions(column)?)));
        let columns =
            columns.collect::<Outcome<_>>().map_err(|fault| fault.writing(path.display()))?;
        Ok(Self { path: path.to_owned(), columns, pad_chars: *pad_chars, encoder, rows: 0, _span })
    }

    /// The batch starts with the stored columns, in their order; any further ones are ignored.
    /// Timestamps may be in any unit, and text may be a `Dictionary(Int32, Utf8)`.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.encode(batch).map_err(|fault| fault.writing(self.path.display()))?;
        self.rows += batch.num_rows() as u64;
        Ok(())
    }

    /// The bytes held until the row group or stripe ends.
    pub fn memory_size(&self) -> usize {
        self.encoder.memory_size()
    }

    /// Writes the footer and closes the file, without syncing it.
    pub fn finish(self) -> Result<Written> {
        let mut sink = self.encoder.finish().map_err(|fault| fault.writing(self.path.display()))?;
        sink.flush().map_err(Error::io("write", self.path.display()))?;
        Ok(Written { rows: self.rows, bytes: sink.bytes, xxh3: sink.hash.digest() })
    }

    fn encode(&mut self, batch: &RecordBatch) -> Outcome<()> {
        if batch.num_columns() < self.columns.len() {
            let (given, stored) = (batch.num_columns(), self.columns.len());
            return Err(Fault::Mismatch(format!("{given} columns were given for {stored}")));
        }
        let arrays =
            self.columns.iter().zip(batch.columns()).map(|((column, conversions), array)| {
                let prepared = prepare(array, &column.data_type, self.pad_chars);
                prepared
                    .and_then(|array| conversions.write(&array))
                    .map_err(|f| f.in_column(&column.name))
            });
        self.encoder.write(&arrays.collect::<Outcome<Vec<_>>>()?, batch.num_rows())
    }
}

/// The file, with a count and a hash of what goes into it.
pub(super) struct Sink {
    file: BufWriter<File>,
    hash: Box<Xxh3Default>,
    bytes: u64,
}

impl Sink {
    pub fn position(&self) -> u64 {
        self.bytes
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(bytes)?;
        self.hash.update(&bytes[..count]);
        self.bytes += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

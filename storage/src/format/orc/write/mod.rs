//! An ORC file, written one stripe at a time.

mod column;
pub(super) mod runs;
mod statistics;
mod stream;
mod strings;
mod values;

use std::io::Write;

use arrow::array::ArrayRef;
use orc_rust::proto::{self, CalendarKind, CompressionKind};
use prost::Message;
use skep_layout::{Column, HiveType};

use self::column::{ColumnWriter, Stripe};
use self::stream::{CHUNK_BYTES, compress};
use super::{MAGIC, SOFTWARE};
use crate::format::arrays::{payload_bytes, rows_within};
use crate::format::codec::Codec;
use crate::format::fault::Outcome;
use crate::format::options::OrcOptions;
use crate::format::write::{Encoder, Sink};

/// Tells readers which faults of earlier writers these files lack. It is the first version whose
/// timestamp statistics are in UTC.
const WRITER_VERSION: u32 = 6;

pub struct OrcEncoder {
    sink: Sink,
    options: OrcOptions,
    is_julian: bool,
    root: ColumnWriter,
    stripe_rows: usize,
    stripes: Vec<proto::StripeInformation>,
    stripe_statistics: Vec<proto::StripeStatistics>,
}

impl OrcEncoder {
    pub fn new(
        mut sink: Sink,
        columns: &[Column],
        options: OrcOptions,
        is_julian: bool,
    ) -> Outcome<Self> {
        sink.write_all(MAGIC.as_bytes())?;
        let fields = columns.iter().map(|column| (column.name.clone(), column.data_type.clone()));
        let root = ColumnWriter::new(&HiveType::Struct(fields.collect()));
        let (stripes, stripe_statistics) = Default::default();
        Ok(Self { sink, options, is_julian, root, stripe_rows: 0, stripes, stripe_statistics })
    }

    fn end_stripe(&mut self) -> Outcome<()> {
        let rows = std::mem::take(&mut self.stripe_rows);
        if rows == 0 {
            return Ok(());
        }
        if !rows.is_multiple_of(self.options.index_stride) {
            self.root.end_group();
        }
        let mut stripe = Stripe::default();
        self.root.end_stripe(&mut stripe, self.options.codec)?;
        let offset = self.sink.position();
        let mut footer = proto::StripeFooter {
            columns: stripe.encodings,
            writer_timezone: Some("UTC".into()),
            ..Default::default()
        };
        let mut write_streams = |streams: Vec<(proto::Stream, Vec<u8>)>| -> Outcome<u64> {
            let start = self.sink.position();
            for (description, bytes) in streams {
                self.sink.write_all(&bytes)?;
                footer.streams.push(description);
            }
            Ok(self.sink.position() - start)
        };
        let index_length = Some(write_streams(stripe.indexes)?);
        let data_length = Some(write_streams(stripe.data)?);
        let footer_length = Some(self.write_message(&footer)?);
        self.stripes.push(proto::StripeInformation {
            offset: Some(offset),
            index_length,
            data_length,
            footer_length,
            number_of_rows: Some(rows as u64),
            ..Default::default()
        });
        self.stripe_statistics.push(proto::StripeStatistics { col_stats: stripe.statistics });
        Ok(())
    }

    /// Returns its length in the file.
    fn write_message(&mut self, message: &impl Message) -> Outcome<u64> {
        let (stored, _) = compress(message.encode_to_vec(), self.options.codec)?;
        self.sink.write_all(&stored)?;
        Ok(stored.len() as u64)
    }
}

impl Encoder for OrcEncoder {
    fn write(&mut self, arrays: &[ArrayRef], rows: usize) -> Outcome<()> {
        let OrcOptions { index_stride, stripe_bytes, .. } = self.options;
        let most = rows_within(stripe_bytes / 4, rows, arrays.iter().map(payload_bytes).sum());
        let mut done = 0;
        while done < rows {
            let step = most.min(rows - done).min(index_stride - self.stripe_rows % index_stride);
            let slices: Vec<_> = arrays.iter().map(|array| array.slice(done, step)).collect();
            self.root.append_rows(&slices, step)?;
            done += step;
            self.stripe_rows += step;
            if self.stripe_rows.is_multiple_of(index_stride) {
                self.root.end_group();
            }
            if self.memory_size() >= stripe_bytes {
                self.end_stripe()?;
            }
        }
        Ok(())
    }

    fn memory_size(&self) -> usize {
        self.root.memory_size()
    }

    fn finish(mut self: Box<Self>) -> Outcome<Sink> {
        self.end_stripe()?;
        let calendar = if self.is_julian {
            CalendarKind::JulianGregorian
        } else {
            CalendarKind::ProlepticGregorian
        };
        let mut footer = proto::Footer {
            header_length: Some(MAGIC.len() as u64),
            content_length: Some(self.sink.position()),
            number_of_rows: Some(self.stripes.iter().map(|stripe| stripe.number_of_rows()).sum()),
            stripes: std::mem::take(&mut self.stripes),
            row_index_stride: Some(self.options.index_stride as u32),
            calendar: Some(calendar.into()),
            software_version: Some(format!("{SOFTWARE} {}", env!("CARGO_PKG_VERSION"))),
            ..Default::default()
        };
        self.root.describe(&mut footer);
        let metadata =
            proto::Metadata { stripe_stats: std::mem::take(&mut self.stripe_statistics) };
        let compression = match self.options.codec {
            Codec::None => CompressionKind::None,
            Codec::Snappy => CompressionKind::Snappy,
            Codec::Deflate | Codec::Gzip => CompressionKind::Zlib,
            Codec::Zstd => CompressionKind::Zstd,
        };
        let postscript = proto::PostScript {
            metadata_length: Some(self.write_message(&metadata)?),
            footer_length: Some(self.write_message(&footer)?),
            compression: Some(compression.into()),
            compression_block_size: Some(CHUNK_BYTES as u64),
            version: vec![0, 12],
            writer_version: Some(WRITER_VERSION),
            magic: Some(MAGIC.into()),
            stripe_statistics_length: None,
        };
        let postscript = postscript.encode_to_vec();
        self.sink.write_all(&postscript)?;
        self.sink.write_all(&[postscript.len() as u8])?;
        Ok(self.sink)
    }
}

//! One leaf column of one row group, encoded a page at a time.
//!
//! The `parquet` crate frames the pages and writes the footer. Their contents are ours: its Arrow
//! writer has no INT96, and builds a dictionary of a megabyte before it gives up on one.

use bytes::Bytes;
use parquet::basic::{CompressionCodec, Encoding, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::levels::{Leaf, Levels};
use super::{encoding, values};
use crate::format::codec::Codec;
use crate::format::dictionary::Dictionary;
use crate::format::fault::{Fault, Outcome};
use crate::format::options::ParquetOptions;
use crate::format::prune::Extremes;
use crate::format::snappy;
use crate::format::strings::{Strings, least_and_greatest};
use crate::format::varint::bit_width;

const LARGEST_DICTIONARY: usize = 1 << 20;

pub struct ChunkWriter {
    column: ColumnDescPtr,
    options: ParquetOptions,

    levels: Levels,
    values: Strings,
    page_extremes: Option<Extremes>,

    dictionary: Dictionary,
    wants_dictionary: bool,
    pages: Vec<CompressedPage>,
    page_bytes: usize,
    extremes: Option<Extremes>,
    nulls: u64,
    rows: u64,
    column_index: ColumnIndexBuilder,
    offset_index: OffsetIndexBuilder,
}

impl ChunkWriter {
    pub fn new(column: ColumnDescPtr, options: ParquetOptions) -> Self {
        let (physical, width) = (column.physical_type(), values::width(&column));
        let by_delta = options.modern && matches!(physical, Physical::INT32 | Physical::INT64);
        Self {
            options,
            levels: Levels::default(),
            values: Strings::new(width),
            page_extremes: None,
            dictionary: Dictionary::new(width),
            wants_dictionary: physical != Physical::BOOLEAN && !by_delta,
            pages: Vec::new(),
            page_bytes: 0,
            extremes: None,
            nulls: 0,
            rows: 0,
            column_index: ColumnIndexBuilder::new(physical),
            offset_index: OffsetIndexBuilder::new(),
            column,
        }
    }

    pub fn append(&mut self, leaf: &Leaf) -> Outcome<()> {
        self.levels.repetition.extend_from_slice(&leaf.levels.repetition);
        self.levels.definition.extend_from_slice(&leaf.levels.definition);

        let extremes = values::append(&mut self.values, &leaf.values, &self.column)?;
        Extremes::widen(&mut self.page_extremes, extremes);
        Ok(())
    }

    pub fn open_page_bytes(&self) -> usize {
        self.values.bytes.len() + self.levels.repetition.len()
    }

    pub fn memory_size(&self) -> usize {
        self.page_bytes + self.values.memory_size() + self.dictionary.memory_size()
    }

    /// Closes the page, which holds `rows` whole rows.
    pub fn end_page(&mut self, rows: usize) -> Outcome<()> {
        let slots = self.levels.definition.len();
        let mut body = Vec::new();
        encoding::levels(&mut body, &self.levels.repetition, self.column.max_rep_level());
        encoding::levels(&mut body, &self.levels.definition, self.column.max_def_level());
        let encoding = match self.encode_by_dictionary(&mut body) {
            true => Encoding::PLAIN_DICTIONARY,
            false => self.encode_directly(&mut body),
        };
        let plain = if encoding == Encoding::PLAIN { self.values.len() } else { 0 };
        let page = self.compressed(body, plain, |buf| Page::DataPage {
            buf,
            num_values: slots as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        self.page_bytes += page.compressed_size();
        self.pages.push(page);
        self.index_page(rows, slots - self.values.len());
        self.levels.repetition.clear();
        self.levels.definition.clear();
        self.values.clear();
        Ok(())
    }

    fn encode_by_dictionary(&mut self, body: &mut Vec<u8>) -> bool {
        if !self.wants_dictionary || self.values.is_empty() {
            return false;
        }
        let has_room = self.dictionary.entries.bytes.len() < LARGEST_DICTIONARY;
        let ids = has_room.then(|| self.dictionary.encode(&self.values)).flatten();
        self.wants_dictionary = ids.is_some();
        if let Some(ids) = ids {
            let width = bit_width(self.dictionary.entries.len() as u64 - 1).max(1);
            body.push(width as u8);
            encoding::hybrid(body, &ids, width);
            if self.values.width().is_none() {
                self.page_extremes = self.dictionary.least_and_greatest(&ids).map(Extremes::bytes);
            }
        }
        self.wants_dictionary
    }

    fn encode_directly(&mut self, body: &mut Vec<u8>) -> Encoding {
        let values = &self.values;
        if values.width().is_none() {
            self.page_extremes = least_and_greatest(values.iter()).map(Extremes::bytes);
        }
        match (self.column.physical_type(), self.options.modern && !values.is_empty()) {
            (Physical::BOOLEAN, _) => {
                encoding::bit_pack(body, values.bytes.iter().map(|&bit| bit.into()), 1);
                Encoding::PLAIN
            }
            (Physical::INT32, true) => {
                let integers = values.bytes.as_chunks().0.iter().map(|&b| i32::from_le_bytes(b));
                encoding::delta_integers(body, &integers.map(i64::from).collect::<Vec<_>>(), 32);
                Encoding::DELTA_BINARY_PACKED
            }
            (Physical::INT64, true) => {
                let integers = values.bytes.as_chunks().0.iter().map(|&b| i64::from_le_bytes(b));
                encoding::delta_integers(body, &integers.collect::<Vec<_>>(), 64);
                Encoding::DELTA_BINARY_PACKED
            }
            (Physical::BYTE_ARRAY, true) => {
                encoding::delta_strings(body, values);
                Encoding::DELTA_BYTE_ARRAY
            }
            _ => {
                encoding::plain(body, values);
                Encoding::PLAIN
            }
        }
    }

    fn index_page(&mut self, rows: usize, nulls: usize) {
        let extremes = self.page_extremes.take();
        let bytes = |bound| values::bound_bytes(bound, &self.column);
        match &extremes.clone().and_then(Extremes::shortened) {
            Some(ends) => {
                self.column_index.append(false, bytes(&ends.min), bytes(&ends.max), nulls as i64);
            }
            None if self.values.is_empty() => {
                self.column_index.append(true, Vec::new(), Vec::new(), nulls as i64);
            }
            None => self.column_index.to_invalid(),
        }
        self.offset_index.append_row_count(rows as i64);
        Extremes::widen(&mut self.extremes, extremes);
        self.nulls += nulls as u64;
        self.rows += rows as u64;
    }

    /// `body` ends in `plain` values of the plain encoding.
    fn compressed(
        &self,
        body: Vec<u8>,
        plain: usize,
        page: impl FnOnce(Bytes) -> Page,
    ) -> Outcome<CompressedPage> {
        let length = body.len();
        if length > i32::MAX as usize / 2 {
            return Err(Fault::Refused("a row is too large for a Parquet page of 1 GiB".into()));
        }
        let words = if self.column.physical_type() == Physical::INT64 { plain } else { 0 };
        let stored = match self.options.codec {
            Codec::Snappy => {
                snappy::compress(&body, words)?.unwrap_or_else(|| snappy::literal(&body))
            }
            codec => codec.compress(&body)?.unwrap_or(body),
        };
        Ok(CompressedPage::new(page(stored.into()), length))
    }

    fn dictionary_page(&self) -> Outcome<Option<CompressedPage>> {
        let encoding = Encoding::PLAIN_DICTIONARY;
        if !self.pages.iter().any(|page| page.encoding() == encoding) {
            return Ok(None);
        }
        let mut body = Vec::new();
        encoding::plain(&mut body, &self.dictionary.entries);
        let num_values = self.dictionary.entries.len() as u32;
        let page = |buf| Page::DictionaryPage { buf, num_values, encoding, is_sorted: false };
        self.compressed(body, num_values as usize, page).map(Some)
    }

    /// The bytes of the chunk, and its description with offsets that count from their start.
    pub fn finish(mut self) -> Outcome<(Bytes, ColumnCloseResult)> {
        let dictionary = self.dictionary_page()?;
        let dictionary_offset = dictionary.is_some().then_some(0);
        let mut sink = TrackedWrite::new(Vec::with_capacity(self.memory_size() + 4096));
        let mut writer = SerializedPageWriter::new(&mut sink);
        let mut encodings = vec![Encoding::RLE];
        let (mut first_page, mut slots, mut uncompressed) = (None, 0, 0);
        for page in dictionary.into_iter().chain(self.pages) {
            encodings.push(page.encoding());
            let is_data = page.compressed_page().is_data_page();
            let spec = writer.write_page(page)?;
            uncompressed += spec.uncompressed_size as i64;
            if is_data {
                first_page.get_or_insert(spec.offset as i64);
                slots += i64::from(spec.num_values);
                let size = spec.compressed_size as i32;
                self.offset_index.append_offset_and_size(spec.offset as i64, size);
            }
        }
        let bytes = Bytes::from(sink.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression_codec(match self.options.codec {
                Codec::None => CompressionCodec::UNCOMPRESSED,
                Codec::Snappy => CompressionCodec::SNAPPY,
                Codec::Gzip | Codec::Deflate => CompressionCodec::GZIP,
                Codec::Zstd => CompressionCodec::ZSTD,
            })
            .set_encodings(encodings)
            .set_num_values(slots)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(uncompressed)
            .set_dictionary_page_offset(dictionary_offset)
            .set_data_page_offset(first_page.unwrap_or(0))
            .set_statistics(values::statistics(self.extremes, self.nulls, &self.column));
        let indexed = self.column_index.valid() && self.column.physical_type() != Physical::INT96;
        let close = ColumnCloseResult {
            bytes_written: bytes.len() as u64,
            rows_written: self.rows,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: indexed.then(|| self.column_index.build()).transpose()?,
            offset_index: Some(self.offset_index.build()),
        };
        Ok((bytes, close))
    }
}

//! A Parquet file's footer, and the way from it to a decoder for each column.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, Fields};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelection};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels, parquet_to_arrow_schema};
use parquet::basic::CompressionCodec;
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{
    ColumnChunkMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
    SortingColumn,
};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::SchemaDescriptor;
use skep_layout::{Direction, SortColumn};

use super::flat::{FlatCursor, has_simple_encodings};
use super::plain::Plain;
use super::{MAGIC, marks, quirks, schema, statistics};
use crate::format::audit::Claim;
use crate::format::columnar::{Columnar, Decoder, Leaf, Request, Wanted, end_to_end};
use crate::format::counting::{CountingReader, Window, WindowReader};
use crate::format::fault::{Fault, Outcome, foreign};
use crate::format::marks::TimeMarks;
use crate::format::prune::PruningPredicate;
use crate::format::row_set::RowSet;
use crate::format::selection::Selected;

/// Most footers fit in this, so that one read is enough.
const FOOTER_GUESS: u64 = 4096;

pub struct ParquetFile {
    metadata: ParquetMetaData,
    /// The same with its page indexes, which only a scan that skips rows pays for.
    indexed: OnceLock<ParquetMetaData>,
    /// For the general decoder, which few columns need.
    raw_schema: OnceLock<SchemaDescriptor>,
    /// The column that each leaf belongs to.
    roots: Vec<usize>,
    fields: Fields,
    blocks: Vec<Range<u64>>,
    marks: TimeMarks,
}

impl ParquetFile {
    pub fn open(counting: &CountingReader) -> Outcome<Self> {
        let footer = footer(counting)?;
        // The crate panics on bad offsets and types where they are used, not where it reads them.
        foreign(|| Self::of_footer(counting, &footer))
    }

    fn of_footer(counting: &CountingReader, footer: &[u8]) -> Outcome<Self> {
        let metadata = quirks::decode(footer, counting.len())?;
        let stored = metadata.file_metadata().schema_descr();
        let fields = parquet_to_arrow_schema(stored, None)?.fields;
        let groups = metadata.row_groups();
        let blocks = end_to_end(groups.iter().map(|group| group.num_rows() as u64));
        if groups.iter().any(|group| group.num_rows() < 0) {
            return Err(Fault::damaged("a row group has fewer than no rows"));
        }
        for group in groups.iter().filter(|group| group.num_rows() > 0) {
            for chunk in group.columns() {
                let (start, length) = chunk.byte_range();
                let flat = chunk.column_descr().max_rep_level() == 0;
                if chunk.compression() == parquet::basic::Compression::LZO {
                    return Err(Fault::Unsupported(
                        "skep does not read Parquet's LZO codec".into(),
                    ));
                } else if start.saturating_add(length) > counting.len() {
                    return Err(Fault::damaged("its footer points past the end of the file"));
                } else if flat && chunk.num_values() != group.num_rows() {
                    return Err(Fault::damaged("its columns have different numbers of rows"));
                }
            }
        }
        let marks = marks::of_footer(metadata.file_metadata());
        let roots =
            (0..stored.num_columns()).map(|leaf| stored.get_column_root_idx(leaf)).collect();
        let (indexed, raw_schema) = Default::default();
        Ok(Self { metadata, indexed, raw_schema, roots, fields, blocks, marks })
    }

    fn raw_schema(&self) -> Outcome<&SchemaDescriptor> {
        if let Some(raw) = self.raw_schema.get() {
            return Ok(raw);
        }
        let root = self.metadata.file_metadata().schema_descr().root_schema_ptr();
        let raw = SchemaDescriptor::new(schema::with_raw_int96(&root)?);
        Ok(self.raw_schema.get_or_init(|| raw))
    }

    fn indexed(&self, counting: &CountingReader) -> Outcome<&ParquetMetaData> {
        if let Some(indexed) = self.indexed.get() {
            return Ok(indexed);
        }
        let mut reader = ParquetMetaDataReader::new_with_metadata(self.metadata.clone())
            .with_page_index_policy(PageIndexPolicy::Optional);
        foreign(|| Ok(reader.read_page_indexes(&Window::new(counting, counting.len(), 0))?))?;
        let indexed = reader.finish()?;
        Ok(self.indexed.get_or_init(|| indexed))
    }

    fn leaf_numbers(&self, column: usize) -> Range<usize> {
        self.roots.partition_point(|root| *root < column)
            ..self.roots.partition_point(|root| *root <= column)
    }

    /// The one leaf of a column that is not nested.
    fn only_leaf(&self, column: usize) -> Option<usize> {
        self.leaf_numbers(column).next().filter(|_| !self.fields[column].data_type().is_nested())
    }

    fn decoder(
        &self,
        group: &Group,
        wanted: &Wanted,
        request: &Request,
    ) -> Outcome<Box<dyn Decoder>> {
        let chunk = |leaf| group.metadata.row_group(group.block).column(leaf);
        let flat = self.only_leaf(wanted.column).filter(|&leaf| has_simple_encodings(chunk(leaf)));
        let stored = self.fields[wanted.column].data_type();
        let plain = flat.and_then(|leaf| Plain::of(chunk(leaf).column_descr(), stored));
        let Some((leaf, plain)) = flat.zip(plain) else {
            return foreign(|| self.general_decoder(group, wanted, request));
        };
        let (pages, snappy) = foreign(|| Ok(group.pages_left_in_snappy(leaf)?))?;
        let nullable = chunk(leaf).column_descr().max_def_level() > 0;
        let cursor = FlatCursor::new(pages, snappy, plain, nullable, wanted.keep_dictionary);
        Ok(Box::new(Selected::new(cursor, request.rows)))
    }

    /// The `parquet` crate's own, which knows every type and encoding.
    fn general_decoder(
        &self,
        group: &Group,
        wanted: &Wanted,
        request: &Request,
    ) -> Outcome<Box<dyn Decoder>> {
        let field = &self.fields[wanted.column];
        let hint = (wanted.keep_dictionary && *field.data_type() == DataType::Utf8).then(|| {
            let mut fields = self.fields.to_vec();
            let nullable = field.is_nullable();
            let kept =
                Field::new_dictionary(field.name(), DataType::Int32, DataType::Utf8, nullable);
            fields[wanted.column] = Arc::new(kept);
            Fields::from(fields)
        });
        let mask = ProjectionMask::roots(self.raw_schema()?, [wanted.column]);
        let levels = parquet_to_arrow_field_levels(self.raw_schema()?, mask, hint.as_ref())?;
        let ranges =
            request.rows.ranges().iter().map(|rows| rows.start as usize..rows.end as usize);
        let selection =
            group.partial.then(|| RowSelection::from_consecutive_ranges(ranges, group.num_rows()));
        let batch_rows = request.batch_rows.min(group.num_rows());
        let reader = ParquetRecordBatchReader::try_new_with_row_groups(
            &levels, group, batch_rows, selection,
        )?;
        Ok(Box::new(General { reader, waiting: None }))
    }
}

fn footer(counting: &CountingReader) -> Outcome<Bytes> {
    let length = counting.len();
    let tail = counting.read(length.saturating_sub(FOOTER_GUESS)..length)?;
    let size = match tail.strip_suffix(MAGIC).and_then(<[u8]>::last_chunk) {
        Some(size) => u64::from(u32::from_le_bytes(*size)) + 8,
        None if tail.ends_with(b"PARE") => {
            return Err(Fault::Unsupported("it is encrypted".into()));
        }
        None => {
            return Err(Fault::damaged(
                "it has no Parquet footer: it is cut short, or not Parquet",
            ));
        }
    };
    match (tail.len() as u64).checked_sub(size) {
        Some(start) => Ok(tail.slice(start as usize..tail.len() - 8)),
        None if size < length => Ok(counting.read(length - size..length - 8)?),
        None => Err(Fault::damaged("its footer claims to be longer than the file")),
    }
}

impl Columnar for ParquetFile {
    fn fields(&self) -> &Fields {
        &self.fields
    }

    fn blocks(&self) -> &[Range<u64>] {
        &self.blocks
    }

    fn sorting(&self) -> Vec<SortColumn> {
        let claim = self.metadata.row_groups().first().and_then(|group| group.sorting_columns());
        let named = |key: &SortingColumn| {
            let leaves = self.metadata.file_metadata().schema_descr().columns();
            let leaf = leaves.get(usize::try_from(key.column_idx).ok()?)?;
            let direction = Direction::new(key.descending, key.nulls_first);
            Some(SortColumn { name: leaf.path().string().to_lowercase(), direction })
        };
        claim.into_iter().flatten().map_while(named).collect()
    }

    fn stated_rows(&self) -> u64 {
        self.metadata.file_metadata().num_rows() as u64
    }

    fn marks(&self) -> &TimeMarks {
        &self.marks
    }

    fn leaves(&self, column: usize) -> Vec<Option<Leaf>> {
        let all = self.metadata.file_metadata().schema_descr().columns();
        self.leaf_numbers(column).map(|leaf| marks::leaf(&all[leaf])).collect()
    }

    fn claims(
        &self,
        counting: &CountingReader,
        block: usize,
        column: usize,
    ) -> Outcome<Vec<Claim>> {
        let Some(leaf) = self.only_leaf(column) else { return Ok(Vec::new()) };
        let (stored, group) = (self.fields[column].data_type(), self.metadata.row_group(block));
        let whole = (0..group.num_rows() as u64, statistics::of_chunk(group.column(leaf), stored));
        let indexed =
            group.column(leaf).column_index_offset().map(|_| self.indexed(counting)).transpose()?;
        let pages = indexed.and_then(|indexed| statistics::of_pages(indexed, block, leaf, stored));
        Ok(pages
            .into_iter()
            .flatten()
            .chain([whole])
            .map(|(rows, stats)| Claim { rows, stats })
            .collect())
    }

    fn stored_ranges(&self, block: usize, column: usize) -> Vec<Range<u64>> {
        let group = self.metadata.row_group(block);
        let leaves = self.leaf_numbers(column).filter(|_| group.num_rows() > 0);
        leaves
            .map(|leaf| group.column(leaf).byte_range())
            .map(|(start, length)| start..start + length)
            .collect()
    }

    fn decoded_size(&self, block: usize, column: usize) -> u64 {
        let size = |leaf| {
            let chunk = self.metadata.row_group(block).column(leaf);
            let strings = chunk.unencoded_byte_array_data_bytes().unwrap_or(0);
            let items = chunk.num_values().saturating_mul(8);
            chunk.uncompressed_size().max(strings).max(items).max(0) as u64
        };
        self.leaf_numbers(column).map(size).fold(0, u64::saturating_add)
    }

    fn candidates(
        &self,
        counting: &CountingReader,
        block: usize,
        column: usize,
        pruning: &PruningPredicate,
    ) -> Outcome<RowSet> {
        let Some(leaf) = self.only_leaf(column) else { return Ok(RowSet::all()) };
        let stored = self.fields[column].data_type();
        let chunk = self.metadata.row_group(block).column(leaf);
        if !pruning.may_match(&statistics::of_chunk(chunk, stored)) {
            return Ok(RowSet::default());
        }
        if chunk.column_index_offset().is_none() || !pruning.looks_at_values() {
            return Ok(RowSet::all());
        }
        let pages = statistics::of_pages(self.indexed(counting)?, block, leaf, stored);
        Ok(pages.map_or_else(RowSet::all, |pages| {
            pages.filter(|(_, summary)| pruning.may_match(summary)).map(|(rows, _)| rows).collect()
        }))
    }

    fn decoders(
        &self,
        counting: &CountingReader,
        request: &Request,
    ) -> Outcome<Vec<Box<dyn Decoder>>> {
        let block = request.block;
        let partial = request.rows.count() < self.metadata.row_group(block).num_rows() as u64;
        let seeks = partial && !request.columns.is_empty();
        let metadata = if seeks { self.indexed(counting)? } else { &self.metadata };
        let group = Group { counting, metadata, block, partial };
        request.columns.iter().map(|wanted| self.decoder(&group, wanted, request)).collect()
    }
}

/// One row group, to be read in whole or in part.
struct Group<'a> {
    counting: &'a CountingReader,
    metadata: &'a ParquetMetaData,
    block: usize,
    partial: bool,
}

impl Group<'_> {
    /// Also says whether Snappy is still to be undone, which may then need no copy.
    fn pages_left_in_snappy(&self, leaf: usize) -> ParquetResult<(Box<dyn PageReader>, bool)> {
        let chunk = self.metadata.row_group(self.block).column(leaf);
        if chunk.compression_codec() != CompressionCodec::SNAPPY {
            return Ok((self.pages(leaf, chunk)?, false));
        }
        let stored =
            chunk.clone().into_builder().set_compression_codec(CompressionCodec::UNCOMPRESSED);
        Ok((self.pages(leaf, &stored.build()?)?, true))
    }

    /// Where the file says where its pages are, those that are skipped are never fetched.
    fn pages(
        &self,
        leaf: usize,
        chunk: &ColumnChunkMetaData,
    ) -> ParquetResult<Box<dyn PageReader>> {
        let index = self.metadata.offset_index().and_then(|index| index.get(self.block)?.get(leaf));
        let locations = index.map(|index| index.page_locations.clone());
        let ahead = if locations.is_some() { 0 } else { self.counting.read_ahead() };
        let (start, length) = chunk.byte_range();
        let window = Window::new(self.counting, start + length, ahead);
        Ok(Box::new(SerializedPageReader::new(
            Arc::new(window),
            chunk,
            self.num_rows(),
            locations,
        )?))
    }
}

impl RowGroups for Group<'_> {
    fn num_rows(&self) -> usize {
        self.metadata.row_group(self.block).num_rows() as usize
    }

    fn column_chunks(&self, leaf: usize) -> ParquetResult<Box<dyn PageIterator>> {
        let chunk = self.metadata.row_group(self.block).column(leaf);
        Ok(Box::new(OneChunk(Some(self.pages(leaf, chunk)?))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.metadata.row_group(self.block)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct OneChunk(Option<Box<dyn PageReader>>);

impl Iterator for OneChunk {
    type Item = ParquetResult<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for OneChunk {}

/// The crate's batches are all of one size, so the rest of one may have to wait.
struct General {
    reader: ParquetRecordBatchReader,
    waiting: Option<ArrayRef>,
}

impl Decoder for General {
    fn read(&mut self, mut rows: usize) -> Outcome<Vec<ArrayRef>> {
        let mut parts = Vec::new();
        while rows > 0 {
            let next = || {
                foreign(|| Ok(self.reader.next().ok_or_else(Fault::cut_short)??.column(0).clone()))
            };
            let values = self.waiting.take().map_or_else(next, Ok)?;
            let count = rows.min(values.len());
            self.waiting =
                (count < values.len()).then(|| values.slice(count, values.len() - count));
            parts.push(if self.waiting.is_some() { values.slice(0, count) } else { values });
            rows -= count;
        }
        Ok(parts)
    }
}

impl Length for Window {
    fn len(&self) -> u64 {
        self.file_length()
    }
}

impl ChunkReader for Window {
    type T = WindowReader;

    fn get_read(&self, start: u64) -> ParquetResult<WindowReader> {
        Ok(self.reader(start))
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        Ok(self.exactly(start, length)?)
    }
}

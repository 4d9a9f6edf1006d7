//! One pass over chosen columns and rows of a file.

mod ahead;
mod blocks;
mod column;
mod lazy;

pub(super) use self::column::ScanColumn;
pub use self::lazy::LazyBatch;

use std::collections::BTreeSet;
use std::ops::AddAssign;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, BooleanBufferBuilder, RecordBatch, RecordBatchOptions, UInt64Array,
};
use arrow::compute::FilterBuilder;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use roaring::RoaringTreemap;
use skep_layout::{Column, TimestampUnit};
use tracing::{Span, debug_span};

use self::blocks::BlockScan;
use super::counting::CountingReader;
use super::fault::Outcome;
use super::prune::ColumnPredicate;
use super::read::{Contents, FileReader};
use super::row_set::RowSet;
use crate::Result;

/// The name of the column that [`Scan::row_numbers`] adds.
pub const ROW_NUMBER: &str = "_row_number";

#[derive(Clone, Debug)]
pub struct Scan {
    /// In the order wanted. With none, batches carry only their count of rows.
    pub columns: Vec<String>,
    /// A timestamp that does not fit is an error.
    pub unit: TimestampUnit,
    /// The columns whose timestamps come in nanoseconds, whatever `unit` is.
    pub nanos_columns: Vec<String>,
    /// Hold the footer's statistics against the rows, all of which must be read.
    pub audits: bool,
    /// Fail rather than read malformed text as NULL, pass over a line's extra fields, or give a time
    /// that would not be stored as it was. For whoever will write the rows back.
    pub strict: bool,
    /// Used to skip rows by statistics. Rows that fail them may still come.
    pub predicates: Vec<ColumnPredicate>,
    /// No row outside this set comes.
    pub rows: Option<RowSet>,
    /// Adds a last column of `UInt64`: each row's place in the file, from 0.
    pub row_numbers: bool,
    /// Text columns that may come as `Dictionary(Int32, Utf8)`, in any batch where the file has
    /// them so. Batches that share a dictionary share its `Arc`; its entries may repeat.
    pub dictionaries: Vec<String>,
    /// The most rows in a batch.
    pub batch_rows: usize,
    /// How much of an object may be fetched and held before it is wanted.
    pub ahead_bytes: usize,
}

impl Scan {
    pub const BATCH_ROWS: usize = 8192;

    pub fn new<S: AsRef<str>>(columns: impl IntoIterator<Item = S>, unit: TimestampUnit) -> Self {
        Self {
            columns: columns.into_iter().map(|name| name.as_ref().to_owned()).collect(),
            unit,
            nanos_columns: Vec::new(),
            audits: false,
            strict: false,
            predicates: Vec::new(),
            rows: None,
            row_numbers: false,
            dictionaries: Vec::new(),
            batch_rows: Self::BATCH_ROWS,
            ahead_bytes: 0,
        }
    }

    pub(super) fn unit_of(&self, column: &Column) -> TimestampUnit {
        if self.nanos_columns.contains(&column.name) { TimestampUnit::Nanos } else { self.unit }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScanCounts {
    pub rows_read: u64,
    /// Ruled out by statistics or by [`Scan::rows`].
    pub rows_skipped: u64,
    /// Not counting the footer.
    pub bytes_read: u64,
    /// Row groups or stripes.
    pub blocks_read: u64,
    pub blocks_skipped: u64,

    /// Fields of a text file that do not spell their type and were read as NULL, as Hive does.
    pub malformed_values: u64,
}

impl AddAssign for ScanCounts {
    fn add_assign(&mut self, other: Self) {
        self.rows_read += other.rows_read;
        self.rows_skipped += other.rows_skipped;
        self.bytes_read += other.bytes_read;
        self.blocks_read += other.blocks_read;
        self.blocks_skipped += other.blocks_skipped;

        self.malformed_values += other.malformed_values;
    }
}

/// Some rows, in the declared types.
pub(super) struct Piece {
    pub rows: usize,
    pub arrays: Vec<ArrayRef>,
    pub numbers: Option<Vec<u64>>,
}

impl Piece {
    fn without(self, deleted: &RoaringTreemap, keeps_numbers: bool) -> Outcome<Self> {
        let mut numbers = self.numbers.unwrap_or_default();
        let mut gone = deleted.iter();
        gone.advance_to(numbers.first().copied().unwrap_or(0));
        let (mut gone, mut is_live) = (gone.peekable(), BooleanBufferBuilder::new(numbers.len()));
        numbers.retain(|number| {
            while gone.next_if(|gone| gone < number).is_some() {}
            let stays = gone.peek() != Some(number);
            is_live.append(stays);
            stays
        });
        let is_live = FilterBuilder::new(&BooleanArray::new(is_live.finish(), None)).build();
        let arrays =
            self.arrays.iter().map(|array| is_live.filter(array)).collect::<Result<_, _>>()?;
        Ok(Self { rows: numbers.len(), arrays, numbers: keeps_numbers.then_some(numbers) })
    }
}

/// What a scan has met so far, beside its rows.
#[derive(Default)]
pub(super) struct Seen {
    pub counts: ScanCounts,
    pub wrong_statistics: Vec<String>,
    /// In a text file, the wanted columns for which some line has had a field.
    pub columns: BTreeSet<String>,
}

pub(super) trait Pieces: Send {
    fn next(&mut self, seen: &mut Seen) -> Outcome<Option<Piece>>;

    /// Like `next`, but it may leave the arrays out. Each column must then be asked for once.
    fn begin(&mut self, seen: &mut Seen) -> Outcome<Option<Piece>> {
        self.next(seen)
    }

    fn column(
        &mut self,
        _at: usize,
        _rows: usize,
        _places: Option<&[u32]>,
        _: &mut Seen,
    ) -> Outcome<ArrayRef> {
        unreachable!("its pieces come whole")
    }
}

/// The rows of a scan, in the file's order. No batch is empty, and none follows an error.
pub struct Batches {
    schema: SchemaRef,
    counting: CountingReader,
    pieces: Option<Box<dyn Pieces>>,
    pub(super) seen: Seen,
    deleted: Option<Arc<RoaringTreemap>>,
    gives_numbers: bool,
    _span: Span,
}

impl Batches {
    pub(super) fn new(file: &FileReader, scan: &Scan) -> Result<Self> {
        let columns: Vec<&Column> =
            scan.columns.iter().map(|name| file.declared(name)).collect::<Result<_>>()?;
        let _span = debug_span!("read", file = %file.source().location());
        let counting = CountingReader::new(file.source());
        let numbered = file.deleted.as_ref().map(|_| Scan { row_numbers: true, ..scan.clone() });
        let pieces = counting.decode(|| {
            let scan = numbered.as_ref().unwrap_or(scan);
            Ok(match &file.contents {
                Contents::Nothing => None,
                Contents::Text(text) => Some(text.scan(file, &columns, scan, &counting)?),
                Contents::Avro(avro) => Some(avro.scan(file, &columns, scan, &counting)?),
                Contents::Columnar(blocks) => {
                    Some(Box::new(BlockScan::new(file, blocks, &columns, scan, &counting)?) as _)
                }
            })
        })?;
        let fields = columns.iter().map(|column| column.to_arrow(scan.unit_of(column)));
        let number = scan.row_numbers.then(|| Field::new(ROW_NUMBER, DataType::UInt64, false));
        let schema = Arc::new(Schema::new(fields.chain(number).collect::<Vec<_>>()));
        let mut seen = Seen::default();
        seen.wrong_statistics.extend(file.miscount().filter(|_| scan.audits));
        Ok(Self {
            schema,
            counting,
            pieces,
            seen,
            deleted: file.deleted.clone(),
            gives_numbers: scan.row_numbers,
            _span,
        })
    }

    /// The schema of every batch that keeps no dictionary.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// What has been read and skipped so far.
    pub fn counts(&self) -> ScanCounts {
        ScanCounts { bytes_read: self.counting.bytes_read(), ..self.seen.counts }
    }

    /// Each claim of the footer that the rows so far refute, if [`Scan::audits`] is on.
    pub fn wrong_statistics(&self) -> &[String] {
        &self.seen.wrong_statistics
    }

    /// Lends `read` the next batch undecoded, so that a filter on some columns can spare the others.
    pub fn next_lazily<T, E: From<crate::Error>>(
        &mut self,
        read: impl FnOnce(&mut LazyBatch) -> Result<T, E>,
    ) -> Result<Option<T>, E> {
        let Some(mut pieces) = self.pieces.take() else { return Ok(None) };
        let Some(piece) = self.piece(&mut *pieces, self.deleted.is_none())? else {
            return Ok(self.counting.verify_unchanged().map(|()| None)?);
        };
        self.seen.counts.rows_read += piece.rows as u64;
        let columns = self.schema.fields().len() - usize::from(self.gives_numbers);
        let mut batch =
            LazyBatch::new(piece, columns, &mut *pieces, &mut self.seen, &self.counting);
        let read = read(&mut batch).and_then(|read| Ok(batch.finish().map(|()| read)?));
        self.counting.verify_unchanged()?;
        self.pieces = read.is_ok().then_some(pieces);
        read.map(Some)
    }

    fn piece(&mut self, pieces: &mut dyn Pieces, may_be_lazy: bool) -> Result<Option<Piece>> {
        self.counting.decode(|| {
            loop {
                let piece = if may_be_lazy {
                    pieces.begin(&mut self.seen)
                } else {
                    pieces.next(&mut self.seen)
                };
                let (piece, deleted) = match (piece?, &self.deleted) {
                    (Some(piece), Some(deleted)) => (piece, deleted),
                    (piece, _) => return Ok(piece),
                };
                let live = piece.without(deleted, self.gives_numbers)?;
                if live.rows > 0 {
                    return Ok(Some(live));
                }
            }
        })
    }

    fn batch(&mut self, Piece { rows, mut arrays, numbers }: Piece) -> Result<RecordBatch> {
        self.seen.counts.rows_read += rows as u64;
        arrays.extend(numbers.map(|numbers| Arc::new(UInt64Array::from(numbers)) as ArrayRef));
        let mut schema = self.schema.clone();
        if arrays.iter().any(|array| matches!(array.data_type(), DataType::Dictionary(..))) {
            let fields = schema.fields().iter().zip(&arrays);
            let fields =
                fields.map(|(f, a)| f.as_ref().clone().with_data_type(a.data_type().clone()));
            schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut pieces = self.pieces.take()?;
        let piece = self.piece(&mut *pieces, false);
        // Not only at the end: a reader may stop early, and what it has passed on is beyond recall.
        let piece =
            piece.and_then(|piece| self.counting.verify_unchanged().map(|()| piece)).transpose()?;
        let batch = piece.and_then(|piece| self.batch(piece));
        self.pieces = batch.is_ok().then_some(pieces);
        Some(batch)
    }
}

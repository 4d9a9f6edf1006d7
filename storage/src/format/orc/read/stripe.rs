//! One stripe: where its streams are, and how to move about in a column.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind;
use orc_rust::proto::{RowIndex, StripeFooter};

use super::OrcFile;
use super::column::ColumnReader;
use super::input::Input;
use super::runs::Booleans;
use crate::format::counting::{CountingReader, Window};
use crate::format::fault::{Fault, Outcome};
use crate::format::selection::Cursor;

pub struct Stripe<'a> {
    pub file: &'a OrcFile,
    counting: &'a CountingReader,
    streams: Arc<Streams>,
    rows: u64,
}

/// What a stripe's footer says.
pub struct Streams {
    footer: StripeFooter,
    footer_span: Range<u64>,
    /// Where each lies in the file, by its column and kind.
    spans: BTreeMap<(u32, i32), Range<u64>>,
}

pub struct ColumnEncoding {
    pub second_version: bool,
    pub dictionary_size: Option<usize>,
}

impl Streams {
    fn read(file: &OrcFile, counting: &CountingReader, block: usize) -> Outcome<Self> {
        let place = &file.footer.stripes[block];
        let data_end = place.offset() + place.index_length() + place.data_length();
        let end = data_end + place.footer_length();
        let window = Window::new(counting, end, u64::MAX);
        let footer: StripeFooter = Input::new(window, data_end..end, file.chunks).message()?;
        let (mut next, mut spans) = (place.offset(), BTreeMap::new());
        for stream in &footer.streams {
            let start = next;
            next = next.saturating_add(stream.length());
            spans.entry((stream.column(), stream.kind.unwrap_or(0))).or_insert(start..next);
        }
        if next != data_end {
            return Err(Fault::damaged("the streams of a stripe do not add up to its length"));
        }
        Ok(Self { footer, footer_span: data_end..end, spans })
    }
}

impl<'a> Stripe<'a> {
    pub fn open(file: &'a OrcFile, counting: &'a CountingReader, block: usize) -> Outcome<Self> {
        let known = file.last_stripe.lock().clone().filter(|(last, _)| *last == block);
        let streams = match known {
            Some((_, streams)) => streams,
            None => Arc::new(Streams::read(file, counting, block)?),
        };
        *file.last_stripe.lock() = Some((block, Arc::clone(&streams)));
        Ok(Self { file, counting, streams, rows: file.footer.stripes[block].number_of_rows() })
    }

    pub fn footer_span(&self) -> Range<u64> {
        self.streams.footer_span.clone()
    }

    /// The format lets a whole row be NULL, which would shift every column under it.
    pub fn refuse_null_rows(&self) -> Outcome<()> {
        let rows = self.rows as usize;
        let present = || Booleans::new(self.input(0, Kind::Present)).read(rows);
        match self.has(0, Kind::Present) && present()?.count_set_bits() < rows {
            true => Err(Fault::Mismatch("some of its rows are NULL as a whole".into())),
            false => Ok(()),
        }
    }

    pub fn zone(&self) -> Option<&str> {
        self.streams.footer.writer_timezone.as_deref()
    }

    pub fn encoding(&self, column: u32) -> Outcome<ColumnEncoding> {
        let missing = || Fault::damaged("a stripe does not say how a column is encoded");
        let stated = self.streams.footer.columns.get(column as usize).ok_or_else(missing)?;
        let kind = Encoding::try_from(stated.kind.unwrap_or(0)).map_err(|_| missing())?;
        Ok(ColumnEncoding {
            second_version: matches!(kind, Encoding::DirectV2 | Encoding::DictionaryV2),
            dictionary_size: matches!(kind, Encoding::Dictionary | Encoding::DictionaryV2)
                .then_some(stated.dictionary_size() as usize),
        })
    }

    fn span(&self, column: u32, kind: Kind) -> Range<u64> {
        self.streams.spans.get(&(column, kind as i32)).cloned().unwrap_or(0..0)
    }

    /// The streams that hold these columns' values.
    pub fn data_spans(&self, columns: Range<u32>) -> impl Iterator<Item = Range<u64>> {
        let indexes =
            [Kind::RowIndex, Kind::BloomFilter, Kind::BloomFilterUtf8].map(|it| it as i32);
        let own = self.streams.spans.range((columns.start, i32::MIN)..);
        let own = own.take_while(move |((column, _), _)| *column < columns.end);
        own.filter(move |((_, kind), span)| !indexes.contains(kind) && !span.is_empty())
            .map(|(_, span)| span.clone())
    }

    pub fn has(&self, column: u32, kind: Kind) -> bool {
        !self.span(column, kind).is_empty()
    }

    /// A stream that is absent reads as empty.
    pub fn input(&self, column: u32, kind: Kind) -> Input {
        let span = self.span(column, kind);
        Input::new(
            Window::new(self.counting, span.end, self.counting.read_ahead()),
            span,
            self.file.chunks,
        )
    }

    /// `None` unless it has an entry for each group of rows.
    pub fn row_index(&self, column: u32) -> Outcome<Option<RowIndex>> {
        let stride = self.file.stride();
        let index: RowIndex = self.input(column, Kind::RowIndex).message()?;
        Ok((stride > 0 && index.entry.len() as u64 == self.rows.div_ceil(stride)).then_some(index))
    }

    /// A cursor that `skips` jumps by the row index, if there is one.
    pub fn cursor(&self, column: u32, keep_dictionary: bool, skips: bool) -> Outcome<ColumnCursor> {
        let reader = ColumnReader::new(self, column, keep_dictionary)?;
        let ids = if skips { reader.ids() } else { Vec::new() };
        let indexes: Option<_> =
            ids.iter().map(|&id| self.row_index(id)).collect::<Outcome<_>>()?;
        Ok(ColumnCursor {
            reader,
            indexes: indexes.unwrap_or_default(),
            stride: self.file.stride(),
            row: 0,
        })
    }
}

pub struct ColumnCursor {
    reader: ColumnReader,
    indexes: Vec<RowIndex>,
    stride: u64,
    row: u64,
}

impl Cursor for ColumnCursor {
    fn read(&mut self, rows: usize) -> Outcome<ArrayRef> {
        self.row += rows as u64;
        self.reader.read(rows)
    }

    fn skip(&mut self, rows: u64) -> Outcome<()> {
        let target = self.row + rows;
        if !self.indexes.is_empty() && rows > self.stride {
            let group = (target / self.stride) as usize;
            let entries = self.indexes.iter().map(|index| &index.entry[group].positions[..]);
            self.reader.seek(&mut { entries })?;
            self.row = group as u64 * self.stride;
        }
        while self.row < target {
            self.read((target - self.row).min(1024) as usize)?;
        }
        Ok(())
    }
}

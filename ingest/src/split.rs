//! Cuts a file into splits that decode on their own.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use memchr::memrchr;
use skep_layout::Column;
use skep_runtime::Resources;

use super::bind::Names;
use super::chunks::{Chunk, Chunks};
use super::columnar::Columnar;
use super::csv::{self, Csv, Skipped};
use super::file::{Compression, Content, InputFile};
use super::part::{Field, Part};
use super::rejects::is_rejects_file;
use super::stream::Stream;
use super::{Error, InputOptions, Inputs, Result, json};
use crate::portion::{Start, Stretch, Window};

/// A file whose start has been read.
pub(super) struct Opened<'a> {
    pub file: &'a InputFile,
    pub format: InputFormat,
    /// The header's line, if text above it was taken for a title.
    pub below_title: Option<u64>,
}

/// What an input turned out to be, with what it takes to cut it into splits.
pub(super) enum InputFormat {
    Empty,
    Csv(Csv),
    Json { newline: u8 },
    Columnar(Columnar),
    Stream(Arc<Stream>),
}

pub(super) struct Splits<'a> {
    pub opened: Arc<Opened<'a>>,
    chunks: Option<Chunks<'a>>,
    blocks: std::vec::IntoIter<(Range<u64>, u64)>,
    chunk_bytes: usize,
}

pub(super) struct Split<'a> {
    pub opened: Arc<Opened<'a>>,
    piece: Piece,
    pub file_bytes: u64,
}

enum Piece {
    Text(Chunk),
    Rows(Range<u64>),
    /// With the count of the rows before it.
    Batch(RecordBatch, u64),
}

impl Inputs {
    pub(super) fn splits<'a>(&self, file: &'a InputFile, table: &Names) -> Result<Splits<'a>> {
        let in_blocks = |columnar: Columnar| {
            let blocks = columnar.blocks();
            (
                Opened { file, format: InputFormat::Columnar(columnar), below_title: None },
                None,
                blocks,
            )
        };
        let (opened, chunks, blocks) = match &file.content {
            Content::Columnar(format) => in_blocks(Columnar::open(file, format, &self.options)?),
            Content::Lake(lake) => in_blocks(Columnar::of_lake(file, lake, &self.options)?),
            Content::Stream(stream) => (
                Opened { file, format: InputFormat::Stream(stream.clone()), below_title: None },
                None,
                Vec::new(),
            ),
            Content::Text(compression) => {
                let (opened, chunks) = self.open_text(file, *compression, table)?;
                (opened, Some(chunks), Vec::new())
            }
        };
        // Cells and columns take several times the text's size.
        let chunk_bytes = (self.resources.memory_per_thread() / 64).clamp(16 << 10, 1 << 20);
        Ok(Splits { opened: Arc::new(opened), chunks, blocks: blocks.into_iter(), chunk_bytes })
    }

    fn open_text<'a>(
        &self,
        file: &'a InputFile,
        compression: Option<Compression>,
        table: &Names,
    ) -> Result<(Opened<'a>, Chunks<'a>)> {
        let mut chunks = Chunks::open(file, compression, self.options.encoding)?;
        let head = chunks.head()?;
        let newline = chunks.newline();
        let mut opened = Opened { file, format: InputFormat::Empty, below_title: None };
        if let Some(advice) = json::document_advice(&head) {
            return Err(Error::bad(&file.name, advice));
        }
        let starts_an_object = head
            .trim_start()
            .strip_prefix('{')
            .is_some_and(|rest| rest.trim_start().starts_with(['"', '}']));
        if starts_an_object || file.is_named(&[".jsonl", ".ndjson"]) {
            opened.format = InputFormat::Json { newline };
        } else if let Some(mut sniffed) = csv::sniff(file, &head, newline, &self.options, table)? {
            // A file of rejected rows has the new names already.
            if !is_rejects_file(head.as_bytes()) {
                self.options.rename(&mut sniffed.csv.fields);
            }
            chunks.skip(sniffed.start);
            (opened.format, opened.below_title) =
                (InputFormat::Csv(sniffed.csv), sniffed.below_title);
        } else if !chunks.is_all_read() {
            return Err(Error::bad(&file.name, "its first 64 KiB are blank; remove those lines"));
        }
        Ok((opened, chunks))
    }

    pub(super) fn total_bytes(&self) -> u64 {
        self.files.iter().map(|file| file.stamp.size).sum()
    }
}

impl InputFormat {
    fn is_text(&self) -> bool {
        matches!(self, Self::Csv(_) | Self::Json { .. })
    }

    /// How many bytes of a text are whole records, if any.
    fn whole_records(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Csv(csv) => csv.dialect.whole_records(text),
            Self::Json { newline } => {
                memrchr(*newline, text).map(|last| last + 1).or_else(|| json::whole_objects(text))
            }
            _ => None,
        }
    }
}

impl Splits<'_> {
    /// Only those in the file's window.
    pub fn in_window(mut self) -> Self {
        match (&self.opened.file.window, &mut self.chunks) {
            (Window::Bytes(bytes, lines_before), Some(chunks)) => {
                chunks.narrow(bytes.clone(), *lines_before)
            }
            (&Window::Blocks(share, shares), _) => {
                let count = self.blocks.len() as u64;
                let at = |share| (count * share / shares) as usize;
                self.blocks =
                    Vec::from(&self.blocks.as_slice()[at(share)..at(share + 1)]).into_iter();
            }
            _ => {}
        }
        self
    }

    pub fn survey(&self, start: Start, end: u64, resources: &Resources) -> Result<Option<Stretch>> {
        let chunks = self.chunks.as_ref().filter(|_| self.opened.format.is_text());
        chunks.map_or(Ok(None), |chunks| {
            chunks.survey(start, end, |text| self.opened.format.whole_records(text), resources)
        })
    }
}

impl Opened<'_> {
    /// The columns, where the whole file has the same.
    pub fn fields(&self) -> Option<&[Field]> {
        match &self.format {
            InputFormat::Csv(csv) => Some(&csv.fields),
            InputFormat::Columnar(columnar) => Some(&columnar.fields),
            InputFormat::Stream(stream) => Some(&stream.fields),
            InputFormat::Empty | InputFormat::Json { .. } => None,
        }
    }

    /// The fields with their types, where the input states them.
    pub fn stated_columns(&self) -> Option<&[Column]> {
        match &self.format {
            InputFormat::Columnar(columnar) => Some(&columnar.columns),
            InputFormat::Stream(stream) => Some(&stream.columns),
            _ => None,
        }
    }
}

impl<'a> Iterator for Splits<'a> {
    type Item = Result<Split<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let opened = self.opened.clone();
        if let Some((rows, file_bytes)) = self.blocks.next() {
            return Some(Ok(Split { opened, piece: Piece::Rows(rows), file_bytes }));
        }
        if let Some(stream) = opened.file.stream() {
            let split = |(rows, before)| Split {
                opened: opened.clone(),
                piece: Piece::Batch(rows, before),
                file_bytes: 0,
            };
            return stream.next(4 * self.chunk_bytes).map(|rows| rows.map(split)).transpose();
        }
        let mut chunks = self.chunks.take().filter(|chunks| !chunks.is_finished())?;
        if !opened.format.is_text() {
            return None;
        }
        let chunk = chunks.next(self.chunk_bytes, |text| opened.format.whole_records(text));
        self.chunks = chunk.is_ok().then_some(chunks);
        Some(chunk.map(|chunk| Split {
            opened,
            file_bytes: chunk.file_bytes,
            piece: Piece::Text(chunk),
        }))
    }
}

impl Split<'_> {
    /// Hands over the split's rows, and returns what it left out.
    pub fn read<E: From<Error>>(
        self,
        options: &InputOptions,
        mut take: impl FnMut(Part) -> Result<(), E>,
    ) -> Result<Skipped, E> {
        let file = self.opened.file;
        match (self.piece, &self.opened.format) {
            (Piece::Text(chunk), InputFormat::Csv(csv)) => {
                let (part, skipped) = csv.read(chunk.text(file)?, chunk.first_line, &options.nulls);
                take(part).map(|()| skipped)
            }
            (Piece::Text(chunk), InputFormat::Json { newline }) => {
                let renamed = |part: Part| {
                    let mut fields = part.fields.to_vec();
                    options.rename(&mut fields);
                    take(Part { fields: &fields, ..part })
                };
                json::read(chunk.text(file)?, *newline, chunk.first_line, options, renamed)
                    .map(|()| Skipped::default())
            }
            (Piece::Rows(rows), InputFormat::Columnar(columnar)) => {
                columnar.read(file, rows, take).map(|()| Skipped::default())
            }
            (Piece::Batch(rows, before), InputFormat::Stream(stream)) => {
                take(stream.part(&rows, before)).map(|()| Skipped::default())
            }
            _ => unreachable!("a file's splits are of its own kind"),
        }
    }
}

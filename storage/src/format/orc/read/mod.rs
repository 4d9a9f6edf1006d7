//! An ORC file's tail, and the way from it to stripes and columns.

mod column;
mod input;
mod runs;
mod statistics;
mod stripe;
mod time;
mod types;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{DataType, Fields};
use orc_rust::proto::{CalendarKind, Footer, Metadata, PostScript};
use parking_lot::Mutex;
use prost::Message;
use skep_layout::SortColumn;

use self::input::{Chunks, Input};
use self::stripe::{Streams, Stripe};
use super::{MAGIC, SOFTWARE};
use crate::format::arrays::leaf_types;
use crate::format::audit::Claim;
use crate::format::columnar::{Columnar, Decoder, Leaf, Request, Wanted, end_to_end};
use crate::format::counting::{CountingReader, Window};
use crate::format::fault::{Fault, Outcome};
use crate::format::marks::{Stored, TimeMarks, Writer};
use crate::format::prune::{ColumnStats, PruningPredicate};
use crate::format::row_set::RowSet;
use crate::format::selection::Selected;

/// Most tails fit in this, so that one read is enough.
const TAIL_GUESS: u64 = 4096;

pub struct OrcFile {
    footer: Footer,
    chunks: Chunks,
    writer_version: u32,
    /// The statistics of the stripes, which only a scan that prunes pays for.
    metadata: OnceLock<Metadata>,
    metadata_span: Range<u64>,
    /// Statistics are asked for a column at a time, and a footer is as long as the table is wide.
    last_stripe: Mutex<Option<(usize, Arc<Streams>)>>,
    fields: Fields,
    blocks: Vec<Range<u64>>,
    marks: TimeMarks,
}

impl OrcFile {
    pub fn open(counting: &CountingReader) -> Outcome<Self> {
        let no_tail = || Fault::damaged("it has no ORC footer: it is cut short, or not ORC");
        let window = Window::new(counting, counting.len(), u64::MAX);
        let tail = window.at_least(counting.len().saturating_sub(TAIL_GUESS), 1)?;
        let (&length, tail) = tail.split_last().ok_or_else(no_tail)?;
        let postscript = &tail[tail.len().checked_sub(length.into()).ok_or_else(no_tail)?..];
        let postscript = PostScript::decode(postscript).map_err(|_| no_tail())?;
        // Hive 0.11 has the word only at the start of the file.
        let is_orc = match &postscript.magic {
            Some(magic) => magic == MAGIC,
            None => {
                postscript.footer_length() > 0 && counting.read(0..counting.len().min(3))? == MAGIC
            }
        };
        if !is_orc {
            return Err(no_tail());
        }
        if postscript.version.first().is_some_and(|&major| major > 0) {
            return Err(Fault::Unsupported("it is in a version of ORC after 0.12".into()));
        }
        let chunks = Chunks::of(&postscript)?;
        let before = |end: u64, length| Some(end.checked_sub(length)?..end);
        let footer_end = counting.len() - 1 - u64::from(length);
        let footer_span = before(footer_end, postscript.footer_length()).ok_or_else(no_tail)?;
        let metadata_span =
            before(footer_span.start, postscript.metadata_length()).ok_or_else(no_tail)?;
        let footer: Footer = Input::new(window, footer_span, chunks).message()?;
        let blocks = stripe_rows(&footer, metadata_span.start)?;
        if footer.encryption.as_ref().is_some_and(|encryption| !encryption.variants.is_empty()) {
            return Err(Fault::Unsupported("it has encrypted columns".into()));
        }
        let (fields, writer_version) = (types::fields(&footer.types)?, postscript.writer_version());
        Ok(Self {
            marks: marks(&footer),
            footer,
            chunks,
            writer_version,
            metadata: OnceLock::new(),
            metadata_span,
            last_stripe: Mutex::default(),
            fields,
            blocks,
        })
    }

    fn is_ours(&self) -> bool {
        self.footer.software_version().starts_with(SOFTWARE)
    }

    fn stride(&self) -> u64 {
        self.footer.row_index_stride().into()
    }

    fn id(&self, column: usize) -> u32 {
        self.footer.types[0].subtypes[column]
    }

    /// Its own, and those of the types inside it.
    fn ids(&self, column: usize) -> Range<u32> {
        self.id(column)..self.footer.types[0].subtypes.get(column + 1).copied().unwrap_or(u32::MAX)
    }

    fn metadata(&self, counting: &CountingReader) -> Outcome<&Metadata> {
        if let Some(metadata) = self.metadata.get() {
            return Ok(metadata);
        }
        let window = Window::new(counting, self.metadata_span.end, u64::MAX);
        let metadata = Input::new(window, self.metadata_span.clone(), self.chunks).message()?;
        Ok(self.metadata.get_or_init(|| metadata))
    }
}

/// Checks that the stripes lie in order before `end`.
fn stripe_rows(footer: &Footer, end: u64) -> Outcome<Vec<Range<u64>>> {
    let mut free = 0;
    for stripe in &footer.stripes {
        let lengths = [stripe.index_length(), stripe.data_length(), stripe.footer_length()];
        let overlaps = stripe.offset() < free;
        free = lengths.into_iter().fold(stripe.offset(), u64::saturating_add);
        if overlaps || free > end {
            return Err(Fault::damaged("its footer places a stripe outside its data"));
        }
    }
    Ok(end_to_end(footer.stripes.iter().map(|stripe| stripe.number_of_rows())))
}

/// Java's writer used the Julian calendar long before it said so.
fn marks(footer: &Footer) -> TimeMarks {
    match footer.calendar() {
        CalendarKind::UnknownCalendar if footer.writer() == 0 => TimeMarks::new(Writer::Hive, []),
        CalendarKind::UnknownCalendar => TimeMarks::new(Writer::Other, []),
        stated => TimeMarks::default().with_calendar(stated == CalendarKind::JulianGregorian),
    }
}

impl Columnar for OrcFile {
    fn fields(&self) -> &Fields {
        &self.fields
    }

    fn blocks(&self) -> &[Range<u64>] {
        &self.blocks
    }

    fn sorting(&self) -> Vec<SortColumn> {
        Vec::new()
    }

    fn stated_rows(&self) -> u64 {
        self.footer.number_of_rows()
    }

    fn marks(&self) -> &TimeMarks {
        &self.marks
    }

    fn leaves(&self, column: usize) -> Vec<Option<Leaf>> {
        let leaf = |data_type: &DataType| match data_type {
            DataType::Date32 => Some(Leaf::Time(Stored::Date)),
            DataType::Timestamp(..) => Some(Leaf::Time(Stored::Clock)),
            _ => None,
        };
        leaf_types(self.fields[column].data_type()).into_iter().map(leaf).collect()
    }

    fn claims(
        &self,
        counting: &CountingReader,
        block: usize,
        column: usize,
    ) -> Outcome<Vec<Claim>> {
        let (id, rows) = (self.id(column), self.footer.stripes[block].number_of_rows());
        let of_file = self.summary(id, self.stated_rows(), self.footer.statistics.get(id as usize));
        let wholes = [ColumnStats { nulls: None, ..of_file }, self.of_stripe(counting, block, id)?];
        let claims = wholes
            .map(|stats| (0..rows, stats))
            .into_iter()
            .chain(self.of_groups(counting, block, id)?);
        Ok(claims.map(|(rows, stats)| Claim { rows, stats }).collect())
    }

    fn ranges_to_read(
        &self,
        counting: &CountingReader,
        block: usize,
        columns: &[Wanted],
    ) -> Outcome<Vec<Range<u64>>> {
        if columns.is_empty() {
            return Ok(Vec::new());
        }
        let stripe = Stripe::open(self, counting, block)?;
        let streams = columns.iter().flat_map(|wanted| stripe.data_spans(self.ids(wanted.column)));
        Ok(streams.chain([stripe.footer_span()]).collect())
    }

    /// The stripe's share of what the file's statistics count.
    fn decoded_size(&self, block: usize, column: usize) -> u64 {
        let ids = self.ids(column);
        let below = self.footer.statistics.iter().take(ids.end as usize).skip(ids.start as usize);
        let sizes = below.map(|stated| {
            let text = stated.string_statistics.as_ref().map_or(0, |strings| strings.sum());
            let binary = stated.binary_statistics.as_ref().map_or(0, |strings| strings.sum());
            text.max(binary) as f64 + stated.number_of_values() as f64 * 8.0
        });
        let rows = self.footer.stripes[block].number_of_rows();
        (sizes.sum::<f64>() * rows as f64 / self.footer.number_of_rows() as f64) as u64
    }

    fn candidates(
        &self,
        counting: &CountingReader,
        block: usize,
        column: usize,
        pruning: &PruningPredicate,
    ) -> Outcome<RowSet> {
        let (id, rows) = (self.id(column), self.footer.stripes[block].number_of_rows());
        if !pruning.may_match(&self.of_stripe(counting, block, id)?) {
            return Ok(RowSet::default());
        }
        if rows <= self.stride() || !pruning.looks_at_values() {
            return Ok(RowSet::all());
        }
        let groups = self.of_groups(counting, block, id)?;
        if groups.is_empty() {
            return Ok(RowSet::all());
        }
        Ok(groups
            .into_iter()
            .filter(|(_, stats)| pruning.may_match(stats))
            .map(|(rows, _)| rows)
            .collect())
    }

    fn decoders(
        &self,
        counting: &CountingReader,
        request: &Request,
    ) -> Outcome<Vec<Box<dyn Decoder>>> {
        if request.columns.is_empty() {
            return Ok(Vec::new());
        }
        let stripe = Stripe::open(self, counting, request.block)?;
        stripe.refuse_null_rows()?;
        let skipped = self.footer.stripes[request.block].number_of_rows() - request.rows.count();
        let decoders = request.columns.iter().map(|wanted| {
            let skips = skipped > self.stride();
            let cursor = stripe.cursor(self.id(wanted.column), wanted.keep_dictionary, skips)?;
            Ok(Box::new(Selected::new(cursor, request.rows)) as _)
        });
        decoders.collect()
    }
}

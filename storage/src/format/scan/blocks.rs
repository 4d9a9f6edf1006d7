//! The scan of a columnar file, one row group or stripe after another.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::ArrayRef;
use itertools::Itertools;
use skep_layout::Column;

use super::ahead::Ahead;
use super::{Piece, Pieces, Scan, ScanColumn, ScanCounts, Seen};
use crate::format::arrays::rows_within;
use crate::format::audit::Audit;
use crate::format::columnar::{Columnar, Decoder, Request, Wanted};
use crate::format::counting::CountingReader;
use crate::format::decoded::join;
use crate::format::fault::{Fault, Outcome};
use crate::format::prune::{ColumnStats, Domain, PruningPredicate};
use crate::format::read::FileReader;
use crate::format::row_set::{RowSet, Walk};

/// Batches of wide rows are cut to about this size.
const BATCH_BYTES: usize = 8 << 20;

pub struct BlockScan {
    file: Arc<dyn Columnar>,
    counting: CountingReader,
    columns: Vec<ScanColumn>,
    /// For each that the file has, its place in `wanted`.
    decoder_of: Vec<Option<usize>>,
    wanted: Vec<Wanted>,
    sieves: Vec<(usize, PruningPredicate)>,
    rows: RowSet,
    row_numbers: bool,
    batch_rows: usize,
    next_block: usize,
    block: Option<Block>,
    audits: bool,
    ahead: Option<Ahead>,
    /// For the blocks that have been looked at ahead, their rows and their bytes.
    foreseen: HashMap<usize, (RowSet, Vec<Range<u64>>)>,
}

struct Block {
    decoders: Vec<Box<dyn Decoder>>,
    /// One for each decoder, or none.
    audits: Vec<Audit>,
    first_row: u64,
    numbers: Option<Walk>,
    rows_left: u64,
    batch_rows: usize,
    /// The decoders of columns so large that a batch of their longest values could be huge.
    uneven: Vec<usize>,
}

impl BlockScan {
    pub fn new(
        reader: &FileReader,
        file: &Arc<dyn Columnar>,
        columns: &[&Column],
        scan: &Scan,
        counting: &CountingReader,
    ) -> Outcome<Self> {
        let mut this = Self {
            file: file.clone(),
            counting: counting.clone(),
            columns: Vec::new(),
            decoder_of: Vec::new(),
            wanted: Vec::new(),
            sieves: Vec::new(),
            rows: scan.rows.clone().unwrap_or_else(RowSet::all),
            row_numbers: scan.row_numbers,
            batch_rows: scan.batch_rows.max(1),
            next_block: 0,
            block: None,
            audits: scan.audits,
            ahead: Ahead::new(reader.source(), scan.ahead_bytes),
            foreseen: HashMap::new(),
        };
        for &column in columns {
            let found = ScanColumn::new(reader, column, scan)?;
            let keep_dictionary =
                column.data_type.is_text() && scan.dictionaries.contains(&column.name);
            this.decoder_of.push(found.place.map(|_| this.wanted.len()));
            this.wanted.extend(found.place.map(|column| Wanted { column, keep_dictionary }));
            this.columns.push(found);
        }
        for predicate in &scan.predicates {
            let column = reader.declared(&predicate.column)?;
            match reader.place_of(column)? {
                _ if reader
                    .mapped(column)
                    .is_some_and(|field| field.subtype.is_shown_as_text()) => {}
                None if reader
                    .mapping
                    .as_ref()
                    .is_some_and(|mapping| mapping.filler(&column.name).is_some()) => {}
                Some(place) => {
                    let conversions = reader.conversions(place, column)?;
                    let domain = match predicate
                        .test
                        .values()
                        .into_iter()
                        .all(|value| conversions.keeps_order_at(value))
                    {
                        true => Domain::of(file.fields()[place].data_type(), &column.data_type),
                        false => Domain::Unordered,
                    };
                    this.sieves.push((place, PruningPredicate::new(&predicate.test, domain)));
                }
                None if PruningPredicate::new(&predicate.test, Domain::Unordered)
                    .may_match(&ColumnStats::ALL_NULL) => {}
                None => this.rows = RowSet::default(),
            }
        }
        Ok(this)
    }

    /// Those that may be wanted, numbered from the block's start.
    fn rows_of(&self, block: usize) -> Outcome<RowSet> {
        let mut rows = self.rows.within(self.file.blocks()[block].clone());
        for (column, pruning) in &self.sieves {
            if !rows.is_empty() {
                rows = rows.intersect(&self.file.candidates(
                    &self.counting,
                    block,
                    *column,
                    pruning,
                )?);
            }
        }
        Ok(rows)
    }

    /// The wanted columns' bytes, unless most of their pages will be passed by. A fault shows in the block's turn.
    fn chunks_of(&mut self, block: usize) -> Vec<Range<u64>> {
        if !self.foreseen.contains_key(&block)
            && let Ok(rows) = self.rows_of(block)
        {
            let span = &self.file.blocks()[block];
            let wanted =
                if 2 * rows.count() > span.end - span.start { &self.wanted[..] } else { &[] };
            let chunks =
                self.file.ranges_to_read(&self.counting, block, wanted).unwrap_or_default();
            self.foreseen.insert(block, (rows, chunks));
        }
        self.foreseen.get(&block).map(|(_, chunks)| chunks.clone()).unwrap_or_default()
    }

    fn open_block(&mut self, block: usize, counts: &mut ScanCounts) -> Outcome<Option<Block>> {
        let rows =
            self.foreseen.remove(&block).map_or_else(|| self.rows_of(block), |it| Ok(it.0))?;
        let span = self.file.blocks()[block].clone();
        let stored_rows = span.end - span.start;
        counts.rows_skipped += stored_rows - rows.count();
        if rows.is_empty() {
            counts.blocks_skipped += 1;
            return Ok(None);
        }
        counts.blocks_read += 1;
        let sizes = self.wanted.iter().map(|wanted| self.file.decoded_size(block, wanted.column));
        let uneven = sizes.clone().positions(|size| size > 4 * BATCH_BYTES as u64).collect();
        let bytes = sizes.fold(0, u64::saturating_add);
        let batch_rows =
            rows_within(BATCH_BYTES, stored_rows as usize, bytes as usize).min(self.batch_rows);
        let request = Request { block, columns: &self.wanted, rows: &rows, batch_rows };
        let audit = |wanted: &Wanted| {
            self.file.claims(&self.counting, block, wanted.column).map(Audit::new)
        };
        Ok(Some(Block {
            audits: self.wanted.iter().filter(|_| self.audits).map(audit).try_collect()?,
            decoders: self.file.decoders(&self.counting, &request)?,
            first_row: span.start,
            numbers: self.row_numbers.then(|| Walk::new(&rows)),
            rows_left: rows.count(),
            batch_rows,
            uneven,
        }))
    }
}

impl Pieces for BlockScan {
    fn next(&mut self, seen: &mut Seen) -> Outcome<Option<Piece>> {
        let Some(piece) = self.begin(seen)? else { return Ok(None) };
        let arrays = (0..self.columns.len())
            .map(|at| self.column(at, piece.rows, None, seen))
            .try_collect()?;
        Ok(Some(Piece { arrays, ..piece }))
    }

    fn begin(&mut self, seen: &mut Seen) -> Outcome<Option<Piece>> {
        loop {
            if let Some(block) = self.block.as_mut().filter(|block| block.rows_left > 0) {
                return block.begin().map(Some);
            }
            self.block = None;
            if self.next_block == self.file.blocks().len() {
                return Ok(None);
            }
            if let Some(mut ahead) = self.ahead.take() {
                ahead.enter(self.next_block..self.file.blocks().len(), |at| self.chunks_of(at));
                self.ahead = Some(ahead);
            }
            self.block = self.open_block(self.next_block, &mut seen.counts)?;
            self.next_block += 1;
        }
    }

    fn column(
        &mut self,
        at: usize,
        rows: usize,
        places: Option<&[u32]>,
        seen: &mut Seen,
    ) -> Outcome<ArrayRef> {
        let (column, count) = (&self.columns[at], places.map_or(rows, <[_]>::len));
        let Some((block, decoder)) = self.block.as_mut().zip(self.decoder_of[at]) else {
            return column.absent(count);
        };
        let name = &column.declared.name;
        let parts = match places {
            Some(places) => block.decoders[decoder].read_at(rows, places),
            None => block.decoders[decoder].read(rows),
        };
        let parts = parts.map_err(|fault| fault.in_column(name))?;
        if parts.iter().map(|part| part.len()).sum::<usize>() != count {
            return Err(Fault::cut_short().in_column(name));
        }
        if let Some(audit) = block.audits.get_mut(decoder) {
            for refuted in parts.iter().map(|part| audit.push(part)).flatten_ok() {
                let (span, how) = refuted?;
                let (first, last) = (block.first_row + span.start + 1, block.first_row + span.end);
                seen.wrong_statistics.push(format!("in `{name}` of rows {first} to {last}, {how}"));
            }
        }
        if count == 0 {
            return column.absent(0);
        }
        join(
            parts
                .iter()
                .filter(|part| !part.is_empty())
                .map(|part| column.finish(part))
                .try_collect()?,
        )
    }
}

impl Block {
    fn begin(&mut self) -> Outcome<Piece> {
        let mut rows = self.rows_left.min(self.batch_rows as u64) as usize;
        for decoder in &self.uneven {
            rows = rows.min(self.decoders[*decoder].rows_within(BATCH_BYTES)?.unwrap_or(rows));
        }
        self.rows_left -= rows as u64;
        Ok(Piece {
            rows,
            arrays: Vec::new(),
            numbers: self.numbers.as_mut().map(|walk| walk.numbers(rows, self.first_row)),
        })
    }
}

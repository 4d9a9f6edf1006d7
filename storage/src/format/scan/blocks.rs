//! The scan of a columnar file, one row group or stripe after another.

use std::sync::Arc;
use std::vec;

use arrow::array::{ArrayRef, new_null_array};
use itertools::Itertools;
use skep_layout::Column;

use super::{Piece, Pieces, Scan, ScanCounts};
use crate::format::arrays::{payload_bytes, rows_within};
use crate::format::columnar::{Columnar, Decoder, Request, Wanted};
use crate::format::conform::conform;
use crate::format::counting::CountingReader;
use crate::format::decoded::join;
use crate::format::fault::{Fault, Outcome};
use crate::format::prune::{ColumnStats, Domain, PruningPredicate};
use crate::format::read::FileReader;
use crate::format::row_set::{RowSet, Walk};
use crate::format::time::Clock;

/// Batches of wide rows are cut to about this size.
const BATCH_BYTES: usize = 8 << 20;
/// Joining parts of lists that hold this much each costs more than a batch for each part does.
const LARGE_PART_BYTES: usize = 16 << 10;

pub struct BlockScan {
    file: Arc<dyn Columnar>,
    counting: CountingReader,
    /// Each with whether the file has it; those that it has are in `wanted`, in the same order.
    columns: Vec<(Column, bool)>,
    wanted: Vec<Wanted>,
    sieves: Vec<(usize, PruningPredicate)>,
    rows: RowSet,
    row_numbers: bool,
    batch_rows: usize,
    next_block: usize,
    block: Option<Block>,
    decoded: vec::IntoIter<Piece>,
}

struct Block {
    decoders: Vec<Box<dyn Decoder>>,
    first_row: u64,
    numbers: Option<Walk>,
    rows_left: u64,
    batch_rows: usize,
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
            wanted: Vec::new(),
            sieves: Vec::new(),
            rows: scan.rows.clone().unwrap_or_else(RowSet::all),
            row_numbers: scan.row_numbers,
            batch_rows: scan.batch_rows.max(1),
            next_block: 0,
            block: None,
            decoded: vec::IntoIter::default(),
        };
        for &column in columns {
            let place = reader.place_of(column)?;
            let keep_dictionary =
                column.data_type.is_text() && scan.dictionaries.contains(&column.name);
            this.wanted.extend(place.map(|column| Wanted { column, keep_dictionary }));
            this.columns.push((column.clone(), place.is_some()));
        }
        for predicate in &scan.predicates {
            let column = reader.declared(&predicate.column)?;
            match reader.place_of(column)? {
                Some(place) => {
                    let domain = Domain::of(file.fields()[place].data_type(), &column.data_type);
                    this.sieves.push((place, PruningPredicate::new(&predicate.test, domain)));
                }
                None if PruningPredicate::new(&predicate.test, Domain::Unordered)
                    .may_match(&ColumnStats::ALL_NULL) => {}
                None => this.rows = RowSet::default(),
            }
        }
        Ok(this)
    }

    fn open_block(&self, block: usize, counts: &mut ScanCounts) -> Outcome<Option<Block>> {
        let span = self.file.blocks()[block].clone();
        let mut rows = self.rows.within(span.clone());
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
        let stored_rows = span.end - span.start;
        counts.rows_skipped += stored_rows - rows.count();
        if rows.is_empty() {
            counts.blocks_skipped += 1;
            return Ok(None);
        }
        counts.blocks_read += 1;
        let sizes = self.wanted.iter().map(|wanted| self.file.decoded_size(block, wanted.column));
        let bytes = sizes.fold(0, u64::saturating_add);
        let batch_rows =
            rows_within(BATCH_BYTES, stored_rows as usize, bytes as usize).min(self.batch_rows);
        let request = Request { block, columns: &self.wanted, rows: &rows, batch_rows };
        Ok(Some(Block {
            decoders: self.file.decoders(&self.counting, &request)?,
            first_row: span.start,
            numbers: self.row_numbers.then(|| Walk::new(&rows)),
            rows_left: rows.count(),
            batch_rows,
        }))
    }
}

impl Pieces for BlockScan {
    fn next(&mut self, clock: &mut Clock, counts: &mut ScanCounts) -> Outcome<Option<Piece>> {
        loop {
            if let Some(piece) = self.decoded.next() {
                return Ok(Some(piece));
            }
            if let Some(block) = self.block.as_mut().filter(|block| block.rows_left > 0) {
                self.decoded = block.read(&self.columns, clock)?.into_iter();
                continue;
            }
            self.block = None;
            if self.next_block == self.file.blocks().len() {
                return Ok(None);
            }
            self.block = self.open_block(self.next_block, counts)?;
            self.next_block += 1;
        }
    }
}

impl Block {
    fn read(&mut self, columns: &[(Column, bool)], clock: &mut Clock) -> Outcome<Vec<Piece>> {
        let rows = self.rows_left.min(self.batch_rows as u64) as usize;
        self.rows_left -= rows as u64;
        let mut decoders = self.decoders.iter_mut();
        let mut read = |column: &Column, stored: bool| {
            let Some(decoder) = stored.then(|| decoders.next()).flatten() else {
                return Ok(vec![new_null_array(&column.data_type.to_arrow(clock.unit), rows)]);
            };
            let parts = decoder.read(rows)?;
            if parts.iter().map(|part| part.len()).sum::<usize>() != rows {
                return Err(Fault::cut_short());
            }
            parts.iter().map(|part| conform(part, &column.data_type, clock)).collect()
        };
        let mut parts: Vec<_> = (columns.iter())
            .map(|(column, stored)| read(column, *stored).map_err(|f| f.in_column(&column.name)))
            .try_collect()?;
        let leader = parts.iter().position(|parts| are_large_lists(parts));
        let leader = leader.map(|position| (position, parts.remove(position)));
        let arrays: Vec<_> = parts.into_iter().map(join).try_collect()?;
        let mut piece = |rows, arrays| {
            let numbers = self.numbers.as_mut().map(|walk| walk.numbers(rows, self.first_row));
            Piece { rows, arrays, numbers }
        };
        let Some((position, lists)) = leader else { return Ok(vec![piece(rows, arrays)]) };
        let mut end = 0;
        let beside = |lists: ArrayRef| {
            let rows = lists.len();
            let mut arrays = arrays.iter().map(|array| array.slice(end, rows)).collect_vec();
            arrays.insert(position, lists);
            end += rows;
            piece(rows, arrays)
        };
        Ok(lists.into_iter().filter(|lists| !lists.is_empty()).map(beside).collect())
    }
}

fn are_large_lists(parts: &[ArrayRef]) -> bool {
    parts.len() > 1
        && parts[0].data_type().is_nested()
        && parts.iter().map(payload_bytes).sum::<usize>() >= parts.len() * LARGE_PART_BYTES
}

//! The in-memory sort: a radix sort on one 64-bit word of the key at a time.
//!
//! Rows that tie on a word go on to the next word, then to the next column. A round sorts on the
//! highest 32 bits in which its words differ, packed with the row number into one `u64`.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow::compute::concat;
use arrow::error::ArrowError;
use skep_layout::simd::{deal, vectorised};

use super::gather::take_rows;
use super::keys::{KeyColumn, Order, SortKeys};

/// Fewer rows than this are compared directly.
const FEW_ROWS: usize = 32;
/// Below this, clearing the counters costs more than radix passes save.
const RADIX_ROWS: usize = 512;
/// 2,048 counters and as many write positions stay in the first-level cache.
const DIGIT_BITS: u32 = 11;

/// The row numbers of `batch` in `order`.
pub fn sort_indices(batch: &RecordBatch, order: &Order) -> Result<Vec<u32>, ArrowError> {
    Ok(Radix::sort(&SortKeys::new(batch, order)?, batch.num_rows()))
}

/// The rows of all `batches`, of which there is at least one, as one batch in `order`.
///
/// Works a column at a time, so that each gather reads memory that was just written.
pub fn sort_batch(batches: &[RecordBatch], order: &Order) -> Result<RecordBatch, ArrowError> {
    let schema = batches[0].schema();
    let whole = |column: usize| {
        let parts: Vec<&dyn Array> =
            batches.iter().map(|batch| batch.column(column).as_ref()).collect();
        concat(&parts)
    };
    let columns = order.keys().iter().map(|key| KeyColumn::new(&whole(key.column)?, key.direction));
    let rows = batches.iter().map(RecordBatch::num_rows).sum();
    let indices = Radix::sort(&SortKeys { columns: columns.collect::<Result<_, _>>()? }, rows);
    let indices = (!indices.is_sorted()).then(|| UInt32Array::from(indices));
    let sorted = |column: usize| match &indices {
        Some(indices) => take_rows(&whole(column)?, indices),
        None => whole(column),
    };
    let columns: Vec<ArrayRef> =
        (0..schema.fields().len()).map(sorted).collect::<Result<_, _>>()?;
    RecordBatch::try_new_with_options(
        schema,
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )
}

/// The row numbers by cell, and the cells in that order. `None` if there are too many cells to count.
pub(super) fn sort_cells(cells: &[u32]) -> Option<(Vec<u32>, Vec<u32>)> {
    let (low, high) = vectorised(
        #[inline(always)]
        || cells.iter().fold((u32::MAX, 0), |(low, high), cell| (low.min(*cell), high.max(*cell))),
    );
    let span = Some(high.checked_sub(low)? as usize).filter(|span| *span <= 4 * cells.len())?;
    let (mut next, mut sorted) = (vec![0_u32; span + 1], Vec::with_capacity(cells.len()));
    cells.iter().for_each(|cell| next[(cell - low) as usize] += 1);
    for (cell, slot) in (low..=high).zip(&mut next) {
        let count = std::mem::replace(slot, sorted.len() as u32);
        sorted.extend(std::iter::repeat_n(cell, count as usize));
    }
    let mut rows = vec![0; cells.len()];
    for (row, cell) in (0..).zip(cells) {
        deal(&mut rows, &mut next[(cell - low) as usize], row);
    }
    Some((rows, sorted))
}

/// How much of the key a group of rows is known to share.
#[derive(Clone, Copy)]
enum Step {
    /// Every column before this one.
    Column(usize),
    /// That, no NULL in `column`, and its words before `depth`.
    Word { column: usize, depth: usize },
}

struct Radix<'a> {
    keys: &'a SortKeys,
    /// Within a group that still ties, row numbers always ascend. That makes the sort stable.
    rows: Vec<u32>,
    pending: Vec<(Range<usize>, Step)>,
}

impl<'a> Radix<'a> {
    fn sort(keys: &'a SortKeys, count: usize) -> Vec<u32> {
        let mut radix = Self { keys, rows: (0..count as u32).collect(), pending: Vec::new() };
        let (mut words, mut spare) = (Vec::new(), Vec::new());
        radix.refine(0..count, Step::Column(0));
        while let Some((group, step)) = radix.pending.pop() {
            match step {
                Step::Column(column) => radix.split_nulls(group, column),
                Step::Word { column, depth } => {
                    radix.sort_word(group, column, depth, &mut words, &mut spare)
                }
            }
        }
        radix.rows
    }

    #[inline]
    fn refine(&mut self, group: Range<usize>, step: Step) {
        let (Step::Column(column) | Step::Word { column, .. }) = step;
        let keys = self.keys;
        if group.len() < 2 || column == keys.columns.len() {
            return;
        }
        if group.len() < FEW_ROWS {
            self.rows[group]
                .sort_by(|&a, &b| keys.compare_from(column, a as usize, keys, b as usize));
        } else {
            self.pending.push((group, step));
        }
    }

    fn split_nulls(&mut self, group: Range<usize>, column: usize) {
        let key = &self.keys.columns[column];
        let (values, nulls) = (Step::Word { column, depth: 0 }, Step::Column(column + 1));
        if key.nulls.is_none() {
            return self.refine(group, values);
        }
        let nulls_first = key.direction.nulls_first();
        let rows = &mut self.rows[group.clone()];
        let (front, back): (Vec<u32>, Vec<u32>) =
            rows.iter().partition(|&&row| key.is_valid(row as usize) != nulls_first);
        rows[..front.len()].copy_from_slice(&front);
        rows[front.len()..].copy_from_slice(&back);
        let middle = group.start + front.len();
        let (first, second) = if nulls_first { (nulls, values) } else { (values, nulls) };
        self.refine(group.start..middle, first);
        self.refine(middle..group.end, second);
    }

    fn sort_word(
        &mut self,
        group: Range<usize>,
        column: usize,
        depth: usize,
        words: &mut Vec<u64>,
        spare: &mut Vec<u64>,
    ) {
        let key = &self.keys.columns[column];
        let rows = &mut self.rows[group.clone()];
        key.words(rows, depth, words);
        let (low, high) =
            words.iter().fold((u64::MAX, 0), |(low, high), &word| (low.min(word), high.max(word)));
        let bits = u64::BITS - (high - low).leading_zeros();
        let dropped = bits.saturating_sub(32);
        for (word, &row) in words.iter_mut().zip(rows.iter()) {
            *word = (*word - low) >> dropped << 32 | u64::from(row);
        }
        sort_packed(words, spare, bits - dropped);
        for (row, &word) in rows.iter_mut().zip(words.iter()) {
            *row = word as u32;
        }
        let mut start = group.start;
        for tied in words.chunk_by(|a, b| a >> 32 == b >> 32) {
            let step = if dropped > 0 {
                Step::Word { column, depth }
            } else if key.continues(low + (tied[0] >> 32), depth) {
                Step::Word { column, depth: depth + 1 }
            } else {
                Step::Column(column + 1)
            };
            self.refine(start..start + tied.len(), step);
            start += tied.len();
        }
    }
}

/// Sorts values whose low halves already ascend, and whose high halves use only `bits` bits.
fn sort_packed(packed: &mut Vec<u64>, spare: &mut Vec<u64>, bits: u32) {
    if packed.is_sorted() {
        return;
    }
    if packed.len() < RADIX_ROWS {
        return packed.sort_unstable();
    }
    let passes = bits.div_ceil(DIGIT_BITS);
    let width = bits.div_ceil(passes);
    spare.resize(packed.len(), 0);
    for pass in 0..passes {
        let digit = |value: u64| {
            (value >> (32 + pass * width) & ((1 << width) - 1)) as usize % (1 << DIGIT_BITS)
        };
        let mut next = [0_u32; 1 << DIGIT_BITS];
        for &value in packed.iter() {
            next[digit(value)] += 1;
        }
        let mut total = 0;
        for slot in &mut next[..1 << width] {
            total += std::mem::replace(slot, total);
        }
        for &value in packed.iter() {
            deal(spare, &mut next[digit(value)], value);
        }
        std::mem::swap(packed, spare);
    }
}

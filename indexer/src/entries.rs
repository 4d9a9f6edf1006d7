//! Folds rows, sorted by key and file, into the rows of an index table.

#[cfg(test)]
mod tests;
mod totals;

use std::iter::Peekable;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, Int64Array, ListArray, RecordBatch, StringArray, UInt32Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{partition, take};
use arrow::datatypes::{DataType, Field, Int64Type, SchemaRef, UInt32Type};
use skep_layout::IndexKind;
use skep_storage::runs::Sorted;

use crate::ewah::EwahBuilder;
use crate::{IndexLayout, Result};
use totals::Total;

/// A key with more rows in one file gets several entries, so that an entry always fits in memory.
const MOST_ROWS_PER_ENTRY: usize = 1 << 20;

/// Rows of one batch that belong to one entry.
struct Stretch {
    rows: Range<usize>,
    /// False if the entry goes on in the next batch.
    closes: bool,
}

/// Takes batches of the key columns, the file's number, the row's number, and then the
/// [`IndexLayout::measures`]. The entries do not depend on where those batches begin and end.
pub(crate) struct Entries {
    rows: Peekable<Sorted>,
    schema: SchemaRef,
    keys: usize,
    files: StringArray,
    positions: Positions,
    totals: Vec<Total>,
    /// How many rows the unfinished entry has.
    open_rows: usize,
}

impl Entries {
    pub fn new(layout: &IndexLayout, files: StringArray, rows: Sorted) -> Self {
        let keys = layout.keys.len();
        let total = |aggregate| Total::new(aggregate, layout, keys + 2);
        Self {
            rows: rows.peekable(),
            schema: layout.schema(),
            keys,
            files,
            positions: match layout.index.kind {
                IndexKind::Bitmap => Positions::Bitmap(EwahBuilder::default()),
                _ => Positions::Offsets(Vec::new()),
            },
            totals: layout.index.aggregates.iter().map(total).collect(),
            open_rows: 0,
        }
    }

    /// Whether a sum among the entries drawn so far outgrew its type.
    pub fn overflowed(&self) -> bool {
        self.totals.iter().any(|total| total.overflowed)
    }

    fn fold(&mut self, batch: &RecordBatch) -> Result<RecordBatch> {
        let stretches = self.stretches(batch)?;
        let closed = stretches.iter().filter(|stretch| stretch.closes);
        let heads = UInt32Array::from_iter_values(closed.map(|stretch| stretch.rows.start as u32));
        let head_of = |column: &ArrayRef| take(column, &heads, None);
        let (keys, rest) = batch.columns().split_at(self.keys);
        let mut columns = keys.iter().map(head_of).collect::<Result<Vec<_>, _>>()?;
        columns.push(take(&self.files, head_of(&rest[0])?.as_primitive::<UInt32Type>(), None)?);
        if let Positions::Bitmap(_) = self.positions {
            columns.push(Arc::new(Int64Array::from_value(0, heads.len())));
        }
        columns.push(self.positions.fold(rest[1].as_primitive::<Int64Type>().values(), &stretches));
        for total in &mut self.totals {
            columns.push(total.fold(batch, &stretches)?);
        }
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }

    fn stretches(&mut self, batch: &RecordBatch) -> Result<Vec<Stretch>> {
        let identity = &batch.columns()[..=self.keys];
        let last = batch.num_rows() - 1;
        let goes_on = matches!(self.rows.peek(), Some(Ok(next)) if {
            identity.iter().zip(next.columns()).all(|(a, b)| *a.slice(last, 1) == *b.slice(0, 1))
        });
        let mut stretches = Vec::new();
        for Range { mut start, end } in partition(identity)?.ranges() {
            while start < end {
                let stop = end.min(start + MOST_ROWS_PER_ENTRY - self.open_rows);
                self.open_rows += stop - start;
                let closes = self.open_rows == MOST_ROWS_PER_ENTRY || stop <= last || !goes_on;
                if closes {
                    self.open_rows = 0;
                }
                stretches.push(Stretch { rows: start..stop, closes });
                start = stop;
            }
        }
        Ok(stretches)
    }
}

impl Iterator for Entries {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match self.rows.next()?.map_err(Into::into).and_then(|batch| self.fold(&batch)) {
                Ok(entries) if entries.num_rows() == 0 => {}
                entries => return Some(entries),
            }
        }
    }
}

/// The row numbers of the unfinished entry.
enum Positions {
    Offsets(Vec<i64>),
    Bitmap(EwahBuilder),
}

impl Positions {
    fn fold(&mut self, row_numbers: &[i64], stretches: &[Stretch]) -> ArrayRef {
        let (mut items, mut ends) = (Vec::new(), vec![0]);
        for Stretch { rows, closes } in stretches {
            let row_numbers = &row_numbers[rows.clone()];
            match self {
                Self::Offsets(open) => open.extend(row_numbers),
                Self::Bitmap(open) => row_numbers.iter().for_each(|&row| open.set(row as u64)),
            }
            if *closes {
                match self {
                    Self::Offsets(open) => items.append(open),
                    Self::Bitmap(open) => items.extend(std::mem::take(open).finish().to_hive()),
                }
                ends.push(items.len() as i32);
            }
        }
        let item = Arc::new(Field::new_list_field(DataType::Int64, true));
        let items = Arc::new(Int64Array::from(items));
        Arc::new(ListArray::new(item, OffsetBuffer::new(ends.into()), items, None))
    }
}

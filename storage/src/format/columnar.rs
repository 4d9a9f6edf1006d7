//! What a columnar format must offer to be scanned.

use std::ops::Range;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::Fields;
use skep_layout::SortColumn;

use super::audit::Claim;
use super::counting::CountingReader;
use super::fault::Outcome;
use super::marks::{Stored, TimeMarks};
use super::prune::PruningPredicate;
use super::row_set::RowSet;

/// A file whose footer has been read. A block is a row group or a stripe.
pub(super) trait Columnar: Send + Sync {
    /// The stored columns. A decoder may give text and timestamps in another form.
    fn fields(&self) -> &Fields;

    fn blocks(&self) -> &[Range<u64>];

    fn sorting(&self) -> Vec<SortColumn>;

    /// What the footer gives as the sum of the blocks' rows.
    fn stated_rows(&self) -> u64;

    fn marks(&self) -> &TimeMarks;

    /// What each leaf of a column holds, if its values may need a conversion.
    fn leaves(&self, column: usize) -> Vec<Option<Leaf>>;

    /// All that statistics say of one column of a block.
    fn claims(&self, counting: &CountingReader, block: usize, column: usize)
    -> Outcome<Vec<Claim>>;

    /// Where one column of a block is stored, if that is known without reading.
    fn stored_ranges(&self, _block: usize, _column: usize) -> Vec<Range<u64>> {
        Vec::new()
    }

    /// All that the decoders of these columns read of a block.
    fn ranges_to_read(
        &self,
        _counting: &CountingReader,
        block: usize,
        columns: &[Wanted],
    ) -> Outcome<Vec<Range<u64>>> {
        Ok(columns.iter().flat_map(|wanted| self.stored_ranges(block, wanted.column)).collect())
    }

    /// About how many bytes one column of a block decodes to.
    fn decoded_size(&self, block: usize, column: usize) -> u64;

    /// The rows of a block that statistics do not rule out, numbered from its start.
    fn candidates(
        &self,
        counting: &CountingReader,
        block: usize,
        column: usize,
        pruning: &PruningPredicate,
    ) -> Outcome<RowSet>;

    /// One decoder for each wanted column.
    fn decoders(
        &self,
        counting: &CountingReader,
        request: &Request,
    ) -> Outcome<Vec<Box<dyn Decoder>>>;
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Leaf {
    Time(Stored),
    Uuid,
}

pub struct Request<'a> {
    pub block: usize,
    pub columns: &'a [Wanted],
    /// Numbered from the start of the block, and not empty.
    pub rows: &'a RowSet,
    pub batch_rows: usize,
}

#[derive(Clone)]
pub struct Wanted {
    /// Its place among the stored columns.
    pub column: usize,
    pub keep_dictionary: bool,
}

pub trait Decoder: Send {
    /// The next of the requested rows: a whole batch of them, or all that are left. They may come
    /// in parts, each in the type that was cheapest to make.
    fn read(&mut self, rows: usize) -> Outcome<Vec<ArrayRef>>;

    /// Of those rows, the ones at these ascending places.
    fn read_at(&mut self, rows: usize, places: &[u32]) -> Outcome<Vec<ArrayRef>> {
        pick(self.read(rows)?, places)
    }

    /// How many of the next rows are sure to decode to about `bytes` or fewer, if it can tell.
    fn rows_within(&mut self, _bytes: usize) -> Outcome<Option<usize>> {
        Ok(None)
    }
}

pub fn pick(parts: Vec<ArrayRef>, mut places: &[u32]) -> Outcome<Vec<ArrayRef>> {
    let (mut picked, mut start) = (Vec::new(), 0);
    for part in parts {
        let here;
        let end = start + part.len() as u32;
        (here, places) = places.split_at(places.partition_point(|place| *place < end));
        picked.push(take(
            &part,
            &UInt32Array::from_iter_values(here.iter().map(|place| place - start)),
            None,
        )?);
        start = end;
    }
    Ok(picked)
}

/// The row numbers of blocks that hold so many rows each.
pub fn end_to_end(counts: impl Iterator<Item = u64>) -> Vec<Range<u64>> {
    let place = |end: &mut u64, count| {
        let start = std::mem::replace(end, end.saturating_add(count));
        Some(start..*end)
    };
    counts.scan(0, place).collect()
}

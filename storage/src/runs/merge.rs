//! A streaming merge of sorted sources.
//!
//! It holds one batch of each. Nothing still unread can sort before the smallest of those batches'
//! last rows, so each round cuts every batch there and sorts the pieces together. That trades a
//! heap operation per row for a few binary searches and a radix sort per batch.

use std::cmp::Ordering;

use arrow::array::RecordBatch;
use arrow::error::ArrowError;

use super::keys::{Order, SortKeys};
use super::radix::sort_batch;

/// Merges `sources`, each already in `order`. Rows that tie come in the order of their sources.
pub fn merge<S, E>(sources: Vec<S>, order: &Order) -> Merge<S>
where
    S: Iterator<Item = Result<RecordBatch, E>>,
    E: From<ArrowError>,
{
    Merge {
        sources: sources.into_iter().map(|batches| Source { batches, head: None }).collect(),
        order: order.clone(),
    }
}

/// The iterator that [`merge`] returns. It ends after its first error.
pub struct Merge<S> {
    sources: Vec<Source<S>>,
    order: Order,
}

struct Source<S> {
    batches: S,
    head: Option<Head>,
}

struct Head {
    batch: RecordBatch,
    keys: SortKeys,
    taken: usize,
}

impl Head {
    fn last(&self) -> usize {
        self.batch.num_rows() - 1
    }

    /// The first untaken row whose place against `bound`'s last row is not `wanted`.
    fn cut(&self, bound: &Self, wanted: fn(Ordering) -> bool) -> usize {
        let (mut low, mut high) = (self.taken, self.batch.num_rows());
        while low < high {
            let middle = low.midpoint(high);
            if wanted(self.keys.compare(middle, &bound.keys, bound.last())) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }
}

impl<S, E> Merge<S>
where
    S: Iterator<Item = Result<RecordBatch, E>>,
    E: From<ArrowError>,
{
    /// Gives every source a head with untaken rows, and drops the sources that have ended.
    fn refill(&mut self) -> Result<(), E> {
        for source in &mut self.sources {
            while source.head.is_none() {
                let Some(batch) = source.batches.next().transpose()? else { break };
                if batch.num_rows() > 0 {
                    source.head =
                        Some(Head { keys: SortKeys::new(&batch, &self.order)?, batch, taken: 0 });
                }
            }
        }
        self.sources.retain(|source| source.head.is_some());
        Ok(())
    }

    fn round(&mut self) -> Result<Option<RecordBatch>, E> {
        if let [Source { batches, head: None }] = self.sources.as_mut_slice() {
            return batches.next().transpose();
        }
        self.refill()?;
        let heads: Vec<&Head> =
            self.sources.iter().filter_map(|source| source.head.as_ref()).collect();
        let by_last_row = |a: &&Head, b: &&Head| a.keys.compare(a.last(), &b.keys, b.last());
        let Some((first, bound)) = heads.iter().enumerate().min_by(|a, b| by_last_row(a.1, b.1))
        else {
            return Ok(None);
        };
        let cut = |(position, head): (usize, &&Head)| match position.cmp(&first) {
            Ordering::Less => head.cut(bound, Ordering::is_le),
            Ordering::Equal => head.batch.num_rows(),
            // The bounding source may hold more rows that tie, and those go first.
            Ordering::Greater => head.cut(bound, Ordering::is_lt),
        };
        let cuts: Vec<usize> = heads.iter().enumerate().map(cut).collect();
        let mut pieces = Vec::new();
        for (source, cut) in self.sources.iter_mut().zip(cuts) {
            if let Some(head) = source.head.as_mut().filter(|head| cut > head.taken) {
                pieces.push(head.batch.slice(head.taken, cut - head.taken));
                head.taken = cut;
            }
            source.head.take_if(|head| head.taken == head.batch.num_rows());
        }
        Ok(if pieces.len() == 1 { pieces.pop() } else { Some(sort_batch(&pieces, &self.order)?) })
    }
}

impl<S, E> Iterator for Merge<S>
where
    S: Iterator<Item = Result<RecordBatch, E>>,
    E: From<ArrowError>,
{
    type Item = Result<RecordBatch, E>;

    fn next(&mut self) -> Option<Self::Item> {
        self.round().inspect_err(|_| self.sources.clear()).transpose()
    }
}

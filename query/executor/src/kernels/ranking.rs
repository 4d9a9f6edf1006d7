//! `row_number`, `rank` and `dense_rank` over sorted rows, and the rows that can rank high.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{concat, filter_record_batch, partition};
use arrow::datatypes::DataType;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_layout::order::RowComparator;
use skep_storage::runs::Order;

use super::batch::pick;
use super::key_table::{ABSENT, KeyTable};
use super::words::words;
use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ranking {
    RowNumber,
    Rank,
    DenseRank,
}

/// Ranks batch after batch, so a partition may be of any size.
pub struct Ranker<'a> {
    /// The partition's columns, then those of ORDER BY.
    order: &'a Order,
    partition_columns: usize,
    /// The keys of the last row, and its value for each [`Ranking`].
    last: Option<Vec<ArrayRef>>,
    ranks: [u64; 3],
}

impl<'a> Ranker<'a> {
    pub fn new(order: &'a Order, partition_columns: usize) -> Self {
        Self { order, partition_columns, last: None, ranks: [0; 3] }
    }

    /// A column for each [`Ranking`], in their order. The batch is not empty.
    pub fn rank(&mut self, batch: &RecordBatch) -> Result<[ArrayRef; 3]> {
        let (rows, keys) = (
            batch.num_rows(),
            self.order.keys().iter().map(|key| Arc::clone(batch.column(key.column))).collect_vec(),
        );
        let (partitions, peers) =
            (self.starts(&keys[..self.partition_columns], rows)?, self.starts(&keys, rows)?);
        let mut columns = [(); 3].map(|()| Vec::with_capacity(rows));
        for (starts_partition, starts_peers) in partitions.into_iter().zip(peers) {
            let [number, rank, dense] = if starts_partition { [0; 3] } else { self.ranks };
            self.ranks = if starts_peers {
                [number + 1, number + 1, dense + 1]
            } else {
                [number + 1, rank, dense]
            };
            columns.iter_mut().zip(self.ranks).for_each(|(column, rank)| column.push(rank));
        }
        self.last = Some(keys.iter().map(|key| key.slice(rows - 1, 1)).collect());
        Ok(columns.map(|ranks| Arc::new(UInt64Array::from(ranks)) as ArrayRef))
    }

    /// Whether each row differs from the one before it in these leading keys.
    fn starts(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<bool>> {
        let mut starts = vec![false; rows];
        if !keys.is_empty() {
            partition(keys)?.ranges().into_iter().for_each(|equal| starts[equal.start] = true);
        }
        let directions =
            self.order.keys()[..keys.len()].iter().map(|key| key.direction).collect_vec();
        starts[0] = match &self.last {
            Some(last) => {
                RowComparator::new(&last[..keys.len()], keys, &directions)?.compare(0, 0).is_ne()
            }
            None => true,
        };
        Ok(starts)
    }
}

/// The rows with one of the `most` best values of their partition in `batches`, which are in any order.
/// No other row can rank that high by any [`Ranking`], and these keep their ranks if they do.
pub fn contenders(
    batches: &[RecordBatch],
    order: &Order,
    partition_columns: usize,
    most: usize,
) -> Result<Vec<RecordBatch>> {
    let Some(first) = batches.first() else { return Ok(Vec::new()) };
    let (columns, directions): (Vec<_>, Vec<_>) =
        order.keys().iter().map(|key| (key.column, key.direction)).unzip();
    let (key, values) = columns.split_at(partition_columns);
    let whole =
        |at: &usize| concat(&batches.iter().map(|batch| &**batch.column(*at)).collect_vec());
    let values: Vec<_> = values.iter().map(whole).try_collect()?;
    let rows = batches.iter().map(RecordBatch::num_rows).sum();
    let (mut partitions, mut count) = (Vec::with_capacity(rows), 1);
    if !key.is_empty() {
        let mut table =
            KeyTable::new(key.iter().map(|at| first.column(*at).data_type()), rows / 4)?;
        for batch in batches {
            partitions.extend(table.intern(&pick(batch, key))?);
        }
        count = table.len();
    }
    partitions.resize(rows, 0);
    let stays = match (&values[..], &directions[partition_columns..]) {
        ([column], [direction])
            if column.null_count() == 0 && is_signed_word(column.data_type()) =>
        {
            let (words, flip) = (words(column), -i64::from(direction.descends()));
            let value = |row: usize| words[row] as i64 ^ flip;
            match most {
                1 => are_least(&partitions, count, value),
                _ => among_best(&partitions, count, most, |a, b| value(a).cmp(&value(b))),
            }
        }
        (values, directions) => {
            let rows = RowComparator::new(values, values, directions)?;
            among_best(&partitions, count, most, |a, b| rows.compare(a, b))
        }
    };
    let mut start = 0;
    let kept = |batch: &RecordBatch| {
        let own = stays.slice(start, batch.num_rows());
        start += own.len();
        filter_record_batch(batch, &BooleanArray::new(own, None))
    };
    Ok(batches.iter().map(kept).try_collect()?)
}

/// [`among_best`] for the best value alone, which takes no branch.
fn are_least(partitions: &[u32], count: usize, value: impl Fn(usize) -> i64) -> BooleanBuffer {
    let mut least = vec![i64::MAX; count];
    for (row, partition) in partitions.iter().enumerate() {
        least[*partition as usize] = value(row).min(least[*partition as usize]);
    }
    BooleanBuffer::collect_bool(partitions.len(), |row| {
        value(row) == least[partitions[row] as usize]
    })
}

/// Whether its [`words`] are in the order of its values.
fn is_signed_word(data_type: &DataType) -> bool {
    use DataType::{Date32, Decimal128, Timestamp};
    data_type.is_signed_integer()
        || matches!(data_type, Date32 | Timestamp(..) | Decimal128(..=18, _))
}

/// `partitions` has each row's, of `count`.
fn among_best(
    partitions: &[u32],
    count: usize,
    most: usize,
    compare: impl Fn(usize, usize) -> Ordering,
) -> BooleanBuffer {
    let against = |row: usize, other: u32| {
        if other == ABSENT { Ordering::Less } else { compare(row, other as usize) }
    };
    // For each partition, a row of each of its best values, in order.
    let mut best = vec![ABSENT; count * most];
    for (row, partition) in partitions.iter().enumerate() {
        let best = &mut best[*partition as usize * most..][..most];
        let beaten = best.iter().rev().take_while(|other| against(row, **other).is_lt()).count();
        let place = most - beaten;
        if beaten > 0 && (place == 0 || against(row, best[place - 1]).is_gt()) {
            for at in (place + 1..most).rev() {
                best[at] = best[at - 1];
            }
            best[place] = row as u32;
        }
    }
    let stays = |row: usize| against(row, best[partitions[row] as usize * most + most - 1]).is_le();
    BooleanBuffer::collect_bool(partitions.len(), stays)
}

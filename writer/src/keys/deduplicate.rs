//! Decides which of the rows that share a key stays.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use arrow::datatypes::{UInt32Type, UInt64Type};
use itertools::Itertools;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use skep_layout::Direction;
use skep_layout::order::RowComparator;
use skep_metastore::Table;
use skep_runtime::Resources;
use skep_storage::runs::{Order, SortKeys, Sorter};

use super::dropped::Losers;
use super::suspects::{Kind, Mark, RANGE_BITS, StoredFile, Suspects};
use super::{Dropped, UniqueKey, describe};
use crate::Result;
use crate::error::{KeyFault, ShownRow};
use crate::intake::Arrived;

/// How many keys an error shows.
const SHOWN_KEYS: usize = 3;

pub(super) fn hold(
    arrived: &Arrived,
    key: &UniqueKey,
    suspects: &Suspects,
    keep: &(dyn Fn(&RecordBatch) -> Result<()> + Sync),
) -> Result<Dropped> {
    let (table, dropped) = (&arrived.snapshot.table, Mutex::new(Dropped::default()));
    let lose = |rows: &RecordBatch, losers| {
        keep(rows).map(|()| dropped.lock().add(losers, arrived, &suspects.files))
    };
    let deduplication = Deduplication::new(table, key, &arrived.resources, &lose);
    let ranges = (0..1 << RANGE_BITS).filter(|&range| suspects.rows.rows(range..range + 1) > 0);
    let ties = arrived
        .resources
        .run_units(ranges, |range| deduplication.run(suspects.rows.read(range..range + 1)))?;
    refuse_ties(table, key, ties, &suspects.files)?;
    Ok(dropped.into_inner())
}

pub(super) fn refuse_ties(
    table: &Table,
    key: &UniqueKey,
    ties: Vec<Ties>,
    files: &[StoredFile],
) -> Result<()> {
    let count: u64 = ties.iter().map(|ties| ties.count).sum();
    if count == 0 {
        return Ok(());
    }
    let mut shown = ties.into_iter().flat_map(|ties| ties.shown).collect_vec();
    for row in shown.iter_mut().flatten() {
        if let Some((home, number)) = row.stored {
            let (partition, file) = files[home as usize];
            row.place = format!("{} row {}", partition.path_of(&file.name), number + 1);
        }
    }
    let latest = key.latest.and_then(|position| table.spec.all_columns().nth(position));
    let (fault, help) = match latest {
        Some(column) => (
            format!("rows that differ, with the same latest `{}`", column.name),
            "remove one row of each pair, or keep the latest by a column that tells them apart",
        ),
        None if key.upserts => (
            "rows that differ in the input".into(),
            "say which is the later with --keep-latest COLUMN",
        ),
        None if key.drops => {
            ("rows that differ".into(), "say which to keep with --keep-latest COLUMN")
        }
        None => (
            "more than one row in the input".into(),
            "remove the duplicates, or load with --keep-latest COLUMN",
        ),
    };
    let keys = if count == 1 { "1 key has".into() } else { format!("{count} keys have") };
    let message =
        format!("duplicate-key: {keys} {fault}, against {}", describe(table, key.constraint));
    shown.iter_mut().for_each(|pair| pair.sort_by_key(|row| row.origin.unwrap_or(u64::MAX)));
    shown.sort_by_key(|[leader, _]| leader.origin);
    Err(KeyFault { message, rows: shown.into_iter().take(SHOWN_KEYS).flatten().collect(), help }
        .into())
}

type Lose<'a> = &'a (dyn Fn(&RecordBatch, Losers) -> Result<()> + Sync);

/// Walks the suspect rows in the order of their keys. Of each key's rows it keeps a [`Leader`], and marks
/// the others as dropped, or notes a tie that refuses the write.
pub(super) struct Deduplication<'a> {
    table: &'a Table,
    key: &'a UniqueKey<'a>,
    resources: &'a Resources,
    /// How many columns the table has.
    width: usize,
    lose: Lose<'a>,
}

/// The keys that no row won.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Ties {
    count: u64,
    shown: Vec<[ShownRow; 2]>,
}

/// The best row so far of the key at hand.
struct Leader {
    row: RecordBatch,
    /// A row that is as good, and not the same.
    rival: Option<RecordBatch>,
    /// Stored rows that clash only with each other are not this write's concern.
    has_new_row: bool,
}

impl<'a> Deduplication<'a> {
    pub fn new(
        table: &'a Table,
        key: &'a UniqueKey<'a>,
        resources: &'a Resources,
        lose: Lose<'a>,
    ) -> Self {
        Self { table, key, resources, width: table.spec.all_columns().count(), lose }
    }

    /// Takes all the suspects of some range of hashes.
    pub fn run(
        &self,
        suspects: impl Iterator<Item = skep_storage::Result<RecordBatch>>,
    ) -> Result<Ties> {
        let resources = self.resources;
        // Stored rows come last, so that a key's first row says whether it has any others. A tombstone
        // with no version comes first, and stays the leader.
        let [kind, origin] = [Mark::Kind, Mark::Origin].map(|mark| self.width + mark as usize);
        let order = Order::ascending(
            self.key.columns.iter().copied().chain([kind]).chain(self.key.latest).chain([origin]),
        );
        let mut sorter = Sorter::new(order, resources.memory_per_thread() / 2, resources);
        for rows in suspects {
            sorter.push(rows?)?;
        }
        let (mut ties, mut leader) = (Ties::default(), None);
        for rows in sorter.finish()? {
            resources.check_cancelled()?;
            leader = Some(self.judge(leader, rows?, &mut ties)?);
        }
        self.close(leader.and_then(|leader| Some((leader.row, leader.rival?))), &mut ties);
        Ok(ties)
    }

    /// Goes through sorted rows, after the leader of the rows before them, and gives the last leader.
    fn judge(&self, before: Option<Leader>, rows: RecordBatch, ties: &mut Ties) -> Result<Leader> {
        let (rows, mut rival, mut has_new_row) = match before {
            Some(Leader { row, rival, has_new_row }) => {
                (concat_batches(rows.schema_ref(), [&row, &rows])?, rival, has_new_row)
            }
            None => (rows.clone(), None, !self.is_stored(&rows, 0)),
        };
        let keys = SortKeys::new(&rows, &Order::ascending(self.key.columns.iter().copied()))?;
        let latest = SortKeys::new(&rows, &Order::ascending(self.key.latest))?;
        let columns = &rows.columns()[..self.width];
        let whole = RowComparator::new(columns, columns, &vec![Direction::Ascending; self.width])?;
        let (mut leader, mut losers, mut deleted) = (0, Vec::new(), 0);
        for row in 1..rows.num_rows() {
            if keys.compare(row, &keys, leader).is_ne() {
                self.close(rival.take().map(|rival| (rows.slice(leader, 1), rival)), ties);
                (leader, has_new_row) = (row, !self.is_stored(&rows, row));
                continue;
            }
            if !has_new_row {
                continue;
            }
            let (kind, leading) = (self.kind(&rows, row), self.kind(&rows, leader));
            let is_unordered = leading == Kind::Tombstone
                && self.key.latest.is_some_and(|column| rows.column(column).is_null(leader));
            let leads = match if is_unordered {
                Ordering::Equal
            } else {
                latest.compare(row, &latest, leader)
            } {
                Ordering::Less => false,
                Ordering::Greater => {
                    rival = None;
                    true
                }
                Ordering::Equal if leading == Kind::Tombstone && kind != Kind::New => false,
                // Of equal rows the stored one stays, so that its file need not be written again.
                Ordering::Equal
                    if leading != Kind::Tombstone
                        && self.key.drops
                        && whole.compare(row, leader).is_eq() =>
                {
                    kind == Kind::Stored
                }
                Ordering::Equal if self.key.upserts && kind == Kind::Stored => false,
                Ordering::Equal => {
                    rival.get_or_insert_with(|| rows.slice(row, 1));
                    false
                }
            };
            deleted += u64::from(!leads && leading == Kind::Tombstone && kind == Kind::Stored);
            let loser = if leads { std::mem::replace(&mut leader, row) } else { row };
            losers.extend((self.kind(&rows, loser) != Kind::Tombstone).then_some(loser as u32));
        }
        if self.key.drops && !losers.is_empty() {
            self.drop_rows(&take_record_batch(&rows, &UInt32Array::from(losers))?, deleted)?;
        }
        Ok(Leader { row: rows.slice(leader, 1), rival, has_new_row })
    }

    fn close(&self, tied: Option<(RecordBatch, RecordBatch)>, ties: &mut Ties) {
        let Some((leader, rival)) = tied else { return };
        ties.count += 1;
        // The earliest are shown, however the keys fall into ranges.
        let first = |row: &RecordBatch| self.origin(row).unwrap_or(u64::MAX);
        let start = |pair: &[ShownRow; 2]| {
            pair.iter().filter_map(|row| row.origin).min().unwrap_or(u64::MAX)
        };
        let place =
            ties.shown.partition_point(|pair| start(pair) <= first(&leader).min(first(&rival)));
        if place < SHOWN_KEYS {
            ties.shown.insert(place, [self.show(&leader), self.show(&rival)]);
            ties.shown.truncate(SHOWN_KEYS);
        }
    }

    fn drop_rows(&self, rows: &RecordBatch, deleted: u64) -> Result<()> {
        let (stored, new) =
            (0..rows.num_rows()).partition::<Vec<_>, _>(|row| self.is_stored(rows, *row));
        let [new, stored] =
            [new, stored].map(|some| some.into_iter().map(|row| self.address(rows, row)).collect());
        (self.lose)(&rows.project(&(0..self.width).collect_vec())?, Losers { new, stored, deleted })
    }

    fn origin(&self, row: &RecordBatch) -> Option<u64> {
        let origin = self.mark(row, Mark::Origin).as_primitive::<UInt64Type>();
        origin.is_valid(0).then(|| origin.value(0))
    }

    fn show(&self, row: &RecordBatch) -> ShownRow {
        let origin = self.origin(row);
        let mut shown = ShownRow::new(self.table.spec.all_columns(), row.columns(), 0, origin);
        shown.stored = self.is_stored(row, 0).then(|| self.address(row, 0));
        shown
    }

    fn mark<'r>(&self, rows: &'r RecordBatch, mark: Mark) -> &'r ArrayRef {
        rows.column(self.width + mark as usize)
    }

    fn kind(&self, rows: &RecordBatch, row: usize) -> Kind {
        Kind::ALL[self.mark(rows, Mark::Kind).as_primitive::<UInt32Type>().value(row) as usize]
    }

    fn is_stored(&self, rows: &RecordBatch, row: usize) -> bool {
        self.kind(rows, row) == Kind::Stored
    }

    /// A row's [`Mark::Home`] and [`Mark::Number`].
    fn address(&self, rows: &RecordBatch, row: usize) -> (u32, u64) {
        let home = self.mark(rows, Mark::Home).as_primitive::<UInt32Type>().value(row);
        (home, self.mark(rows, Mark::Number).as_primitive::<UInt64Type>().value(row))
    }
}

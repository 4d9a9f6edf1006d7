//! Decides which of the rows that share a key stays.

use std::cmp::Ordering;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, take_record_batch};
use arrow::datatypes::{UInt32Type, UInt64Type};
use itertools::Itertools;
use parking_lot::Mutex;
use skep_layout::Direction;
use skep_layout::order::RowComparator;
use skep_storage::runs::{Order, SortKeys, Sorter};

use super::suspects::{Kind, Mark, RANGE_BITS, Suspects};
use super::{Dropped, UniqueKey, describe};
use crate::error::{KeyFault, ShownRow};
use crate::intake::Arrived;
use crate::{Error, Result};

/// How many keys an error shows.
const SHOWN_KEYS: usize = 3;

pub(super) fn hold(
    arrived: &Arrived,
    key: &UniqueKey,
    suspects: &Suspects,
    keep: &(dyn Fn(&RecordBatch) -> Result<()> + Sync),
) -> Result<Dropped> {
    let width = arrived.snapshot.table.spec.all_columns().count();
    let deduplication =
        Deduplication { arrived, key, suspects, width, keep, dropped: Mutex::default() };
    let ranges = (0..1 << RANGE_BITS).filter(|&range| suspects.rows.rows(range..range + 1) > 0);
    let ties = arrived.resources.run_units(ranges, |range| deduplication.run(range))?;
    match ties.iter().map(|ties| ties.count).sum() {
        0 => Ok(deduplication.dropped.into_inner()),
        count => {
            Err(deduplication
                .refusal(count, ties.into_iter().flat_map(|ties| ties.shown).collect()))
        }
    }
}

/// Walks the suspect rows in the order of their keys. Of each key's rows it keeps a [`Leader`], and marks
/// the others as dropped, or notes a tie that refuses the write.
struct Deduplication<'a> {
    arrived: &'a Arrived<'a>,
    key: &'a UniqueKey<'a>,
    suspects: &'a Suspects<'a>,
    /// How many columns the table has.
    width: usize,
    keep: &'a (dyn Fn(&RecordBatch) -> Result<()> + Sync),
    dropped: Mutex<Dropped>,
}

/// The keys that no row won.
#[derive(Default)]
struct Ties {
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

impl Deduplication<'_> {
    fn run(&self, range: u32) -> Result<Ties> {
        let resources = &self.arrived.resources;
        // Stored rows come last, so that a key's first row says whether it has any others. A tombstone
        // with no version comes first, and stays the leader.
        let [kind, origin] = [Mark::Kind, Mark::Origin].map(|mark| self.width + mark as usize);
        let order = Order::ascending(
            self.key.columns.iter().copied().chain([kind]).chain(self.key.latest).chain([origin]),
        );
        let mut sorter = Sorter::new(order, resources.memory_per_thread() / 2, resources);
        for rows in self.suspects.rows.read(range..range + 1) {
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
            self.drop_rows(&take_record_batch(&rows, &UInt32Array::from(losers))?)?;
            self.dropped.lock().deleted += deleted;
        }
        Ok(Leader { row: rows.slice(leader, 1), rival, has_new_row })
    }

    fn close(&self, tied: Option<(RecordBatch, RecordBatch)>, ties: &mut Ties) {
        let Some((leader, rival)) = tied else { return };
        ties.count += 1;
        if ties.shown.len() < SHOWN_KEYS {
            ties.shown.push([self.show(&leader), self.show(&rival)]);
        }
    }

    fn drop_rows(&self, rows: &RecordBatch) -> Result<()> {
        (self.keep)(&rows.project(&(0..self.width).collect_vec())?)?;
        let mut dropped = self.dropped.lock();
        for row in 0..rows.num_rows() {
            let (home, number) = self.address(rows, row);
            if self.is_stored(rows, row) {
                let location = &self.suspects.files[home as usize].1.location;
                match dropped.stored.get_mut(location) {
                    Some(bits) => bits.insert(number),
                    None => dropped.stored.entry(location.clone()).or_default().insert(number),
                };
            } else {
                dropped.new.insert(number);
                *dropped.by_cell.entry(home).or_default() += 1;
            }
        }
        Ok(())
    }

    fn show(&self, row: &RecordBatch) -> ShownRow {
        let origin = self.mark(row, Mark::Origin).as_primitive::<UInt64Type>();
        let origin = origin.is_valid(0).then(|| origin.value(0));
        let mut shown =
            ShownRow::new(self.arrived.snapshot.table.spec.all_columns(), row.columns(), 0, origin);
        if self.is_stored(row, 0) {
            let (home, number) = self.address(row, 0);
            let (partition, file) = self.suspects.files[home as usize];
            shown.place = format!("{} row {}", partition.path_of(&file.name), number + 1);
        }
        shown
    }

    fn refusal(&self, count: u64, mut shown: Vec<[ShownRow; 2]>) -> Error {
        let table = &self.arrived.snapshot.table;
        let latest = self.key.latest.and_then(|position| table.spec.all_columns().nth(position));
        let (fault, help) = match latest {
            Some(column) => (
                format!("rows that differ, with the same latest `{}`", column.name),
                "remove one row of each pair, or keep the latest by a column that tells them apart",
            ),
            None if self.key.upserts => (
                "rows that differ in the input".into(),
                "say which is the later with --keep-latest COLUMN",
            ),
            None if self.key.drops => {
                ("rows that differ".into(), "say which to keep with --keep-latest COLUMN")
            }
            None => (
                "more than one row in the input".into(),
                "remove the duplicates, or load with --keep-latest COLUMN",
            ),
        };
        let keys = if count == 1 { "1 key has".into() } else { format!("{count} keys have") };
        let message = format!(
            "duplicate-key: {keys} {fault}, against {}",
            describe(table, self.key.constraint)
        );
        shown.iter_mut().for_each(|pair| pair.sort_by_key(|row| row.origin.unwrap_or(u64::MAX)));
        shown.sort_by_key(|[leader, _]| leader.origin);
        KeyFault { message, rows: shown.into_iter().take(SHOWN_KEYS).flatten().collect(), help }
            .into()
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

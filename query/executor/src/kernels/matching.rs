//! Matches the rows of one side of a join, which are in memory, with batches of the other.
//!
//! This is the build and probe of a hash join. [`BuildSide`] numbers its distinct keys and lists the rows of
//! each. [`Probe`] looks a batch up, forms the candidate pairs, applies the rest of ON, and flags what
//! matched, from which outer, semi, anti and mark joins give their own rows.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, DictionaryArray, Int32Array, RecordBatch, UInt32Array,
    new_null_array,
};
use arrow::datatypes::{DataType, SchemaRef};
use datafusion::common::JoinType;
use datafusion::physical_expr::PhysicalExprRef;
use itertools::Itertools;
use skep_runtime::Reservation;
use skep_storage::runs::take_rows;

use super::batch::{
    BATCH_ROWS, Need, assemble, evaluate, in_slices, pick, rows_of_width, unused, widest_row,
};
use super::key_table::{ABSENT, KeyTable};
use super::rows_by_key::RowsByKey;
use super::stream::{Stream, batches};
use crate::Result;

pub const LEFT: usize = 0;
pub const RIGHT: usize = 1;

/// Which rows of one side a join gives, apart from those in pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preserve {
    Nothing,
    /// The unmatched ones, with NULLs for the other side.
    Padded,
    Matched,
    Unmatched,
    /// All, each with whether it matched.
    Marked,
}

/// What a join means, whatever its strategy. Arrays of two are indexed by [`LEFT`] and [`RIGHT`].
#[derive(Clone)]
pub struct JoinRule {
    pub kind: JoinType,
    pub sides: [SchemaRef; 2],
    pub keys: [Vec<usize>; 2],
    /// For each key, whether it is compared by `<=>`.
    pub nulls_match: Vec<bool>,
    /// The rest of ON, over the columns of both sides, and what it needs of each.
    pub filter: Option<(PhysicalExprRef, Vec<Need>)>,
    pub output: SchemaRef,
    pub needs: Vec<Need>,
}

impl JoinRule {
    pub fn gives_pairs(&self) -> bool {
        matches!(self.kind, JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full)
    }

    pub fn keeps(&self, side: usize) -> Preserve {
        match (self.kind, side) {
            (JoinType::Full, _) | (JoinType::Left, LEFT) | (JoinType::Right, RIGHT) => {
                Preserve::Padded
            }
            (JoinType::LeftSemi, LEFT) | (JoinType::RightSemi, RIGHT) => Preserve::Matched,
            (JoinType::LeftAnti, LEFT) | (JoinType::RightAnti, RIGHT) => Preserve::Unmatched,
            (JoinType::LeftMark, LEFT) | (JoinType::RightMark, RIGHT) => Preserve::Marked,
            _ => Preserve::Nothing,
        }
    }

    /// Whether rows of this side that match nothing can be dropped before the join.
    pub fn drops_unmatched(&self, side: usize) -> bool {
        matches!(self.keeps(side), Preserve::Nothing | Preserve::Matched)
    }

    /// Where this side's columns start in the output, if they are in it.
    pub fn offset(&self, side: usize) -> Option<usize> {
        match self.gives_pairs() {
            true => Some(side * self.sides[LEFT].fields().len()),
            false => (self.keeps(side) != Preserve::Nothing).then_some(0),
        }
    }

    /// What `side` gives of `batch` once it is known which of its rows matched.
    pub fn settle(
        &self,
        side: usize,
        batch: &RecordBatch,
        matched: impl Iterator<Item = bool>,
    ) -> Result<RecordBatch> {
        let keeps = self.keeps(side);
        if keeps == Preserve::Marked {
            let mut columns = gather(batch, None, &self.needs)?;
            columns.push(Arc::new(BooleanArray::from(matched.collect_vec())));
            return assemble(&self.output, columns, batch.num_rows());
        }
        let is_kept =
            |matched| keeps != Preserve::Nothing && matched == (keeps == Preserve::Matched);
        let rows = UInt32Array::from_iter_values(matched.positions(is_kept).map(|row| row as u32));
        let offset = self.offset(side).unwrap_or(0);
        if rows.is_empty() {
            return Ok(RecordBatch::new_empty(Arc::clone(&self.output)));
        }
        let own = gather(batch, Some(&rows), &self.needs[offset..])?;
        let padding = |column: usize| match self.needs[column] {
            Need::Nothing => unused(rows.len()),
            _ => new_null_array(self.output.field(column).data_type(), rows.len()),
        };
        let after = (offset + own.len()..self.needs.len()).map(padding);
        let columns = (0..offset).map(padding).chain(own).chain(after).collect();
        assemble(&self.output, columns, rows.len())
    }
}

/// The needed columns of the given rows; of all rows with `None`.
fn gather(
    batch: &RecordBatch,
    rows: Option<&UInt32Array>,
    needs: &[Need],
) -> Result<Vec<ArrayRef>> {
    let column = |(column, need): (&ArrayRef, &Need)| match (need, rows) {
        (Need::Nothing, _) => Ok(unused(rows.map_or(batch.num_rows(), Array::len))),
        (_, Some(rows)) => Ok(take_rows(column, rows)?),
        (_, None) => Ok(Arc::clone(column)),
    };
    batch.columns().iter().zip(needs).map(column).collect()
}

/// The side of a join that is in memory. Any number of threads may probe it.
pub struct BuildSide {
    side: usize,
    batch: RecordBatch,
    /// A join with no keys has none: every row has key 0.
    keys: Option<KeyTable>,
    /// Absent where no key repeats: a key's number is then its row.
    repeats: Option<RowsByKey>,
    matched: Vec<AtomicBool>,
    widest_row: usize,
    _reserved: Reservation,
}

impl BuildSide {
    /// About what a row costs beside its own bytes.
    pub const BYTES_PER_ROW: usize = 32;

    pub fn new(
        rule: &JoinRule,
        side: usize,
        batch: RecordBatch,
        (_reserved, room): (Reservation, usize),
    ) -> Result<Self> {
        let (rows, key) = (batch.num_rows(), pick(&batch, &rule.keys[side]));
        let (keys, numbers) = if key.is_empty() {
            (None, vec![0; rows])
        } else {
            let mut keys =
                KeyTable::with_room(key.iter().map(|column| column.data_type()), rows, room)?;
            let numbers = keys.intern(&key)?;
            (Some(keys), numbers)
        };
        let distinct = keys.as_ref().map_or(1, KeyTable::len);
        let repeats = (distinct != rows).then(|| RowsByKey::new(&numbers, distinct));
        let flags = if rule.keeps(side) == Preserve::Nothing { 0 } else { rows };
        let matched = (0..flags).map(|_| AtomicBool::new(false)).collect();
        Ok(Self {
            side,
            widest_row: widest_row(batch.columns()),
            batch,
            keys,
            repeats,
            matched,
            _reserved,
        })
    }

    pub fn batch(&self) -> &RecordBatch {
        &self.batch
    }

    pub fn side(&self) -> usize {
        self.side
    }

    /// What this side gives once every probe has ended.
    pub fn leftovers<'a>(&self, rule: &JoinRule) -> Result<Stream<'a>> {
        let matched = self.matched.iter().map(|flag| flag.load(Relaxed));
        let kept = (!self.matched.is_empty()).then(|| rule.settle(self.side, &self.batch, matched));
        Ok(batches(kept.transpose()?.into_iter().flat_map(in_slices)))
    }

    fn rows_of<'a>(&'a self, number: &'a u32) -> &'a [u32] {
        match &self.repeats {
            _ if *number == ABSENT => &[],
            None => std::slice::from_ref(number),
            Some(repeats) => repeats.rows_of(*number),
        }
    }

    /// Text of a small side is not copied where a dictionary will do: its column is one.
    fn gather(&self, rows: &UInt32Array, needs: &[Need]) -> Result<Vec<ArrayRef>> {
        const MOST_ENTRIES: usize = 1 << 17;
        let column = |(column, need): (&ArrayRef, &Need)| {
            Ok(match (need, column.data_type()) {
                (Need::Nothing, _) => unused(rows.len()),
                (Need::Encoded, DataType::Utf8) if column.len() <= MOST_ENTRIES => {
                    let codes = Int32Array::new(
                        rows.values().inner().clone().into(),
                        rows.nulls().cloned(),
                    );
                    Arc::new(DictionaryArray::try_new(codes, Arc::clone(column))?)
                }
                _ => take_rows(column, rows)?,
            })
        };
        self.batch.columns().iter().zip(needs).map(column).collect()
    }

    /// Reading first keeps threads from fighting over the flags of a hot key.
    fn mark(&self, rows: &[u32]) {
        let flags = rows.iter().filter_map(|row| self.matched.get(*row as usize));
        flags.filter(|flag| !flag.load(Relaxed)).for_each(|flag| flag.store(true, Relaxed));
    }
}

/// Rows that go together. With no `probe` rows, they are all of its batch, in order.
struct Pairs {
    probe: Option<UInt32Array>,
    build: UInt32Array,
}

/// Joins one batch, a bounded number of pairs at a time. They come in the order of its rows.
pub struct Probe<'a> {
    rule: &'a JoinRule,
    built: Arc<BuildSide>,
    batch: RecordBatch,
    numbers: Vec<u32>,
    /// The next row, and how many of its candidates have been tried.
    position: (usize, usize),
    /// Empty unless the join keeps rows of this side.
    matched: Vec<bool>,
    /// False while more of the built side is to come, so that no row is yet known to be unmatched.
    settles: bool,
    most_pairs: usize,
}

impl<'a> Probe<'a> {
    pub fn new(
        rule: &'a JoinRule,
        built: Arc<BuildSide>,
        batch: RecordBatch,
        settles: bool,
    ) -> Result<Self> {
        let (side, rows) = (1 - built.side, batch.num_rows());
        let key = pick(&batch, &rule.keys[side]);
        let mut numbers = match &built.keys {
            Some(keys) => keys.find(&key)?,
            None => vec![0; rows],
        };
        let strict = key.iter().zip(&rule.nulls_match).filter(|(_, nulls_match)| !**nulls_match);
        for nulls in strict.filter_map(|(key, _)| key.logical_nulls()) {
            (!nulls.inner()).set_indices().for_each(|row| numbers[row] = ABSENT);
        }
        let matched = vec![false; if rule.keeps(side) == Preserve::Nothing { 0 } else { rows }];
        let repeated = batch
            .columns()
            .iter()
            .filter(|column| built.repeats.is_some() && column.as_any_dictionary_opt().is_none());
        let most_pairs = rows_of_width(built.widest_row + widest_row(repeated));
        Ok(Self { rule, built, batch, numbers, position: (0, 0), matched, settles, most_pairs })
    }

    pub fn matched(&self) -> &[bool] {
        &self.matched
    }

    /// The next rows of the join, which may be none; `None` at the end.
    pub fn step(&mut self) -> Result<Option<RecordBatch>> {
        let (first, side) = (self.position.0, 1 - self.built.side);
        if first == self.numbers.len() {
            return Ok(None);
        }
        if !self.rule.gives_pairs() && self.rule.filter.is_none() {
            self.note_existence();
        } else {
            let candidates = self.next_candidates();
            let pairs = self.passing(candidates)?;
            self.note(&pairs);
            if self.rule.gives_pairs() {
                let pads = self.settles && self.rule.keeps(side) == Preserve::Padded;
                let pairs = if pads { self.padded(pairs, first) } else { pairs };
                return self.joined(&pairs, &self.rule.needs).map(Some);
            }
        }
        let is_last = self.settles && self.position.0 == self.numbers.len();
        Ok(Some(match is_last {
            true => self.rule.settle(side, &self.batch, self.matched.iter().copied())?,
            false => RecordBatch::new_empty(Arc::clone(&self.rule.output)),
        }))
    }

    /// With no further condition, a semi or anti join need not list the pairs of a repeated key.
    fn note_existence(&mut self) {
        for (row, number) in self.numbers.iter().enumerate() {
            let rows = self.built.rows_of(number);
            let Some(first) = rows.first() else { continue };
            match self.built.matched.get(*first as usize) {
                Some(flag) if flag.load(Relaxed) => {}
                Some(_) => self.built.mark(rows),
                None => self.matched[row] = true,
            }
        }
        self.position.0 = self.numbers.len();
    }

    fn next_candidates(&mut self) -> Pairs {
        let most = self.most_pairs;
        if self.built.repeats.is_none() && most == BATCH_ROWS {
            self.position.0 = self.numbers.len();
            return unique_pairs(&self.numbers);
        }
        if let Some(repeats) = self.built.repeats.as_ref().filter(|_| self.rule.gives_pairs()) {
            let (probe, build) = repeats.pairs(&self.numbers, &mut self.position, most);
            return Pairs { probe: Some(probe.into()), build: build.into() };
        }
        let (mut probe, mut build) = (Vec::with_capacity(most), Vec::with_capacity(most));
        let (mut row, mut tried) = self.position;
        let is_decided =
            |row: usize| !self.rule.gives_pairs() && self.matched.get(row) == Some(&true);
        while row < self.numbers.len() && build.len() < most {
            let rows = if is_decided(row) {
                &[]
            } else {
                &self.built.rows_of(&self.numbers[row])[tried..]
            };
            let taken = rows.len().min(most - build.len());
            build.extend(rows[..taken].iter().copied());
            probe.resize(build.len(), row as u32);
            (row, tried) = if taken == rows.len() { (row + 1, 0) } else { (row, tried + taken) };
        }
        self.position = (row, tried);
        Pairs { probe: Some(probe.into()), build: build.into() }
    }

    fn passing(&self, pairs: Pairs) -> Result<Pairs> {
        let Some((filter, needs)) = self.rule.filter.as_ref().filter(|_| !pairs.build.is_empty())
        else {
            return Ok(pairs);
        };
        let verdicts = evaluate(filter, &self.joined(&pairs, needs)?)?;
        let passes = verdicts.as_boolean().iter().positions(|verdict| verdict == Some(true));
        let (probe, build): (Vec<_>, Vec<_>) =
            passes.map(|pair| (pairs.probe_row(pair), pairs.build.value(pair))).unzip();
        Ok(Pairs { probe: Some(probe.into()), build: build.into() })
    }

    fn note(&mut self, pairs: &Pairs) {
        if !self.built.matched.is_empty() {
            self.built.mark(pairs.build.values());
        }
        if !self.matched.is_empty() {
            (0..pairs.build.len())
                .for_each(|pair| self.matched[pairs.probe_row(pair) as usize] = true);
        }
    }

    /// Adds, each in its place, the unmatched rows from `first` up to the position.
    fn padded(&self, pairs: Pairs, first: usize) -> Pairs {
        let unmatched = (first..self.position.0).filter(|row| !self.matched[*row]);
        if unmatched.clone().next().is_none() {
            return pairs;
        }
        let paired =
            (0..pairs.build.len()).map(|at| (pairs.probe_row(at), Some(pairs.build.value(at))));
        let all = paired.merge_by(unmatched.map(|row| (row as u32, None)), |a, b| a.0 < b.0);
        let (probe, build): (Vec<_>, Vec<_>) = all.unzip();
        Pairs { probe: Some(probe.into()), build: build.into() }
    }

    fn joined(&self, pairs: &Pairs, needs: &[Need]) -> Result<RecordBatch> {
        let (left, right) = needs.split_at(self.rule.sides[LEFT].fields().len());
        let (built, probed) = (
            |needs| self.built.gather(&pairs.build, needs),
            |needs| gather(&self.batch, pairs.probe.as_ref(), needs),
        );
        let sides = if self.built.side == LEFT {
            [built(left)?, probed(right)?]
        } else {
            [probed(left)?, built(right)?]
        };
        assemble(&self.rule.output, sides.concat(), pairs.build.len())
    }
}

impl Pairs {
    fn probe_row(&self, pair: usize) -> u32 {
        self.probe.as_ref().map_or(pair as u32, |rows| rows.value(pair))
    }
}

/// Where no built key repeats, each row has one candidate at most.
fn unique_pairs(numbers: &[u32]) -> Pairs {
    if !numbers.contains(&ABSENT) {
        return Pairs { probe: None, build: numbers.to_vec().into() };
    }
    let (mut probe, mut build, mut count) = (vec![0; numbers.len()], vec![0; numbers.len()], 0);
    for (row, number) in numbers.iter().enumerate() {
        (probe[count], build[count]) = (row as u32, *number);
        count += usize::from(*number != ABSENT);
    }
    probe.truncate(count);
    build.truncate(count);
    Pairs { probe: Some(probe.into()), build: build.into() }
}

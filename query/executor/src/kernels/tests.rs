//! The kernels against nested loops, with budgets and batches so small that every way is taken.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use datafusion::common::JoinType;
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::Operator;
use datafusion::physical_expr::aggregate::AggregateExprBuilder;
use datafusion::physical_expr::expressions::BinaryExpr;
use fastrand::Rng;
use itertools::Itertools;
use skep_runtime::Resources;
use skep_storage::runs::Order;

use super::batch::{Need, assemble, schema_of, types_of};
use super::grouping::{AggregateMode, Grouping, Measure};
use super::joining::Joining;
use super::key_set::KeySet;
use super::key_table::{ABSENT, KeyTable};
use super::matching::{JoinRule, LEFT, Preserve, RIGHT};
use super::ranking::{Ranker, contenders};
use super::stream::{Budget, Stream, batches, chained, mapped};
use crate::operators::column;

/// Two key columns and a value.
type Row = Vec<Option<i64>>;

struct Case {
    rng: Rng,
    types: Vec<DataType>,
    resources: Resources,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let keys = [DataType::Int64, DataType::Int32, DataType::Utf8, DataType::Decimal128(30, 0)];
        let types = vec![rng.choice(keys).unwrap(), DataType::Int64, DataType::Int64];
        Self { rng, types, resources: Resources::new(1, 0) }
    }

    /// Runs that are sorted by their first column, as text or as numbers alike.
    fn runs(&mut self) -> Vec<Vec<Row>> {
        let (rng, mut runs) = (&mut self.rng, Vec::new());
        let keys = rng.choice([2, 12, 80]).unwrap();
        for _ in 0..rng.usize(..7) {
            let rows = rng.usize(..25);
            let mut cell = |count| (rng.u8(..10) > 0).then(|| 10 + rng.i64(0..count));
            runs.push((0..rows).map(|_| vec![cell(keys), cell(2), cell(9)]).sorted().collect());
        }
        runs
    }

    fn streams(&mut self, runs: &[Vec<Row>]) -> Vec<Stream<'static>> {
        let batch = |rows: &[Row]| {
            let column = |(at, data_type): (usize, &DataType)| {
                cast(&rows.iter().map(|row| row[at]).collect::<Int64Array>(), data_type).unwrap()
            };
            let columns = self.types.iter().enumerate().map(column).collect();
            assemble(&schema_of(self.types.clone()), columns, rows.len()).unwrap()
        };
        let rows = self.rng.usize(1..9);
        runs.iter().map(|run| batches(run.chunks(rows).map(batch).collect_vec())).collect()
    }

    fn bytes(&mut self) -> usize {
        self.rng.choice([1, 1500, 1 << 30]).unwrap()
    }
}

fn rows_in(stream: Stream) -> Vec<Row> {
    let rows = |batch: RecordBatch| {
        let numbers = |column: &ArrayRef| cast(column, &DataType::Int64).unwrap();
        let columns = batch.columns().iter().map(numbers).collect_vec();
        let cell = |column: &ArrayRef, row| {
            column.as_primitive::<Int64Type>().slice(row, 1).iter().next()?
        };
        (0..batch.num_rows())
            .map(move |row| columns.iter().map(|column| cell(column, row)).collect())
    };
    stream.map(Result::unwrap).flat_map(rows).collect()
}

fn rule(case: &mut Case) -> JoinRule {
    use JoinType::*;
    let (rng, side) = (&mut case.rng, schema_of(case.types.clone()));
    let kind = rng
        .choice([Inner, Left, Right, Full, LeftSemi, RightSemi, LeftAnti, RightAnti, LeftMark])
        .unwrap();
    let more = match kind {
        Inner | Left | Right | Full => case.types.clone(),
        LeftMark => vec![DataType::Boolean],
        _ => Vec::new(),
    };
    let (output, key) =
        (schema_of(types_of(&side).chain(more)), (0..rng.usize(1..=2)).collect_vec());
    let is_less = Arc::new(BinaryExpr::new(column(2), Operator::Lt, column(5)));
    JoinRule {
        kind,
        sides: [side.clone(), side],
        keys: [key.clone(), key],
        nulls_match: vec![rng.bool(), rng.bool()],
        filter: rng.bool().then(|| (is_less as _, vec![Need::Plain; 6])),
        needs: vec![Need::Plain; output.fields().len()],
        output,
    }
}

fn nested_loops(rule: &JoinRule, sides: [Vec<Row>; 2]) -> Vec<Row> {
    let is_pair = |left: &Row, right: &Row| {
        let is_equal = |at: &usize| {
            left[*at] == right[*at]
                && (rule.nulls_match[rule.keys[0].iter().position(|key| key == at).unwrap()]
                    || left[*at].is_some())
        };
        rule.keys[LEFT].iter().all(is_equal)
            && (rule.filter.is_none() || left[2].is_some() && left[2] < right[2])
    };
    let pairs = sides[LEFT]
        .iter()
        .cartesian_product(&sides[RIGHT])
        .filter(|(l, r)| rule.gives_pairs() && is_pair(l, r));
    let mut rows = pairs.map(|(left, right)| [&left[..], right].concat()).collect_vec();
    for side in [LEFT, RIGHT] {
        for row in &sides[side] {
            let is_partner =
                |other| if side == LEFT { is_pair(row, other) } else { is_pair(other, row) };
            rows.extend(match (rule.keeps(side), sides[1 - side].iter().any(is_partner)) {
                (Preserve::Padded, false) if side == LEFT => Some([&row[..], &[None; 3]].concat()),
                (Preserve::Padded, false) => Some([&[None; 3], &row[..]].concat()),
                (Preserve::Matched, true) | (Preserve::Unmatched, false) => Some(row.clone()),
                (Preserve::Marked, matched) => Some([&row[..], &[Some(matched.into())]].concat()),
                _ => None,
            });
        }
    }
    rows.into_iter().sorted().collect()
}

#[test]
fn hash_and_merge_joins_equal_nested_loops() {
    for seed in 0..250 {
        let mut case = Case::new(seed);
        let (rule, runs) = (rule(&mut case), [case.runs(), case.runs()]);
        let (build, bytes, merges) = (case.rng.usize(..2), case.bytes(), case.rng.bool());
        let (built, probing) = (case.streams(&runs[build]), case.streams(&runs[1 - build]));
        let joining = Joining {
            rule: &rule,
            build,
            budget: Budget {
                bytes,
                file_bytes: bytes / 2 * (seed as usize / 3 % 3),
                resources: &case.resources,
            },
        };
        let mut rows = rows_in(match merges {
            true => joining.merge(built, probing, &[Order::ascending([0]), Order::ascending([0])]),
            false => joining.hash(chained(built), chained(probing)),
        });
        rows.sort();
        assert_eq!(rows, nested_loops(&rule, runs.map(|runs| runs.concat())), "seed {seed}");
    }
}

#[test]
fn every_way_of_grouping_equals_a_sorted_map() {
    for seed in 0..150 {
        let mut case = Case::new(seed);
        let (runs, keys, bytes) = (case.runs(), case.rng.usize(1..=2), case.bytes());
        let mut sums = BTreeMap::<Row, Option<i64>>::new();
        for row in runs.concat() {
            let sum = sums.entry(row[..keys].to_vec()).or_default();
            *sum = sum.iter().chain(&row[2]).copied().sum1();
        }
        let sum = AggregateExprBuilder::new(sum_udaf(), vec![column(2)]).alias("sum");
        let function = Arc::new(sum.schema(schema_of(case.types.clone())).build().unwrap());
        let measure =
            Measure { function, arguments: vec![2], only: None, tag: None, merges: false };
        let grouping = Grouping::new(case.types[..keys].to_vec(), vec![measure]).unwrap();
        let (merging, order) = (grouping.second_stage().unwrap(), Order::ascending([0]));
        let (input, budget) = (
            case.streams(&runs),
            Budget {
                bytes,
                file_bytes: bytes / 2 * (seed as usize / 3 % 3),
                resources: &case.resources,
            },
        );
        let mut rows = rows_in(match seed % 3 {
            0 => grouping.streaming(input, &order, (AggregateMode::Final, true), budget),
            1 => grouping.whole(chained(input), AggregateMode::Final, budget),
            _ => merging.whole(
                grouping.first_stage(chained(input), budget),
                AggregateMode::Final,
                budget,
            ),
        });
        assert!(seed % 3 > 0 || rows.is_sorted_by_key(|row| row[0]), "seed {seed}");
        rows.sort();
        let expected = sums.into_iter().map(|(key, sum)| [key, vec![sum]].concat());
        assert_eq!(rows, expected.collect_vec(), "seed {seed}");
    }
}

/// Numbers that lie close, drift, or are spread over all of the type, with some NULLs.
fn scattered_numbers(rng: &mut Rng, start: i64) -> Vec<Option<i64>> {
    let spread = rng.choice([3, 40, 5000, i64::MAX]).unwrap();
    let ends = [i64::MIN, i64::MAX, -1, 0];
    (0..rng.usize(..120))
        .map(|_| match rng.u8(..40) {
            0..4 => None,
            4 if spread == i64::MAX => rng.choice(ends),
            _ => Some(start.wrapping_add(rng.i64(-spread..=spread))),
        })
        .collect()
}

fn typed(numbers: &[Option<i64>], data_type: &DataType) -> ArrayRef {
    cast(&Int64Array::from(numbers.to_vec()), data_type).unwrap()
}

fn cells(column: &ArrayRef) -> Vec<Option<String>> {
    cast(column, &DataType::Utf8)
        .unwrap()
        .as_string::<i32>()
        .iter()
        .map(|cell| cell.map(str::to_owned))
        .collect()
}

const KEY_TYPES: [DataType; 5] = [
    DataType::Int64,
    DataType::Int32,
    DataType::Utf8,
    DataType::Decimal128(18, 0),
    DataType::Float64,
];

#[test]
fn keys_are_numbered_as_a_map_numbers_them() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let types = (0..rng.usize(1..6)).map(|_| rng.choice(KEY_TYPES).unwrap()).collect_vec();
        let mut table =
            KeyTable::with_room(&types, rng.usize(..50), rng.choice([0, 1 << 14]).unwrap())
                .unwrap();
        let (mut numbers, mut start) =
            (BTreeMap::new(), rng.choice([0, i64::MAX - 50, i64::MIN + 50]).unwrap());
        for _ in 0..12 {
            start = start.wrapping_add(rng.i64(-20..60));
            let columns =
                types.iter().map(|of| typed(&scattered_numbers(rng, start), of)).collect_vec();
            let rows = columns.iter().map(|column| column.len()).min().unwrap();
            let columns =
                columns.iter().map(|column| column.slice(column.len() - rows, rows)).collect_vec();
            let texts = columns.iter().map(cells).collect_vec();
            let keys = (0..rows)
                .map(|row| texts.iter().map(|column| column[row].clone()).collect_vec())
                .collect_vec();
            let known = keys.iter().map(|key| *numbers.get(key).unwrap_or(&ABSENT)).collect_vec();
            assert_eq!(table.find(&columns).unwrap(), known, "seed {seed}");
            let interned = keys.into_iter().map(|key| {
                let next = numbers.len() as u32;
                *numbers.entry(key).or_insert(next)
            });
            assert_eq!(table.intern(&columns).unwrap(), interned.collect_vec(), "seed {seed}");
            assert_eq!(table.len(), numbers.len());
        }
    }
}

/// They come in order for a while, and are looked up in order or not.
#[test]
fn ascending_keys_are_numbered_as_a_list_numbers_them() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (mut table, mut known) = (KeyTable::new([&DataType::Int64], 0).unwrap(), Vec::new());
        let draw = |rng: &mut Rng, from: i64, to: i64| {
            let is_sorted = rng.u8(..8) > 0;
            let mut keys = (0..rng.usize(..40))
                .map(|_| (is_sorted || rng.u8(..20) > 0).then(|| rng.i64(from..=to) << 40))
                .collect_vec();
            keys.sort_by_key(|key| key.filter(|_| is_sorted));
            keys
        };
        let place = |known: &[Option<i64>], key: &Option<i64>| {
            known.iter().position(|known| known == key).map_or(ABSENT, |at| at as u32)
        };
        for from in (-60..60).step_by(20) {
            let (new, asked) = (draw(rng, from, from + 20), draw(rng, -70, 70));
            known = known.into_iter().chain(new.iter().copied()).unique().collect();
            let numbers = |keys: &[_]| keys.iter().map(|key| place(&known, key)).collect_vec();
            let column = |keys| [typed(keys, &DataType::Int64)];
            assert_eq!(table.intern(&column(&new)).unwrap(), numbers(&new), "seed {seed}");
            assert_eq!(table.find(&column(&asked)).unwrap(), numbers(&asked), "seed {seed}");
        }
    }
}

#[test]
fn a_key_set_holds_what_a_list_holds() {
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let (of, start) = (rng.choice(KEY_TYPES).unwrap(), rng.choice([0, i64::MAX - 50]).unwrap());
        let [members, asked] = [(); 2].map(|()| typed(&scattered_numbers(rng, start), &of));
        let (listed, found) =
            (cells(&members), KeySet::of(members).unwrap().contains(&asked).unwrap());
        assert_eq!(
            found.iter().collect_vec(),
            cells(&asked).iter().map(|key| listed.contains(key)).collect_vec(),
            "seed {seed}"
        );
    }
}

#[test]
fn rankings_equal_their_definitions_with_or_without_the_rows_that_rank_low() {
    for seed in 0..200 {
        let mut case = Case::new(seed);
        let (rows, by, most) = (case.runs().concat(), case.rng.usize(..2), case.rng.usize(1..4));
        let order = Order::ascending(0..case.rng.usize(by.max(1)..=3));
        let (keys, sorted) = (order.keys().len(), rows.iter().cloned().sorted().collect_vec());
        let ranks = |rows: &[Row], at: usize| {
            let earlier = rows[..at]
                .iter()
                .filter(|other| other[..by] == rows[at][..by])
                .map(|other| &other[..keys]);
            let better = earlier.clone().filter(|other| **other < rows[at][..keys]);
            [earlier.count(), better.clone().count(), better.dedup().count()]
                .map(|count| Some(count as i64 + 1))
                .to_vec()
        };
        let mut ranker = Ranker::new(&order, by);
        let ranked = mapped(chained(case.streams(std::slice::from_ref(&sorted))), |batch| {
            assemble(&schema_of([]), ranker.rank(&batch)?.to_vec(), batch.num_rows())
        });
        assert_eq!(
            rows_in(ranked),
            (0..sorted.len()).map(|at| ranks(&sorted, at)).collect_vec(),
            "seed {seed}"
        );

        let all: Vec<_> = chained(case.streams(&[rows])).try_collect().unwrap();
        let kept = rows_in(batches(contenders(&all, &order, by, most).unwrap()));
        let high = (0..sorted.len())
            .filter(|at| ranks(&sorted, *at)[2] <= Some(most as i64))
            .map(|at| sorted[at].clone());
        assert_eq!(kept.into_iter().sorted().collect_vec(), high.collect_vec(), "seed {seed}");
    }
}

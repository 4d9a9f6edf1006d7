//! Every sort is compared with the standard library's stable sort on [`Value`]s.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::datatypes::UInt32Type;
use fastrand::Rng;
use itertools::Itertools;
use skep_layout::{Direction, HiveType, TimestampUnit, Value};
use skep_runtime::Resources;

use super::spill::Room;
use super::*;
use crate::Error;

const TYPES: [HiveType; 7] = [
    HiveType::Boolean,
    HiveType::Int,
    HiveType::BigInt,
    HiveType::Double,
    HiveType::Decimal { precision: 38, scale: 0 },
    HiveType::String,
    HiveType::Date,
];

fn random_value(rng: &mut Rng, data_type: &HiveType, bits: u32) -> Value {
    let number = rng.i64(..) >> (64 - bits);
    match data_type {
        _ if rng.u8(..10) == 0 => Value::Null,
        HiveType::Boolean => Value::Boolean(rng.bool()),
        HiveType::Int => Value::Integer((number as i32).into()),
        HiveType::Date => Value::Date(number as i32),
        HiveType::Double => {
            Value::Double([f64::NAN, -f64::NAN, 0.0, -0.0, number as f64][rng.usize(..5)])
        }
        HiveType::Decimal { .. } => {
            Value::Decimal { unscaled: i128::from(number) << rng.u32(..60), scale: 0 }
        }
        HiveType::String => {
            let tail: String = (0..rng.u8(..4)).map(|_| ['\0', 'a', 'é'][rng.usize(..3)]).collect();
            Value::String("a shared prefix"[..[0, 6, 13][rng.usize(..3)]].to_owned() + &tail)
        }
        _ => Value::Integer(number),
    }
}

/// Random key columns, then each row's number.
struct Sample {
    batch: RecordBatch,
    order: Order,
    sorted: Vec<u32>,
}

impl Sample {
    fn new(seed: u64, rows: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (mut columns, mut keys, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for column in 0..rng.usize(1..4) {
            let data_type = &TYPES[rng.usize(..TYPES.len())];
            let bits = [2, 20, 64][rng.usize(..3)];
            let made = (0..rows).map(|_| random_value(&mut rng, data_type, bits)).collect_vec();
            let array = Value::to_array(&made, data_type, TimestampUnit::Micros).unwrap();
            columns.push((column.to_string(), array, true));
            let direction = [Direction::Ascending, Direction::Descending][rng.usize(..2)];
            keys.push(SortKey { column, direction });
            values.push(made);
        }
        let mut sorted = (0..rows as u32).collect_vec();
        columns.push(("row".into(), Arc::new(UInt32Array::from(sorted.clone())) as ArrayRef, true));
        sorted.sort_by(|&a, &b| {
            keys.iter().zip(&values).fold(Ordering::Equal, |so_far, (key, values)| {
                let ascending = values[a as usize].cmp(&values[b as usize]);
                let is_ascending = key.direction == Direction::Ascending;
                so_far.then(if is_ascending { ascending } else { ascending.reverse() })
            })
        });
        let batch = RecordBatch::try_from_iter_with_nullable(columns).unwrap();
        Self { batch, order: Order::new(keys), sorted }
    }
}

fn row_numbers(batches: impl Iterator<Item = Result<RecordBatch, Error>>) -> Vec<u32> {
    let numbers = |batch: RecordBatch| batch["row"].as_primitive::<UInt32Type>().values().to_vec();
    batches.flat_map(|batch| numbers(batch.unwrap())).collect()
}

#[test]
fn the_radix_sort_is_stable_and_in_hives_order() {
    for seed in 0..60 {
        let sample = Sample::new(seed, [0, 20, 300, 2000][seed as usize % 4]);
        assert_eq!(sort_indices(&sample.batch, &sample.order).unwrap(), sample.sorted, "{seed}");
    }
}

#[test]
fn a_merge_keeps_ties_in_the_order_of_their_sources() {
    for seed in 0..30 {
        let Sample { batch, order, sorted } = Sample::new(seed, 300);
        let run =
            |start| slices(sort_batch(&[batch.slice(start, 100)], &order).unwrap(), 200).map(Ok);
        assert_eq!(row_numbers(merge(vec![run(0), run(100), run(200)], &order)), sorted, "{seed}");
    }
}

#[test]
fn a_sorter_gives_the_same_order_in_memory_after_a_spill_and_after_two_passes() {
    for (seed, budget) in [(1, 1 << 30), (2, 20_000), (3, 0), (4, 0)] {
        let Sample { batch, order, sorted } = Sample::new(seed, 1500);
        let mut sorter = Sorter::new(order, budget, &Resources::default());
        (0..150).for_each(|piece| sorter.push(batch.slice(piece * 10, 10)).unwrap());
        assert_eq!(row_numbers(sorter.finish().unwrap()), sorted, "{budget}");
    }
}

#[test]
fn counting_cells_gives_the_order_of_a_stable_sort() {
    let mut rng = Rng::with_seed(9);
    for range in [7..=7, 0..=3, 500..=800, u32::MAX - 9..=u32::MAX] {
        let cells: Vec<_> = (0..200).map(|_| rng.u32(range.clone())).collect();
        let mut plain: Vec<_> = (0..).zip(cells.iter().copied()).collect();
        plain.sort_by_key(|(_, cell)| *cell);
        assert_eq!(super::radix::sort_cells(&cells), Some(plain.into_iter().unzip()));
    }
    assert_eq!(super::radix::sort_cells(&[9, 0]), None);
}

#[test]
fn scattered_rows_come_back_once_and_in_their_own_cell() {
    let batch = Sample::new(5, 3000).batch;
    let cell_of = |row: u32| if row.is_multiple_of(2) { 7 } else { row * 31 % 40 };
    const ALL: usize = 1 << 30;
    let budgets = [(ALL, 0), (20_000, 0), (20_000, 2000), (20_000, ALL), (0, 0)];
    for (threads, (budget, packed)) in itertools::iproduct!([1, 4], budgets) {
        let resources = Resources::new(threads, budget);
        let scatter = Scatter::with_room(&batch.schema(), budget, Room::new(packed), &resources);
        let add = |start: u32| {
            let cells = (start..start + 100).map(cell_of).collect();
            scatter.add(start.into(), &batch.slice(start as usize, 100), cells)
        };
        resources.run_units((0..3000).step_by(100), add).unwrap();
        let scattered = scatter.finish();
        assert_eq!(scattered.is_partly_on_disk(), budget + packed < ALL);
        for cell in 0..42 {
            let expected = (0..3000).filter(|&row| cell_of(row) == cell).collect_vec();
            let mut found = row_numbers(scattered.read(cell..cell + 1));
            if threads > 1 {
                found.sort_unstable();
            }
            assert_eq!(found, expected);
            assert_eq!(scattered.bytes(cell..cell + 1) == 0, expected.is_empty());
        }
    }
}

#[test]
fn a_scatter_spills_what_its_readers_need_of_the_pool() {
    let numbers: ArrayRef = Arc::new(UInt32Array::from_iter_values(0..1000));
    let batch = RecordBatch::try_from_iter([("n", numbers)]).unwrap();
    // Ten batches take 80 kB of the pool's 100.
    for (wanted, spills) in [(10_000, false), (60_000, true)] {
        let resources = Resources::new(1, 200_000).pooled();
        let scatter = Scatter::new(&batch.schema(), 4000, &resources);
        for sequence in 0..10 {
            scatter.add(sequence, &batch, (0..1000).map(|row| 3 - row % 4).collect()).unwrap();
        }
        scatter.leave_room(wanted).unwrap();
        let scattered = scatter.finish();
        assert!(resources.reserve(0).resize(wanted) && !resources.reserve(0).resize(80_000));
        assert_eq!(scattered.is_partly_on_disk(), spills);
        assert_eq!(scattered.read(1..2).map(|it| it.unwrap().num_rows()).sum::<usize>(), 2500);
    }
}

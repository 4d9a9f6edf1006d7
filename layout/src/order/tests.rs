use std::sync::Arc;

use arrow::array::{
    Array, AsArray, DictionaryArray, Float64Array, Int32Array, Int64Array, ListArray, StringArray,
};
use arrow::datatypes::{Float64Type, Int32Type};

use super::*;
use crate::Direction::{Ascending, Descending};

fn descents(column: impl Array + 'static, direction: Direction) -> u64 {
    let mut check = OrderCheck::new([direction]);
    check.push(&[Arc::new(column) as ArrayRef]).unwrap();
    check.descents()
}

#[test]
fn nulls_come_first_ascending_and_last_descending() {
    assert_eq!(descents(Int32Array::from(vec![None, Some(1), Some(2)]), Ascending), 0);
    assert_eq!(descents(Int32Array::from(vec![Some(2), Some(1), None]), Descending), 0);
    assert_eq!(descents(Int32Array::from(vec![Some(1), Some(2), None]), Ascending), 1);
    assert_eq!(descents(Int32Array::from(vec![None, Some(2), Some(1)]), Descending), 1);
}

#[test]
fn every_nan_is_last_and_negative_zero_precedes_zero() {
    let hive =
        vec![f64::NEG_INFINITY, -1.5, -0.0, 0.0, 4.9e-324, f64::INFINITY, f64::NAN, -f64::NAN];
    assert_eq!(descents(Float64Array::from(hive), Ascending), 0);
    assert_eq!(descents(Float64Array::from(vec![0.0, -0.0]), Ascending), 1);
    let nested = [Some([Some(1.0)]), Some([Some(-f64::NAN)])];
    assert_eq!(descents(ListArray::from_iter_primitive::<Float64Type, _, _>(nested), Ascending), 0);
}

#[test]
fn text_compares_as_utf8_bytes() {
    assert_eq!(descents(StringArray::from(vec!["", "Z", "a", "\u{ffee}", "😀"]), Ascending), 0);
}

#[test]
fn a_descent_between_batches_is_found_with_its_keys() {
    let mut check = OrderCheck::new([Ascending]);
    for batch in [vec![1, 5], vec![], vec![4, 9, 2]] {
        check.push(&[Arc::new(Int64Array::from(batch)) as ArrayRef]).unwrap();
    }
    let first = check.first_descent().unwrap();
    let value = |key: &[ArrayRef]| key[0].as_primitive::<arrow::datatypes::Int64Type>().value(0);
    assert_eq!(
        (check.descents(), first.row, value(&first.previous), value(&first.current)),
        (2, 2, 5, 4)
    );
}

#[test]
fn the_check_and_the_comparator_agree_with_tuples() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..60 {
        let row = |_| {
            (
                random.choice([None, Some(-1), Some(7)]).unwrap(),
                random.choice([None, Some("a"), Some("b")]).unwrap(),
            )
        };
        let rows: Vec<(Option<i32>, Option<&str>)> = (0..90).map(row).collect();
        let directions = [0, 1].map(|_| if random.bool() { Ascending } else { Descending });
        let directed = |order: Ordering, column: usize| {
            if directions[column] == Ascending { order } else { order.reverse() }
        };
        let plain = |i: usize| {
            directed(rows[i].0.cmp(&rows[i + 1].0), 0)
                .then(directed(rows[i].1.cmp(&rows[i + 1].1), 1))
        };
        let columns: [ArrayRef; 2] = [
            Arc::new(rows.iter().map(|row| row.0).collect::<Int32Array>()),
            Arc::new(rows.iter().map(|row| row.1).collect::<DictionaryArray<Int32Type>>()),
        ];

        let comparator = RowComparator::new(&columns, &columns, &directions).unwrap();
        for i in 0..89 {
            assert_eq!(comparator.compare(i, i + 1), plain(i));
        }

        let (mut check, cut) = (OrderCheck::new(directions), random.usize(..=90));
        for (start, length) in [(0, cut), (cut, 90 - cut)] {
            check.push(&columns.each_ref().map(|column| column.slice(start, length))).unwrap();
        }
        assert_eq!(check.descents(), (0..89).filter(|&i| plain(i).is_gt()).count() as u64);
    }
}

//! Seeded columns of every type, with runs, trends, skew, extremes and NULLs.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, MapArray, RecordBatch, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::DataType;
use fastrand::Rng;
use itertools::Itertools;
use skep_layout::{Column, HiveType, TimestampUnit, Value};

pub fn primitives() -> Vec<Column> {
    use HiveType as H;
    let decimal = |precision, scale| H::Decimal { precision, scale };
    named(vec![
        H::Boolean,
        H::TinyInt,
        H::SmallInt,
        H::Int,
        H::BigInt,
        H::Float,
        H::Double,
        decimal(9, 2),
        decimal(18, 0),
        decimal(38, 10),
        H::String,
        H::Varchar(40),
        H::Binary,
        H::Date,
        H::Timestamp,
    ])
}

pub fn every_type() -> Vec<Column> {
    use HiveType as H;
    let array = |item| H::Array(Box::new(item));
    let pair = H::Struct(vec![("at".into(), H::Timestamp), ("codes".into(), array(H::Char(40)))]);
    let nested = [array(array(H::Int)), H::Map(Box::new(H::Int), Box::new(pair.clone())), pair];
    let primitives = primitives().into_iter().map(|column| column.data_type);
    named(primitives.chain([H::Char(40)]).chain(nested).collect())
}

fn named(types: Vec<HiveType>) -> Vec<Column> {
    types.into_iter().enumerate().map(|(at, kind)| Column::new(&format!("c{at}"), kind)).collect()
}

pub fn batch(rng: &mut Rng, columns: &[Column], rows: usize, unit: TimestampUnit) -> RecordBatch {
    let column = |c: &Column| (c.name.clone(), array(rng, &c.data_type, rows, unit), true);
    RecordBatch::try_from_iter_with_nullable(columns.iter().map(column)).unwrap()
}

fn array(rng: &mut Rng, data_type: &HiveType, rows: usize, unit: TimestampUnit) -> ArrayRef {
    let share = [0.0, 0.0, 0.02, 0.5, 0.99][rng.usize(..5)];
    let valid = (0..rows).map(|_| rng.f64() >= share).collect_vec();
    let nulls = Some(NullBuffer::from(valid.clone()));
    let lengths = valid.iter().map(|&valid| if valid { rng.usize(..3) } else { 0 }).collect_vec();
    let (offsets, items) = (OffsetBuffer::from_lengths(lengths.clone()), lengths.iter().sum());
    match (data_type, data_type.to_arrow(unit)) {
        (HiveType::Array(item), DataType::List(field)) => {
            Arc::new(ListArray::new(field, offsets, array(rng, item, items, unit), nulls))
        }
        (HiveType::Map(key, value), DataType::Map(field, _)) => {
            let DataType::Struct(fields) = field.data_type().clone() else { unreachable!() };
            let keys = (0..items as i64).map(Value::Integer).collect_vec();
            let pair =
                vec![Value::to_array(&keys, key, unit).unwrap(), array(rng, value, items, unit)];
            Arc::new(MapArray::new(
                field,
                offsets,
                StructArray::new(fields, pair, None),
                nulls,
                false,
            ))
        }
        (HiveType::Struct(declared), DataType::Struct(fields)) => {
            let columns = declared.iter().map(|(_, field)| array(rng, field, rows, unit));
            Arc::new(StructArray::new(fields, columns.collect(), nulls))
        }
        _ => {
            let values = numbers(rng, rows).into_iter().zip(valid).map(|(number, valid)| {
                if valid { value(number, data_type, unit) } else { Value::Null }
            });
            Value::to_array(&values.collect_vec(), data_type, unit).unwrap()
        }
    }
}

/// Stretches of the shapes that run-length and dictionary encodings treat differently.
fn numbers(rng: &mut Rng, count: usize) -> Vec<i64> {
    let (mut numbers, only) = (Vec::new(), rng.u8(..12));
    while numbers.len() < count {
        let shape = if only < 6 { only } else { rng.u8(..6) };
        let (mut last, step) = (rng.i64(..) >> rng.u32(..64), rng.i64(-300..300));
        for _ in 0..rng.usize(1..700) {
            last = match shape {
                0 => last,
                1 => last.wrapping_add(step),
                2 => last.wrapping_add(step.signum() * rng.i64(0..4)),
                3 => rng.i64(-3..9),
                4 => [i64::MIN, i64::MAX, -1, 0, 5][rng.usize(..5)],
                _ => rng.i64(..) >> rng.u32(..64),
            };
            numbers.push(last);
        }
    }
    numbers.truncate(count);
    numbers
}

fn value(n: i64, data_type: &HiveType, unit: TimestampUnit) -> Value {
    let odd = [f64::NAN, -0.0, f64::INFINITY, f64::NEG_INFINITY];
    let float = usize::try_from(n).ok().and_then(|n| odd.get(n).copied()).unwrap_or(n as f64 / 8.0);
    match *data_type {
        HiveType::Boolean => Value::Boolean(n % 2 == 0),
        HiveType::Float => Value::Float(float as f32),
        HiveType::Double => Value::Double(float),
        HiveType::Decimal { precision, scale } => {
            let most = 10i128.pow(precision.into()) - 1;
            let wide = i128::from(n).saturating_mul(i128::from(n).abs() * 2);
            Value::Decimal { unscaled: wide.clamp(-most, most), scale }
        }
        HiveType::Binary => Value::Binary(n.to_le_bytes()[..1 + (n as usize) % 8].to_vec()),
        HiveType::Date => Value::Date(n.clamp(-719_162, 2_932_896) as i32),
        HiveType::Timestamp => {
            let exact = unit == TimestampUnit::Exact;
            let (first, last) = if exact {
                (-62_135_596_800, 253_402_300_799)
            } else {
                (-4_000_000_000, 4_000_000_000)
            };
            let nanos =
                [0, 500_000_000, 1000, if exact { 999_999_999 } else { 0 }][(n & 3) as usize];
            // ORC has no fractions of the last second before 1970.
            let nanos = if n == -1 { 0 } else { nanos };
            Value::Timestamp(i128::from(n.clamp(first, last)) * 1_000_000_000 + nanos)
        }
        _ if data_type.is_text() => {
            Value::String(format!("{}{n}", ["", "é😀", "a,\n\\\u{1}"][n.rem_euclid(3) as usize]))
        }
        _ => {
            let most = i64::MAX >> (64 - data_type.integer_bits().unwrap());
            Value::Integer(n.clamp(-most - 1, most))
        }
    }
}

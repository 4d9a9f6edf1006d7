use std::sync::Arc;

use arrow::array::{
    ArrayRef, DictionaryArray, Int32Array, Int32Builder, Int64Array, ListArray, MapBuilder,
    StringArray, StructArray,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int32Type};

use super::*;
use crate::BucketHash::{HiveV1, HiveV2, Spark};
use crate::{TimestampUnit, Value};

#[derive(serde::Deserialize)]
struct Vector {
    types: Vec<String>,
    values: Vec<Option<String>>,
    hash: i32,
}

fn parse_type(name: &str) -> HiveType {
    let mut words = name.split(['(', ',', ')']);
    let (base, mut number) =
        (words.next().unwrap(), || words.next().unwrap().parse::<u8>().unwrap());
    match base {
        "decimal" => HiveType::Decimal { precision: number(), scale: number() },
        "varchar" => HiveType::Varchar(number().into()),
        "char" => HiveType::Char(number().into()),
        _ => {
            use HiveType::*;
            let plain = [
                Boolean, TinyInt, SmallInt, Int, BigInt, Float, Double, String, Binary, Date,
                Timestamp,
            ];
            plain.into_iter().find(|plain| plain.to_string().eq_ignore_ascii_case(base)).unwrap()
        }
    }
}

fn parse_value(data_type: &HiveType, text: Option<&str>) -> Value {
    match (data_type, text) {
        (_, None) => Value::Null,
        (HiveType::Binary, Some(hex)) => Value::Binary(
            (0..hex.len())
                .step_by(2)
                .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
                .collect(),
        ),
        (HiveType::String | HiveType::Varchar(_) | HiveType::Char(_), Some(text)) => {
            Value::String(text.into())
        }
        (_, Some(text)) => Value::parse(data_type, text).unwrap(),
    }
}

/// Each vector is repeated, so that it passes through the vector lanes and the scalar tail of a loop.
fn assert_vectors(hash: BucketHash, lines: &str, count: usize) {
    assert_eq!(lines.lines().count(), count);
    for line in lines.lines() {
        let vector: Vector = serde_json::from_str(line).unwrap();
        let types: Vec<HiveType> = vector.types.iter().map(|name| parse_type(name)).collect();
        let column = |(data_type, text): (&HiveType, &Option<String>)| {
            let values = vec![parse_value(data_type, text.as_deref()); 37];
            Value::to_array(&values, data_type, TimestampUnit::Exact).unwrap()
        };
        let arrays: Vec<ArrayRef> = types.iter().zip(&vector.values).map(column).collect();
        let key: Vec<_> = types.iter().zip(arrays.iter().map(AsRef::as_ref)).collect();
        assert_eq!(hash_rows(hash, &key).unwrap(), [vector.hash; 37], "{line}");
    }
}

#[test]
fn version_1_matches_hive() {
    assert_vectors(HiveV1, include_str!("../../../tests/fixtures/vectors/hash-v1.jsonl"), 396);
}

#[test]
fn version_2_matches_hive_and_trino() {
    assert_vectors(HiveV2, include_str!("../../../tests/fixtures/vectors/hash-v2.jsonl"), 395);
}

#[test]
fn murmur3_matches_spark() {
    assert_vectors(Spark, include_str!("../../../tests/fixtures/vectors/spark-murmur3.jsonl"), 396);
}

#[test]
fn the_two_versions_place_small_integers_differently() {
    let key = Int32Array::from_iter_values(1..=8);
    assert_eq!(bucket_ids(HiveV1, 4, &[(&HiveType::Int, &key)]).unwrap(), [1, 2, 3, 0, 1, 2, 3, 0]);
    assert_eq!(bucket_ids(HiveV2, 4, &[(&HiveType::Int, &key)]).unwrap(), [1, 0, 2, 1, 3, 0, 0, 1]);
}

#[test]
fn the_declared_type_decides_the_bucket() {
    assert_eq!(
        bucket_ids(HiveV1, 3, &[(&HiveType::Int, &Int32Array::from(vec![-1]))]).unwrap(),
        [1]
    );
    assert_eq!(
        bucket_ids(HiveV1, 3, &[(&HiveType::BigInt, &Int64Array::from(vec![-1]))]).unwrap(),
        [0]
    );
    let refused =
        bucket_ids(HiveV1, 3, &[(&HiveType::BigInt, &Int32Array::from(vec![-1]))]).unwrap_err();
    assert!(matches!(refused, crate::Error::WrongArray { .. }));
}

#[test]
fn version_2_sign_extends_the_tail_of_a_string() {
    assert_eq!(
        bucket_ids(HiveV2, 8, &[(&HiveType::String, &StringArray::from(vec!["café"]))]).unwrap(),
        [0]
    );
}

#[test]
fn every_timestamp_unit_gives_the_same_hash() {
    let values = [-1_500_000_000, -1000, 0, 1_704_112_496_789_000_000].map(Value::Timestamp);
    for hash in [HiveV1, HiveV2, Spark] {
        let [exact, micros, nanos] =
            [TimestampUnit::Exact, TimestampUnit::Micros, TimestampUnit::Nanos].map(|unit| {
                let array = Value::to_array(&values, &HiveType::Timestamp, unit).unwrap();
                hash_rows(hash, &[(&HiveType::Timestamp, &array)]).unwrap()
            });
        assert_eq!((&exact, &exact), (&micros, &nanos));
    }
}

#[test]
fn dictionaries_and_slices_hash_as_plain_columns() {
    let mut random = fastrand::Rng::with_seed(1);
    let words = [None, Some(""), Some("a"), Some("café"), Some("a longer word")];
    let dictionary: DictionaryArray<Int32Type> =
        (0..200).map(|_| words[random.usize(..words.len())]).collect();
    let plain = cast(&dictionary, &DataType::Utf8).unwrap();
    let (text, varchar) = (HiveType::String, HiveType::Varchar(20));
    for hash in [HiveV1, HiveV2, Spark] {
        let expected = hash_rows(hash, &[(&text, &plain), (&varchar, &plain)]).unwrap();
        for (start, length) in [(0, 200), (13, 100), (77, 2)] {
            let slice = dictionary.slice(start, length);
            assert_eq!(
                hash_rows(hash, &[(&text, &slice), (&varchar, &slice)]).unwrap(),
                expected[start..][..length]
            );
        }
    }
}

#[test]
fn arrays_and_structs_hash_as_a_key_of_their_parts() {
    let (one, two): (ArrayRef, ArrayRef) =
        (Arc::new(Int32Array::from(vec![1])), Arc::new(Int32Array::from(vec![2])));
    let list = ListArray::from_iter_primitive::<Int32Type, _, _>([None, Some([Some(1), Some(2)])])
        .slice(1, 1);
    let field = |name| Arc::new(Field::new(name, DataType::Int32, true));
    let pair = StructArray::from(vec![(field("a"), one.clone()), (field("b"), two.clone())]);
    let pair_type =
        HiveType::Struct(vec![("a".into(), HiveType::Int), ("b".into(), HiveType::Int)]);
    for hash in [HiveV1, HiveV2, Spark] {
        let flat = hash_rows(hash, &[(&HiveType::Int, &one), (&HiveType::Int, &two)]).unwrap();
        assert_eq!(
            hash_rows(hash, &[(&HiveType::Array(Box::new(HiveType::Int)), &list)]).unwrap(),
            flat
        );
        assert_eq!(hash_rows(hash, &[(&pair_type, &pair)]).unwrap(), flat);
    }
}

#[test]
fn a_map_sums_its_keys_xor_its_values() {
    let mut builder = MapBuilder::new(None, Int32Builder::new(), Int32Builder::new());
    builder.keys().append_slice(&[1, 4]);
    builder.values().append_slice(&[3, 8]);
    builder.append(true).unwrap();
    let map_type = HiveType::Map(Box::new(HiveType::Int), Box::new(HiveType::Int));
    assert_eq!(hash_rows(HiveV1, &[(&map_type, &builder.finish())]).unwrap(), [(1 ^ 3) + (4 ^ 8)]);
}

#[test]
fn multiplying_gives_the_same_buckets_as_dividing() {
    let mut random = fastrand::Rng::with_seed(2);
    for count in (1..300).chain([65_535, 65_536, 65_537, 99_991, 100_000, i32::MAX]) {
        let last_multiple = i32::MAX / count * count;
        let edges =
            [i32::MIN, -count, -1, 0, count - 1, count, last_multiple - 1, last_multiple, i32::MAX];
        let hashes: Vec<i32> = edges.into_iter().chain((0..200).map(|_| random.i32(..))).collect();
        let hive: Vec<u32> = hashes.iter().map(|hash| ((hash & i32::MAX) % count) as u32).collect();
        let spark: Vec<u32> = hashes.iter().map(|hash| hash.rem_euclid(count) as u32).collect();
        assert_eq!(hashes_to_buckets(HiveV2, count as u32, &hashes), hive);
        assert_eq!(hashes_to_buckets(Spark, count as u32, &hashes), spark);
    }
}

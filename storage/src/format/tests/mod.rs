mod damage;
mod peers;
pub(crate) mod random;
mod text;

use std::fs;
use std::ops::Bound;
use std::path::PathBuf;

use arrow::array::{AsArray, ListArray, RecordBatch, UInt64Array};
use arrow::compute::{cast, concat_batches, take_record_batch};
use arrow::datatypes::{DataType, Int64Type, UInt64Type};
use fastrand::Rng;
use itertools::Itertools;
use skep_layout::{Column, Format, HiveType, TableSpec, TextOptions, TimestampUnit, Value};
use tempfile::TempDir;

use super::options::FormatOptions;
use super::*;
use crate::{Location, Result};

const EXACT: TimestampUnit = TimestampUnit::Exact;

/// One file of a table, cut into many small blocks and pages.
struct Sample {
    spec: TableSpec,
    directory: TempDir,
}

impl Sample {
    fn new(columns: &[Column], format: Format, properties: &[(&str, &str)]) -> Self {
        let mut spec = TableSpec::new(columns.to_vec(), format);
        spec.properties = properties.iter().map(|&(k, v)| (k.into(), v.into())).collect();
        Self { spec, directory: TempDir::new().unwrap() }
    }

    fn path(&self) -> PathBuf {
        let suffix = WriteOptions::for_table(&self.spec).unwrap().suffix();
        self.directory.path().join(format!("000000_0{suffix}"))
    }

    fn write(&self, rows: &RecordBatch) -> Result<Written> {
        let mut options = WriteOptions::for_table(&self.spec)?;
        match &mut options.format {
            FormatOptions::Parquet(small) => (small.page_rows, small.group_rows) = (150, 1100),
            FormatOptions::Orc(small) => (small.index_stride, small.stripe_bytes) = (150, 120_000),
            FormatOptions::Text(..) => {}
        }
        let mut file = FileWriter::create(&self.path(), &options)?;
        for start in (0..rows.num_rows()).step_by(401) {
            file.write(&rows.slice(start, (rows.num_rows() - start).min(401)))?;
        }
        file.finish()
    }

    #[expect(clippy::disallowed_methods, reason = "formats are tested without a table")]
    fn open(&self) -> Result<FileReader> {
        let format = self.spec.effective_format()?;
        FileReader::open(&Location::local(self.path()), None, &format, &self.spec.columns)
    }

    fn whole(&self, unit: TimestampUnit) -> Scan {
        Scan::new(self.spec.columns.iter().map(|column| &column.name), unit)
    }

    /// With its dictionaries undone.
    fn read(&self, scan: &Scan) -> Result<RecordBatch> {
        let batches = self.open()?.scan(scan)?;
        let schema = batches.schema();
        let plain = batches.map_ok(|batch| {
            let columns = batch.columns().iter().zip(schema.fields());
            let columns = columns.map(|(array, field)| cast(array, field.data_type()).unwrap());
            RecordBatch::try_new(schema.clone(), columns.collect()).unwrap()
        });
        Ok(concat_batches(&schema, &plain.collect::<Result<Vec<_>>>()?)?)
    }
}

fn columnar(columns: &[Column]) -> Vec<Sample> {
    let orc = ["none", "snappy", "zlib", "zstd"].map(|codec| (Format::Orc, "orc.compress", codec));
    let parquet =
        ["none", "snappy", "gzip"].map(|codec| (Format::Parquet, "parquet.compression", codec));
    let all = orc.into_iter().chain(parquet);
    all.map(|(format, key, codec)| Sample::new(columns, format, &[(key, codec)])).collect()
}

#[track_caller]
fn assert_same(found: &RecordBatch, expected: &RecordBatch, sample: &Sample) {
    let Sample { spec: TableSpec { format, properties, columns, .. }, .. } = sample;
    assert_eq!(found.num_rows(), expected.num_rows(), "{format} {properties:?}");
    for ((found, expected), column) in found.columns().iter().zip(expected.columns()).zip(columns) {
        assert!(
            found == expected,
            "{format} {properties:?} {}: {found:?} {expected:?}",
            column.data_type
        );
    }
}

#[test]
fn every_type_reads_back_in_every_codec() {
    let (mut rng, columns) = (Rng::with_seed(1), random::every_type());
    for sample in columnar(&columns) {
        for count in [0, 1, 1500] {
            let rows = random::batch(&mut rng, &columns, count, EXACT);
            let written = sample.write(&rows).unwrap();
            let bytes = fs::read(sample.path()).unwrap();
            let xxh3 = xxhash_rust::xxh3::xxh3_64(&bytes);
            assert_eq!(written, Written { rows: count as u64, bytes: bytes.len() as u64, xxh3 });
            let scan = Scan { batch_rows: 333, ..sample.whole(EXACT) };
            assert_same(&sample.read(&scan).unwrap(), &rows, &sample);
        }
    }
}

#[test]
fn microseconds_read_back_in_the_modern_encodings_and_in_hives() {
    let (columns, unit) = (random::every_type(), TimestampUnit::Micros);
    let properties = [("skep.parquet.encodings", "modern"), ("parquet.compression", "zstd")];
    let rows = random::batch(&mut Rng::with_seed(2), &columns, 1500, unit);
    for properties in [&properties[..], &[]] {
        let sample = Sample::new(&columns, Format::Parquet, properties);
        sample.write(&rows).unwrap();
        assert_same(&sample.read(&sample.whole(unit)).unwrap(), &rows, &sample);
        let (at, exact) = ("c14", sample.read(&sample.whole(EXACT)).unwrap());
        let value = |rows: &RecordBatch, row| {
            Value::from_array(&rows[at], row, &HiveType::Timestamp).unwrap()
        };
        assert!((0..1500).all(|row| value(&exact, row) == value(&rows, row)));
    }
}

#[test]
fn chosen_rows_equal_those_of_a_whole_scan() {
    let (mut rng, columns) = (Rng::with_seed(3), random::every_type());
    for sample in columnar(&columns) {
        let rows = random::batch(&mut rng, &columns, 1500, EXACT);
        sample.write(&rows).unwrap();
        for (runs, longest) in [(1, 2), (4, 200), (60, 4)] {
            let starts = (0..runs).map(|_| rng.u64(..1500)).collect_vec();
            let chosen: RowSet =
                starts.iter().map(|&at| at..1500.min(at + rng.u64(1..longest))).collect();
            let numbers = UInt64Array::from_iter_values(chosen.ranges().iter().cloned().flatten());
            let mut scan = Scan { rows: Some(chosen), row_numbers: true, ..sample.whole(EXACT) };
            (scan.dictionaries, scan.batch_rows) = (scan.columns.clone(), 70);
            let found = sample.read(&scan).unwrap();
            assert_eq!(found[ROW_NUMBER].as_primitive::<UInt64Type>(), &numbers);
            assert_same(&found, &take_record_batch(&rows, &numbers).unwrap(), &sample);
        }
    }
}

#[test]
fn chosen_lists_of_plain_numbers_equal_those_written() {
    let mut rng = Rng::with_seed(5);
    let columns = [Column::new("lists", HiveType::Array(HiveType::BigInt.into()))];
    let sample = Sample::new(&columns, Format::Parquet, &[]);
    let mut list = |_| {
        let (length, one_in) = ([0, 1, 5, 300][rng.usize(..4)], [3, u32::MAX][rng.usize(..2)]);
        let items = (0..length).map(|_| (rng.u32(..one_in) > 0).then(|| rng.i64(..))).collect_vec();
        (rng.u8(..8) > 0).then_some(items)
    };
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>((0..1500).map(&mut list));
    let lists = cast(&lists, &columns[0].data_type.to_arrow(EXACT)).unwrap();
    let rows = RecordBatch::try_from_iter([("lists", lists)]).unwrap();
    sample.write(&rows).unwrap();
    let chosen: RowSet = [3..5, 9..400, 800..801, 1090..1499].into_iter().collect();
    let numbers = UInt64Array::from_iter_values(chosen.ranges().iter().cloned().flatten());
    let found = sample.read(&Scan { rows: Some(chosen), batch_rows: 70, ..sample.whole(EXACT) });
    assert_same(&found.unwrap(), &take_record_batch(&rows, &numbers).unwrap(), &sample);
}

#[test]
fn long_lists_come_beside_their_own_rows() {
    let long = Column::new("lists", HiveType::Array(HiveType::BigInt.into()));
    let columns = [
        Column::new("id", HiveType::BigInt),
        long.clone(),
        Column::new("again", long.data_type.clone()),
    ];
    let sample = Sample::new(&columns, Format::Parquet, &[]);
    let list = |row: i64| Some((0..100 + row % 7).map(move |item| Some(row * 1000 + item)));
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>((0..600).map(list));
    let lists = cast(&lists, &long.data_type.to_arrow(EXACT)).unwrap();
    let ids = cast(&UInt64Array::from_iter_values(0..600), &DataType::Int64).unwrap();
    let rows =
        RecordBatch::try_from_iter([("id", ids), ("lists", lists.clone()), ("again", lists)])
            .unwrap();
    sample.write(&rows).unwrap();
    let scan = Scan { rows: Some((100..500).into()), row_numbers: true, ..sample.whole(EXACT) };

    let found = sample.read(&scan).unwrap();
    assert_eq!(&found.columns()[..3], rows.slice(100, 400).columns());
    assert_eq!(found[ROW_NUMBER].as_primitive(), &UInt64Array::from_iter_values(100..500));
}

#[test]
fn statistics_skip_rows_but_never_one_that_matches() {
    let (mut rng, columns) = (Rng::with_seed(4), random::primitives());
    for format in [Format::Orc, Format::Parquet] {
        let sample = Sample::new(&columns, format, &[]);
        let rows = random::batch(&mut rng, &columns, 2500, EXACT);
        sample.write(&rows).unwrap();
        let mut skipped = 0;
        for (Column { name, data_type, .. }, array) in columns.iter().zip(rows.columns()) {
            let value = |row| Value::from_array(array, row, data_type).unwrap();
            let values = (0..array.len()).map(value).collect_vec();
            for _ in 0..4 {
                let pivot = values[rng.usize(..values.len())].clone();
                let below = Test::Range(Bound::Unbounded, Bound::Included(pivot.clone()));
                let above = Test::Range(Bound::Excluded(pivot.clone()), Bound::Unbounded);
                type Matches<'a> = &'a dyn Fn(&Value) -> bool;
                let tests: [(_, Matches); _] = [
                    (Test::In(vec![pivot.clone()]), &|value| *value == pivot),
                    (below, &|value| !value.is_null() && *value <= pivot),
                    (above, &|value| *value > pivot),
                    (Test::IsNotNull, &|value| !value.is_null()),
                ];
                for (test, matches) in tests {
                    let predicates = vec![ColumnPredicate { column: name.clone(), test }];
                    let scan = Scan { predicates, row_numbers: true, ..Scan::new([""; 0], EXACT) };
                    let found = sample.read(&scan).unwrap();
                    let kept = found[ROW_NUMBER].as_primitive::<UInt64Type>().values();
                    let is_kept = |row| kept.binary_search(&(row as u64)).is_ok();
                    assert!(values.iter().positions(matches).all(is_kept), "{scan:?}");
                    skipped += values.len() - kept.len();
                }
            }
        }
        assert!(skipped > 25_000, "{skipped}");
    }
}

#[test]
fn orc_refuses_the_timestamps_that_its_readers_would_change() {
    let columns = [Column::new("at", HiveType::Timestamp)];
    let at = Value::to_array(&[Value::Timestamp(-500_000_000)], &HiveType::Timestamp, EXACT);
    let rows = RecordBatch::try_from_iter([("at", at.unwrap())]).unwrap();
    let refusal = Sample::new(&columns, Format::Orc, &[]).write(&rows).unwrap_err().to_string();
    assert!(refusal.contains("`at`") && refusal.contains("1969-12-31 23:59:59.5"), "{refusal}");
}

#[test]
fn columns_match_by_name_and_widen_but_never_narrow() {
    let stored = [Column::new("a", HiveType::Int), Column::new("b", HiveType::BigInt)];
    let numbers = |values: &[Value], kind| Value::to_array(values, kind, EXACT).unwrap();
    let (one, two) = ([Value::Integer(1)], [Value::Integer(2)]);
    let arrays = [("a", numbers(&one, &HiveType::Int)), ("b", numbers(&two, &HiveType::BigInt))];
    for format in [Format::Orc, Format::Parquet] {
        let mut sample = Sample::new(&stored, format, &[]);
        sample.write(&RecordBatch::try_from_iter(arrays.clone()).unwrap()).unwrap();

        sample.spec.columns = ["new", "a"].map(|name| Column::new(name, HiveType::BigInt)).into();
        let expected = [[Value::Null], one.clone()].map(|v| numbers(&v, &HiveType::BigInt));
        assert_eq!(sample.read(&sample.whole(EXACT)).unwrap().columns(), expected);
        assert_eq!(sample.open().unwrap().undeclared_columns(), ["b"]);

        sample.spec.columns = vec![Column::new("b", HiveType::Int)];
        let error = sample.open().unwrap().check_schema().unwrap_err().to_string().to_lowercase();
        assert!(error.contains("declared as int, but stored as bigint"), "{error}");

        sample.spec.columns = vec![Column::new("other", HiveType::Int)];
        let error = sample.read(&sample.whole(EXACT)).unwrap_err().to_string();
        assert!(error.contains("none of the table's columns"), "{error}");
    }
}

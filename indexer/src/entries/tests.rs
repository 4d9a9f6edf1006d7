use std::collections::BTreeMap;

use arrow::array::Int32Array;
use itertools::Itertools;
use skep_layout::{Column, Format, HiveType, IndexSpec, TableName, TableSpec, render};

use super::*;
use crate::ewah::Ewah;
use crate::parse_aggregates;

/// A key, a file's number, a row's number and a measure.
type Row = (Option<i32>, u32, i64, Option<i32>);

fn entries(kind: IndexKind, aggregates: &str, rows: &[Row], batch_rows: usize) -> Vec<RecordBatch> {
    let columns = ["k", "v"].map(|name| Column::new(name, HiveType::Int));
    let index = IndexSpec {
        name: "by_k".into(),
        kind,
        columns: vec!["k".into()],
        aggregates: parse_aggregates(aggregates).unwrap_or_default(),
        table: TableName::new("default", "entries"),
        format: Format::Parquet,
        comment: None,
    };
    let layout =
        IndexLayout::new(&TableSpec::new(columns.into(), Format::Parquet), &index).unwrap();
    let batch = |rows: &[Row]| {
        let columns: [ArrayRef; 4] = [
            Arc::new(Int32Array::from_iter(rows.iter().map(|row| row.0))),
            Arc::new(UInt32Array::from_iter_values(rows.iter().map(|row| row.1))),
            Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.2))),
            Arc::new(Int32Array::from_iter(rows.iter().map(|row| row.3))),
        ];
        Ok(RecordBatch::try_from_iter(columns.map(|column| ("", column))).unwrap())
    };
    let sorted = Box::new(rows.chunks(batch_rows).map(batch).collect_vec().into_iter());
    Entries::new(&layout, StringArray::from(vec!["f0", "f1"]), sorted).try_collect().unwrap()
}

fn lines(batches: &[RecordBatch]) -> Vec<String> {
    let line = |batch: &RecordBatch, row| {
        batch.columns().iter().map(|column| shown(render::cell(column, row))).join(" ")
    };
    batches
        .iter()
        .flat_map(|batch| (0..batch.num_rows()).map(move |row| line(batch, row)))
        .collect()
}

fn shown(value: Option<impl ToString>) -> String {
    value.map_or("NULL".into(), |value| value.to_string())
}

#[test]
fn entries_are_those_of_a_plain_grouping_wherever_batches_end() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut maybe = |most: i32| Some(random.i32(-1..most)).filter(|value| *value >= 0);
    let mut rows: Vec<Row> =
        (0..150).map(|n| (maybe(25), n % 2, (n / 2).into(), maybe(3))).collect();
    rows.sort();
    let mut groups: BTreeMap<_, Vec<&Row>> = BTreeMap::new();
    rows.iter().for_each(|row| groups.entry((row.0, row.1)).or_default().push(row));

    let (mut totals, mut bitmaps) = (Vec::new(), Vec::new());
    for ((key, file), rows) in groups {
        let head = format!("{} f{file}", shown(key));
        let values = || rows.iter().filter_map(|row| row.3);
        let [sum, min, max] = [values().sum1(), values().min(), values().max()].map(shown);
        let offsets = rows.iter().map(|row| row.2).join(",");
        let counts = format!("{} {}", rows.len(), values().count());
        totals.push(format!("{head} [{offsets}] {counts} {sum} {min} {max}"));
        let bitmap: Ewah = rows.iter().map(|row| row.2 as u64).collect();
        bitmaps.push(format!("{head} 0 [{}]", bitmap.to_hive().iter().join(",")));
    }
    for batch_rows in [1, 2, 7, 150] {
        let all = "count(*),count(v),sum(v),min(v),max(v)";
        assert_eq!(lines(&entries(IndexKind::Aggregate, all, &rows, batch_rows)), totals);
        assert_eq!(lines(&entries(IndexKind::Bitmap, "", &rows, batch_rows)), bitmaps);
    }
}

#[test]
fn a_key_with_too_many_rows_in_one_file_gets_another_entry() {
    let rows = (0..MOST_ROWS_PER_ENTRY as i64 + 5).map(|row| (Some(1), 0, row, None)).collect_vec();
    let batches = entries(IndexKind::Aggregate, "count(*)", &rows, 300_000);
    let counts = batches.iter().flat_map(|batch| batch.column(3).as_primitive::<Int64Type>());
    assert_eq!(counts.flatten().collect_vec(), [MOST_ROWS_PER_ENTRY as i64, 5]);
}

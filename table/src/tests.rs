use std::fs;
use std::os::unix::fs::FileExt;

use skep_layout::{
    Column, Format, HiveType, TableFormat, TableName, TableSpec, TextOptions, TimestampUnit, Value,
};
use skep_metastore::{Snapshot, Table, TableKind};
use skep_runtime::Resources;
use skep_storage::format::Scan;
use skep_storage::{Error, Location};
use tempfile::TempDir;

use crate::*;

fn text() -> Format {
    Format::Text(TextOptions::default())
}

fn listed(format: Format, files: &[(&str, &str)]) -> (TempDir, Snapshot) {
    let home = tempfile::tempdir().unwrap();
    for (path, content) in files {
        let path = home.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let spec = TableSpec {
        partition_columns: vec![Column::new("p", HiveType::Int)],
        ..TableSpec::new(vec![Column::new("a", HiveType::Int)], format)
    };
    let name = TableName::new("default", "t");
    let table = Table::new(name, spec, TableKind::External, Location::local(home.path()));
    let snapshot = Snapshot::without_warehouse(table, &Resources::new(1, 0), |_| true).unwrap();
    (home, snapshot)
}

#[test]
fn the_gate_names_a_log_and_a_format_that_is_not_read() {
    let (_home, delta) = listed(text(), &[("_delta_log/0.json", "{}"), ("p=1/a", "1\n")]);
    let log = Obstacle::Log { path: "_delta_log".into(), format: TableFormat::Delta };
    assert_eq!(admit(&delta).unwrap_err().obstacles, [log]);
    let (_home, avro) = listed(Format::Unsupported("AVRO".into()), &[]);
    assert_eq!(admit(&avro).unwrap_err().obstacles, [Obstacle::Format("AVRO".into())]);
}

#[test]
fn a_file_can_be_read_from_its_description_alone() {
    let (_home, snapshot) = listed(text(), &[("p=7/000003_0", "1\n2\n")]);
    let reader = admit(&snapshot).unwrap();
    let file = reader.files(&snapshot.partitions[0]).next().unwrap();
    let sent = serde_json::to_string(&(reader, file)).unwrap();
    let (reader, file): (TableReader, DataFile) = serde_json::from_str(&sent).unwrap();
    assert_eq!(file.partition.values, [Value::Integer(7)]);
    assert_eq!(file.bucket.map(|name| name.bucket), Some(3));
    let batches = reader.open(&file).unwrap().scan(&Scan::new(["a"], TimestampUnit::Exact));
    assert_eq!(batches.unwrap().map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 2);
}

#[test]
fn a_file_that_changes_after_any_batch_gives_an_error_and_no_more_rows() {
    for batches_before in 0..=3 {
        let (home, snapshot) = listed(text(), &[("p=1/a", "1\n1\n1\n")]);
        let reader = admit(&snapshot).unwrap();
        let opened = reader.open(&reader.files(&snapshot.partitions[0]).next().unwrap()).unwrap();
        let scan = Scan { batch_rows: 1, ..Scan::new(["a"], TimestampUnit::Exact) };
        let mut batches = opened.scan(&scan).unwrap();
        assert_eq!(batches.by_ref().take(batches_before).flatten().count(), batches_before);
        let file = fs::OpenOptions::new().write(true).open(home.path().join("p=1/a")).unwrap();
        file.write_all_at(b"2\n2\n2\n2\n", 0).unwrap();
        assert!(matches!(batches.next(), Some(Err(Error::Changed { .. }))), "{batches_before}");
        assert!(batches.next().is_none());
    }
}

//! Writes on a cluster. The tests of `skep load` cover those on threads.

use std::fs;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, RecordBatch};
use itertools::Itertools;
use skep_layout::{
    BucketHash, Bucketing, Column, Constraint, ConstraintKind, Format, HiveType, SortColumn,
    TableName, TableSpec,
};
use skep_metastore::{TableChange, TableKind, Warehouse};
use skep_runtime::{Cluster, Resources, Unit, serve};

use crate::{Duplicates, Intake, Mode, Request, WriteUnit};

/// Runs every unit twice, as when an executor is lost after it has done the work.
struct Forgetful;

impl Cluster for Forgetful {
    fn run(
        &self,
        kind: &str,
        units: Vec<String>,
        _: &Resources,
    ) -> skep_runtime::Result<Vec<String>> {
        assert_eq!(kind, WriteUnit::KIND);
        let attempt = |unit| serve::<WriteUnit>(unit, &Resources::new(1, 1 << 20));
        let second = |unit| {
            let (lost, kept) = (attempt(unit), attempt(unit));
            assert_ne!(lost, kept, "attempts share their paths");
            kept
        };
        Ok(units.iter().map(String::as_str).map(second).collect())
    }
}

fn spec() -> TableSpec {
    let column = |name| Column::new(name, HiveType::Int);
    TableSpec {
        partition_columns: vec![column("day")],
        bucketing: Some(Bucketing {
            columns: vec!["id".into()],
            sort: vec![SortColumn::ascending("id")],
            count: 16,
            hash: BucketHash::HiveV2,
        }),
        constraints: vec![Constraint {
            name: "pk".into(),
            kind: ConstraintKind::PrimaryKey,
            columns: vec!["day".into(), "id".into()],
            enabled: false,
            validated: false,
            rely: false,
        }],
        ..TableSpec::new(vec![column("id"), column("version")], Format::Parquet)
    }
}

/// The table's files after a load that drops duplicates, and then an append.
fn files_written_with(resources: &Resources) -> Vec<(String, Vec<u8>)> {
    let home = tempfile::tempdir().unwrap();
    let warehouse = Warehouse::open(home.path(), resources.clone()).unwrap();
    let name = TableName::new("default", "t");
    for (ids, duplicates) in
        [(0..300, Duplicates::KeepLatest("version".into())), (7..12, Duplicates::Allow)]
    {
        let transaction = warehouse.begin(std::slice::from_ref(&name)).unwrap();
        let mut change = match warehouse.find_table(&name).unwrap() {
            Some(_) => TableChange::of(warehouse.snapshot(&name).unwrap()),
            None => {
                let table = warehouse.define_table(name.clone(), spec(), TableKind::Managed, None);
                TableChange::create(warehouse.first_snapshot(table.unwrap()).unwrap())
            }
        };
        let column = |value: fn(i32) -> i32| -> ArrayRef {
            Arc::new(ids.clone().map(value).collect::<Int32Array>())
        };
        let columns =
            [("id", column(|n| n % 20)), ("version", column(|n| n)), ("day", column(|n| n % 3))];
        let request = Request { duplicates, ..Request::new(&spec(), Mode::Append) };
        let intake = Intake::new(&change.before, request, resources).unwrap();
        intake.add(0, &RecordBatch::try_from_iter(columns).unwrap()).unwrap();
        change.writes = intake.finish().unwrap().stage(&transaction).unwrap();
        transaction.commit(change.into()).unwrap();
    }
    let snapshot = warehouse.snapshot(&name).unwrap();
    assert_eq!(snapshot.files().filter_map(|file| file.rows()).sum::<u64>(), 65);
    assert_eq!(fs::read_dir(home.path().join("t/day=0")).unwrap().count(), 16);
    let read = |file: &skep_metastore::ListedFile| fs::read(file.location.local_path().unwrap());
    snapshot.files().map(|file| (file.name.clone(), read(file).unwrap())).collect_vec()
}

#[test]
fn a_cluster_that_repeats_units_writes_the_same_files_as_threads() {
    let local = Resources::new(2, 1 << 20);
    let remote = local.clone().with_cluster(Arc::new(Forgetful));
    assert!(files_written_with(&local) == files_written_with(&remote));
}

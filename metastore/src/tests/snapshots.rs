use skep_layout::{Constraint, ConstraintKind};

use super::*;

fn key(columns: &[&str]) -> Constraint {
    let columns = columns.iter().map(|column| (*column).to_owned()).collect();
    Constraint {
        name: "pk".into(),
        kind: ConstraintKind::PrimaryKey,
        columns,
        enabled: true,
        validated: true,
        rely: true,
    }
}

fn prove_key(fixture: &Fixture) {
    fixture.alter(|change| {
        change.table.spec.constraints = vec![key(&["id"])];
        let fact = change.after().unwrap().table_fact(Subject::Constraint("pk".into()), true, &());
        change.facts.push(fact.unwrap());
    });
}

#[test]
fn what_is_not_a_partition_or_a_file_is_a_problem() {
    let fixture = Fixture::filled();
    for path in [
        "loose",
        "hour=x/f",
        "hour=01/f",
        "hour=2/delta_1_1/f",
        "hour=2/sub/f",
        "_tmp/f",
        "hour=10/_SUCCESS",
    ] {
        put(&fixture.path("t").join(path), "");
    }
    assert_eq!(fixture.partition_names(), ["hour=01", "hour=1", "hour=2", "hour=10"]);
    let kinds = |snapshot: Snapshot| -> Vec<String> {
        snapshot
            .problems
            .iter()
            .map(|problem| format!("{problem:?}").split(' ').next().unwrap().into())
            .collect()
    };
    let all = ["BadPartition", "StrayFile", "DuplicatePartition", "OtherFormat", "StrayDirectory"];
    assert_eq!(kinds(fixture.snapshot()), all);
    let narrowed = fixture.warehouse.snapshot_where(&name(), |values| values == hour(10)).unwrap();
    assert_eq!((narrowed.partitions.len(), narrowed.partition_count), (1, 4));
    assert_eq!(kinds(narrowed), all[..2]);
    assert!(matches!(fixture.overwrite(&[1], "new"), Err(Error::AmbiguousPartition { .. })));
}

#[test]
fn a_copied_warehouse_keeps_its_proofs() {
    let (original, copy) = (Fixture::filled(), Fixture::empty());
    prove_key(&original);
    let mut cp = std::process::Command::new("cp");
    assert!(
        cp.arg("-R")
            .args([original.warehouse.root(), copy.warehouse.root()])
            .status()
            .unwrap()
            .success()
    );
    drop(original);
    let snapshot = copy.snapshot();
    assert_eq!(snapshot.files().filter(|file| file.is_sorted() && !file.changed).count(), 4);
    assert_eq!(snapshot.constraint_state("pk"), ConstraintState::Proven);
}

#[test]
fn a_rewrite_with_the_same_size_and_mtime_loses_its_proof() {
    let fixture = Fixture::filled();
    prove_key(&fixture);
    let path = fixture.path("t/hour=1/000000_0");
    let modified = fs::metadata(&path).unwrap().modified().unwrap();
    put(&path, "odd");
    fs::File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
    for _ in 0..2 {
        let snapshot = fixture.snapshot();
        let file = snapshot.files().next().unwrap();
        assert!(file.changed && file.proof.is_none());
        assert_eq!(snapshot.constraint_state("pk"), ConstraintState::Stale);
    }
    let untouched = fixture.warehouse.snapshot_where(&name(), |values| values == hour(2)).unwrap();
    assert_eq!(untouched.constraint_state("pk"), ConstraintState::Proven);
}

#[test]
fn losses_are_reported_until_they_are_accepted() {
    let fixture = Fixture::filled();
    fs::remove_file(fixture.path("t/hour=1/000001_0")).unwrap();
    fs::remove_dir_all(fixture.path("t/hour=2")).unwrap();
    let snapshot = fixture.snapshot();
    assert_eq!(snapshot.partitions[0].lost, [LostFile { name: "000001_0".into(), rows: 1 }]);
    assert_eq!(
        snapshot.problems,
        [Problem::MissingPartition { name: "hour=2".into(), values: hour(2), rows: 2 }]
    );

    fixture.alter(|change| change.accept = vec!["hour=1".into(), "hour=2".into()]);
    let snapshot = fixture.snapshot();
    assert!(snapshot.problems.is_empty() && snapshot.partitions[0].lost.is_empty());
}

#[test]
fn a_file_that_changes_while_it_is_read_gets_no_proof() {
    let fixture = Fixture::empty();
    put(&fixture.path("t/hour=1/000000_0"), "a");
    put(&fixture.path("t/hour=1/000001_0"), "b");
    fixture.create(TableKind::External, None).unwrap();
    let snapshot = fixture.snapshot();
    let mut proofs = Proofs::default();
    snapshot
        .files()
        .for_each(|file| proofs.add_file(&snapshot.partitions[0], file, FileProof::holding(1)));
    put(&fixture.path("t/hour=1/000001_0"), "c");
    fixture.warehouse.record(&snapshot, proofs).unwrap();
    assert_eq!(
        fixture.snapshot().files().map(ListedFile::is_placed).collect::<Vec<_>>(),
        [true, false]
    );
}

#[test]
fn proofs_outlive_a_new_column_but_not_a_new_type_or_key() {
    let fixture = Fixture::filled();
    prove_key(&fixture);
    fixture.alter(|change| change.table.spec.columns.push(Column::new("note", HiveType::String)));
    let snapshot = fixture.snapshot();
    assert!(snapshot.files().all(ListedFile::is_placed));
    assert_eq!(snapshot.constraint_state("pk"), ConstraintState::Proven);

    fixture.alter(|change| change.table.spec.constraints = vec![key(&["note"])]);
    assert_eq!(fixture.snapshot().constraint_state("pk"), ConstraintState::Unchecked);
    fixture.alter(|change| change.table.spec.columns[0].data_type = HiveType::BigInt);
    assert!(!fixture.snapshot().files().any(ListedFile::is_placed));
}

#[test]
fn proofs_on_single_partitions_add_up_only_for_a_key_with_the_partition_column() {
    for (columns, expected) in
        [(&["id"][..], ConstraintState::Stale), (&["hour", "id"], ConstraintState::Proven)]
    {
        let fixture = Fixture::filled();
        fixture.alter(|change| change.table.spec.constraints = vec![key(columns)]);
        let snapshot = fixture.snapshot();
        let mut proofs = Proofs::default();
        for partition in &snapshot.partitions {
            proofs.facts.push(
                snapshot
                    .partition_fact(Subject::Constraint("pk".into()), partition, true, &())
                    .unwrap(),
            );
        }
        fixture.warehouse.record(&snapshot, proofs).unwrap();
        assert_eq!(fixture.snapshot().constraint_state("pk"), expected);
    }
}

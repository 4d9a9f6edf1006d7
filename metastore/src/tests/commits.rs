use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::*;

#[test]
fn an_overwrite_trashes_old_files_and_sidecars_and_keeps_the_rest() {
    let fixture = Fixture::filled();
    for name in [".000000_0.crc", "_SUCCESS", "odd.parquet", "_notes", "sub/file"] {
        put(&fixture.path("t/hour=1").join(name), "theirs");
    }
    fixture.overwrite(&[1], "new").unwrap();
    assert_eq!(tree(&fixture.path("t/hour=1")), ["000000_0:new", "000001_0:new"]);
    let kept = tree(&fixture.path(".skep/kept"));
    let kept: Vec<_> = kept.iter().map(|file| file.split_once('/').unwrap().1).collect();
    let strays = ["_notes", "odd.parquet", "sub/file"];
    assert_eq!(kept, strays.map(|name| format!("default/t/hour=1/{name}:theirs")));
    assert_eq!(tree(&fixture.path(".skep/trash")).len(), 4);
    assert!(fixture.noticed("_notes"));
}

#[test]
fn a_file_added_during_an_append_stops_it_and_survives() {
    let fixture = Fixture::filled();
    let error = fixture.change(|transaction, change| {
        change.writes.push(stage(transaction, &change.before, &hour(1), &[("000000_0", "new")])?);
        put(&fixture.path("t/hour=1/000000_0_copy_1"), "theirs");
        Ok(())
    });
    assert!(error.unwrap_err().to_string().contains("000000_0_copy_1 is new"));
    assert_eq!(
        tree(&fixture.path("t/hour=1")),
        ["000000_0:old", "000000_0_copy_1:theirs", "000001_0:old"]
    );
    assert!(tree(&fixture.path(".skep/staging")).is_empty());
}

#[test]
fn the_preview_has_the_digests_of_the_committed_table() {
    let fixture = Fixture::filled();
    put(&fixture.path("t/hour=1/000001_0_copy_1"), "theirs");
    let mut previewed = None;
    let append = |transaction: &Transaction, change: &mut TableChange| {
        let mut write = stage(transaction, &change.before, &hour(1), &[("000000_0", "new")])?;
        write.keep = vec!["000001_0".into(), "000001_0_copy_1".into()];
        change.writes.push(write);
        previewed = Some(change.after()?.digest());
        Ok(())
    };
    fixture.change(append).unwrap();
    assert_eq!(Some(fixture.snapshot().digest()), previewed);
}

#[test]
fn a_load_id_lands_once() {
    let fixture = Fixture::filled();
    let load = |text| {
        let transaction = fixture.warehouse.begin(&[name()])?;
        let mut change = TableChange::of(fixture.snapshot());
        change.writes.push(stage(&transaction, &change.before, &hour(3), &[("000000_0", text)])?);
        transaction.commit(Change {
            load: Some(LoadId { id: "monday".into(), content: 1 }),
            ..change.into()
        })
    };
    load("first").unwrap();
    assert!(fixture.warehouse.landed(&fixture.snapshot().table, "monday").unwrap().is_some());
    assert!(matches!(load("second"), Err(Error::AlreadyLanded { .. })));
    assert_eq!(tree(&fixture.path("t/hour=3")), ["000000_0:first"]);
}

#[test]
fn new_files_get_the_mode_of_the_old() {
    let fixture = Fixture::filled();
    let set = |path, mode| {
        fs::set_permissions(fixture.path(path), fs::Permissions::from_mode(mode)).unwrap()
    };
    let mode = |path| fs::metadata(fixture.path(path)).unwrap().permissions().mode() & 0o7777;
    set("t", 0o750);
    set("t/hour=1", 0o2770);
    set("t/hour=1/000000_0", 0o640);
    fixture.overwrite(&[1, 3], "new").unwrap();
    let modes = ["t/hour=1", "t/hour=1/000001_0", "t/hour=3", "t/hour=3/000000_0"].map(mode);
    assert_eq!(modes, [0o2770, 0o640, 0o750, 0o640]);
}

#[test]
fn a_table_on_another_file_system_is_staged_beside_itself() {
    let (fixture, elsewhere) = (Fixture::empty(), tempfile::tempdir().unwrap());
    fixture.create(TableKind::External, Some(&elsewhere.path().join("t"))).unwrap();
    fixture.overwrite(&[1], "old").unwrap();
    faults::failing_at(4, faults::Failure::Death, || fixture.overwrite(&[1], "lost"))
        .unwrap()
        .unwrap_err();
    fixture.reopen().unwrap();
    fixture.overwrite(&[1], "new").unwrap();
    assert_eq!(tree(elsewhere.path()).len(), 4);
    fixture.warehouse.collect_garbage(None, true).unwrap();
    assert_eq!(tree(elsewhere.path()), ["t/hour=1/000000_0:new", "t/hour=1/000001_0:new"]);
    assert_eq!(fs::read_dir(elsewhere.path()).unwrap().count(), 1);
}

#[test]
fn a_linked_partition_is_not_replaced_and_is_dropped_without_its_files() {
    let fixture = Fixture::filled();
    let real = fixture.home.path().join("real");
    fs::rename(fixture.path("t/hour=1"), &real).unwrap();
    std::os::unix::fs::symlink(&real, fixture.path("t/hour=1")).unwrap();
    assert!(matches!(fixture.overwrite(&[1], "new"), Err(Error::BehindLink { .. })));
    fixture.drop_table().unwrap();
    assert_eq!(tree(&real), ["000000_0:old", "000001_0:old"]);
}

#[test]
fn files_that_are_set_aside_are_kept() {
    let fixture = Fixture::filled();
    put(&fixture.path("t/stray"), "a");
    put(&fixture.path("t/hour=1/stray"), "b");
    let quarantine = |transaction: &Transaction, change: &mut TableChange| {
        change.set_aside =
            ["t/stray", "t/hour=1/stray"].map(|path| Location::local(fixture.path(path))).into();
        change.writes.push(stage(transaction, &change.before, &hour(1), &[("000000_0", "new")])?);
        Ok(())
    };
    fixture.change(quarantine).unwrap();
    assert_eq!(tree(&fixture.path(".skep/kept")).len(), 2);
    assert_eq!(tree(&fixture.path("t")).len(), 3);
}

#[test]
fn a_commit_waits_for_readers_and_writers_until_the_timeout() {
    let fixture = Fixture::filled();
    let other = fixture.reopen().unwrap();
    fixture.warehouse.set_lock_timeout(Duration::from_millis(400));

    let reading = other.read_lock(&[name()]).unwrap();
    let error = fixture.overwrite(&[1], "new").unwrap_err().to_string();
    assert!(error.contains("is reading default.t"), "{error}");
    assert!(fixture.noticed("waiting for another process that is reading default.t"));
    drop(reading);

    let writing = other.begin(&[name()]).unwrap();
    assert_eq!(fixture.snapshot().files().count(), 4);
    fixture.warehouse.resources.cancel_flag().store(true, Ordering::Relaxed);
    assert_eq!(fixture.overwrite(&[1], "new").unwrap_err().to_string(), "interrupted");
    drop(writing);
}

#[test]
fn the_sweep_spares_a_running_transaction() {
    let fixture = Fixture::filled();
    let sweep_midway = |transaction: &Transaction, change: &mut TableChange| {
        change.writes.push(stage(transaction, &change.before, &hour(3), &[("000000_0", "new")])?);
        fixture.reopen().map(drop)
    };
    fixture.change(sweep_midway).unwrap();
    assert_eq!(tree(&fixture.path("t/hour=3")), ["000000_0:new"]);
}

#[test]
fn a_value_too_long_for_a_directory_is_refused_before_the_commit() {
    let fixture = Fixture::empty();
    let spec = TableSpec { partition_columns: vec![Column::new("p", HiveType::String)], ..spec() };
    fixture.create_named(name(), spec, TableKind::Managed, None).unwrap();
    let values = [Value::String("/".repeat(90))];
    let error =
        fixture.change(|transaction, change| transaction.stage(&change.before, &values).map(drop));
    assert!(matches!(error, Err(Error::LongPartitionName { bytes: 272, .. })));
}

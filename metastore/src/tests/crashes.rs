//! Every step of every kind of commit fails in turn.

use super::faults::{Failure, HAS_RENAME_FLAGS, failing_at};
use super::*;

/// What a fresh process sees: each table's files, every one of which must be proven.
fn state(fixture: &Fixture) -> Vec<String> {
    let warehouse = fixture.reopen().unwrap();
    let mut seen = Vec::new();
    for table in warehouse.tables(None).unwrap() {
        let snapshot = warehouse.snapshot(&table.name).unwrap();
        assert!(snapshot.files().all(|file| file.is_placed() && !file.changed), "{snapshot:?}");
        assert!(
            snapshot.problems.is_empty() && snapshot.partitions.iter().all(|p| p.lost.is_empty())
        );
        seen.push(table.name.to_string());
    }
    assert_eq!(fs::read_dir(fixture.path(".skep/staging")).unwrap().count(), 0);
    assert!(!fixture.path(".skep/kept").exists());
    seen.extend(tree(warehouse.root()).into_iter().filter(|file| !file.starts_with(".skep")));
    seen
}

fn is_all_or_nothing(statement: impl Fn(&Fixture) -> Result<()>) {
    is_all_or_nothing_on(Fixture::filled, statement);
}

/// A statement that has landed can be undone, whichever of its later steps failed.
fn is_all_or_nothing_on(start: impl Fn() -> Fixture, statement: impl Fn(&Fixture) -> Result<()>) {
    let clean = start();
    let old = state(&clean);
    statement(&clean).unwrap();
    let new = state(&clean);
    assert_ne!(old, new);

    for failure in [Failure::Once, Failure::Death] {
        let mut landed = Vec::new();
        for step in 0.. {
            let fixture = start();
            let Some(outcome) = failing_at(step, failure, || statement(&fixture)) else { break };
            let expected = match outcome {
                Ok(()) | Err(Error::Unfinished(_)) => &new,
                Err(_) => &old,
            };
            assert_eq!(state(&fixture), *expected, "{failure:?} at step {step}");
            landed.push(*expected == new);
            if *expected == new {
                fixture.undo().unwrap();
                assert_eq!(state(&fixture), old, "undone after {failure:?} at step {step}");
            }
        }
        assert!(
            landed.is_sorted() && landed.contains(&true) && landed.contains(&false),
            "{landed:?}"
        );
    }
}

#[test]
fn an_overwrite_is_all_or_nothing() {
    is_all_or_nothing(|fixture| fixture.overwrite(&[1, 2, 3], "new"));
}

#[test]
fn an_overwrite_by_two_renames_is_all_or_nothing() {
    HAS_RENAME_FLAGS.set(false);
    is_all_or_nothing(|fixture| fixture.overwrite(&[1, 3], "new"));
}

#[test]
fn an_overwrite_with_the_same_bytes_loses_nothing() {
    is_all_or_nothing(|fixture| fixture.overwrite(&[1, 3], "old"));
}

#[test]
fn an_append_is_all_or_nothing() {
    is_all_or_nothing(|fixture| fixture.append_copy(&[1, 2]));
}

#[test]
fn a_drop_is_all_or_nothing() {
    is_all_or_nothing(Fixture::drop_table);
}

#[test]
fn dropping_partitions_is_all_or_nothing() {
    is_all_or_nothing(|fixture| {
        fixture.change(|_, change| {
            change.drop_partitions = vec!["hour=1".into(), "hour=2".into()];
            Ok(())
        })
    });
}

#[test]
fn a_rename_is_all_or_nothing() {
    is_all_or_nothing(|fixture| {
        fixture.change(|_, change| {
            change.table =
                fixture.warehouse.renamed(&change.table, TableName::new("default", "u"))?;
            Ok(())
        })
    });
}

fn after(statement: fn(&Fixture) -> Result<()>) -> Fixture {
    let fixture = Fixture::filled();
    statement(&fixture).unwrap();
    fixture
}

const REMOVING: [fn(&Fixture) -> Result<()>; 2] =
    [|fixture| fixture.overwrite(&[1, 3], "new"), Fixture::drop_table];

#[test]
fn an_undo_is_all_or_nothing() {
    for statement in REMOVING {
        is_all_or_nothing_on(|| after(statement), Fixture::undo);
    }
    is_all_or_nothing_on(|| after(|fixture| fixture.append_copy(&[1])), Fixture::undo);
}

#[test]
fn a_gc_that_fails_leaves_a_commit_wholly_undoable_or_not_at_all() {
    let old = state(&Fixture::filled());
    for (statement, failure) in
        REMOVING.into_iter().flat_map(|it| [(it, Failure::Once), (it, Failure::Death)])
    {
        let new = state(&after(statement));
        for step in 0.. {
            let fixture = after(statement);
            let gc = || fixture.warehouse.collect_garbage(None, true);
            if failing_at(step, failure, gc).is_none() {
                assert!(step > 2);
                break;
            }
            assert_eq!(state(&fixture), new, "{failure:?} at step {step}");
            if fixture.warehouse.history(None).unwrap()[0].undoable {
                fixture.undo().unwrap();
                assert_eq!(state(&fixture), old, "{failure:?} at step {step}");
            }
            gc().unwrap();
            assert_eq!(tree(&fixture.path(".skep/trash")), [""; 0]);
        }
    }
}

/// An overwrite of hours 1 and 2 that died right after its commit point.
fn interrupted() -> Fixture {
    let fixture = Fixture::filled();
    let is_unfinished = |step: &usize| {
        let outcome = failing_at(*step, Failure::Death, || fixture.overwrite(&[1, 2], "new"));
        matches!(outcome, Some(Err(Error::Unfinished(_))))
    };
    (0..100).find(is_unfinished).unwrap();
    assert!(tree(&fixture.path("t")).iter().all(|file| file.ends_with("old")));
    fixture
}

const NEW: [&str; 5] = [
    "default.t",
    "t/hour=1/000000_0:new",
    "t/hour=1/000001_0:new",
    "t/hour=2/000000_0:new",
    "t/hour=2/000001_0:new",
];

#[test]
fn a_recovery_that_is_killed_twice_ends_with_the_new_rows() {
    for has_flags in [true, false] {
        HAS_RENAME_FLAGS.set(has_flags);
        for step in 0.. {
            let fixture = interrupted();
            if failing_at(step, Failure::Death, || fixture.reopen()).is_none() {
                assert!(step > 5 && fixture.noticed("finished an interrupted commit to default.t"));
                break;
            }
            failing_at(step / 2, Failure::Death, || fixture.reopen());
            assert_eq!(state(&fixture), NEW, "step {step}");
        }
    }
}

#[test]
fn a_session_that_was_already_open_recovers_before_it_reads() {
    let fixture = interrupted();
    assert_eq!(fixture.snapshot().files().count(), 4);
    assert!(tree(&fixture.path("t")).iter().all(|file| file.ends_with("new")));
}

/// Not by `cp`: for a moment a forked process would hold the locks of the other tests.
fn copy_tree(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let target = to.join(entry.file_name());
        match entry.path().is_dir() {
            true => copy_tree(&entry.path(), &target),
            false => _ = fs::copy(entry.path(), target).unwrap(),
        }
    }
}

#[test]
fn a_copy_of_an_interrupted_warehouse_recovers_by_itself() {
    let (original, copy) = (interrupted(), Fixture::empty());
    copy_tree(original.warehouse.root(), copy.warehouse.root());
    assert_eq!(state(&copy), NEW);
    assert!(tree(&original.path("t")).iter().all(|file| file.ends_with("old")));
}

#[test]
fn recovery_stops_at_a_directory_that_is_neither_old_nor_new() {
    let fixture = interrupted();
    put(&fixture.path("t/hour=2/000000_0_copy_1"), "theirs");
    let before = tree(&fixture.path("t"));
    let warehouse = fixture.reopen().unwrap();
    let error = warehouse.snapshot(&name()).unwrap_err();
    assert!(
        error.to_string().contains("hour=2 is not as the commit left it (000000_0_copy_1 is new)"),
        "{error}"
    );
    assert_eq!(tree(&fixture.path("t")), before);

    assert!(warehouse.abandon_commit(&name()).unwrap());
    assert_eq!(tree(&fixture.path("t")), before);
    assert_eq!(
        tree(&fixture.path(".skep/kept")).iter().filter(|file| file.ends_with(":new")).count(),
        4
    );
    assert_eq!(fixture.snapshot().files().filter(|file| file.changed).count(), 4);
}

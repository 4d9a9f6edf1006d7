//! Several processes on one table at once.

use std::thread;

use super::{TABLE, assert_nothing_is_left_over};
use crate::support::Sandbox;

/// Runs two writers' scripts at once, and gives every answer that a reader got meanwhile.
fn answers_during(
    sandbox: &Sandbox,
    script: impl Fn(usize) -> String + Sync,
    query: &str,
) -> Vec<String> {
    thread::scope(|scope| {
        let script = &script;
        let writers = [1, 2].map(|writer| scope.spawn(move || sandbox.sql(&script(writer))));
        let mut answers = Vec::new();
        loop {
            let is_last = writers.iter().all(|writer| writer.is_finished());
            let output = sandbox.sql(&format!("{query};").repeat(if is_last { 1 } else { 5 }));
            answers.extend(output.lines().skip(1).step_by(2).map(str::to_owned));
            if is_last {
                return answers;
            }
        }
    })
}

/// Six rows in three partitions.
fn values(first_id: usize, v: usize) -> String {
    (0..6)
        .map(|row| format!("({}, {v}, {})", first_id + row, row % 3))
        .collect::<Vec<_>>()
        .join(", ")
}

#[test]
fn a_reader_sees_one_whole_overwrite_at_a_time() {
    let sandbox = Sandbox::with(&format!("{TABLE} INSERT INTO t VALUES {}", values(0, 0)));
    let overwrite = |v| format!("INSERT OVERWRITE TABLE t PARTITION (dt) VALUES {};", values(0, v));
    let script = |writer| (0..8).map(|turn| overwrite(writer * 100 + turn)).collect();
    let answers = answers_during(&sandbox, script, "SELECT count(*), count(DISTINCT v) FROM t");
    assert!(answers.iter().all(|answer| answer == "6,1"), "{answers:?}");
    assert_eq!(sandbox.rows("SELECT DISTINCT v % 100 FROM t"), ["7"]);
    assert_nothing_is_left_over(&sandbox);
}

#[test]
fn two_writers_lose_none_of_each_others_appends() {
    let sandbox = Sandbox::with(TABLE);
    let append = |batch| format!("INSERT INTO t VALUES {};", values(batch * 10, batch));
    let script = |writer| (0..8).map(|turn| append(writer * 100 + turn)).collect();
    let answers =
        answers_during(&sandbox, script, "SELECT count(*) - 6 * count(DISTINCT v) FROM t");
    assert!(answers.iter().all(|answer| answer == "0"), "{answers:?}");
    assert_eq!(sandbox.rows("SELECT id FROM t").len(), 2 * 8 * 6);
    sandbox.check(&["t", "--full"]).exits(0);
}

#[test]
fn of_two_loads_with_one_key_only_one_lands() {
    let sandbox = &Sandbox::with(TABLE);
    let insert = |dt| sandbox.try_sql(&format!("INSERT INTO t VALUES (1, 1, {dt})")).code;
    let mut codes = thread::scope(|scope| {
        [1, 2].map(|dt| scope.spawn(move || insert(dt))).map(|run| run.join().unwrap())
    });
    codes.sort();
    assert_eq!(codes, [Some(0), Some(1)]);
    assert_eq!(sandbox.rows("SELECT id FROM t"), ["1"]);
}

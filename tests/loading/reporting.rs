//! What a load says.

use super::*;

const TABLE: &str =
    "CREATE TABLE t (k INT) PARTITIONED BY (dt INT) CLUSTERED BY (k) INTO 2 BUCKETS";

#[test]
fn off_a_terminal_there_is_only_the_closing_line() {
    let sandbox = Sandbox::with(TABLE);
    let loaded = load(&sandbox, "k,dt\n1,1\n2,1\n3,2\n", "").exits(0);
    assert!(loaded.stderr.starts_with("loaded 3 rows into default.t (2 partitions, 4 files) in "));
    assert_eq!((loaded.stderr.lines().count(), loaded.stdout.as_str()), (1, ""));
    assert_eq!(load(&sandbox, "k,dt\n1,3\n", "-q").exits(0).stderr, "");
}

#[test]
fn a_dry_run_says_what_would_change_and_changes_nothing() {
    let sandbox = Sandbox::with(TABLE);
    load(&sandbox, "k,dt\n1,1\n2,1\n", "").exits(0);
    let before = contents(&sandbox);
    let overwrite = load(&sandbox, "k,dt\n5,1\n6,2\n", "--overwrite --dry-run")
        .exits(0)
        .says("nothing was changed");
    assert_eq!(
        overwrite.stdout,
        "replace dt=1: 2 rows -> 1 row (+1, -2), 2 files written\n\
         create dt=2: 0 rows -> 1 row (+1, -0), 2 files written\n"
    );
    load(&sandbox, "k,dt\n5,1\n", "--append --dry-run")
        .exits(0)
        .prints("merge into dt=1: 2 rows -> 3 rows");
    load(&sandbox, "k,dt\n5,1\n", "--dry-run").exits(2).says("--append");
    assert_eq!((contents(&sandbox), leftovers(&sandbox)), (before, vec![]));
}

#[test]
fn a_bad_value_is_named_or_set_aside() {
    let sandbox = Sandbox::with(TABLE);
    let rows = "k,dt\n1,1\n9999999999,1\n";
    load(&sandbox, rows, "").exits(2).says("in.csv line 3").says("`k`").says("9999999999");
    assert_eq!(stored(&sandbox), [""; 0]);
    load(&sandbox, rows, "--rejects bad.csv --max-rejects 1").exits(0).says("1 row rejected");
    assert_eq!(stored(&sandbox), ["dt=1/1"]);
}

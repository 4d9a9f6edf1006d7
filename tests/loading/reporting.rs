//! What a load says, and how it stops.

use std::io::Write;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::support::{binary, python};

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

#[test]
fn a_signal_stops_a_load_whose_input_has_not_ended() {
    let sandbox = Sandbox::with(TABLE);
    load(&sandbox, "k,dt\n1,1\n", "").exits(0);
    for signal in [Signal::INT, Signal::TERM] {
        let mut command = sandbox.command(&["load", "t", "-", "--overwrite"]);
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        // More than a pipe holds, so the load is under way when this returns.
        input.write_all(csv("k,dt", vec!["2,1"; 100_000]).as_bytes()).unwrap();
        kill_process(Pid::from_child(&child), signal).unwrap();
        Run::from_output(&command, child.wait_with_output().unwrap()).exits(2).says("interrupted");
        assert_eq!((stored(&sandbox), leftovers(&sandbox)), (vec!["dt=1/1".to_owned()], vec![]));
    }
}

#[test]
#[ignore = "needs Python for a pseudo-terminal"]
fn a_terminal_shows_rows_bytes_rate_and_time_left() {
    let sandbox = Sandbox::with(TABLE);
    sandbox.write("in.csv", csv("k,dt", (0..50_000).map(|k| format!("{k},1"))));
    let on_terminal = "import pty, sys; pty.spawn(sys.argv[1:])";
    let mut command = sandbox.program(python());
    command.env("TERM", "xterm").args(["-c", on_terminal]).arg(binary());
    let shown = Run::of(command.args(["load", "t", "in.csv"])).exits(0);
    shown
        .prints("reading")
        .prints(" rows, ")
        .prints("B/s, ")
        .prints(" left")
        .prints("loaded 50,000");
}

#[test]
fn verbose_tells_of_phases_and_files_with_their_times() {
    let sandbox = Sandbox::with("CREATE TABLE t (id INT)");
    sandbox.write("in.csv", "id\n1\n");
    let load = sandbox.run(&["load", "t", "in.csv", "--verbose"]).exits(0);
    load.says(" ms  phase label=\"reading\"").says(" ms  write file=").says(" ms  commit");
    let query = sandbox.run(&["-v", "sql", "--format", "csv", "SELECT id FROM t"]).exits(0);
    assert_eq!(query.says(" ms  plan").says("t/000000_0").stdout, "id\n1\n");
}

//! What other programs and people do to a table around a commit.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::process::{Child, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::{TABLE, assert_nothing_is_left_over, on_disk};
use crate::support::{Run, Sandbox};

fn filled() -> Sandbox {
    let sandbox = Sandbox::with(&format!("{TABLE} INSERT INTO t VALUES (1, 0, 1)"));
    sandbox.write("in.csv", "id,v,dt\n2,1,1\n");
    sandbox
}

/// Holds the table as a long query does.
fn reading(sandbox: &Sandbox) -> File {
    let locks = sandbox.files("warehouse/.skep/locks");
    let name = locks.iter().find(|name| name.ends_with(".read")).unwrap();
    let lock = File::open(sandbox.path("warehouse/.skep/locks").join(name)).unwrap();
    lock.lock_shared().unwrap();
    lock
}

/// Runs an append, and `meanwhile` while it has staged its files and waits to commit.
fn disturbed_append(
    sandbox: &Sandbox,
    meanwhile: impl FnOnce(&Child, &File),
) -> (ExitStatus, String) {
    let query = reading(sandbox);
    let mut command = sandbox.command(&["load", "t", "in.csv", "--append"]);
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let (mut stderr, mut said) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    stderr.read_line(&mut said).unwrap();
    assert!(said.contains("waiting for another process that is reading default.t"), "{said}");
    meanwhile(&child, &query);
    stderr.read_to_string(&mut said).unwrap();
    (child.wait().unwrap(), said)
}

#[test]
fn a_file_that_another_program_adds_stops_an_append_and_survives() {
    let sandbox = filled();
    let (status, said) = disturbed_append(&sandbox, |_, query| {
        sandbox.write("warehouse/t/dt=1/000000_0_copy_1", "3\x019\n");
        query.unlock().unwrap();
    });
    assert_eq!(status.code(), Some(2));
    assert!(said.contains("000000_0_copy_1 is new"), "{said}");
    assert_eq!(on_disk(&sandbox)["1"], ["1,0,1", "3,9,1"]);
    assert_nothing_is_left_over(&sandbox);
}

#[test]
fn a_signal_stops_a_load_and_it_cleans_up() {
    for signal in [Signal::INT, Signal::TERM] {
        let sandbox = filled();
        let (status, _) = disturbed_append(&sandbox, |child, _| {
            kill_process(Pid::from_child(child), signal).unwrap()
        });
        assert!(!status.success());
        assert_eq!(on_disk(&sandbox)["1"], ["1,0,1"]);
        assert_nothing_is_left_over(&sandbox);
    }
}

#[test]
fn a_commit_gives_up_on_a_reader_after_the_timeout() {
    let sandbox = filled();
    let _query = reading(&sandbox);
    sandbox
        .try_sql("SET skep.lock.timeout=0; DROP TABLE t")
        .exits(2)
        .says("raise skep.lock.timeout");
    assert_eq!(sandbox.rows("SELECT id FROM t"), ["1"]);
}

#[test]
fn a_rewrite_leaves_no_stale_checksum_and_keeps_other_hidden_files_aside() {
    for mode in ["--append", "--overwrite"] {
        let sandbox = filled();
        let buckets = sandbox.files("warehouse/t/dt=1");
        for name in &buckets {
            sandbox.write(&format!("warehouse/t/dt=1/.{name}.crc"), "crc");
        }
        sandbox.write("warehouse/t/dt=1/_notes", "theirs");
        sandbox.run(&["load", "t", "in.csv", mode]).exits(0).says("moved aside");
        assert_eq!(sandbox.files("warehouse/t/dt=1"), buckets);
        let kept = sandbox.files("warehouse/.skep/kept");
        assert!(kept.len() == 1 && kept[0].ends_with("default/t/dt=1/_notes"), "{kept:?}");
    }
}

#[test]
fn a_rewrite_keeps_the_modes_of_the_partition_and_its_files() {
    let sandbox = filled();
    let modes = [("dt=1", 0o750), ("dt=1/000000_0", 0o640)];
    let path = |name| sandbox.path("warehouse/t").join(name);
    for (name, mode) in modes {
        fs::set_permissions(path(name), PermissionsExt::from_mode(mode)).unwrap();
    }
    sandbox.run(&["load", "t", "in.csv", "--overwrite"]).exits(0);
    assert_eq!(
        modes.map(|(name, _)| (
            name,
            fs::metadata(path(name)).unwrap().permissions().mode() & 0o777
        )),
        modes
    );
}

#[test]
fn a_table_on_another_file_system_is_staged_beside_itself() {
    let (sandbox, elsewhere) = (Sandbox::new(), tempfile::tempdir_in("/dev/shm").unwrap());
    let location = elsewhere.path().join("t");
    sandbox.sql(&format!(
        "CREATE TABLE t (id INT) LOCATION '{}'; INSERT INTO t VALUES (1); INSERT OVERWRITE TABLE t VALUES (2)",
        location.display()
    ));
    assert_eq!(sandbox.rows("SELECT id FROM t"), ["2"]);
    assert!(crate::support::files_below(elsewhere.path())[0].starts_with(".skep-trash-"));
    sandbox.run(&["gc", "--all"]).exits(0);
    assert_eq!(crate::support::files_below(elsewhere.path()), ["t/000000_0"]);
}

#[test]
fn dropping_a_table_from_hives_pasted_ddl_leaves_its_files() {
    let sandbox = Sandbox::new();
    sandbox.write("hive/t/dt=1/000000_0", "2\n");
    sandbox.write("hive/t/dt=1/000001_0", "1\n");
    sandbox.sql(&format!(
        "CREATE TABLE `t`(`id` int) PARTITIONED BY (`dt` string) CLUSTERED BY (id) INTO 2 BUCKETS
         ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe'
         STORED AS INPUTFORMAT 'org.apache.hadoop.mapred.TextInputFormat'
         OUTPUTFORMAT 'org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat'
         LOCATION 'file:{}' TBLPROPERTIES ('transient_lastDdlTime'='1700000000');
         ALTER TABLE t DROP PARTITION (dt='1'); DROP TABLE t",
        sandbox.path("hive/t").display()
    ));
    assert_eq!(sandbox.files("hive/t"), ["dt=1/000000_0", "dt=1/000001_0"]);
}

#[test]
fn a_text_file_that_is_overwritten_in_mid_scan_fails_the_query() {
    let sandbox = Sandbox::with("CREATE EXTERNAL TABLE t (v STRING) LOCATION 'x'");
    let path = sandbox.write("x/a", "old\n".repeat(2_000_000));
    let mut command =
        sandbox.command(&["sql", "--format", "csv", "--threads", "1", "SELECT v FROM t"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The query has begun, and a full pipe keeps it from its end.
    let mut stdout = BufReader::new(child.stdout.take().unwrap());
    stdout.read_line(&mut String::new()).unwrap();
    let file = File::options().write(true).open(path).unwrap();
    file.write_all_at("new\n".repeat(2_000_000).as_bytes(), 0).unwrap();
    assert!(stdout.lines().all(|line| line.unwrap() == "old"));
    let run = Run::from_output(&command, child.wait_with_output().unwrap());
    run.exits(2).says("changed while skep was using it");
}

//! Directories and names as others leave them.

use std::fs;

use super::{declare, set};
use crate::support::Sandbox;

const BY_DAY: &str = "(a INT) PARTITIONED BY (dt STRING)";

#[test]
fn an_overwrite_finds_a_percent_encoded_directory() {
    let sandbox = Sandbox::new();
    sandbox.write("x/dt=S%C3%A3o%20Paulo/f", "1\n");
    sandbox.write("x/dt=S%C3%A3o%20Paulo_$folder$", "");
    declare(&sandbox, BY_DAY);
    assert_eq!(sandbox.check(&[]).exits(0).rules(), [""; 0]);
    sandbox.sql("INSERT OVERWRITE TABLE t PARTITION (dt='São Paulo') VALUES (9)");
    assert_eq!(sandbox.rows("SELECT * FROM t"), ["9,São Paulo"]);
}

#[test]
fn the_branches_of_a_union_are_read_checked_appended_to_and_repaired() {
    let sandbox = Sandbox::new();
    for path in
        ["dt=1/HIVE_UNION_SUBDIR_1", "dt=1/HIVE_UNION_SUBDIR_2", "dt=2/HIVE_UNION_SUBDIR_1", "dt=2"]
    {
        sandbox.write(&format!("x/{path}/000000_0"), "1\n");
    }
    declare(&sandbox, BY_DAY);
    let (before, counts) =
        (sandbox.files("x"), || sandbox.sorted_rows("SELECT dt, sum(a) FROM t GROUP BY dt"));
    assert_eq!(sandbox.check(&[]).exits(0).rules(), ["nested-files"]);
    sandbox.sql("INSERT INTO t VALUES (5, '1')");
    assert_eq!(counts(), ["1,7", "2,2"]);
    sandbox.run(&["undo", "t"]).exits(0);
    assert_eq!(sandbox.files("x"), before);
    sandbox.run(&["repair", "t"]).exits(0);
    assert_eq!(sandbox.files("x"), ["dt=1/000000_0", "dt=2/000000_0"]);
    assert_eq!(counts(), ["1,2", "2,2"]);
    assert_eq!(sandbox.check(&[]).exits(0).rules(), [""; 0]);
}

#[test]
fn an_absent_bucket_is_empty_if_the_table_says_so_and_lost_if_it_had_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("x/000001_0", "1\n");
    sandbox.write("x/000002_0", "2\n");
    declare(
        &sandbox,
        "(a INT) CLUSTERED BY (a) INTO 3 BUCKETS TBLPROPERTIES ('bucketing_version'='1')",
    );
    assert_eq!(sandbox.check(&[]).exits(1).prints("Tez").rules(), ["missing-bucket"]);
    set(&sandbox, "skep.empty.buckets", "absent");
    assert_eq!(sandbox.check(&[]).exits(0).rules(), [""; 0]);
    fs::rename(sandbox.path("x/000001_0"), sandbox.path("x/000001_1")).unwrap();
    sandbox.check(&[]).exits(0);
    fs::remove_file(sandbox.path("x/000002_0")).unwrap();
    for _again in 0..2 {
        assert_eq!(sandbox.check(&[]).exits(1).prints("it had 1 row").rules(), ["changed-file"]);
    }
    sandbox.run(&["repair", "t", "--accept"]).exits(0);
    sandbox.check(&[]).exits(0);
}

#[test]
fn what_has_vanished_is_an_error_and_what_was_rewritten_is_not() {
    let sandbox = Sandbox::new();
    for path in ["dt=1/a", "dt=1/b", "dt=2/a"] {
        sandbox.write(&format!("x/{path}"), "1\n");
    }
    declare(&sandbox, BY_DAY);
    sandbox.check(&[]).exits(0);
    fs::remove_dir_all(sandbox.path("x/dt=1")).unwrap();
    assert_eq!(sandbox.check(&[]).exits(1).rules(), ["missing-partition"]);
    sandbox.write("x/dt=1/compacted", "1\n1\n");
    sandbox.check(&[]).exits(0);

    fs::rename(sandbox.path("x"), sandbox.path("away")).unwrap();
    sandbox.try_sql("SELECT count(*) FROM t").exits(2).says("does not exist");
    fs::create_dir(sandbox.path("x")).unwrap();
    sandbox.try_sql("SELECT count(*) FROM t").exits(2).says("dt=1 has gone");
}

#[test]
fn a_load_takes_no_files_of_a_table_with_a_log() {
    for (mark, format) in [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/x", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
        ("base_0000001/0", "ACID"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("x/{mark}"), "a\n1\n");
        sandbox.write("x/dt=1/f.csv", "a\n1\n");
        let parts = ["x/dt=1", "x/*/*.csv"].into_iter().filter(|_| format != "ACID");
        for input in parts.chain(["x", "."]) {
            sandbox.run(&["load", "t", input, "--stored-as", "orc"]).exits(2).says(format);
        }
    }
}

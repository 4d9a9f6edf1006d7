//! `INSERT OVERWRITE DIRECTORY`.

use std::fs;

use crate::support::Sandbox;

fn output(sandbox: &Sandbox) -> String {
    fs::read_to_string(sandbox.path("out/day/000000_0")).unwrap()
}

#[test]
fn a_directory_that_skep_wrote_is_replaced() {
    let sandbox =
        Sandbox::with("INSERT OVERWRITE DIRECTORY 'out/day' SELECT 1, NULL, array('a', 'b')");
    assert_eq!(output(&sandbox), "1\u{1}\\N\u{1}a\u{2}b\n");
    sandbox.sql("INSERT OVERWRITE LOCAL DIRECTORY 'out/day' ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' SELECT 2, 'x'");
    assert_eq!(output(&sandbox), "2,x\n");
}

#[test]
fn a_table_can_be_laid_over_the_output() {
    let sandbox = Sandbox::with(
        "INSERT OVERWRITE DIRECTORY 'out' STORED AS PARQUET SELECT 7 AS n;
         CREATE EXTERNAL TABLE t (n int) STORED AS PARQUET LOCATION 'out'",
    );
    assert_eq!(sandbox.rows("SELECT n FROM t"), ["7"]);
}

#[test]
fn nothing_that_skep_did_not_write_is_touched() {
    for name in ["notes.txt", "000000_0", "below/000000_0"] {
        let sandbox = Sandbox::with("INSERT OVERWRITE DIRECTORY 'out/day' SELECT 1");
        let theirs = sandbox.write(&format!("out/day/{name}"), "2\n");
        sandbox
            .try_sql("INSERT OVERWRITE DIRECTORY 'out/day' SELECT 3")
            .exits(2)
            .says("skep did not write");
        assert_eq!(fs::read_to_string(theirs).unwrap(), "2\n");
    }
}

#[test]
fn the_directory_of_a_managed_table_is_refused() {
    let sandbox = Sandbox::with("CREATE TABLE t (n int)");
    sandbox
        .try_sql("INSERT OVERWRITE DIRECTORY 'warehouse/t/sub' SELECT 1")
        .exits(2)
        .says("default.t");
}

#[test]
fn a_failed_query_leaves_the_old_output() {
    let sandbox = Sandbox::with("INSERT OVERWRITE DIRECTORY 'out/day' SELECT 1");
    let before = sandbox.files("out");
    let failing =
        "INSERT OVERWRITE DIRECTORY 'out/day' SELECT 'a' RLIKE col1 FROM (VALUES ('a'), ('(')) t";
    sandbox.try_sql(failing).exits(2).says("regular expression");
    assert_eq!((output(&sandbox), sandbox.files("out")), ("1\n".to_owned(), before));
}

#[test]
fn a_statement_that_a_key_refuses_leaves_the_old_output() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (id int, PRIMARY KEY (id)); INSERT INTO t VALUES (1);
         INSERT OVERWRITE DIRECTORY 'out/day' SELECT 7",
    );
    let both = "FROM (SELECT 1 AS id) s INSERT INTO t SELECT id INSERT OVERWRITE DIRECTORY 'out/day' SELECT id";
    sandbox.try_sql(both).exits(1);
    assert_eq!(output(&sandbox), "7\n");
}

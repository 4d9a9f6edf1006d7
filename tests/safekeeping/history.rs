//! `skep history` and `skep undo`.

use serde_json::json;

use super::{ROWS, TABLE, commits, rows, skep};
use crate::support::Sandbox;

#[test]
fn the_history_tells_what_each_commit_did_newest_first() {
    let sandbox = Sandbox::with(TABLE);
    sandbox.write("in.csv", "id,v,p\n9,z,1\n");
    skep(&sandbox, "load t in.csv --overwrite --load-id night").exits(0).says("2 rows removed");
    sandbox.sql("INSERT INTO t VALUES (4, 'd', 2); TRUNCATE TABLE t PARTITION (p=2); DROP TABLE t");
    let commits = commits(&sandbox, "t");
    let fields = ["operation", "rows_added", "rows_removed", "load_id"];
    let told = commits.iter().map(|commit| json!(fields.map(|field| &commit[field])));
    assert_eq!(
        told.collect::<Vec<_>>(),
        [
            json!(["drop", 0, 1, null]),
            json!(["truncate", 0, 2, null]),
            json!(["append", 1, 0, null]),
            json!(["overwrite", 1, 2, "night"]),
            json!(["append", 3, 0, null]),
            json!(["create", 0, 0, null]),
        ]
    );
    assert!(commits[3]["inputs"][0].as_str().unwrap().ends_with("in.csv"));
    assert!(commits.iter().all(|commit| commit["table"] == "default.t"));
    assert!(commits.is_sorted_by(|a, b| a["id"].as_u64() > b["id"].as_u64()));
    skep(&sandbox, "history nothing").exits(2);
}

#[test]
fn the_closing_line_gives_the_rows_and_the_command_that_brings_them_back() {
    let statements = [
        ("INSERT OVERWRITE TABLE t VALUES (9, 'z', 1)", "2 rows removed"),
        ("TRUNCATE TABLE t", "3 rows removed"),
        ("ALTER TABLE t DROP PARTITION (p=2)", "1 row removed"),
        ("DROP TABLE t", "3 rows removed"),
    ];
    for (statement, removed) in statements {
        let sandbox = Sandbox::new();
        let sql = |script| sandbox.run(&["-w", "my lake", "sql", "--format", "csv", "-e", script]);
        sql(TABLE).exits(0);
        let said = sql(statement).exits(0).says(removed).stderr;
        let command = said.split_once(": skep ").unwrap().1.lines().next().unwrap();
        let words = shlex::split(command).unwrap();
        sandbox.run(&words.iter().map(String::as_str).collect::<Vec<_>>()).exits(0);
        sql("SELECT * FROM t ORDER BY id").prints(&ROWS.join("\n"));
    }
}

#[test]
fn an_undo_puts_back_the_definition() {
    let statements = [
        "ALTER TABLE t ADD COLUMNS (w INT)",
        "ALTER TABLE t CHANGE COLUMN v w STRING",
        "ALTER TABLE t CLUSTERED BY (id) INTO 4 BUCKETS",
        "ALTER TABLE t SET TBLPROPERTIES ('a'='b')",
        "ALTER TABLE t ADD CONSTRAINT k PRIMARY KEY (id)",
        "ALTER TABLE t ADD PARTITION (p=7)",
        "CREATE INDEX i ON TABLE t (v) AS 'COMPACT'",
    ];
    let sandbox = Sandbox::with(TABLE);
    let shown = || sandbox.sql("SHOW CREATE TABLE t; SHOW PARTITIONS t; SHOW INDEX ON t");
    let before = shown();
    for statement in statements {
        sandbox.sql(statement);
        assert_ne!(shown(), before, "{statement}");
        skep(&sandbox, "undo t").exits(0);
        assert_eq!(shown(), before, "{statement}");
    }
    sandbox.sql("ALTER TABLE t RENAME TO u");
    skep(&sandbox, "undo u").exits(0);
    assert_eq!(rows(&sandbox), ROWS);
}

#[test]
fn a_dropped_table_returns_with_its_database_keys_and_indexes() {
    let sandbox = Sandbox::with(
        "CREATE DATABASE d; USE d;
         CREATE TABLE t (id INT, shop INT, PRIMARY KEY (id)) CLUSTERED BY (id) INTO 2 BUCKETS;
         INSERT INTO t VALUES (1, 7), (2, 7);
         CREATE INDEX i ON TABLE t (shop) AS 'AGGREGATE' IDXPROPERTIES ('AGGREGATES'='count(*)');
         DROP DATABASE d CASCADE",
    );
    skep(&sandbox, "undo d.t").exits(0);
    let by_shop = "SELECT shop, count(*) FROM d.t GROUP BY shop";
    sandbox.try_sql(&format!("EXPLAIN {by_shop}")).prints("index=i");
    assert_eq!(sandbox.rows(by_shop), ["7,2"]);
    sandbox.try_sql("INSERT INTO d.t VALUES (1, 8)").exits(1);
    assert_eq!(sandbox.check(&["--full"]).exits(0).rules(), [""; 0]);
}

#[test]
fn a_dropped_table_does_not_displace_its_successor() {
    let sandbox = Sandbox::with(&format!("{TABLE} DROP TABLE t; CREATE TABLE t AS SELECT 5 AS a"));
    skep(&sandbox, "undo t --commit 3").exits(2).says("another table is named");
    sandbox.sql("ALTER TABLE t RENAME TO newer");
    skep(&sandbox, "undo t --commit 3").exits(0);
    assert_eq!(rows(&sandbox), ROWS);
    assert_eq!(sandbox.rows("SELECT * FROM newer"), ["5"]);
}

#[test]
fn an_undo_keeps_indexes_current_and_can_itself_be_undone() {
    let sandbox = Sandbox::with(&format!(
        "{TABLE} CREATE INDEX i ON TABLE t (v) AS 'AGGREGATE' IDXPROPERTIES ('AGGREGATES'='count(*)');
         INSERT OVERWRITE TABLE t VALUES (9, 'z', 1), (8, 'z', 3)"
    ));
    let counts = "SELECT v, count(*) FROM t GROUP BY v";
    for expected in [&["a,1", "b,1", "c,1"][..], &["c,1", "z,2"]] {
        skep(&sandbox, "undo t").exits(0);
        sandbox.try_sql(&format!("EXPLAIN {counts}")).prints("index=i");
        assert_eq!(sandbox.sorted_rows(counts), expected);
        assert_eq!(sandbox.check(&["--full"]).exits(0).rules(), [""; 0]);
    }
}

#[test]
fn later_commits_to_the_same_partition_need_force_and_others_do_not() {
    let sandbox = Sandbox::with(&format!(
        "{TABLE} TRUNCATE TABLE t PARTITION (p=1); TRUNCATE TABLE t PARTITION (p=2);
         INSERT INTO t VALUES (9, 'z', 2)"
    ));
    skep(&sandbox, "undo t --commit 3").exits(0);
    skep(&sandbox, "undo t --commit 3").exits(2).says("undone it already");
    skep(&sandbox, "undo t --commit 4").exits(2).says("commit 5").says("--force");
    assert_eq!(rows(&sandbox), ["1,a,1", "2,b,1", "9,z,2"]);
    skep(&sandbox, "undo t --commit 4 --force").exits(0);
    assert_eq!(rows(&sandbox), ROWS);
    skep(&sandbox, "undo t").exits(0);
    assert_eq!(rows(&sandbox), ["1,a,1", "2,b,1", "9,z,2"]);
}

#[test]
fn another_programs_change_needs_force_too() {
    let sandbox = Sandbox::with(&format!("{TABLE} TRUNCATE TABLE t"));
    sandbox.write("warehouse/t/p=1/000000_0_copy_1", "7\x01theirs\n");
    skep(&sandbox, "undo t").exits(2).says("have changed since");
    assert_eq!(rows(&sandbox), ["7,theirs,1"]);
}

#[test]
fn an_undo_that_would_break_a_key_changes_nothing() {
    let sandbox = Sandbox::with(&format!(
        "{} ALTER TABLE t DROP PARTITION (p=2); INSERT INTO t VALUES (3, 'moved', 5)",
        TABLE.replace("v STRING", "v STRING, PRIMARY KEY (id)")
    ));
    for flags in ["", " --force"] {
        skep(&sandbox, &format!("undo t --commit 3{flags}")).exits(1).says("duplicate-key");
    }
    assert_eq!(rows(&sandbox), ["1,a,1", "2,b,1", "3,moved,5"]);
}

#[test]
fn an_undone_repair_puts_back_its_strays_and_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("x/000000_0", "1\n1\n2\n");
    sandbox.write("x/000001_0", "");
    sandbox.write("x/notes/a.md", "precious");
    sandbox.sql(
        "CREATE EXTERNAL TABLE t (id INT, PRIMARY KEY (id) DISABLE NOVALIDATE)
         CLUSTERED BY (id) INTO 2 BUCKETS LOCATION 'x' TBLPROPERTIES ('bucketing_version'='1')",
    );
    let before = sandbox.files("x");
    skep(&sandbox, "repair t --quarantine --drop-identical").exits(0).says("1 row removed");
    skep(&sandbox, "undo t").exits(0);
    assert_eq!(sandbox.files("x"), before);
    assert_eq!(sandbox.sorted_rows("SET skep.read.partial=true; SELECT * FROM t"), ["1", "1", "2"]);
}

#[test]
fn a_file_that_cannot_be_read_does_not_count_as_empty() {
    let sandbox = Sandbox::new();
    sandbox.write("x/p=1/000000_0", "not Parquet");
    sandbox.write("in.csv", "a,p\n1,1\n");
    sandbox.sql(
        "CREATE EXTERNAL TABLE t (a INT) PARTITIONED BY (p INT) STORED AS PARQUET LOCATION 'x'",
    );
    skep(&sandbox, "load t in.csv --overwrite").exits(2).says("cannot be counted");
    skep(&sandbox, "load t in.csv --overwrite --force").exits(0).says("1 uncounted file removed");
    assert_eq!(commits(&sandbox, "t")[0]["rows_removed"], json!(null));
}

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::support::Sandbox;

const ROWS: [&str; 4] = ["1,a,10,1", "2,b,20,1", "3,c,30,2", "4,,40,2"];

fn filled() -> Sandbox {
    Sandbox::with(
        "CREATE TABLE t (id INT, name STRING, n INT, PRIMARY KEY (id)) PARTITIONED BY (dt INT)
         CLUSTERED BY (id) SORTED BY (id) INTO 4 BUCKETS;
         INSERT INTO t VALUES (1, 'a', 10, 1), (2, 'b', 20, 1), (3, 'c', 30, 2), (4, NULL, 40, 2);
         CREATE TABLE s CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS AS
         SELECT * FROM (VALUES (1, 'x', 11, 3), (3, 'y', 0, 2), (5, 'z', 50, 1)) v (id, name, n, dt)",
    )
}

#[test]
fn each_form_changes_its_rows_reports_them_and_can_be_undone() {
    let sandbox = filled();
    for (statement, report, rows) in [
        ("DELETE FROM t WHERE name <> 'a'", "deleted 2 rows", &["1,a,10,1", "4,,40,2"][..]),
        ("DELETE FROM default.t", "deleted 4 rows", &[]),
        ("DELETE FROM t x WHERE NOT EXISTS (SELECT 1 FROM s WHERE s.id = x.id)", "deleted 2 rows", &["1,a,10,1", "3,c,30,2"]),
        ("WITH gone AS (SELECT 1 AS dt UNION ALL SELECT 1) DELETE FROM t USING gone WHERE t.dt = gone.dt", "deleted 2 rows", &ROWS[2..]),
        ("UPDATE t SET n = id, t.id = n, dt = 7 WHERE name IS NOT DISTINCT FROM NULL", "updated 1 row", &["1,a,10,1", "2,b,20,1", "3,c,30,2", "40,,4,7"]),
        ("UPDATE t SET id = 5 - id, name = NULL", "updated 4 rows", &["1,,40,2", "2,,30,2", "3,,20,1", "4,,10,1"]),
        ("UPDATE t SET (n, name) = (s.n, s.name) FROM s WHERE s.id = t.id", "updated 2 rows", &["1,x,11,1", "2,b,20,1", "3,y,0,2", "4,,40,2"]),
        ("UPDATE t SET n = (SELECT max(n) FROM s WHERE s.id = t.id) WHERE dt = 1", "updated 2 rows", &["1,a,11,1", "2,b,,1", "3,c,30,2", "4,,40,2"]),
        (
            "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED AND s.n = 0 THEN DELETE WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *",
            "1 row inserted, 1 updated, 1 deleted",
            &["1,x,11,3", "2,b,20,1", "4,,40,2", "5,z,50,1"],
        ),
        (
            "MERGE INTO t AS a USING (SELECT * FROM s) b ON a.id = b.id WHEN NOT MATCHED THEN INSERT (dt, id) VALUES (dt, id)
             WHEN NOT MATCHED BY SOURCE AND n > 20 THEN DELETE WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = CASE WHEN n > 0 THEN -n END",
            "1 row inserted, 1 updated, 1 deleted",
            &["1,a,10,1", "2,b,-20,1", "3,c,30,2", "5,,,1"],
        ),
    ] {
        sandbox.try_sql(statement).exits(0).says(report).says("skep undo t");
        assert_eq!(sandbox.sorted_rows("SELECT * FROM t"), rows, "{statement}");
        let summary = &sandbox.check(&["t"]).exits(0).json()["summary"];
        assert_eq!(summary["files_read"], 0, "{statement} keeps the proofs");
        sandbox.line("undo t").exits(0);
        assert_eq!(sandbox.sorted_rows("SELECT * FROM t"), ROWS);
    }
}

#[test]
fn refusals_change_nothing() {
    let sandbox = filled();
    sandbox.sql("CREATE TABLE child (id INT REFERENCES t (id)); INSERT INTO child VALUES (2); CREATE VIEW v AS SELECT * FROM t");
    for (statement, code, message) in [
        (
            "MERGE INTO t USING s ON t.id <= s.id WHEN MATCHED AND s.id = 1 THEN DELETE",
            1,
            "matches more than one row",
        ),
        ("UPDATE t SET id = 1 WHERE id = 3", 1, "1 duplicate key"),
        ("UPDATE t SET id = NULL WHERE id = 3", 1, "null-key"),
        ("DELETE FROM t WHERE dt = 1", 1, "orphan-key"),
        ("UPDATE t SET id = 9 WHERE id = 2", 1, "orphan-key"),
        ("UPDATE child SET id = 9", 1, "no match"),
        ("UPDATE t SET n = n / 7", 2, "CAST it"),
        ("UPDATE t SET nmae = 'a'", 2, "did you mean `name`?"),
        ("UPDATE t SET n = 1, n = 2", 2, "named twice"),
        ("UPDATE t SET n = sum(n)", 2, "aggregate"),
        ("DELETE FROM t WHERE", 2, "expected an expression"),
        ("DELETE FROM v", 2, "is a view"),
        (
            "MERGE INTO t USING s ON t.id = s.id WHEN NOT MATCHED THEN INSERT VALUES (s.id)",
            2,
            "fills 4 columns",
        ),
        (
            "MERGE INTO t USING s ON t.id = s.id WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)",
            2,
            "partition column `dt`",
        ),
        (
            "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN DELETE WHEN MATCHED THEN UPDATE SET n = 1",
            2,
            "an earlier WHEN",
        ),
    ] {
        sandbox.try_sql(statement).exits(code).says(message);
    }
    assert_eq!(sandbox.sorted_rows("SELECT * FROM t"), ROWS);
    sandbox.sql("UPDATE t SET dt = 5 WHERE id = 2; DELETE FROM t WHERE id = 1");
    assert_eq!(sandbox.check(&["child"]).exits(0).json()["summary"]["files_read"], 0);
}

#[test]
fn a_table_that_refers_to_itself_loses_a_parent_only_with_its_children() {
    let sandbox = Sandbox::with(
        "CREATE TABLE staff (id INT PRIMARY KEY, boss INT REFERENCES staff (id)) PARTITIONED BY (floor INT);
         INSERT INTO staff VALUES (1, NULL, 1), (2, 1, 2), (3, NULL, 1)",
    );
    sandbox.try_sql("DELETE FROM staff WHERE id = 1").exits(1).says("orphan-key");
    assert_eq!(sandbox.rows("DELETE FROM staff WHERE id < 3; SELECT id FROM staff"), ["3"]);
}

#[test]
fn only_the_files_that_hold_the_rows_are_read_and_rewritten() {
    let sandbox = filled();
    let inodes = || {
        sandbox
            .files("warehouse/t")
            .iter()
            .map(|file| fs::metadata(sandbox.path("warehouse/t").join(file)).unwrap().ino())
            .collect::<Vec<_>>()
    };
    let before = inodes();
    sandbox.try_sql("EXPLAIN DELETE FROM t WHERE id = 3").prints("buckets=1/4");
    sandbox
        .try_sql("EXPLAIN MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN DELETE")
        .prints("sort-merge-bucket");
    sandbox.try_sql("DELETE FROM t WHERE id = 99").exits(0).says("deleted 0 rows");
    assert_eq!(inodes(), before);
    sandbox.sql("DELETE FROM t WHERE id = 3");
    assert_eq!(inodes().iter().zip(&before).filter(|(new, old)| new != old).count(), 1);
    assert_eq!(sandbox.line("history t --format json").json()[0]["operation"], "delete");
}

#[test]
fn a_temporary_table_is_changed_in_place_of_the_one_that_it_hides() {
    let sandbox = filled();
    assert_eq!(sandbox.rows("CREATE TEMPORARY TABLE t AS SELECT id FROM s; DELETE FROM t WHERE id < 5; SELECT * FROM t"), ["5"]);
    assert_eq!(sandbox.sorted_rows("SELECT * FROM t"), ROWS);
}

//! Temporary tables and views, and `CREATE OR REPLACE TABLE`.

use crate::support::{Run, Sandbox};

#[test]
fn a_temporary_table_hides_a_lasting_one_and_ends_with_its_session() {
    let sandbox = Sandbox::with("CREATE TABLE t (a INT); INSERT INTO t VALUES (1)");
    sandbox.write("tmp/skep-temporary-killed/.lock", "");
    let script = "CREATE TEMPORARY TABLE t AS SELECT a + 1 AS b FROM t; INSERT INTO t VALUES (3);
        CREATE OR REPLACE TEMPORARY VIEW v AS SELECT sum(b) s FROM t;
        CREATE TABLE kept AS SELECT * FROM v; ALTER TABLE t RENAME TO u; SHOW TABLES";
    let mut command = sandbox.command(&["sql", "--format", "csv", script]);
    Run::of(command.env("TMPDIR", sandbox.path("tmp"))).exits(0).prints("kept\nt\nu\nv\n");
    assert_eq!(sandbox.files("tmp"), [""; 0]);
    assert_eq!(sandbox.rows("SHOW TABLES"), ["kept", "t"]);
    assert_eq!(sandbox.rows("SELECT * FROM t, kept"), ["1,5"]);
    sandbox
        .try_sql("CREATE TEMPORARY TABLE x (a INT); CREATE VIEW v AS SELECT * FROM x")
        .exits(2)
        .says("CREATE TEMPORARY VIEW");
    sandbox.try_sql("CREATE TEMPORARY TABLE x (a INT); FROM t INSERT INTO x SELECT a INSERT INTO t SELECT a").exits(2).says("two statements");
}

#[test]
fn a_table_is_replaced_from_its_own_rows_in_one_commit_that_can_be_undone() {
    let sandbox = Sandbox::with("CREATE OR REPLACE TABLE t (a INT, PRIMARY KEY (a)) PARTITIONED BY (p INT); INSERT INTO t VALUES (1, 1), (2, 2);
        CREATE INDEX i ON TABLE t (a) AS 'COMPACT'");
    sandbox.sql("CREATE OR REPLACE TABLE t PARTITIONED BY (p) CLUSTERED BY (s) INTO 2 BUCKETS AS SELECT concat('n', a) s, p + 1 p FROM t");
    assert_eq!(sandbox.sorted_rows("SELECT * FROM t"), ["n1,2", "n2,3"]);
    assert_eq!(sandbox.rows("SHOW TABLES"), ["t"]);
    sandbox.check(&["t", "--full"]).exits(0);
    sandbox.run(&["undo", "t"]).exits(0);
    assert_eq!(sandbox.sorted_rows("SELECT * FROM t"), ["1,1", "2,2"]);
    sandbox.check(&["t", "--full"]).exits(0);

    sandbox.try_sql("CREATE OR REPLACE TABLE t AS SELECT missing FROM t").exits(2);
    sandbox.sql("CREATE OR REPLACE TABLE t AS SELECT sum(a) a FROM t");
    assert_eq!(sandbox.rows("SELECT * FROM t"), ["3"]);
    assert_eq!(sandbox.files("warehouse/t"), ["000000_0"]);
    sandbox.sql("CREATE OR REPLACE TABLE t (x DATE) STORED AS ORC");
    assert_eq!(sandbox.rows("SELECT count(x) FROM t"), ["0"]);
}

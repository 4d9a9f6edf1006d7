//! What `ANALYZE TABLE` finds, and the queries that it answers.

use super::assert_plans;
use crate::support::Sandbox;

const ANSWERED: &str = "Answer from statistics";

/// Two days of text that skep did not write, and a third with no rows.
fn analyzed() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("t/dt=1/a", "5,pear,true,1.5,2024-03-01\n\\N,fig,false,-2.25,\\N\n");
    sandbox.write("t/dt=2/a", "-3,pear,true,0.5,1999-12-31\n5,\\N,\\N,\\N,\\N\n");
    sandbox.write("t/dt=3/a", "");
    sandbox.sql(
        "CREATE EXTERNAL TABLE t (n INT, s STRING, b BOOLEAN, m DECIMAL(5,2), d DATE) PARTITIONED BY (dt INT)
           ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LOCATION 't';
         ANALYZE TABLE t COMPUTE STATISTICS FOR COLUMNS",
    );
    sandbox
}

#[test]
fn describe_formatted_shows_a_columns_figures() {
    let sandbox = analyzed();
    for (what, expected) in [
        ("n", "n,int,-3,5,1,2,,,,,,5 (2),current"),
        ("s", "s,string,fig,pear,1,2,3.67,4,,,,pear (2),current"),
        ("b", "b,boolean,false,true,1,2,,,2,1,,true (2),current"),
        ("d", "d,date,1999-12-31,2024-03-01,2,2,,,,,,,current"),
        ("dt", "dt,int,1,2,0,2,,,,,,1 (2); 2 (2),current"),
        ("PARTITION (dt=2) n", "n,int,-3,5,0,2,,,,,,,current"),
    ] {
        assert_eq!(sandbox.rows(&format!("DESCRIBE FORMATTED t {what}")), [expected]);
    }
}

#[test]
fn counts_and_bounds_over_whole_partitions_open_no_file() {
    let sandbox = analyzed();
    let figures = "SELECT count(*), count(n), min(n), max(s), min(m), max(d), max(dt) FROM t";
    assert_eq!(sandbox.rows(figures), ["4,3,-3,pear,-2.25,2024-03-01,2"]);
    assert_plans(&sandbox, "Scan", false, &[figures]);
    let answered = [
        figures,
        "SELECT dt, count(1), min(b) FROM t GROUP BY dt",
        "SELECT DISTINCT dt FROM t",
        "SELECT count(*), max(n) FROM t WHERE dt = 2",
        "SELECT count(*), max(n) FROM t WHERE dt > 2",
        "SELECT count(*), max(n) FROM t WHERE dt = 9",
        "SELECT max(x) + 1 FROM (SELECT n AS x FROM t) inner_t",
    ];
    assert_plans(&sandbox, ANSWERED, true, &answered);
    let scanned = [
        "SELECT count(*) FROM t WHERE n = 5",
        "SELECT count(*) FROM t WHERE dt = 1 OR n = 5",
        "SELECT count(DISTINCT n) FROM t",
        "SELECT max(-n) FROM t",
        "SELECT count(*) FROM (SELECT * FROM t LIMIT 3) few",
        "SELECT count(*) FROM t TABLESAMPLE (BUCKET 1 OUT OF 2 ON n)",
        "SELECT s, count(*) FROM t GROUP BY s",
    ];
    assert_plans(&sandbox, ANSWERED, false, &scanned);
}

#[test]
fn a_changed_partition_is_scanned_until_it_is_analyzed_again() {
    let sandbox = analyzed();
    sandbox.write("t/dt=2/a", "-9,pear,true,0.5,1999-12-31\n5,\\N,\\N,\\N,\\N\n");
    let least = "SELECT min(n) FROM t";
    assert_eq!(sandbox.rows(least), ["-9"]);
    assert_plans(&sandbox, "the statistics of default.t are stale", true, &[least]);
    assert_plans(&sandbox, ANSWERED, true, &["SELECT min(n) FROM t WHERE dt = 1"]);
    assert_eq!(sandbox.rows("DESCRIBE FORMATTED t n"), ["n,int,,,,,,,,,,,stale"]);

    sandbox.sql("ANALYZE TABLE t PARTITION (dt=2) COMPUTE STATISTICS FOR COLUMNS n");
    assert_plans(&sandbox, ANSWERED, true, &[least]);
    assert_plans(&sandbox, ANSWERED, false, &["SELECT min(s) FROM t"]);
}

#[test]
fn a_table_that_skep_wrote_is_counted_with_no_analyze() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (x DOUBLE, ts TIMESTAMP, c CHAR(4), a ARRAY<INT>);
         INSERT INTO t SELECT cast('NaN' AS DOUBLE), '9999-12-31 23:59:59.5', 'a', array(1)
           UNION ALL SELECT -0.0, '1969-12-31 23:59:59.25', 'b ', NULL",
    );
    assert_plans(&sandbox, ANSWERED, true, &["SELECT count(*) FROM t"]);
    assert_plans(&sandbox, ANSWERED, false, &["SELECT count(x) FROM t"]);
    sandbox
        .sql("ANALYZE TABLE t COMPUTE STATISTICS FOR COLUMNS; ALTER TABLE t ADD COLUMNS (y INT)");
    assert_plans(&sandbox, ANSWERED, true, &["SELECT count(a), min(ts), max(ts), max(c) FROM t"]);
    assert_plans(
        &sandbox,
        ANSWERED,
        false,
        &["SELECT min(x), max(x) FROM t", "SELECT count(y) FROM t"],
    );
}

#[test]
fn what_cannot_be_analyzed_is_refused() {
    let sandbox = analyzed();
    sandbox
        .try_sql("ANALYZE TABLE t PARTITION (dt=7) COMPUTE STATISTICS")
        .exits(2)
        .says("no such partition");
    sandbox.try_sql("ANALYZE TABLE t COMPUTE STATISTICS FOR COLUMNS nn").exits(2).says("nn");
    sandbox.write("t/dt=4/a", "1\n");
    sandbox
        .try_sql("ANALYZE TABLE t COMPUTE STATISTICS NOSCAN")
        .exits(0)
        .says("uncounted rows, 4 files");
    sandbox.try_sql("ANALYZE TABLE t COMPUTE STATISTICS").exits(0).says("5 rows");
}

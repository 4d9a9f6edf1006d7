//! The forms of `ALTER TABLE` that change where files are, or how they are read.

use crate::support::Sandbox;

#[test]
fn an_external_table_is_repointed_and_no_file_moves() {
    let sandbox = Sandbox::new();
    sandbox.write("blue/a", "1\n");
    sandbox.write("green/b", "2\n");
    sandbox.sql("CREATE EXTERNAL TABLE t (a INT) LOCATION 'blue'");
    sandbox.check(&["t"]).exits(0);
    assert_eq!(sandbox.rows("ALTER TABLE t SET LOCATION 'green'; SELECT * FROM t"), ["2"]);
    sandbox.check(&["t"]).exits(0);
    sandbox.run(&["undo", "t"]).exits(0);
    assert_eq!(sandbox.rows("SELECT * FROM t"), ["1"]);
    assert_eq!([sandbox.files("blue"), sandbox.files("green")], [["a"], ["b"]]);
}

#[test]
fn partitions_stay_where_they_are_until_each_is_repointed() {
    let sandbox = Sandbox::new();
    sandbox.write("old/p=1/a", "1\n");
    sandbox.write("new/p=2/a", "2\n");
    sandbox.write("other/a", "3\n");
    sandbox.sql("CREATE EXTERNAL TABLE t (a INT) PARTITIONED BY (p INT) LOCATION 'old'; ALTER TABLE t SET LOCATION 'new'");
    assert_eq!(sandbox.sorted_rows("SELECT * FROM t"), ["1,1", "2,2"]);
    sandbox.sql("ALTER TABLE t PARTITION (p=1) SET LOCATION './other'");
    assert_eq!(sandbox.sorted_rows("SELECT * FROM t"), ["2,2", "3,1"]);
}

#[test]
fn nothing_hides_or_alters_stored_values() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (a INT, b STRING) PARTITIONED BY (p INT) STORED AS TEXTFILE; INSERT INTO t VALUES (1, 'x', 1)",
    );
    for (change, cause) in [
        ("SET LOCATION 'elsewhere'", "out of sight"),
        ("PARTITION (p=1) SET LOCATION './elsewhere'", "out of sight"),
        ("SET FILEFORMAT ORC", "read otherwise"),
        ("PARTITION (p=1) SET FILEFORMAT ORC", "share one format"),
        ("SET SERDEPROPERTIES ('field.delim'=',')", "read otherwise"),
        ("SET SERDEPROPERTIES ('serialization.encoding'='UTF-16')", "read otherwise"),
        ("REPLACE COLUMNS (a INT)", "hide its stored values"),
        ("REPLACE COLUMNS (b STRING, a INT)", "by position"),
        ("REPLACE COLUMNS (a TINYINT, b STRING)", "only widen"),
    ] {
        sandbox.try_sql(&format!("ALTER TABLE t {change}")).exits(2).says(cause);
    }
    sandbox.sql("ALTER TABLE t PARTITION (p=1) SET FILEFORMAT TEXTFILE; ALTER TABLE t REPLACE COLUMNS (n BIGINT, b STRING, c DATE)");
    assert_eq!(sandbox.sql("SELECT * FROM t"), "n,b,c,p\n1,x,,1\n");
    sandbox.sql("TRUNCATE TABLE t; ALTER TABLE t REPLACE COLUMNS (z DATE); ALTER TABLE t SET FILEFORMAT ORC; ALTER TABLE t SET LOCATION 'moved';
        INSERT INTO t VALUES ('2024-03-05', 2)");
    assert!(std::fs::read(sandbox.path("moved/p=2/000000_0")).unwrap().starts_with(b"ORC"));
}

#[test]
fn a_wrong_delimiter_of_others_files_is_corrected() {
    let sandbox = Sandbox::new();
    sandbox.write("t/a", "1,2\n");
    sandbox.sql("CREATE EXTERNAL TABLE t (a INT, b INT) LOCATION 't'; ALTER TABLE t SET SERDEPROPERTIES ('field.delim'=',')");
    assert_eq!(sandbox.rows("SELECT a + b FROM t"), ["3"]);
    sandbox.try_sql("ALTER TABLE t SET FILEFORMAT PARQUET").exits(2).says("read otherwise");
}

#[test]
fn concatenate_leaves_one_file_for_each_bucket() {
    let sandbox = Sandbox::with("CREATE TABLE t (a INT) PARTITIONED BY (p INT) TBLPROPERTIES ('skep.append'='copy');
        INSERT INTO t VALUES (1, 1), (2, 2); INSERT INTO t VALUES (3, 1), (4, 2); ALTER TABLE t PARTITION (p=1) CONCATENATE");
    assert_eq!(
        [sandbox.files("warehouse/t/p=1").len(), sandbox.files("warehouse/t/p=2").len()],
        [1, 2]
    );
    assert_eq!(sandbox.sorted_rows("SELECT * FROM t"), ["1,1", "2,2", "3,1", "4,2"]);
}

#[test]
fn dropping_what_is_not_there_is_a_notice() {
    let sandbox = Sandbox::with("CREATE TABLE t (a INT) PARTITIONED BY (p INT)");
    for drop in [
        "DROP TABLE u",
        "DROP VIEW no.v",
        "DROP INDEX i ON t",
        "DROP INDEX i ON u",
        "ALTER TABLE t DROP PARTITION (p=1)",
    ] {
        sandbox.try_sql(drop).exits(0).says("nothing was dropped");
        sandbox.try_sql(&format!("SET hive.exec.drop.ignorenonexistent=false; {drop}")).exits(2);
    }
}

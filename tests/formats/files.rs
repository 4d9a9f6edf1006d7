//! What other programs leave in a table's directory.

use std::fs;

use crate::support::Sandbox;

const FORMATS: [&str; 3] = ["PARQUET", "ORC", "TEXTFILE"];

/// Under version 1, an INT key `k` goes to bucket `k % 4`.
const LAYOUT: &str = "CLUSTERED BY (k) SORTED BY (k) INTO 4 BUCKETS";
const VERSION_1: &str = "TBLPROPERTIES ('bucketing_version'='1')";

/// The external table `t` over these text files, and `keys`, laid out alike, with 0 to 9.
fn over(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in files {
        sandbox.write(&format!("t/{name}"), text);
    }
    sandbox.sql(&format!(
        "CREATE EXTERNAL TABLE t (k INT) {LAYOUT} LOCATION 't' {VERSION_1};
         CREATE TABLE keys (k INT) {LAYOUT} {VERSION_1};
         INSERT INTO keys VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)"
    ));
    sandbox
}

fn four_buckets_and(name: &str, text: &str) -> Sandbox {
    over(&[
        ("000000_0", "0\n"),
        ("000001_0", "1\n9\n"),
        ("000002_0", "2\n"),
        ("000003_0", "3\n"),
        (name, text),
    ])
}

/// A scan, a join and a look-up of each key must all see these keys.
#[track_caller]
fn assert_holds(sandbox: &Sandbox, keys: &[&str]) {
    assert_eq!(sandbox.sorted_rows("SELECT k FROM t"), keys);
    assert_eq!(sandbox.sorted_rows("SELECT t.k FROM t JOIN keys ON t.k = keys.k"), keys);
    let look_ups: Vec<_> = (0..10).map(|k| format!("SELECT k FROM t WHERE k = {k}")).collect();
    assert_eq!(sandbox.sorted_rows(&look_ups.join(" UNION ALL ")), keys);
}

/// The managed table `t`, with the keys 0 to 39.
fn written(format: &str) -> Sandbox {
    let values: Vec<_> = (0..40).map(|k| format!("({k}, 'row {k}')")).collect();
    Sandbox::with(&format!(
        "CREATE TABLE t (k INT, v STRING) {LAYOUT} STORED AS {format} {VERSION_1};
         INSERT INTO t VALUES {}",
        values.join(", ")
    ))
}

#[test]
fn a_second_run_of_a_bucket_is_a_warning_and_is_read() {
    let sandbox = four_buckets_and("000001_0_copy_1", "5\n");
    assert_eq!(sandbox.check(&["t"]).exits(0).rules(), ["several-runs"]);
    assert_holds(&sandbox, &["0", "1", "2", "3", "5", "9"]);
}

#[test]
fn a_lone_file_is_the_bucket_that_its_name_says() {
    let sandbox = over(&[("000001_0", "1\n5\n")]);
    assert_eq!(sandbox.check(&["t"]).exits(1).rules(), ["missing-bucket"]);
    assert_holds(&sandbox, &["1", "5"]);
}

#[test]
fn a_bucket_beyond_the_count_is_an_error_and_loses_no_rows() {
    let sandbox = four_buckets_and("000009_0", "6\n");
    assert_eq!(sandbox.check(&["t"]).exits(1).rules(), ["bucket-out-of-range"]);
    assert_holds(&sandbox, &["0", "1", "2", "3", "6", "9"]);
}

#[test]
fn a_leftover_of_a_failed_task_is_a_stray_file() {
    for name in ["000001_1", "000001_0.tmp"] {
        let check = four_buckets_and(name, "1\n9\n").check(&["t"]).exits(1);
        assert_eq!(check.rules(), ["stray-file"], "{name}");
    }
}

#[test]
fn a_foreign_file_of_no_bytes_is_an_empty_bucket_but_ours_was_cut() {
    for format in FORMATS {
        let sandbox = written(format);
        for bucket in 0..4 {
            let bytes = fs::read(sandbox.path(&format!("warehouse/t/00000{bucket}_0"))).unwrap();
            sandbox.write(
                &format!("theirs/00000{bucket}_0"),
                if bucket == 2 { vec![] } else { bytes },
            );
        }
        sandbox.sql(&format!(
            "CREATE EXTERNAL TABLE theirs (k INT, v STRING) {LAYOUT} STORED AS {format}
             LOCATION 'theirs' {VERSION_1}"
        ));
        assert_eq!(sandbox.check(&["theirs"]).exits(0).rules(), [""; 0], "{format}");
        assert_eq!(sandbox.rows("SELECT count(v) FROM theirs"), ["30"]);

        sandbox.write("warehouse/t/000002_0", "");
        assert_eq!(sandbox.check(&["t"]).exits(1).findings("changed-file")[0]["file"], "000002_0");
    }
}

#[test]
fn a_cut_or_foreign_file_is_unreadable_and_fails_a_query_by_name() {
    for format in ["PARQUET", "ORC"] {
        let sandbox = written(format);
        let bytes = fs::read(sandbox.path("warehouse/t/000002_0")).unwrap();
        for damaged in [&bytes[..bytes.len() - 20], b"2\x01row 2\n"] {
            sandbox.write("warehouse/t/000002_0", damaged);
            let check = sandbox.check(&[]).exits(1);
            assert_eq!(check.findings("unreadable-file")[0]["file"], "000002_0");
            for query in ["SELECT count(*) FROM t", "SELECT max(v) FROM t"] {
                sandbox.try_sql(query).exits(2).says("000002_0");
            }
        }
    }
}

#[test]
fn a_transactional_directory_is_unsupported_and_never_empty() {
    let sandbox = Sandbox::new();
    sandbox.write("t/dt=1/delta_0000001_0000001/bucket_00000", "ORC");
    sandbox.sql(&format!(
        "CREATE EXTERNAL TABLE t (k INT) PARTITIONED BY (dt STRING) {LAYOUT} STORED AS ORC
         LOCATION 't' {VERSION_1}"
    ));
    assert_eq!(sandbox.check(&[]).exits(1).rules(), ["unsupported-layout"]);
    sandbox.try_sql("SELECT count(*) FROM t").exits(2).says("delta_0000001_0000001");
}

#[test]
fn sequence_and_rcfile_tables_are_unsupported_and_never_empty() {
    for format in ["SEQUENCEFILE", "RCFILE"] {
        let sandbox = Sandbox::new();
        sandbox.write("t/000000_0", "rows");
        sandbox.sql(&format!("CREATE EXTERNAL TABLE t (k INT) STORED AS {format} LOCATION 't'"));
        assert_eq!(sandbox.check(&[]).exits(1).rules(), ["unsupported-layout"]);
        sandbox.try_sql("SELECT count(*) FROM t").exits(2).says(format);
    }
}

#[test]
fn a_partition_is_its_typed_value_and_not_its_spelling() {
    let sandbox = Sandbox::new();
    sandbox.write("t/hour=04/000000_0", "1\n");
    let table = |name, kind| {
        format!("CREATE EXTERNAL TABLE {name} (n INT) PARTITIONED BY (hour {kind}) LOCATION 't';")
    };
    sandbox.sql(&(table("numbers", "INT") + &table("texts", "STRING")));
    assert_eq!(sandbox.rows("SELECT n, hour FROM numbers WHERE hour = 4"), ["1,4"]);
    sandbox.check(&[]).exits(0);

    sandbox.write("t/hour=4/000000_0", "2\n");
    assert_eq!(sandbox.sorted_rows("SELECT n, hour FROM texts"), ["1,04", "2,4"]);
    assert_eq!(sandbox.rows("SELECT n FROM texts WHERE hour = '4'"), ["2"]);
    sandbox.check(&["texts"]).exits(0);
    assert_eq!(sandbox.check(&["numbers"]).exits(1).rules(), ["bad-partition"]);
}

#[test]
fn text_is_written_with_the_declared_delimiters_and_codec() {
    let sandbox = Sandbox::with(
        r"CREATE TABLE t (name STRING, tags ARRAY<STRING>, n INT)
          ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\'
          COLLECTION ITEMS TERMINATED BY '|' NULL DEFINED AS 'NA' STORED AS TEXTFILE;
          INSERT INTO t SELECT 'a,b', array('x', 'y|z'), NULL;
          CREATE TABLE packed (n INT) CLUSTERED BY (n) INTO 2 BUCKETS STORED AS TEXTFILE
          TBLPROPERTIES ('skep.text.compression'='gzip');
          INSERT INTO packed VALUES (1), (2); INSERT INTO packed VALUES (3)",
    );
    let text = fs::read_to_string(sandbox.path("warehouse/t/000000_0")).unwrap();
    assert_eq!(text, "a\\,b,x|y\\|z,NA\n");
    assert_eq!(sandbox.files("warehouse/packed"), ["000000_0.gz", "000001_0.gz"]);
    assert_eq!(sandbox.sorted_rows("SELECT n FROM packed"), ["1", "2", "3"]);
    assert_eq!(sandbox.check(&["--full"]).exits(0).rules(), [""; 0]);
}

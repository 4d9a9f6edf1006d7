use crate::support::Sandbox;

const FORMATS: [&str; 3] = ["PARQUET", "ORC", "TEXTFILE"];

fn filled(format: &str) -> Sandbox {
    Sandbox::with(&format!(
        "CREATE TABLE t (id INT, n SMALLINT, price DECIMAL(4,1), code VARCHAR(2))
           CLUSTERED BY (id) INTO 2 BUCKETS STORED AS {format};
         INSERT INTO t VALUES (1, 300, 12.5, 'ab')"
    ))
}

#[test]
fn an_added_column_is_null_in_old_files() {
    for format in FORMATS {
        let sandbox = filled(format);
        sandbox.sql("ALTER TABLE t ADD COLUMNS (note STRING)");
        assert_eq!(sandbox.rows("SELECT * FROM t"), ["1,300,12.5,ab,"], "{format}");
        sandbox.sql("INSERT INTO t VALUES (2, 1, 1, 'c', 'new')");
        assert_eq!(sandbox.sorted_rows("SELECT id, note FROM t"), ["1,", "2,new"], "{format}");
        sandbox.check(&["--full"]).exits(0);
    }
}

#[test]
fn widened_columns_keep_their_values() {
    for format in FORMATS {
        let sandbox = filled(format);
        sandbox.sql(
            "ALTER TABLE t CHANGE n n BIGINT; ALTER TABLE t CHANGE price price DECIMAL(20,3);
             ALTER TABLE t CHANGE COLUMN code code STRING;
             INSERT INTO t VALUES (2, 5000000000, 0.125, 'long')",
        );
        let rows = sandbox.sorted_rows("SELECT * FROM t");
        assert_eq!(rows, ["1,300,12.500,ab", "2,5000000000,0.125,long"], "{format}");
        sandbox.check(&["--full"]).exits(0);
    }
}

#[test]
fn changes_that_would_hide_or_alter_values_are_refused() {
    let cases = [
        ("PARQUET", "CHANGE n n TINYINT", "can only widen"),
        ("PARQUET", "CHANGE price price DECIMAL(4,2)", "can only widen"),
        ("PARQUET", "CHANGE id id BIGINT", "bucket column"),
        ("PARQUET", "CHANGE n m SMALLINT", "would hide its values"),
        ("PARQUET", "ADD COLUMNS (n INT)", "declared twice"),
        ("ORC", "CHANGE n n SMALLINT FIRST", "by position"),
        ("TEXTFILE", "CHANGE n n SMALLINT AFTER code", "by position"),
        ("TEXTFILE", "SET TBLPROPERTIES ('skip.header.line.count'='1')", "alter the values"),
        ("TEXTFILE", "SET TBLPROPERTIES ('serialization.null.format'='ab')", "alter the values"),
    ];
    for (format, change, cause) in cases {
        let sandbox = filled(format);
        sandbox.try_sql(&format!("ALTER TABLE t {change}")).exits(2).says(cause);
        assert_eq!(sandbox.rows("SELECT * FROM t"), ["1,300,12.5,ab"], "{change}");
    }
}

#[test]
fn a_text_column_is_renamed_and_a_parquet_column_moved() {
    let text = filled("TEXTFILE");
    assert_eq!(text.rows("ALTER TABLE t CHANGE n m SMALLINT; SELECT m FROM t"), ["300"]);
    let parquet = filled("PARQUET");
    let moved = parquet.rows("ALTER TABLE t CHANGE n n SMALLINT FIRST; SELECT * FROM t");
    assert_eq!(moved, ["300,1,12.5,ab"]);
}

#[test]
fn a_renamed_table_takes_its_directory_and_its_proofs_along() {
    let sandbox = filled("PARQUET");
    sandbox.sql("CREATE DATABASE old; ALTER TABLE t RENAME TO old.u");
    assert_eq!(sandbox.files("warehouse/old.db/u"), ["000000_0", "000001_0"]);
    assert!(!sandbox.path("warehouse/t").exists());
    assert!(sandbox.sql("EXPLAIN SELECT * FROM old.u WHERE id = 1").contains("buckets=1/2"));
    assert_eq!(sandbox.rows("SELECT n FROM old.u WHERE id = 1"), ["300"]);
}

#[test]
fn a_new_layout_reaches_old_files_through_repair() {
    let sandbox = filled("PARQUET");
    sandbox.try_sql("ALTER TABLE t CLUSTERED BY (id) INTO 3 BUCKETS").exits(0).says("skep repair");
    assert_eq!(sandbox.rows("SELECT n FROM t WHERE id = 1"), ["300"]);
    sandbox.run(&["repair", "t"]).exits(0);
    assert_eq!(sandbox.files("warehouse/t").len(), 3);
    assert!(sandbox.check(&["--full"]).exits(0).findings("misplaced-row").is_empty());
}

#[test]
fn stating_the_version_of_an_external_table_corrects_its_ddl() {
    let sandbox = Sandbox::new();
    // Under version 1 an INT is its own hash.
    sandbox.write("theirs/000000_0", "2\n4\n6\n8\n");
    sandbox.write("theirs/000001_0", "1\n3\n5\n7\n");
    sandbox.sql(
        "CREATE EXTERNAL TABLE t (id INT) CLUSTERED BY (id) INTO 2 BUCKETS LOCATION 'theirs'
         TBLPROPERTIES ('bucketing_version'='2')",
    );
    sandbox.check(&[]).exits(1);
    sandbox.sql("ALTER TABLE t SET TBLPROPERTIES ('bucketing_version'='1')");
    sandbox.check(&[]).exits(0);
}

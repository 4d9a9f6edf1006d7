//! DDL as Spark, Trino and Athena print it.

use super::{files_read, write_rows};
use crate::support::Sandbox;

#[test]
fn trinos_ddl_is_the_table_that_hive_would_declare() {
    let trino = r#"CREATE TABLE hive.default.t (
   id integer COMMENT 'it''s; \',
   "a b" varchar,
   v varchar(3),
   r ROW(x real, "y" array(varbinary)),
   m map(varchar, timestamp(3)),
   dt date
)
COMMENT 'c'
WITH (
   bucket_count = 2,
   bucketed_by = ARRAY['id'],
   format = 'TEXTFILE',
   null_format = '\n',
   orc_bloom_filter_columns = ARRAY['id','v'],
   partitioned_by = ARRAY['dt'],
   sorted_by = ARRAY['id DESC','v'],
   textfile_field_separator = U&'\0009'
); SELECT 'it\'s'"#;
    let hive = r"CREATE TABLE t (id INT COMMENT 'it\'s; \\', `a b` STRING, v VARCHAR(3), r STRUCT<x:FLOAT,y:ARRAY<BINARY>>, m MAP<STRING,TIMESTAMP>)
        COMMENT 'c' PARTITIONED BY (dt DATE) CLUSTERED BY (id) SORTED BY (id DESC, v) INTO 2 BUCKETS STORED AS TEXTFILE
        TBLPROPERTIES ('bucketing_version'='1', 'field.delim'='\t', 'serialization.null.format'='\\n')";
    let sandbox = Sandbox::new();
    let [trino, hive] = [trino, hive].map(|ddl| {
        sandbox
            .sql(&format!("DROP TABLE IF EXISTS t; {ddl}; SHOW CREATE TABLE t"))
            .split_once("CREATE")
            .unwrap()
            .1
            .to_owned()
    });
    assert_eq!(trino, hive);
    Sandbox::new()
        .try_sql("CREATE TABLE t (a int) WITH (bucket_by = ARRAY['a'])")
        .exits(2)
        .says("Trino's property `bucket_by`");
}

#[test]
fn athenas_mark_means_sparks_buckets() {
    let sandbox = Sandbox::with(
        "CREATE EXTERNAL TABLE `t`(`id` int) CLUSTERED BY (\n id) \nINTO 2 BUCKETS STORED AS PARQUET TBLPROPERTIES ('bucketing_format'='spark')",
    );
    assert!(sandbox.sql("SHOW CREATE TABLE t").contains("USING PARQUET"));
}

#[test]
fn a_hive_table_that_spark_prints_is_known_by_the_names_of_its_files() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (id BIGINT) CLUSTERED BY (id) INTO 4 BUCKETS; INSERT INTO t SELECT explode(sequence(1, 99))",
    );
    sandbox.write("t.sql", "CREATE TABLE spark_catalog.default.t (id BIGINT) USING parquet CLUSTERED BY (id) INTO 4 BUCKETS");
    let checked = sandbox.check(&["--ddl", "t.sql", "warehouse"]).exits(0).prints("took version 2");
    assert_eq!(files_read(&checked), 4);
}

#[test]
fn a_default_is_kept_and_never_left_out_in_silence() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (id INT DEFAULT NULL, st STRING NOT NULL DEFAULT 'new' COMMENT 'x', n TIMESTAMP_NTZ) USING parquet",
    );
    sandbox.try_sql("INSERT INTO t (id) VALUES (1)").exits(2).says("`st` has DEFAULT 'new'");
    sandbox.sql("INSERT INTO t (st) VALUES ('old')");
}

#[test]
fn a_lake_is_declared_by_one_script() {
    let sandbox = Sandbox::new();
    write_rows(
        &sandbox,
        &[
            ("README.md", "words"),
            ("a/000000_0", "1"),
            ("sales.db/a/dt=1/000000_0", "2"),
            ("raw/web logs/a/part-0", "3"),
            ("d/_delta_log/0.json", "{}"),
        ],
    );
    let script = sandbox.line("inspect t").exits(0).says("Delta").stdout;
    sandbox.sql(&script);
    assert_eq!(sandbox.rows("SELECT * FROM a x, sales.a y, raw_web_logs.a z"), ["1,2,1,3"]);
}

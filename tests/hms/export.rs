use serde_json::json;

use super::{SPENDING, SPENT, export, shop};
use crate::support::Sandbox;

#[test]
fn hives_statements_register_the_same_table() {
    let ours = shop();
    let theirs = Sandbox::with(
        &(export(&ours, "shop.users", "hive") + &export(&ours, "shop.orders", "hive")),
    );
    assert_eq!(theirs.rows(SPENDING), SPENT);
    theirs.check(&[]).exits(0);
}

#[test]
fn a_key_is_rely_only_while_it_is_proven() {
    let sandbox = shop();
    assert!(export(&sandbox, "shop.users", "hive").contains("DISABLE NOVALIDATE RELY"));
    let table = sandbox.path("warehouse/shop.db/users");
    std::fs::copy(table.join("000000_0"), table.join("000000_0_copy_1")).unwrap();
    let run = sandbox.run(&["export", "shop.users", "--for", "hive"]).exits(0).says("without RELY");
    assert!(!run.stdout.contains("RELY"), "{run}");
}

#[test]
fn glue_gets_a_hundred_partitions_at_a_time() {
    let rows: Vec<_> = (0..101).map(|day| format!("(1, {day})")).collect();
    let sandbox = Sandbox::with(&format!(
        "CREATE TABLE t (a int) PARTITIONED BY (day int) CLUSTERED BY (a) SORTED BY (a DESC) INTO 1 BUCKETS;
         INSERT INTO t PARTITION (day) VALUES {}",
        rows.join(", ")
    ));
    let requests = sandbox.run(&["export", "t", "--for", "athena"]).exits(0).json();
    let table = &requests["CreateTable"]["TableInput"];
    assert_eq!(table["Parameters"]["bucketing_version"], "2");
    assert_eq!(table["StorageDescriptor"]["SortColumns"], json!([{"Column": "a", "SortOrder": 0}]));
    let batches = requests["BatchCreatePartition"].as_array().unwrap();
    let sizes = batches.iter().map(|batch| batch["PartitionInputList"].as_array().unwrap().len());
    assert_eq!(sizes.collect::<Vec<_>>(), [100, 1]);
    assert_eq!(batches[1]["PartitionInputList"][0]["Parameters"]["numRows"], "1");
}

#[test]
fn only_spark_is_told_of_sparks_buckets() {
    let sandbox =
        Sandbox::with("CREATE TABLE t (a int) USING parquet CLUSTERED BY (a) INTO 2 BUCKETS");
    assert!(export(&sandbox, "t", "spark").contains("INTO 2 BUCKETS"));
    assert!(!export(&sandbox, "t", "hive").contains("CLUSTERED"));
    assert!(!export(&sandbox, "t", "trino").contains("bucketed_by"));
}

#[test]
fn a_view_is_refused() {
    Sandbox::with("CREATE VIEW v AS SELECT 1 AS a")
        .run(&["export", "v", "--for", "hive"])
        .exits(2)
        .says("is a view");
}

#[test]
fn version_2_buckets_go_only_to_engines_that_read_them_and_come_back() {
    let ours = shop();
    for engine in ["hive", "spark", "glue"] {
        let run = ours
            .run(&["export", "shop.users", "--for", engine])
            .exits(0)
            .says("without its buckets")
            .prints("skep.buckets");
        assert!(
            !run.stdout.contains("\nCLUSTERED") && !run.stdout.contains("\"NumberOfBuckets\": 2"),
            "{run}"
        );
    }
    assert!(export(&ours, "shop.users", "hive3").contains("\nCLUSTERED BY"));
    assert!(export(&ours, "shop.users", "trino").contains("bucketed_by"));
    let theirs = Sandbox::with(&export(&ours, "shop.users", "hive"));
    let ddl = theirs.sql("SHOW CREATE TABLE shop.users");
    assert!(
        ddl.contains("SORTED BY (`id` ASC) INTO 2 BUCKETS")
            && ddl.contains("'bucketing_version'='2'"),
        "{ddl}"
    );
}

#[test]
fn what_an_engine_would_misread_is_not_handed_over() {
    let sandbox = Sandbox::with(
        r"CREATE TABLE t (s string) ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\'; INSERT INTO t VALUES ('a\\n')",
    );
    export(&sandbox, "t", "trino");
    sandbox.sql(r"INSERT INTO t VALUES ('a\nb')");
    sandbox.run(&["export", "t", "--for", "trino"]).exits(2).says("escaped line break");
    export(&sandbox, "t", "hive");

    sandbox.write("x/000000_0", "1\n");
    sandbox.write("x/000001_0", "");
    sandbox.sql("CREATE EXTERNAL TABLE x (k int) CLUSTERED BY (k) INTO 2 BUCKETS LOCATION 'x' TBLPROPERTIES ('bucketing_version'='1')");
    sandbox.run(&["export", "x", "--for", "hive"]).exits(2).says("misplaced-row");
}

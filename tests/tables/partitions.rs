use std::fs;

use crate::support::Sandbox;

fn by_hour() -> Sandbox {
    Sandbox::with(
        "CREATE TABLE t (id INT PRIMARY KEY) PARTITIONED BY (dt STRING, hour INT) CLUSTERED BY (id) INTO 2 BUCKETS;
         INSERT INTO t VALUES (1, 'a', 2), (2, 'a', 10), (3, 'b', 2), (4, 'b', NULL)",
    )
}

#[test]
fn a_range_drops_partitions_by_typed_value_and_spares_the_default_one() {
    let sandbox = by_hour();
    sandbox.sql("ALTER TABLE t DROP PARTITION (hour < 9)");
    let left = ["dt=a/hour=10", "dt=b/hour=__HIVE_DEFAULT_PARTITION__"];
    assert_eq!(sandbox.rows("SHOW PARTITIONS t"), left);
    assert_eq!(sandbox.files("warehouse/t").len(), 4);
    sandbox.try_sql("ALTER TABLE t DROP PARTITION (dt='z')").exits(0).says("nothing was dropped");
    sandbox.sql("ALTER TABLE t DROP IF EXISTS PARTITION (dt='z')");
    sandbox.check(&[]).exits(0);
}

#[test]
fn truncate_empties_the_named_partitions_and_frees_their_keys() {
    let sandbox = by_hour();
    sandbox.sql("TRUNCATE TABLE t PARTITION (dt='a')");
    assert_eq!(sandbox.sorted_rows("SELECT id FROM t"), ["3", "4"]);
    assert_eq!(sandbox.rows("SHOW PARTITIONS t PARTITION (dt='a')").len(), 2);
    sandbox.check(&["--full"]).exits(0);
    sandbox.try_sql("TRUNCATE TABLE t PARTITION (dt)").exits(2).says("`=` and a value");
    sandbox.sql("INSERT INTO t VALUES (1, 'a', 2), (2, 'b', 2), (5, 'b', 7)");
    sandbox.sql("TRUNCATE TABLE t PARTITION (dt, hour=2)");
    assert_eq!(sandbox.sorted_rows("SELECT id FROM t WHERE id IN (1, 2, 5)"), ["5"]);
    sandbox.sql("INSERT INTO t VALUES (1, 'a', 2); TRUNCATE TABLE t");
    assert_eq!(sandbox.rows("SELECT count(*) FROM t"), ["0"]);
}

#[test]
fn dropping_a_partition_that_has_gone_clears_its_finding() {
    let sandbox = by_hour();
    fs::remove_dir_all(sandbox.path("warehouse/t/dt=a/hour=2")).unwrap();
    assert_eq!(sandbox.check(&[]).exits(1).findings("missing-partition").len(), 1);
    sandbox.sql("ALTER TABLE t DROP PARTITION (dt='a', hour=2)");
    sandbox.check(&[]).exits(0);
}

#[test]
fn external_partitions_are_hidden_brought_back_and_placed_elsewhere() {
    let sandbox = Sandbox::new();
    sandbox.write("theirs/hour=01/000000_0", "1\n");
    sandbox.write("theirs/hour=2/000000_0", "20\n");
    sandbox.write("elsewhere/000000_0", "300\n");
    sandbox.sql("CREATE EXTERNAL TABLE t (n INT) PARTITIONED BY (hour INT) LOCATION 'theirs'");
    let total_after = |change: &str| sandbox.rows(&format!("{change}; SELECT sum(n) FROM t"));

    assert_eq!(total_after("ALTER TABLE t ADD PARTITION (hour=1)"), ["21"]);
    assert_eq!(total_after("ALTER TABLE t DROP PARTITION (hour=1)"), ["20"]);
    assert_eq!(sandbox.files("theirs").len(), 2);
    assert_eq!(total_after("MSCK REPAIR TABLE t"), ["21"]);

    let elsewhere = format!("LOCATION '{}'", sandbox.path("elsewhere").display());
    sandbox
        .try_sql(&format!("ALTER TABLE t ADD PARTITION (hour=2) {elsewhere}"))
        .exits(2)
        .says("drop it first");
    assert_eq!(total_after(&format!("ALTER TABLE t ADD PARTITION (hour=3) {elsewhere}")), ["321"]);
}

#[test]
fn a_date_that_no_directory_can_name_is_refused_and_the_table_stays_readable() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (n INT) PARTITIONED BY (day DATE); INSERT INTO t SELECT 1, DATE '2024-01-01'",
    );
    let late = "INSERT INTO t SELECT 2, date_add(DATE '9999-12-31', 5)";
    sandbox.try_sql(late).exits(2).says("would not read back").says("10000-01-05");
    assert_eq!(sandbox.rows("SELECT * FROM t"), ["1,2024-01-01"]);
}

#[test]
fn a_partition_placed_within_its_table_follows_a_rename() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (n INT) PARTITIONED BY (p INT); ALTER TABLE t ADD PARTITION (p=1) LOCATION 'old';
         INSERT INTO t VALUES (10, 1), (20, 2); ALTER TABLE t RENAME TO u",
    );
    assert_eq!(sandbox.sorted_rows("SELECT * FROM u"), ["10,1", "20,2"]);
    sandbox.check(&[]).exits(0);
}

#[test]
fn a_write_to_two_partitions_that_share_a_directory_is_refused() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (n INT) PARTITIONED BY (p INT); ALTER TABLE t ADD PARTITION (p=1) LOCATION 'p=2'",
    );
    sandbox.try_sql("INSERT INTO t VALUES (10, 1), (20, 2)").exits(2).says("overlaps partition");
    assert_eq!(sandbox.rows("SELECT count(*) FROM t"), ["0"]);
}

#[test]
fn truncate_and_drop_spare_the_files_of_others() {
    let sandbox = Sandbox::new();
    let outside = sandbox.write("elsewhere/000000_0", "1\n");
    sandbox.sql(
        "CREATE TABLE t (n INT) PARTITIONED BY (p INT) STORED AS TEXTFILE;
         ALTER TABLE t ADD PARTITION (p=1) LOCATION './elsewhere'",
    );
    sandbox.try_sql("TRUNCATE TABLE t").exits(2).says("lies outside the table");
    let inside = sandbox.write("warehouse/t/_theirs/000000_0", "2\n");
    sandbox.sql("CREATE EXTERNAL TABLE theirs (n INT) LOCATION 'warehouse/t/_theirs'");
    sandbox.sql("DROP TABLE t");
    assert_eq!(sandbox.rows("SELECT * FROM theirs"), ["2"]);
    assert!(outside.exists() && inside.exists());
}

//! Time zones, calendars and nanoseconds.

use std::sync::Arc;

use arrow::array::{AsArray, Date32Array, TimestampMicrosecondArray};
use arrow::datatypes::Date32Type;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::{declare, from_hive, integers, parquet, set};
use crate::support::Sandbox;

const ONE_BUCKET: &str = "CLUSTERED BY (id) SORTED BY (id) INTO 1 BUCKETS STORED AS PARQUET";

fn open(sandbox: &Sandbox, path: &str) -> ParquetRecordBatchReaderBuilder<std::fs::File> {
    ParquetRecordBatchReaderBuilder::try_new(std::fs::File::open(sandbox.path(path)).unwrap())
        .unwrap()
}

fn key(sandbox: &Sandbox, path: &str, key: &str) -> Option<String> {
    let file = open(sandbox, path);
    let pairs = file.metadata().file_metadata().key_value_metadata()?;
    pairs.iter().find(|pair| pair.key == key)?.value.clone()
}

#[test]
fn hives_times_are_rewritten_only_once_their_zone_is_known_and_then_as_hive_wrote_them() {
    let sandbox = from_hive("parquet", &format!("(id INT, ts TIMESTAMP, d DATE) {ONE_BUCKET}"));
    let stored = |sandbox| {
        open(sandbox, "x/000000_0").build().unwrap().next().unwrap().unwrap()["ts"].slice(0, 1)
    };
    let before = stored(&sandbox);
    sandbox.run(&["repair", "t"]).exits(2).says("skep.timestamp.zone");
    sandbox.try_sql("INSERT INTO t VALUES (9, NULL, NULL)").exits(2).says("skep.timestamp.zone");

    set(&sandbox, "skep.timestamp.zone", "Asia/Shanghai");
    sandbox.sql("INSERT INTO t VALUES (9, '2024-07-01 12:00:00', NULL)");
    assert_eq!(sandbox.files("x"), ["000000_0"]);
    assert_eq!(&stored(&sandbox), &before);
    assert!(
        open(&sandbox, "x/000000_0")
            .metadata()
            .file_metadata()
            .created_by()
            .unwrap()
            .starts_with("parquet-mr")
    );
    assert_eq!(key(&sandbox, "x/000000_0", "writer.time.zone").unwrap(), "Asia/Shanghai");
    sandbox.sql("ALTER TABLE t UNSET TBLPROPERTIES ('skep.timestamp.zone')");
    assert_eq!(sandbox.rows("SELECT ts, count(*) FROM t GROUP BY ts"), ["2024-07-01 12:00:00,3"]);
    // Shanghai's clocks went from 02:00 to 03:00 that night.
    sandbox
        .try_sql("INSERT INTO t VALUES (8, '1988-04-17 02:30:00', NULL)")
        .exits(2)
        .says("does not exist");
}

#[test]
fn sparks_julian_days_are_read_by_name_and_written_back_as_they_were() {
    let sandbox = Sandbox::new();
    let days = Arc::new(Date32Array::from(vec![-719_164, 0]));
    let marks = [("org.apache.spark.version", "3.3.0"), ("org.apache.spark.legacyDateTime", "")];
    sandbox.write("x/000000_0", parquet(&[("id", integers(&[1, 2])), ("d", days)], &marks));
    declare(&sandbox, &format!("(id BIGINT, d DATE) {ONE_BUCKET}"));
    sandbox.check(&[]).exits(0);
    assert_eq!(sandbox.rows("SELECT id FROM t WHERE d = DATE '0001-01-01'"), ["1"]);
    sandbox.sql("INSERT INTO t VALUES (3, '1582-10-04')");
    let stored = open(&sandbox, "x/000000_0").build().unwrap().next().unwrap().unwrap();
    assert_eq!(stored["d"].as_primitive::<Date32Type>().values(), &[-719_164, 0, -141_428]);
    assert_eq!(key(&sandbox, "x/000000_0", marks[1].0).unwrap(), "");
    sandbox.try_sql("INSERT INTO t VALUES (4, '1582-10-10')").exits(2).says("Julian");
}

#[test]
fn an_instant_that_a_zone_shows_twice_is_not_moved_by_a_rewrite() {
    let sandbox = Sandbox::new();
    // 2024-10-27 01:30 in UTC, the second 02:30 of that night in Paris.
    let instant =
        Arc::new(TimestampMicrosecondArray::from(vec![1_729_992_600_000_000]).with_timezone("UTC"));
    sandbox.write("x/000000_0", parquet(&[("id", integers(&[1])), ("ts", instant)], &[]));
    declare(&sandbox, &format!("(id BIGINT, ts TIMESTAMP) {ONE_BUCKET}"));
    set(&sandbox, "skep.timestamp.zone", "Europe/Paris");
    assert_eq!(sandbox.rows("SELECT ts FROM t"), ["2024-10-27 02:30:00"]);
    sandbox.try_sql("INSERT INTO t VALUES (2, NULL)").exits(2).says("two instants");
}

#[test]
fn orc_follows_javas_zones_before_1900_and_after_2099() {
    let sandbox = from_hive("orc", "(id INT, s STRING, ts TIMESTAMP) STORED AS ORC");
    assert_eq!(sandbox.rows("SELECT count(*) FROM t WHERE ts = CAST(s AS TIMESTAMP)"), ["18"]);
    sandbox.check(&[]).exits(0);
}

#[test]
fn the_unit_follows_each_columns_values() {
    let sandbox = Sandbox::new();
    let lines =
        (0..40).map(|n| format!("2001-09-09 01:46:40.{:09}\x019999-12-31 00:00:00\n", n * 100));
    sandbox.write("x/data", lines.collect::<String>());
    declare(&sandbox, "(ts TIMESTAMP, ends TIMESTAMP) CLUSTERED BY (ts) INTO 4 BUCKETS");
    let answers = |count: &str| {
        assert_eq!(
            sandbox.rows("SELECT count(DISTINCT ts), max(ends) FROM t"),
            [format!("{count},9999-12-31 00:00:00")]
        );
        assert_eq!(sandbox.rows("SELECT count(*) FROM t a JOIN t b ON a.ts = b.ts"), [count]);
        assert_eq!(
            sandbox
                .rows("SELECT count(*) FROM t WHERE ts = TIMESTAMP '2001-09-09 01:46:40.000001'"),
            ["1"]
        );
        assert_eq!(sandbox.rows("SELECT max(ts) FROM t"), ["2001-09-09 01:46:40.0000039"]);
    };
    answers("40");
    sandbox.run(&["repair", "t", "--accept"]).exits(0);
    answers("40");
    sandbox.sql("INSERT INTO t VALUES ('2001-01-01 00:00:00', NULL); ANALYZE TABLE t COMPUTE STATISTICS FOR COLUMNS");
    answers("41");
    sandbox.sql("CREATE TABLE copy AS SELECT * FROM t");
    assert_eq!(sandbox.sorted_rows("SELECT * FROM copy"), sandbox.sorted_rows("SELECT * FROM t"));

    sandbox.sql("INSERT INTO t VALUES ('9999-01-01 00:00:00', NULL)");
    sandbox.try_sql("SELECT ts FROM t").exits(2).says("`ts`").says("2262");
    assert_eq!(sandbox.rows("SELECT count(ends) FROM t"), ["40"]);
}

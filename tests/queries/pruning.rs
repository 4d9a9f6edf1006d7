//! What a scan leaves unread.

use itertools::Itertools;

use super::assert_plan;
use crate::support::Sandbox;

/// Keys 0 to 19 on each of days 0 to 3, and a table that names the days.
fn sales(format: &str) -> Sandbox {
    let rows = (0..20).cartesian_product(0..4).map(|(k, day)| format!("({k}, {day})")).join(", ");
    Sandbox::with(&format!(
        "CREATE TABLE sales (k INT) PARTITIONED BY (day INT)
         CLUSTERED BY (k) SORTED BY (k) INTO 4 BUCKETS STORED AS {format}
         TBLPROPERTIES ('bucketing_version'='1');
         INSERT INTO sales PARTITION (day) VALUES {rows};
         CREATE TABLE days (day INT, name STRING);
         INSERT INTO days VALUES (0, 'mon'), (1, 'tue'), (2, 'wed'), (3, 'thu')"
    ))
}

#[test]
fn filters_reach_partitions_and_buckets() {
    let sandbox = sales("PARQUET");
    for (filter, read, count) in [
        ("day = 1", "partitions=1/4 buckets=4/4", "20"),
        ("k = 5", "partitions=4/4 buckets=1/4", "4"),
        ("k IN (1, 5, 6) AND day > 1", "partitions=2/4 buckets=2/4", "6"),
        ("day = 0 AND k = 1 OR day = 3 AND k = 2", "partitions=2/4 buckets=2/4", "2"),
        ("day = 0 OR k = 1", "partitions=4/4 buckets=4/4", "23"),
        ("day = (SELECT max(day) FROM days)", "partitions=1/4", "20"),
    ] {
        let query = format!("SELECT count(k + 1) FROM sales WHERE {filter}");
        assert_plan(
            &sandbox,
            &format!("{query}; EXPLAIN {query}"),
            &[read, &format!("\n{count}\n")],
        );
    }
    let query = "EXPLAIN SELECT * FROM sales WHERE day = 1 AND k = 5";
    assert_plan(
        &sandbox,
        &format!("SET hive.optimize.ppd=false; {query}"),
        &["partitions=4/4 buckets=4/4"],
    );
    assert_plan(&sandbox, &format!("SET hive.tez.bucket.pruning=false; {query}"), &["buckets=4/4"]);
    let sample = "EXPLAIN SELECT * FROM sales TABLESAMPLE (BUCKET 1 OUT OF 2)";
    assert_plan(&sandbox, sample, &["buckets=2/4"]);
}

#[test]
fn statistics_skip_row_groups_and_stripes() {
    for format in ["PARQUET", "ORC"] {
        let query = "EXPLAIN ANALYZE SELECT * FROM sales WHERE k > 18";
        assert_plan(&sales(format), query, &["blocks_read=4 ", "blocks_skipped=12 ", "rows_out=4"]);
    }
}

#[test]
fn a_filter_on_a_dimension_keeps_other_partitions_closed() {
    for format in ["PARQUET", "ORC", "TEXTFILE"] {
        let sandbox = sales(format);
        for from in [
            "sales s JOIN days d ON s.day = d.day WHERE d.name = 'tue'",
            "sales s LEFT SEMI JOIN days d ON s.day = d.day AND d.name = 'tue'",
            "sales s RIGHT JOIN days d ON s.day = d.day WHERE d.name = 'tue'",
        ] {
            let query =
                format!("SELECT sum(k) FROM {from}; EXPLAIN ANALYZE SELECT sum(k) FROM {from};");
            for setting in ["", "SET hive.auto.convert.join=false;"] {
                let words = ["\n190\n", "partitions_skipped=3 files_skipped=12"];
                assert_plan(&sandbox, &format!("{setting} {query}"), &words);
            }
        }
    }
}

#[test]
fn a_preserved_side_and_a_switched_off_pruning_read_everything() {
    let sandbox = sales("PARQUET");
    let query =
        "EXPLAIN ANALYZE SELECT k, name FROM sales s JOIN days d ON s.day = d.day AND name = 'tue'";
    let off = format!("SET spark.sql.optimizer.dynamicPartitionPruning.enabled=false; {query}");
    assert_plan(&sandbox, &off, &["partitions_read=4", "rows_out=20"]);
    assert_plan(
        &sandbox,
        &query.replace("JOIN", "LEFT JOIN"),
        &["partitions_read=4", "rows_out=80"],
    );
}

#[test]
fn the_keys_of_a_small_side_prune_buckets() {
    let query =
        "EXPLAIN ANALYZE SELECT * FROM sales s JOIN days d ON s.k = d.day WHERE d.name = 'tue'";
    assert_plan(&sales("PARQUET"), query, &["dynamic filter on k", "files_skipped=12"]);
}

#[test]
fn a_shuffled_side_that_turns_out_small_filters_the_other() {
    let sandbox = sales("PARQUET");
    let from = "SET hive.auto.convert.join=false; @ SELECT count(*), count(name) FROM sales s ? days d ON s.k = d.day + 10";
    let query = |explain, join| from.replace('@', explain).replace('?', join);
    assert_plan(
        &sandbox,
        &query("EXPLAIN ANALYZE", "JOIN"),
        &["strategy=shuffle", "dynamic filter on k", "files=16 rows_out=16"],
    );
    assert_eq!(sandbox.rows(&query("", "JOIN")), ["16,16"]);
    assert_eq!(sandbox.rows(&query("", "LEFT JOIN")), ["80,16"]);
}

#[test]
fn rand_is_drawn_for_each_row_and_not_for_each_partition() {
    let query = "SELECT count(*) % 20 FROM sales WHERE rand() + day - day < 0.5;".repeat(8);
    let counts = sales("PARQUET").sql(&query);
    assert!(counts.lines().any(|line| line.parse().is_ok_and(|count: u32| count > 0)), "{counts}");
}

#[test]
fn a_hot_key_does_not_move_a_side_that_is_bucketed_by_it() {
    let sandbox = Sandbox::new();
    sandbox.sql(
        "CREATE TABLE users (id INT) CLUSTERED BY (id) INTO 2 BUCKETS; INSERT INTO users VALUES (1), (2);
         CREATE TABLE events (id INT) SKEWED BY (id) ON (1);
         INSERT INTO events SELECT explode(array(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 3))",
    );
    let query = "SELECT count(*) FROM events e JOIN users u ON e.id = u.id";
    assert_plan(
        &sandbox,
        &format!("SET hive.auto.convert.join=false; {query}; EXPLAIN {query}"),
        &["\n13\n", "strategy=shuffle", "not skew: one side is placed by the key already"],
    );
}

#[test]
fn a_hot_key_of_a_skew_join_keeps_its_partition() {
    let sandbox = sales("PARQUET");
    sandbox.sql("CREATE TABLE shifts (day INT) SKEWED BY (day) ON (1); INSERT INTO shifts VALUES (1), (1), (2)");
    let query = "SELECT count(k) FROM sales s JOIN shifts h ON s.day = h.day";
    assert_plan(
        &sandbox,
        &format!("SET hive.auto.convert.join=false; {query}; EXPLAIN ANALYZE {query}"),
        &["\n60\n", "strategy=skew", "partitions_skipped=2"],
    );
}

use std::fs;

use super::{INDEXES, NO_INDEXES, orders_with};
use crate::support::Sandbox;

/// Asserts the rows of a query, and that its analyzed plan has each of the phrases.
#[track_caller]
fn expect(sandbox: &Sandbox, query: &str, rows: &[&str], phrases: &[&str]) -> String {
    assert_eq!(sandbox.indexed_rows(query), rows, "{query}");
    let plan = sandbox.sql(&format!("EXPLAIN ANALYZE {query}"));
    for phrase in phrases {
        assert!(plan.contains(phrase), "the plan of {query} lacks {phrase:?}:\n{plan}");
    }
    plan
}

#[test]
fn a_lookup_reads_only_the_rows_that_match() {
    let sandbox = orders_with(INDEXES);
    let check = |filter: &str, rows: &[&str], phrases: &[&str]| {
        expect(&sandbox, &format!("SELECT id FROM orders WHERE {filter}"), rows, phrases);
    };
    check("code = 'c7'", &["7"], &["index=by_code", "files_read=1 ", "rows_read=1 "]);
    check("code = 'none'", &[], &["index=by_code", "files_read=0 "]);
    check("code IN ('c1', 'c600')", &["1", "600"], &["index=by_code", "rows_read=2 "]);
    check("code > 'c997'", &["998", "999"], &["index=by_code", "rows_read=2 "]);
    check("shop = 3 AND id < 20", &["13", "3"], &["index=by_shop"]);
    check(
        "status IS NULL AND channel = 'app' AND id < 100",
        &["0", "60"],
        &["index=by_channel index=by_status"],
    );
    check("code = 'c5' OR shop > 9", &["5"], &["index=by_code index=by_shop", "rows_read=1 "]);
}

#[test]
fn an_aggregate_index_answers_without_a_file_of_the_table() {
    let sandbox = orders_with(INDEXES);
    let check = |query: &str, rows: &[&str]| {
        let plan = expect(&sandbox, query, rows, &["index=by_shop"]);
        assert!(!plan.contains("Scan default.orders"), "{plan}");
    };
    check(
        "SELECT shop, count(*), sum(amount), min(amount), max(amount), avg(amount) FROM orders WHERE shop < 2 GROUP BY shop",
        &["0,100,49550.00,0.50,990.50,495.500000", "1,100,49650.00,1.50,991.50,496.500000"],
    );
    check(
        "SELECT dt, count(amount) FROM orders o WHERE o.shop IN (1, 2) GROUP BY dt",
        &["d1,100", "d2,100"],
    );
    check("SELECT count(*), sum(amount) FROM orders WHERE shop = 77", &["0,"]);
    check(
        "SELECT count(DISTINCT shop), max(shop), count(shop) FROM orders WHERE dt = 'd2'",
        &["10,9,500"],
    );
    check(
        "SELECT shop % 2, count(*) FROM orders GROUP BY shop % 2 WITH ROLLUP",
        &[",1000", "0,500", "1,500"],
    );
    expect(
        &sandbox,
        "SELECT sum(id) FROM orders WHERE shop = 0",
        &["49500"],
        &["keeps no exact sum(id)"],
    );
}

#[test]
fn bitmaps_count_under_the_rules_of_null() {
    let sandbox = orders_with(INDEXES);
    for (filter, count) in [
        ("status = 'open' AND channel = 'app'", "17"),
        ("status = 'open' OR channel = 'app'", "367"),
        ("NOT status = 'open'", "900"),
        ("NOT (status = 'open' OR channel = 'web')", "300"),
        ("status NOT IN ('open', 'paid') OR status IS NULL", "50"),
        ("status <=> NULL OR (dt = 'd2' AND status = 'open')", "75"),
    ] {
        let query = format!("SELECT count(*) FROM orders WHERE {filter}");
        let plan = expect(&sandbox, &query, &[count], &["by_status files=0"]);
        assert!(!plan.contains("Scan"), "{plan}");
    }
    let by_day = "SELECT dt, count(*) FROM orders WHERE status = 'open' GROUP BY dt";
    expect(&sandbox, by_day, &["d1,25", "d2,25"], &["index=by_status files=0"]);
}

#[test]
fn a_common_value_is_scanned() {
    let query = "SELECT max(id) FROM orders WHERE status = 'paid'";
    let plan = expect(&orders_with(INDEXES), query, &["999"], &["900 of 1000 rows match"]);
    assert!(!plan.contains("index="), "{plan}");
}

#[test]
fn bitmaps_are_not_read_for_a_lookup_of_one_bucket() {
    let sandbox = orders_with("ALTER TABLE orders CLUSTERED BY (id) INTO 32 BUCKETS");
    sandbox.run(&["repair", "orders"]).exits(0);
    sandbox.sql("CREATE INDEX by_status ON TABLE orders (status) AS 'BITMAP'");
    let query = "SELECT code FROM orders WHERE id = 21 AND status = 'open'";
    expect(&sandbox, query, &["c21"], &["the bitmaps of by_status would cost more"]);
}

#[test]
fn settings_turn_indexes_off() {
    let sandbox = orders_with(INDEXES);
    for (setting, query) in [
        ("filter", "SELECT id FROM orders WHERE code = 'c7'"),
        ("filter", "SELECT count(*) FROM orders WHERE status = 'open'"),
        ("groupby", "SELECT shop, count(*) FROM orders GROUP BY shop"),
    ] {
        let plan =
            sandbox.sql(&format!("SET hive.optimize.index.{setting}=false; EXPLAIN {query}"));
        assert!(!plan.contains("index="), "{plan}");
    }
}

#[test]
fn hives_manual_route_gives_the_right_rows_even_from_a_spoilt_copy() {
    let sandbox = orders_with(INDEXES);
    let copy = sandbox.path("entries");
    sandbox.sql(&format!(
        "INSERT OVERWRITE DIRECTORY '{}' SELECT `_bucketname`, `_offsets` FROM default__orders_by_code__ WHERE code = 'c7'",
        copy.display()
    ));
    let settings = format!(
        "{NO_INDEXES} SET hive.index.compact.file={};
         SET hive.input.format=org.apache.hadoop.hive.ql.index.compact.HiveCompactIndexInputFormat;",
        copy.display()
    );
    let query = "SELECT id FROM orders WHERE code = 'c7'";
    assert_eq!(sandbox.rows(&format!("{settings} {query}")), ["7"]);
    fs::remove_dir_all(copy).unwrap();
    assert_eq!(sandbox.rows(&format!("{settings} {query}")), ["7"]);
    assert!(sandbox.sql(&format!("{settings} EXPLAIN {query}")).contains("index=by_code"));
}

#[test]
fn a_sum_that_overflowed_is_not_taken_from_the_index() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (k INT, v BIGINT); INSERT INTO t VALUES (1, 9223372036854775807), (1, 1), (2, 5);
         CREATE INDEX i ON TABLE t (k) AS 'AGGREGATE' IDXPROPERTIES ('AGGREGATES'='avg(v)')",
    );
    assert_eq!(sandbox.indexed_rows("SELECT avg(v) > 0 FROM t GROUP BY k"), ["true", "true"]);
}

#[test]
fn a_few_rows_on_every_page_are_scanned_and_as_many_on_one_page_are_picked() {
    let sandbox = Sandbox::new();
    let rows: String = (0..140_000).map(|n| format!("{n},{},{}\n", n % 1000, n / 140)).collect();
    sandbox.write("t.csv", format!("id,spread,near\n{rows}"));
    sandbox
        .run(&["load", "t", "t.csv", "--bucket-by", "id", "--sort-by", "id", "--buckets", "1"])
        .exits(0);
    sandbox.sql(
        "CREATE INDEX by_spread ON TABLE t (spread) AS 'COMPACT';
         CREATE INDEX by_near ON TABLE t (near) AS 'COMPACT'",
    );
    let why = "140 of 140000 rows match, spread over most pages";
    expect(&sandbox, "SELECT max(id) FROM t WHERE spread = 7", &["139007"], &[why]);
    expect(
        &sandbox,
        "SELECT max(id) FROM t WHERE near = 7",
        &["1119"],
        &["index=by_near", "rows_read=140 "],
    );
}

//! Plans that estimates choose.

use super::{assert_plans, verified_plan};
use crate::support::Sandbox;

/// 2,000 sales, half of them in shop 0, with 500 items and 100 shops.
fn star() -> Sandbox {
    let sandbox = Sandbox::new();
    let load = |table: &str, header: &str, rows: usize, row: fn(usize) -> String| {
        sandbox.write(
            "in.csv",
            format!("{header}\n{}", (0..rows).map(|n| row(n) + "\n").collect::<String>()),
        );
        sandbox.run(&["load", table, "in.csv", "--stored-as", "parquet"]).exits(0);
        sandbox.sql(&format!("ANALYZE TABLE {table} COMPUTE STATISTICS FOR COLUMNS"));
    };
    load("sales", "item,shop", 2000, |n| format!("{},{}", n % 500, n % 2 * (n % 100)));
    load("items", "item,price", 500, |n| format!("{n},{}", n % 7));
    load("shops", "shop,town", 100, |n| format!("{n},town{n}"));
    sandbox
}

#[test]
fn a_selective_join_goes_first() {
    let sandbox = star();
    let badly_ordered = [
        "SELECT sum(price) FROM sales s JOIN items i ON s.item = i.item JOIN shops p ON s.shop = p.shop
         WHERE town = 'town7'",
        "SELECT town, sum(price) FROM items i, shops p, sales s
         WHERE s.item = i.item AND s.shop = p.shop AND price < p.shop AND town = 'town7'
         GROUP BY town",
    ];
    assert_plans(&sandbox, "joins reordered", true, &badly_ordered);
    let left_alone = [
        "SELECT sum(price) FROM sales s JOIN shops p ON s.shop = p.shop JOIN items i ON s.item = i.item
         WHERE town = 'town7'",
        "SELECT count(town) FROM sales s JOIN items i ON s.item = i.item
         LEFT JOIN shops p ON s.shop = p.shop AND town = 'town7'",
    ];
    assert_plans(&sandbox, "joins reordered", false, &left_alone);
}

#[test]
fn statistics_choose_among_map_skew_and_shuffle() {
    let sandbox = star();
    let join = "SELECT count(town) FROM sales s JOIN shops p ON s.shop = p.shop";
    assert!(verified_plan(&sandbox, join).contains("strategy=map"));
    let plan_with = |threads: &str, settings: &str| {
        let script = format!("SET hive.mapjoin.smalltable.filesize=500; {settings} EXPLAIN {join}");
        sandbox.run(&["sql", "--threads", threads, "-e", &script])
    };
    plan_with("32", "").prints("strategy=shuffle");
    plan_with("32", "SET hive.skewjoin.key=900;").prints("strategy=skew");
    plan_with("32", "SET hive.skewjoin.key=1100;").prints("strategy=shuffle");
    // The other keys keep a second thread busy.
    plan_with("2", "SET hive.skewjoin.key=900;").prints("strategy=shuffle");
    let filtered =
        format!("SET hive.mapjoin.smalltable.filesize=500; EXPLAIN {join} WHERE town = 'town7'");
    sandbox.try_sql(&filtered).prints("strategy=map");
}

/// The names repeat a key and lack some, and both sides have NULL keys.
#[test]
fn rows_are_aggregated_before_a_join_that_brings_several_texts() {
    let numbers =
        |count: u32| format!("(SELECT posexplode(split(space({count}), ' ')) AS (n, x)) z");
    let sandbox = Sandbox::with(&format!(
        "CREATE TABLE sales AS SELECT nullif(n % 9, 8) k, n % 2 kind, nullif(n, 5) v FROM {};
         CREATE TABLE names AS SELECT nullif(n % 6, 5) k, concat('a', n % 4) a, concat('b', n % 3) b FROM {};
         ANALYZE TABLE sales COMPUTE STATISTICS FOR COLUMNS;
         ANALYZE TABLE names COMPUTE STATISTICS FOR COLUMNS",
        numbers(900),
        numbers(8)
    ));
    let query = |measures: &str, join: &str, keys: &str| {
        format!(
            "SELECT {keys}, {measures} FROM sales s {join} JOIN names n ON s.k = n.k GROUP BY {keys}"
        )
    };
    let all = "count(*), count(v), sum(v), min(v), max(v)";
    let early =
        [query(all, "", "a, b"), query(all, "LEFT", "a, b, kind"), query(all, "", "s.k, a, b")];
    let late = [
        query(all, "", "a"),
        query(all, "RIGHT", "a, b"),
        query("count(DISTINCT v)", "", "a, b"),
        query("sum(v + n.k)", "", "a, b"),
    ];
    for (is_early, queries) in [(true, &early[..]), (false, &late)] {
        let queries: Vec<_> = queries.iter().map(String::as_str).collect();
        super::assert_plans(&sandbox, "aggregated below a join", is_early, &queries);
    }
}

//! Layouts that have misled other engines, under every strategy.

use super::{assert_plan, swap};
use crate::support::Sandbox;

const SORTED: &str = "CLUSTERED BY (k) SORTED BY (k) INTO";
const SKEWED: &str = "SKEWED BY (k) ON (1, 5)";
const JOIN: &str = "SELECT a.k, b.k FROM a JOIN b ON a.k = b.k";

/// What leaves each strategy as the best one, where tables pair and declare a skew.
const STRATEGIES: [(&str, &str); 5] = [
    ("sort-merge-bucket", "RESET;"),
    ("bucket-map", "SET hive.optimize.bucketmapjoin.sortedmerge=false;"),
    ("map", "SET hive.optimize.bucketmapjoin=false;"),
    ("skew", "SET hive.auto.convert.join=false;"),
    ("shuffle", "SET hive.optimize.skewjoin=false;"),
];

/// Asserts the rows under each setting in turn, and that the plans start at strategy `best`.
#[track_caller]
fn assert_rows(sandbox: &Sandbox, query: &str, best: &str, rows: &[&str]) {
    let best = STRATEGIES.iter().position(|(name, _)| *name == best).unwrap();
    let mut settings = String::new();
    for (position, (_, setting)) in STRATEGIES.iter().enumerate() {
        settings += setting;
        let output = sandbox.sql(&format!("{settings} {query}; EXPLAIN {query}"));
        let strategy = format!("strategy={} ", STRATEGIES[position.max(best)].0);
        assert!(output.contains(&strategy), "{settings} {query}\nlacks {strategy}:\n{output}");
        let is_row = |line: &&str| !line.starts_with(char::is_uppercase);
        let mut found: Vec<_> = output.lines().skip(1).take_while(is_row).collect();
        found.sort();
        assert_eq!(found, rows, "{settings} {query}");
    }
}

fn pair(a: &str, b: &str) -> Sandbox {
    Sandbox::with(&format!(
        "CREATE TABLE a {a}; CREATE TABLE b {b};
         INSERT INTO a VALUES (1), (2), (2), (-1), (NULL); INSERT INTO b VALUES (2), (-1), (7), (NULL)"
    ))
}

fn sorted_pair(a: u32, b: u32) -> Sandbox {
    pair(
        &format!("(k INT) {SORTED} {a} BUCKETS {SKEWED}"),
        &format!("(k INT) {SORTED} {b} BUCKETS"),
    )
}

const PAIRS: [&str; 3] = ["-1,-1", "2,2", "2,2"];

#[test]
fn every_kind_of_join_has_every_strategy() {
    let sandbox = sorted_pair(2, 6);
    let outer = |kind| JOIN.replace("JOIN", &format!("{kind} JOIN"));
    let cases: [(&str, &[&str]); 7] = [
        (JOIN, &PAIRS),
        (&outer("LEFT"), &[",", "-1,-1", "1,", "2,2", "2,2"]),
        (&outer("RIGHT"), &[",", ",7", "-1,-1", "2,2", "2,2"]),
        (&outer("FULL"), &[",", ",", ",7", "-1,-1", "1,", "2,2", "2,2"]),
        (&(outer("LEFT") + " AND a.k + b.k > 0"), &[",", "-1,", "1,", "2,2", "2,2"]),
        ("SELECT k, 0 FROM a LEFT SEMI JOIN b ON a.k = b.k", &["-1,0", "2,0", "2,0"]),
        ("SELECT k, 0 FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k)", &[",0", "1,0"]),
    ];
    for (query, rows) in cases {
        assert_rows(&sandbox, query, "sort-merge-bucket", rows);
    }
}

#[test]
fn not_in_sees_the_null_of_any_bucket() {
    let sandbox = sorted_pair(4, 4);
    assert!(sandbox.rows("SELECT k FROM a WHERE k NOT IN (SELECT k FROM b)").is_empty());
    assert_eq!(sandbox.rows("SELECT k FROM a WHERE k NOT IN (SELECT k FROM b WHERE k < 9)"), ["1"]);
    assert_eq!(
        sandbox.rows("SELECT count(*) FROM a WHERE k NOT IN (SELECT k FROM b WHERE k > 9)"),
        ["5"]
    );
}

#[test]
fn a_subquery_that_no_join_can_stand_for_is_refused() {
    let (sandbox, total) = (sorted_pair(2, 2), "(SELECT count(*) FROM b WHERE b.k = a.k)");
    assert_eq!(sandbox.rows(&format!("SELECT k FROM a WHERE k > 0 AND 0 = {total}")), ["1"]);
    sandbox
        .try_sql(&format!("SELECT k FROM a WHERE 0 IN {total}"))
        .exits(2)
        .says("compare with it");
    let first =
        "SELECT k FROM (SELECT k, rank() OVER (ORDER BY k) r FROM b WHERE b.k = a.k) t WHERE r = 1";
    sandbox
        .try_sql(&format!("SELECT k FROM a WHERE k IN ({first})"))
        .exits(2)
        .says("a window function");
}

#[test]
fn the_runs_of_one_bucket_are_merged() {
    let sandbox = Sandbox::with(&format!(
        "CREATE TABLE a (k INT) {SORTED} 1 BUCKETS {SKEWED} TBLPROPERTIES ('skep.append'='copy');
         CREATE TABLE b (k INT) {SORTED} 1 BUCKETS;
         INSERT INTO a VALUES (1), (5), (9); INSERT INTO a VALUES (2), (5), (8);
         INSERT INTO b VALUES (2), (5), (9)"
    ));
    assert_eq!(sandbox.files("warehouse/a").len(), 2);
    assert_rows(&sandbox, JOIN, "sort-merge-bucket", &["2,2", "5,5", "5,5", "9,9"]);
}

#[test]
fn partitions_keep_their_own_bucket_counts() {
    let sandbox = Sandbox::with(&format!(
        "CREATE TABLE a (k INT) PARTITIONED BY (dt INT) {SORTED} 4 BUCKETS {SKEWED};
         CREATE TABLE b (k INT) {SORTED} 8 BUCKETS; INSERT INTO b VALUES (1), (2), (3), (4), (6);
         INSERT INTO a PARTITION (dt=1) VALUES (1), (2), (5); ALTER TABLE a {SORTED} 8 BUCKETS;
         INSERT INTO a PARTITION (dt=2) VALUES (2), (3), (7)"
    ));
    let right = JOIN.replace("JOIN", "RIGHT JOIN");
    assert_rows(&sandbox, &right, "sort-merge-bucket", &[",4", ",6", "1,1", "2,2", "2,2", "3,3"]);
    sandbox.sql(&format!(
        "ALTER TABLE a {SORTED} 6 BUCKETS; INSERT INTO a PARTITION (dt=3) VALUES (4)"
    ));
    sandbox.check(&[]).exits(0);
    assert_rows(&sandbox, &right, "map", &[",6", "1,1", "2,2", "2,2", "3,3", "4,4"]);
    assert_plan(&sandbox, &format!("EXPLAIN {JOIN}"), &["have 4 and 6 and 8 buckets"]);
    assert_plan(&sandbox, &format!("EXPLAIN {JOIN} WHERE dt < 3"), &["strategy=sort-merge-bucket"]);
}

#[test]
fn tables_that_hash_differently_are_never_paired() {
    let hive = |key, version| {
        format!(
            "(k {key}) {SORTED} 4 BUCKETS {SKEWED} TBLPROPERTIES ('bucketing_version'='{version}')"
        )
    };
    let spark = format!("(k INT) USING parquet {SORTED} 4 BUCKETS");
    for (a, b, why) in [
        (hive("INT", 1), hive("INT", 2), "the hashes differ"),
        (hive("INT", 1), spark.clone(), "the hashes differ"),
        (hive("INT", 2), spark, "the hashes differ"),
        (hive("BIGINT", 2), hive("INT", 2), "the two types differ"),
        (hive("INT", 2), format!("(k INT) {SORTED} 6 BUCKETS"), "neither bucket count divides"),
    ] {
        let sandbox = pair(&a, &b);
        assert_rows(&sandbox, JOIN, "map", &PAIRS);
        assert_plan(&sandbox, &format!("EXPLAIN {JOIN}"), &[why]);
    }
}

#[test]
fn the_order_of_bucket_columns_counts_and_that_of_on_terms_does_not() {
    let table = |name, key| {
        format!(
            "CREATE TABLE {name} (k INT, j INT) CLUSTERED BY ({key}) SORTED BY ({key}) INTO 4 BUCKETS
             SKEWED BY (k, j) ON ((1, 2)); INSERT INTO {name} VALUES (1, 2), (2, 1), (3, 9);"
        )
    };
    let sandbox =
        Sandbox::with(&[table("a", "k, j"), table("b", "k, j"), table("c", "j, k")].concat());
    for on in ["a.k = o.k AND a.j = o.j", "o.j = a.j AND a.k = o.k"] {
        for (other, best) in [("b", "sort-merge-bucket"), ("c", "map")] {
            let query = format!("SELECT a.k, o.j FROM a JOIN {other} o ON {on}");
            assert_rows(&sandbox, &query, best, &["1,2", "2,1", "3,9"]);
        }
    }
}

#[test]
fn files_that_changed_take_the_plain_way_and_explain_says_why() {
    let sandbox = sorted_pair(2, 2);
    swap(&sandbox, "warehouse/b/000000_0", "warehouse/b/000001_0");
    assert_rows(&sandbox, JOIN, "map", &PAIRS);
    assert_plan(
        &sandbox,
        &format!("EXPLAIN {JOIN}"),
        &["000000_0 of default.b", "no current proof"],
    );
    sandbox.check(&[]).exits(1);
    assert_plan(&sandbox, &format!("EXPLAIN {JOIN}"), &["holds rows of other buckets"]);
    assert_eq!(sandbox.rows("SELECT k FROM b WHERE k = 7"), ["7"]);
}

fn users_and_orders() -> Sandbox {
    Sandbox::with(&format!(
        "CREATE TABLE users (k INT, PRIMARY KEY (k)) {SORTED} 1 BUCKETS;
         CREATE TABLE orders (k INT) {SORTED} 2 BUCKETS {SKEWED};
         INSERT INTO users VALUES (1), (2); INSERT INTO orders VALUES (1), (1), (2)"
    ))
}

#[test]
fn a_key_is_not_unique_after_a_join_to_many() {
    let sandbox = users_and_orders();
    let from = "FROM users u JOIN orders o ON u.k = o.k";
    let counts = format!("SELECT count(*), count(DISTINCT u.k) {from}");
    assert_rows(&sandbox, &counts, "sort-merge-bucket", &["3,2"]);
    assert_rows(&sandbox, &format!("SELECT DISTINCT u.k {from}"), "sort-merge-bucket", &["1", "2"]);
}

#[test]
fn a_duplicate_copied_in_by_hand_ends_the_trust_in_a_key() {
    let sandbox = users_and_orders();
    let file = sandbox.path("warehouse/users/000000_0");
    std::fs::copy(&file, file.with_file_name("000000_0_copy_1")).unwrap();
    let query = "SELECT o.k FROM orders o LEFT JOIN users u ON u.k = o.k";
    let rows = ["1", "1", "1", "1", "2", "2"];
    assert_rows(&sandbox, query, "map", &rows);
    sandbox.check(&[]).exits(1).prints("duplicate-key");
    assert_rows(&sandbox, query, "sort-merge-bucket", &rows);
    assert_eq!(sandbox.sorted_rows("SELECT DISTINCT k FROM users"), ["1", "2"]);
}

#[test]
fn a_hint_comes_first_whatever_the_settings() {
    let script = "SET hive.auto.convert.join=false;
        EXPLAIN SELECT /*+ MAPJOIN(a) */ * FROM a JOIN b ON a.k = b.k";
    assert_plan(&sorted_pair(2, 2), script, &["strategy=map build=left", "a MAPJOIN hint names a"]);
}

#[test]
fn a_chain_on_one_key_moves_no_rows_and_a_lone_bucketed_side_stays() {
    let sandbox = sorted_pair(2, 4);
    let plan = sandbox.sql(&format!("EXPLAIN {JOIN} JOIN b c ON c.k = b.k"));
    assert_eq!(plan.matches("strategy=sort-merge-bucket").count(), 2, "{plan}");
    let plan = sandbox.sql(
        "CREATE TABLE c AS SELECT * FROM a; SET hive.auto.convert.join=false;
         EXPLAIN SELECT * FROM b JOIN c ON b.k = c.k",
    );
    assert!(plan.contains("strategy=shuffle") && plan.matches("Shuffle by").count() == 1, "{plan}");
}

/// The outer join outgrows its memory and starts again, so the sample is drawn twice.
#[test]
fn a_side_that_is_drawn_again_is_not_filtered_by_the_first_draw() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t AS SELECT explode(sequence(1, 40000)) k; CREATE TABLE wide AS SELECT k, repeat('x', 2000) s FROM t",
    );
    let query = "SELECT /*+ MAPJOIN(j) */ count(j.s) FROM t JOIN (
        SELECT /*+ MAPJOIN(few) */ wide.* FROM wide JOIN (SELECT k FROM t WHERE rand() < 0.1) few ON wide.k = few.k) j ON t.k = j.k";
    let run = |sql: &str| sandbox.run(&["sql", "--format", "csv", "--memory", "8M", sql]).exits(0);
    run(&format!("EXPLAIN ANALYZE {query}")).prints("outgrew the memory budget");
    let rows: u32 = run(query).stdout.lines().last().unwrap().parse().unwrap();
    assert!((3_500..4_500).contains(&rows), "{rows}");
}

/// `s` serves only to compute the key, so it is left behind, between two columns that move.
#[test]
fn a_shuffle_moves_the_columns_that_are_read_after_it() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t AS SELECT k, concat(k, repeat('x', 2000)) s, -k n FROM (SELECT explode(sequence(1, 4000)) k) x",
    );
    let join = "sum(a.k), sum(b.n), count(*) FROM t a LEFT JOIN t b ON upper(a.s) = upper(b.s) AND b.k <= 10";
    for (query, plan) in [
        (format!("SET hive.auto.convert.join=false; @ SELECT {join}"), "Shuffle by"),
        (format!("@ SELECT /*+ MAPJOIN(a) */ {join}"), "outgrew the memory budget"),
    ] {
        let run = |start: &str| {
            sandbox.run(&["sql", "--format", "csv", "--memory", "8M", &query.replace('@', start)])
        };
        run("EXPLAIN ANALYZE").exits(0).prints(plan);
        assert_eq!(run("").exits(0).stdout.lines().last(), Some("8002000,-55,4000"));
    }
}

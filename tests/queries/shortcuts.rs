//! Shortcuts that need no proof, against the plain way or a plainer spelling.

use itertools::Itertools;

use super::assert_plan;
use crate::support::Sandbox;

const PLAIN: &str = "SET hive.optimize.ppd=false; SET hive.tez.dynamic.partition.pruning=false; SET hive.optimize.shared.work=false;
    SET hive.map.aggr=false; SET hive.cbo.enable=false;";

/// Several batches of rows, with NULLs, text that repeats and text that does not.
fn events() -> Sandbox {
    let (sandbox, mut rng) = (Sandbox::new(), fastrand::Rng::with_seed(5));
    let row = |id: u32| {
        let mut cell = |most: u32, prefix: &str| {
            if rng.u8(..12) == 0 { String::new() } else { format!("{prefix}{}", rng.u32(..most)) }
        };
        format!(
            "{id},{},{},{},{},{}.25\n",
            cell(40, ""),
            cell(9, ""),
            cell(12, "tag "),
            cell(1 << 30, "url/"),
            rng.i32(-900..900)
        )
    };
    sandbox.write("in.csv", format!("id,a,b,tag,url,price\n{}", (0..20_000).map(row).join("")));
    sandbox.sql("CREATE TABLE t (id INT, a INT, b INT, tag STRING, url STRING, price DECIMAL(7,2)) CLUSTERED BY (a) SORTED BY (a) INTO 2 BUCKETS STORED AS PARQUET");
    sandbox.run(&["load", "t", "in.csv"]).exits(0);
    sandbox
}

#[track_caller]
fn assert_same(sandbox: &Sandbox, query: &str, plain: &str) {
    let rows = sandbox.sorted_rows(query);
    assert!(
        !rows.is_empty() && rows == sandbox.sorted_rows(&format!("{PLAIN} {plain}")),
        "{query}"
    );
}

#[test]
fn conditions_in_stages_keep_the_rows_that_one_filter_keeps() {
    let (sandbox, mut rng) = (events(), fastrand::Rng::with_seed(1));
    let terms = [
        "a < 30",
        "a = 7",
        "b IS NULL",
        "b <> 3",
        "tag LIKE '%1%'",
        "tag IS NULL OR tag > 'tag 4'",
        "coalesce(tag, 'x') <> 'tag 2'",
        "url LIKE '%7'",
        "a > b",
        "id % 500 < 9",
        "length(tag) + b > 7",
        "price > -850",
    ];
    let query = |number: usize| {
        let condition = rng
            .choose_multiple(terms, 1 + number % 4)
            .iter()
            .map(|term| format!("({term})"))
            .join(" AND ");
        format!(
            "SELECT {number}, tag, count(*), sum(id), max(url), sum(price), max(input__row__number) FROM t WHERE {condition} GROUP BY tag"
        )
    };
    let all = (0..24).map(query).join(" UNION ALL ");
    assert_same(&sandbox, &all, &all);
}

#[test]
fn each_rewrite_is_planned_and_gives_the_plain_rows() {
    let sandbox = events();
    let totals = "WITH x AS (SELECT a, b, sum(price) AS total FROM t GROUP BY a, b)";
    let latest = |function| {
        format!(
            "SELECT id FROM (SELECT id, {function}() OVER (PARTITION BY a, tag ORDER BY b DESC, id % 3) AS n FROM t) r WHERE n <= 2"
        )
    };
    for (query, words) in [
        (format!("{totals} SELECT p.a, p.total - q.total FROM x p JOIN x q ON p.a = q.a WHERE p.b = 1 AND q.b = 2 AND q.total > 0"), &["computed once", "b = 1 OR b = 2"][..]),
        (format!("{totals} SELECT a, b FROM x WHERE total > (SELECT avg(total) FROM x)"), &["computed once"]),
        ("SELECT * FROM t ORDER BY price DESC, id LIMIT 9".to_owned(), &["dynamic filter on price"]),
        ("SELECT * FROM t WHERE b > 2 ORDER BY tag, id LIMIT 900".to_owned(), &["dynamic filter on tag"]),
        ("SELECT tag, b, count(*), avg(price), max(url), grouping__id FROM t GROUP BY tag, b WITH CUBE".to_owned(), &["Repeat for 4"]),
        ("SELECT u.tag, count(*) FROM t JOIN t u ON t.id = u.id WHERE t.a IN (SELECT b FROM t WHERE id < 3) GROUP BY u.tag".to_owned(), &["left-semi"]),
        (latest("rank"), &["cannot rank 2 or better"]),
        (latest("dense_rank"), &["cannot rank 2 or better"]),
    ] {
        assert_plan(&sandbox, &format!("EXPLAIN {query}"), words);
        assert_same(&sandbox, &query, &query);
    }
    // Sharing would give up both filters.
    assert!(!sandbox.sql(&format!("EXPLAIN {totals} SELECT * FROM x p JOIN x q ON p.total = q.total WHERE p.a = 1 AND q.b = 2")).contains("Shared"));
}

#[test]
fn faster_forms_equal_their_longhand() {
    let sandbox = events();
    let unmatched = "SELECT t.id, u.tag FROM t LEFT JOIN (SELECT b, tag FROM t WHERE id < 9) u ON t.a = u.b WHERE u.b IS NULL AND (t.id < 99 OR u.tag = 'x')";
    assert_plan(&sandbox, &format!("EXPLAIN {unmatched}"), &["left-anti"]);
    let pairs = (0..30).map(|a| (a, format!("'tag {}'", a % 7))).collect_vec();
    for (query, longhand) in [
        (unmatched.to_owned(), unmatched.replace("u.b IS NULL", "coalesce(u.b, -1) = -1")),
        (
            format!("SELECT id, (a, tag) IN ({}) FROM t WHERE id < 3000", pairs.iter().map(|(a, tag)| format!("({a}, {tag})")).join(", ")),
            format!("SELECT id, {} FROM t WHERE id < 3000", pairs.iter().map(|(a, tag)| format!("(a = {a} AND tag = {tag})")).join(" OR ")),
        ),
        (
            "SELECT id, sum(price) OVER (PARTITION BY b), count(tag) OVER (PARTITION BY b) FROM t".to_owned(),
            "SELECT id, total, tags FROM t JOIN (SELECT b, sum(price) total, count(tag) tags FROM t GROUP BY b) s ON t.b <=> s.b".to_owned(),
        ),
        (
            "SELECT id, CAST((price * price - price + 0.5) * 10000 AS BIGINT) FROM t".to_owned(),
            "SELECT id, c * c - 100 * c + 5000 FROM (SELECT id, CAST(CAST(price AS DOUBLE) * 100 AS BIGINT) AS c FROM t) cents".to_owned(),
        ),
    ] {
        assert_same(&sandbox, &query, &longhand);
    }
}

#[test]
fn what_must_be_in_memory_at_once_is_refused_past_it_and_a_ranking_is_not() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t STORED AS PARQUET AS SELECT pos AS id, repeat('x', 20000) AS doc FROM (SELECT posexplode(split(space(1999), ' ')) AS (pos, x)) z",
    );
    let run = |query| sandbox.run(&["sql", "--memory", "16M", "--format", "csv", "-e", query]);
    run("SELECT size(collect_list(doc)) FROM t")
        .exits(2)
        .says("one group of collect_list")
        .says("raise --memory");
    run("SELECT max(length(d)) FROM (SELECT lag(doc) OVER (ORDER BY id) AS d FROM t) x")
        .exits(2)
        .says("one partition of a window");
    let ranked = run(
        "SELECT max(n + length(doc)) FROM (SELECT doc, row_number() OVER (ORDER BY id) AS n FROM t) x",
    );
    assert_eq!(ranked.exits(0).stdout.lines().last(), Some("22000"));
}

#[test]
fn an_assertion_in_a_branch_is_made_only_for_the_rows_that_take_it() {
    let (sandbox, from) = (Sandbox::new(), "FROM (VALUES (0), (1), (NULL)) v(a)");
    let guarded = "CASE WHEN a = 0 THEN FALSE WHEN a > 0 THEN assert_true(a = 1) IS NULL END";
    assert_eq!(
        sandbox.sorted_rows(&format!("SELECT a, {guarded} {from}")),
        [",", "0,false", "1,true"]
    );
    assert_eq!(sandbox.rows(&format!("SELECT a {from} WHERE {guarded}")), ["1"]);
    sandbox
        .try_sql(&format!("SELECT if(a = 1, TRUE, assert_true(a = 1) IS NULL) {from}"))
        .exits(2)
        .says("assert_true");
}

#[test]
fn a_call_that_can_fail_meets_only_the_rows_that_reach_it() {
    let (sandbox, from) = (Sandbox::new(), "FROM (VALUES (0), (1), (2)) v(a)");
    for condition in [
        "if(a = 0, FALSE, split_part('x,y', ',', a) = 'y')",
        "if(a > 0, element_at(array(5, 6), a) = 6, FALSE)",
        "CASE WHEN a = 0 THEN 'none' WHEN element_at(array(5, 6), a) = 6 THEN 'six' END = 'six'",
    ] {
        assert_eq!(sandbox.rows(&format!("SELECT a {from} WHERE {condition}")), ["2"]);
    }
}

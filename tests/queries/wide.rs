//! Queries whose columns go into bundles, against the same queries of a few columns at a time or with no bundles.

use itertools::Itertools;

use crate::support::Sandbox;

const WIDTH: usize = 210;

/// Every value is different, so that a column or a row out of place shows.
fn wide_table() -> Sandbox {
    let sandbox = Sandbox::new();
    let row = |id: usize| {
        let cells = (0..WIDTH).map(|column| match column % 3 {
            _ if (id + column).is_multiple_of(11) => String::new(),
            0 => format!("{}", id * 1000 + column),
            1 => format!("t{id}_{column}"),
            _ => format!("2024-01-{:02} 00:{:02}:{:02}", id + 1, column / 60, column % 60),
        });
        format!("{id},{},{}\n", id % 3, cells.format(","))
    };
    let header = (0..WIDTH).map(|column| format!("c{column}")).join(",");
    sandbox.write("in.csv", format!("id,p,{header}\n{}", (0..20).map(row).join("")));
    sandbox
        .line("load t in.csv --partition-by p --bucket-by id --buckets 2 --primary-key id")
        .exits(0);
    sandbox
}

#[test]
fn columns_that_are_only_passed_on_stay_with_their_rows() {
    let sandbox = wide_table();
    sandbox.sql("ANALYZE TABLE t COMPUTE STATISTICS FOR COLUMNS");
    let queries = [
        "SELECT @ FROM t ORDER BY id",
        "SELECT @ FROM t x WHERE c3 > 4000 AND p <> 1 ORDER BY c4 DESC, id LIMIT 5 OFFSET 2",
        "SELECT @ FROM t WHERE id = 7",
        "SELECT @ FROM t WHERE id IS NULL",
        "SELECT @ FROM t LIMIT 0",
        "SELECT @ FROM (SELECT *, id * 2 AS twice FROM t ORDER BY id LIMIT 9) x WHERE twice > 6 ORDER BY -twice",
        "SELECT @ FROM t QUALIFY row_number() OVER (PARTITION BY p ORDER BY c0 DESC) = 1 ORDER BY p",
        "SELECT @ FROM t WHERE id = (SELECT max(id) FROM t)",
        "SET hive.optimize.ppd=false; SELECT @ FROM t WHERE c6 < 9000 ORDER BY id",
    ];
    // Out of order, one twice, and one under the name of another that is computed.
    let mut items = (0..WIDTH).rev().map(|column| format!("c{column}")).collect_vec();
    items.extend(["c20 AS again", "id + 1 AS c21", "p"].map(str::to_owned));
    for query in queries {
        let select = |items: &[String]| sandbox.sql(&query.replace('@', &items.join(", ")));
        let parts = items.chunks(60).map(select).collect_vec();
        let line = |number| parts.iter().map(|part| part.lines().nth(number).unwrap()).join(",");
        let expected = (0..parts[0].lines().count()).map(line).collect_vec();
        assert_eq!(select(&items).lines().collect_vec(), expected, "{query}");
    }
    let plan = sandbox.sql("EXPLAIN EXTENDED SELECT * FROM t WHERE id = 7");
    assert!(plan.contains("c209 #") && plan.contains("buckets=1/2"), "{plan}");
}

#[test]
fn columns_that_are_passed_on_through_joins_stay_with_their_rows() {
    let sandbox = wide_table();
    sandbox.sql("CREATE TABLE u (n BIGINT); INSERT INTO u VALUES (3), (3), (8), (50), (NULL)");
    let sources = [
        "t a JOIN t b ON a.id = b.id + 1",
        "t a JOIN t b ON a.id = b.id",
        "t a LEFT JOIN (SELECT * FROM t WHERE c3 > 9000) b ON a.id = b.id",
        "t a FULL JOIN t b ON a.id = b.id * 2 AND a.c6 < 15000",
        "u JOIN t a ON n = a.id RIGHT JOIN t b ON a.p = b.p",
        "t a, u, t b WHERE a.id = n AND b.id > n",
        "t a LEFT SEMI JOIN u ON a.id = n JOIN t b ON a.c0 < b.c0",
        "t a LEFT JOIN t b ON a.id = b.id + 15 WHERE b.id IS NULL",
        "t a LEFT JOIN t b ON FALSE",
        "t a JOIN (SELECT * FROM t UNION ALL SELECT * FROM t) b ON a.id = b.id",
        "t a JOIN t b ON a.p = b.p WHERE a.id IN (SELECT n FROM u)",
    ];
    let items =
        (0..WIDTH).map(|column| format!("b.c{column}, a.c{}", WIDTH - 1 - column)).collect_vec();
    for source in sources {
        let query = |items: &[String]| {
            format!("SELECT {} FROM {source} ORDER BY a.id, b.id", items.join(", "))
        };
        let parts = items.chunks(40).map(|items| sandbox.rows(&query(items))).collect_vec();
        let expected = (0..parts[0].len()).map(|row| parts.iter().map(|part| &part[row]).join(","));
        assert!(!parts[0].is_empty(), "{source}");
        assert_eq!(sandbox.rows(&query(&items)), expected.collect_vec(), "{source}");
    }
    let plan = sandbox.sql("EXPLAIN EXTENDED SELECT * FROM t a JOIN t b ON a.id = b.id + 1");
    assert!(plan.contains("a.c209 AS") && plan.contains("b.c209 AS"), "{plan}");
}

#[test]
fn bundles_change_no_rows() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (id INT, a INT, s STRING, f DOUBLE, d DECIMAL(6, 2), l ARRAY<INT>) PARTITIONED BY (p INT);
         INSERT INTO t VALUES (1, 10, 'x', -0.0, 1.5, array(1, 2), 1), (2, NULL, 'y', 0.0, NULL, NULL, 1),
             (3, 0, NULL, 2.5, 7.25, array(3), 2), (3, 0, NULL, 2.5, 7.25, array(3), 2), (5, 10, 'x', NULL, 1.5, array(4), 2)",
    );
    let queries = [
        "SELECT id, a + 1, upper(s), upper(s) || 'z', coalesce(a, id), d * d, f = 0, a IN (id, 10), 7, NULL FROM t",
        "SELECT id, if(a = 0, 1, CAST(assert_true(a > 0) IS NULL AS INT)), if(a = 0, 2, CAST(assert_true(a > 0) IS NULL AS INT)) FROM t WHERE a >= 0",
        "SELECT r = r, r - r, id + 1, a + 1 FROM (SELECT *, rand() r FROM t) x",
        "SELECT s, f, a, count(*), sum(id), avg(id), sum(d), min(f), count(DISTINCT p), max(a) FILTER (WHERE id > 1) FROM t GROUP BY s, f, a",
        "SELECT s, sum(a), max(d), min(id) FROM t GROUP BY s, p HAVING sum(a) > 1 AND max(d) > 1 AND min(id) < 5 AND p = 1",
        "SELECT s, p, grouping(s), GROUPING__ID, sum(a), max(id), count(f) FROM t GROUP BY s, p WITH ROLLUP",
        "SELECT count(*), count(a), sum(a), max(s) FROM t WHERE id > 9",
        "SELECT count(*) FROM (SELECT sum(a), max(s), min(f) FROM t) x",
        "SELECT count(*) FROM (SELECT DISTINCT a, s, d FROM t) x",
        "SELECT * FROM (SELECT p, sum(a) OVER w, lag(s) OVER w, rank() OVER w, max(d) OVER () FROM t WINDOW w AS (PARTITION BY p ORDER BY id, a)) x WHERE p = 1",
        "SELECT id, a, s FROM t UNION ALL SELECT a, d, NULL FROM t UNION SELECT 1, 2, 'z'",
        "SELECT * FROM (SELECT id, a, s FROM t UNION ALL SELECT a, id, s FROM t WHERE FALSE) x WHERE id > 1",
        "SELECT id, a, s, f FROM t EXCEPT ALL SELECT id, a, s, f FROM t WHERE id = 5",
        "SELECT a, s, d FROM t INTERSECT SELECT a, s, d FROM t WHERE p = 2",
        "SELECT * FROM (SELECT id, a, s, d FROM t) x NATURAL FULL JOIN (SELECT id, a, s, f FROM t) y",
        "SELECT * FROM t x LEFT JOIN t y ON x.id = y.id AND x.a = y.a AND x.s <=> y.s AND y.d > 2 AND x.f >= 0",
        "SELECT * FROM t x LEFT JOIN (SELECT id, a + 1, s || 'z', 1 FROM t WHERE FALSE) y ON x.id = y.id",
        "SELECT * FROM t WHERE id > 0 AND a >= 0 AND (s = 'x' OR f > 1) AND d < 7 AND p > 0",
        "SELECT * FROM t LATERAL VIEW OUTER explode(l) v AS e",
        "SELECT * FROM t ORDER BY a DESC, s, f, d NULLS LAST, id LIMIT 3",
        "SELECT *, (SELECT count(a) + count(s) + count(f) FROM t y WHERE y.id = x.id + 1) FROM t x",
        "SELECT id, (SELECT max(hash(a, s, f, d)) FROM t y WHERE y.p = x.p AND y.a >= 0 AND y.d > 1 AND y.s = x.s) FROM t x",
        "SELECT id, (SELECT count(*) + sum(a) FROM (SELECT DISTINCT * FROM t) y WHERE y.id = x.id + 1 AND y.f >= 0) FROM t x",
        "SELECT id, (SELECT count(*) FROM t y WHERE y.id = x.id + 2 HAVING count(*) < 2 AND count(*) <> 7 AND count(*) <> 8 AND count(*) <> 1) FROM t x",
        "SELECT id, (SELECT count(z.d) FROM t y JOIN t z ON y.a = z.a AND y.s = z.s AND z.f >= 0 WHERE y.id = x.id) FROM t x",
        "SELECT * FROM t x WHERE EXISTS (SELECT a FROM t y WHERE y.p = x.p AND y.id > 1 AND y.f >= 0 GROUP BY a, s HAVING max(d) > 2)",
        "SELECT id, (SELECT count(*) FROM t y WHERE y.p = x.p AND x.f = y.f AND y.id > 0) FROM t x",
        "SELECT *, (SELECT sum(id) FROM t y WHERE y.l = x.l AND y.p = x.p AND y.d = x.d AND y.a = x.a + 0 AND y.s = x.s) FROM t x",
        "SELECT id FROM t x WHERE 1 < (SELECT count(*) FROM t y WHERE y.id = x.id AND y.a = x.a AND y.d = x.d AND y.l = x.l AND y.p = x.p)",
        "SELECT id, (SELECT count(*) FROM t y WHERE y.id = x.id AND y.a = x.a AND y.d = x.d AND y.s = x.s HAVING count(*) < 2) FROM t x",
        "SELECT * FROM t x WHERE NOT EXISTS (SELECT * FROM t y WHERE y.a = x.a AND y.s = x.s AND y.id > x.id)",
        "SELECT * FROM t WHERE a NOT IN (SELECT a FROM (SELECT DISTINCT a, s, d, f FROM t WHERE p = 2) y WHERE f > 0)",
        "SELECT * FROM t x WHERE EXISTS (SELECT 1 FROM t y WHERE y.p = x.p AND (y.a <> x.a OR y.s <> x.s OR y.d > x.d) AND x.f >= 0)",
        "SELECT * FROM t x WHERE a IN (SELECT a FROM t y WHERE y.s = x.s AND y.d = x.d AND y.p <> x.p AND y.id + x.id > 2)",
        "SELECT id FROM t WHERE id <> 7 AND id <> 8 AND id <> 9 AND id <> 2 AND id < 5 AND p > 0",
        "SELECT id, (SELECT count(*) FROM (SELECT DISTINCT a, s, d FROM t) y) FROM t",
        "WITH w AS (SELECT p, sum(a) a, max(s) s, min(d) d FROM t GROUP BY p) SELECT x.*, y.s FROM w x JOIN w y ON x.a >= y.a",
        "SELECT * FROM (VALUES (1, 'a', 1 + 1, coalesce(NULL, 2.5)), (2, NULL, 4, 1)) v WHERE col1 > 0 ORDER BY col3 LIMIT 1",
    ];
    for query in queries {
        let rows =
            |many| sandbox.sorted_rows(&format!("SET skep.optimize.wide.columns={many}; {query}"));
        let plain = rows(1000);
        assert!(!plain.is_empty(), "{query}");
        assert_eq!([rows(1), rows(3)], [plain.clone(), plain], "{query}");
    }
}

#[test]
fn bundles_cost_no_shortcut() {
    let sandbox = wide_table();
    sandbox.sql("ANALYZE TABLE t COMPUTE STATISTICS FOR COLUMNS");
    let each = |text: &str| (0..WIDTH).map(|at| text.replace('@', &at.to_string())).join(", ");
    let tests = each("c@ IS NOT NULL").replace(',', " AND");
    for (query, shortcut) in [
        (format!("SELECT {} FROM t", each("count(c@)")), "Answer from statistics"),
        (format!("SELECT id, {} FROM t GROUP BY id", each("max(c@)")), "grouping=in-unit"),
        (format!("SELECT {} FROM t", each("md5(c1) || '@'")), "AS shared #"),
        (
            format!("SELECT id FROM t WHERE {} AND p = 1", each("id <> @").replace(',', " AND")),
            "partitions=1/3",
        ),
        (format!("SELECT * FROM t WHERE {tests} AND p = 1"), "partitions=1/3"),
        ("SELECT * FROM t a, t b WHERE a.id = b.id".to_owned(), "strategy=bucket-map"),
        (
            "WITH w AS (SELECT DISTINCT * FROM t) SELECT a.*, b.c0 FROM w a, w b".to_owned(),
            "computed once",
        ),
    ] {
        let plan = sandbox.sql(&format!("EXPLAIN EXTENDED {query}"));
        assert!(plan.contains(shortcut), "{shortcut}: {plan}");
    }
}

#[test]
fn an_update_of_a_wide_table_changes_only_its_column() {
    let sandbox = wide_table();
    let before = sandbox.rows("SELECT * FROM t ORDER BY id");
    sandbox.sql("UPDATE t SET c1 = 'new' WHERE id = 4");
    let expected = before.iter().map(|row| row.replace(",t4_1,", ",new,")).collect_vec();
    assert_ne!(expected, before);
    assert_eq!(sandbox.rows("SELECT * FROM t ORDER BY id"), expected);
}

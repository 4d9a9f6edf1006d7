//! Queries that pass hundreds of columns on, against the same queries of a few columns at a time.

use itertools::Itertools;

use crate::support::Sandbox;

const WIDTH: usize = 150;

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
    assert!(plan.contains("# 149") && plan.contains("buckets=1/2"), "{plan}");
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
    assert!(plan.contains("# 149.0") && plan.contains("# 149.1"), "{plan}");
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

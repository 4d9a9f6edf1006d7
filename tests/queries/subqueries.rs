//! Subqueries that stand for one value, where no row or no group matches.

use crate::support::Sandbox;

/// Of the rows whose `id` is two more, `id` 1 has two with no `a`, 2 has none, 3 has one, and 5 has none.
const MATCHING: &str = "FROM t y WHERE y.id = x.id + 2";

fn table() -> Sandbox {
    Sandbox::with(
        "CREATE TABLE t (id INT, a INT); INSERT INTO t VALUES (1, 1), (2, 2), (3, NULL), (3, NULL), (5, 10)",
    )
}

#[test]
fn what_lies_above_a_correlated_total_is_worked_out_for_every_outer_row() {
    let sandbox = table();
    // For the ids 1, 2, 3 and 5.
    for (query, values) in [
        ("SELECT count(*) @", ["2", "0", "1", "0"]),
        ("SELECT count(*) @ HAVING count(*) < 2", ["", "0", "1", "0"]),
        ("SELECT count(*) @ HAVING count(*) > 0", ["2", "", "1", ""]),
        ("SELECT count(*) @ HAVING count(*) < 1 + rand() / 2 + 0.25", ["", "0", "1", "0"]),
        ("SELECT count(*) @ HAVING count(*) = 0 OR max(a) > 1", ["", "0", "1", "0"]),
        ("SELECT count(*) @ HAVING count(*) + 2 < x.id", ["", "", "", "0"]),
        ("SELECT coalesce(max(a), -1) @ HAVING x.id > 2", ["", "", "10", "-1"]),
        ("SELECT 7 @ HAVING max(a) IS NULL", ["7", "7", "", "7"]),
        ("SELECT count(*) IS NULL @", ["false"; 4]),
        ("SELECT count(*) + x.id @", ["3", "2", "4", "5"]),
        ("SELECT DISTINCT count(*) @", ["2", "0", "1", "0"]),
        ("SELECT count(*) @ LIMIT 0", [""; 4]),
        ("SELECT c + 1 FROM (SELECT count(*) c @) z WHERE c <> 1 LIMIT 1", ["3", "1", "", "1"]),
        ("SELECT count(*) @ GROUP BY id", ["2", "", "1", ""]),
    ] {
        let value = format!("({})", query.replace('@', MATCHING));
        let rows = sandbox.sorted_rows(&format!("SELECT DISTINCT id, {value} FROM t x"));
        let expected = [1, 2, 3, 5].into_iter().zip(values);
        let with_values: Vec<_> = expected.clone().map(|(id, it)| format!("{id},{it}")).collect();
        assert_eq!(rows, with_values, "{query}");
        let rows =
            sandbox.sorted_rows(&format!("SELECT DISTINCT id FROM t x WHERE {value} IS NULL"));
        let without = expected.filter(|(_, it)| it.is_empty()).map(|(id, _)| id.to_string());
        assert_eq!(rows, without.collect::<Vec<_>>(), "{query}");
    }
    sandbox
        .try_sql(&format!("SELECT (SELECT max(c) FROM (SELECT count(*) c {MATCHING}) z) FROM t x"))
        .exits(2)
        .says("write it as a join");
}

#[test]
fn a_subquery_with_no_row_is_null_though_its_column_never_is() {
    let sandbox = table();
    for none in ["SELECT count(*) FROM t HAVING count(*) > 9", "SELECT 1 FROM t WHERE id = 9"] {
        let query = format!("SELECT c IS NULL FROM (SELECT ({none}) c UNION ALL SELECT 2) z");
        assert_eq!(sandbox.sorted_rows(&query), ["false", "true"], "{none}");
    }
}

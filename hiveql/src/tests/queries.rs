use crate::{Hint, parse_query};

fn tree(text: &str) -> String {
    parse_query(text).unwrap_or_else(|error| panic!("{error}")).ast.to_string().replace('`', "")
}

#[test]
fn hives_own_clauses_become_forms_that_sqlparser_has() {
    for (hive, expected) in [
        ("SELECT CAST(a AS Array<INT>), \"x\\ty\" 'z'", "SELECT CAST(a, 'array<int>'), 'x\tyz'"),
        (
            "select A from T lateral view outer explode(b) V as c, d where !e",
            "SELECT a FROM t OUTER APPLY explode(b) v (c, d) WHERE NOT e",
        ),
        (
            "SELECT a FROM t DISTRIBUTE BY a, b SORT BY c DESC",
            "SELECT a FROM t ORDER BY DISTRIBUTE(a, b), c DESC",
        ),
        (
            "SELECT * FROM t TABLESAMPLE (BUCKET 1 OUT OF 4 ON k) s",
            "SELECT * FROM t(TABLESAMPLE(1, 4, k)) s",
        ),
        ("SELECT date, t.end, 1l FROM 2024_t t", "SELECT date, t.end, 1L FROM 2024_t t"),
    ] {
        assert_eq!(tree(hive), expected);
    }
}

#[test]
fn hints_are_kept() {
    let hints = parse_query("SELECT /*+ MAPJOIN(A, b) */ 1").unwrap().hints;
    assert_eq!(hints, [Hint { name: "mapjoin".into(), arguments: vec!["a".into(), "b".into()] }]);
}

#[test]
fn a_views_text_names_the_database_of_every_table() {
    let query = parse_query(
        "WITH t AS (SELECT * FROM t) SELECT * FROM t, o.u WHERE a IN (SELECT a FROM v)",
    );
    assert_eq!(
        query.unwrap().qualified_text("d"),
        "WITH t AS (SELECT * FROM `d`.t) SELECT * FROM t, o.u WHERE a IN (SELECT a FROM `d`.v)"
    );
}

#[test]
fn thousands_of_conditions_make_a_shallow_tree() {
    let conditions = vec!["a = 1"; 3000].join(" OR ");
    assert_eq!(tree(&format!("SELECT 1 WHERE {conditions}")).matches(" OR ").count(), 2999);
}

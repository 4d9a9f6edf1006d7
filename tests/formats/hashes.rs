//! Which tables' buckets pair, across hashes, key types and formats.

use itertools::Itertools;

use super::pairs_buckets;
use crate::support::Sandbox;

const ROWS: usize = 30;

/// A table of the columns `a` and `b`, in 4 buckets, with `ROWS` distinct rows.
fn table(name: &str, kind: &str, key: &str, storage: &str) -> String {
    let layout = format!("CLUSTERED BY ({key}) SORTED BY ({key}) INTO 4 BUCKETS");
    let clauses = match storage.starts_with("USING") {
        true => format!("{storage} {layout}"),
        false => format!("{layout} {storage}"),
    };
    let values = (0..ROWS).map(|n| format!("({n}, {})", n * 7)).join(", ");
    format!(
        "CREATE TABLE {name} (a {kind}, b {kind}) {clauses}; INSERT INTO {name} VALUES {values};"
    )
}

#[track_caller]
fn assert_join(sandbox: &Sandbox, [left, right]: [&str; 2], on: &str, paired: bool) {
    let query = format!("SELECT count(*) FROM {left} l JOIN {right} r ON {on}");
    assert_eq!(pairs_buckets(sandbox, &query), paired, "{query}");
    assert_eq!(sandbox.rows(&query), [ROWS.to_string()], "{query}");
}

#[test]
fn only_tables_with_the_same_hash_and_key_type_pair_whatever_their_formats() {
    let version = |n| format!("TBLPROPERTIES ('bucketing_version'='{n}')");
    let tables = [
        table("one", "INT", "a", &version(1)),
        table("two", "INT", "a", &version(2)),
        table("two_orc", "INT", "a", &format!("STORED AS ORC {}", version(2))),
        table("two_text", "INT", "a", &format!("STORED AS TEXTFILE {}", version(2))),
        table("two_wide", "BIGINT", "a", &version(2)),
        table("spark", "INT", "a", "USING PARQUET"),
        table("spark_orc", "INT", "a", "USING ORC"),
    ];
    let sandbox = Sandbox::with(&tables.concat());
    for pair in [["one", "two"], ["one", "spark"], ["two", "spark"], ["two", "two_wide"]] {
        assert_join(&sandbox, pair, "l.a = r.a", false);
    }
    for pair in [["two", "two_orc"], ["two_orc", "two_text"], ["spark", "spark_orc"]] {
        assert_join(&sandbox, pair, "l.a = r.a", true);
    }
    sandbox.check(&["--full"]).exits(0);
    for (bucket, name) in sandbox.files("warehouse/spark").iter().enumerate() {
        assert!(name.starts_with("part-") && name.contains(&format!("_0000{bucket}.")), "{name}");
    }
}

#[test]
fn the_order_of_key_columns_matters_and_that_of_join_terms_does_not() {
    let tables = [("ab", "a, b"), ("ab_too", "a, b"), ("ba", "b, a")];
    let sandbox = Sandbox::with(&tables.map(|(name, key)| table(name, "INT", key, "")).concat());
    for on in ["l.a = r.a AND l.b = r.b", "r.b = l.b AND l.a = r.a"] {
        assert_join(&sandbox, ["ab", "ba"], on, false);
        assert_join(&sandbox, ["ab", "ab_too"], on, true);
    }
}

#[test]
fn keys_that_other_engines_refuse_work_with_a_warning() {
    for (kind, value) in [
        ("TIMESTAMP", "CAST(concat('2024-01-01 00:00:00.', b, '1') AS TIMESTAMP)"),
        ("BINARY", "CAST(CAST(a AS STRING) AS BINARY)"),
        ("DECIMAL(9,2)", "CAST(a / 4 AS DECIMAL(9,2))"),
        ("CHAR(5)", "CAST(a AS STRING)"),
    ] {
        let keyed = |format| {
            format!(
                "CREATE TABLE t_{format} (k {kind}) CLUSTERED BY (k) SORTED BY (k) INTO 4 BUCKETS
                 STORED AS {format}; INSERT INTO t_{format} SELECT {value} FROM numbers;"
            )
        };
        let sandbox =
            Sandbox::with(&(table("numbers", "INT", "a", "") + &keyed("orc") + &keyed("parquet")));
        let check = sandbox.check(&["t_orc", "t_parquet", "--full"]).exits(0);
        assert_eq!(check.findings("unportable-key").len(), 2, "{kind}");
        assert_join(&sandbox, ["t_orc", "t_parquet"], "l.k = r.k", true);
    }
}

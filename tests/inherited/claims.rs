//! A clean check has read every row, and a footer is only a claim.

use super::{declare, integers, parquet, set};
use crate::support::Sandbox;

#[test]
fn a_false_maximum_loses_no_row_and_is_found_and_repaired() {
    let sandbox = Sandbox::new();
    let mut file = parquet(&[("a", integers(&[1000, 5000, 777_777]))], &[]);
    // The value itself comes first, and then the page index and the footer repeat it.
    let places: Vec<_> =
        (0..file.len()).filter(|&at| file[at..].starts_with(&777_777i64.to_le_bytes())).collect();
    places[1..].iter().for_each(|&at| file[at + 2] = 0);
    sandbox.write("x/f", file);
    declare(&sandbox, "(a BIGINT) STORED AS PARQUET");
    let query = "SELECT a FROM t WHERE a = 777777";
    assert_eq!(sandbox.rows(query), ["777777"]);
    assert!(sandbox.sql(&format!("EXPLAIN {query}")).contains("not skipped by statistics"));
    assert_eq!(sandbox.rows(&format!("SET skep.trust.statistics=true; {query}")), [""; 0]);

    assert_eq!(
        sandbox.check(&[]).exits(1).prints("above the stated maximum").rules(),
        ["wrong-statistics"]
    );
    assert_eq!(sandbox.rows(query), ["777777"]);
    sandbox.run(&["repair", "t"]).exits(0).prints("wrong-statistics");
    sandbox.check(&["--full"]).exits(0);
    assert!(!sandbox.sql(&format!("EXPLAIN {query}")).contains("not skipped"));
}

#[test]
fn a_check_lets_queries_skip_by_a_true_footer() {
    let sandbox = Sandbox::new();
    sandbox.write("x/f", parquet(&[("a", integers(&[1, 2]))], &[]));
    declare(&sandbox, "(a BIGINT) STORED AS PARQUET");
    let plan = || sandbox.sql("EXPLAIN ANALYZE SELECT a FROM t WHERE a = 7");
    assert!(plan().contains("rows_read=2"));
    sandbox.check(&[]).exits(0);
    assert!(plan().contains("rows_read=0"));
}

#[test]
fn a_misspelt_key_column_proves_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("x/f", parquet(&[("a", integers(&[1, 1])), ("b", integers(&[2, 2]))], &[]));
    declare(
        &sandbox,
        "(a BIGINT, bb BIGINT, CONSTRAINT k UNIQUE (a, bb) DISABLE NOVALIDATE) STORED AS PARQUET",
    );
    for only in [&["--only", "keys"][..], &[]] {
        assert_eq!(
            sandbox
                .check(only)
                .exits(1)
                .prints("the files have `b`")
                .findings("missing-column")
                .len(),
            1
        );
    }
    assert_eq!(sandbox.rows("SELECT count(*) FROM key_constraints WHERE state = 'proven'"), ["0"]);
    declare(&sandbox, "(a BIGINT, bb BIGINT) STORED AS PARQUET");
    assert_eq!(sandbox.check(&[]).exits(0).rules(), ["missing-column"]);
}

#[test]
fn a_new_column_is_read_by_the_next_check() {
    let sandbox = Sandbox::new();
    sandbox.write("x/000000_0", "1\x01x\n");
    declare(&sandbox, "(a INT)");
    sandbox.check(&[]).exits(0);
    sandbox.sql("ALTER TABLE t ADD COLUMNS (b INT)");
    assert_eq!(sandbox.check(&[]).exits(1).rules(), ["schema-mismatch"]);
}

#[test]
fn no_key_is_proven_and_no_query_answered_while_rows_lie_unread() {
    let sandbox = Sandbox::new();
    sandbox.write("x/000000_0", "1\n");
    declare(&sandbox, "(a INT, PRIMARY KEY (a) DISABLE NOVALIDATE RELY)");
    sandbox.check(&[]).exits(0);
    sandbox.write("x/more/000000_0", "1\n");
    assert_eq!(sandbox.check(&["--only", "keys"]).exits(1).rules(), ["stray-file"]);
    assert_eq!(sandbox.rows("SELECT count(*) FROM key_constraints WHERE state = 'proven'"), ["0"]);
    sandbox.try_sql("SELECT count(*) FROM t").exits(2).says("more is not read");
    assert_eq!(sandbox.rows("SET skep.read.partial=true; SELECT count(*) FROM t"), ["1"]);
    set(&sandbox, "mapred.input.dir.recursive", "true");
    assert_eq!(sandbox.check(&[]).exits(1).rules(), ["duplicate-key"]);
}

#[test]
fn nulls_may_be_declared_last() {
    let sandbox = Sandbox::new();
    sandbox.write("x/000000_0", "1\n3\n\\N\n");
    declare(&sandbox, "(a INT) CLUSTERED BY (a) SORTED BY (a NULLS LAST) INTO 1 BUCKETS");
    sandbox.check(&[]).exits(0);
    sandbox.sql("INSERT INTO t VALUES (NULL), (2)");
    assert_eq!(std::fs::read_to_string(sandbox.path("x/000000_0")).unwrap(), "1\n2\n3\n\\N\n\\N\n");
    assert_eq!(sandbox.rows("SELECT a FROM t ORDER BY a"), ["", "", "1", "2", "3"]);
    assert_eq!(sandbox.rows("SELECT count(*) FROM t a JOIN t b ON a.a = b.a"), ["3"]);
    assert!(
        !sandbox.run(&["export", "t", "--for", "hive"]).exits(0).stdout.contains("BUCKETS\nSORTED")
    );
}

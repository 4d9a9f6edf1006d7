use super::{INDEXES, orders_with};
use crate::support::Sandbox;

#[test]
fn an_index_is_a_table_that_answers_plain_sql() {
    let sandbox = orders_with(INDEXES);
    assert!(sandbox.rows("SHOW TABLES").contains(&"default__orders_by_shop__".to_owned()));
    assert_eq!(sandbox.rows("SHOW PARTITIONS default__orders_by_shop__"), ["dt=d1", "dt=d2"]);
    let totals = "SELECT sum(size(`_offsets`)), sum(`_count_of_all`), sum(`_sum_of_amount`),
        max(`_max_of_amount`) FROM default__orders_by_shop__ WHERE shop = 3 AND dt = 'd1'";
    assert_eq!(sandbox.rows(totals), ["50,50,12425.00,493.50"]);
    assert!(sandbox.sql("DESCRIBE default__orders_by_shop__").contains("decimal(20,2)"));
    let files =
        sandbox.sorted_rows("SELECT DISTINCT `_bucketname` FROM default__orders_by_status__");
    assert_eq!(files, sandbox.files("warehouse/orders"));
}

#[test]
fn a_deferred_index_waits_for_its_rebuild() {
    let sandbox = orders_with(
        "CREATE INDEX by_code ON TABLE orders (code)
         AS 'org.apache.hadoop.hive.ql.index.compact.CompactIndexHandler' WITH DEFERRED REBUILD",
    );
    let lookup = "EXPLAIN SELECT id FROM orders WHERE code = 'c7'";
    assert_eq!(sandbox.index_states("orders"), ["not built"]);
    assert!(sandbox.sql(lookup).contains("it is not built"));
    assert_eq!(sandbox.check(&[]).exits(0).rules(), ["stale-index"]);

    sandbox.sql("ALTER INDEX by_code ON orders PARTITION (dt='d1') REBUILD");
    assert_eq!(sandbox.index_states("orders"), ["stale: covers 2 of 4 files"]);
    assert_eq!(
        sandbox.indexed_rows("SELECT id FROM orders WHERE code IN ('c7', 'c700')"),
        ["7", "700"]
    );
    sandbox.sql("ALTER INDEX by_code ON orders REBUILD");
    assert_eq!(sandbox.index_states("orders"), ["current"]);
    assert!(sandbox.sql(lookup).contains("index=by_code"));
}

#[test]
fn entries_can_lie_in_a_named_table_of_any_format() {
    for format in ["ORC", "TEXTFILE"] {
        let sandbox = orders_with(&format!(
            "CREATE INDEX a ON TABLE orders (code, status) AS 'COMPACT' IN TABLE codes STORED AS {format} COMMENT 'mine';
             CREATE INDEX b ON TABLE orders (status) AS 'BITMAP' STORED AS {format};
             INSERT INTO orders PARTITION (dt='d1') VALUES (2000, 'a\\001b\\nc', 1, 1, '', 'app')"
        ));
        assert!(
            sandbox
                .sql("SHOW FORMATTED INDEX ON orders")
                .contains("a,orders,\"code, status\",codes,compact,mine,")
        );
        let odd = "SELECT id FROM orders WHERE code = 'a\\001b\\nc' AND status = ''";
        assert_eq!(sandbox.indexed_rows(odd), ["2000"]);
        assert_eq!(
            sandbox.indexed_rows("SELECT count(*) FROM orders WHERE status IS NULL"),
            ["50"]
        );
        assert_eq!(sandbox.check(&["--full"]).exits(0).rules(), [""; 0]);
    }
}

#[test]
fn entries_go_with_their_index_or_their_table() {
    let sandbox = orders_with(INDEXES);
    sandbox.sql("DROP INDEX by_code ON orders; DROP INDEX IF EXISTS by_code ON orders");
    assert_eq!(sandbox.index_states("orders").len(), 3);
    assert!(!sandbox.path("warehouse/default__orders_by_code__").exists());
    sandbox.sql("ALTER TABLE orders RENAME TO sales");
    assert_eq!(sandbox.index_states("sales"), ["current"; 3]);
    assert_eq!(sandbox.indexed_rows("SELECT count(*) FROM sales WHERE shop = 1"), ["100"]);
    sandbox.sql("DROP TABLE sales");
    assert_eq!(sandbox.rows("SHOW TABLES"), [""; 0]);
    assert!(sandbox.files("warehouse").iter().all(|file| file.starts_with(".skep")));
}

#[test]
fn what_cannot_be_indexed_is_refused_with_the_reason() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (id INT, name STRING, at STRUCT<city:STRING>) PARTITIONED BY (dt STRING);
         CREATE INDEX i ON TABLE t (id) AS 'COMPACT'",
    );
    for (statement, reason) in [
        ("CREATE INDEX j ON TABLE t (nmae) AS 'COMPACT'", "did you mean `name`"),
        ("CREATE INDEX j ON TABLE t (at) AS 'BITMAP'", "nested column"),
        ("CREATE INDEX j ON TABLE t (dt) AS 'BITMAP'", "partition column"),
        (
            "CREATE INDEX j ON TABLE t (id) AS 'AGGREGATE' IDXPROPERTIES ('AGGREGATES'='sum(name)')",
            "only numbers",
        ),
        (
            "CREATE INDEX j ON TABLE t (id) AS 'AGGREGATE' IDXPROPERTIES ('AGGREGATES'='median(id)')",
            "cannot keep",
        ),
        ("CREATE INDEX i ON TABLE t (name) AS 'COMPACT'", "already has an index i"),
        ("CREATE INDEX j ON TABLE t (name) AS 'COMPACT' IN TABLE t", "already exists"),
        ("ALTER INDEX k ON t REBUILD", "has no index k"),
        ("ALTER TABLE t CHANGE id key INT", "the index i uses `id`"),
        ("INSERT INTO default__t_i__ SELECT * FROM default__t_i__", "read-only"),
        ("TRUNCATE TABLE default__t_i__", "read-only"),
        ("DROP TABLE default__t_i__", "DROP INDEX"),
    ] {
        sandbox.try_sql(statement).exits(2).says(reason);
    }
    assert_eq!(sandbox.rows("SHOW TABLES"), ["default__t_i__", "t"]);
}

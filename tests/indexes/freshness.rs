use std::fs;

use super::{INDEXES, orders_with};

const ENTRIES: &str = "warehouse/default__orders_by_shop__/dt=d1/000000_0";
const SHOP_3: &str = "SELECT count(*), sum(amount) FROM orders WHERE shop = 3";

#[test]
fn every_write_keeps_indexes_current() {
    let sandbox = orders_with(INDEXES);
    sandbox.write(
        "more.csv",
        "id,code,shop,amount,status,channel,dt\n2000,x,3,1,open,app,d3\n2001,y,3,1,,web,d1\n",
    );
    let sql = |script: &'static str| vec!["sql", "-e", script];
    for (command, count) in [
        (vec!["load", "orders", "more.csv", "--append"], 102),
        (
            sql("INSERT INTO orders PARTITION (dt='d2') VALUES (2002, 'z', 3, 1, 'open', 'app')"),
            103,
        ),
        (
            sql(
                "INSERT OVERWRITE TABLE orders PARTITION (dt='d1') VALUES (1, 'w', 3, 1, 'open', 'app')",
            ),
            53,
        ),
        (sql("ALTER TABLE orders CLUSTERED BY (id) INTO 3 BUCKETS"), 53),
        (vec!["repair", "orders"], 53),
        (sql("ALTER TABLE orders DROP PARTITION (dt='d2')"), 2),
        (sql("TRUNCATE TABLE orders"), 0),
    ] {
        sandbox.run(&command).exits(0);
        assert_eq!(sandbox.index_states("orders"), ["current"; 4], "{command:?}");
        assert!(sandbox.indexed_rows(SHOP_3)[0].starts_with(&format!("{count},")), "{command:?}");
        sandbox.check(&["--full", "--only", "indexes", "--deny", "stale-index"]).exits(0);
    }
}

#[test]
fn a_rebuild_writes_only_what_changed_outside() {
    let sandbox = orders_with(INDEXES);
    let bucket = sandbox.path("warehouse/orders/dt=d2/000000_0");
    fs::copy(&bucket, bucket.with_file_name("000000_0_copy_1")).unwrap();
    let stale = sandbox.check(&["--only", "indexes"]).exits(0).findings("stale-index");
    assert_eq!(stale.len(), 4);
    assert_eq!(stale[0]["examples"][0], "dt=d2/000000_0_copy_1 has no entries");
    assert_eq!(stale[0]["help"], "`ALTER INDEX by_code ON orders REBUILD`");
    let plan = sandbox.sql(&format!("EXPLAIN ANALYZE {SHOP_3}"));
    assert!(
        plan.contains("index=by_shop")
            && plan.contains("is stale")
            && plan.contains("files_read=1 "),
        "{plan}"
    );
    let rows = sandbox.indexed_rows(SHOP_3);

    let modified = || fs::metadata(sandbox.path(ENTRIES)).unwrap().modified().unwrap();
    let before = modified();
    sandbox.sql("ALTER INDEX by_shop ON orders REBUILD");
    assert_eq!(modified(), before);
    assert_eq!(sandbox.index_states("orders")[1], "current");
    assert_eq!(sandbox.indexed_rows(SHOP_3), rows);
    assert_eq!(sandbox.check(&["--full", "--only", "indexes"]).exits(0).rules(), ["stale-index"]);
}

#[test]
fn a_lost_or_damaged_index_costs_a_scan_and_a_notice() {
    let sandbox = orders_with(INDEXES);
    let entries = sandbox.path(ENTRIES);
    let another_days = fs::read(sandbox.path(&ENTRIES.replace("d1", "d2"))).unwrap();
    for (content, rule) in [
        (None, "stale-index"),
        (Some(b"PAR1 rubbish PAR1".to_vec()), "wrong-index"),
        (Some(Vec::new()), "wrong-index"),
        (Some(another_days), "wrong-index"),
    ] {
        content
            .map_or_else(|| fs::remove_file(&entries), |bytes| fs::write(&entries, bytes))
            .unwrap();
        sandbox.try_sql(SHOP_3).exits(0).prints("100,49850.00").says("index by_shop is damaged");
        sandbox
            .try_sql("SELECT max(id) FROM orders WHERE shop = 3")
            .exits(0)
            .prints("993")
            .says("is damaged");
        assert_eq!(sandbox.check(&[]).exits(0).rules(), ["stale-index"]);
        assert_eq!(sandbox.check(&["--full"]).rules(), [rule]);
        assert_eq!(sandbox.check(&[]).rules(), [rule]);
        sandbox.sql("ALTER INDEX by_shop ON orders REBUILD");
        assert_eq!(sandbox.check(&["--full"]).exits(0).rules(), [""; 0]);
    }
    fs::remove_dir_all(sandbox.path("warehouse/default__orders_by_shop__")).unwrap();
    sandbox.try_sql(SHOP_3).exits(0).prints("100,49850.00").says("is damaged");
    let in_its_place = sandbox.write("warehouse/default__orders_by_shop__", "");
    sandbox.try_sql(SHOP_3).exits(0).prints("100,49850.00").says("is not a directory");
    fs::remove_file(in_its_place).unwrap();
    sandbox.sql("ALTER INDEX by_shop ON orders REBUILD");
    assert_eq!(sandbox.index_states("orders"), ["current"; 4]);
}

#[test]
fn a_copied_warehouse_keeps_its_indexes() {
    let sandbox = orders_with(INDEXES);
    crate::support::copy_tree(&sandbox.path("warehouse"), &sandbox.path("copy"));
    let plan = sandbox.run(&["-w", "copy", "sql", "-e", &format!("EXPLAIN {SHOP_3}")]);
    assert!(!plan.exits(0).prints("index=by_shop").stdout.contains("stale"));
}

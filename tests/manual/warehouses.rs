//! A warehouse made by `recipe.sql` opens whole: in another place, and in every later version.

use std::fs;

use crate::support::{Sandbox, copy_tree, fixture};

const JOIN: &str = "SELECT u.name, sum(o.amount) FROM orders o JOIN crm.users u
    ON o.user_id = u.user_id GROUP BY u.name ORDER BY u.name";

fn made_now() -> Sandbox {
    Sandbox::with(&fs::read_to_string(fixture("warehouses/recipe.sql")).unwrap())
}

fn stored(format: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    copy_tree(&fixture(&format!("warehouses/format-{format}")), &sandbox.path("warehouse"));
    sandbox
}

fn assert_whole(sandbox: &Sandbox) {
    // Before any check, while the stamps of a copy are stale.
    assert_eq!(sandbox.rows(JOIN), ["Ada,5.25", "Bo,2.50"]);
    assert!(sandbox.check(&[]).exits(0).rules().is_empty());

    sandbox.try_sql(&format!("EXPLAIN {JOIN}")).prints("strategy=sort-merge-bucket");
    assert_eq!(sandbox.rows(JOIN), ["Ada,5.25", "Bo,2.50"]);
    assert_eq!(sandbox.sql("SHOW CONSTRAINTS ON orders").matches("proven").count(), 2);
    assert_eq!(sandbox.sorted_rows("SELECT * FROM paid"), ["10", "12"]);
    assert_eq!(sandbox.rows("SELECT * FROM notes"), ["kept"]);
    assert_eq!(
        sandbox.rows("SELECT placed FROM orders WHERE order_id = 12"),
        ["2024-01-02 12:00:00.5"]
    );
    let by_shop = "SELECT shop, sum(amount) FROM orders GROUP BY shop";
    assert_eq!(sandbox.sorted_rows(by_shop), ["7,3.75", "8,4.00"]);
    sandbox.try_sql(&format!("EXPLAIN {by_shop}")).prints("index=by_shop");
    sandbox.try_sql("DESCRIBE FORMATTED orders amount").exits(0).prints("1.25");
    assert!(sandbox.check(&["--full"]).exits(0).rules().is_empty());

    let insert = |id| {
        sandbox.try_sql(&format!(
            "INSERT INTO orders PARTITION (dt='2024-01-03') VALUES ({id}, 3, 8, 'paid', 1, NULL)"
        ))
    };
    insert(10).exits(1);
    insert(13).exits(0);
    assert_eq!(sandbox.sorted_rows(by_shop), ["7,3.75", "8,5.00"]);
}

#[test]
fn every_stored_format_opens_whole() {
    for format in 1..=2 {
        assert_whole(&stored(format));
    }
}

#[test]
fn a_stored_table_can_be_dropped_and_brought_back() {
    for format in 1..=2 {
        let sandbox = stored(format);
        sandbox.sql("DROP TABLE orders");
        assert_eq!(sandbox.files("warehouse/orders"), [""; 0]);
        sandbox.run(&["undo", "orders"]).exits(0);
        sandbox.sql("ANALYZE TABLE orders COMPUTE STATISTICS FOR COLUMNS");
        assert_whole(&sandbox);
    }
}

#[test]
fn stored_history_and_trash_still_undo() {
    let sandbox = stored(2);
    sandbox.run(&["undo", "drafts"]).exits(0);
    assert_eq!(sandbox.rows("SELECT * FROM drafts"), ["second"]);
    sandbox.run(&["history", "drafts"]).exits(0).prints("overwrite");
}

#[test]
fn a_moved_warehouse_needs_no_file_read_again() {
    let (old, new) = (made_now(), Sandbox::new());
    old.check(&[]).exits(0);
    fs::rename(old.path("warehouse"), new.path("warehouse")).unwrap();
    assert_eq!(new.check(&[]).exits(0).json()["summary"]["files_read"], 0);
    assert_whole(&new);
}

#[test]
fn a_copy_answers_as_before_and_leaves_its_original_alone() {
    let (original, copy) = (made_now(), Sandbox::new());
    copy_tree(&original.path("warehouse"), &copy.path("warehouse"));
    assert_whole(&copy);
    copy.sql("DROP TABLE notes");
    assert_eq!(original.rows("SELECT count(*) FROM orders"), ["3"]);
    assert_eq!(original.rows("SELECT * FROM notes"), ["kept"]);
}

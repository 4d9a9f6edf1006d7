//! A warehouse that is copied or moved checks and answers as before.

use std::fs;

use crate::support::{Sandbox, copy_tree};

const QUERIES: [&str; 4] = [
    "SELECT o.id, u.name FROM ods.orders o JOIN users u ON o.user_id = u.id ORDER BY 1",
    "SELECT DISTINCT id, name FROM users ORDER BY 1",
    "SELECT min(amount), max(amount) FROM ods.orders",
    "SELECT id FROM large WHERE amount = 30",
];

fn original() -> Sandbox {
    Sandbox::with(
        "CREATE TABLE users (id INT, name STRING, CONSTRAINT pk PRIMARY KEY (id))
           CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS;
         CREATE DATABASE ods;
         CREATE TABLE ods.orders (id INT, user_id INT, amount INT, PRIMARY KEY (id)) PARTITIONED BY (dt INT)
           CLUSTERED BY (user_id) SORTED BY (user_id) INTO 2 BUCKETS STORED AS ORC;
         INSERT INTO users VALUES (1, 'ann'), (2, 'bob');
         INSERT INTO ods.orders VALUES (1, 1, 10, 1), (2, 1, 20, 1), (3, 2, 30, 2);
         CREATE INDEX by_amount ON TABLE ods.orders (amount) AS 'COMPACT';
         CREATE VIEW large AS SELECT * FROM ods.orders WHERE amount > 10;
         ANALYZE TABLE ods.orders COMPUTE STATISTICS FOR COLUMNS",
    )
}

/// The answers, the plans and the findings.
fn behaviour(sandbox: &Sandbox) -> [String; 2] {
    let script = QUERIES.map(|query| format!("{query}; EXPLAIN {query};")).concat();
    [sandbox.sql(&script), sandbox.check(&[]).exits(0).stdout]
}

#[test]
fn a_moved_warehouse_keeps_its_proofs() {
    let (from, to) = (original(), Sandbox::new());
    let before = behaviour(&from);
    for shortcut in ["strategy=sort-merge-bucket", "rely=pk", "Answer from statistics"] {
        assert!(before[0].contains(shortcut), "{shortcut}: {}", before[0]);
    }
    fs::rename(from.path("warehouse"), to.path("warehouse")).unwrap();
    assert_eq!(behaviour(&to), before);
}

#[test]
fn a_copy_keeps_its_proofs_and_goes_its_own_way() {
    let (from, to) = (original(), Sandbox::new());
    let before = behaviour(&from);
    copy_tree(&from.path("warehouse"), &to.path("warehouse"));
    assert_eq!(behaviour(&to), before);

    to.try_sql("INSERT INTO ods.orders VALUES (1, 2, 40, 3)").exits(1);
    to.sql("INSERT INTO ods.orders VALUES (4, 2, 40, 2); DROP TABLE users");
    assert_eq!(to.sorted_rows("SELECT amount FROM large"), ["20", "30", "40"]);
    to.check(&["--full"]).exits(0);
    assert_eq!(behaviour(&from), before);
}

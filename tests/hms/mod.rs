//! `skep hms` and `skep export`.

mod engines;
mod export;
mod failures;
mod glue;

use crate::support::Sandbox;

/// `shop.orders` has the ids 1 to 12, each with `user_id = id % 4` and `amount = id * 1.5`.
fn shop() -> Sandbox {
    let days = ["'2024-01-01'", "'a/b 10:02 50%'", "NULL"];
    let order = |id: usize| format!("({id}, {}, {id} * 1.5, {})", id % 4, days[id % 3]);
    Sandbox::with(&format!(
        "CREATE DATABASE shop; USE shop;
         CREATE TABLE users (id int PRIMARY KEY, name string COMMENT 'it\\'s; theirs')
         CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS STORED AS ORC;
         INSERT INTO users VALUES (0, 'Zero'), (1, 'One'), (2, 'Two'), (3, 'Three');
         CREATE TABLE orders (id bigint, user_id int, amount decimal(10,2), FOREIGN KEY (user_id) REFERENCES users (id))
         PARTITIONED BY (dt string) CLUSTERED BY (user_id) SORTED BY (user_id) INTO 4 BUCKETS;
         INSERT INTO orders PARTITION (dt) VALUES {}",
        (1..=12).map(order).collect::<Vec<_>>().join(", ")
    ))
}

const SPENDING: &str = "SELECT u.name, count(*), sum(o.amount) FROM shop.orders o JOIN shop.users u ON o.user_id = u.id GROUP BY u.name ORDER BY u.name";
const SPENT: [&str; 4] = ["One,3,22.50", "Three,3,31.50", "Two,3,27.00", "Zero,3,36.00"];

fn export(sandbox: &Sandbox, table: &str, engine: &str) -> String {
    sandbox.run(&["export", table, "--for", engine]).exits(0).stdout
}

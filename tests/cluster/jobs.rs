//! The main job on a cluster gives what it gives on one machine.

use std::fs;
use std::net::TcpListener;

use super::nodes::{Nodes, free_port};
use crate::support::{Run, Sandbox};

const TABLES: &str = "
    CREATE TABLE orders (id BIGINT PRIMARY KEY, user_id BIGINT, amount INT) PARTITIONED BY (dt INT)
        CLUSTERED BY (user_id) SORTED BY (user_id) INTO 16 BUCKETS;
    CREATE TABLE users (user_id BIGINT, city INT)
        CLUSTERED BY (user_id) SORTED BY (user_id) INTO 8 BUCKETS";
const JOIN: &str = "SELECT u.city, count(*), sum(o.amount) FROM orders o
    JOIN users u ON o.user_id = u.user_id GROUP BY u.city ORDER BY u.city";
const ORDERS: u64 = 60_000;

fn tables() -> Sandbox {
    let sandbox = Sandbox::with(TABLES);
    let order = |id| format!("{id},{},{},{}\n", id % 1000, id % 7, id % 3);
    let orders: String = (0..ORDERS).map(order).collect();
    sandbox.write("orders.csv", format!("id,user_id,amount,dt\n{orders}"));
    let users: String = (0..1000).map(|id| format!("{id},{}\n", id % 2)).collect();
    sandbox.write("users.csv", format!("user_id,city\n{users}"));
    sandbox.run(&["load", "users", "users.csv"]).exits(0);
    sandbox
}

fn main_job(mut on_cluster: impl FnMut(&Sandbox, &[&str]) -> Run) {
    let (remote, local) = (tables(), tables());
    on_cluster(&remote, &["load", "orders", "orders.csv"]).exits(0);
    local.run(&["load", "orders", "orders.csv"]).exits(0);
    assert_eq!(remote.files("warehouse/orders"), local.files("warehouse/orders"));
    let rows = "SELECT * FROM orders";
    assert_eq!(remote.sorted_rows(rows), local.sorted_rows(rows));

    let answer = on_cluster(&remote, &["sql", "--format", "csv", "-e", JOIN]).exits(0);
    let total = |city| (0..ORDERS).filter(|id| id % 2 == city).map(|id| id % 7).sum::<u64>();
    let expected = [0, 1].map(|city| format!("{city},{},{}", ORDERS / 2, total(city)));
    assert_eq!(answer.stdout.lines().skip(1).collect::<Vec<_>>(), expected);

    let bucket = |number| remote.path(&format!("warehouse/orders/dt=1/00000{number}_0"));
    fs::copy(bucket(1), bucket(2)).unwrap();
    let report = on_cluster(&remote, &["check", "orders", "--full", "--format", "json"]).exits(1);
    assert_eq!(report.rules(), ["changed-file", "duplicate-key", "misplaced-row"]);
    assert_eq!(report.json(), remote.check(&["orders", "--full"]).json());
}

#[test]
fn a_load_a_join_and_a_check_equal_the_local_ones() {
    let nodes = Nodes::start(2);
    main_job(|sandbox, arguments| nodes.run(sandbox, arguments));
}

#[test]
fn each_finishes_rightly_when_an_executor_is_killed_midway() {
    let mut nodes = Nodes::start(2);
    main_job(|sandbox, arguments| nodes.run_losing_an_executor(sandbox, arguments));
}

#[test]
fn a_join_returns_only_partial_sums_and_executors_build_an_index() {
    let (nodes, sandbox) = (Nodes::start(1), tables());
    sandbox.run(&["load", "orders", "orders.csv"]).exits(0);
    let plan = nodes.run(&sandbox, &["sql", "-e", &format!("EXPLAIN ANALYZE {JOIN}")]).exits(0);
    let (_, sent) = plan.stdout.split_once("On the cluster").unwrap();
    assert!(sent.contains("strategy=sort-merge-bucket") && !sent.contains("Shuffle"), "{plan}");
    // Two cities from each of eight units.
    assert!(sent.lines().next().unwrap().contains("rows_out=16"), "{plan}");

    let index = "CREATE INDEX by_id ON TABLE orders (id) AS 'COMPACT'";
    nodes.run(&sandbox, &["sql", "-e", index]).exits(0);
    assert!(sandbox.check(&["--full"]).exits(0).rules().is_empty());
    assert_eq!(sandbox.rows("SELECT count(*) FROM default__orders_by_id__"), [ORDERS.to_string()]);
}

#[test]
fn an_absent_a_silent_and_an_empty_cluster_are_named_and_change_nothing() {
    let sandbox = tables();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let empty = Nodes::start(0);
    let absent = format!("df://127.0.0.1:{}", free_port());
    for url in [&absent, &format!("df://{}", silent.local_addr().unwrap()), &empty.url] {
        sandbox.run(&["load", "orders", "orders.csv", "--cluster", url]).exits(2).says(url);
        assert!(sandbox.files("warehouse/orders").is_empty());
    }
}

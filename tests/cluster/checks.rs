//! A check on a cluster finds what a local one finds.

use itertools::Itertools;

use super::nodes::Nodes;
use crate::support::Sandbox;

#[test]
fn foreign_keys_nulls_and_duplicates_are_compared_on_the_executors() {
    let (mut nodes, sandbox) = (Nodes::start(2), Sandbox::with(
        "CREATE TABLE p (k STRING, PRIMARY KEY (k) DISABLE NOVALIDATE);
         CREATE TABLE c (k STRING, n INT NOT NULL DISABLE NOVALIDATE, FOREIGN KEY (k) REFERENCES p (k) DISABLE NOVALIDATE) PARTITIONED BY (dt INT) STORED AS TEXTFILE;
         INSERT INTO p SELECT concat('k', pos % 97) FROM (SELECT posexplode(split(space(99), ' ')) AS (pos, x)) z;
         INSERT INTO c SELECT concat('k', pos), nullif(pos, 5), pos % 3 FROM (SELECT posexplode(split(space(109), ' ')) AS (pos, x)) z",
    ));
    let command = nodes.command(&sandbox, &["check", "--full", "--format", "json"]);
    let report = nodes
        .run(
            command,
            &["check", "key-summary", "key-range", "key-lookup", "key-spread", "key-compare"],
        )
        .exits(1);
    let findings = report.json()["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| (it["rule"].as_str().unwrap().to_owned(), it["count"].as_u64().unwrap()))
        .sorted()
        .collect_vec();
    assert_eq!(
        findings,
        [("duplicate-key".into(), 3), ("null-key".into(), 1), ("orphan-key".into(), 13)]
    );
    assert_eq!(report.json(), sandbox.check(&["--full"]).json());
}

#[test]
fn summaries_are_packed_and_looked_up_there() {
    let (mut nodes, sandbox) = (
        Nodes::start(1),
        Sandbox::with("CREATE TABLE t (id INT PRIMARY KEY) PARTITIONED BY (dt INT)"),
    );
    sandbox.write(
        "all.csv",
        format!("id,dt\n{}", (0..400).map(|id| format!("{},{}\n", 2 * id, id % 20)).join("")),
    );
    nodes.run(nodes.command(&sandbox, &["load", "t", "all.csv"]), &["key-pack"]).exits(0);
    for (id, code) in [(14, 1), (15, 0)] {
        sandbox.write("one.csv", format!("id,dt\n{id},99\n"));
        nodes.run(nodes.command(&sandbox, &["load", "t", "one.csv"]), &["key-lookup"]).exits(code);
    }
    sandbox.check(&["--full"]).exits(0);
}

#[test]
fn iceberg_tables_are_checked_and_read_there() {
    let (mut nodes, sandbox) = (Nodes::start(1), crate::lakehouse::with_fixtures());
    for table in ["lake/evolved", "lake/vectors"] {
        let arguments = ["check", table, "--unique", "id", "--format", "json"];
        sandbox.sql(&format!(
            "DROP TABLE IF EXISTS t; CREATE EXTERNAL TABLE t USING iceberg LOCATION '{}'",
            sandbox.path(table).display()
        ));
        assert_eq!(
            nodes.run(nodes.command(&sandbox, &arguments), &["check", "key-summary"]).json(),
            sandbox.run(&arguments).json()
        );
        let query =
            ["sql", "--format", "csv", "-e", "SELECT count(*), sum(id) FROM t WHERE id > 1"];
        assert_eq!(
            nodes.run(nodes.command(&sandbox, &query), &["query"]).exits(0).stdout,
            sandbox.run(&query).stdout
        );
    }
}

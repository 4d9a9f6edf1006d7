//! What a query sends to a cluster, and that its rows are the local ones.

use std::time::Duration;

use super::nodes::Nodes;
use crate::support::Sandbox;

pub fn tables() -> Sandbox {
    Sandbox::with(
        "CREATE TABLE a (k INT, s STRING, price DECIMAL(9,2), f DOUBLE) PARTITIONED BY (dt INT) CLUSTERED BY (k) SORTED BY (k) INTO 4 BUCKETS;
         CREATE TABLE b (k INT, city INT) CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS;
         CREATE TABLE days (dt INT, name STRING);
         CREATE VIEW v AS SELECT k, regexp_replace(s, '[0-4]', '') AS s FROM a;
         INSERT INTO a SELECT pos % 50, concat('s', pos % 7), pos / 4, pos % 3 - 1, pos % 3 FROM (SELECT posexplode(split(space(299), ' ')) AS (pos, x)) z;
         INSERT INTO b SELECT pos, pos % 2 FROM (SELECT posexplode(split(space(39), ' ')) AS (pos, x)) z;
         INSERT INTO days VALUES (0, 'Monday'), (2, 'Wednesday')",
    )
}

pub const JOIN: &str =
    "SELECT city, count(*) FROM a JOIN b ON a.k = b.k GROUP BY city ORDER BY city";

#[test]
fn scans_joins_and_groupings_run_there_and_give_the_local_rows() {
    let (mut nodes, sandbox) = (Nodes::start(2), tables());
    for (query, there, here) in [
        (JOIN, "strategy=sort-merge-bucket", "Sort by"),
        (
            "SELECT upper(s), sum(price * price - 1), percentile(f, 0.5) FROM a WHERE f <> 0 GROUP BY upper(s) ORDER BY 1",
            "Partial aggregate",
            "two-stage",
        ),
        (
            "SELECT name, count(*) FROM a JOIN days d ON a.dt = d.dt GROUP BY name ORDER BY 1",
            "Sent to each unit",
            "Shuffle",
        ),
        ("SELECT k, max(s) FROM v GROUP BY k ORDER BY k", "grouping=streaming", "Merge by"),
        (
            "SELECT a.k FROM a LEFT JOIN b ON a.k = b.k WHERE b.k IS NULL ORDER BY 1 LIMIT 7",
            "left-anti",
            "limit=7",
        ),
        (
            "SELECT k, rank() OVER (PARTITION BY k ORDER BY price) FROM a WHERE s < string(current_timestamp()) OR s LIKE '%3' ORDER BY 1, 2",
            "Scan",
            "Window",
        ),
    ] {
        let sql = |text: &str| nodes.command(&sandbox, &["sql", "--format", "csv", "-e", text]);
        let (explain, select) = (sql(&format!("EXPLAIN {query}")), sql(query));
        let plan = nodes.run(explain, &[]).exits(0).stdout;
        assert!(
            plan.split_once("On the cluster")
                .is_some_and(|(above, below)| above.contains(here) && below.contains(there)),
            "{plan}"
        );
        let rows = nodes.run(select, &["query"]).exits(0).stdout;
        assert!(rows.lines().count() > 2);
        assert_eq!(rows, sandbox.sql(query), "{query}");
    }
    // Each of two units has one city or both, and sends no more than their counts.
    let plan = nodes.run(
        nodes.command(&sandbox, &["sql", "-e", &format!("EXPLAIN ANALYZE {JOIN}")]),
        &["query"],
    );
    assert!(
        plan.stdout.contains("On the cluster rows_out=4")
            && plan.stdout.contains("units=2 rows_sent=4"),
        "{plan}"
    );
}

#[test]
fn random_queries_give_the_reference_rows() {
    let nodes = Nodes::start(2);
    assert!(
        crate::queries::differential::compare_with(3, false, &["--cluster", &nodes.url])
            .contains("On the cluster")
    );
}

/// The commit waits for the join's lock, and an executor that took one too would wait behind it.
#[test]
fn a_commit_during_a_join_finishes() {
    let (mut nodes, sandbox, mut insert) = (Nodes::start(1), tables(), None);
    let twice = format!(
        "SELECT * FROM ({JOIN}) x UNION ALL SELECT city, sum(a.k) FROM a JOIN b ON a.k = b.k GROUP BY city ORDER BY 1, 2"
    );
    let (mut join, before) =
        (nodes.command(&sandbox, &["sql", "--format", "csv", "-e", &twice]), sandbox.sql(&twice));
    let joined = nodes.disturb(&mut join, &["query"], |nodes, host| {
        super::failures::pause(&nodes.executors[host - 1].0, || {
            insert = Some(
                sandbox.command(&["sql", "-e", "INSERT INTO b VALUES (45, 1)"]).spawn().unwrap(),
            );
            std::thread::sleep(Duration::from_secs(2));
        });
    });
    assert_eq!(joined.exits(0).stdout, before);
    assert!(insert.unwrap().wait().unwrap().success());
    assert_eq!(sandbox.rows(JOIN), ["0,120", "1,126"]);
}

//! `ANALYZE TABLE`, answers from statistics, `RELY` and the order of joins.

mod analyze;
mod join_order;
mod rely;

use crate::support::Sandbox;

const PLAIN: &str = "SET hive.compute.query.using.stats=false; SET skep.optimize.rely=false;
    SET hive.cbo.enable=false;";

/// Gives the query's plan, once its rows are seen to be those that the plain way gives.
#[track_caller]
fn verified_plan(sandbox: &Sandbox, query: &str) -> String {
    const BREAK: &str = "SELECT '---' AS `---`;";
    let output = sandbox.sql(&format!("EXPLAIN {query}; {BREAK} {query}; {BREAK} {PLAIN} {query}"));
    let parts: Vec<_> = output.split("---\n---\n").collect();
    let [rewritten, plain] = [parts[1], parts[2]].map(|rows| {
        let mut rows: Vec<_> = rows.lines().filter(|row| !row.is_empty()).collect();
        rows.sort();
        rows
    });
    assert_eq!(rewritten, plain, "{query}\n{}", parts[0]);
    parts[0].to_owned()
}

#[track_caller]
fn assert_plans(sandbox: &Sandbox, words: &str, expected: bool, queries: &[&str]) {
    for query in queries {
        let plan = verified_plan(sandbox, query);
        assert_eq!(plan.contains(words), expected, "{words:?} in the plan of {query}\n{plan}");
    }
}

//! Scans, joins and groupings: their rows, and what EXPLAIN says of them.

pub mod differential;
mod grouping;
mod pruning;
mod shortcuts;
mod strategies;
mod subqueries;
mod wide;

use crate::support::Sandbox;

/// Asserts that the plan of a script's last statement has each of `words`.
#[track_caller]
fn assert_plan(sandbox: &Sandbox, script: &str, words: &[&str]) {
    let plan = sandbox.sql(script);
    assert!(
        words.iter().all(|word| plan.contains(word)),
        "{script}\nlacks one of {words:?}:\n{plan}"
    );
}

/// Gives two files each other's names.
fn swap(sandbox: &Sandbox, one: &str, other: &str) {
    for (from, to) in [(one, "aside"), (other, one), ("aside", other)] {
        std::fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
    }
}

//! `skep advise` and `skep report`.

mod advise;
mod report;

use crate::support::Sandbox;

/// Loads `rows` rows into a table, from a header and a CSV line for each number.
fn fill(sandbox: &Sandbox, table: &str, header: &str, rows: usize, line: impl Fn(usize) -> String) {
    let lines: String = (0..rows).map(|n| line(n) + "\n").collect();
    sandbox.write("rows.csv", format!("{header}\n{lines}"));
    sandbox.run(&["load", table, "rows.csv"]).exits(0);
}

//! Parquet, ORC and text tables: other engines' read by skep, and skep's read by other libraries.

mod files;
mod golden;
mod hashes;
mod libraries;
mod public;

use std::fs;
use std::path::Path;

use crate::support::Sandbox;

/// The DDL in a file, laid over a directory as a user would do it.
fn ddl_at(ddl: &Path, location: &Path) -> String {
    let text = fs::read_to_string(ddl).unwrap();
    let lines: Vec<_> = text.lines().filter(|line| !line.starts_with("--")).collect();
    let statement = lines.join("\n");
    let statement = statement.trim_end().trim_end_matches(';');
    let (head, tail) =
        statement.split_at(statement.find("TBLPROPERTIES").unwrap_or(statement.len()));
    format!("{head} LOCATION '{}' {tail};\n", location.display())
}

/// Whether a query's plan pairs the buckets of two tables.
fn pairs_buckets(sandbox: &Sandbox, query: &str) -> bool {
    let plan = sandbox.sql(&format!("EXPLAIN {query}"));
    assert!(plan.contains("strategy="), "{plan}");
    plan.contains("strategy=sort-merge-bucket") || plan.contains("strategy=bucket-map")
}

/// The sum of a JSON check's counts for one rule.
fn counted(findings: &[serde_json::Value]) -> u64 {
    findings.iter().map(|finding| finding["count"].as_u64().unwrap()).sum()
}

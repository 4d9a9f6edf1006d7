//! `skep check` and constraints.

mod cluster;
mod constraints;
mod dbt;
mod ddl;
mod dialects;
mod flights;
mod keys;
mod layout;
mod lint;
mod paths;
mod planted;
mod project;
mod reports;
mod rules;
mod state;

use std::fs;

use serde_json::Value;

use crate::support::{Run, Sandbox};

/// Declares the external text table `t`, whose fields are split by commas, over the directory `t`.
fn text_table(columns: &str, layout: &str, properties: &str) -> String {
    let properties = match properties {
        "" => String::new(),
        _ => format!("TBLPROPERTIES ({properties})"),
    };
    format!(
        "CREATE EXTERNAL TABLE t ({columns}) {layout}
         ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LOCATION 't' {properties};"
    )
}

const VERSION_1: &str = "'bucketing_version'='1'";
const VERSION_2: &str = "'bucketing_version'='2'";

/// Writes text files below `t`, each from rows that are split by spaces.
fn write_rows(sandbox: &Sandbox, files: &[(&str, &str)]) {
    for (name, rows) in files {
        let lines: String = rows.split_whitespace().map(|row| format!("{row}\n")).collect();
        sandbox.write(&format!("t/{name}"), lines);
    }
}

/// A warehouse in which `ddl` has been laid over these files.
fn table_over(ddl: &str, files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    write_rows(&sandbox, files);
    sandbox.sql(ddl);
    sandbox
}

/// Runs `skep load TABLE` on this text.
fn load(sandbox: &Sandbox, table: &str, csv: &str, flags: &[&str]) -> Run {
    sandbox.write("in.csv", csv);
    sandbox.run(&[&["load", table, "in.csv"], flags].concat())
}

/// Each finding as `rule place count`, where the place is its file, else its partition, else `-`.
#[track_caller]
fn found(run: &Run) -> Vec<String> {
    let line = |finding: &Value| {
        let place = finding["file"].as_str().or(finding["partition"].as_str()).unwrap_or("-");
        format!("{} {place} {}", finding["rule"].as_str().unwrap(), finding["count"])
    };
    let mut lines: Vec<_> = run.json()["findings"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

const NOTHING: [&str; 0] = [];

#[track_caller]
fn files_read(run: &Run) -> u64 {
    run.json()["summary"]["files_read"].as_u64().unwrap()
}

/// The state of each of a table's constraints, as `name state`.
fn states(sandbox: &Sandbox, table: &str) -> Vec<String> {
    let shown =
        sandbox.run(&["sql", "--format", "tsv", "-e", &format!("SHOW CONSTRAINTS ON {table}")]);
    let state = |line: &str| {
        let cells: Vec<_> = line.split('\t').collect();
        format!("{} {}", cells[0], cells[5])
    };
    shown.exits(0).stdout.lines().skip(1).map(state).collect()
}

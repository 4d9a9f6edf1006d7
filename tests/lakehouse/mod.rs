//! Iceberg and Delta tables: read as their writers read them, and held to their claims.

mod catalogs;
mod claims;
mod writers;

use crate::support::{Run, Sandbox, copy_tree, fixture, python, repository};

/// Has the tables that Spark and Trino wrote in `lake/`, far from where they were written.
pub fn with_fixtures() -> Sandbox {
    let sandbox = Sandbox::new();
    copy_tree(&fixture("iceberg/tables"), &sandbox.path("lake"));
    sandbox
}

/// Runs a script that has `forge.py` at hand.
pub fn forging(sandbox: &Sandbox, script: &str) -> String {
    let mut command = sandbox.program(python());
    command.env("PYTHONPATH", repository("tests/lakehouse")).args([
        "-B",
        "-c",
        &format!("from forge import *\n{script}"),
    ]);
    Run::of(&mut command).exits(0).stdout
}

fn declare(name: &str, format: &str, location: &str) -> String {
    format!("CREATE EXTERNAL TABLE {name} USING {format} LOCATION '{}';", location.trim())
}

fn files_read(check: &Run) -> u64 {
    check.json()["summary"]["files_read"].as_u64().unwrap()
}

//! Nothing is lost: what a statement may remove, the trash, undo, and load ids.

mod advice;
mod history;
mod load_ids;
mod ownership;
pub mod random;
mod trash;
mod wedging;

use std::fs;

use serde_json::Value;

use crate::support::{Run, Sandbox};

/// Text, so that a test can write and read its files as another program would.
const TABLE: &str = "CREATE TABLE t (id INT, v STRING) PARTITIONED BY (p INT) STORED AS TEXTFILE;
    INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 1), (3, 'c', 2);";
const ROWS: [&str; 3] = ["1,a,1", "2,b,1", "3,c,2"];

/// Runs a command line whose arguments hold no spaces.
fn skep(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.run(&line.split(' ').collect::<Vec<_>>())
}

fn rows(sandbox: &Sandbox) -> Vec<String> {
    sandbox.sorted_rows("SELECT * FROM t")
}

fn commits(sandbox: &Sandbox, table: &str) -> Vec<Value> {
    let listed = sandbox.run(&["history", table, "--format", "json"]).exits(0).json();
    listed.as_array().unwrap().clone()
}

/// Every file in the sandbox that holds this text, the metastore too.
fn holding(sandbox: &Sandbox, text: &str) -> Vec<String> {
    let holds = |name: &String| {
        let bytes = fs::read(sandbox.path(name)).unwrap_or_default();
        bytes.windows(text.len()).any(|piece| piece == text.as_bytes())
    };
    sandbox.files("").into_iter().filter(holds).collect()
}

fn link(sandbox: &Sandbox, link: &str, target: &str) {
    fs::create_dir_all(sandbox.path(link).parent().unwrap()).unwrap();
    std::os::unix::fs::symlink(sandbox.path(target), sandbox.path(link)).unwrap();
}

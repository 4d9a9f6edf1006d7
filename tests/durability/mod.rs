//! Commits as other processes meet them: killed, crowded, disturbed, copied and moved.
//! The metastore's own tests fail each step of a commit in turn.

mod crowds;
mod kills;
mod moving;
mod outsiders;

use std::collections::BTreeMap;
use std::fs;

use crate::support::Sandbox;

/// A text table, so that a test can read its files as an outside reader would.
const TABLE: &str = "CREATE TABLE t (id INT, v INT, PRIMARY KEY (id)) PARTITIONED BY (dt INT)
    CLUSTERED BY (id) SORTED BY (id) INTO 4 BUCKETS STORED AS TEXTFILE;";

/// The rows of `t` as `id,v,dt`, sorted, by partition, read without skep.
fn on_disk(sandbox: &Sandbox) -> BTreeMap<String, Vec<String>> {
    let mut partitions = BTreeMap::<String, Vec<String>>::new();
    for file in sandbox.files("warehouse/t") {
        let dt = file.trim_start_matches("dt=").split('/').next().unwrap();
        let text = fs::read_to_string(sandbox.path("warehouse/t").join(&file)).unwrap();
        let rows = text.lines().map(|line| format!("{},{dt}", line.replace('\x01', ",")));
        partitions.entry(dt.to_owned()).or_default().extend(rows);
    }
    partitions.values_mut().for_each(|rows| rows.sort());
    partitions
}

#[track_caller]
fn assert_nothing_is_left_over(sandbox: &Sandbox) {
    for directory in ["staging", "spill", "kept"] {
        assert_eq!(sandbox.files(&format!("warehouse/.skep/{directory}")), [""; 0]);
    }
}

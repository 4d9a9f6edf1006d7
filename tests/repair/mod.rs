//! Diagnosis, `skep inspect` and `skep repair`.

mod consent;
mod diagnosis;
mod duplicates;
mod inspect;
mod rewriting;

use std::fs;

use crate::support::{Run, Sandbox};

/// The buckets, out of 4, of the INT keys 1 to 8, as Hive and Trino place them.
const VERSION_1: [u32; 8] = [1, 2, 3, 0, 1, 2, 3, 0];
const VERSION_2: [u32; 8] = [1, 0, 2, 1, 3, 0, 0, 1];
const FOUR_FILES: [&str; 4] = ["000000_0", "000001_0", "000002_0", "000003_0"];

/// Writes lines of Hive text, in which `|` stands for the delimiter, to the files of their buckets.
fn write_buckets(
    sandbox: &Sandbox,
    directory: &str,
    count: u32,
    rows: impl IntoIterator<Item = (u32, String)>,
) {
    let mut files = vec![String::new(); count as usize];
    for (bucket, line) in rows {
        files[bucket as usize] += &format!("{}\n", line.replace('|', "\x01"));
    }
    for (bucket, text) in files.iter().enumerate() {
        sandbox.write(&format!("{directory}/{bucket:06}_0"), text);
    }
}

/// The rows `1|name 1` to `8|name 8`.
fn write_eight(sandbox: &Sandbox, directory: &str, buckets: [u32; 8]) {
    let rows = buckets.into_iter().zip(1..).map(|(bucket, id)| (bucket, format!("{id}|name {id}")));
    write_buckets(sandbox, directory, 4, rows);
}

/// Declares the text table `t` over the directory `data`.
fn declare(sandbox: &Sandbox, columns: &str, layout: &str, version: u8) {
    sandbox.sql(&format!(
        "DROP TABLE IF EXISTS t; CREATE EXTERNAL TABLE t ({columns}) {layout} LOCATION '{}' \
         TBLPROPERTIES ('bucketing_version'='{version}')",
        sandbox.path("data").display()
    ));
}

/// `t`, sound under version 1, with the ids 1 to 8.
fn sound_table() -> Sandbox {
    let sandbox = Sandbox::new();
    write_eight(&sandbox, "data", VERSION_1);
    declare(&sandbox, "id INT, name STRING", "CLUSTERED BY (id) SORTED BY (id) INTO 4 BUCKETS", 1);
    sandbox
}

/// `t`, managed, with the ids 1 to 8 in each of the partitions `dt=1` and `dt=2`.
fn managed_table(format: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!(
        "CREATE TABLE t (id INT, name STRING) PARTITIONED BY (dt INT) CLUSTERED BY (id) SORTED BY (id) \
         INTO 4 BUCKETS STORED AS {format} TBLPROPERTIES ('bucketing_version'='1')"
    ));
    let rows = (1..=2).flat_map(|dt| (1..=8).map(move |id| format!("{id},name {id},{dt}\n")));
    sandbox
        .run_with_input(&["load", "t", "-"], format!("id,name,dt\n{}", rows.collect::<String>()))
        .exits(0);
    sandbox
}

fn repair(sandbox: &Sandbox, flags: &[&str]) -> Run {
    sandbox.run(&[&["repair", "t"], flags].concat())
}

#[track_caller]
fn assert_clean(sandbox: &Sandbox) {
    let run = sandbox.check(&["t", "--full"]).exits(0);
    assert!(run.rules().is_empty(), "{run}");
}

fn ids(sandbox: &Sandbox) -> String {
    sandbox.rows("SELECT id FROM t ORDER BY id").join(" ")
}

/// Every file below a directory, with its content.
fn contents(sandbox: &Sandbox, directory: &str) -> Vec<(String, Vec<u8>)> {
    let read = |name: String| {
        let bytes = fs::read(sandbox.path(directory).join(&name)).unwrap();
        (name, bytes)
    };
    sandbox.files(directory).into_iter().map(read).collect()
}

/// Java's `String.hashCode` of ASCII, which is Hive's version 1 hash of a STRING.
fn java_bucket(text: &str, count: u32) -> u32 {
    let hash =
        text.bytes().fold(0_i32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    (hash & i32::MAX) as u32 % count
}

//! The text tables of Apache Hive's own tests, read where they lie.

use std::fs;

use super::{counted, pairs_buckets};
use crate::support::{Sandbox, shared};

fn external(name: &str, key: &str, layout: &str, folder: &str, version: u8) -> String {
    format!(
        "CREATE EXTERNAL TABLE {name} (key {key}, value STRING) CLUSTERED BY (key) {layout} BUCKETS
         LOCATION '{}' TBLPROPERTIES ('bucketing_version'='{version}');",
        shared("public/hive").join(folder).display()
    )
}

fn rows_by_bucket(sandbox: &Sandbox, table: &str, buckets: usize) -> Vec<String> {
    let count =
        |at| format!("SELECT count(*) FROM {table} TABLESAMPLE (BUCKET {at} OUT OF {buckets})");
    (1..=buckets).flat_map(|at| sandbox.rows(&count(at))).collect()
}

#[test]
#[ignore = "needs ../shared"]
fn the_sound_tables_hold_and_join_as_hive_recorded() {
    let sandbox = Sandbox::new();
    let link = |from: &str, to: &str| {
        fs::create_dir_all(sandbox.path(to).parent().unwrap()).unwrap();
        let original = shared("public/hive/auto_sortmerge_join").join(from);
        std::os::unix::fs::symlink(original, sandbox.path(to)).unwrap();
    };
    for bucket in 0..4 {
        let name = format!("00000{bucket}_0");
        (1..=2).for_each(|day| link(&format!("big/{name}"), &format!("days/ds={day}/{name}")));
        if bucket < 2 {
            link(&format!("small/{name}"), &format!("small/{name}"));
        }
    }
    let linked = |name, partitions, buckets| {
        format!(
            "CREATE EXTERNAL TABLE {name} (key STRING, value STRING) {partitions}
             CLUSTERED BY (key) SORTED BY (key) INTO {buckets} BUCKETS LOCATION '{name}'
             TBLPROPERTIES ('bucketing_version'='1');"
        )
    };
    sandbox.sql(
        &[
            external("big", "STRING", "SORTED BY (key) INTO 4", "auto_sortmerge_join/big", 1),
            external("unsorted", "INT", "INTO 2", "bucketed_files", 1),
            linked("days", "PARTITIONED BY (ds STRING)", 4),
            linked("small", "", 2),
        ]
        .concat(),
    );
    sandbox.check(&["--full"]).exits(0);
    assert_eq!(rows_by_bucket(&sandbox, "big", 4), ["118", "120", "124", "138"]);
    assert_eq!(rows_by_bucket(&sandbox, "unsorted", 2), ["493", "507"]);
    let join = "SELECT count(*) FROM small s JOIN days d ON s.key = d.key";
    assert!(pairs_buckets(&sandbox, join));
    assert_eq!(sandbox.rows(join), ["38"]);
}

#[test]
#[ignore = "needs ../shared"]
fn the_two_faulty_tables_are_found_out() {
    let sandbox = Sandbox::with(
        &[
            external("bmj_1", "INT", "INTO 4", "bmj", 1),
            external("bmj_2", "INT", "INTO 4", "bmj", 2),
            external("bmj_text", "STRING", "INTO 4", "bmj", 1),
            external("sorted_1", "STRING", "SORTED BY (key) INTO 2", "bucket_files", 1),
            external("sorted_2", "STRING", "SORTED BY (key) INTO 2", "bucket_files", 2),
        ]
        .concat(),
    );
    for (table, misplaced) in [("bmj_1", 367), ("bmj_2", 396)] {
        assert_eq!(counted(&sandbox.check(&[table]).exits(1).findings("misplaced-row")), misplaced);
    }
    sandbox.check(&["bmj_text"]).exits(0);
    for table in ["sorted_1", "sorted_2"] {
        assert_eq!(sandbox.check(&[table]).exits(1).rules(), ["misplaced-row"]);
    }
}

#[test]
#[ignore = "needs ../shared"]
fn rows_land_in_the_buckets_that_hive_4_recorded() {
    let load = |buckets| {
        format!(
            "CREATE TABLE of_{buckets} (key INT, value STRING) CLUSTERED BY (key) INTO {buckets} BUCKETS
             STORED AS TEXTFILE; LOAD DATA LOCAL INPATH '{}' INTO TABLE of_{buckets};",
            shared("public/hive/kv1.txt").display()
        )
    };
    let sandbox = Sandbox::with(&(load(2) + &load(256)));
    let keys = |file: &str| {
        let text = fs::read_to_string(sandbox.path("warehouse").join(file)).unwrap();
        let mut keys: Vec<u32> =
            text.lines().map(|line| line.split('\u{1}').next().unwrap().parse().unwrap()).collect();
        keys.sort();
        keys
    };
    assert_eq!(keys("of_2/000000_0").len(), 243);
    assert_eq!(keys("of_256/000001_0"), [176, 176, 282, 282, 309, 309, 462, 462]);
}

//! Loads that outgrow memory, open files or a limit. `bench/load.py` measures the peak.

use super::*;
use crate::support::binary;

/// Runs `skep load t in.csv` under one of the shell's limits.
fn load_under(sandbox: &Sandbox, limit: &str, flags: &str) -> Run {
    let script = format!("ulimit {limit} && exec \"$0\" load t in.csv {flags}");
    Run::of(sandbox.program("sh").args(["-c", &script]).arg(binary()))
}

#[test]
fn ten_times_the_memory_with_a_hot_key_spills_and_stays_in_order() {
    let mut rng = fastrand::Rng::with_seed(21);
    let keys: Vec<u32> =
        (0..10_000).map(|_| if rng.bool() { 5000 } else { rng.u32(..10_000) }).collect();
    let line = |(row, key): (usize, &u32)| {
        let noise: String = (0..66).map(|_| format!("{:016x}", rng.u64(..))).collect();
        format!("{key},{row},{noise}")
    };
    let input = csv("k,n,noise", keys.iter().enumerate().map(line));
    assert!(input.len() > 10 << 20);
    let mut expected: Vec<_> = keys
        .iter()
        .zip(0..)
        .filter(|(key, _)| *key % 2 == 0)
        .map(|(key, n)| format!("{key},{n}"))
        .collect();
    expected.sort_by_key(|row| {
        row.split(',').map(|number| number.parse().unwrap()).collect::<Vec<u32>>()
    });

    for threads in [1, 8] {
        let sandbox = Sandbox::with(
            "CREATE TABLE t (k INT, n INT, noise STRING) CLUSTERED BY (k) SORTED BY (k, n) INTO 2 BUCKETS
             TBLPROPERTIES ('bucketing_version'='1', 'parquet.compression'='uncompressed')",
        );
        load(&sandbox, &input, &format!("--memory 1M --threads {threads}"))
            .exits(0)
            .says("10,000 rows");
        assert!(
            sandbox.path("warehouse/.skep/spill").exists() && row_groups(&sandbox, "000000_0") > 1
        );
        let rows = rows_of(&sandbox, "000000_0");
        assert!(rows.iter().map(|row| row.rsplit_once(',').unwrap().0).eq(&expected));
        assert_eq!(leftovers(&sandbox), [""; 0]);
    }
}

#[test]
fn four_thousand_files_are_written_with_few_descriptors() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (k INT) PARTITIONED BY (p INT) CLUSTERED BY (k) SORTED BY (k) INTO 8 BUCKETS",
    );
    sandbox.write("in.csv", csv("k,p", (0..5000).map(|k| format!("{k},{}", k % 500))));
    load_under(&sandbox, "-n 64", "--threads 8")
        .exits(0)
        .says("5,000 rows")
        .says("500 partitions, 4,000 files");
    assert_eq!(sandbox.files("warehouse/t").len(), 4000);
    let mut expected: Vec<_> = (0..5000).map(|k| format!("p={}/{k}", k % 500)).collect();
    expected.sort();
    assert_eq!(stored(&sandbox), expected);
}

#[test]
fn a_write_that_the_disk_refuses_leaves_the_old_rows() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (v STRING) TBLPROPERTIES ('parquet.compression'='uncompressed')",
    );
    load(&sandbox, "v\nold\n", "").exits(0);
    sandbox.write("in.csv", csv("v", (0..2000).map(|n| format!("{n:01000}"))));
    for flags in ["--overwrite", "--overwrite --memory 1M"] {
        load_under(&sandbox, "-f 500", flags).exits(2).says("too large");
        assert_eq!((stored(&sandbox), leftovers(&sandbox)), (vec!["old".to_owned()], vec![]));
    }
}

#[test]
fn too_many_buckets_partitions_or_files_are_refused_before_any_is_made() {
    let sandbox = Sandbox::new();
    let rows = |count| csv("k,p", (0..count).map(|n| format!("{n},{n}")));
    load(&sandbox, rows(1), "--bucket-by k --buckets 100001").exits(2).says("100000");
    let many_files = "--partition-by p --bucket-by k --buckets 100000";
    load(&sandbox, rows(101), many_files).exits(2).says("more than 10000000 files");
    sandbox.sql("CREATE TABLE t (k INT) PARTITIONED BY (p INT)");
    load(&sandbox, rows(100_001), "").exits(2).says("more than 100000 partitions");
    assert_eq!((stored(&sandbox), leftovers(&sandbox)), (vec![], vec![]));
}

#[test]
fn a_query_ten_times_the_memory_is_inserted_in_order() {
    let sandbox = Sandbox::with("CREATE TABLE s (k INT)");
    sandbox.run_with_input(&["load", "s", "-"], csv("k", (0..5000).rev())).exits(0);
    let script = "CREATE TABLE t CLUSTERED BY (k) SORTED BY (k) INTO 1 BUCKETS AS
                  SELECT k * 2 AS k, repeat('x', 2100) AS pad FROM s;
                  INSERT INTO t SELECT k + 1, pad FROM t";
    sandbox.run(&["sql", "--memory", "1M", "-e", script]).exits(0);
    let keys = rows_of(&sandbox, "000000_0").into_iter().map(|row| row.replace(['x', ','], ""));
    assert!(keys.eq((0..10_000).map(|k| k.to_string())));
    assert_eq!(leftovers(&sandbox), [""; 0]);
}

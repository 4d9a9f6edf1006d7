use super::*;

/// `t (id, version, dt)` with a key that nothing enforced.
fn table(key: &str, rows: &str) -> Sandbox {
    let sandbox = Sandbox::with(&format!(
        "CREATE TABLE t (id INT, version INT, PRIMARY KEY ({key}) DISABLE NOVALIDATE RELY) \
         PARTITIONED BY (dt INT) CLUSTERED BY (id) INTO 2 BUCKETS"
    ));
    let input = format!("id,version,dt\n{}", rows.replace(' ', "\n"));
    sandbox.run_with_input(&["load", "t", "-"], input).exits(0);
    sandbox
}

fn rows(sandbox: &Sandbox, table: &str) -> String {
    sandbox.sorted_rows(&format!("SELECT id, version, dt FROM {table}")).join(" ")
}

#[test]
fn no_row_is_dropped_unless_a_flag_says_how() {
    let sandbox = table("id", "1,1,1 1,1,1");
    repair(&sandbox, &["--quarantine", "--accept"]).exits(1).prints("--keep-latest");
    repair(&sandbox, &["--drop-identical", "--dry-run"]).exits(0).prints("1 row dropped");
    assert_eq!(rows(&sandbox, "t"), "1,1,1 1,1,1");
    assert!(sandbox.files("warehouse/.skep/kept").is_empty());
}

#[test]
fn the_latest_row_stays_and_the_others_can_be_loaded_again() {
    let sandbox = table("id", "1,1,1 1,3,2 1,2,2 2,1,2 3,1,3");
    let untouched = contents(&sandbox, "warehouse/t/dt=3");
    let run = repair(&sandbox, &["--keep-latest", "version"]).exits(0).says("rewrote 2 partitions");
    assert_eq!(rows(&sandbox, "t"), "1,3,2 2,1,2 3,1,3");
    assert_eq!(contents(&sandbox, "warehouse/t/dt=3"), untouched);
    assert!(sandbox.sql("SHOW CONSTRAINTS ON t").contains("proven"));
    assert_clean(&sandbox);

    let (_, kept) = run.stdout.trim_end().rsplit_once("keep the dropped rows in ").unwrap();
    sandbox.run(&["load", "dropped", kept, "--stored-as", "parquet"]).exits(0);
    assert_eq!(rows(&sandbox, "dropped"), "1,1,1 1,2,2");
}

#[test]
fn a_key_with_the_partition_column_holds_in_each_partition() {
    let sandbox = table("dt, id", "1,1,1 1,1,1 1,1,1 1,1,2");
    repair(&sandbox, &["--drop-identical"])
        .exits(0)
        .prints("dt=1 (duplicate-key): 1 row in 2 files, 2 rows dropped");
    assert_eq!(rows(&sandbox, "t"), "1,1,1 1,1,2");
}

#[test]
fn rows_that_differ_and_tie_refuse_the_repair() {
    let sandbox = table("id", "1,1,1 1,1,2 2,1,1 2,1,1");
    for flags in [&["--drop-identical"][..], &["--keep-latest", "version"]] {
        repair(&sandbox, flags).exits(1).says("rows that differ").says("dt=2/00000");
    }
    assert_eq!(rows(&sandbox, "t"), "1,1,1 1,1,2 2,1,1 2,1,1");
    assert!(sandbox.files("warehouse/.skep/kept").is_empty());
}

#[test]
fn dropping_needs_a_key_and_a_known_column() {
    repair(&sound_table(), &["--drop-identical"]).exits(2).says("ADD CONSTRAINT");
    repair(&table("id", "1,1,1"), &["--keep-latest", "versoin"]).exits(2).says("`version`");
}

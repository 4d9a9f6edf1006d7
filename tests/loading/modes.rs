//! Appends and overwrites.

use std::os::unix::fs::MetadataExt;

use super::*;

/// Under version 1, an INT's bucket is the number modulo the count.
fn table(properties: &str) -> Sandbox {
    Sandbox::with(&format!(
        "CREATE TABLE t (k INT) PARTITIONED BY (dt INT) CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS
         TBLPROPERTIES ('bucketing_version'='1'{properties})"
    ))
}

#[test]
fn a_filled_partition_needs_append_or_overwrite() {
    let sandbox = table("");
    load(&sandbox, "k,dt\n1,1\n", "").exits(0);
    load(&sandbox, "k,dt\n2,2\n3,1\n", "")
        .exits(2)
        .says("dt=1")
        .says("--append")
        .says("--overwrite");
    load(&sandbox, "k,dt\n2,2\n", "").exits(0);
    assert_eq!(stored(&sandbox), ["dt=1/1", "dt=2/2"]);
}

#[test]
fn an_overwrite_leaves_no_old_file_whatever_its_name() {
    let sandbox = table("");
    load(&sandbox, "k,dt\n1,1\n2,2\n", "").exits(0);
    for name in ["000001_0_copy_1", "000009_0", "part-7.parquet", ".000001_0.crc"] {
        fs::copy(
            sandbox.path("warehouse/t/dt=1/000001_0"),
            sandbox.path("warehouse/t/dt=1").join(name),
        )
        .unwrap();
    }
    load(&sandbox, "k,dt\n4,1\n", "--overwrite").exits(0);
    assert_eq!(sandbox.files("warehouse/t/dt=1"), ["000000_0", "000001_0"]);
    assert_eq!(stored(&sandbox), ["dt=1/4", "dt=2/2"]);
}

#[test]
fn no_rows_overwrite_a_named_partition_and_no_other() {
    let sandbox = table("");
    load(&sandbox, "k,dt\n1,1\n2,2\n", "").exits(0);
    load(&sandbox, "k,dt\n", "--overwrite").exits(0);
    assert_eq!(stored(&sandbox), ["dt=1/1", "dt=2/2"]);
    load(&sandbox, "k\n", "--overwrite --partition dt=1").exits(0);
    assert_eq!(
        (stored(&sandbox), sandbox.files("warehouse/t").len()),
        (vec!["dt=2/2".to_owned()], 4)
    );
    load(&sandbox, "k,dt\n3,1\n", "").exits(0);
}

#[test]
fn a_few_late_rows_do_not_replace_a_large_partition_unless_forced() {
    let sandbox = table("");
    let fill = |rows| load(&sandbox, csv("k", 0..rows), "--overwrite --partition dt=1").exits(0);
    let rows = |count| csv("k,dt", (0..count).map(|k| format!("{k},1"))) + "0,2\n";
    fill(1000);
    load(&sandbox, rows(99), "--overwrite").exits(2).says("from 1000 rows to 99").says("--force");
    sandbox
        .try_sql("INSERT OVERWRITE TABLE t PARTITION (dt) VALUES (1, 1)")
        .exits(2)
        .says("skep.force");
    assert_eq!(stored(&sandbox).len(), 1000);
    load(&sandbox, rows(100), "--overwrite").exits(0);
    fill(999);
    load(&sandbox, rows(3), "--overwrite").exits(0);
    fill(1000);
    load(&sandbox, rows(3), "--overwrite --force").exits(0);
    assert_eq!(stored(&sandbox).len(), 4);
    fill(1000);
    sandbox.sql("SET skep.force=true; INSERT OVERWRITE TABLE t PARTITION (dt) VALUES (1, 1)");
    assert_eq!(stored(&sandbox), ["dt=1/1", "dt=2/0"]);
}

#[test]
fn an_append_merges_and_leaves_other_buckets_alone() {
    let sandbox = table("");
    load(&sandbox, csv("k", [1, 2, 6]), "--partition dt=1").exits(0);
    let inode = || sandbox.path("warehouse/t/dt=1/000001_0").metadata().unwrap().ino();
    let before = inode();
    load(&sandbox, csv("k", [8, 0, 4]), "--partition dt=1 --append").exits(0).says("1 file)");
    assert_eq!(sandbox.files("warehouse/t/dt=1"), ["000000_0", "000001_0"]);
    assert_eq!(rows_of(&sandbox, "dt=1/000000_0"), ["0", "2", "4", "6", "8"]);
    assert_eq!(inode(), before);
    assert_eq!(sandbox.check(&["t"]).exits(0).json()["summary"]["files_read"], 0);
    assert_clean(&sandbox);
}

#[test]
fn an_append_that_rewrites_over_ten_times_its_input_names_the_other_way() {
    let sandbox = table("");
    load(&sandbox, csv("k", 0..20), "--partition dt=1").exits(0);
    assert!(
        !load(&sandbox, "k\n0\n", "--partition dt=1 --append").exits(0).stderr.contains("notice")
    );
    load(&sandbox, "k\n0\n", "--partition dt=1 --append")
        .exits(0)
        .says("rewrites 11 rows to add 1")
        .says("'skep.append'='copy'");
}

#[test]
fn copies_are_sorted_runs_that_a_later_merge_takes_in() {
    let sandbox = table(", 'skep.append'='copy'");
    for first in (0..6).rev() {
        load(&sandbox, csv("k", [2 * first + 12, 2 * first]), "--partition dt=1 --append").exits(0);
    }
    assert_eq!(sandbox.files("warehouse/t/dt=1").len(), 7);
    assert_eq!(rows_of(&sandbox, "dt=1/000000_0_copy_5"), ["0", "12"]);
    assert_eq!(sandbox.check(&["t", "--full"]).exits(0).rules(), ["several-runs"]);

    sandbox.sql("ALTER TABLE t SET TBLPROPERTIES ('skep.append'='merge')");
    load(&sandbox, "k\n24\n", "--partition dt=1 --append").exits(0);
    assert_eq!(
        rows_of(&sandbox, "dt=1/000000_0"),
        (0..=12).map(|n| (2 * n).to_string()).collect::<Vec<_>>()
    );
    assert_clean(&sandbox);
}

#[test]
fn an_append_does_not_paper_over_a_lost_file_or_partition() {
    let sandbox = table("");
    load(&sandbox, "k,dt\n1,1\n2,1\n3,2\n", "").exits(0);
    fs::remove_file(sandbox.path("warehouse/t/dt=1/000001_0")).unwrap();
    fs::remove_dir_all(sandbox.path("warehouse/t/dt=2")).unwrap();
    load(&sandbox, "k,dt\n5,1\n", "--append").exits(1).says("000001_0").says("skep repair");
    load(&sandbox, "k,dt\n5,2\n", "--append").exits(1).says("missing-partition");
    load(&sandbox, "k,dt\n5,2\n", "").exits(1).says("missing-partition");
    load(&sandbox, "k,dt\n5,3\n", "--append").exits(0);
    assert_eq!(sandbox.check(&["t"]).exits(1).findings("missing-partition").len(), 1);

    load(&sandbox, "k,dt\n1,1\n3,2\n", "--overwrite").exits(0);
    assert_clean(&sandbox);
}

#[test]
fn foreign_files_are_merged_only_if_they_are_sound() {
    let sandbox = Sandbox::with(
        "CREATE EXTERNAL TABLE t (k INT) CLUSTERED BY (k) SORTED BY (k) INTO 3 BUCKETS
         STORED AS TEXTFILE TBLPROPERTIES ('bucketing_version'='1')",
    );
    let trinos = "warehouse/t/000001_0_5f1c_20240101_000000_00001_abcde";
    for (rows, rule) in [("7\n1\n", "unsorted-file"), ("1\n2\n", "misplaced-row")] {
        sandbox.write(trinos, rows);
        load(&sandbox, "k\n3\n", "--append").exits(1).says(rule);
    }
    sandbox.write(trinos, "1\n7\n");
    load(&sandbox, "k\n3\n", "--append").exits(0);
    let expected = [("000000_0", "3\n"), ("000001_0", "1\n7\n"), ("000002_0", "")];
    assert_eq!(contents(&sandbox), expected.map(|(name, rows)| (name.to_owned(), rows.into())));
}

#[test]
fn an_append_refuses_to_lose_a_column_that_the_table_does_not_declare() {
    let sandbox = Sandbox::new();
    load(&sandbox, "k,secret\n1,a\n", "--bucket-by k --buckets 1").exits(0);
    fs::create_dir(sandbox.path("outside")).unwrap();
    fs::copy(sandbox.path("warehouse/t/000000_0"), sandbox.path("outside/000000_0")).unwrap();
    sandbox.sql("CREATE EXTERNAL TABLE e (k BIGINT) CLUSTERED BY (k) INTO 1 BUCKETS STORED AS PARQUET LOCATION 'outside'");
    sandbox.try_sql("INSERT INTO e VALUES (2)").exits(2).says("secret").says("ADD COLUMNS");
    assert_eq!(fs::read(sandbox.path("outside/000000_0")).unwrap(), contents(&sandbox)[0].1);
}

#[test]
fn an_append_after_the_columns_changed_keeps_the_old_rows() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (k INT, n INT) CLUSTERED BY (k) SORTED BY (k) INTO 1 BUCKETS",
    );
    load(&sandbox, "k,n\n2,5\n", "").exits(0);
    sandbox
        .sql("ALTER TABLE t ADD COLUMNS (userid STRING); ALTER TABLE t CHANGE COLUMN n n BIGINT");
    load(&sandbox, " UserId ,n,K\nu,9000000000,1\n", "--append").exits(0);
    assert_eq!(rows_of(&sandbox, "000000_0"), ["1,9000000000,u", "2,5,NULL"]);
}

#[test]
fn a_load_with_the_same_id_lands_once() {
    let sandbox = table("");
    load(&sandbox, "k,dt\nx,1\n", "--append --load-id monday").exits(2);
    load(&sandbox, "k,dt\n1,1\n", "--append --load-id monday --dry-run").exits(0);
    load(&sandbox, "k,dt\n1,1\n", "--append --load-id monday").exits(0).says("loaded 1 row");
    load(&sandbox, "k,dt\n1,1\n", "--append --load-id monday").exits(0).says("already landed");
    load(&sandbox, "k,dt\n2,1\n", "--append --load-id tuesday").exits(0);
    assert_eq!(stored(&sandbox), ["dt=1/1", "dt=1/2"]);
}

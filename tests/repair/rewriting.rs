use std::os::unix::fs::MetadataExt;

use super::*;
use crate::support::{copy_tree, fixture};

#[test]
fn runs_are_merged_back_into_one_file_for_each_bucket() {
    let sandbox = sound_table();
    sandbox.write("data/000001_0_copy_1", "1\x01again\n9\x01name 9\n");
    assert_eq!(sandbox.check(&["t"]).exits(0).rules(), ["several-runs"]);
    assert_eq!(ids(&sandbox), "1 1 2 3 4 5 6 7 8 9");

    repair(&sandbox, &[]).exits(0).prints("(several-runs): 10 rows in 4 files");
    assert_eq!(sandbox.files("data"), FOUR_FILES);
    assert_eq!(ids(&sandbox), "1 1 2 3 4 5 6 7 8 9");
    assert_clean(&sandbox);
    repair(&sandbox, &[]).exits(0).says("needs no repair");
}

#[test]
fn rows_move_to_the_buckets_that_the_declared_version_gives() {
    let sandbox = sound_table();
    declare(&sandbox, "id INT, name STRING", "CLUSTERED BY (id) SORTED BY (id) INTO 4 BUCKETS", 2);
    let before = contents(&sandbox, "data");
    repair(&sandbox, &["--dry-run"]).exits(0).prints("misplaced-row").says("nothing was changed");
    assert_eq!(contents(&sandbox, "data"), before);

    repair(&sandbox, &[]).exits(0);
    write_eight(&sandbox, "expected", VERSION_2);
    assert_eq!(contents(&sandbox, "data"), contents(&sandbox, "expected"));
}

#[test]
fn nulls_are_sorted_as_hive_sorts_them() {
    for (direction, expected) in [("ASC", "\\N\n1\n2\n"), ("DESC", "2\n1\n\\N\n")] {
        let sandbox = Sandbox::new();
        sandbox.write("data/000000_0", "2\n\\N\n1\n");
        declare(
            &sandbox,
            "id INT",
            &format!("CLUSTERED BY (id) SORTED BY (id {direction}) INTO 1 BUCKETS"),
            1,
        );
        repair(&sandbox, &[]).exits(0).prints("unsorted-file");
        assert_eq!(fs::read_to_string(sandbox.path("data/000000_0")).unwrap(), expected);
    }
}

#[test]
fn a_gap_is_filled_aloud_and_rows_past_the_last_bucket_are_kept() {
    let sandbox = sound_table();
    fs::remove_file(sandbox.path("data/000002_0")).unwrap();
    sandbox.write("data/000009_0", "9\x01name 9\n");
    repair(&sandbox, &[]).exits(0).prints("1 of 4 buckets has no file");
    assert_eq!(sandbox.files("data"), FOUR_FILES);
    assert_eq!(ids(&sandbox), "1 3 4 5 7 8 9");
    assert_clean(&sandbox);
}

#[test]
fn only_the_chosen_partitions_of_an_earlier_layout_are_rewritten() {
    for format in ["PARQUET", "ORC", "TEXTFILE"] {
        let sandbox = managed_table(format);
        let inode = |dt| {
            fs::metadata(sandbox.path(&format!("warehouse/t/dt={dt}/000000_0"))).unwrap().ino()
        };
        let (rows, second) = (sandbox.sorted_rows("SELECT * FROM t"), inode(2));
        sandbox.sql("ALTER TABLE t CLUSTERED BY (name) SORTED BY (id DESC) INTO 3 BUCKETS");

        repair(&sandbox, &["--where", "dt = 3"]).exits(2).says("no partition matches");
        repair(&sandbox, &["--where", "dt < 2"])
            .exits(0)
            .prints("rewrite dt=1 (an earlier layout)");
        assert_eq!((sandbox.files("warehouse/t").len(), inode(2)), (3 + 4, second));
        let first = inode(1);
        repair(&sandbox, &[]).exits(0).says("rewrote 1 partition");
        assert_eq!((sandbox.files("warehouse/t").len(), inode(1)), (3 + 3, first));
        assert_eq!(sandbox.sorted_rows("SELECT * FROM t"), rows);
        assert_clean(&sandbox);
    }
}

#[test]
fn every_kind_of_value_survives() {
    let row = "1|2024-01-01 00:00:00.123456789|9999-12-31 23:59:59|-0.0|a\x02\\N|k\x031|12.50|ab ";
    let sandbox = Sandbox::new();
    write_buckets(&sandbox, "data", 2, [(0, row.to_owned())]);
    let columns = "id INT, fine TIMESTAMP, far TIMESTAMP, d DOUBLE, a ARRAY<STRING>, m MAP<STRING,INT>, \
        price DECIMAL(5,2), c CHAR(3)";
    declare(&sandbox, columns, "CLUSTERED BY (id) INTO 2 BUCKETS", 1);
    repair(&sandbox, &[]).exits(0);
    write_buckets(&sandbox, "expected", 2, [(1, row.to_owned())]);
    assert_eq!(contents(&sandbox, "data"), contents(&sandbox, "expected"));
}

#[test]
fn the_tables_of_real_engines_keep_their_rows_in_other_buckets() {
    for table in [
        "hive/tables/all_types_orc",
        "hive/tables/all_types_parquet",
        "trino/tables/types_v2_parquet",
    ] {
        let sandbox = Sandbox::new();
        copy_tree(&fixture(table), &sandbox.path("data"));
        let ddl = sandbox.run(&["inspect", "data", "--name", "t"]).exits(0).stdout;
        sandbox.sql(&ddl);
        let rows = sandbox.sorted_rows("SELECT * FROM t");
        let (columns, _) = ddl.split_once("(\n").unwrap().1.split_once(")\n").unwrap();
        let format = table.rsplit('_').next().unwrap();
        declare(
            &sandbox,
            columns,
            &format!("CLUSTERED BY (f) SORTED BY (d DESC) INTO 5 BUCKETS STORED AS {format}"),
            2,
        );
        sandbox.sql("ALTER TABLE t SET TBLPROPERTIES ('skep.timestamp.zone'='UTC')");
        repair(&sandbox, &[]).exits(0).prints("in 5 files");
        assert_eq!(sandbox.sorted_rows("SELECT * FROM t"), rows);
        assert_clean(&sandbox);
    }
}

#[test]
fn a_column_that_the_ddl_omits_refuses_the_repair_and_survives() {
    for format in ["PARQUET", "ORC", "TEXTFILE"] {
        let sandbox = managed_table(format);
        copy_tree(&sandbox.path("warehouse/t/dt=1"), &sandbox.path("data"));
        let before = contents(&sandbox, "data");
        declare(
            &sandbox,
            "id INT",
            &format!("CLUSTERED BY (id) INTO 4 BUCKETS STORED AS {format}"),
            2,
        );
        repair(&sandbox, &["--quarantine", "--accept"]).exits(2).says("declare");
        assert_eq!(contents(&sandbox, "data"), before);
    }
}

#[test]
fn a_malformed_field_is_never_rewritten_as_null() {
    let sandbox = sound_table();
    sandbox.write("data/000001_0", "one\x01name 1\n2\x01name 2\n");
    let before = contents(&sandbox, "data");
    repair(&sandbox, &["--quarantine", "--accept"]).exits(1).prints("schema-mismatch");
    assert_eq!(contents(&sandbox, "data"), before);
}

#[test]
fn a_transactional_table_is_refused() {
    let sandbox = sound_table();
    sandbox.write("data/delta_0000001_0000001/bucket_00000", "");
    repair(&sandbox, &["--quarantine"]).exits(2).says("unsupported-layout");
    assert_eq!(sandbox.files("data").len(), 5);
}

//! What a repair does only when it is told to.

use super::*;

fn kept(sandbox: &Sandbox) -> Vec<String> {
    let below_id = |path: &String| path.split_once('/').unwrap().1.to_owned();
    sandbox.files("warehouse/.skep/kept").iter().map(below_id).collect()
}

#[test]
fn stray_files_stop_their_partition_until_they_are_quarantined() {
    let sandbox = sound_table();
    for stray in ["000001_1", "000001_0.tmp", "old/000001_0"] {
        sandbox.write(&format!("data/{stray}"), "1\x01name 1\n5\x01name 5\n");
    }
    sandbox.write("data/000002_0_copy_1", "10\x01name 10\n");
    let before = contents(&sandbox, "data");
    repair(&sandbox, &[]).exits(1).prints("--quarantine").says("3 errors left");
    assert_eq!(contents(&sandbox, "data"), before);

    repair(&sandbox, &["--quarantine"]).exits(0).prints("move aside 000001_1");
    assert_eq!(
        kept(&sandbox),
        ["default/t/000001_0.tmp", "default/t/000001_1", "default/t/old/000001_0"]
    );
    assert_eq!(ids(&sandbox), "1 2 3 4 5 6 7 8 10");
    assert_clean(&sandbox);
}

#[test]
fn errors_that_are_left_show_in_the_exit_code_with_nobody_reading() {
    let sandbox = sound_table();
    sandbox.write("data/000001_0.tmp", "1\x01name 1\n");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    Run::of(sandbox.command(&["repair", "t"]).stdout(writer)).exits(1);
}

#[test]
fn accepting_takes_in_the_rows_of_files_with_foreign_names() {
    let sandbox = sound_table();
    sandbox.write("data/export.txt", "9\x01name 9\n10\x01name 10\n");
    repair(&sandbox, &[]).exits(1).prints("take in its rows with --accept");
    repair(&sandbox, &["--accept"]).exits(0);
    assert_eq!(sandbox.files("data"), FOUR_FILES);
    assert_eq!(ids(&sandbox), "1 2 3 4 5 6 7 8 9 10");
    assert_clean(&sandbox);
}

#[test]
fn an_unreadable_file_is_kept_and_its_loss_is_told() {
    let sandbox = managed_table("PARQUET");
    sandbox.write("warehouse/t/dt=1/000001_0", "PAR1\0cut short");
    sandbox.write("warehouse/t/notes.txt", "");
    sandbox.write("warehouse/t/dt=x/000000_0", "");
    repair(&sandbox, &[]).exits(1).prints("unreadable-file");

    repair(&sandbox, &["--quarantine"])
        .exits(0)
        .prints("move aside dt=1/000001_0")
        .prints("with 2 rows");
    assert_eq!(
        kept(&sandbox),
        ["default/t/dt=1/000001_0", "default/t/dt=x/000000_0", "default/t/notes.txt"]
    );
    assert_eq!(ids(&sandbox), "1 2 2 3 3 4 4 5 6 6 7 7 8 8");
    assert_clean(&sandbox);
}

#[test]
fn a_wrong_ddl_does_not_send_the_whole_table_to_quarantine() {
    let sandbox = managed_table("PARQUET");
    crate::support::copy_tree(&sandbox.path("warehouse/t/dt=1"), &sandbox.path("data"));
    for (columns, format) in [("id DATE, name STRING", "PARQUET"), ("id INT, name STRING", "ORC")] {
        declare(&sandbox, columns, &format!("STORED AS {format}"), 1);
        repair(&sandbox, &["--quarantine"]).exits(1).prints("skep inspect");
        assert_eq!(sandbox.files("data"), FOUR_FILES);
    }
}

#[test]
fn a_loss_is_not_papered_over_and_does_not_stop_other_partitions() {
    let sandbox = managed_table("PARQUET");
    sandbox.sql("ALTER TABLE t CLUSTERED BY (id) SORTED BY (id) INTO 2 BUCKETS");
    fs::remove_file(sandbox.path("warehouse/t/dt=1/000001_0")).unwrap();
    repair(&sandbox, &["--quarantine"]).exits(1).prints("rewrite dt=2").prints("--accept");
    assert_eq!(sandbox.files("warehouse/t/dt=1").len(), 3);
    sandbox.check(&["t"]).exits(1);

    repair(&sandbox, &["--accept"]).exits(0).prints("the file has gone; it had 2 rows");
    assert_eq!(ids(&sandbox), "1 2 2 3 3 4 4 5 6 6 7 7 8 8");
    assert_clean(&sandbox);
}

#[test]
fn a_changed_file_and_a_lost_partition_are_accepted_without_a_rewrite() {
    let sandbox = managed_table("TEXTFILE");
    fs::remove_dir_all(sandbox.path("warehouse/t/dt=2")).unwrap();
    sandbox.write("warehouse/t/dt=1/000001_0", "1\x01renamed\n");
    assert_eq!(sandbox.check(&["t"]).exits(1).rules(), ["changed-file", "missing-partition"]);
    repair(&sandbox, &[]).exits(1);
    repair(&sandbox, &["--accept"]).exits(0).says("rewrote 0 partitions");
    assert_eq!(ids(&sandbox), "1 2 3 4 6 7 8");
    assert_clean(&sandbox);
}

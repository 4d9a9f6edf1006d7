//! The flags that make a table from its input.

use super::*;

const ROWS: &str = "Id,Zip,Price,Day\n2,00123,1.5,2024-01-01\n1,NA,2.25,2024-01-02\n";

#[test]
fn the_flags_create_the_table_and_the_same_command_runs_again() {
    let sandbox = Sandbox::new();
    let flags = "--null NA --partition-by day --bucket-by ID --sort-by id:desc,zip --buckets 2 --primary-key id --overwrite";
    load(&sandbox, ROWS, flags).exits(0).says("the new table default.t (2 partitions, 4 files)");
    load(&sandbox, ROWS, flags).exits(0).says("into default.t");
    assert_eq!(
        sandbox.rows("SELECT id, zip, day FROM t ORDER BY id"),
        ["1,,2024-01-02", "2,00123,2024-01-01"]
    );
    sandbox
        .try_sql("SHOW CREATE TABLE t")
        .exits(0)
        .prints("DESC")
        .prints("INTO 2 BUCKETS")
        .prints("PRIMARY KEY");
    assert_clean(&sandbox);
}

#[test]
fn a_named_partition_need_not_be_in_the_input() {
    let sandbox = Sandbox::new();
    load(&sandbox, "k\n1\n", "--stored-as parquet --partition dt=01").exits(0);
    load(&sandbox, "k\n2\n", "--stored-as parquet --partition dt=02").exits(0);
    assert_eq!(stored(&sandbox), ["dt=01/1", "dt=02/2"]);
}

#[test]
fn flags_that_disagree_with_the_table_are_refused() {
    let sandbox = Sandbox::new();
    load(&sandbox, ROWS, "--bucket-by id --buckets 2").exits(0);
    load(&sandbox, ROWS, "--append --buckets 8")
        .exits(2)
        .says("--buckets is 8, but default.t exists and has 2");
    for flags in [
        "--bucket-by zip",
        "--sort-by id",
        "--partition-by day",
        "--primary-key id",
        "--stored-as orc",
    ] {
        load(&sandbox, ROWS, &format!("--append {flags}")).exits(2).says("exists and has");
    }
    assert_eq!(stored(&sandbox).len(), 2);
}

#[test]
fn a_load_that_fails_creates_no_table() {
    let sandbox = Sandbox::new();
    load(&sandbox, ROWS, "").exits(2).says("there is no table default.t").says("--bucket-by");
    load(&sandbox, ROWS, "--bucket-by id").exits(2).says("needs --buckets");
    load(&sandbox, ROWS, "--sort-by id").exits(2).says("needs --bucket-by");
    load(&sandbox, ROWS, "--bucket-by pirce --buckets 2").exits(2).says("did you mean `price`");
    load(&sandbox, "id\n1\n1\n", "--primary-key id").exits(1);
    sandbox.run(&["load", "t", "absent.csv", "--stored-as", "orc"]).exits(2).says("absent.csv");
    load(&sandbox, ROWS, "--stored-as orc --dry-run")
        .exits(0)
        .prints("CREATE TABLE")
        .prints("create default.t");
    assert_eq!(sandbox.rows("SHOW TABLES"), [""; 0]);
    assert!(!sandbox.path("warehouse/t").exists());
}

#[test]
fn a_table_is_not_created_over_someone_elses_files() {
    let sandbox = Sandbox::new();
    sandbox.write("warehouse/t/notes.txt", "mine");
    load(&sandbox, ROWS, "--stored-as parquet --overwrite").exits(2).says("already holds files");
    assert_eq!(sandbox.files("warehouse/t"), ["notes.txt"]);
}

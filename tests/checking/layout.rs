//! Files, placement and order, on text files whose every row is in sight.

use super::*;

const BY_K: &str = "CLUSTERED BY (k) SORTED BY (k) INTO 4 BUCKETS";
/// Where each version puts the integers 1 to 8.
const PLACED_BY_1: [(&str, &str); 4] =
    [("000000_0", "4 8"), ("000001_0", "1 5"), ("000002_0", "2 6"), ("000003_0", "3 7")];
const PLACED_BY_2: [(&str, &str); 4] =
    [("000000_0", "2 6 7"), ("000001_0", "1 4 8"), ("000002_0", "3"), ("000003_0", "5")];

fn four_buckets() -> Sandbox {
    table_over(&text_table("k INT", BY_K, VERSION_1), &PLACED_BY_1)
}

#[test]
fn each_version_accepts_only_its_own_files_and_names_the_one_that_fits() {
    four_buckets().check(&[]).exits(0);
    let ddl = text_table("k INT", BY_K, VERSION_2);
    table_over(&ddl, &PLACED_BY_2).check(&[]).exits(0);
    let checked = table_over(&ddl, &PLACED_BY_1).check(&[]).exits(1);
    let counts = ["000000_0 2", "000001_0 1", "000002_0 2", "000003_0 2"];
    assert_eq!(found(&checked), counts.map(|count| format!("misplaced-row {count}")));
    checked.prints("row 2: k=5 belongs in bucket 3 of 4").prints("version 1");
}

#[test]
fn an_unstated_version_is_the_one_that_the_files_fit() {
    for (files, version) in [(PLACED_BY_1, "version 1"), (PLACED_BY_2, "version 2")] {
        let checked = table_over(&text_table("k INT", BY_K, ""), &files).check(&[]).exits(0);
        assert_eq!(found(&checked.prints(version)), ["unstated-version - 1"]);
    }
}

#[test]
fn a_key_is_hashed_by_its_declared_type() {
    let files = [("000000_0", ""), ("000001_0", "-1"), ("000002_0", "")];
    let check = |column| {
        let ddl = text_table(column, "CLUSTERED BY (k) INTO 3 BUCKETS", VERSION_1);
        table_over(&ddl, &files).check(&[])
    };
    check("k INT").exits(0);
    check("k BIGINT").exits(1).prints("k=-1 belongs in bucket 0 of 3");
}

#[test]
fn text_is_hashed_as_hive_does_and_not_by_a_stock_murmur3() {
    let ddl = text_table("k STRING", "CLUSTERED BY (k) INTO 8 BUCKETS", VERSION_2);
    let sandbox = table_over(&ddl, &[("000000_0", "café"), ("000006_0", "café")]);
    let checked = sandbox.check(&["--only", "placement"]).exits(1);
    assert_eq!(found(&checked), ["misplaced-row 000006_0 1"]);
}

fn check_order(direction: &str, rows: &str) -> Run {
    let layout = format!("CLUSTERED BY (k) SORTED BY (k {direction}) INTO 1 BUCKETS");
    table_over(&text_table("k INT", &layout, VERSION_1), &[("000000_0", rows)]).check(&[])
}

#[test]
fn nulls_sort_first_ascending_and_last_descending() {
    check_order("ASC", r"\N 1 2").exits(0);
    check_order("DESC", r"2 1 \N").exits(0);
    check_order("DESC", r"\N 2 1").exits(1);
    let checked = check_order("ASC", r"1 2 \N").exits(1);
    assert_eq!(found(&checked), ["unsorted-file 000000_0 1"]);
    checked.prints("row 3: k=NULL comes after k=2").prints("NULLS LAST");
}

#[test]
fn order_is_followed_from_one_batch_into_the_next() {
    let rows = (0..8192).chain(0..8192).chain([0]).map(|k| format!("{k} ")).collect::<String>();
    let checked = check_order("ASC", &rows).exits(1).prints("row 8193: k=0 comes after k=8191");
    assert_eq!(found(&checked), ["unsorted-file 000000_0 2"]);
}

#[test]
fn a_partition_is_its_typed_value() {
    let files = [("hour=01/a", "1"), ("hour=1/a", "2"), ("hour=2/a", "3")];
    let texts = table_over(&text_table("k INT", "PARTITIONED BY (hour STRING)", ""), &files);
    assert_eq!(files_read(&texts.check(&["--where", "hour = '1'"]).exits(0)), 1);
    texts.check(&[]).exits(0);

    let numbers = table_over(&text_table("k INT", "PARTITIONED BY (hour INT)", ""), &files);
    assert_eq!(found(&numbers.check(&[]).exits(1)), ["bad-partition hour=1 1"]);
    numbers.check(&["--where", "hour = 2"]).exits(0);
    fs::remove_dir_all(numbers.path("t/hour=1")).unwrap();
    assert_eq!(files_read(&numbers.check(&["--full", "--where", "hour = 1"]).exits(0)), 1);
}

#[test]
fn text_that_would_be_misread_is_named() {
    let sandbox = table_over(&text_table("k INT", "", ""), &[("a", "1 two 3 four")]);
    let checked = sandbox.check(&[]).exits(1).prints("line 2 has");
    assert_eq!(found(&checked), ["schema-mismatch a 2"]);
    sandbox.sql("ALTER TABLE t SET TBLPROPERTIES ('serialization.encoding'='UTF-16')");
    sandbox.try_sql("SELECT * FROM t").exits(2).says("'serialization.encoding' is \"UTF-16\"");
}

#[test]
fn a_lone_file_is_the_bucket_that_its_name_says() {
    let sandbox = table_over(&text_table("k INT", BY_K, VERSION_1), &PLACED_BY_1[1..2]);
    assert_eq!(found(&sandbox.check(&[]).exits(1)), ["missing-bucket 000000_0 3"]);
}

#[test]
fn hidden_files_and_empty_foreign_buckets_are_no_fault() {
    let sandbox = four_buckets();
    write_rows(&sandbox, &[("_SUCCESS", ""), (".000001_0.crc", "x"), ("000002_0", "")]);
    assert_eq!(found(&sandbox.check(&[]).exits(0)), NOTHING);
}

#[test]
fn each_partition_is_checked_by_its_own_bucket_count() {
    let sandbox = Sandbox::with(&format!("CREATE TABLE m (k INT) PARTITIONED BY (dt INT) {BY_K}"));
    load(&sandbox, "m", "k,dt\n1,1\n2,1\n3,1\n", &[]).exits(0);
    sandbox.sql("ALTER TABLE m CLUSTERED BY (k) SORTED BY (k) INTO 8 BUCKETS");
    load(&sandbox, "m", "k,dt\n1,2\n2,2\n3,2\n", &[]).exits(0);
    let checked = sandbox.check(&["--full"]).exits(0);
    assert_eq!((found(&checked), files_read(&checked)), (vec![], 12));
}

#[test]
fn only_changed_files_are_read_again_and_old_findings_repeat() {
    let sandbox = four_buckets();
    assert_eq!(files_read(&sandbox.check(&[])), 4);
    write_rows(&sandbox, &[("000001_0", "1 6")]);
    for (flags, read) in [(&[][..], 1), (&[], 0), (&["--full"], 4)] {
        let checked = sandbox.check(flags).exits(1);
        assert_eq!(found(&checked), ["misplaced-row 000001_0 1"]);
        assert_eq!(files_read(&checked), read);
        assert_eq!(checked.json()["summary"]["files_reused"], 4 - read);
    }
}

#[test]
fn a_narrow_check_proves_only_what_it_looked_at() {
    let sandbox = four_buckets();
    write_rows(&sandbox, &[("000001_0", "5 2")]);
    sandbox.check(&["--only", "files"]).exits(0);
    assert_eq!(sandbox.check(&["--only", "order"]).rules(), ["unsorted-file"]);
    assert_eq!(sandbox.check(&["--only", "placement"]).rules(), ["misplaced-row"]);
    assert_eq!(sandbox.check(&[]).rules(), ["misplaced-row", "unsorted-file"]);
}

#[test]
fn one_unreadable_file_does_not_stop_the_rest() {
    let sandbox = four_buckets();
    write_rows(&sandbox, &[("000000_0_copy_1.gz", "not gzip"), ("000003_0", "3 8")]);
    assert_eq!(
        sandbox.check(&[]).exits(1).rules(),
        ["misplaced-row", "several-runs", "unreadable-file"]
    );
}

#[test]
fn a_table_that_cannot_be_listed_exits_2_beside_the_findings_of_others() {
    let sandbox = table_over(&text_table("k INT", BY_K, VERSION_2), &PLACED_BY_1);
    sandbox.write("gone/a", "1\n");
    sandbox.sql("CREATE EXTERNAL TABLE gone (k INT) LOCATION 'gone'");
    fs::remove_dir_all(sandbox.path("gone")).unwrap();
    assert_eq!(sandbox.check(&[]).exits(2).says("does not exist").rules(), ["misplaced-row"]);
}

#[test]
fn a_check_that_matches_nothing_exits_2() {
    Sandbox::new().check(&[]).exits(2).says("no tables to check");
    let ddl = text_table("k INT", "PARTITIONED BY (dt INT)", "");
    let sandbox = table_over(&ddl, &[("dt=1/a", "1")]);
    sandbox.check(&["tt"]).exits(2).says("tt");
    sandbox.check(&["x*"]).exits(2).says("no table matches");
    sandbox.check(&["--where", "dt = 2"]).exits(2).says("no partition matches");
    sandbox.check(&["--where", "k = 1"]).exits(2).says("k");
    sandbox.check(&["--only", "key"]).exits(2).says("keys");
}

//! Partition values and their directories.

use super::*;

const TABLE: &str = "CREATE TABLE t (k INT) PARTITIONED BY (p STRING)";

#[test]
fn text_that_spells_one_number_twice_stays_two_partitions() {
    let sandbox = Sandbox::with(TABLE);
    load(&sandbox, "k,p\n1,04\n2,4\n", "").exits(0);
    assert_eq!(stored(&sandbox), ["p=04/1", "p=4/2"]);
}

#[test]
fn null_and_the_empty_string_share_the_default_partition() {
    let sandbox = Sandbox::with(TABLE);
    load(&sandbox, "k,p\n1,\n2,\"\"\n3,NULL\n", "").exits(0);
    let default = "p=__HIVE_DEFAULT_PARTITION__";
    assert_eq!(
        stored(&sandbox),
        ["p=NULL/3".to_owned(), format!("{default}/1"), format!("{default}/2")]
    );
    assert_eq!(sandbox.sorted_rows("SELECT k FROM t WHERE p IS NULL"), ["1", "2"]);
    assert_eq!(sandbox.rows("SELECT k FROM t WHERE p = 'NULL'"), ["3"]);
}

#[test]
fn awkward_values_stay_inside_the_table_and_read_back() {
    let sandbox = Sandbox::with(TABLE);
    let lines = ["1,../x", "2,10:02", "3,50%", "4,a b", "5,a+b", "6,a/b", "7,é"];
    load(&sandbox, csv("k,p", lines), "").exits(0);
    let expected =
        ["p=..%2Fx/1", "p=10%3A02/2", "p=50%25/3", "p=a b/4", "p=a%2Fb/6", "p=a+b/5", "p=é/7"];
    assert_eq!(stored(&sandbox), expected);
    assert_eq!(sandbox.sorted_rows("SELECT * FROM t"), lines);
}

#[test]
fn a_write_goes_to_the_directory_that_already_spells_its_value() {
    let sandbox = Sandbox::with(
        "CREATE EXTERNAL TABLE t (k INT) PARTITIONED BY (hour INT) STORED AS PARQUET",
    );
    fs::create_dir_all(sandbox.path("warehouse/t/hour=01")).unwrap();
    load(&sandbox, "k,hour\n7,1\n", "").exits(0);
    assert_eq!(stored(&sandbox), ["hour=01/7"]);
}

#[test]
fn named_and_dynamic_values_mix() {
    let sandbox = Sandbox::with("CREATE TABLE t (k INT) PARTITIONED BY (dt DATE, hour INT)");
    load(&sandbox, "k,hour\n1,0\n2,1\n", "--partition DT=2024-01-01").exits(0);
    load(&sandbox, "k,dt\n3,2024-01-02\n", "--partition hour=05").exits(0);
    assert_eq!(
        stored(&sandbox),
        ["dt=2024-01-01/hour=0/1", "dt=2024-01-01/hour=1/2", "dt=2024-01-02/hour=5/3"]
    );
}

#[test]
fn a_partition_that_cannot_be_is_refused() {
    let sandbox = Sandbox::with("CREATE TABLE t (k INT) PARTITIONED BY (hour INT, place STRING)");
    load(&sandbox, "k\n1\n", "--partition huor=1").exits(2).says("did you mean `hour`");
    load(&sandbox, "k\n1\n", "--partition hour=noon").exits(2).says("noon");
    load(&sandbox, "k\n1\n", "--partition hour=1 --partition hour=2").exits(2).says("twice");
    load(&sandbox, "k\n1\n", "--partition hour=").exits(2).says("the value is empty");
    load(&sandbox, format!("k,hour,place\n1,1,{}\n", "x".repeat(300)), "")
        .exits(2)
        .says("too long for a directory");
    assert_eq!(stored(&sandbox), [""; 0]);
}

#[test]
fn each_partition_keeps_the_bucket_count_that_it_was_written_with() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (k INT) PARTITIONED BY (dt INT) CLUSTERED BY (k) SORTED BY (k) INTO 4 BUCKETS;
         CREATE TABLE u (k INT) CLUSTERED BY (k) SORTED BY (k) INTO 4 BUCKETS",
    );
    sandbox.run_with_input(&["load", "u", "-"], csv("k", 0..10)).exits(0);
    let counts = || [1, 2, 3].map(|dt| sandbox.files(&format!("warehouse/t/dt={dt}")).len());
    let joined = || sandbox.rows("SELECT count(*), sum(t.k) FROM t JOIN u ON t.k = u.k");
    load(&sandbox, csv("k", 0..20), "--partition dt=1").exits(0);

    sandbox.sql("ALTER TABLE t CLUSTERED BY (k) SORTED BY (k) INTO 8 BUCKETS");
    load(&sandbox, csv("k,dt", (0..40).map(|n| format!("{},{}", n / 2, n % 2 + 1))), "--append")
        .exits(0);
    assert_eq!((counts(), joined()), ([4, 8, 0], vec!["30,135".to_owned()]));
    assert_clean(&sandbox);

    sandbox.sql("ALTER TABLE t CLUSTERED BY (k) SORTED BY (k) INTO 6 BUCKETS");
    load(&sandbox, csv("k", 0..20), "--partition dt=3").exits(0);
    assert_eq!((counts(), joined()), ([4, 8, 6], vec!["40,180".to_owned()]));

    load(&sandbox, csv("k", 0..20), "--partition dt=1 --overwrite").exits(0);
    assert_eq!(counts(), [6, 8, 6]);
    assert_clean(&sandbox);
}

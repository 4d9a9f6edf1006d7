use super::*;
use crate::support::{copy_tree, fixture};

fn inspect(sandbox: &Sandbox, directory: &str) -> Run {
    sandbox.run(&["inspect", directory, "--name", "t"]).exits(0)
}

/// Runs the printed DDL, and checks the table that it declares.
fn adopt(sandbox: &Sandbox, run: &Run) -> Run {
    sandbox.sql(&format!("DROP TABLE IF EXISTS t;\n{}", run.stdout));
    sandbox.check(&["t"])
}

#[test]
fn the_layout_that_a_table_was_written_with_is_found() {
    let mut random = fastrand::Rng::with_seed(5);
    let row = |_| {
        format!(
            "{},w{},{},2024-01-0{}\n",
            random.i32(..),
            random.u8(..40),
            random.u8(..9),
            random.u8(1..3)
        )
    };
    let input = format!("id,word,n,dt\n{}", (0..400).map(row).collect::<String>());
    let cases = [
        ("CLUSTERED BY (`id`) SORTED BY (`id` ASC) INTO 4 BUCKETS", "STORED AS PARQUET", "'1'"),
        (
            "CLUSTERED BY (`word`) SORTED BY (`n` DESC, `id` ASC) INTO 7 BUCKETS",
            "STORED AS ORC",
            "'2'",
        ),
        ("CLUSTERED BY (`n`, `word`) INTO 6 BUCKETS", "STORED AS PARQUET", "'2'"),
    ];
    for (buckets, format, version) in cases {
        let sandbox = Sandbox::with(&format!(
            "CREATE TABLE s (id BIGINT, word STRING, n INT) PARTITIONED BY (dt DATE) {buckets} {format} \
             TBLPROPERTIES ('bucketing_version'={version})"
        ));
        sandbox.run_with_input(&["load", "s", "-"], &input).exits(0);
        copy_tree(&sandbox.path("warehouse/s"), &sandbox.path("data"));
        let run = inspect(&sandbox, "data").prints(buckets).prints(format).prints(version);
        let run = run.prints("`id` bigint").prints("PARTITIONED BY (`dt` date)");
        adopt(&sandbox, &run).exits(0);
        assert_eq!(sandbox.sorted_rows("SELECT * FROM t"), sandbox.sorted_rows("SELECT * FROM s"));
    }
}

#[test]
fn text_gets_the_key_type_that_its_buckets_need_and_no_warehouse_is_made() {
    let sandbox = Sandbox::new();
    let row = |id: u32| (java_bucket(&id.to_string(), 5), format!("{id}|{id}.50|00{id}|\\N"));
    write_buckets(&sandbox, "my-data", 5, (0..200).map(row));
    let run = sandbox.run(&["inspect", "my-data"]).exits(0).prints("TABLE `my_data`");
    let run = run.prints("`c1` string,\n  `c2` decimal(18,2),\n  `c3` string,\n  `c4` string");
    run.prints("CLUSTERED BY (`c1`)").prints("INTO 5 BUCKETS").prints("'bucketing_version'='1'");
    assert!(!sandbox.path("warehouse").exists());
}

#[test]
fn a_header_and_a_delimiter_are_found() {
    let sandbox = Sandbox::new();
    sandbox.write("data/hour=01/a.csv", "Id;City\n1;Oslo\n2;Rome\n");
    let run =
        inspect(&sandbox, "data").prints("`id` int").prints("no buckets").prints("`hour` string");
    adopt(&sandbox, &run).exits(0);
    assert_eq!(sandbox.sorted_rows("SELECT * FROM t"), ["1,Oslo,01", "2,Rome,01"]);
}

#[test]
fn thin_evidence_is_called_thin() {
    let sandbox = Sandbox::new();
    write_buckets(&sandbox, "data", 2, [(0, "2".to_owned()), (1, "1".to_owned())]);
    assert!(!inspect(&sandbox, "data").prints("too thin").stdout.contains("CLUSTERED"));

    write_buckets(&sandbox, "data", 2, (0..100).map(|id| (id / 50, id.to_string())));
    assert!(!inspect(&sandbox, "data").prints("not to be bucketed").stdout.contains("CLUSTERED"));
}

#[test]
fn rows_astray_and_partitions_with_another_count_are_told() {
    let sandbox = Sandbox::new();
    write_buckets(&sandbox, "data/dt=1", 3, (0..90).map(|id| (id % 3, id.to_string())));
    write_buckets(
        &sandbox,
        "data/dt=2",
        4,
        (0..90).map(|id| (if id == 5 { 0 } else { id % 4 }, id.to_string())),
    );
    inspect(&sandbox, "data")
        .prints("INTO 4 BUCKETS")
        .prints("1 of 180 rows does not fit")
        .prints("dt=1 has 3");
}

#[test]
fn a_files_name_stays_inside_its_comment() {
    let sandbox = Sandbox::with("CREATE TABLE other (id INT)");
    write_eight(&sandbox, "data", VERSION_1);
    sandbox.write("data/x\nDROP TABLE other; ${y}", "1\x01a\n");
    adopt(&sandbox, &inspect(&sandbox, "data"));
    assert_eq!(sandbox.rows("SHOW TABLES").len(), 2);
}

#[test]
fn what_is_no_table_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("empty/_SUCCESS", "");
    sandbox.write("json/a", "{\"id\": 1}\n");
    sandbox.write("acid/delta_1_1/bucket_00000", "ORC\0");
    let cases = [
        ("nowhere", "no directory"),
        ("json/a", "is a file"),
        ("empty", "no data files"),
        ("json", "JSON Lines"),
        ("acid", "unsupported-layout"),
    ];
    for (directory, cause) in cases {
        sandbox.run(&["inspect", directory]).exits(2).says(cause);
    }
}

#[test]
fn the_tables_of_real_engines_are_recognised() {
    let cases = [
        ("hive/tables/orders_orc", "(`user_id`) SORTED BY (`user_id` ASC", "4 BUCKETS", "'1'"),
        ("hive/tables/users_text", "(`c1`) SORTED BY (`c1` ASC", "4 BUCKETS", "'1'"),
        (
            "hive/tables/spark_native_orders",
            "(`user_id`) SORTED BY (`user_id` ASC",
            "4 BUCKETS",
            "USING",
        ),
        ("trino/tables/sparse_v2_parquet", "Not every bucket has a file", "16 BUCKETS", "'2'"),
        ("trino/tables/words_v1_orc_varchar", "`word` varchar(", "7 BUCKETS", "'1'"),
        ("trino/tables/users_v2_orc", "(`user_id`) SORTED BY (`user_id` ASC", "8 BUCKETS", "'2'"),
        (
            "trino/tables/words_v2_orc_multi",
            "(`word`, `day`) SORTED BY (`word` DESC",
            "5 BUCKETS",
            "'2'",
        ),
    ];
    let sandbox = Sandbox::new();
    for (table, key, count, hash) in cases {
        let run = inspect(&sandbox, fixture(table).to_str().unwrap());
        adopt(&sandbox, &run.prints(key).prints(count).prints(hash)).exits(0);
    }
}

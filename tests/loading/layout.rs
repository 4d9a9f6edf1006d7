//! Where rows land, and in what order.

use super::*;

fn buckets(sandbox: &Sandbox) -> Vec<String> {
    sandbox.files("warehouse/t").iter().map(|file| rows_of(sandbox, file).join(" ")).collect()
}

fn bucketed(column: &str, count: u32, version: u8) -> Sandbox {
    Sandbox::with(&format!(
        "CREATE TABLE t (k {column}) CLUSTERED BY (k) SORTED BY (k) INTO {count} BUCKETS
         TBLPROPERTIES ('bucketing_version'='{version}')"
    ))
}

#[test]
fn each_hive_version_places_rows_as_hive_does() {
    for (version, expected) in
        [(1, ["4 8", "1 5", "2 6", "3 7"]), (2, ["2 6 7", "1 4 8", "3", "5"])]
    {
        let sandbox = bucketed("INT", 4, version);
        load(&sandbox, csv("k", (1..=8).rev()), "").exits(0);
        assert_eq!(sandbox.files("warehouse/t"), ["000000_0", "000001_0", "000002_0", "000003_0"]);
        assert_eq!(buckets(&sandbox), expected);
    }
}

#[test]
fn a_key_is_hashed_by_its_declared_type_and_not_the_inputs() {
    let source = bucketed("BIGINT", 3, 1);
    load(&source, "k\n-1\n", "").exits(0);
    assert_eq!(buckets(&source), ["-1", "", ""]);

    let sandbox = bucketed("INT", 3, 1);
    sandbox.run(&["load", "t", source.path("warehouse/t/000000_0").to_str().unwrap()]).exits(0);
    assert_eq!(buckets(&sandbox), ["", "-1", ""]);
}

#[test]
fn text_beyond_ascii_is_hashed_with_hives_signed_tail() {
    let sandbox = bucketed("STRING", 8, 2);
    load(&sandbox, "k\ncafé\n", "").exits(0);
    assert_eq!(rows_of(&sandbox, "000000_0"), ["café"]);
}

#[test]
fn nulls_come_first_ascending_and_last_descending() {
    for (direction, expected) in
        [("ASC", ["NULL,b", "1,c", "2,a"]), ("DESC", ["2,a", "1,c", "NULL,b"])]
    {
        let sandbox = Sandbox::with(&format!(
            "CREATE TABLE t (k INT, v STRING) CLUSTERED BY (v) SORTED BY (k {direction}) INTO 1 BUCKETS"
        ));
        load(&sandbox, "k,v\n2,a\n,b\n1,c\n", "").exits(0);
        assert_eq!(rows_of(&sandbox, "000000_0"), expected);

        let file = File::open(sandbox.path("warehouse/t/000000_0")).unwrap();
        let footer = SerializedFileReader::new(file).unwrap();
        let claim = &footer.metadata().row_group(0).sorting_columns().unwrap()[0];
        let descending = direction == "DESC";
        assert_eq!(
            (claim.column_idx, claim.descending, claim.nulls_first),
            (0, descending, !descending)
        );
    }
}

#[test]
fn every_format_is_written_merged_and_read_back() {
    let clauses = [
        "CLUSTERED BY (k) SORTED BY (k) INTO 3 BUCKETS STORED AS PARQUET",
        "CLUSTERED BY (k) SORTED BY (k DESC) INTO 3 BUCKETS STORED AS ORC",
        "CLUSTERED BY (k) SORTED BY (k) INTO 3 BUCKETS STORED AS TEXTFILE",
        "CLUSTERED BY (k) INTO 3 BUCKETS",
        "USING parquet CLUSTERED BY (k) SORTED BY (k) INTO 3 BUCKETS",
        "USING orc CLUSTERED BY (k) SORTED BY (k) INTO 3 BUCKETS",
    ];
    let line = |k: i32| format!("{k},v{k},2024-01-01 00:00:{k}.5");
    for clause in clauses {
        let sandbox =
            Sandbox::with(&format!("CREATE TABLE t (k INT, v STRING, at TIMESTAMP) {clause}"));
        load(&sandbox, csv("k,v,at", (10..40).step_by(2).map(line)), "").exits(0);
        load(&sandbox, csv("k,v,at", (11..40).step_by(2).map(line)), "--append").exits(0);
        assert_eq!(sandbox.files("warehouse/t").len(), 3, "{clause}");
        assert_eq!(sandbox.sorted_rows("SELECT * FROM t"), (10..40).map(line).collect::<Vec<_>>());
        assert_clean(&sandbox);
    }
}

#[test]
fn sparks_buckets_have_sparks_hash_and_names() {
    let sandbox =
        Sandbox::with("CREATE TABLE t (k INT) USING parquet CLUSTERED BY (k) INTO 4 BUCKETS");
    load(&sandbox, "k\n1\n", "").exits(0);
    // Spark's hash(1) is -559580957, which is 3 modulo 4.
    assert_eq!(buckets(&sandbox), ["", "", "", "1"]);
    let name = &sandbox.files("warehouse/t")[3];
    assert!(name.starts_with("part-00000-") && name.ends_with("_00003.c000.parquet"), "{name}");
}

#[test]
fn a_table_with_no_buckets_keeps_the_inputs_order_and_appends_a_file() {
    let sandbox = Sandbox::with("CREATE TABLE t (k INT)");
    load(&sandbox, "k\n3\n1\n2\n", "").exits(0);
    load(&sandbox, "k\n0\n", "--append").exits(0);
    assert_eq!(sandbox.files("warehouse/t"), ["000000_0", "000000_0_copy_1"]);
    assert_eq!(buckets(&sandbox), ["3 1 2", "0"]);
    assert_clean(&sandbox);
}

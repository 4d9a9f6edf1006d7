use super::*;
use crate::support::{copy_tree, shared};

const BY_ID: &str = "CLUSTERED BY (id) INTO 4 BUCKETS";

fn message(sandbox: &Sandbox, rule: &str) -> String {
    let run = sandbox.check(&["t"]).exits(1);
    let findings = run.findings(rule);
    assert!(!findings.is_empty(), "{run}");
    findings[0]["message"].as_str().unwrap().to_owned()
}

/// What follows the count in the message on misplaced rows.
fn fit(
    rows: impl IntoIterator<Item = (u32, String)>,
    files: u32,
    columns: &str,
    layout: &str,
) -> String {
    let sandbox = Sandbox::new();
    write_buckets(&sandbox, "data", files, rows);
    declare(&sandbox, columns, layout, 1);
    message(&sandbox, "misplaced-row").split_once("; ").unwrap_or_default().1.to_owned()
}

#[test]
fn the_other_bucketing_version_is_named() {
    for (buckets, written, declared) in [(VERSION_1, 1, 2), (VERSION_2, 2, 1)] {
        let sandbox = Sandbox::new();
        write_eight(&sandbox, "data", buckets);
        declare(&sandbox, "id INT, name STRING", BY_ID, declared);
        let found = message(&sandbox, "misplaced-row");
        assert!(found.ends_with(&format!("the files fit bucketing version {written}")), "{found}");
        assert_eq!(
            message(&sandbox, "misplaced-row"),
            found,
            "a finding repeats with its diagnosis"
        );
    }
}

#[test]
fn sparks_hash_is_named() {
    let sandbox = Sandbox::with(
        "CREATE TABLE s (id INT) USING parquet CLUSTERED BY (id) INTO 4 BUCKETS;
         INSERT INTO s VALUES (1), (2), (3), (4), (5), (6), (7), (8), (9), (10), (11), (12)",
    );
    copy_tree(&sandbox.path("warehouse/s"), &sandbox.path("data"));
    declare(&sandbox, "id INT", &format!("{BY_ID} STORED AS PARQUET"), 2);
    assert!(message(&sandbox, "misplaced-row").ends_with("the files fit Spark's hash"));
}

#[test]
fn another_count_type_column_or_column_order_is_named() {
    let by_count = (0..60).map(|id| (id % 3, id.to_string()));
    assert_eq!(
        fit(by_count, 3, "id INT", BY_ID),
        "the files fit bucketing version 1 with 3 buckets"
    );

    let as_text = (0..60).map(|id| (java_bucket(&id.to_string(), 4), id.to_string()));
    assert_eq!(
        fit(as_text, 4, "id INT", BY_ID),
        "the files fit bucketing version 1 with a STRING key"
    );

    // As a BIGINT, -n hashes to n - 1.
    let as_wide = (1..60).map(|n| ((n - 1) % 4, format!("-{n}")));
    assert_eq!(
        fit(as_wide, 4, "id INT", BY_ID),
        "the files fit bucketing version 1 with a BIGINT key"
    );

    let pairs = || (0..90_u32).map(|n| (n * n % 17, n * 7 % 23));
    let by_other = pairs().map(|(id, b)| (b % 4, format!("{id}|{b}")));
    assert_eq!(
        fit(by_other, 4, "id INT, b INT", BY_ID),
        "the files fit bucketing version 1 with the key (b)"
    );

    let swapped = pairs().map(|(a, b)| ((b * 31 + a) % 7, format!("{a}|{b}")));
    assert_eq!(
        fit(swapped, 7, "a INT, b INT", "CLUSTERED BY (a, b) INTO 7 BUCKETS"),
        "the files fit bucketing version 1 with the key (b, a)"
    );
}

#[test]
fn files_under_each_others_names_are_named() {
    let rows = (0..40).map(|id| ([0, 2, 1, 3][id % 4], id.to_string()));
    assert_eq!(
        fit(rows, 4, "id INT", BY_ID),
        "the files fit, but their names are in the wrong order: 000001_0 holds bucket 2, 000002_0 holds bucket 1"
    );
}

#[test]
fn nothing_is_claimed_that_any_row_contradicts() {
    let one_astray = (0..60).map(|id| (if id == 30 { 0 } else { id % 4 }, id.to_string()));
    assert_eq!(fit(one_astray, 4, "id INT", BY_ID), "");

    // The last row lies beyond any sample.
    let nearly_three =
        (0..30_000).map(|id| (if id == 29_999 { 0 } else { id % 3 }, id.to_string()));
    assert_eq!(fit(nearly_three, 3, "id INT", BY_ID), "");
}

#[test]
fn the_order_that_a_file_has_is_named() {
    let cases = [
        ("1|1 2|1 \\N|1", "a", "the order (a ASC NULLS LAST)"),
        ("2|1 1|1 \\N|1", "a", "the order (a DESC)"),
        ("\\N|1 2|1 1|1", "a DESC", "the order (a DESC NULLS FIRST)"),
        ("1|1 10|1 2|1", "a", "the order (a ASC as text)"),
        ("1|2 1|1 2|2 2|1", "a, b", "the order (a ASC, b DESC)"),
        ("1|1 2|1 1|2 2|2", "a, b", "the order (b ASC, a ASC)"),
        ("1|2 1|1 1|3 2|1", "a, b", "only the order (a ASC)"),
    ];
    let sandbox = Sandbox::new();
    for (rows, declared, fits) in cases {
        write_buckets(&sandbox, "data", 1, rows.split(' ').map(|row| (0, row.to_owned())));
        declare(
            &sandbox,
            "a INT, b INT",
            &format!("CLUSTERED BY (a) SORTED BY ({declared}) INTO 1 BUCKETS"),
            1,
        );
        let found = message(&sandbox, "unsorted-file");
        assert!(found.ends_with(&format!("; the file fits {fits}")), "{rows}: {found}");
    }
}

#[test]
#[ignore = "reads Hive's own test files in ../shared"]
fn hives_bucket_map_join_files_are_diagnosed_and_repaired() {
    let sandbox = Sandbox::new();
    copy_tree(&shared("public/hive/bmj"), &sandbox.path("data"));
    let lines = |sandbox: &Sandbox| {
        let all: Vec<u8> =
            contents(sandbox, "data").into_iter().flat_map(|(_, bytes)| bytes).collect();
        let mut lines: Vec<_> =
            String::from_utf8(all).unwrap().lines().map(str::to_owned).collect();
        lines.sort();
        lines
    };
    let before = lines(&sandbox);
    declare(&sandbox, "key INT, value STRING", "CLUSTERED BY (key) INTO 4 BUCKETS", 2);
    let findings = sandbox.check(&["t"]).exits(1).findings("misplaced-row");
    assert_eq!(findings.iter().map(|found| found["count"].as_u64().unwrap()).sum::<u64>(), 396);
    assert!(
        message(&sandbox, "misplaced-row").ends_with("fit bucketing version 1 with a STRING key")
    );

    repair(&sandbox, &[]).exits(0).prints("500 rows in 4 files");
    assert_clean(&sandbox);
    assert_eq!((before.len(), lines(&sandbox)), (500, before));
}

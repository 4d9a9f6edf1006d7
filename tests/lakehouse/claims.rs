//! False claims, deletes, and what a check has to read again.

use serde_json::Value;

use super::{declare, files_read, forging};
use crate::support::Sandbox;

#[test]
#[ignore = "needs the Python package pyiceberg"]
fn each_forged_claim_is_found_and_changes_no_answer() {
    let sandbox = Sandbox::new();
    let kinds = "strays bucket count day order bounds rows nulls size repeated duplicate";
    let cases = forging(
        &sandbox,
        &format!("[forge(kind, seed) for kind in '{kinds}'.split() for seed in range(2)]"),
    );
    assert_eq!(cases.lines().count(), 22);
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let text = |field: &str| case[field].as_str().unwrap();
        let keys: Vec<_> =
            case["keys"].as_array().unwrap().iter().map(|key| key.as_i64().unwrap()).collect();
        let twins = |key: &i64| keys.iter().filter(|other| *other == key).count();
        sandbox
            .sql(&format!("DROP TABLE IF EXISTS t; {}", declare("t", "iceberg", text("metadata"))));
        let ends = [keys[keys.len().min(201) - 1], keys[keys.len() - 1]];
        let query = format!(
            "SET hive.auto.convert.join=false; SELECT (SELECT count(*) FROM t), (SELECT count(*) FROM t WHERE id IN ({}, {}) AND v IS NOT NULL AND day < 3), (SELECT count(*) FROM t a JOIN t b ON a.id = b.id)",
            ends[0], ends[1]
        );
        let expected = [format!(
            "{},{},{}",
            keys.len(),
            keys.iter().filter(|key| ends.contains(key)).count(),
            keys.iter().map(twins).sum::<usize>()
        )];
        assert_eq!(sandbox.rows(&query), expected, "{case}");
        for _first_and_from_proofs in 0..2 {
            let check = sandbox.check(&["t"]).exits(1);
            assert_eq!(check.rules(), [text("rule")], "{check}");
            let [found] = &check.findings(text("rule"))[..] else { panic!("{check}") };
            assert_eq!(
                [&found["count"], &found["snapshot"]],
                [&case["count"], &case["snapshot"]],
                "{check}"
            );
            assert!(found["message"].as_str().unwrap().contains(text("says")), "{check}");
            assert!(text("rule") == "duplicate-key" || found["file"] == case["file"], "{check}");
        }
        assert_eq!(sandbox.rows(&query), expected, "{case}");
        if ["misplaced-row", "unsorted-file"].contains(&text("rule")) {
            let rows = format!("rows/{}", text("snapshot"));
            sandbox.check(&["t", "--rows-to", &rows]).exits(1);
            assert_eq!(
                sandbox.rows(&format!("SELECT count(*) FROM '{rows}/*.parquet'")),
                [case["count"].to_string()]
            );
        }
    }
}

#[test]
#[ignore = "needs the Python package pyiceberg"]
fn keys_are_of_live_rows_and_a_night_reads_what_changed() {
    let sandbox = Sandbox::new();
    let nights = forging(
        &sandbox,
        r#"
table = create("t")
night = lambda: print(table.metadata_location)
for day in range(3):
    append(table, range(day * 100, day * 100 + 100), day)
night()
append(table, range(300, 400), 3); night()
delete_equal(table, [7], 0); night()
append(table, [7], 0); night()
# The delete is in another partition than the row that it is meant for.
delete_equal(table, [150], 2); append(table, [150], 2); night()
delete_equal(table, [150], 1); night()
commit(table, [write(table, {"id": [None], "day": [0], "v": ["x"]}, (0, 0))]); night()
"#,
    );
    let expected = [
        (12, 300, ""),
        (4, 400, ""),
        (0, 399, ""),
        (2, 400, ""),
        (3, 401, "duplicate-key"),
        (4, 400, ""),
        (3, 401, "misplaced-row null-key"),
    ];
    assert_eq!(nights.lines().count(), expected.len());
    sandbox.sql(&declare("t", "iceberg", nights.lines().next().unwrap()));
    for (metadata, (most_files, rows, rule)) in nights.lines().zip(expected) {
        sandbox.sql(&format!("ALTER TABLE t SET LOCATION '{metadata}'"));
        for check in [sandbox.check(&["t"]), sandbox.check(&[metadata, "--state", "state"])] {
            assert_eq!(check.rules().join(" "), rule, "{check}");
            // A key that is stored twice is looked at again when its directory changes, or after a refutation.
            assert!(files_read(&check) <= most_files, "{check}");
        }
        assert_eq!(sandbox.check(&[metadata]).rules().join(" "), rule);
        assert_eq!(sandbox.rows("SELECT count(*) FROM t"), [rows.to_string()]);
    }
}

#[test]
#[ignore = "needs the Python package pyiceberg"]
fn a_false_manifest_list_and_an_unknown_feature_are_named() {
    let sandbox = Sandbox::new();
    let printed = forging(
        &sandbox,
        r#"
table = create("t")
true = manifest.ManifestWriter.to_manifest_file
def false(writer):
    listed = true(writer)
    listed.partitions[0][2] = to_bytes(LongType(), 9)
    return listed
with mock.patch.object(manifest.ManifestWriter, "to_manifest_file", false):
    append(table, range(20), 1)
print(table.metadata_location)
commit(table, [rows(table, [50], 1, bucket(50), file_format=manifest.FileFormat.AVRO)])
print(table.metadata_location)
"#,
    );
    let [false_list, avro] = printed.lines().collect::<Vec<_>>()[..] else { panic!("{printed}") };
    sandbox.check(&[false_list]).exits(1).prints("its lower bound of `day` is 9, but a file has 1");
    assert_eq!(sandbox.rows(&format!("SELECT count(*) FROM '{false_list}' WHERE day = 1")), ["20"]);
    assert_eq!(sandbox.check(&[avro]).exits(1).prints("AVRO").rules(), ["unsupported-layout"]);
    sandbox.try_sql(&format!("SELECT * FROM '{avro}'")).exits(2).says("AVRO");
}

//! Following skep's own help takes no sound row out of a table.

use super::{rows, skep};
use crate::support::Sandbox;

/// With Hive's first hash an integer is its own hash.
const BUCKETED: &str = "CREATE EXTERNAL TABLE t (id INT) CLUSTERED BY (id) INTO 2 BUCKETS
    LOCATION 'x' TBLPROPERTIES ('bucketing_version'='1')";

fn inherited() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("x/000000_0", "2\n");
    sandbox.write("x/000001_0", "1\n3\n");
    sandbox.sql(BUCKETED);
    sandbox
}

#[test]
fn a_second_attempt_is_a_stray_only_if_it_repeats_the_rows() {
    let attempts =
        [("3\n1\n", true, &["1", "2", "3"][..]), ("5\n7\n", false, &["1", "2", "3", "5", "7"])];
    for (content, is_stray, expected) in attempts {
        let sandbox = inherited();
        sandbox.write("x/000001_1", content);
        assert_eq!(!sandbox.check(&[]).findings("stray-file").is_empty(), is_stray);
        skep(&sandbox, "repair t --quarantine").exits(0);
        assert_eq!(rows(&sandbox), expected);
    }
}

#[test]
fn a_forgotten_partition_clause_is_named_and_nothing_moves() {
    let sandbox = Sandbox::new();
    sandbox.write("x/dt=1/000000_0", "2\n");
    sandbox.sql("CREATE EXTERNAL TABLE t (id INT) LOCATION 'x'");
    let report = skep(&sandbox, "check").exits(1).prints("PARTITIONED BY lacks `dt`");
    assert!(!report.stdout.contains("--quarantine"), "{report}");
    assert_ne!(skep(&sandbox, "repair t --quarantine").code, Some(0));
    sandbox.try_sql("INSERT OVERWRITE TABLE t VALUES (1)").exits(2).says("`dt`");
    assert_eq!(sandbox.files("x"), ["dt=1/000000_0"]);
}

#[test]
fn a_file_in_a_codec_that_skep_lacks_is_not_quarantined() {
    let sandbox = inherited();
    sandbox.write("x/000001_0_copy_1.lzo", b"\x89LZO\x00\r\n\x1a\n");
    let report = skep(&sandbox, "check").exits(1);
    assert!(!report.stdout.contains("--quarantine"), "{report}");
    assert_ne!(skep(&sandbox, "repair t --quarantine").code, Some(0));
    assert_eq!(sandbox.files("x"), ["000000_0", "000001_0", "000001_0_copy_1.lzo"]);
}

#[test]
fn rebucketing_an_external_table_needs_force_and_prints_the_other_catalogs_statement() {
    let changes = [
        ("CLUSTERED BY (id) INTO 4 BUCKETS", "INTO 4 BUCKETS"),
        ("SET TBLPROPERTIES ('bucketing_version'='2')", "'bucketing_version'='2'"),
    ];
    for (change, needed) in changes {
        let sandbox = inherited();
        sandbox.sql(&format!("ALTER TABLE t {change}"));
        skep(&sandbox, "repair t").exits(2).says("--force").says(needed);
        sandbox.try_sql("INSERT OVERWRITE TABLE t VALUES (1)").exits(2).says("skep.force");
        assert_eq!(std::fs::read(sandbox.path("x/000001_0")).unwrap(), b"1\n3\n");
        skep(&sandbox, "repair t --force").exits(0).prints(needed);
        sandbox.sql("INSERT INTO t VALUES (4)");
        assert_eq!(rows(&sandbox), ["1", "2", "3", "4"]);
    }
}

#[test]
fn no_export_lets_another_catalog_purge_the_files() {
    let sandbox = inherited();
    sandbox.sql("ALTER TABLE t SET TBLPROPERTIES ('external.table.purge'='true')");
    for engine in ["hive", "spark", "trino", "glue"] {
        let exported = skep(&sandbox, &format!("export t --for {engine}")).exits(0);
        assert!(!exported.stdout.contains("table.purge"), "{exported}");
    }
}

#[test]
fn a_rejected_binary_value_loads_back_as_it_was() {
    let sandbox = Sandbox::with(
        "CREATE TABLE s AS SELECT 300 AS id, unhex('00FF10') AS b, array(unhex('FE')) AS a
           UNION ALL SELECT 301, cast('skep-hex:41' AS BINARY), array(unhex('41'));
         CREATE TABLE narrow (id TINYINT, b BINARY, a ARRAY<BINARY>);
         CREATE TABLE wide (id INT, b BINARY, a ARRAY<BINARY>)",
    );
    skep(&sandbox, "load narrow warehouse/s --rejects bad.csv");
    skep(&sandbox, "load wide bad.csv").exits(0);
    let values = |table| sandbox.sorted_rows(&format!("SELECT id, hex(b), hex(a[0]) FROM {table}"));
    assert_eq!(values("wide"), ["300,00FF10,FE", "301,736B65702D6865783A3431,41"]);
}

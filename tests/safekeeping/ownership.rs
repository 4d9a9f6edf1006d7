//! What a statement may remove, and what makes it refuse.

use super::{ROWS, TABLE, holding, link, rows, skep};
use crate::support::Sandbox;

const REPLACING: [&str; 2] =
    ["TRUNCATE TABLE t", "INSERT OVERWRITE TABLE t PARTITION (p=2) VALUES (9, 'z')"];

#[test]
fn a_drop_leaves_every_file_that_skep_did_not_write() {
    let drops = [
        ("d/t", "DROP TABLE d.t PURGE"),
        ("d/t", "DROP DATABASE d CASCADE"),
        ("d/t", "ALTER TABLE d.t DROP PARTITION (p > 0) PURGE"),
        ("d/u", "ALTER TABLE d.t RENAME TO d.u; DROP TABLE d.u"),
    ];
    for (home, statement) in drops {
        let sandbox = Sandbox::with(&format!("CREATE DATABASE d LOCATION 'd'; USE d; {TABLE}"));
        let theirs = ["_mine", "p=1/000000_0_copy_1", "p=2/000000_0", "p=3/x", "reports/q3.xlsx"];
        for name in theirs {
            sandbox.write(&format!("d/t/{name}"), "7\x01theirs\n");
        }
        sandbox.sql(statement);
        skep(&sandbox, "gc --all").exits(0);
        assert_eq!(sandbox.files("d"), theirs.map(|name| format!("{}/{name}", &home[2..])));
    }
}

#[test]
fn a_partition_in_which_files_stay_is_dropped_all_the_same() {
    let sandbox = Sandbox::with(TABLE);
    sandbox.write("warehouse/t/p=1/000000_0_copy_1", "7\x01theirs\n");
    sandbox.sql("ALTER TABLE t DROP PARTITION (p=1)");
    assert_eq!(rows(&sandbox), ["3,c,2"]);
}

#[test]
fn an_overwrite_keeps_the_strays_of_its_partition_for_good() {
    for statement in REPLACING {
        let sandbox = Sandbox::with(TABLE);
        sandbox.write("warehouse/t/p=2/notes.md", "precious");
        sandbox.write("warehouse/t/p=2/old/notes.md", "precious");
        sandbox.try_sql(&format!("SET skep.trash.hours=0; {statement}")).exits(0).says("kept");
        let found = holding(&sandbox, "precious");
        assert_eq!(found.len(), 2);
        assert!(found.iter().all(|path| path.starts_with("warehouse/.skep/kept/")), "{found:?}");
    }
}

#[test]
fn a_load_never_moves_its_own_input() {
    let sandbox = Sandbox::new();
    sandbox.write("data/orders.csv", "a\n1\n");
    link(&sandbox, "alias.csv", "data/orders.csv");
    sandbox.sql("CREATE TABLE t (a INT) STORED AS PARQUET LOCATION 'data'");
    for input in ["data/orders.csv", "alias.csv", "data", "data/../data/*.csv"] {
        skep(&sandbox, &format!("load t {input} --overwrite")).exits(2).says("Move the input");
    }
    sandbox.try_sql("LOAD DATA LOCAL INPATH 'data/orders.csv' OVERWRITE INTO TABLE t").exits(2);
    assert_eq!(sandbox.files("data"), ["orders.csv"]);
}

#[test]
fn nothing_behind_a_link_moves() {
    let sandbox = Sandbox::with(&TABLE.replace(", (3, 'c', 2)", ""));
    sandbox.write("theirs/000000_0", "3\x01c\n");
    link(&sandbox, "warehouse/t/p=2", "theirs");
    for statement in REPLACING {
        sandbox.try_sql(statement).exits(2).says("is a symbolic link");
        assert_eq!(rows(&sandbox), ROWS);
    }
    sandbox.sql("ALTER TABLE t DROP PARTITION (p=2) PURGE; DROP TABLE t PURGE");
    assert_eq!(sandbox.files("theirs"), ["000000_0"]);
}

#[test]
fn files_that_another_table_reads_stay_until_that_table_has_gone() {
    let sandbox = Sandbox::with(TABLE);
    sandbox.sql("CREATE EXTERNAL TABLE day (id INT, v STRING) LOCATION 'warehouse/t/p=2'");
    for statement in REPLACING.into_iter().chain(["DROP TABLE t", "ALTER TABLE t RENAME TO u"]) {
        sandbox.try_sql(statement).exits(2).says("default.day");
    }
    sandbox.try_sql("INSERT OVERWRITE TABLE day VALUES (9, 'z')").exits(2).says("default.t");
    assert_eq!(rows(&sandbox), ROWS);
    assert_eq!(sandbox.rows("SELECT * FROM day"), ["3,c"]);
    sandbox.sql("DROP TABLE day; TRUNCATE TABLE t");
}

#[test]
fn a_quarantine_spares_the_warehouse_and_tables_within() {
    let sandbox = Sandbox::new();
    sandbox.write("p=1/000000_0", "1\n");
    sandbox.write("f/p=1/000000_0", "1\n");
    sandbox.write("f/other/rows", "2\n");
    sandbox.sql(
        "CREATE EXTERNAL TABLE e (a INT) PARTITIONED BY (p INT) LOCATION '.';
         CREATE EXTERNAL TABLE f (a INT) PARTITIONED BY (p INT) LOCATION 'f';
         CREATE EXTERNAL TABLE o (a INT) LOCATION 'f/other'",
    );
    skep(&sandbox, "repair e --quarantine").exits(2);
    skep(&sandbox, "repair f --quarantine").exits(2).says("default.o");
    assert_eq!(sandbox.rows("SELECT * FROM e"), ["1,1"]);
    assert_eq!(sandbox.rows("SELECT * FROM o"), ["2"]);
}

#[test]
fn another_warehouses_managed_table_is_not_written() {
    let (theirs, sandbox) = (Sandbox::with(TABLE), Sandbox::new());
    sandbox.sql(&format!(
        "CREATE EXTERNAL TABLE t (id INT, v STRING) PARTITIONED BY (p INT) LOCATION '{}';
         CREATE EXTERNAL TABLE whole (a INT) LOCATION '{}'",
        theirs.path("warehouse/t").display(),
        theirs.path("").display()
    ));
    sandbox.try_sql(REPLACING[1]).exits(2).says("files of the warehouse");
    sandbox.try_sql("INSERT OVERWRITE TABLE whole VALUES (1)").exits(2);
    assert_eq!(rows(&theirs), ROWS);
}

#[test]
fn folders_of_other_table_formats_are_never_written() {
    let marks = [
        "_delta_log/00000000000000000000.json",
        ".hoodie/hoodie.properties",
        "metadata/v1.metadata.json",
    ];
    for mark in marks {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("x/{mark}"), "{}");
        sandbox.write("x/data/000000_0", "1\n1\n");
        sandbox.write("in.csv", "a\n5\n");
        let before = sandbox.files("x");
        for (table, location) in [("root", "x"), ("inner", "x/data")] {
            sandbox.sql(&format!("CREATE EXTERNAL TABLE {table} (a INT) LOCATION '{location}'"));
            for flag in ["--append", "--overwrite"] {
                let load = skep(&sandbox, &format!("load {table} in.csv {flag}"));
                load.exits(2).says("unsupported-layout");
            }
        }
        assert!(sandbox.check(&["root"]).rules().contains(&"unsupported-layout".into()));
        assert_ne!(skep(&sandbox, "repair root --quarantine --accept").code, Some(0));
        sandbox.try_sql("INSERT OVERWRITE DIRECTORY 'x/data/out' SELECT 1").exits(2);
        assert_eq!(sandbox.files("x"), before, "{mark}");
    }
}

#[test]
fn rows_in_a_subdirectory_are_not_moved_out_by_an_append_or_a_quarantine() {
    let sandbox = Sandbox::new();
    sandbox.write("x/p=1/more/000000_0", "1\n");
    sandbox.write("in.csv", "a,p\n5,1\n");
    sandbox.sql("CREATE EXTERNAL TABLE t (a INT) PARTITIONED BY (p INT) LOCATION 'x'");
    for line in ["load t in.csv", "load t in.csv --append", "repair t --quarantine"] {
        assert_ne!(skep(&sandbox, line).code, Some(0), "{line}");
    }
    skep(&sandbox, "load t in.csv --overwrite").exits(2).says("cannot be counted");
    assert_eq!(sandbox.files("x"), ["p=1/more/000000_0"]);
}

//! Formats, compression, and the ways to name many files.

use std::fs;

use super::*;
use crate::support::python;

#[test]
fn json_lines_and_columnar_files_give_the_same_table() {
    let sandbox = Sandbox::with(ORDERS);
    let json = r#"{"ID": 1, "customer": "Zo\u00eb", "amount": 1234.5, "paid": true, "day": "2024-03-25", "seen": "2024-03-25T08:30:00Z"}
        {"seen": "2024-04-03 23:00:00.5", "day": "2024-04-03", "paid": false, "amount": "-0.75", "id": 2}"#;
    sandbox.run_with_input(&["load", "t", "-"], json).exits(0);
    assert_eq!(table(&sandbox), CLEAN);

    for format in ["parquet", "orc"] {
        sandbox.sql(&format!("CREATE TABLE {format}_copy STORED AS {format} AS SELECT * FROM t"));
        let file = fs::read(sandbox.path(&format!("warehouse/{format}_copy/000000_0"))).unwrap();
        sandbox.run_with_input(&["load", "t", "-", "--overwrite"], &file).exits(0);
        assert_eq!(table(&sandbox), CLEAN);
        load(&sandbox, &file[..file.len() - 20], &[]).exits(2).says("in.csv");
    }
}

#[test]
fn a_file_with_the_placeholder_names_of_old_hive_loads_by_position() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (id INT, name STRING);
         CREATE TABLE old (`_col0` INT, `_col1` STRING) STORED AS ORC;
         INSERT INTO old VALUES (1, 'a')",
    );
    sandbox.run(&["load", "t", "warehouse/old"]).exits(0);
    assert_eq!(table(&sandbox), "id,name\n1,a\n");
}

#[test]
fn globs_and_folders_name_many_files() {
    let sandbox = Sandbox::with("CREATE TABLE t (id INT) PARTITIONED BY (dt STRING)");
    sandbox.write("in/dt=a%2Fb/1.csv", "id\n1\n");
    sandbox.write("in/dt=c/2.jsonl", "{\"id\": 2}\n");
    sandbox.write("in/dt=c/_SUCCESS", "done");
    for inputs in [&["in"][..], &["in/*/*"], &["in/dt=c/2.jsonl", "in/*/[12].*"]] {
        sandbox.run(&[&["load", "t", "--overwrite"], inputs].concat()).exits(0);
        assert_eq!(table(&sandbox), "id,dt\n1,a/b\n2,c\n");
    }
    sandbox.run(&["load", "t", "in/*.tsv"]).exits(2).says("no file matches");
}

#[test]
fn the_spelling_of_a_path_adds_no_hidden_or_repeated_file() {
    let sandbox = Sandbox::with("CREATE TABLE t (id INT)");
    sandbox.write("in/new.csv", "id\n1\n");
    sandbox.write("in/.old.csv", "id\n2\n");
    let uri = format!("file://{}/*.csv", sandbox.path("in").display());
    for (inputs, rows) in [
        (&["./in/*"][..], "id\n1\n"),
        (&["in/../in/*.csv", "in/new.csv"], "id\n1\n"),
        (&[uri.as_str()], "id\n1\n"),
        (&["./in/.o*"], "id\n2\n"),
    ] {
        sandbox.run(&[&["load", "t", "--overwrite"], inputs].concat()).exits(0);
        assert_eq!(table(&sandbox), rows, "{inputs:?}");
    }
}

#[test]
#[ignore = "needs Python with DuckDB and Polars"]
fn the_exports_of_other_tools_give_the_same_table() {
    const EXPORT: &str = r#"
import duckdb, polars, pyarrow.orc
rows = duckdb.sql("FROM read_csv('clean.csv', types={'amount': 'DECIMAL(8,2)'})")
for name in ["csv.gz", "csv.zst", "jsonl", "jsonl.gz", "parquet"]:
    form = "json" if "json" in name else name.split(".")[0]
    duckdb.sql(f"COPY rows TO 'out/duckdb.{name}' (FORMAT {form})")
frame = rows.pl()
frame.write_csv("out/polars.tsv", separator="\t")
frame.write_ndjson("out/polars.ndjson")
frame.write_parquet("out/polars.parquet")
pyarrow.orc.write_table(frame.to_arrow(compat_level=polars.CompatLevel.oldest()), "out/arrow.orc")
"#;
    let sandbox = Sandbox::with(ORDERS);
    sandbox.write("clean.csv", CLEAN);
    fs::create_dir(sandbox.path("out")).unwrap();
    Run::of(sandbox.program(python()).args(["-c", EXPORT])).exits(0);
    assert_eq!(sandbox.files("out").len(), 9);
    for name in sandbox.files("out") {
        sandbox.run(&["load", "t", &format!("out/{name}"), "--overwrite"]).exits(0);
        assert_eq!(table(&sandbox), CLEAN, "{name}");
    }
}

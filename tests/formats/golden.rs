//! Tables that real Hive, Spark and Trino wrote, against what those engines read back.

use std::collections::BTreeMap;
use std::fs;

use itertools::Itertools;
use serde_json::Value;

use super::{ddl_at, pairs_buckets};
use crate::support::{Sandbox, copy_tree, fixture};

/// A warehouse with every table of one engine's folder, and the answers recorded for them.
fn registered(engine: &str) -> (Sandbox, Value) {
    let folder = fixture(engine).join("tables");
    let paths = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let script =
        paths.filter(|path| path.is_dir() && path.with_extension("sql").exists()).map(|table| {
            let name = table.file_name().unwrap().to_str().unwrap();
            let unit =
                format!("ALTER TABLE {name} SET TBLPROPERTIES ('skep.timestamp.unit'='ns');");
            ddl_at(&table.with_extension("sql"), &table)
                + if name.contains("types") { &unit } else { "" }
        });
    let expected = fs::read(folder.join("expected.json")).unwrap();
    (Sandbox::with(&script.collect::<String>()), serde_json::from_slice(&expected).unwrap())
}

/// The tables that a full check finds errors in, each with the rule and the message.
fn errors(sandbox: &Sandbox) -> Vec<[String; 3]> {
    let report = sandbox.check(&["--full"]).exits(1).json();
    let errors = report["findings"].as_array().unwrap().iter().filter(|f| f["severity"] == "error");
    errors
        .map(|f| {
            [&f["table"], &f["rule"], &f["examples"][0]]
                .map(|text| text.as_str().unwrap_or_default().into())
        })
        .collect()
}

/// Runs queries of one row each in one process, and compares that row.
#[track_caller]
fn assert_answers(sandbox: &Sandbox, cases: &[(String, String)]) {
    let output = sandbox.sql(&cases.iter().map(|(query, _)| query).join(";\n"));
    let rows = output.lines().filter(|line| !line.is_empty()).skip(1).step_by(2).collect_vec();
    assert_eq!(rows.len(), cases.len(), "{output}");
    for (row, (query, expected)) in rows.into_iter().zip(cases) {
        assert_eq!(row, expected, "{query}");
    }
}

/// Hive pads CHAR, prints the default partition by its name, and the least double with two digits.
fn recorded_rows(table: &str, tsv: &str) -> Vec<Vec<String>> {
    let char_column = match table {
        "char_order_text" => Some(1),
        _ => table.starts_with("all_types").then_some(12),
    };
    let cell = |(at, cell): (usize, &str)| match cell {
        "__HIVE_DEFAULT_PARTITION__" => "NULL".to_owned(),
        "4.9E-324" => "5.0E-324".to_owned(),
        _ if Some(at) == char_column => cell.trim_end_matches(' ').to_owned(),
        _ => cell.to_owned(),
    };
    tsv.lines()
        .map(|line| line.split('\t').skip(1).enumerate().map(cell).collect())
        .sorted()
        .collect()
}

fn printed_rows(json: &str) -> Vec<Vec<String>> {
    let cell = |cell: &serde_json::value::RawValue| match serde_json::from_str(cell.get()) {
        Ok(Value::Null) => "NULL".to_owned(),
        Ok(Value::String(text)) => text,
        _ => cell.get().to_owned(),
    };
    let row = |line: &str| {
        let line = line.trim().trim_end_matches(',');
        let names: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
        let cells: BTreeMap<String, &serde_json::value::RawValue> =
            serde_json::from_str(line).unwrap();
        names.keys().map(|name| cell(cells[name])).collect()
    };
    json.lines().filter(|line| line.trim().starts_with('{')).map(row).sorted().collect()
}

#[test]
fn hive_and_spark_tables_give_the_rows_that_their_engines_read() {
    let (sandbox, expected) = registered("hive");
    let mut compared = 0;
    for table in expected["row_counts"].as_object().unwrap().keys() {
        let Ok(tsv) = fs::read_to_string(fixture(&format!("hive/tables/{table}.rows.tsv"))) else {
            continue;
        };
        let run =
            sandbox.run(&["sql", "--format", "json", "-e", &format!("SELECT * FROM {table}")]);
        assert_eq!(printed_rows(&run.exits(0).stdout), recorded_rows(table, &tsv), "{table}");
        compared += 1;
    }
    assert_eq!(compared, 23);
}

#[test]
fn hive_and_spark_tables_check_clean_and_give_the_recorded_answers() {
    let (sandbox, expected) = registered("hive");
    let counts = expected["row_counts"].as_object().unwrap().iter();
    let counts = counts.filter(|(table, _)| *table != "pets_rc");
    let mut cases =
        counts.map(|(t, n)| (format!("SELECT count(*) FROM {t}"), n.to_string())).collect_vec();
    let pairs = [
        ("orders_orc", "users_orc"),
        ("orders_parquet", "users_text"),
        ("orders_text", "users_8_orc"),
        ("orders_orc", "users_copy_orc"),
        ("spark_native_orders", "spark_hive_users"),
    ];
    for (query, (orders, users)) in
        expected["queries"].as_array().unwrap().iter().cartesian_product(pairs)
    {
        let sql = query["sql"]
            .as_str()
            .unwrap()
            .replace("orders_orc", orders)
            .replace("users_orc", users);
        let row = query["rows"][0].as_array().unwrap().iter().filter_map(Value::as_str).join(",");
        cases.push((sql, row));
    }
    assert_answers(&sandbox, &cases);

    let failing = errors(&sandbox).into_iter().map(|[table, rule, _]| [table, rule]).unique();
    assert_eq!(failing.collect_vec(), [["default.pets_rc", "unsupported-layout"]]);
    sandbox.try_sql("SELECT count(*) FROM pets_rc").exits(2).says("RCFILE");
    assert!(pairs_buckets(&sandbox, expected["queries"][0]["sql"].as_str().unwrap()));
    assert_answers(&sandbox, &cases);
}

#[test]
fn trino_tables_check_clean_but_for_nan_first_and_give_the_recorded_answers() {
    let (sandbox, expected) = registered("trino");
    let errors = errors(&sandbox);
    assert!(!errors.is_empty());
    for [table, rule, message] in errors {
        assert_eq!([table, rule], ["default.types_v2_parquet", "unsorted-file"]);
        assert!(message.contains("NaN"), "{message}");
    }

    let mut cases = Vec::new();
    for (table, facts) in expected["tables"].as_object().unwrap() {
        let key = match &table[..5] {
            "words" => "word",
            "types" => "d",
            _ => "user_id",
        };
        let counts = format!("SELECT count(*), count(*) - count({key}) FROM {table}");
        cases.push((counts, format!("{},{}", facts["rows"], facts["null_first_key"])));
    }
    for join in expected["joins"].as_array().unwrap() {
        let [left, right] = [0, 1].map(|side| join["tables"][side].as_str().unwrap());
        for (kind, rows) in join["rows"].as_object().unwrap() {
            let on = "ON a.user_id = b.user_id";
            cases.push((
                format!("SELECT count(*) FROM {left} a {kind} JOIN {right} b {on}"),
                rows.to_string(),
            ));
        }
    }
    assert_answers(&sandbox, &cases);
}

#[test]
fn hives_own_ddl_pastes_in_and_dropping_the_table_keeps_its_files() {
    let sandbox = Sandbox::new();
    copy_tree(&fixture("hive/tables/pets_orc"), &sandbox.path("pets_orc"));
    let ddl = fs::read_to_string(fixture("hive/show-create-table.sql")).unwrap();
    let ddl = ddl.replace("/warehouse/pets_orc", sandbox.path("pets_orc").to_str().unwrap());
    sandbox.try_sql(&ddl).exits(0).says("external");
    assert_eq!(sandbox.rows("SELECT count(*) FROM pets_orc"), ["60"]);
    sandbox.check(&[]).exits(0);
    sandbox.sql("DROP TABLE pets_orc");
    assert_eq!(sandbox.files("pets_orc"), ["000000_0", "000001_0"]);
}

//! No value changes in silence.

use std::fs;

use super::*;

const NARROW: &str = "CREATE TABLE t (id TINYINT, price DECIMAL(4,2), code VARCHAR(3), day DATE)";
const GOOD: &str = "id,price,code,day\n1,1.50,abc,2024-01-01\n";

#[test]
fn a_bad_value_names_its_file_line_column_and_value_and_nothing_lands() {
    let cases = [
        ("128,1,a,", "`id`", "\"128\" does not fit TINYINT"),
        ("1.5,1,a,", "`id`", "\"1.5\" would lose digits"),
        ("2,100,a,", "`price`", "\"100\" does not fit"),
        ("2,1.005,a,", "`price`", "\"1.005\" would lose digits"),
        ("2,1,abcd,", "`code`", "\"abcd\" is too long"),
        ("2,1,a,2023-02-29", "`day`", "\"2023-02-29\""),
        ("2,1,a,2024-01-01 12:00", "`day`", "has a time of day"),
        ("2,(0.75),a,", "`price`", "no unit or brackets"),
        ("2,1,a,45376", "`day`", "spreadsheet's day numbers"),
        ("2,NA,a,", "`price`", "--null 'NA'"),
        ("2,1,\"a,", "`code`", "never closed"),
        ("2,1,a", "`day`", "3 fields, not 4"),
        ("2,1,a,,extra", "\"extra\"", "5 fields, not 4"),
    ];
    let sandbox = Sandbox::with(NARROW);
    load(&sandbox, GOOD, &[]).exits(0);
    for (row, column, cause) in cases {
        load(&sandbox, format!("{GOOD}{row}\n"), &[])
            .exits(2)
            .says("in.csv line 3")
            .says(column)
            .says(cause);
    }
    assert_eq!(table(&sandbox), GOOD);
}

#[test]
fn an_unknown_or_missing_column_is_refused_until_a_flag_allows_it() {
    let sandbox = Sandbox::with(NARROW);
    let misspelled = GOOD.replace("price", "prise");
    load(&sandbox, &misspelled, &[]).exits(2).says("`prise`").says("did you mean `price`");
    load(&sandbox, &misspelled, &["--ignore-columns", "prise"]).exits(2).says("no column `price`");
    load(&sandbox, &misspelled, &["--ignore-columns", "prise", "--allow-missing-columns"]).exits(0);
    assert_eq!(table(&sandbox), GOOD.replace("1.50", ""));
}

#[test]
fn an_empty_or_cut_export_does_not_empty_the_table() {
    let sandbox = Sandbox::with(NARROW);
    load(&sandbox, GOOD, &[]).exits(0);
    load(&sandbox, "", &[]).exits(2).says("it is empty");
    load(&sandbox, b"\x1f\x8b\x08\0\0\0", &[]).exits(2).says("cut short");
    load(&sandbox, b"PK\x03\x04", &[]).exits(2).says("save the sheet as CSV");
    assert_eq!(table(&sandbox), GOOD);
}

#[test]
fn rejected_rows_are_limited_explained_and_can_be_mended_and_loaded() {
    let sandbox = Sandbox::with(NARROW);
    let text = format!("{GOOD}200,2.00,b,\n3,3.00,toolong,\n").replace(',', ";");
    load(&sandbox, &text, &["--rejects", "bad.csv", "--max-rejects", "1"])
        .exits(2)
        .says("--max-rejects");
    assert!(sandbox.rows("SELECT * FROM t").is_empty());

    load(&sandbox, &text, &["--rejects", "bad.csv", "--max-rejects", "2"])
        .exits(0)
        .says("2 rows rejected");
    let rejects = fs::read_to_string(sandbox.path("bad.csv")).unwrap();
    assert!(
        rejects.contains("in.csv line 3: column `id`") && rejects.contains("line 4: column `code`")
    );
    sandbox.write("bad.csv", rejects.replace(",200,", ",2,").replace(",toolong,", ",c,"));
    sandbox.run(&["load", "t", "bad.csv", "--append"]).exits(0);
    assert_eq!(table(&sandbox), format!("{GOOD}2,2.00,b,\n3,3.00,c,\n"));
}

#[test]
fn rejects_keep_their_columns_and_values_whatever_the_input_was() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (id TINYINT, name STRING, bytes BINARY);
         CREATE TABLE wide (id INT, name STRING, bytes BINARY);
         INSERT INTO wide VALUES (200, 'NA', unhex('6162'))",
    );
    sandbox.write("in.csv", "200,\"NA\",ab\n");
    for input in [&["in.csv", "--no-header"][..], &["warehouse/wide"]] {
        let load = ["load", "t", "--overwrite", "--null", "NA"];
        sandbox.run(&[&load[..], input, &["--rejects", "bad.csv"]].concat()).exits(0);
        let rejects = fs::read_to_string(sandbox.path("bad.csv")).unwrap();
        sandbox.write("bad.csv", rejects.replace(",200,", ",2,"));
        sandbox.run(&[&load[..], &["bad.csv"]].concat()).exits(0);
        assert_eq!(sandbox.rows("SELECT id, name, hex(bytes) FROM t"), ["2,NA,6162"]);
    }
}

#[test]
fn a_record_past_the_limit_is_refused() {
    let sandbox = Sandbox::with(NARROW);
    let endless = [GOOD.as_bytes(), b"2,1,\"", &vec![b'x'; 65 << 20]].concat();
    load(&sandbox, endless, &[]).exits(2).says("line 3").says("64 MiB");
}

//! `skep sql --output`, and what other libraries read from skep's files.

use std::fs;

use crate::support::Sandbox;

const LAST_DAY: &str =
    "SELECT 1 AS id, TIMESTAMP '9999-12-31 00:00:00' AS until, array(map('k', 1.5)) AS nested";

#[test]
fn a_result_is_written_whole_or_not_at_all() {
    let sandbox = Sandbox::new();
    sandbox.run(&["sql", "--output", "r.csv", "SELECT 1 AS n, NULL AS m"]).exits(0);
    sandbox.run(&["sql", "--format", "parquet", "--output", "r", LAST_DAY]).exits(0);
    for (script, message) in [
        ("SELECT 'a' RLIKE col1 FROM (VALUES ('a'), ('(')) t", "regular expression"),
        ("SELECT 1; SELECT 2", "one result"),
        ("SELECT 1 AS a, 2 AS a", "two columns"),
        ("SET a=1", "no result"),
    ] {
        sandbox
            .run(&["sql", "--format", "parquet", "--output", "r", script])
            .exits(2)
            .says(message);
    }
    assert_eq!(sandbox.files("."), ["r", "r.csv"]);
    assert_eq!(fs::read_to_string(sandbox.path("r.csv")).unwrap(), "n,m\n1,\n");
    assert_eq!(sandbox.rows("SELECT until FROM './r'"), ["9999-12-31 00:00:00"]);
}

#[test]
fn a_directory_with_the_receipt_of_version_0_1_is_replaced() {
    let sandbox = Sandbox::with("INSERT OVERWRITE DIRECTORY 'out' SELECT 1");
    let hash = fs::read_dir(sandbox.path("out/.skep-output"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .file_name();
    fs::remove_dir_all(sandbox.path("out/.skep-output")).unwrap();
    sandbox.write("out/.skep-output", format!("7\n{}\n", hash.display()));
    sandbox.sql(
        "INSERT OVERWRITE DIRECTORY 'out' SELECT 2; INSERT OVERWRITE DIRECTORY 'out' SELECT 3",
    );
    assert_eq!(sandbox.files("out"), ["000000_0"]);
}

#[test]
#[ignore = "needs DuckDB, pyarrow, Polars and pandas"]
fn libraries_read_the_last_day_from_results_directories_and_tables() {
    let sandbox = Sandbox::with(&format!(
        "INSERT OVERWRITE DIRECTORY 'out' STORED AS PARQUET {LAST_DAY}; CREATE TABLE t AS {LAST_DAY}; INSERT INTO t {LAST_DAY};
         CREATE TABLE modern TBLPROPERTIES ('skep.parquet.encodings'='modern') AS {LAST_DAY}"
    ));
    for file in ["r.parquet", "r.arrow"] {
        sandbox.run(&["sql", "-o", file, LAST_DAY]).exits(0);
    }
    let years = sandbox.python(
        "import duckdb, pandas, polars
for path in ['r.parquet', 'warehouse/modern']:
    print(pandas.read_parquet(path).until[0].year)
print(pandas.read_feather('r.arrow').until[0].year, polars.read_ipc('r.arrow')['until'][0].year)
for path in ['r.parquet', 'out', 'out/*', 'warehouse/t']:
    print(polars.read_parquet(path)['until'][0].year)
for path in ['r.parquet', 'out/*', 'out/**', 'warehouse/t/*']:
    print(duckdb.read_parquet(path).fetchall()[0][1].year)
print(pandas.read_parquet('warehouse/t', coerce_int96_timestamp_unit='us').until[0].year)
assert pandas.read_parquet('out').nested[0][0][0][0] == 'k'",
    );
    assert_eq!(years.split_whitespace().collect::<Vec<_>>(), ["9999"; 13]);
}

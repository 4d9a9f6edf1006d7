//! `skep sql`: its output formats, and its shell on a real terminal.

use std::io::Read;
use std::process::Stdio;

use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::support::{Run, Sandbox, binary, python, repository};

fn printed(format: &str, query: &str) -> Run {
    Sandbox::new().run(&["sql", "--format", format, "-e", query]).exits(0)
}

const AWKWARD: &str = r#"SELECT CAST(NULL AS STRING) AS a, '' AS b, 'x,"y"\n\t\\' AS `c,d`"#;

#[test]
fn csv_and_tsv_tell_null_from_the_empty_string() {
    assert_eq!(printed("csv", AWKWARD).stdout, "a,b,\"c,d\"\n,\"\",\"x,\"\"y\"\"\n\t\\\"\n");
    assert_eq!(printed("tsv", AWKWARD).stdout, "a\tb\tc,d\n\\N\t\tx,\"y\"\\n\\t\\\\\n");
}

#[test]
fn json_keeps_types_and_nesting() {
    let query =
        "SELECT 1 AS n, CAST('NaN' AS DOUBLE) AS nan, true AS yes, DATE '2024-01-02' AS day,
        array(1, NULL) AS list, map(7, 'x') AS lookup, named_struct('a', 1.5) AS pair";
    let row = json!({"n": 1, "nan": "NaN", "yes": true, "day": "2024-01-02", "list": [1, null],
        "lookup": {"7": "x"}, "pair": {"a": 1.5}});
    assert_eq!(printed("json", query).json(), json!([row]));
    assert_eq!(printed("json", "SELECT 1 AS n WHERE false").json(), json!([]));
}

#[test]
fn json_keeps_both_columns_of_one_name() {
    let query = "SELECT a.n, b.n, 3 AS n_2 FROM (SELECT 1 AS n) a, (SELECT 2 AS n) b";
    assert_eq!(printed("json", query).json(), json!([{"n": 1, "n_3": 2, "n_2": 3}]));
}

#[test]
fn a_table_lines_up_with_wide_characters_and_spells_out_control_characters() {
    let table =
        printed("table", r"SELECT explode(array('北京市', 'ab', 'x\u001b[2J\ny')) AS city").stdout;
    assert_eq!(table.lines().count(), 7, "{table}");
    assert!(
        table.lines().all(|line| line.width() == table.lines().next().unwrap().width()),
        "{table}"
    );
    assert!(table.contains(r"x\u{1b}[2J\ny"), "{table}");
}

#[test]
fn a_cut_table_counts_all_rows() {
    let query = "SELECT explode(array(11, 22, 33)) AS n";
    let run = Sandbox::new().run(&["sql", "--max-rows", "2", "-e", query]).exits(0);
    assert!(!run.prints("22").prints("2 of 3 rows shown").stdout.contains("33"));
}

#[test]
fn a_statement_needs_no_flag_and_a_mistyped_warehouse_is_noticed() {
    let sandbox = Sandbox::with("CREATE TABLE kept (n INT)");
    sandbox.run(&["sql", "SHOW TABLES"]).exits(0).prints("kept");
    sandbox.run(&["sql", "SHOW TABLES", "-w", "warehose"]).exits(0).says("not a warehouse yet");
}

#[test]
fn a_closed_pipe_ends_quietly_unless_a_write_is_left_unrun() {
    let sandbox = Sandbox::new();
    sandbox.write("many/000000_0", "some text\n".repeat(50_000));
    sandbox.sql("CREATE EXTERNAL TABLE many (line STRING) LOCATION 'many'");
    let cut_short = |script| {
        let mut command = sandbox.command(&["sql", "--format", "csv", "-e", script]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
        Run::from_output(&command, child.wait_with_output().unwrap())
    };
    assert_eq!(cut_short("SELECT * FROM many; SELECT 1").exits(0).stderr, "");
    cut_short("SELECT * FROM many;\nDROP TABLE many").exits(2).says("line 2 did not run");
}

#[test]
fn a_missing_script_is_named() {
    Sandbox::new().run(&["sql", "-f", "absent.sql"]).exits(2).says("absent.sql");
}

#[test]
fn completions_and_the_man_page_cover_the_commands() {
    let sandbox = Sandbox::new();
    sandbox.run(&["completions", "bash"]).exits(0).prints("--keep-latest");
    sandbox.run(&["man"]).exits(0).prints(".TH skep 1").prints("SKEP CHECK").prints("baseline");
}

#[test]
#[ignore = "needs Python for a pseudo-terminal"]
fn the_shell_works_on_a_terminal() {
    let sandbox = Sandbox::new();
    let mut driver = sandbox.program(python());
    Run::of(driver.arg(repository("tests/shell/terminal.py")).arg(binary())).exits(0);
}

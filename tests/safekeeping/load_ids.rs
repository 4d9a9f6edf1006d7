//! A load id holds for as long as the table has that load's rows.

use super::{ROWS, rows, skep};
use crate::support::Sandbox;

const LOAD: &str = "load t in.csv --append --load-id night";

fn loaded() -> Sandbox {
    let sandbox = Sandbox::with("CREATE TABLE t (id INT, v STRING) PARTITIONED BY (p INT)");
    sandbox.write("in.csv", format!("id,v,p\n{}\n", ROWS.join("\n")));
    skep(&sandbox, LOAD).exits(0);
    sandbox
}

#[test]
fn a_retry_loads_exactly_the_rows_that_were_removed() {
    let statements = [
        "SHOW TABLES",
        "TRUNCATE TABLE t",
        "TRUNCATE TABLE t PARTITION (p=1)",
        "ALTER TABLE t DROP PARTITION (p=2)",
        "DROP TABLE t; CREATE TABLE t (id INT, v STRING) PARTITIONED BY (p INT)",
    ];
    for statement in statements {
        let sandbox = loaded();
        sandbox.sql(statement);
        for _ in 0..2 {
            skep(&sandbox, LOAD).exits(0);
            assert_eq!(rows(&sandbox), ROWS, "{statement}");
        }
    }
}

#[test]
fn an_undo_forgets_the_ids_of_what_it_removes_and_recalls_those_of_what_it_restores() {
    let sandbox = loaded();
    skep(&sandbox, "undo t").exits(0);
    skep(&sandbox, LOAD).exits(0);
    assert_eq!(rows(&sandbox), ROWS);
    for statement in ["TRUNCATE TABLE t", "DROP TABLE t"] {
        sandbox.sql(statement);
        skep(&sandbox, "undo t").exits(0);
        skep(&sandbox, LOAD).exits(0);
        assert_eq!(rows(&sandbox), ROWS, "{statement}");
    }
}

#[test]
fn the_same_id_with_other_content_is_refused() {
    let sandbox = loaded();
    sandbox.write("in.csv", "id,v,p\n9,z,1\n");
    skep(&sandbox, LOAD).exits(2).says("from other content");
    assert_eq!(rows(&sandbox), ROWS);
}

#[test]
fn a_retry_needs_neither_the_inputs_name_nor_the_input() {
    let sandbox = loaded();
    let content = std::fs::read(sandbox.path("in.csv")).unwrap();
    std::fs::rename(sandbox.path("in.csv"), sandbox.path("done.csv")).unwrap();
    skep(&sandbox, &LOAD.replace("in.csv", "done.csv")).exits(0);
    sandbox.run_with_input(&["load", "t", "-", "--append", "--load-id", "night"], content).exits(0);
    skep(&sandbox, LOAD).exits(0).says("not compared");
    assert_eq!(rows(&sandbox), ROWS);
}

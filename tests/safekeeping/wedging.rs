//! A statement that cannot be carried out is refused, and the warehouse goes on working.

use super::{ROWS, TABLE, link, rows, skep};
use crate::support::{Run, Sandbox, binary};

#[test]
fn a_deeply_nested_type_reads_back() {
    let deep = format!("{}int{}", "struct<a:".repeat(45), ">".repeat(45));
    let sandbox = Sandbox::with(&format!("CREATE TABLE deep (x {deep})"));
    sandbox.try_sql("DESCRIBE deep").exits(0).prints(&deep);
    sandbox.sql("DROP TABLE deep");
    skep(&sandbox, "undo deep").exits(0);
}

#[test]
fn a_place_that_cannot_be_made_is_found_before_the_commit_point() {
    let sandbox = Sandbox::with(TABLE);
    sandbox.write("file", "");
    link(&sandbox, "dangling", "nowhere/at/all");
    link(&sandbox, "warehouse/t/p=7", "nowhere");
    let places = ["file/below".to_owned(), "dangling/below".to_owned(), "n".repeat(300)];
    for place in places.map(|place| sandbox.path(&place).display().to_string()) {
        sandbox.try_sql(&format!("CREATE TABLE u (a INT) LOCATION '{place}'")).exits(2);
        sandbox.try_sql(&format!("ALTER TABLE t ADD PARTITION (p=9) LOCATION '{place}'")).exits(2);
    }
    sandbox.try_sql("INSERT INTO t VALUES (9, 'z', 7)").exits(2);
    assert_eq!(sandbox.rows("SHOW TABLES"), ["t"]);
    assert_eq!(rows(&sandbox), ROWS);
    sandbox.sql("CREATE TABLE u (a INT); DROP TABLE t");
}

#[test]
fn a_clean_up_that_fails_blocks_nothing_and_is_made_up_for() {
    let sandbox = Sandbox::with(TABLE);
    let obstacle = sandbox.write("warehouse/.skep/kept", "");
    sandbox.write("warehouse/t/p=1/notes.md", "precious");
    sandbox.sql("TRUNCATE TABLE t PARTITION (p=1); INSERT INTO t VALUES (9, 'z', 1)");
    assert_eq!(rows(&sandbox), ["3,c,2", "9,z,1"]);
    std::fs::remove_file(obstacle).unwrap();
    skep(&sandbox, "gc").exits(0);
    assert!(super::holding(&sandbox, "precious")[0].starts_with("warehouse/.skep/kept/"));
}

#[test]
fn open_files_do_not_grow_with_the_tables_of_a_statement() {
    let tables = 0..60;
    let creates = tables.clone().map(|n| format!("CREATE TABLE t{n} AS SELECT {n} AS a;"));
    let sandbox =
        Sandbox::with(&format!("CREATE DATABASE d; USE d; {}", String::from_iter(creates)));
    let selects: Vec<_> = tables.map(|n| format!("SELECT a FROM d.t{n}")).collect();
    let script =
        format!("SELECT sum(a) FROM ({}) u; DROP DATABASE d CASCADE", selects.join(" UNION ALL "));
    let mut limited = sandbox.program("sh");
    limited.args(["-c", r#"ulimit -n 56 && exec "$@""#, "sh"]).arg(binary());
    Run::of(limited.args(["sql", "--threads", "2", "-e", &script])).exits(0).prints("1770");
    assert_eq!(sandbox.rows("SHOW DATABASES"), ["default"]);
}

//! How long replaced files stay, and how to be rid of them.

use std::time::Duration;

use super::{TABLE, commits, holding, skep};
use crate::support::Sandbox;

fn with_secret() -> Sandbox {
    Sandbox::with(&TABLE.replace("'c'", "'secret'"))
}

#[test]
fn removed_rows_stay_until_gc_clears_all() {
    let sandbox = with_secret();
    sandbox.write("warehouse/t/p=2/notes.md", "secret");
    sandbox.sql("TRUNCATE TABLE t PARTITION (p=2)");
    let piles = skep(&sandbox, "gc t --format json").exits(0).json();
    let mut kinds: Vec<_> = piles.as_array().unwrap().iter().map(|pile| &pile["kind"]).collect();
    kinds.sort_by_key(|kind| kind.as_str());
    assert_eq!(kinds, ["kept", "trash"]);
    assert_eq!(holding(&sandbox, "secret").len(), 2);

    skep(&sandbox, "gc t --all").exits(0).says("cleared 2 files");
    assert_eq!(holding(&sandbox, "secret"), [""; 0]);
    assert_eq!(commits(&sandbox, "t")[0]["undoable"], false);
    skep(&sandbox, "undo t").exits(2).says("has left the trash");
}

#[test]
fn gc_of_one_table_leaves_the_trash_of_others() {
    let sandbox = with_secret();
    sandbox.sql("CREATE TABLE u AS SELECT 1 AS a; DROP TABLE u; DROP TABLE t");
    skep(&sandbox, "gc t --all").exits(0);
    assert_eq!(holding(&sandbox, "secret"), [""; 0]);
    skep(&sandbox, "undo u").exits(0);
    assert_eq!(sandbox.rows("SELECT * FROM u"), ["1"]);
}

#[test]
fn a_later_command_clears_what_has_expired() {
    let periods = [
        "SET skep.trash.hours=0.0002",
        "ALTER TABLE t SET TBLPROPERTIES ('skep.trash.hours'='0.0002')",
    ];
    for period in periods {
        let sandbox = with_secret();
        sandbox.sql(&format!("{period}; TRUNCATE TABLE t"));
        std::thread::sleep(Duration::from_millis(750));
        sandbox.sql("SHOW TABLES");
        assert_eq!(holding(&sandbox, "secret"), [""; 0]);
    }
}

#[test]
fn purge_keeps_nothing_not_even_the_earlier_trash() {
    for statement in ["DROP TABLE t PURGE", "ALTER TABLE t DROP PARTITION (p=2) PURGE"] {
        let sandbox = with_secret();
        sandbox.sql("INSERT OVERWRITE TABLE t PARTITION (p=2) VALUES (4, 'secret')");
        assert_eq!(holding(&sandbox, "secret").len(), 2);
        sandbox.try_sql(statement).exits(0).says("nothing was kept");
        assert_eq!(holding(&sandbox, "secret"), [""; 0]);
    }
}

#[test]
fn purge_of_an_external_table_is_refused() {
    let sandbox = Sandbox::with(&TABLE.replace("CREATE", "CREATE EXTERNAL"));
    for statement in ["DROP TABLE t PURGE", "ALTER TABLE t DROP PARTITION (p=2) PURGE"] {
        sandbox.try_sql(statement).exits(2).says("leave out PURGE");
    }
    assert_eq!(sandbox.rows("SELECT count(*) FROM t"), ["3"]);
}

#[test]
fn trash_on_which_a_table_is_declared_stays() {
    let sandbox = with_secret();
    sandbox.sql("TRUNCATE TABLE t");
    let file = sandbox.path(&holding(&sandbox, "secret")[0]);
    let folder = file.parent().unwrap().display();
    sandbox.sql(&format!("CREATE EXTERNAL TABLE old (id INT, v STRING) LOCATION '{folder}'"));
    skep(&sandbox, "gc --all").exits(2).says("a table is declared on it");
    assert_eq!(sandbox.rows("SELECT * FROM old"), ["3,secret"]);
}

#[test]
fn a_thousand_appends_leave_at_most_one_extra_copy() {
    // In memory where the system offers that, as every append syncs.
    let home = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let appends: String = (0..1000).map(|id| format!("INSERT INTO t VALUES ({id});")).collect();
    let script = format!(
        "CREATE TABLE t (id INT) CLUSTERED BY (id) INTO 1 BUCKETS STORED AS TEXTFILE; {appends}"
    );
    let arguments = ["sql", "-q", "-w", home.path().to_str().unwrap()];
    Sandbox::new().run_with_input(&arguments, script).exits(0);
    let files = crate::support::files_below(home.path());
    let copies = files.iter().filter(|name| name.ends_with("000000_0"));
    let lines = |name| std::fs::read_to_string(home.path().join(name)).unwrap().lines().count();
    assert_eq!(copies.map(lines).collect::<Vec<_>>(), [999, 1000]);
}

//! `skep lint`.

use crate::support::{Hooked, Run, Sandbox};

const ORDERS: &str = "CREATE TABLE orders (
  id BIGINT,
  user_id INT,
  amount DECIMAL(10,2))
PARTITIONED BY (dt STRING)
CLUSTERED BY (user_id)
SORTED BY (user_id, id)
INTO 32 BUCKETS
STORED AS ORC
TBLPROPERTIES ('bucketing_version'='2');
";

/// Each finding as `rule line`.
fn found(run: &Run) -> Vec<String> {
    run.json()["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| format!("{} {}", found["rule"].as_str().unwrap(), found["ddl"]["line"]))
        .collect()
}

#[test]
fn definitions_alone_show_their_faults() {
    let users = |layout: &str| {
        format!("CREATE TABLE users (id INT) {layout} TBLPROPERTIES ('bucketing_version'='2')")
    };
    let referring = ORDERS.replace("user_id INT", "user_id INT REFERENCES users (id)");
    let cases: [(String, &[&str]); 8] = [
        (ORDERS.into(), &[]),
        (ORDERS.replace("user_id INT", "user_id TIMESTAMP"), &["unportable-key 6"]),
        (ORDERS.replace("'bucketing_version'", "'other'"), &["unstated-version 6"]),
        (ORDERS.replace("(user_id, id)", "(id, user_id)"), &["unusable-sort 7"]),
        (ORDERS.replace("id BIGINT", "id BIGINT PRIMARY KEY DISABLE RELY"), &["unenforced-rely 2"]),
        (referring.clone() + &users("CLUSTERED BY (id) INTO 8 BUCKETS"), &[]),
        (referring.clone() + &users("CLUSTERED BY (id) INTO 7 BUCKETS"), &["unpairable-tables 6"]),
        (referring + &users(""), &["unpairable-tables 6"]),
    ];
    for (ddl, expected) in cases {
        assert_eq!(
            found(
                &Sandbox::new().run_with_input(&["lint", "-", "--format", "json"], &ddl).exits(0)
            ),
            expected,
            "{ddl}"
        );
    }
}

#[test]
#[ignore = "needs git"]
fn a_change_that_makes_stored_files_wrong_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.git("init").exits(0);
    sandbox.write("ddl/orders.sql", ORDERS);
    sandbox.write(
        "ddl/events.sql",
        "CREATE TABLE events (a INT, b INT) STORED AS PARQUET LOCATION 's3://lake/events'",
    );
    let lint = || sandbox.line("lint ddl --against HEAD --format json --allow unusable-sort");
    lint().exits(0);
    sandbox.commit().exits(0);
    let cases: [(&str, &str, &[&str]); 13] = [
        ("INTO 32", "INTO 7", &["changed-layout 8"]),
        ("CLUSTERED BY (user_id)", "CLUSTERED BY (user_id, id)", &["changed-layout 6"]),
        ("user_id INT", "user_id BIGINT", &["changed-layout 6"]),
        ("'2'", "'1'", &["changed-layout 10"]),
        ("(user_id, id)", "(user_id DESC)", &["changed-layout 7"]),
        ("(dt STRING)", "(dt STRING, hour INT)", &["changed-layout 5"]),
        ("AS ORC", "AS PARQUET", &["changed-format 9"]),
        ("(10,2)", "(10,1)", &["changed-column 4"]),
        ("user_id INT,", "user_id INT, note STRING,", &["changed-column 4"]),
        (
            ");\n",
            ");\nALTER TABLE orders CLUSTERED BY (user_id) INTO 64 BUCKETS;",
            &["changed-layout 11"],
        ),
        ("(10,2))", "(12,2), note STRING)", &[]),
        ("(user_id, id)", "(user_id)", &[]),
        ("amount", "total", &[]),
    ];
    for (old, new, expected) in cases {
        sandbox.write("ddl/orders.sql", ORDERS.replace(old, new));
        assert_eq!(found(&lint().exits(expected.len() as i32)), expected, "{new}");
    }
    // Parquet is matched by name, and a new location has no old files.
    for ddl in [
        "(c INT, b BIGINT, a INT) STORED AS PARQUET LOCATION 's3://lake/events'",
        "(a DATE) LOCATION 's3://lake/v2'",
    ] {
        sandbox.write("ddl/events.sql", format!("CREATE TABLE events {ddl}"));
        lint().exits(0);
    }
    std::fs::remove_file(sandbox.path("ddl/orders.sql")).unwrap();
    sandbox.write("ddl/moved.sql", ORDERS.replace("32", "7"));
    sandbox
        .line("lint ddl --against HEAD --format github")
        .exits(1)
        .prints("::error file=ddl/moved.sql,line=8");
    sandbox.line("lint ddl --against=--output=x").exits(2).says("no such commit");
}

#[test]
#[ignore = "needs pre-commit and git"]
fn pre_commit_stops_another_bucket_count_and_passes_a_new_last_column() {
    let sandbox = Sandbox::new();
    let _hook = Hooked::install(&sandbox, "skep-lint-installed");
    sandbox.write("schema/orders.sql", ORDERS);
    sandbox.write("grants.sql", "GRANT SELECT ON orders TO analysts;");
    sandbox.commit().exits(0).says("Passed");
    sandbox.write("schema/orders.sql", ORDERS.replace("32", "7"));
    sandbox
        .commit()
        .exits(1)
        .says("the bucket count changed from 32 to 7")
        .says("schema/orders.sql:8");
    sandbox.write("schema/orders.sql", ORDERS.replace("(10,2))", "(10,2),\n  note STRING)"));
    sandbox.commit().exits(0).says("Passed");
}

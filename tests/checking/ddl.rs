//! `skep check --ddl`, and the pre-commit hooks that run it.

use super::*;
use crate::support::Hooked;

const DDL: &str =
    "CREATE TABLE t (k INT, PRIMARY KEY (k)) CLUSTERED BY (k) SORTED BY (k) INTO 2 BUCKETS
                   TBLPROPERTIES ('bucketing_version'='1');\n";

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    write_rows(&sandbox, &[("000000_0", "2 4"), ("000001_0", "1 3")]);
    sandbox.write("t.sql", DDL);
    sandbox
}

#[test]
fn nothing_is_left_behind() {
    let sandbox = project();
    fs::create_dir(sandbox.path("tmp")).unwrap();
    let mut check = sandbox.command(&["check", "--ddl", "t.sql"]);
    Run::of(check.env("TMPDIR", sandbox.path("tmp"))).exits(0).prints("4 rows in 2 files");
    assert_eq!(sandbox.files("."), ["t/000000_0", "t/000001_0", "t.sql"]);
    assert_eq!(fs::read_dir(sandbox.path("tmp")).unwrap().count(), 0);
}

#[test]
fn the_directory_is_the_tables_or_holds_it() {
    let sandbox = project();
    let saved_on_windows = format!("\u{feff}{}", DDL.replace('\n', "\r\n"));
    sandbox.write("schema/orders.sql", saved_on_windows);
    for directory in ["t", "t/", "."] {
        assert_eq!(files_read(&sandbox.check(&["--ddl", "schema/*.sql", directory]).exits(0)), 2);
    }
    sandbox.check(&["--ddl", "schema/orders.sql"]).exits(2).says("does not exist");
}

#[test]
fn a_script_is_followed_through_variables_and_later_statements() {
    let sandbox = project();
    let script = "CREATE DATABASE ods; USE ods;
        CREATE TABLE u (k INT) CLUSTERED BY (k) INTO 2 BUCKETS LOCATION '${root}';
        INSERT INTO u VALUES (1);
        ALTER TABLE u SET TBLPROPERTIES ('bucketing_version'='1');
        ALTER TABLE u ADD CONSTRAINT pk PRIMARY KEY (k) DISABLE NOVALIDATE;";
    sandbox.write("u.sql", script);
    write_rows(&sandbox, &[("000001_0", "1 1")]);
    let checked = sandbox.check(&["--ddl", "u.sql", "--hivevar", "root=t"]).exits(1);
    assert_eq!(found(&checked.prints("ods.u")), ["duplicate-key 000001_0 1"]);
}

#[test]
fn a_constraint_that_cannot_be_checked_exits_2_beside_the_other_findings() {
    let sandbox = project();
    sandbox.write("t.sql", DDL.replace("k INT", "k INT REFERENCES elsewhere (k)"));
    write_rows(&sandbox, &[("000001_0", "3 1 1")]);
    let checked = sandbox.check(&["--ddl", "t.sql"]).exits(2).says("no table default.elsewhere");
    assert_eq!(checked.rules(), ["duplicate-key", "unsorted-file"]);
}

#[test]
fn a_check_of_no_table_or_no_file_exits_2() {
    let sandbox = project();
    sandbox.check(&["--ddl", "*.hql"]).exits(2).says("no such file");
    sandbox.write("query.sql", "SELECT 1;");
    sandbox.check(&["--ddl", "query.sql"]).exits(2).says("no CREATE TABLE");
    sandbox.write("broken.sql", "-- a comment\nCREATE TABLE t (k INTT);");
    sandbox.check(&["--ddl", "broken.sql"]).exits(2).says("broken.sql").says("line 2");
    fs::create_dir(sandbox.path("empty")).unwrap();
    sandbox.check(&["--ddl", "t.sql", "empty"]).exits(2).says("no data files");
}

#[test]
#[ignore = "needs pre-commit and git"]
fn pre_commit_stops_a_commit_that_deletes_a_bucket_file() {
    let sandbox = project();
    let _hook = Hooked::install(&sandbox, "skep-check-installed");
    sandbox.commit().exits(0).says("Passed");
    fs::remove_file(sandbox.path("t/000001_0")).unwrap();
    sandbox.commit().exits(1).says("error[missing-bucket] default.t/000001_0");
    write_rows(&sandbox, &[("000001_0", "1 3 5")]);
    sandbox.commit().exits(0).says("Passed");
}

#[test]
fn a_file_that_defines_no_table_is_passed_over_and_a_broken_one_fails_alone() {
    let sandbox = project();
    sandbox.write("grants.sql", "GRANT SELECT ON t TO ROLE r; ALTER TABLE t SET OWNER USER u; SET search_path TO x; USE CATALOG c");
    sandbox.write("merge.sql", "MERGE INTO t USING s ON t.k = s.k::int WHEN MATCHED THEN DELETE; CREATE TEMP TABLE x (a serial)");
    sandbox.write(
        "model.sql",
        "{{ config(materialized='table') }}\n{# it's a model #}\nselect * from {{ ref('t') }}",
    );
    sandbox
        .write("job.sql", "CREATE TABLE {{ params.db }}.u (k INT); CREATE TABLE v AS (SELECT $1)");
    assert_eq!(
        files_read(&sandbox.check(&["--ddl", "**/*.sql"]).exits(0).says("job.sql line 1")),
        2
    );
    sandbox.write("broken.sql", "CREATE TABLE u (k INTT)");
    assert_eq!(
        files_read(
            &sandbox.check(&["--ddl", "**/*.sql"]).exits(2).says("broken.sql: syntax error")
        ),
        2
    );
}

#[test]
fn names_choose_among_the_tables_of_standard_input() {
    let (sandbox, script) = (project(), format!("{DDL} CREATE TABLE ods.gone (k INT)"));
    let check = |names: &[&str]| {
        sandbox.run_with_input(&[&["check", "--ddl", "-"], names].concat(), &script)
    };
    check(&[]).exits(2).says("ods.gone");
    check(&["t"]).exits(0).prints("checked 1 table");
    check(&["default.*", "."]).exits(0).prints("4 rows");
    check(&["tt"]).exits(2).says("did you mean `t`");
}

#[test]
fn an_annotation_is_on_the_ddl_where_that_is_the_likelier_fault() {
    let sandbox = project();
    sandbox.write("t.sql", "-- two buckets\nCREATE TABLE t (k INT)\nCLUSTERED BY (k)\nSORTED BY (k DESC)\nINTO 2 BUCKETS TBLPROPERTIES ('bucketing_version'='1')");
    sandbox
        .line("check --ddl t.sql --format github")
        .exits(1)
        .prints("::error file=t.sql,line=4,title=unsorted-file");
    sandbox.write("t.sql", DDL);
    write_rows(&sandbox, &[("000001_0", "3 1 5")]);
    sandbox
        .line("check --ddl t.sql --format github")
        .exits(1)
        .prints("::error file=t/000001_0,title=unsorted-file");
}

#[test]
fn help_names_only_commands_that_can_run() {
    let sandbox = project();
    write_rows(
        &sandbox,
        &[("000000_0", "4 3 3 \\N"), ("000000_0_copy_1", "6"), ("000007_0", "7"), ("notes", "8")],
    );
    fs::remove_file(sandbox.path("t/000001_0")).unwrap();
    let alone = sandbox.check(&["--ddl", "t.sql"]).exits(1);
    assert_eq!(alone.rules().len(), 8, "{alone}");
    assert!(
        !alone.stdout.contains("skep repair") && !alone.stdout.contains("--overwrite"),
        "{alone}"
    );
    sandbox
        .run(&[
            "-w",
            "my lake",
            "sql",
            "-e",
            "CREATE EXTERNAL TABLE t (k INT) CLUSTERED BY (k) INTO 2 BUCKETS LOCATION 't'",
        ])
        .exits(0);
    sandbox
        .run(&["-w", "my lake", "check"])
        .exits(1)
        .prints("`skep repair t --quarantine -w 'my lake'`");
}

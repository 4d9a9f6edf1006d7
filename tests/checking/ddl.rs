//! `skep check --ddl`, and the pre-commit hooks that run it.

use super::*;
use crate::support::{binary, python, repository};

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
    let (sandbox, hooks) = (project(), Sandbox::new());
    let path = std::env::var("PATH").unwrap();
    let path = format!("{}:{path}", binary().parent().unwrap().display());
    let run = |place: &Sandbox, program: &str, arguments: &str| {
        let mut command = place.program(program);
        command.args(arguments.split(' ')).env("PATH", &path);
        command.env("PRE_COMMIT_HOME", hooks.path("cache")).env("GIT_CONFIG_GLOBAL", "/dev/null");
        Run::of(&mut command)
    };
    let commit = |place: &Sandbox| {
        run(place, "git", "add --all").exits(0);
        run(place, "git", "-c user.name=test -c user.email=test@example.com commit -m change")
    };
    let offered = ".pre-commit-hooks.yaml";
    hooks.write(offered, fs::read(repository(offered)).unwrap());
    run(&hooks, "git", "init").exits(0);
    commit(&hooks).exits(0);
    let (home, revision) = (hooks.path(""), run(&hooks, "git", "rev-parse HEAD").stdout);
    let config = serde_json::json!({
        "repos": [{"repo": home, "rev": revision.trim(), "hooks": [{"id": "skep-check-installed"}]}]
    });
    sandbox.write(".pre-commit-config.yaml", config.to_string());
    run(&sandbox, "git", "init").exits(0);
    run(&sandbox, python().to_str().unwrap(), "-m pre_commit install").exits(0);

    commit(&sandbox).exits(0).says("Passed");
    fs::remove_file(sandbox.path("t/000001_0")).unwrap();
    commit(&sandbox).exits(1).says("error[missing-bucket] default.t/000001_0");
    write_rows(&sandbox, &[("000001_0", "1 3 5")]);
    commit(&sandbox).exits(0).says("Passed");
}

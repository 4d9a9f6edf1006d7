//! `skep.toml`.

use super::{found, write_rows};
use crate::support::{Run, Sandbox};

fn below(sandbox: &Sandbox, line: &str) -> Run {
    sandbox.write("jobs/nightly/README", "");
    Run::of(
        sandbox
            .command(&line.split(' ').collect::<Vec<_>>())
            .current_dir(sandbox.path("jobs/nightly")),
    )
}

#[test]
fn it_is_found_upward_and_flags_win() {
    let sandbox = Sandbox::new();
    write_rows(&sandbox, &[("000000_0", "1 1 3")]);
    sandbox.write("data/known.csv", "k\n1\n");
    sandbox.write("schema/t.sql", "CREATE TABLE t (k INT) LOCATION 'hdfs://nn/lake/t'");
    sandbox.write(
        "skep.toml",
        r#"
ddl = ["schema/*.sql"]
state = ".state"
mounts = { "hdfs://nn/lake/" = "." }
deny = ["orphan-key"]

[tables.t]
unique = [["k"]]
references = ["k=data/known.csv(k)"]
allow = ["duplicate-key", "orphan-key"]

[tables."data/known.csv"]
primary-key = ["k"]
"#,
    );
    let checked = below(&sandbox, "check --format json").exits(0).prints("\"tables\": 2");
    assert_eq!(found(&checked), ["duplicate-key 000000_0 1", "orphan-key 000000_0 1"]);
    below(&sandbox, "check t --deny duplicate-key").exits(1).prints("1 error, 1 warning");
    below(&sandbox, "lint").exits(0).prints("checked 1 table: no findings");
    assert!(!sandbox.files(".state").is_empty());

    sandbox.write("skep.toml", "warehouse = 'lake'");
    below(&sandbox, "load known ../../data/known.csv --stored-as orc").exits(0);
    sandbox.line("check known").exits(0);
    sandbox.line("check known -w other").exits(2);
    assert_eq!(sandbox.files("lake/known"), ["000000_0"]);
}

#[test]
fn a_mistake_in_it_is_an_error_with_its_place() {
    let sandbox = Sandbox::new();
    for (text, cause) in [
        ("werehouse = 'x'", "unknown field `werehouse`"),
        ("[tables.t]\nuniq = []", "line 2"),
        ("allow = ['stray-files']", "did you mean `stray-file`"),
        ("allow = ['stray-file']\ndeny = ['stray-file']", "both"),
    ] {
        sandbox.write("skep.toml", text);
        below(&sandbox, "check").exits(2).says("../../skep.toml").says(cause);
    }
}

//! Tables that Hive, Spark and Trino wrote.

use super::*;
use crate::support::shared;

#[test]
#[ignore = "needs the reference tables"]
fn tables_written_by_real_engines_have_no_errors() {
    let (sandbox, mut checked) = (Sandbox::new(), 0);
    for engine in ["hive", "trino"] {
        for entry in fs::read_dir(shared(&format!("golden/{engine}/tables"))).unwrap() {
            let ddl = entry.unwrap().path();
            if ddl.extension().is_none_or(|extension| extension != "sql") {
                continue;
            }
            let run = sandbox.check(&["--ddl", ddl.to_str().unwrap()]);
            match ddl.ends_with("pets_rc.sql") {
                true => assert_eq!(run.exits(1).rules(), ["unsupported-layout"]),
                false => assert!(files_read(&run.exits(0)) > 0),
            }
            checked += 1;
        }
    }
    assert!(checked >= 40, "only {checked} tables were found");
}

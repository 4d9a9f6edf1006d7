//! The rules page, which is made from the text that `--explain` prints.

use skep_validator::rules::ALL;

use super::*;
use crate::support::repository;

#[test]
fn the_rules_page_is_what_explain_prints() {
    let (sandbox, path) = (Sandbox::new(), repository("docs/rules.md"));
    let page = fs::read_to_string(&path).unwrap();
    let mut expected = page.split("\n## ").next().unwrap().to_owned();
    for rule in ALL {
        expected +=
            &format!("\n## {}", sandbox.run(&["check", "--explain", rule.name]).exits(0).stdout);
    }
    if std::env::var_os("SKEP_REWRITE_DOCS").is_some() {
        return fs::write(path, expected).unwrap();
    }
    assert!(
        page == expected,
        "docs/rules.md is out of date; run this test with SKEP_REWRITE_DOCS=1"
    );
    assert_eq!(sandbox.files("."), NOTHING);
}

use crate::{Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "wrong-index",
    group: Group::Indexes,
    severity: Severity::Error,
    meaning: "An index table does not say what the files that it covers hold.",
    engines: "Hive 2 trusts its indexes; Hive 3 and Trino have none.",
    remedy: "`ALTER INDEX … REBUILD`.",
};

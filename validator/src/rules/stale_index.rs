use crate::{Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "stale-index",
    group: Group::Indexes,
    severity: Severity::Warning,
    meaning: "Files have been added, changed or removed since the index was built. Queries scan \
        the files that it does not cover.",
    engines: "Hive 2 has indexes that must be rebuilt by hand; Hive 3 and Trino have none.",
    remedy: "`ALTER INDEX … REBUILD`.",
};

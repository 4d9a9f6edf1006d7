use skep_layout::TableName;

use crate::wording::repair;
use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "unreadable-file",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "A data file is truncated, damaged or in another format than the table's. Nothing is \
        proven about its rows, nor about any key that covers them. A read that the system \
        refuses is not this finding but a failure, with exit status 2. There is one finding \
        for each file.",
    engines: "A query that reaches the damage fails; Trino says `HIVE_BAD_DATA`.",
    remedy: "Restore the file, or move it aside with `skep repair --quarantine`. One that is only \
        in another format or codec is never moved: write it again with the engine that made it.",
};

pub(crate) fn finding(table: &TableName, cause: &str) -> Finding {
    let help =
        format!("restore the file, or move it aside with {}", repair(table, " --quarantine"));
    Finding::new(&RULE, table, 1, format!("the file cannot be read: {cause}"), help)
}

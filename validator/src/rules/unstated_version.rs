use skep_metastore::Table;

use crate::{Clause, Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "unstated-version",
    group: Group::Files,
    severity: Severity::Warning,
    meaning: "The DDL of an external bucketed table has no `bucketing_version`, and files do not \
        record it. skep took the version that the files fit when the table was declared, or \
        else 1. The count is 1.",
    engines: "In a Hive Metastore an absent version means 1, and Trino creates tables with 1, but \
        Hive 3 creates them with 2. Under the wrong version, Trino's lookups silently find \
        nothing.",
    remedy: "State it: `TBLPROPERTIES ('bucketing_version'='1')` or `'2'`.",
};

pub(super) fn find(table: &Table) -> Option<Finding> {
    let version = table
        .spec
        .bucketing
        .as_ref()
        .filter(|_| table.spec.unstated_version)?
        .hash
        .hive_version()?;
    let message = format!("the DDL states no bucketing version, so skep took version {version}");
    let help = format!("state it: TBLPROPERTIES ('bucketing_version'='{version}')");
    Some(Finding::new(&RULE, &table.name, 1, message, help).blaming(Clause::BucketKey))
}

/// With no files to tell the version by.
pub(crate) fn in_ddl(table: &Table) -> Option<Finding> {
    let message =
        "the DDL states no bucketing version, which Hive 3 takes for 2, and Hive 2 and Trino for 1"
            .to_owned();
    let help = "state the one that the files have: TBLPROPERTIES ('bucketing_version'='1') or '2'"
        .to_owned();
    Some(Finding { message, help, ..find(table)? })
}

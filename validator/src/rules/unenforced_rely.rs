use skep_metastore::Table;

use crate::{Clause, Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "unenforced-rely",
    group: Group::Ddl,
    severity: Severity::Warning,
    meaning: "A constraint says `RELY` and `DISABLE`: optimisers may assume it, and no write is held \
        to it. There is one finding for each.",
    engines: "Hive 3 drops joins and groupings on the word of a `RELY` key, and silently returns wrong \
        rows once it is false. Trino ignores keys.",
    remedy: "Declare it `ENABLE` if only skep writes the table, or `NORELY`. Or check it after every \
        write, and allow this rule for the table.",
};

pub(crate) fn find(table: &Table) -> impl Iterator<Item = Finding> {
    table.spec.constraints.iter().filter(|key| key.rely && !key.enabled).map(|key| {
        let message = format!("{} is RELY, but nothing enforces it", super::declared(key));
        let help = "declare it ENABLE or NORELY, or prove it after every write and allow this rule";
        Finding::new(&RULE, &table.name, 1, message, help)
            .of_constraint(&key.name)
            .blaming(Clause::Constraint(key.name.clone()))
    })
}

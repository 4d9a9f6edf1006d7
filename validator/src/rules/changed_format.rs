use skep_layout::ReadOptions;
use skep_metastore::Table;

use crate::{Clause, Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "changed-format",
    group: Group::Ddl,
    severity: Severity::Error,
    meaning: "Since the revision of `--against`, the table has another file format, other delimiters, \
        or another value of a property that decides how bytes become rows. The count is 1.",
    engines: "Both read the old files in the new way. That fails for another format, and silently \
        gives other values for another delimiter or property.",
    remedy: "Declare a new table at a new location, and copy the rows. If the old definition was the \
        mistake, allow this rule for that commit.",
};

pub(crate) fn find(old: &Table, new: &Table) -> Option<Finding> {
    let [was, is] = [old, new]
        .map(|table| (table.spec.effective_format().ok(), ReadOptions::of(&table.spec).ok()));
    let message = match [old, new].map(|table| table.spec.format.to_string()) {
        _ if was == is => return None,
        [was, is] if was != is => {
            format!("the format changed from {was} to {is}, which the stored files do not follow")
        }
        _ => "a delimiter or property changed, so the stored files would be read in another way"
            .to_owned(),
    };
    Some(Finding::new(&RULE, &new.name, 1, message, super::COPY).blaming(Clause::Format))
}

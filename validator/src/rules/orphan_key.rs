use skep_layout::{Constraint, ConstraintKind, TableName};

use crate::evidence::{Example, Tally};
use crate::wording::{agreeing, counted};
use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "orphan-key",
    group: Group::Keys,
    severity: Severity::Error,
    meaning: "Rows have a foreign key that no row of the referenced table has. A row with a NULL \
        in its foreign key refers to nothing, and is no orphan. There is one finding for \
        each constraint, and the count is of rows.",
    engines: "Neither checks foreign keys. An inner join to the referenced table silently drops \
        these rows.",
    remedy: "Load the missing rows into the referenced table, or remove the orphans.",
};

pub(crate) fn finding(table: &TableName, key: &Constraint, tally: &Tally) -> Option<Finding> {
    let ConstraintKind::ForeignKey { parent, parent_columns } = &key.kind else { return None };
    let count = Some(tally.count).filter(|&count| count > 0)?;
    let rows = format!("{} {}", counted(count, "row"), agreeing(count, "has", "have"));
    let message = format!(
        "{rows} a {} that is not in {parent} ({})",
        super::declared(key),
        parent_columns.join(", ")
    );
    let help = format!("load the missing rows into {parent}, or remove the orphans");
    let examples = tally.examples.iter().map(|Example { row, key, .. }| format!("{key} at {row}"));
    let finding = Finding::new(&RULE, table, count, message, help).with_examples(examples);
    Some(Finding { file: tally.only_file().map(str::to_owned), ..finding })
}

use skep_layout::{Constraint, TableName};

use crate::evidence::{Example, Tally};
use crate::wording::{agreeing, counted, repair};
use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "duplicate-key",
    group: Group::Keys,
    severity: Severity::Error,
    meaning: "Two or more rows have the same primary key or `UNIQUE` key. A key holds across the \
        whole table, unless it has the partition columns in it. Rows with a NULL in the key \
        are not compared; 0.0 equals -0.0, and NaN equals NaN. The count is of distinct \
        keys.",
    engines: "Hive accepts duplicates whatever the table declares, and `RELY` lets an optimiser \
        assume that there are none. Trino's Hive tables have no keys.",
    remedy: "`skep repair --drop-identical` drops exact copies, and `skep repair --keep-latest \
        COLUMN` keeps the newest row of each key. Both keep what they drop.",
};

pub(crate) fn finding(table: &TableName, key: &Constraint, tally: &Tally) -> Option<Finding> {
    let count = Some(tally.count).filter(|&count| count > 0)?;
    let verb = agreeing(count, "occurs", "occur");
    let message =
        format!("{} of {} {verb} more than once", counted(count, "key"), super::declared(key));
    let help = format!(
        "choose the rows that stay with {} or `--drop-identical`",
        repair(table, " --keep-latest COLUMN")
    );
    let examples =
        tally.examples.iter().filter_map(|Example { row, twin, key }| match twin.as_ref()? {
            (twin, 2) => Some(format!("{key} is at {twin} and {row}")),
            (twin, rows) => {
                Some(format!("{key} is at {twin}, {row} and in {}", counted(rows - 2, "more row")))
            }
        });
    let finding = Finding::new(&RULE, table, count, message, help).with_examples(examples);
    Some(Finding { file: tally.only_file().map(str::to_owned), ..finding })
}

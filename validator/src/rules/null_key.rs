use skep_layout::{Constraint, TableName};

use crate::evidence::FileNulls;
use crate::wording::{agreeing, counted};
use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "null-key",
    group: Group::Keys,
    severity: Severity::Error,
    meaning: "Rows have a NULL in a column of the primary key, or in a `NOT NULL` column. There is \
        one finding for each file and constraint, and the count is of rows.",
    engines: "Neither looks for them in files that it did not write. A NULL key joins nothing.",
    remedy: "Fill in the values and load the partition again with `--overwrite`, or declare the \
        key `UNIQUE`, which allows NULLs.",
};

pub(crate) fn finding(
    table: &TableName,
    key: &Constraint,
    FileNulls { partition, path, nulls }: &FileNulls,
) -> Finding {
    let verb = agreeing(nulls.count, "has", "have");
    let message =
        format!("{} {verb} a NULL in {}", counted(nulls.count, "row"), super::declared(key));
    let help =
        "fill in the values and load the partition again with --overwrite, or drop the constraint";
    let finding = Finding::new(&RULE, table, nulls.count, message, help)
        .in_partition(partition)
        .in_file(path);
    finding.with_examples([format!("the first is row {}", nulls.first + 1)])
}

use skep_layout::TableName;
use skep_metastore::Fault;

use crate::finding::MOST_EXAMPLES;
use crate::wording::{agreeing, counted, repair};
use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "wrong-statistics",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "A Parquet or ORC footer states a count of rows or of NULLs, a minimum or a maximum that \
              the rows refute. Columns that are not nested are tested, for the file, each row group or \
              stripe, and each indexed page or stride. skep's queries skip no rows by such a file's \
              statistics. In an Iceberg or Delta table the counts, sizes and bounds of the log are \
              tested too; a bound need only enclose the values that are not NaN. The count is of claims.",
    engines: "Both skip rows by statistics, so a filter silently loses rows.",
    remedy: "`skep repair` writes the partition again.",
};

pub(crate) fn fault(whose: &str, refuted: &[String]) -> Option<Fault> {
    let count = Some(refuted.len() as u64).filter(|&count| count > 0)?;
    let message =
        format!("{} of {whose} {} false", counted(count, "claim"), agreeing(count, "is", "are"));
    Some(Fault {
        count,
        message,
        examples: refuted.iter().take(MOST_EXAMPLES).cloned().collect(),
        ..Fault::default()
    })
}

pub(crate) fn finding(table: &TableName, fault: &Fault) -> Finding {
    let help = format!("write the file again with {}", repair(table, ""));
    Finding::new(&RULE, table, fault.count, &fault.message, help)
        .with_examples(fault.examples.clone())
}

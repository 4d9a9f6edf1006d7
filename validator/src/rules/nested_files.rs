use skep_layout::TableName;
use skep_metastore::Partition;

use crate::wording::{agreeing, counted, repair};
use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "nested-files",
    group: Group::Files,
    severity: Severity::Warning,
    meaning: "Data files lie in the subdirectories that Hive makes for the branches of a `UNION ALL`, \
              such as `HIVE_UNION_SUBDIR_1`. skep reads and checks them. The count is of files.",
    engines: "Hive on Tez reads them. Trino silently leaves their rows out, unless its catalog has \
              `hive.recursive-directories`.",
    remedy: "`skep repair` moves the rows up.",
};

pub(super) fn find(table: &TableName, partition: &Partition) -> Option<Finding> {
    let nested = partition.files.iter().filter(|file| file.is_in_subdirectory());
    let count = Some(nested.clone().count() as u64).filter(|&count| count > 0)?;
    let message =
        format!("{} {} in subdirectories", counted(count, "file"), agreeing(count, "lies", "lie"));
    let help = format!("move the rows up with {}", repair(table, ""));
    Some(
        Finding::new(&RULE, table, count, message, help)
            .with_examples(nested.map(|file| partition.path_of(&file.name))),
    )
}

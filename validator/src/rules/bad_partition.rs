use skep_metastore::{Problem, Snapshot};

use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "bad-partition",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "A directory is not a partition of the table: it names another column, or its value \
        does not fit the column's type. Or two directories spell one value, such as `hour=1` \
        and `hour=01`. There is one finding for each directory.",
    engines: "Both read the partitions that their metastore lists, not the directories. The rows \
        of a directory that cannot be registered are silently left out.",
    remedy: "Rename the directory, merge the two spellings, or move it aside with `skep repair \
        --quarantine`.",
};

pub(super) fn of_problem(snapshot: &Snapshot, problem: &Problem) -> Option<Finding> {
    let (name, message, help) = match problem {
        Problem::BadPartition { path, cause, .. } => (
            path,
            format!("the directory is not a partition: {cause}"),
            "rename it, or move it out of the table",
        ),
        Problem::DuplicatePartition { first, second } => (
            second,
            format!("{first} and {second} are the same partition"),
            "keep the rows under one spelling",
        ),
        _ => return None,
    };
    let finding = Finding::new(&RULE, &snapshot.table.name, 1, message, help).in_partition(name);
    Some(if super::has_no_data(snapshot) { finding.sparing(super::INSPECT) } else { finding })
}

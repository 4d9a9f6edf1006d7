use skep_layout::TableName;
use skep_metastore::Problem;

use crate::wording::{counted, repair};
use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "missing-partition",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "A partition that skep wrote or saw with rows has gone, and not through `DROP \
              PARTITION`; or the directory that a table or a partition names does not exist. There is \
              one finding for each.",
    engines: "Neither knows what the partition held, so neither can say that rows are lost.",
    remedy: "Restore the directory, load the partition again with `--overwrite`, or accept the \
        loss with `skep repair --accept`.",
};

pub(super) fn of_problem(table: &TableName, problem: &Problem) -> Option<Finding> {
    if let Problem::MissingDirectory { path, location } = problem {
        let message = format!("the directory {location} does not exist");
        return Some(
            Finding::new(&RULE, table, 1, message, "mount or restore it, or drop what names it")
                .in_partition(path),
        );
    }
    let Problem::MissingPartition { name, rows, .. } = problem else { return None };
    let message = format!("the partition has gone; it had {}", counted(*rows, "row"));
    let help = format!(
        "restore it or load it again, or accept the loss with {}",
        repair(table, " --accept")
    );
    Some(Finding::new(&RULE, table, 1, message, help).in_partition(name))
}

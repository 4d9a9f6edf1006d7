use skep_layout::TableName;
use skep_metastore::Problem;

use crate::wording::{counted, repair};
use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "missing-partition",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "A partition that skep wrote to a managed table has gone, and not through `DROP \
        PARTITION`. There is one finding for each partition.",
    engines: "Neither knows what the partition held, so neither can say that rows are lost.",
    remedy: "Restore the directory, load the partition again with `--overwrite`, or accept the \
        loss with `skep repair --accept`.",
};

pub(super) fn of_problem(table: &TableName, problem: &Problem) -> Option<Finding> {
    let Problem::MissingPartition { name, rows, .. } = problem else { return None };
    let message = format!("the partition has gone; skep wrote {} to it", counted(*rows, "row"));
    let help = format!(
        "restore it or load it again, or accept the loss with {}",
        repair(table, " --accept")
    );
    Some(Finding::new(&RULE, table, 1, message, help).in_partition(name))
}

use skep_layout::TableName;
use skep_table::{Obstacle, Unreadable};

use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "unsupported-layout",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "The table is transactional (it has `base_` or `delta_` directories), is a Hudi table, is an \
              Iceberg or Delta table that is declared as a plain one or has a feature that skep does not \
              implement, is stored in a format that skep does not read, such as RCFile or SequenceFile, or \
              has a property that skep cannot follow. The table may be sound, but skep cannot tell, and \
              never writes to it. It is reported whatever `--only` says, once for each directory or file.",
    engines: "Such tables are ordinary to Hive.",
    remedy: "Copy the rows, in Hive or Trino, to a table that is not transactional and is stored \
        as Parquet, ORC or text.",
};

pub(crate) fn findings(unreadable: &Unreadable) -> impl Iterator<Item = Finding> {
    unreadable.obstacles.iter().map(|obstacle| finding(&unreadable.table, obstacle))
}

pub(crate) fn finding(table: &TableName, obstacle: &Obstacle) -> Finding {
    let finding = |message: String| Finding::new(&RULE, table, 1, message, obstacle.help());
    match obstacle {
        Obstacle::Log { path, format } => {
            finding(format!("it belongs to {format}, whose live rows are not simply its files"))
                .in_partition(super::parent_of(path))
                .in_file(path)
        }
        _ => finding(obstacle.to_string()),
    }
}

use skep_layout::{Format, TableName};
use skep_metastore::{Problem, Snapshot};

use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "unsupported-layout",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "The table is transactional (it has `base_` or `delta_` directories), is a Delta, \
        Iceberg or Hudi table, or is stored in a format that skep does not read, such as RCFile, \
        SequenceFile or Avro. The table may be sound, but skep cannot tell, and never writes to \
        it. It is reported whatever `--only` says, once for each directory or file.",
    engines: "Such tables are ordinary to Hive.",
    remedy: "Copy the rows, in Hive or Trino, to a table that is not transactional and is stored \
        as Parquet, ORC or text.",
};

const HELP: &str = "copy the rows, in Hive or Trino, to a plain Parquet, ORC or text table";

pub(crate) fn find(snapshot: &Snapshot) -> Vec<Finding> {
    let table = &snapshot.table.name;
    if let Format::Unsupported(format) = &snapshot.table.spec.format {
        return vec![of_format(table, format)];
    }
    let marked = |problem: &Problem| {
        let Problem::OtherFormat { path, format } = problem else { return None };
        let message = format!("it belongs to {format}, which skep does not read");
        Some(
            Finding::new(&RULE, table, 1, message, HELP)
                .in_partition(super::parent_of(path))
                .in_file(path),
        )
    };
    snapshot.problems.iter().filter_map(marked).collect()
}

pub(crate) fn of_format(table: &TableName, format: &str) -> Finding {
    Finding::new(
        &RULE,
        table,
        1,
        format!("it is stored as {format}, which skep does not read"),
        HELP,
    )
}

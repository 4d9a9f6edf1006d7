use skep_layout::TableName;
use skep_metastore::Fault;
use skep_storage::Error;
use skep_storage::format::{FileReader, Scan, ScanCounts};

use crate::wording::{agreeing, counted};
use crate::{Clause, Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "schema-mismatch",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "A file stores a column in a type that cannot be read as the declared one, or has \
        none of the table's columns. In a text file, fields do not spell their column's \
        type; the count is then of fields, and otherwise 1. A column that a file lacks is no \
        fault: it reads as NULL.",
    engines: "It depends on the types. Trino refuses some pairs and silently changes others: it \
        rounds decimals to the declared scale and reads unsigned integers as signed. Hive \
        reads a malformed text field as NULL.",
    remedy: "Declare the types that the files have, which `skep inspect` prints, or write the \
        file again.",
};

pub(crate) fn finding(table: &TableName, count: u64, cause: &str) -> Finding {
    let help =
        "declare what the files hold, which `skep inspect DIR` prints, or write the file again";
    let column = cause.split_once("column `").and_then(|(_, rest)| rest.split('`').next());
    Finding::new(&RULE, table, count, cause, help)
        .blaming(column.map(|name| Clause::Column(name.to_owned())))
}

/// The fault of a text file that was read, but with some fields taken as NULL.
pub(crate) fn malformed(
    counts: ScanCounts,
    file: &FileReader,
    scan: Scan,
) -> Option<(String, Fault)> {
    let count = Some(counts.malformed_values).filter(|&count| count > 0)?;
    // A strict reading stops at the first of them, and says where it is.
    let strict = file.scan(&Scan { strict: true, ..scan });
    let examples = match strict.into_iter().flatten().find_map(Result::err) {
        Some(Error::SchemaMismatch { cause, .. }) => vec![cause],
        _ => Vec::new(),
    };
    let verbs = agreeing(
        count,
        "does not fit its column's type and reads",
        "do not fit their columns' types and read",
    );
    let message = format!("{} {verbs} as NULL", counted(count, "field"));
    Some((RULE.name.to_owned(), Fault { count, message, examples, ..Fault::default() }))
}

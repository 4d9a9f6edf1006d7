//! Makes a finding's help name only commands that can run where it is printed.

use skep_metastore::Table;
use skep_storage::format::WriteOptions;
use skep_validator::Finding;

/// These need the table in a warehouse.
const COMMANDS: [&str; 2] = ["`skep repair", "`skep advise"];

/// For a table that skep cannot write to. Any other rule gets [`WRITE_AGAIN`].
const WITHOUT_SKEP: [(&str, &str); 12] = [
    ("duplicate-key", "keep one row of each key; --rows-to DIR writes all of them"),
    ("null-key", "fill in the values; --rows-to DIR writes the rows"),
    ("misplaced-row", "declare the layout that the files have, or write the partition again"),
    ("unsorted-file", "declare the order that the files have, or write the partition again"),
    ("bucket-out-of-range", "declare the count that the files have, or write the partition again"),
    (
        "missing-bucket",
        "restore a file that was lost; if Hive on Tez left out an empty bucket, set 'skep.empty.buckets'='absent'",
    ),
    ("stray-file", "move it out of the table; if its rows belong here, write the partition again"),
    ("unreadable-file", "restore the file, or move it out of the table"),
    ("skewed-bucket", "bucket by a column with more distinct values"),
    ("sparse-buckets", "if Hive reads this table, have Hive write the partition again"),
    ("schema-mismatch", "write the files again, with one type for each column"),
    ("missing-column", "unless the column is new, correct its name"),
];
const WRITE_AGAIN: &str = "write the partition again";

/// `flags` reach the table's warehouse, if it is in one.
pub(super) fn fit(finding: &mut Finding, table: &Table, is_directory: bool, flags: Option<&str>) {
    let help = &finding.help;
    let flags = flags.filter(|_| WriteOptions::for_table(&table.spec).is_ok());
    let needs_warehouse =
        COMMANDS.iter().chain(&["--overwrite"]).any(|command| help.contains(command));
    if (needs_warehouse && flags.is_none()) || (help.contains("`skep inspect") && !is_directory) {
        let found = WITHOUT_SKEP.iter().find(|(rule, _)| *rule == finding.rule.name);
        finding.help = found.map_or(WRITE_AGAIN, |(_, help)| help).to_owned();
        return;
    }
    let directory = table.location.to_string();
    let piece = |piece: &str| match piece {
        "skep inspect DIR" => {
            format!("skep inspect {}", shlex::try_quote(&directory).unwrap_or_default())
        }
        _ if COMMANDS.iter().any(|command| piece.starts_with(&command[1..])) => {
            format!("{piece}{}", flags.unwrap_or_default())
        }
        _ => piece.to_owned(),
    };
    finding.help = help.split('`').map(piece).collect::<Vec<_>>().join("`");
}

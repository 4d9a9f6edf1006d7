use skep_layout::TableName;
use skep_metastore::Problem;

use super::Buckets;
use crate::wording::repair;
use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "stray-file",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "Something lies in the table that no engine would have left there: a file with no \
        bucket in its name, a second attempt at a bucket (`000001_1` beside `000001_0`), a \
        file beside the partition directories, or a directory among the data files. Names \
        that start with `_` or `.` are ignored. There is one finding for each.",
    engines: "Trino silently reads `000001_1` and `000001_0.tmp` as more rows, and refuses a \
        partition that has other names or a subdirectory. In Hive an extra file shifts the \
        buckets that are listed after it.",
    remedy: "Remove it, or move it aside with `skep repair --quarantine`. `skep repair --accept` \
        takes in the rows of a data file whose name is foreign.",
};

pub(super) fn find(buckets: &Buckets<'_>) -> impl Iterator<Item = Finding> {
    buckets.strays.iter().map(|(file, original)| {
        let message = match original {
            Some(original) => format!(
                "it is a second attempt at {}, so its rows may be read twice",
                original.name
            ),
            None => "its name is not that of a bucket file".to_owned(),
        };
        let mut found = finding(buckets.table, &buckets.partition.path_of(&file.name), message);
        if original.is_none() {
            found.help += "; if it holds rows that belong here, `--accept` takes them in";
        }
        found
    })
}

pub(super) fn of_problem(table: &TableName, problem: &Problem) -> Option<Finding> {
    let (path, message) = match problem {
        Problem::StrayFile { path, .. } => (path, "it is not a data file of any partition"),
        Problem::StrayDirectory { path, .. } => (path, "it is a directory among the data files"),
        _ => return None,
    };
    Some(finding(table, path, message.to_owned()).in_partition(super::parent_of(path)))
}

fn finding(table: &TableName, path: &str, message: String) -> Finding {
    let help = format!("remove it, or move it aside with {}", repair(table, " --quarantine"));
    Finding::new(&RULE, table, 1, message, help).in_file(path)
}

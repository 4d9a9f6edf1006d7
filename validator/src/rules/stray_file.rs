use skep_layout::TableName;
use skep_layout::partition::split_directory_name;
use skep_metastore::{Problem, Snapshot, Table};

use super::{Buckets, INSPECT, has_no_data, parent_of};
use crate::wording::repair;
use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "stray-file",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "Something lies in the table that is no part of its layout: a file with no bucket \
        in its name, a second attempt that repeats a bucket's rows (`000001_1` beside \
        `000001_0`), a file beside the partition directories, or a directory among the data \
        files. A second attempt with other rows is one more run. Names that start with `_` or \
        `.` are ignored, as are empty `_$folder$` markers. There is one finding for each.",
    engines: "Trino silently reads `000001_1` and `000001_0.tmp` as more rows, and refuses a \
        partition that has other names or a subdirectory. In Hive an extra file shifts the \
        buckets that are listed after it.",
    remedy: "Remove it, or move it aside with `skep repair --quarantine`. `skep repair --accept` \
        takes in the rows of a data file whose name is foreign. What looks like the table's own \
        rows is never moved: partitions that the DDL omits, and subdirectories that are all there is.",
};

pub(super) fn find(table: &Table, buckets: &Buckets<'_>) -> impl Iterator<Item = Finding> {
    let is_unbucketed = !table.owns_files() && buckets.runs.is_empty() && buckets.beyond.is_empty();
    buckets.strays.iter().map(move |(file, original)| {
        let message = match original {
            Some(original) => format!(
                "it is a second attempt at {} with the same rows, which may be read twice",
                original.name
            ),
            None => "its name is not that of a bucket file".to_owned(),
        };
        let mut found = finding(buckets.table, &buckets.partition.path_of(&file.name), message);
        if is_unbucketed {
            let accept = repair(buckets.table, " --accept");
            return found.sparing(format!(
                "no file beside it is a bucket's either; take its rows in with {accept}"
            ));
        }
        if original.is_none() {
            found.help += "; if it holds rows that belong here, `--accept` takes them in";
        }
        found
    })
}

pub(super) fn of_problem(snapshot: &Snapshot, problem: &Problem) -> Option<Finding> {
    let (path, message, help) = match problem {
        Problem::StrayFile { path, .. } => {
            let help = has_no_data(snapshot).then(|| INSPECT.to_owned());
            (path, "it is not a data file of any partition", help)
        }
        Problem::StrayDirectory { path, .. } => {
            (path, "it is a directory among the data files", help_for_rows_in(snapshot, path))
        }
        _ => return None,
    };
    let found =
        finding(&snapshot.table.name, path, message.to_owned()).in_partition(parent_of(path));
    Some(help.into_iter().fold(found, Finding::sparing))
}

/// What to do about a directory among the data files, if it seems to hold rows of the table.
pub fn help_for_rows_in(snapshot: &Snapshot, path: &str) -> Option<String> {
    let name = path.rsplit('/').next().unwrap_or(path);
    if let Some((column, _)) = split_directory_name(name) {
        return Some(format!(
            "it looks like a partition, but PARTITIONED BY lacks `{column}`; {INSPECT}"
        ));
    }
    let beside =
        snapshot.partition_named(parent_of(path)).map_or(&[][..], |partition| &partition.files);
    let is_all_there_is =
        !snapshot.table.owns_files() && beside.iter().all(|file| file.stamp.size == 0);
    is_all_there_is.then(|| {
        "if its rows are the table's, set the table property 'mapred.input.dir.recursive'='true'".to_owned()
    })
}

fn finding(table: &TableName, path: &str, message: String) -> Finding {
    let help = format!("remove it, or move it aside with {}", repair(table, " --quarantine"));
    Finding::new(&RULE, table, 1, message, help).in_file(path)
}

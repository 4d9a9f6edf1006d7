use itertools::Itertools;

use super::Buckets;
use crate::wording::{agreeing, counted, repair};
use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "several-runs",
    group: Group::Files,
    severity: Severity::Warning,
    meaning: "A bucket has more than one file, such as `000001_0` and `000001_0_copy_1`. Each may \
        be sorted, but the bucket as a whole is not. skep merges them as it reads. The count \
        is of buckets.",
    engines: "Trino reads them correctly. Hive finds a bucket by its position in the listing, so \
        `TABLESAMPLE` silently returns the wrong rows or none, and a sort-merge bucket join \
        fails with error 10141.",
    remedy: "`skep repair` merges the runs.",
};

pub(super) fn find(buckets: &Buckets<'_>) -> Option<Finding> {
    let split = buckets.runs.iter().filter(|(_, files)| files.len() > 1);
    let count = split.clone().count() as u64;
    if count == 0 {
        return None;
    }
    let all = counted(buckets.count.into(), "bucket");
    let message = format!("{count} of {all} {} more than one file", agreeing(count, "has", "have"));
    let help = format!("merge them with {}", repair(buckets.table, ""));
    let examples = split.map(|(bucket, files)| {
        let more =
            if files.len() > 3 { format!(" and {} more", files.len() - 3) } else { String::new() };
        format!("bucket {bucket}: {}{more}", files.iter().take(3).map(|file| &file.name).join(", "))
    });
    Some(Finding::new(&RULE, buckets.table, count, message, help).with_examples(examples))
}

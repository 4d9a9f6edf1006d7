use super::Buckets;
use crate::wording::{counted, repair};
use crate::{Clause, Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "bucket-out-of-range",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "A file's name gives a bucket number that the partition's bucket count does not \
        reach. Usually the files were written with a larger count than the DDL declares. \
        There is one finding for each file.",
    engines: "Trino refuses the partition with `HIVE_INVALID_BUCKET_FILES`. Hive counts the files, \
        and a sort-merge bucket join needs as many as there are buckets.",
    remedy: "Declare the count that the files have, which `skep inspect` finds, or rebucket with \
        `skep repair`.",
};

pub(super) fn find(buckets: &Buckets<'_>) -> impl Iterator<Item = Finding> {
    let &Buckets { table, partition, count, .. } = buckets;
    buckets.beyond.iter().map(move |(file, bucket)| {
        let all = counted(count.into(), "bucket");
        let message =
            format!("the name says bucket {bucket}, but with {all} the last is {}", count - 1);
        let help = format!(
            "declare the count that the files have, or rebucket with {}",
            repair(table, "")
        );
        Finding::new(&RULE, table, 1, message, help)
            .blaming(Clause::BucketCount)
            .in_file(&partition.path_of(&file.name))
    })
}

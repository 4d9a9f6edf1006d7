use super::Buckets;
use crate::wording::{counted, grouped};
use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "skewed-bucket",
    group: Group::Files,
    severity: Severity::Warning,
    meaning: "The largest bucket of a partition has 1,000 rows or more, and over four times as \
        many as the other buckets have on average. Usually one key, or NULL, is very common. \
        The count is of the rows in that bucket.",
    engines: "The answers are right, but a bucket is one task, so a join waits for the largest.",
    remedy: "Bucket by a column with more distinct values; `skep advise` shows the common keys. \
        More buckets do not spread one key.",
};

const FEWEST_ROWS: u64 = 1000;
const TIMES_THE_OTHERS: u64 = 4;

pub(super) fn find(buckets: &Buckets<'_>) -> Option<Finding> {
    let sizes = buckets
        .runs
        .values()
        .map(|files| Some((files.iter().map(|file| file.rows()).sum::<Option<u64>>()?, files[0])));
    let sizes: Vec<_> = sizes.collect::<Option<_>>()?;
    let &(rows, file) = sizes.iter().max_by_key(|(rows, _)| rows)?;
    let others = sizes.iter().map(|(rows, _)| rows).sum::<u64>() - rows;
    let average = others.checked_div(u64::from(buckets.count) - 1)?;
    if rows < FEWEST_ROWS || rows <= TIMES_THE_OTHERS * average {
        return None;
    }
    let message = format!(
        "the bucket has {}, and the others {} on average",
        counted(rows, "row"),
        grouped(average)
    );
    let help = "bucket by a column with more distinct values; `skep advise` shows the common keys";
    Some(
        Finding::new(&RULE, buckets.table, rows, message, help)
            .in_file(&buckets.partition.path_of(&file.name)),
    )
}

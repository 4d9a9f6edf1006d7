use super::Buckets;
use crate::wording::{agreeing, counted, repair};
use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "sparse-buckets",
    group: Group::Files,
    severity: Severity::Warning,
    meaning: "A partition named in Trino's or Spark's way has no file for some buckets. Both leave \
        out empty buckets by design, so a lost file cannot be told from an empty bucket. The \
        count is of buckets.",
    engines: "Trino reads such a table correctly. Hive finds a bucket by its position in the \
        listing, so its bucket joins fail and its samples are wrong.",
    remedy: "Nothing, unless Hive reads the table: then `skep repair` writes one file for each \
        bucket.",
};

pub(super) fn find(buckets: &Buckets<'_>) -> Option<Finding> {
    let count = buckets.gap_count();
    if count == 0 || buckets.omits_empty || buckets.has_hive_names || buckets.runs.is_empty() {
        return None;
    }
    let all = counted(buckets.count.into(), "bucket");
    let message = format!(
        "{count} of {all} {} no file, which is taken to mean no rows",
        agreeing(count, "has", "have")
    );
    let help =
        format!("if Hive reads this table, fill the gaps with {}", repair(buckets.table, ""));
    let examples = buckets.gaps().map(|bucket| format!("bucket {bucket}"));
    Some(Finding::new(&RULE, buckets.table, count, message, help).with_examples(examples))
}

use skep_layout::file_name::hive_file_name;

use super::Buckets;
use crate::wording::{agreeing, counted, repair};
use crate::{Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "missing-bucket",
    group: Group::Files,
    severity: Severity::Error,
    meaning: "A partition has Hive-style file names (`000003_0`), but not one for every bucket. \
        Either a file was lost, or Hive on Tez wrote the partition and the bucket is empty: only \
              Hive on MapReduce writes a file for such a bucket. The count is of buckets.",
    engines: "Hive finds a bucket by its position in the listing, so every later bucket shifts: \
        `TABLESAMPLE` silently returns the wrong rows or none, and a sort-merge bucket join \
        fails with error 10141. Trino silently reads the bucket as empty.",
    remedy: "Restore the file. If the table's writer leaves out empty buckets, set \
             `'skep.empty.buckets'='absent'`. Or `skep repair` fills the gap; where skep knows what the \
             file held, that needs `--accept`.",
};

pub(super) fn find(buckets: &Buckets<'_>) -> Option<Finding> {
    let (table, partition) = (buckets.table, buckets.partition);
    let mut gaps = (buckets.has_hive_names && !buckets.omits_empty)
        .then(|| buckets.gaps())?
        .map(|bucket| hive_file_name(bucket, 0))
        .peekable();
    let first = partition.path_of(gaps.peek()?);
    let (count, all) = (buckets.gap_count(), counted(buckets.count.into(), "bucket"));
    let message = format!("{count} of {all} {} no file", agreeing(count, "has", "have"));
    let help = format!(
        "restore a file that was lost; if Hive on Tez left out an empty bucket, set 'skep.empty.buckets'='absent', or fill the gaps with {}",
        repair(table, "")
    );
    let examples = gaps.map(|name| format!("{} is missing", partition.path_of(&name)));
    Some(Finding::new(&RULE, table, count, message, help).in_file(&first).with_examples(examples))
}

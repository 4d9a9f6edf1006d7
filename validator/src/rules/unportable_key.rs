use itertools::Itertools;
use skep_layout::{BucketHash, HiveType};
use skep_metastore::Table;

use crate::{Clause, Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "unportable-key",
    group: Group::Placement,
    severity: Severity::Warning,
    meaning: "The table is bucketed, with one of Hive's hashes, by a TIMESTAMP, BINARY, DECIMAL or \
        CHAR column. skep hashes them as Hive does in UTC, but engines do not agree on them. \
        The count is of columns.",
    engines: "Trino refuses to bucket by these types. Hive's hash of a timestamp follows the JVM's \
        time zone and has changed between releases, and its version 2 hash of a binary value \
        depends on the buffer that holds it.",
    remedy: "If other engines use the buckets, bucket by an integer, a DATE or a STRING.",
};

pub(crate) fn find(table: &Table) -> Option<Finding> {
    let bucketing =
        table.spec.bucketing.as_ref().filter(|bucketing| bucketing.hash != BucketHash::Spark)?;
    let mut columns = table.spec.columns_named(&bucketing.columns).ok()?;
    columns.retain(|column| {
        matches!(
            column.data_type,
            HiveType::Timestamp | HiveType::Binary | HiveType::Decimal { .. } | HiveType::Char(_)
        )
    });
    let listed =
        columns.iter().map(|column| format!("{} {}", column.name, column.data_type)).join(", ");
    let message =
        format!("other engines refuse the bucket key ({listed}), or may hash it differently");
    let help = "if they use the buckets, bucket by an integer, a DATE or a STRING";
    (!columns.is_empty()).then(|| {
        Finding::new(&RULE, &table.name, columns.len() as u64, message, help)
            .blaming(Clause::BucketKey)
    })
}

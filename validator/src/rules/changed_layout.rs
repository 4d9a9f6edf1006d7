use itertools::Itertools;
use skep_layout::Column;
use skep_metastore::Table;

use crate::{Clause, Finding, Group, Rule, Severity};

pub static RULE: Rule = Rule {
    name: "changed-layout",
    group: Group::Ddl,
    severity: Severity::Error,
    meaning: "Since the revision of `--against`, the table has other partition columns, has gained \
        buckets, or has another bucket count, bucket key, key type, hash or order. Stored files \
        do not follow. Giving up buckets, or the end of an order, is no fault. There is one \
        finding for each change.",
    engines: "Neither rewrites a file when a definition changes. Both trust the new one wherever it \
        reaches the old files, and joins and lookups silently lose rows.",
    remedy: "Declare a new table at a new location, and copy the rows. If the files are rewritten \
        with the change, allow this rule for that commit.",
};

pub(crate) fn find(old: &Table, new: &Table) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut compare = |what: &str, was: String, is: String, clause: Clause| {
        if was != is {
            let message = format!(
                "the {what} changed from {was} to {is}, which the stored files do not follow"
            );
            findings.push(Finding::new(&RULE, &new.name, 1, message, super::COPY).blaming(clause));
        }
    };
    let names =
        |columns: &[Column]| format!("({})", columns.iter().map(|column| &column.name).join(", "));
    compare(
        "partition columns",
        names(&old.spec.partition_columns),
        names(&new.spec.partition_columns),
        Clause::Partitions,
    );
    let key = |table: &Table| match &table.spec.bucketing {
        None => "none".to_owned(),
        Some(layout) => {
            let columns = table.spec.columns_named(&layout.columns).unwrap_or_default();
            format!(
                "({})",
                columns
                    .iter()
                    .map(|column| format!("{} {}", column.name, column.data_type))
                    .join(", ")
            )
        }
    };
    if new.spec.bucketing.is_some() {
        compare("bucket key", key(old), key(new), Clause::BucketKey);
    }
    if let Some((was, is)) = old.spec.bucketing.as_ref().zip(new.spec.bucketing.as_ref()) {
        compare("bucket count", was.count.to_string(), is.count.to_string(), Clause::BucketCount);
        // To state the version that was left open changes no file's meaning.
        if !old.spec.unstated_version || is.hash.hive_version().is_none() {
            compare("hash", was.hash.to_string(), is.hash.to_string(), Clause::BucketingVersion);
        }
        if !was.sort.starts_with(&is.sort) {
            let [was, is] = [was, is].map(|layout| format!("({})", layout.sort.iter().join(", ")));
            compare("order", was, is, Clause::Order);
        }
    }
    findings
}

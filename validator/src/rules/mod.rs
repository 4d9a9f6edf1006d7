//! One file for each rule: its text, and how it is found and worded.

pub mod bad_partition;
pub mod changed_column;
pub mod changed_format;
pub mod changed_layout;
pub mod unenforced_rely;
pub mod unpairable_tables;
pub mod unusable_sort;

pub mod bucket_out_of_range;
mod buckets;
pub mod changed_file;
pub mod duplicate_key;
pub mod misplaced_row;
pub mod missing_bucket;
pub mod missing_column;
pub mod missing_file;
pub mod missing_partition;
pub mod nested_files;
pub mod null_key;
pub mod orphan_key;
pub mod repeated_file;
pub mod schema_mismatch;
pub mod several_runs;
pub mod skewed_bucket;
pub mod sparse_buckets;
pub mod stale_index;
pub mod stray_file;
pub mod unportable_key;
pub mod unreadable_file;
pub mod unsorted_file;
pub mod unstated_version;
pub mod unsupported_layout;
pub mod wrong_index;
pub mod wrong_statistics;

use skep_layout::Constraint;
use skep_layout::read_options::RECURSIVE;
use skep_metastore::{Problem, Snapshot};
use skep_table::TableReader;

use self::buckets::Buckets;
use crate::{Finding, Rule};

/// In the order of the manual.
pub static ALL: [&Rule; 32] = [
    &missing_bucket::RULE,
    &bucket_out_of_range::RULE,
    &stray_file::RULE,
    &unreadable_file::RULE,
    &schema_mismatch::RULE,
    &missing_column::RULE,
    &wrong_statistics::RULE,
    &bad_partition::RULE,
    &missing_partition::RULE,
    &missing_file::RULE,
    &repeated_file::RULE,
    &changed_file::RULE,
    &unsupported_layout::RULE,
    &several_runs::RULE,
    &nested_files::RULE,
    &sparse_buckets::RULE,
    &skewed_bucket::RULE,
    &unstated_version::RULE,
    &misplaced_row::RULE,
    &unportable_key::RULE,
    &unsorted_file::RULE,
    &duplicate_key::RULE,
    &null_key::RULE,
    &orphan_key::RULE,
    &wrong_index::RULE,
    &stale_index::RULE,
    &unusable_sort::RULE,
    &unenforced_rely::RULE,
    &unpairable_tables::RULE,
    &changed_layout::RULE,
    &changed_format::RULE,
    &changed_column::RULE,
];

/// The findings that need no more than the listing and the row counts.
pub(crate) fn on_files(snapshot: &Snapshot, reader: &TableReader) -> Vec<Finding> {
    if let Some(lake) = &snapshot.lake {
        return crate::lake::findings(snapshot, lake);
    }
    let table = &snapshot.table.name;
    let mut findings = Vec::from_iter(unstated_version::find(&snapshot.table));
    findings.extend(snapshot.problems.iter().filter_map(|problem| of_problem(snapshot, problem)));
    let names: Vec<_> = reader.columns().iter().map(|column| column.name.clone()).collect();
    findings.extend(missing_column::find(snapshot, reader, &names));
    for partition in &snapshot.partitions {
        let mut found = Vec::from_iter(changed_file::find(table, partition));
        found.extend(
            nested_files::find(table, partition).filter(|_| !reader.options().is_on(RECURSIVE)),
        );
        if let Some(buckets) = &Buckets::of(&snapshot.table, reader, partition) {
            found.extend(
                stray_file::find(&snapshot.table, buckets)
                    .chain(bucket_out_of_range::find(buckets)),
            );
            let rules = [
                missing_bucket::find,
                sparse_buckets::find,
                several_runs::find,
                skewed_bucket::find,
            ];
            found.extend(rules.iter().filter_map(|rule| rule(buckets)));
        }
        findings.extend(found.into_iter().map(|finding| finding.in_partition(&partition.name)));
    }
    findings
}

pub(crate) fn of_problem(snapshot: &Snapshot, problem: &Problem) -> Option<Finding> {
    stray_file::of_problem(snapshot, problem)
        .or_else(|| bad_partition::of_problem(snapshot, problem))
        .or_else(|| missing_partition::of_problem(&snapshot.table.name, problem))
}

/// The help where all that an inherited table holds is out of place, which points to its DDL.
pub(crate) const INSPECT: &str =
    "the DDL is the likelier fault; `skep inspect DIR` prints the one that the files follow";

const COPY: &str = "declare a new table at a new location and copy the rows, or rewrite the files and allow this rule";

fn has_no_data(snapshot: &Snapshot) -> bool {
    !snapshot.table.owns_files() && snapshot.files().all(|file| file.stamp.size == 0)
}

fn parent_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// ``PRIMARY KEY `pk` (dt, id)``
fn declared(constraint: &Constraint) -> String {
    if Constraint::is_ad_hoc(&constraint.name) {
        return format!("{} ({})", constraint.kind, constraint.columns.join(", "));
    }
    format!("{} `{}` ({})", constraint.kind, constraint.name, constraint.columns.join(", "))
}

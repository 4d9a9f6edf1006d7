//! Holds the claims of an Iceberg or Delta log against the rows.

mod log;
mod partition;
mod statistics;

use arrow::array::RecordBatch;
use itertools::Itertools;
use skep_lakehouse::{LakeFile, Term};
use skep_layout::transform::{Subtype, Transform};
use skep_layout::{Bucketing, Column, Direction, SortColumn, TimestampUnit};
use skep_metastore::{FileProof, Snapshot, Survey, Verdict};
use skep_runtime::Resources;
use skep_storage::format::Scan;

pub(crate) use self::log::{check_deletes, findings, gaps};
pub(crate) use self::partition::misplaced;
use crate::rules::{unsorted_file, wrong_statistics};
use crate::scan::nanos_columns;
use crate::{Finding, Result};

/// The way out, by rule, of a table that only its own engine can write.
const HELP: [(&str, &str); 7] = [
    (
        "misplaced-row",
        "have its engine write the file again, as Spark's `rewrite_data_files` does with `rewrite-all`",
    ),
    (
        "unsorted-file",
        "have its engine write the file again, as Spark's `rewrite_data_files` does with the strategy `sort`",
    ),
    ("wrong-statistics", "have its engine write the file again"),
    ("unreadable-file", "restore the file, or roll the table back to a snapshot without it"),
    ("schema-mismatch", "have its engine write the file again"),
    (
        "duplicate-key",
        "delete all but one row of each key with the table's engine; --rows-to DIR writes all of them",
    ),
    ("null-key", "fill in the values with the table's engine; --rows-to DIR writes the rows"),
];

/// The rows that are stored are tested, as the claims are about deleted ones too.
pub(crate) fn prove(
    file: &LakeFile,
    columns: &[Column],
    every_column: bool,
    resources: &Resources,
) -> Result<FileProof> {
    let opened = file.open_as_written()?;
    opened.check_schema()?;
    let claims = &file.claims;
    let of_table = plain_order(claims.bucket.as_ref().map(|(layout, _)| layout), columns);
    let terms = claims
        .partition
        .iter()
        .map(|(field, _)| &field.term)
        .chain(claims.order.iter().chain(&of_table).map(|(term, _)| term));
    let names = columns
        .iter()
        .filter(|_| every_column)
        .map(|column| &column.name)
        .chain(terms.map(|term| &term.path[0]))
        .unique();
    let mut batches =
        opened.scan(&Scan { audits: every_column, ..Scan::new(names, TimestampUnit::Exact) })?;

    let (mut placement, mut counts) =
        (partition::Search::new(claims), statistics::Search::new(claims, columns));
    let keys = [&claims.order, &of_table].map(|order| sort_columns(order));
    let mut orders = [Order::new(&claims.order, &keys[0]), Order::new(&of_table, &keys[1])];
    let (mut rows, mut nanos) = (0, Vec::new());
    for batch in &mut batches {
        resources.check_cancelled()?;
        let batch = batch?;
        placement.push(&batch, rows)?;
        orders.iter_mut().try_for_each(|order| order.push(&batch))?;
        if every_column {
            counts.push(&batch)?;
            nanos.extend(nanos_columns(&batch, columns));
        }
        rows += batch.num_rows() as u64;
    }
    let order = match orders.map(|order| order.search.verdict(rows)) {
        [Verdict::Holds, Verdict::Broken(_)] => Verdict::Lacks,
        [claimed, _] => claimed,
    };
    let survey = every_column.then(|| {
        let of_log = counts.refuted(rows, file.stamp.size);
        let whose = if batches.wrong_statistics().is_empty() {
            "the log"
        } else if of_log.is_empty() {
            "its footer"
        } else {
            "the log and of its footer"
        };
        Box::new(Survey {
            columns: columns.len(),
            absent: Vec::new(),
            undeclared: opened.undeclared_columns(),
            nanos: nanos.into_iter().unique().collect(),
            without_nulls: counts
                .without_nulls()
                .filter(|name| !file.mapping.constants_win || file.mapping.constant(name).is_none())
                .cloned()
                .collect(),
            wrong_statistics: wrong_statistics::fault(
                whose,
                &[&of_log, batches.wrong_statistics()].concat(),
            ),
        })
    });
    let placement = placement.verdict(rows, &opened, columns)?;
    Ok(FileProof {
        rows,
        placement: Some(placement),
        order: Some(order),
        is_partial: !every_column,
        survey,
        ..FileProof::default()
    })
}

pub(crate) fn plain_order(
    layout: Option<&Bucketing>,
    columns: &[Column],
) -> Vec<(Term, Direction)> {
    let plain = |key: &SortColumn| {
        let data_type = columns.iter().find(|column| column.name == key.name)?.data_type.clone();
        Some((
            Term {
                path: vec![key.name.clone()],
                data_type,
                subtype: Subtype::Plain,
                transform: Transform::Identity,
            },
            key.direction,
        ))
    };
    layout.iter().flat_map(|layout| &layout.sort).map_while(plain).collect()
}

fn sort_columns(order: &[(Term, Direction)]) -> Vec<SortColumn> {
    order
        .iter()
        .map(|(term, direction)| SortColumn { name: term.to_string(), direction: *direction })
        .collect()
}

/// Follows an order whose keys may be transforms.
struct Order<'a> {
    terms: &'a [(Term, Direction)],
    search: unsorted_file::Search<'a>,
}

impl<'a> Order<'a> {
    fn new(terms: &'a [(Term, Direction)], keys: &'a [SortColumn]) -> Self {
        let columns = terms
            .iter()
            .zip(keys)
            .map(|((term, _), key)| Column::new(&key.name, term.result_type()));
        Self { terms, search: unsorted_file::Search::new(keys, columns.collect()) }
    }

    fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        self.search.push(&keys_of(self.terms, batch)?)
    }
}

pub(crate) fn keys_of(
    order: &[(Term, Direction)],
    batch: &RecordBatch,
) -> Result<Vec<arrow::array::ArrayRef>> {
    Ok(order.iter().map(|(term, _)| term.evaluate(batch)).try_collect()?)
}

/// Gives each finding on a data file its snapshot, and each a way out that such a table has.
pub(crate) fn annotate(snapshot: &Snapshot, findings: &mut [Finding]) {
    for finding in findings {
        if let Some((_, help)) = HELP
            .iter()
            .find(|(rule, _)| *rule == finding.rule.name)
            .filter(|_| !finding.may_be_sound)
        {
            (finding.help, finding.clause) = ((*help).to_owned(), None);
        }
        finding.snapshot = finding.snapshot.or_else(|| {
            added(
                snapshot,
                finding
                    .file
                    .as_deref()
                    .filter(|_| *finding.rule != crate::rules::duplicate_key::RULE)?,
            )
            .map(|(_, id)| id)
        });
        finding.message.extend(finding.snapshot.map(|id| format!(" (since snapshot {id})")));
    }
}

/// The sequence number and the snapshot that added a data file.
pub(crate) fn added(snapshot: &Snapshot, path: &str) -> Option<(i64, i64)> {
    let mut splits =
        path.match_indices('/').map(|(at, _)| (&path[..at], &path[at + 1..])).chain([("", path)]);
    splits
        .find_map(|(directory, name)| snapshot.partition_named(directory)?.file(name))?
        .lake
        .as_ref()?
        .added
}

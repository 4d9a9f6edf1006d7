//! Turns a scan's filters into lookups in its table's indexes, and runs them.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::take;
use datafusion::common::DFSchema;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::{split_binary, split_conjunction};
use datafusion::logical_expr::{Expr, Operator, TableScan};
use itertools::Itertools;
use skep_executor::kernels::batch::evaluate;
use skep_hiveql::print::rebuild_index;
use skep_indexer::{Condition, Index, Lookup, Matches, Miss, Probed};
use skep_layout::{IndexKind, IndexSpec, TableSpec, Value, arrow_schema};
use skep_metastore::{ListedFile, Partition, Snapshot};

use super::stored;
use crate::context::Planning;
use crate::predicates::column_predicates;
use crate::{Error, Result};

/// A key's bitmaps span all files, and are read about this many times as fast as their rows.
const BITMAP_SPEED: u64 = 16;

/// What the indexes say of the files that a scan would read.
pub(super) struct Probe<'a, T> {
    /// With `None` if they say nothing of use.
    pub files: Vec<(&'a Partition, &'a ListedFile, Option<T>)>,
    /// The names of those that answered.
    pub indexes: Vec<String>,
}

/// The terms of a scan's filter that choosing its partitions does not settle.
pub(super) fn row_filters(scan: &TableScan, spec: &TableSpec) -> Vec<Expr> {
    let terms = scan.filters.iter().flat_map(split_conjunction);
    let on_rows =
        terms.filter(|term| spec.partition_columns.is_empty() || !depends_only_on(term, &[], spec));
    on_rows.cloned().map(unnormalize_col).collect()
}

/// Whether these keys and the partition columns settle the value of `expr`.
pub(super) fn depends_only_on(expr: &Expr, keys: &[String], spec: &TableSpec) -> bool {
    let is_known = |name: &String| keys.contains(name) || spec.partition_position(name).is_some();
    !expr.is_volatile() && expr.column_refs().iter().all(|column| is_known(&column.name))
}

/// `None` if no index answered, or if the condition is not `worthwhile`.
///
/// `keep` takes what is needed of a file's matches, so that each thread holds the bitmaps of only
/// one partition.
pub(super) fn probe<'a, T: Send>(
    scan: &TableScan,
    base: &'a Snapshot,
    planning: &Planning,
    is_read: impl Fn(&ListedFile) -> bool + Copy + Sync,
    worthwhile: impl Fn(&Condition) -> bool,
    keep: impl Fn(Matches) -> Option<T> + Sync,
) -> Result<Option<Probe<'a, T>>> {
    let spec = &base.table.spec;
    let filters = row_filters(scan, spec);
    let read: u64 = base.files().filter(|file| is_read(file)).map(|file| file.stamp.size).sum();
    let mut tables = Vec::new();
    for index in
        spec.indexes.iter().filter(|index| filters.iter().any(|term| names_key(term, index)))
    {
        if index.kind == IndexKind::Bitmap && read < base.bytes() / BITMAP_SPEED {
            planning.note(format!(
                "the bitmaps of {} would cost more than the few files left to scan",
                index.name
            ));
        } else if let Some(stored) = listed(
            stored(planning.warehouse_of(&index.table)?, base, index),
            index,
            base,
            planning,
        )? {
            tables.push((index, stored));
        }
    }
    let indexes = tables.iter().map(|(index, stored)| Index::new(base, index, stored));
    let mut indexes: Vec<_> = indexes.try_collect().map_err(Error::other)?;
    indexes.retain(|index| is_built(index, planning));
    let condition =
        Translation { indexes: &indexes, spec, planning }.all(filters.iter().collect())?;
    if !condition.narrows() || !worthwhile(&condition) {
        return Ok(None);
    }

    let partitions = base.partitions.iter().filter(|partition| partition.files.iter().any(is_read));
    let partitions = partitions.collect_vec();
    let resources = planning.resources();
    let probed = resources.run_brief_units(partitions, |partition| {
        let Probed { files, used, misses } =
            condition.probe(partition, resources).map_err(Error::other)?;
        let files = partition.files.iter().zip(files).filter(|(file, _)| is_read(file));
        let files = files.map(|(file, matches)| (partition, file, matches.and_then(&keep)));
        Ok::<_, Error>((files.collect_vec(), used, misses))
    })?;
    let (files, used, misses): (Vec<_>, Vec<_>, Vec<_>) = probed.into_iter().multiunzip();
    explain_misses(misses.into_iter().flat_map(|own| own.into_iter().unique()), base, planning);
    let used: BTreeSet<_> = used.into_iter().flatten().collect();
    let files = files.into_iter().flatten().collect();
    Ok((!used.is_empty())
        .then(|| Probe { files, indexes: used.into_iter().map(str::to_owned).collect() }))
}

/// An index table that cannot even be listed costs a notice, and never the query.
pub(super) fn listed<T>(
    listing: Result<T>,
    index: &IndexSpec,
    base: &Snapshot,
    planning: &Planning,
) -> Result<Option<T>> {
    planning.resources().check_cancelled()?;
    let explain = |cause: &Error| {
        let miss = (index.name.as_str(), Miss::Damaged(cause.to_string()));
        explain_misses(std::iter::once(miss), base, planning);
    };
    Ok(listing.inspect_err(explain).ok())
}

pub(super) fn is_built(index: &Index, planning: &Planning) -> bool {
    if !index.is_built() {
        let rebuild = rebuild_index(index.name(), &index.base.table.name);
        planning
            .note(format!("index {} is not used: it is not built; run `{rebuild}`", index.name()));
    }
    index.is_built()
}

/// Tells, once for each index, why some files are scanned.
pub(super) fn explain_misses<'a>(
    misses: impl Iterator<Item = (&'a str, Miss)>,
    base: &Snapshot,
    planning: &Planning,
) {
    let merged = misses.sorted().coalesce(|first, second| match (&first.1, &second.1) {
        _ if first.0 != second.0 => Err((first, second)),
        (Miss::Stale(some), Miss::Stale(more)) => Ok((first.0, Miss::Stale(some + more))),
        (Miss::Damaged(_), Miss::Damaged(_)) | (Miss::TooCostly, Miss::TooCostly) => Ok(first),
        _ => Err((first, second)),
    });
    for (index, miss) in merged {
        let rebuild = rebuild_index(index, &base.table.name);
        let text = match &miss {
            Miss::Stale(files) => {
                format!(
                    "index {index} is stale, so new and changed files ({files}) are scanned; run `{rebuild}`"
                )
            }
            Miss::Damaged(cause) => {
                format!(
                    "index {index} is damaged, so its files are scanned: {cause}; run `{rebuild}`"
                )
            }
            Miss::TooCostly => {
                format!("index {index} is not used where too many rows match: a scan is cheaper")
            }
        };
        if planning.note(&text) && matches!(miss, Miss::Damaged(_)) {
            planning.resources().notice(text);
        }
    }
}

pub(super) fn names_key(expr: &Expr, index: &IndexSpec) -> bool {
    expr.column_refs().iter().any(|column| index.columns.contains(&column.name))
}

/// The optimizer has moved each NOT down to a comparison, whose NULL rules the lookup's test applies.
struct Translation<'a, 'p> {
    indexes: &'a [Index<'a>],
    spec: &'a TableSpec,
    planning: &'p Planning<'p>,
}

impl<'a> Translation<'a, '_> {
    fn all(&self, terms: Vec<&Expr>) -> Result<Condition<'a>> {
        let (mut parts, rest) = self.lookups(terms, Expr::and)?;
        for term in rest {
            parts.push(match split_binary(term, Operator::Or) {
                alternatives if alternatives.len() > 1 => self.any(alternatives)?,
                _ => Condition::Opaque,
            });
        }
        Ok(Condition::All(parts))
    }

    fn any(&self, alternatives: Vec<&Expr>) -> Result<Condition<'a>> {
        let (mut parts, rest) = self.lookups(alternatives, Expr::or)?;
        for alternative in rest {
            parts.push(self.all(split_conjunction(alternative))?);
        }
        Ok(Condition::Any(parts))
    }

    /// One lookup in each index that can decide some terms, and the terms that none can.
    fn lookups<'e>(
        &self,
        mut terms: Vec<&'e Expr>,
        join: fn(Expr, Expr) -> Expr,
    ) -> Result<(Vec<Condition<'a>>, Vec<&'e Expr>)> {
        let decides = |index: &Index, term: &Expr| {
            depends_only_on(term, &index.layout.index.columns, self.spec)
        };
        let mut lookups = Vec::new();
        loop {
            let merit = |index: &&Index| {
                let spec = &index.layout.index;
                let own = terms.iter().filter(|term| decides(index, term)).collect_vec();
                // Entries are sorted by their first key, so only a term on that spares reading them.
                let mut columns = own.iter().flat_map(|term| term.column_refs());
                let leads = columns.any(|column| column.name == spec.columns[0]);
                (
                    leads,
                    own.len(),
                    spec.kind == IndexKind::Bitmap,
                    std::cmp::Reverse(spec.columns.len()),
                )
            };
            let Some(index) = self.indexes.iter().max_by_key(merit) else { break };
            let own = terms.extract_if(.., |term| decides(index, term)).cloned();
            let Some(filter) = own.reduce(join) else { break };
            lookups.push(self.lookup(index, filter)?);
        }
        Ok((lookups, terms))
    }

    fn lookup(&self, index: &'a Index<'a>, filter: Expr) -> Result<Condition<'a>> {
        let (levels, unit) = (&self.spec.partition_columns, self.spec.timestamp_unit());
        let schema = arrow_schema(index.layout.keys.iter().chain(levels), unit);
        let Ok(compiled) =
            self.planning.compile(&filter, &DFSchema::try_from(Arc::clone(&schema))?)
        else {
            return Ok(Condition::Opaque);
        };
        let test = move |keys: &RecordBatch, partition: &Partition| {
            let mut columns: Vec<ArrayRef> = keys.columns().to_vec();
            let first = UInt32Array::from_value(0, keys.num_rows());
            for (value, level) in partition.values.iter().zip(levels) {
                columns.push(take(
                    &Value::to_array([value], &level.data_type, unit)?,
                    &first,
                    None,
                )?);
            }
            let verdicts =
                evaluate(&compiled, &RecordBatch::try_new(Arc::clone(&schema), columns)?)?;
            Ok::<_, Error>(verdicts.as_boolean_opt().cloned())
        };
        let mut bounds = column_predicates(&[filter]);
        bounds.retain(|bound| index.layout.index.columns.contains(&bound.column));
        let test = Box::new(move |keys: &_, partition: &_| test(keys, partition).ok().flatten());
        Ok(Condition::Lookup(Lookup { index, bounds, test }))
    }
}

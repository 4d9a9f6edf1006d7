//! Answers a grouping from an index, in place of the table's rows.
//!
//! An entry stands for several rows that agree on the keys, and carries their [`Part`]s: counts,
//! sums and extremes. A row of a file that the index does not cover is an entry of its own. The
//! grouping then merges the parts of both.

mod question;

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use datafusion::common::{DFSchema, TableReference};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, TableScan, TableScanBuilder, ident, lit,
    when,
};
use itertools::Itertools;
use skep_dialect::functions::{self, Typed};
use skep_dialect::rows_plan;
use skep_hiveql::settings::Setting;
use skep_indexer::{BUCKET_NAME, Coverage, Index, Matches, Miss, OFFSETS};
use skep_layout::{Aggregate, Column, HiveType, IndexKind, IndexSpec, Value, arrow_schema};
use skep_metastore::Snapshot;
use skep_storage::Location;

use self::question::{Part, Question};
use super::conditions::{
    Probe, depends_only_on, explain_misses, is_built, listed, names_key, probe, row_filters,
};
use super::selection::filters_by_index;
use crate::context::Planning;
use crate::source::{TableInput, only_files};
use crate::tree::bottom_up;
use crate::{Error, Result};

/// Qualifies the scans that stand in for a table. No database can have this name.
const STAND_IN: &str = "<index>";
/// So few entries take no time to speak of, however few rows they stand for.
const FEW_ENTRIES: u64 = 1 << 16;

/// Rows that stand for most of a table's.
struct PartialAggregates {
    plan: LogicalPlan,
    /// Each of the question's parts, in terms of `plan`.
    parts: Vec<Expr>,
    /// The files that they leave out.
    unread: HashSet<Location>,
}

pub(crate) fn rewrite(plan: LogicalPlan, planning: &Planning) -> Result<LogicalPlan> {
    bottom_up(plan, |node| match Question::of(node) {
        Some(question) => answer(&question, planning),
        None => Ok(None),
    })
}

/// The index whose table this scan reads in place of the indexed one.
pub(super) fn index_read_by(scan: &TableScan) -> Option<&str> {
    (scan.table_name.schema() == Some(STAND_IN)).then(|| scan.table_name.table())
}

fn answer(question: &Question, planning: &Planning) -> Result<Option<LogicalPlan>> {
    let (scan, spec) = (question.scan, question.spec);
    // An index holds its timestamps in the table's unit.
    if !spec.nanos_columns.is_empty() {
        return Ok(None);
    }
    let filters = row_filters(scan, spec);
    if !filters.is_empty() && !filters_by_index(planning) {
        return Ok(None);
    }
    let base = planning.snapshot(scan)?;
    let is_read = |file| TableInput::of(scan).is_some_and(|input| input.includes(file));
    if !base.files().all(|file| is_read(&file.location)) {
        return Ok(None);
    }

    let aggregates = spec.indexes.iter().filter(|index| {
        index.kind == IndexKind::Aggregate
            && planning.flag(Setting::IndexGroupBy)
            && filters.iter().all(|filter| depends_only_on(filter, &index.columns, spec))
    });
    for index in aggregates.sorted_by_key(|index| index.columns.len()) {
        let Some(parts) = question.parts(&index.columns) else { continue };
        let is_filtered = filters.iter().any(|filter| names_key(filter, index));
        if let Some(summaries) = entries(scan, &base, index, &parts, is_filtered, planning)? {
            return merged(question, &base, &index.columns, &parts, summaries).map(Some);
        }
    }
    let only_counts = |parts: &Vec<Part>| matches!(parts[..], [Part::Rows]);
    match question.parts(&[]).filter(only_counts) {
        Some(parts) => counts(scan, &base, planning)?
            .map(|summaries| merged(question, &base, &[], &parts, summaries))
            .transpose(),
        None => Ok(None),
    }
}

/// The entries of an aggregate index, if they have all the parts and are worth reading.
fn entries(
    scan: &TableScan,
    base: &Snapshot,
    spec: &IndexSpec,
    parts: &[Part],
    is_filtered: bool,
    planning: &Planning,
) -> Result<Option<PartialAggregates>> {
    let name = TableReference::partial(STAND_IN, spec.name.as_str());
    let filters = scan.filters.iter().cloned().map(unnormalize_col).collect();
    let source = planning.table(&spec.table, false)?;
    let mut entries = TableScanBuilder::new(name, source).with_filters(filters).build()?;
    let stored = listed(planning.snapshot(&entries), spec, base, planning)?;
    let Some(stored) = stored else { return Ok(None) };
    let index = Index::new(base, spec, &stored).map_err(Error::other)?;
    let all = index.coverages().collect_vec();
    let useful = all.iter().filter(|coverage| coverage.covered().next().is_some()).collect_vec();
    let mut kept = Vec::new();
    for part in parts {
        let Some(expr) = kept_part(part, spec, &useful, &entries.projected_schema)? else {
            planning.note(format!(
                "index {} cannot answer the grouping: it keeps no {part}",
                spec.name
            ));
            return Ok(None);
        };
        kept.push(expr);
    }
    if !is_built(&index, planning) {
        return Ok(None);
    }
    let count: u64 = useful.iter().map(|coverage| coverage.entries()).sum();
    let rows: u64 =
        useful.iter().flat_map(|coverage| coverage.covered()).map(|(_, rows)| rows).sum();
    if !is_filtered && count > FEW_ENTRIES.max(rows / 2) {
        planning.note(format!(
            "index {} is not used: it has {count} entries for {rows} rows, so a scan is cheaper",
            spec.name
        ));
        return Ok(None);
    }
    let misses = all.iter().filter_map(Miss::of).map(|miss| (index.name(), miss));
    explain_misses(misses, base, planning);
    if useful.is_empty() {
        return Ok(None);
    }

    let outdated = useful.iter().flat_map(|coverage| &coverage.outdated).map(lit).collect_vec();
    if !outdated.is_empty() {
        entries.filters.push(ident(BUCKET_NAME).in_list(outdated, true));
    }
    let files = useful.iter().filter_map(|coverage| coverage.file);
    let unread = all.iter().flat_map(Coverage::uncovered);
    Ok(Some(PartialAggregates {
        plan: only_files(&entries, files.map(|file| file.location.clone()).collect()),
        parts: kept,
        unread: unread.map(|file| file.location.clone()).collect(),
    }))
}

/// A part in terms of an index table's columns, if they hold it exactly.
fn kept_part(
    part: &Part,
    index: &IndexSpec,
    coverages: &[&Coverage],
    schema: &DFSchema,
) -> Result<Option<Expr>> {
    let kept = |aggregate: &Aggregate| {
        index.aggregates.contains(aggregate).then(|| ident(aggregate.index_column()))
    };
    let is_never_null = |name: &str| {
        index.aggregates.iter().any(|aggregate| aggregate.column() == Some(name))
            && coverages.iter().all(|coverage| coverage.has_no_nulls(name))
    };
    let counts_rows = |aggregate: &&Aggregate| match aggregate {
        Aggregate::Count(name) => is_never_null(name),
        other => **other == Aggregate::CountAll,
    };
    let rows = match index.aggregates.iter().find(counts_rows) {
        Some(count) => ident(count.index_column()),
        None => {
            let offsets = Typed::new(ident(OFFSETS), HiveType::Array(HiveType::BigInt.into()));
            functions::call("size", vec![offsets])?.cast(HiveType::BigInt)?.expr
        }
    };
    let expr = match part {
        Part::Rows => Some(rows),
        Part::RowsWith(key) => Some(when(key.clone().is_not_null(), rows).otherwise(lit(0_i64))?),
        Part::Of(count @ Aggregate::Count(name), _) => {
            kept(count).or(is_never_null(name).then_some(rows))
        }
        Part::Of(Aggregate::Sum(_), _) if !coverages.iter().all(|own| own.has_exact_sums()) => None,
        Part::Of(aggregate, _) => kept(aggregate),
    };
    Ok(expr.map(|expr| expr.cast_to(&part.data_type(), schema)).transpose()?)
}

/// How many rows of each partition pass the filters, if indexes can tell exactly.
fn counts(
    scan: &TableScan,
    base: &Snapshot,
    planning: &Planning,
) -> Result<Option<PartialAggregates>> {
    const COUNT: &str = "<rows>";
    let count = |matches: Matches| matches.is_exact.then(|| matches.rows.count() as i64);
    let probe = probe(scan, base, planning, |_| true, |condition| condition.is_decidable(), count)?;
    let Some(Probe { files, indexes }) = probe else { return Ok(None) };
    let (mut counted, mut unread) = (Vec::new(), HashSet::new());
    for (partition, file, count) in &files {
        match *count {
            Some(0) => {}
            Some(count) => counted.push((&partition.values, count)),
            None => drop(unread.insert(file.location.clone())),
        }
    }
    if unread.len() == files.len() {
        return Ok(None);
    }

    let spec = &base.table.spec;
    let (levels, unit) = (&spec.partition_columns, spec.timestamp_unit());
    let level = |(at, level): (usize, &Column)| {
        Value::to_array(counted.iter().map(|(values, _)| &values[at]), &level.data_type, unit)
    };
    let mut columns: Vec<_> = levels.iter().enumerate().map(level).try_collect()?;
    columns.push(Arc::new(Int64Array::from_iter_values(counted.iter().map(|(_, rows)| *rows))));
    let schema = arrow_schema(levels.iter().chain([&Column::new(COUNT, HiveType::BigInt)]), unit);
    let used = indexes.iter().map(|name| format!("index={name}")).join(" ");
    let (chosen, all) = (base.partitions.len(), base.partition_count);
    let label = format!("Count {} partitions={chosen}/{all} {used} files=0", base.table.name);
    let batch = RecordBatch::try_new(Arc::clone(&schema), columns)?;
    let plan = rows_plan(label, Arc::new(schema.try_into()?), vec![batch]);
    Ok(Some(PartialAggregates { plan, parts: vec![ident(COUNT)], unread }))
}

/// The grouping over the summaries and the rows of the files that they leave out.
fn merged(
    question: &Question,
    base: &Snapshot,
    keys: &[String],
    parts: &[Part],
    PartialAggregates { plan, parts: kept, unread }: PartialAggregates,
) -> Result<LogicalPlan> {
    let summarised = |plan: LogicalPlan, parts: Vec<Expr>| {
        LogicalPlanBuilder::from(plan).project(question.columns(keys, parts))?.build()
    };
    let mut input = summarised(plan, kept)?;
    // A scan has something to say about a table with such faults, even if it reads no file.
    let is_faulty =
        !base.problems.is_empty() || base.partitions.iter().any(|own| !own.lost.is_empty());
    if !unread.is_empty() || is_faulty {
        let of_row = parts.iter().map(|part| part.of_row(&question.scan.projected_schema));
        let rows = summarised(only_files(question.scan, unread), of_row.try_collect()?)?;
        input = LogicalPlanBuilder::from(input).union(rows)?.build()?;
    }
    question.over(input, keys, parts)
}

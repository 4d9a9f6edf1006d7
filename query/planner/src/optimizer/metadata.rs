//! Answers `count`, `min` and `max` over whole partitions without opening a file.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, TableScan};
use itertools::Itertools;
use skep_dialect::rows_plan;
use skep_dialect::wide::Positions;
use skep_layout::{HiveType, TableSpec, TimestampUnit, Value};

use crate::Result;
use crate::context::Planning;
use crate::lower::unit_of;
use crate::source::TableInput;
use crate::statistics::stored::TableStatistics;

/// One column of the answer.
enum Wanted {
    /// The value of the partition column at this level.
    Group(usize),
    Rows,
    Count(String),
    Least(String),
    Greatest(String),
}

pub(super) fn from_statistics(
    plan: &LogicalPlan,
    planning: &Planning,
) -> Result<Option<LogicalPlan>> {
    let LogicalPlan::Aggregate(aggregate) = plan else { return Ok(None) };
    let Some((scan, names)) = scan_below(&aggregate.input) else { return Ok(None) };
    let Some(spec) = TableInput::of(scan).map(|input| &input.table().spec) else { return Ok(None) };
    let Some(wanted) = wanted(aggregate, &names, spec) else { return Ok(None) };
    let chooses_partitions = |filter: &Expr| {
        let columns = filter.column_refs();
        let is_partition =
            |column: &&datafusion::common::Column| spec.partition_position(&column.name).is_some();
        !columns.is_empty() && columns.iter().all(is_partition) && !filter.is_volatile()
    };
    if !scan.filters.iter().all(chooses_partitions) {
        return Ok(None);
    }

    let statistics = planning.statistics.of(planning.snapshot(scan)?);
    let snapshot = &statistics.snapshot;
    // A scan has something to say about such a table, and must get its turn.
    if !snapshot.problems.is_empty()
        || snapshot.files().any(|file| file.changed)
        || snapshot.partitions.iter().any(|partition| !partition.lost.is_empty())
    {
        return Ok(None);
    }
    let Some(rows) = answer(&statistics, &wanted) else {
        if statistics.is_stale() {
            planning.note(format!(
                "the statistics of {} are stale; ANALYZE TABLE renews them",
                snapshot.table.name
            ));
        }
        return Ok(None);
    };

    let schema = Arc::clone(aggregate.schema.inner());
    let mut columns = Vec::new();
    for (at, field) in schema.fields().iter().enumerate() {
        let Some(data_type) = HiveType::from_arrow(field.data_type()) else { return Ok(None) };
        let (values, unit) = (rows.iter().map(|row| &row[at]), unit_of(field.data_type()));
        // The scan finds out that the column needs a finer unit.
        if unit == TimestampUnit::Micros && values.clone().any(Value::has_nanos) {
            return Ok(None);
        }
        columns.push(Value::to_array(values, &data_type, unit)?);
    }
    let (chosen, all) = (snapshot.partitions.len(), snapshot.partition_count);
    let label =
        format!("Answer from statistics: {} partitions={chosen}/{all}", snapshot.table.name);
    Ok(Some(rows_plan(
        label,
        Arc::clone(&aggregate.schema),
        vec![RecordBatch::try_new(schema, columns)?],
    )))
}

/// The scan whose rows a plan passes on unfiltered, and the table's name for each plain column.
pub(super) fn scan_below(plan: &LogicalPlan) -> Option<(&TableScan, Vec<Option<String>>)> {
    match plan {
        LogicalPlan::TableScan(scan) if scan.fetch.is_none() => Some((
            scan,
            scan.projected_schema.fields().iter().map(|field| Some(field.name().clone())).collect(),
        )),
        LogicalPlan::SubqueryAlias(alias) => scan_below(&alias.input),
        LogicalPlan::Projection(projection) => {
            let (scan, names) = scan_below(&projection.input)?;
            let input = Positions::new(projection.input.schema());
            let name = |expr| names[input.of(expr)?].clone();
            Some((scan, projection.expr.iter().map(name).collect()))
        }
        _ => None,
    }
}

fn wanted(
    aggregate: &Aggregate,
    names: &[Option<String>],
    spec: &TableSpec,
) -> Option<Vec<Wanted>> {
    let input = Positions::new(aggregate.input.schema());
    let name = |expr: &Expr| names[input.of(expr)?].clone();
    let group = |expr| Some(Wanted::Group(spec.partition_position(&name(expr)?)?));
    let figure = |expr: &Expr| {
        let Expr::AggregateFunction(call) = expr.clone().unalias() else { return None };
        let ([argument], None) = (call.params.args.as_slice(), &call.params.filter) else {
            return None;
        };
        match (call.func.name(), argument.as_literal()) {
            ("count", _) if call.params.distinct => None,
            ("count", Some(constant)) if !constant.is_null() => Some(Wanted::Rows),
            ("count", _) => name(argument).map(Wanted::Count),
            ("min", _) => name(argument).map(Wanted::Least),
            ("max", _) => name(argument).map(Wanted::Greatest),
            _ => None,
        }
    };
    aggregate.group_expr.iter().map(group).chain(aggregate.aggr_expr.iter().map(figure)).collect()
}

fn answer(statistics: &TableStatistics, wanted: &[Wanted]) -> Option<Vec<Vec<Value>>> {
    let levels = wanted.iter().filter_map(|wanted| match wanted {
        Wanted::Group(level) => Some(*level),
        _ => None,
    });
    let levels = levels.collect_vec();
    let mut groups = BTreeMap::<Vec<&Value>, Vec<usize>>::new();
    if levels.is_empty() {
        groups.insert(Vec::new(), Vec::new());
    }
    for (at, partition) in statistics.snapshot.partitions.iter().enumerate() {
        let key = levels.iter().map(|level| &partition.values[*level]).collect_vec();
        if !key.iter().all(|value| is_unambiguous(value)) {
            return None;
        }
        if statistics.rows_in(at)? > 0 {
            groups.entry(key).or_default().push(at);
        }
    }
    let row = |partitions: &Vec<usize>| {
        wanted.iter().map(|wanted| figure(statistics, wanted, partitions)).collect()
    };
    groups.values().map(row).collect()
}

fn figure(statistics: &TableStatistics, wanted: &Wanted, partitions: &[usize]) -> Option<Value> {
    let bounds = |name| match statistics.exact(name, partitions)? {
        column if column.values() == 0 => Some((Value::Null, Value::Null)),
        column => column.bounds.filter(|(least, greatest)| !least.is_nan() && !greatest.is_nan()),
    };
    let count = |rows: u64| Some(Value::Integer(rows.try_into().ok()?));
    match wanted {
        Wanted::Group(level) => {
            Some(statistics.snapshot.partitions[partitions[0]].values[*level].clone())
        }
        Wanted::Rows => {
            count(partitions.iter().map(|at| statistics.rows_in(*at)).sum::<Option<_>>()?)
        }
        Wanted::Count(name) => count(statistics.exact(name, partitions)?.values()),
        Wanted::Least(name) => Some(bounds(name)?.0).filter(is_unambiguous),
        Wanted::Greatest(name) => Some(bounds(name)?.1).filter(is_unambiguous),
    }
}

/// Whether a scan gives 0.0 or -0.0 depends on the order in which it meets them.
fn is_unambiguous(value: &Value) -> bool {
    !matches!(value, Value::Float(0.0) | Value::Double(0.0)) && !value.is_nan()
}

//! `DESCRIBE [FORMATTED] table column`.

use std::sync::Arc;

use itertools::Itertools;
use skep_hiveql::Describe;
use skep_layout::{Column, HiveType, Value};
use skep_planner::statistics::stored::{ColumnStatistics, TableStatistics};

use super::analyze::chosen_partitions;
use crate::sink::listing;
use crate::{Result, Session, Sink};

const MOST_FREQUENT_SHOWN: usize = 10;

/// Hive's columns, then two of skep's.
const HEADINGS: [&str; 13] = [
    "col_name",
    "data_type",
    "min",
    "max",
    "num_nulls",
    "distinct_count",
    "avg_col_len",
    "max_col_len",
    "num_trues",
    "num_falses",
    "comment",
    "most_frequent",
    "statistics",
];

pub(crate) fn describe_column(
    session: &Session,
    statement: &Describe,
    sink: &mut dyn Sink,
) -> Result<()> {
    let table = session.table(&statement.name)?;
    let column = table.spec.column(statement.column.as_deref().unwrap_or_default())?;
    let mut row =
        vec![Some(column.name.clone()), Some(column.data_type.to_string().to_lowercase())];
    if !statement.formatted || table.is_view() {
        row.push(column.comment.clone());
        return listing(sink, &["col_name", "data_type", "comment"], [row]);
    }

    let snapshot = chosen_partitions(session, &statement.name, &statement.partition)?;
    let all = (0..snapshot.partitions.len()).collect_vec();
    let statistics = TableStatistics::new(Arc::new(snapshot));
    let exact = statistics.exact(&column.name, &all);
    let state = match (&exact, statistics.rough(&column.name)) {
        (Some(_), _) => "current",
        (None, Some(_)) if statistics.is_stale() => "stale",
        (None, Some(_)) => "incomplete",
        (None, None) => "not computed",
    };
    row.extend(exact.as_ref().map(|exact| figures(column, exact)).unwrap_or_default());
    row.extend([
        column.comment.clone(),
        exact.as_ref().and_then(most_frequent),
        Some(state.to_owned()),
    ]);
    listing(sink, &HEADINGS, [row])
}

fn figures(column: &Column, statistics: &ColumnStatistics) -> [Option<String>; 8] {
    let has_lengths = (column.data_type.is_text() || column.data_type == HiveType::Binary)
        && statistics.values() > 0;
    let rows_of = |truth| {
        let counted = statistics.frequent.iter().find(|(value, _)| *value == Value::Boolean(truth));
        (column.data_type == HiveType::Boolean)
            .then(|| counted.map_or(0, |(_, rows)| *rows).to_string())
    };
    [
        statistics.bounds.as_ref().map(|(least, _)| least.to_string()),
        statistics.bounds.as_ref().map(|(_, greatest)| greatest.to_string()),
        Some(statistics.nulls.to_string()),
        statistics.distinct.map(|count| count.to_string()),
        has_lengths
            .then(|| format!("{:.2}", statistics.total_length as f64 / statistics.values() as f64)),
        has_lengths.then(|| statistics.longest.to_string()),
        rows_of(true),
        rows_of(false),
    ]
}

fn most_frequent(statistics: &ColumnStatistics) -> Option<String> {
    let repeated =
        statistics.frequent.iter().filter(|(_, rows)| *rows > 1).take(MOST_FREQUENT_SHOWN);
    Some(repeated.map(|(value, rows)| format!("{value} ({rows})")).join("; "))
        .filter(|text| !text.is_empty())
}

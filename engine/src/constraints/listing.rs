//! `SHOW CONSTRAINTS` and the table `KEY_CONSTRAINTS`.

use arrow::array::RecordBatch;
use itertools::Itertools;
use skep_hiveql::Name;
use skep_layout::{
    Column, Constraint, ConstraintKind, HiveType, TableName, TimestampUnit, Value, arrow_schema,
};
use skep_metastore::{ConstraintState, Table};

use super::{Parents, lock_with_parents};
use crate::{Result, Session, Sink, sink};

/// Queries find it in every database, unless a table there has the name.
pub(crate) const KEY_CONSTRAINTS: &str = "key_constraints";

pub(crate) struct Standing {
    pub constraint: Constraint,
    pub state: ConstraintState,
    pub checked_at: Value,
}

pub(crate) fn standings(session: &Session, table: &Table) -> Result<Vec<Standing>> {
    if table.spec.constraints.is_empty() {
        return Ok(Vec::new());
    }
    let constraints = &table.spec.constraints;
    let _guard = lock_with_parents(session, &table.name, constraints)?;
    let snapshot = session.warehouse().snapshot(&table.name)?;
    let parents = Parents::of(session, &snapshot, constraints)?;
    let standing = |constraint: &Constraint| {
        let state = parents.state(&snapshot, constraint);
        let seconds = snapshot.constraint_checked_at(&constraint.name);
        let checked_at = seconds
            .map_or(Value::Null, |seconds| Value::Timestamp(i128::from(seconds) * 1_000_000_000));
        Standing { constraint: constraint.clone(), state, checked_at }
    };
    Ok(constraints.iter().map(standing).collect())
}

/// Such as `ENABLE VALIDATE RELY`.
pub(crate) fn modifiers(constraint: &Constraint) -> String {
    let words = [
        if constraint.enabled { "ENABLE" } else { "DISABLE" },
        if constraint.validated { "VALIDATE" } else { "NOVALIDATE" },
        if constraint.rely { "RELY" } else { "NORELY" },
    ];
    words.join(" ")
}

pub(crate) fn show(session: &Session, name: &Name, sink: &mut dyn Sink) -> Result<()> {
    let row = |Standing { constraint, state, checked_at }| {
        let modifiers = modifiers(&constraint);
        let Constraint { name, kind, columns, .. } = constraint;
        let references = match &kind {
            ConstraintKind::ForeignKey { parent, parent_columns } => {
                Some(format!("{parent} ({})", parent_columns.join(", ")))
            }
            _ => None,
        };
        let checked_at = (!checked_at.is_null()).then(|| checked_at.to_string());
        let [kind, columns, modifiers, state] =
            [kind.to_string(), columns.join(", "), modifiers, state.to_string()].map(Some);
        vec![Some(name), kind, columns, references, modifiers, state, checked_at]
    };
    let names = ["name", "type", "columns", "references", "modifiers", "state", "checked_at"];
    sink::listing(sink, &names, standings(session, &session.table(name)?)?.into_iter().map(row))
}

/// One row for each column of each constraint. As in Hive's metastore, a foreign key's own table is
/// the child, and every other constraint's is the parent.
pub(crate) fn key_constraints(session: &Session) -> Result<(Vec<Column>, RecordBatch)> {
    use HiveType::{Boolean, Int, String as Text, Timestamp};
    let columns = [
        ("constraint_name", Text),
        ("constraint_type", Text),
        ("position", Int),
        ("parent_db_name", Text),
        ("parent_tbl_name", Text),
        ("parent_column_name", Text),
        ("child_db_name", Text),
        ("child_tbl_name", Text),
        ("child_column_name", Text),
        ("enabled", Boolean),
        ("validated", Boolean),
        ("rely", Boolean),
        ("state", Text),
        ("checked_at", Timestamp),
    ];
    let columns = columns.map(|(name, data_type)| Column::new(name, data_type)).to_vec();
    let mut rows = Vec::new();
    for table in session.warehouse().tables(None)? {
        for standing in standings(session, &table)? {
            rows.extend(
                (0..standing.constraint.columns.len())
                    .map(|position| row(&table.name, &standing, position)),
            );
        }
    }
    let unit = TimestampUnit::Micros;
    let array = |(at, column): (usize, &Column)| {
        Value::to_array(rows.iter().map(|row| &row[at]), &column.data_type, unit)
    };
    let arrays = columns.iter().enumerate().map(array).try_collect()?;
    let batch = RecordBatch::try_new(arrow_schema(&columns, unit), arrays)?;
    Ok((columns, batch))
}

fn row(
    table: &TableName,
    Standing { constraint, state, checked_at }: &Standing,
    position: usize,
) -> Vec<Value> {
    let side = |table: &TableName, columns: &[String]| {
        [&table.database, &table.table, &columns[position]].map(|name| Value::String(name.clone()))
    };
    let own = side(table, &constraint.columns);
    let (parent, child) = match &constraint.kind {
        ConstraintKind::ForeignKey { parent, parent_columns } => {
            (side(parent, parent_columns), own)
        }
        _ => (own, [Value::Null, Value::Null, Value::Null]),
    };
    itertools::chain![
        [constraint.name.clone(), constraint.kind.to_string().replace(' ', "_")].map(Value::String),
        [Value::Integer(position as i64 + 1)],
        parent,
        child,
        [constraint.enabled, constraint.validated, constraint.rely].map(Value::Boolean),
        [Value::String(state.to_string()), checked_at.clone()],
    ]
    .collect()
}

//! The query behind a `DELETE`, an `UPDATE` or a `MERGE`.

use std::collections::HashMap;

use datafusion::logical_expr::{Expr, JoinType, lit};
use itertools::Itertools;
use skep_hiveql::ast::JoinConstraint;
use skep_hiveql::{Assignments, MatchCase, Modification, RowAction, Verb};
use skep_layout::{HiveType, TableSpec};

use super::by_name::ByName;
use super::from::filtered;
use super::grouping::per_row;
use super::scope::{Named, Rows, Scope, Visibility};
use super::{Binder, Planned};
use crate::functions::{self, Typed};
use crate::{Catalog, FILE_NAME_COLUMN, ROW_NUMBER_COLUMN, Result, refuse};

/// Plans the rows that the statement acts on, in the table that has this spec.
///
/// Each has the file and the number of its stored row, NULL if it has none, and the position of the
/// clause that applies, NULL if none does. Then come all of the table's columns, once for each clause
/// that writes a row. They stay apart, since one type for all clauses could change a value.
pub fn plan_modification(
    statement: &Modification,
    spec: &TableSpec,
    catalog: &dyn Catalog,
) -> Result<Planned> {
    let mut binder = Binder::new(catalog);
    binder.define(statement.with.as_ref(), None)?;
    if binder
        .definitions
        .iter()
        .any(|known| statement.name.database.is_none() && known.name == statement.name.table)
    {
        refuse!(
            "WITH defines `{}`, which hides the table to change; give it another name",
            statement.name
        );
    }
    let target = binder.source(&statement.target, None)?;
    let stored = target.columns.clone();
    let address = |name: &str| match stored
        .iter()
        .find(|column| column.name == name && column.visibility == Visibility::Virtual)
    {
        Some(column) => Ok(column.output()),
        None => Err(crate::Error::Invalid(format!(
            "rows are found by `{name}`, so a table with a column of that name cannot be changed in place; use INSERT OVERWRITE"
        ))),
    };
    let (file, number) = (address(FILE_NAME_COLUMN)?, address(ROW_NUMBER_COLUMN)?);
    let Paired { mut rows, source, has_source } = binder.pair(statement, target)?;

    let (both, mut branches) = (rows.columns.clone(), Vec::new());
    let scope_of = |case| match case {
        MatchCase::Matched => Scope::new(&both, None),
        MatchCase::NotMatched => Scope::new(&source, None),
        MatchCase::NotMatchedBySource => Scope::new(&stored, None),
    };
    for (clause, position) in statement.clauses.iter().zip(0..) {
        let mut test = match clause.case {
            MatchCase::Matched if !statement.has(MatchCase::NotMatched) => has_source.clone(),
            MatchCase::Matched => has_source.clone().and(number.1.expr.clone().is_not_null()),
            MatchCase::NotMatched => number.1.expr.clone().is_null(),
            MatchCase::NotMatchedBySource => !has_source.clone(),
        };
        if let Some(condition) = &clause.condition {
            test = test.and(
                per_row(binder.expression(condition, &scope_of(clause.case))?, "WHEN")?
                    .condition("WHEN")?,
            );
        }
        branches.push((test, Typed::int(position)));
    }
    let chosen = rows
        .append(vec![("clause".to_owned(), functions::case(branches, Typed::null(), "WHEN")?)])?
        .remove(0);

    let mut outputs = vec![file, number, chosen.output()];
    for (clause, position) in statement.clauses.iter().zip(0..) {
        let Some(assignments) = clause.action.assignments() else { continue };
        let has_no_source =
            statement.source.is_none() || clause.case == MatchCase::NotMatchedBySource;
        if *assignments == Assignments::FromSource && has_no_source {
            refuse!("`*` takes a row of the source, and here there is none; name the columns");
        }
        let given = binder.assigned(assignments, spec, &stored, &source, &scope_of(clause.case))?;
        for ((column, old), given) in spec.all_columns().zip(stored.iter()).zip(given) {
            let name = &column.name;
            let value = match (given, &clause.action) {
                // Another clause's rows must not raise this one's errors.
                (Some(value), _)
                    if value.expr.try_as_col().is_none()
                        && value.constant().is_none()
                        && statement.verb == Verb::Merge =>
                {
                    functions::case(
                        vec![(chosen.value().expr.eq(lit(position)), value)],
                        Typed::null(),
                        "SET",
                    )?
                }
                (Some(value), _) => value,
                (None, RowAction::Update(_)) => old.value(),
                _ if let Some(default) = spec.default_of(name) => {
                    refuse!(
                        "`{name}` has DEFAULT {default}, which skep does not fill in; list the column, and give it that value"
                    )
                }
                _ if spec.partition_position(name).is_some() => refuse!(
                    "the INSERT gives the partition column `{name}` no value; list it with the columns"
                ),
                _ => Typed::null(),
            };
            outputs.push((name.clone(), value));
        }
    }
    binder.finish(Rows::project(rows.plan, outputs)?)
}

/// The target's rows, each beside its partners in the source.
struct Paired {
    rows: Rows,
    source: ByName<Named>,
    /// Whether a row has a partner in the source.
    has_source: Expr,
}

impl Binder<'_> {
    fn pair(&mut self, statement: &Modification, mut target: Rows) -> Result<Paired> {
        let Some(source) = &statement.source else {
            if let Some(condition) = &statement.condition {
                let condition = self.expression(condition, &Scope::new(&target.columns, None))?;
                target.plan =
                    filtered(target.plan, per_row(condition, "WHERE")?.condition("WHERE")?);
            }
            return Ok(Paired {
                rows: target,
                source: ByName::new(Vec::new()),
                has_source: lit(true),
            });
        };
        let mut source = self.source(source, None)?;
        let kind = match (
            statement.has(MatchCase::NotMatchedBySource),
            statement.has(MatchCase::NotMatched),
        ) {
            _ if statement.verb == Verb::Delete => JoinType::LeftSemi,
            (false, false) => JoinType::Inner,
            (true, false) => JoinType::Left,
            (false, true) => JoinType::Right,
            (true, true) => JoinType::Full,
        };
        let mut has_source = lit(true);
        if statement.has(MatchCase::NotMatchedBySource) {
            let mark = Typed::new(lit(true), HiveType::Boolean);
            has_source =
                source.append(vec![("source".to_owned(), mark)])?[0].value().expr.is_not_null();
        }
        let on = statement.condition.clone().map_or(JoinConstraint::None, JoinConstraint::On);
        let columns = source.columns.clone();
        Ok(Paired {
            rows: self.join(target, source, kind, &on, None)?,
            source: columns,
            has_source,
        })
    }

    /// For each column of the table, the value that it is given, if any.
    fn assigned(
        &mut self,
        assignments: &Assignments,
        spec: &TableSpec,
        stored: &ByName<Named>,
        source: &ByName<Named>,
        scope: &Scope,
    ) -> Result<Vec<Option<Typed>>> {
        let names = spec.all_columns().map(|column| column.name.as_str()).collect_vec();
        let mut bind = |value| per_row(self.expression(value, scope)?, "a new value").map(Some);
        match assignments {
            Assignments::FromSource => names
                .iter()
                .map(|name| match Scope::new(source, None).resolve(&[name]) {
                    Ok((value, _)) => Ok(Some(value)),
                    Err(cause) => refuse!(
                        "`*` takes each of the table's columns from the source, where {cause}"
                    ),
                })
                .collect(),
            Assignments::InOrder(values) if values.len() == names.len() => {
                values.iter().map(bind).collect()
            }
            Assignments::InOrder(values) => refuse!(
                "the INSERT fills {} columns ({}), but gives {} values",
                names.len(),
                names.join(", "),
                values.len()
            ),
            Assignments::Named(pairs) => {
                let mut given = vec![None; names.len()];
                let positions: HashMap<&str, usize> = names.iter().copied().zip(0..).collect();
                for (written, value) in pairs {
                    let name = match written
                        .split_once('.')
                        .filter(|_| !positions.contains_key(written.as_str()))
                    {
                        Some((table, name)) if Scope::new(stored, None).has_table(table) => name,
                        Some((whole, _)) if positions.contains_key(whole) => refuse!(
                            "SET cannot change one field; give `{whole}` a whole value with named_struct()"
                        ),
                        _ => written,
                    };
                    let position = match positions.get(name) {
                        Some(position) => *position,
                        None => positions[spec.column(name)?.name.as_str()],
                    };
                    given[position] = bind(value)?;
                }
                Ok(given)
            }
        }
    }
}

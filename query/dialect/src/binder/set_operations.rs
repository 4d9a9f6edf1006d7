//! `UNION`, `INTERSECT`, `EXCEPT` and `VALUES`, whose columns take a type that suits every part.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion::common::{DFSchema, JoinConstraint, JoinType, NullEquality};
use datafusion::logical_expr::{Join, LogicalPlan, LogicalPlanBuilder, Union, Values, WindowFrame};
use skep_hiveql::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::grouping::add_windows;
use super::scope::{Named, Rows, Scope};
use super::{Binder, unsupported};
use crate::functions::{Modifiers, Type, Typed, Window, aggregate_call};
use crate::{Result, refuse};

type Heading = Vec<(String, Type)>;

impl Binder<'_> {
    pub(super) fn body(&mut self, body: &SetExpr, outer: Option<&Scope>) -> Result<Rows> {
        match body {
            SetExpr::Select(select) => self.select(select, &[], outer),
            SetExpr::Query(query) => self.query(query, outer),
            SetExpr::Values(values) => self.values(values),
            SetExpr::SetOperation { op: SetOperator::Union, set_quantifier, .. } => {
                self.union(body, *set_quantifier, outer)
            }
            SetExpr::SetOperation {
                left,
                op,
                set_quantifier:
                    kind @ (SetQuantifier::None | SetQuantifier::Distinct | SetQuantifier::All),
                right,
            } => {
                let sides = vec![self.body(left, outer)?, self.body(right, outer)?];
                let (columns, mut sides) = aligned(sides, &op.to_string())?;
                let keeps_all = *kind == SetQuantifier::All;
                if keeps_all {
                    sides = sides.into_iter().map(with_copies_numbered).collect::<Result<_>>()?;
                }
                let (right, left) =
                    (sides.remove(1).rename("#right", &[])?, sides.remove(0).rename("#left", &[])?);
                let kind = match op {
                    SetOperator::Intersect => JoinType::LeftSemi,
                    _ => JoinType::LeftAnti,
                };
                Rows::new(compared(left, right, kind, keeps_all)?, columns.clone())
                    .convert(&columns)
            }
            SetExpr::SetOperation { op, set_quantifier, .. } => {
                unsupported(format!("{op} {set_quantifier}"))
            }
            other => unsupported(other),
        }
    }

    /// A chain of unions of one kind becomes one node.
    fn union(
        &mut self,
        mut chain: &SetExpr,
        kind: SetQuantifier,
        outer: Option<&Scope>,
    ) -> Result<Rows> {
        if !matches!(kind, SetQuantifier::All | SetQuantifier::Distinct | SetQuantifier::None) {
            return unsupported(format!("UNION {kind}"));
        }
        let mut parts = Vec::new();
        while let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } =
            chain
            && *set_quantifier == kind
        {
            parts.push(&**right);
            chain = left;
        }
        let parts =
            [chain].into_iter().chain(parts.into_iter().rev()).map(|part| self.body(part, outer));
        let (columns, parts) = aligned(parts.collect::<Result<_>>()?, "UNION")?;
        let inputs = parts.into_iter().map(|part| Arc::new(part.plan)).collect();
        let union =
            LogicalPlanBuilder::from(LogicalPlan::Union(Union::try_new_with_loose_types(inputs)?));
        let union = if kind == SetQuantifier::All { union } else { union.distinct()? };
        Ok(Rows::new(union.build()?, columns))
    }

    fn values(&mut self, values: &ast::Values) -> Result<Rows> {
        let rows = values.rows.iter().map(|row| self.expressions(row.iter(), &Scope::default()));
        let rows: Vec<Vec<Typed>> = rows.collect::<Result<_>>()?;
        let width = rows.first().map_or(0, Vec::len);
        if let Some(at) = rows.iter().position(|row| row.len() != width) {
            refuse!(
                "row {} of VALUES has {} values, but the first has {width}",
                at + 1,
                rows[at].len()
            );
        }
        let column = |at: usize| {
            let of = Type::common(
                rows.iter().map(|row| &row[at].of),
                &format!("column {} of VALUES", at + 1),
            )?;
            Ok((format!("col{}", at + 1), of))
        };
        let columns = (0..width).map(column).collect::<Result<Vec<_>>>()?;
        let convert = |row: Vec<Typed>| -> Result<Vec<_>> {
            row.into_iter()
                .zip(&columns)
                .map(|(value, (_, of))| Ok(value.cast(of.clone())?.expr))
                .collect()
        };
        let values = rows.into_iter().map(convert).collect::<Result<_>>()?;
        let fields: Vec<_> =
            columns.iter().map(|(name, of)| Field::new(name, of.to_arrow(), true)).collect();
        let schema = Arc::new(DFSchema::try_from(Schema::new(fields))?);
        Ok(Rows::new(LogicalPlan::Values(Values { schema, values }), columns))
    }
}

/// The parts with the names of the first and the types that hold them all.
fn aligned(parts: Vec<Rows>, operator: &str) -> Result<(Heading, Vec<Rows>)> {
    let width = parts[0].columns.len();
    if let Some(other) = parts.iter().find(|part| part.columns.len() != width) {
        refuse!(
            "one side of {operator} has {width} columns, and another has {}",
            other.columns.len()
        );
    }
    let column = |at: usize| {
        let name = &parts[0].columns[at].name;
        let types = parts.iter().map(|part| &part.columns[at].of);
        Ok((name.clone(), Type::common(types, &format!("column `{name}` of {operator}"))?))
    };
    let columns = (0..width).map(column).collect::<Result<Vec<_>>>()?;
    let parts = parts.into_iter().map(|part| part.convert(&columns)).collect::<Result<_>>()?;
    Ok((columns, parts))
}

/// A semi or anti join on all the columns, in which NULL equals NULL.
fn compared(left: Rows, right: Rows, kind: JoinType, keeps_all: bool) -> Result<LogicalPlan> {
    let pairs = left.columns.iter().zip(right.columns.iter());
    let on = pairs.map(|(left, right)| (left.value().expr, right.value().expr)).collect();
    let kept = LogicalPlanBuilder::from(left.plan);
    let kept = if keeps_all { kept } else { kept.distinct()? }.build()?;
    let (constraint, nulls) = (JoinConstraint::On, NullEquality::NullEqualsNull);
    let join =
        Join::try_new(kept.into(), right.plan.into(), on, None, kind, constraint, nulls, false);
    Ok(LogicalPlan::Join(join?))
}

/// Adds a column that counts the equal rows, so that the nth copy on one side meets the nth on the other.
fn with_copies_numbered(Rows { plan, columns }: Rows) -> Result<Rows> {
    let partition_by = columns.iter().map(|column| column.value().expr).collect();
    let window = Window { partition_by, order_by: Vec::new(), frame: WindowFrame::new(None) };
    let mut copy = aggregate_call(
        "row_number",
        Vec::new(),
        &Modifiers { window: Some(window), ..Modifiers::default() },
    )?;
    let plan = add_windows(plan, vec![&mut copy.expr])?;
    Rows::project(
        plan,
        columns.iter().map(Named::output).chain([("#copy".to_owned(), copy)]).collect(),
    )
}

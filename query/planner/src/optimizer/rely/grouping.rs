//! Drops a `GROUP BY` or `DISTINCT` whose groups are single rows.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, cast, lit};
use itertools::Itertools;

use crate::Result;
use crate::constraints::claim::justify;
use crate::constraints::guarantees::{Guarantees, exact_source};
use crate::context::Planning;
use crate::tree::project_as;

pub(super) fn simplify(aggregate: &Aggregate, planning: &Planning) -> Result<Option<LogicalPlan>> {
    let Aggregate { input, group_expr, aggr_expr, schema, .. } = aggregate;
    if group_expr.iter().any(|expr| matches!(expr, Expr::GroupingSet(_))) {
        return Ok(None);
    }
    let guarantees = Guarantees::of(input, planning)?;
    let grouped =
        group_expr.iter().filter_map(|expr| exact_source(expr, input.schema())).collect_vec();
    let types = schema.fields().iter().skip(group_expr.len()).map(|field| field.data_type());
    let figures: Option<Vec<_>> = aggr_expr.iter().zip(types).map(of_one_row).collect();
    if let Some(figures) = figures.filter(|_| !group_expr.is_empty())
        && justify(&guarantees.unique(&grouped), "GROUP BY or DISTINCT dropped", planning)?
    {
        let values = [group_expr.clone(), figures].concat();
        return project_as(values, LogicalPlan::clone(input), schema).map(Some);
    }

    let mut calls = aggr_expr.clone();
    for (call, field) in calls.iter_mut().zip(&schema.fields()[group_expr.len()..]) {
        if let Expr::AggregateFunction(mut plain) = call.clone().unalias()
            && let (true, [argument]) = (plain.params.distinct, plain.params.args.as_slice())
            && let Some(column) = exact_source(argument, input.schema())
        {
            // An aggregate passes over a NULL argument, but a NULL group is a group.
            let mut grounds = guarantees.unique_unless_null(&[column]);
            grounds.extend(guarantees.unique(&[grouped.as_slice(), &[column]].concat()));
            if justify(&grounds, "DISTINCT dropped from an aggregate", planning)? {
                plain.params.distinct = false;
                *call = Expr::AggregateFunction(plain).alias(field.name());
            }
        }
    }
    if calls == *aggr_expr {
        return Ok(None);
    }
    Ok(Some(LogicalPlan::Aggregate(Aggregate::try_new(
        Arc::clone(input),
        group_expr.clone(),
        calls,
    )?)))
}

/// What an aggregate gives for a group of one row.
fn of_one_row((call, data_type): (&Expr, &DataType)) -> Option<Expr> {
    let Expr::AggregateFunction(call) = call.clone().unalias() else { return None };
    let ([argument], None) = (call.params.args.as_slice(), &call.params.filter) else {
        return None;
    };
    let value = argument.clone();
    match (call.func.name(), data_type) {
        ("count", _) => Some(cast(value.is_not_null(), DataType::Int64)),
        ("min" | "max", _) => Some(value),
        // A sum starts from 0.0, which takes the sign off -0.0.
        ("sum" | "avg", DataType::Float64) => Some(cast(value, DataType::Float64) + lit(0.0)),
        ("sum", _) => Some(cast(value, data_type.clone())),
        _ => None,
    }
}

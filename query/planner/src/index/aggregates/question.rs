//! A grouping of one table's rows, taken apart into what an index entry can carry.

use std::fmt;

use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Column, DFSchema};
use datafusion::functions_aggregate::expr_fn::{max, min, sum};
use datafusion::logical_expr as logical;
use datafusion::logical_expr::{
    Expr, ExprSchemable, LogicalPlan, LogicalPlanBuilder, TableScan, cast, ident, lit, when,
};
use itertools::Itertools;
use skep_layout::{Aggregate, HiveType, TableSpec};

use crate::Result;
use crate::index::conditions::depends_only_on;
use crate::source::TableInput;
use crate::tree::project_as;

pub(super) struct Question<'a> {
    grouping: &'a logical::Aggregate,
    pub scan: &'a TableScan,
    pub spec: &'a TableSpec,
    /// Each column of the grouping's input, in terms of the table's.
    inputs: Vec<Expr>,
}

/// A figure about the rows that one entry stands for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Rows,
    /// The rows, unless this expression of the keys is NULL.
    RowsWith(Expr),
    Of(Aggregate, DataType),
}

/// How one aggregate of the query follows from the entries.
enum Derivation {
    /// It reads only keys, and does not mind how often each comes.
    Unchanged,
    Count(Part),
    Merge(fn(Expr) -> Expr, Part),
    /// A sum and a count.
    Average(Part, Part),
}

impl<'a> Question<'a> {
    /// `None` unless the plan groups the rows of one table that has indexes.
    pub fn of(plan: &'a LogicalPlan) -> Option<Self> {
        let LogicalPlan::Aggregate(grouping) = plan else { return None };
        let (scan, inputs) = scan_below(&grouping.input)?;
        let spec = &TableInput::of(scan)?.table().spec;
        (!spec.indexes.is_empty()).then_some(Self { grouping, scan, spec, inputs })
    }

    /// What entries with these keys must carry to answer it, if they can.
    pub fn parts(&self, keys: &[String]) -> Option<Vec<Part>> {
        if !self.grouping.group_expr.iter().all(|group| self.is_settled(group, keys)) {
            return None;
        }
        let mut parts = Vec::new();
        for call in &self.grouping.aggr_expr {
            match self.recipe(call, keys)? {
                Derivation::Unchanged => {}
                Derivation::Count(part) | Derivation::Merge(_, part) => parts.push(part),
                Derivation::Average(sum, count) => parts.extend([sum, count]),
            }
        }
        Some(parts.into_iter().unique().collect())
    }

    /// What [`Self::over`] reads of an entry, given the values of its parts.
    pub fn columns(&self, keys: &[String], parts: Vec<Expr>) -> Vec<Expr> {
        let passed =
            self.passed(keys).into_iter().filter_map(|column| self.inlined(&column.into()));
        passed.chain(parts).enumerate().map(|(at, value)| value.alias(slot(at))).collect()
    }

    /// A plan with the grouping's columns and rows, over entries that have [`Self::columns`].
    pub fn over(
        &self,
        entries: LogicalPlan,
        keys: &[String],
        parts: &[Part],
    ) -> Result<LogicalPlan> {
        let passed = self.passed(keys);
        let slot_of = |part: &Part| {
            ident(slot(passed.len() + parts.iter().take_while(|known| *known != part).count()))
        };
        let mut calls = Vec::new();
        let mut call = |merge: Expr| {
            let at = calls.iter().take_while(|known| **known != merge).count();
            calls.extend((at == calls.len()).then_some(merge));
            ident(format!("<merged {at}>"))
        };
        let groups = self.grouping.schema.fields().len() - self.grouping.aggr_expr.len();
        let mut values =
            self.grouping.schema.columns().into_iter().take(groups).map(Expr::from).collect_vec();
        for (original, field) in
            self.grouping.aggr_expr.iter().zip(&self.grouping.schema.fields()[groups..])
        {
            let value = match self.recipe(original, keys).unwrap_or(Derivation::Unchanged) {
                Derivation::Unchanged => call(original.clone().unalias()),
                Derivation::Merge(merge, part) => call(merge(slot_of(&part))),
                Derivation::Count(part) => {
                    let total = call(sum(slot_of(&part)));
                    when(total.clone().is_null(), lit(0_i64)).otherwise(total)?
                }
                Derivation::Average(total, count) => {
                    call(sum(slot_of(&total))) / cast(call(sum(slot_of(&count))), DataType::Float64)
                }
            };
            values.push(cast(value, field.data_type().clone()));
        }

        let restored = passed.iter().cloned().enumerate();
        let restored = restored
            .map(|(at, column)| ident(slot(at)).alias_qualified(column.relation, column.name));
        let calls =
            calls.into_iter().enumerate().map(|(at, call)| call.alias(format!("<merged {at}>")));
        let merged = LogicalPlanBuilder::from(entries)
            .project(restored.chain(parts.iter().map(slot_of)))?
            .aggregate(self.grouping.group_expr.clone(), calls)?;
        project_as(values, merged.build()?, &self.grouping.schema)
    }

    /// The columns of the grouping's input that it still reads as they are.
    fn passed(&self, keys: &[String]) -> Vec<Column> {
        let is_unchanged =
            |call: &&Expr| matches!(self.recipe(call, keys), Some(Derivation::Unchanged));
        let readers = self
            .grouping
            .group_expr
            .iter()
            .chain(self.grouping.aggr_expr.iter().filter(is_unchanged));
        readers.flat_map(Expr::column_refs).cloned().sorted().dedup().collect()
    }

    fn recipe(&self, call: &Expr, keys: &[String]) -> Option<Derivation> {
        let Expr::AggregateFunction(function) = call.clone().unalias() else { return None };
        let (name, params) = (function.func.name(), &function.params);
        if (params.distinct || matches!(name, "min" | "max")) && self.is_settled(call, keys) {
            return Some(Derivation::Unchanged);
        }
        let ([argument], None, false) = (&params.args[..], &params.filter, params.distinct) else {
            return None;
        };
        let value = self.inlined(argument)?;
        let column = || Some(value.try_as_col()?.name.clone());
        let of = |aggregate: fn(String) -> Aggregate, column: String, typed: &Expr| {
            Some(Part::Of(aggregate(column), typed.get_type(self.grouping.input.schema()).ok()?))
        };
        let count_of = |column| Part::Of(Aggregate::Count(column), DataType::Int64);
        Some(match name {
            "count" if value.as_literal().is_some_and(|value| !value.is_null()) => {
                Derivation::Count(Part::Rows)
            }
            "count" if self.is_settled(argument, keys) => Derivation::Count(Part::RowsWith(value)),
            "count" => Derivation::Count(count_of(column()?)),
            "min" => Derivation::Merge(min, of(Aggregate::Min, column()?, call)?),
            "max" => Derivation::Merge(max, of(Aggregate::Max, column()?, call)?),
            "sum" => Derivation::Merge(sum, of(Aggregate::Sum, self.summed(&value)?, call)?),
            "avg" => {
                let column = self.summed(&value)?;
                Derivation::Average(of(Aggregate::Sum, column.clone(), call)?, count_of(column))
            }
            _ => return None,
        })
    }

    /// The column that a sum adds up, seen through a cast that keeps its values.
    fn summed(&self, value: &Expr) -> Option<String> {
        let Expr::Cast(widened) = value else { return Some(value.try_as_col()?.name.clone()) };
        let name = &widened.expr.try_as_col()?.name;
        let from = &self.spec.column(name).ok()?.data_type;
        let keeps_values =
            match HiveType::from_arrow(&value.get_type(&self.scan.projected_schema).ok()?)? {
                HiveType::BigInt => from.is_integer(),
                HiveType::Double => from.is_integer() || from.is_float(),
                _ => false,
            };
        keeps_values.then(|| name.clone())
    }

    fn is_settled(&self, expr: &Expr, keys: &[String]) -> bool {
        self.inlined(expr).is_some_and(|expr| depends_only_on(&expr, keys, self.spec))
    }

    fn inlined(&self, expr: &Expr) -> Option<Expr> {
        inlined(expr, self.grouping.input.schema(), &self.inputs)
    }
}

impl Part {
    pub fn data_type(&self) -> DataType {
        match self {
            Self::Rows | Self::RowsWith(_) => DataType::Int64,
            Self::Of(_, data_type) => data_type.clone(),
        }
    }

    /// Its value for one row of the table.
    pub fn of_row(&self, schema: &DFSchema) -> Result<Expr> {
        let value = match self {
            Self::Rows | Self::Of(Aggregate::CountAll, _) => lit(1_i64),
            Self::RowsWith(key) => key.clone().is_not_null(),
            Self::Of(Aggregate::Count(name), _) => ident(name).is_not_null(),
            Self::Of(Aggregate::Sum(name) | Aggregate::Min(name) | Aggregate::Max(name), _) => {
                ident(name)
            }
        };
        Ok(value.cast_to(&self.data_type(), schema)?)
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rows | Self::RowsWith(_) => Aggregate::CountAll.fmt(f),
            Self::Of(aggregate, _) => write!(f, "exact {aggregate}"),
        }
    }
}

fn slot(position: usize) -> String {
    format!("<{position}>")
}

/// The scan whose rows a plan passes on, and the plan's columns in terms of that table's.
fn scan_below(plan: &LogicalPlan) -> Option<(&TableScan, Vec<Expr>)> {
    match plan {
        LogicalPlan::TableScan(scan) if scan.fetch.is_none() => Some((
            scan,
            scan.projected_schema.fields().iter().map(|field| ident(field.name())).collect(),
        )),
        LogicalPlan::SubqueryAlias(alias) => scan_below(&alias.input),
        LogicalPlan::Projection(projection) => {
            let (scan, below) = scan_below(&projection.input)?;
            let inline = |expr| inlined(expr, projection.input.schema(), &below);
            Some((scan, projection.expr.iter().map(inline).collect::<Option<_>>()?))
        }
        _ => None,
    }
}

/// `expr` with each column of `schema` replaced by its value.
fn inlined(expr: &Expr, schema: &DFSchema, values: &[Expr]) -> Option<Expr> {
    let replace = |expr| match expr {
        Expr::Column(column) => {
            Ok(Transformed::yes(values[schema.index_of_column(&column)?].clone()))
        }
        Expr::Alias(alias) => Ok(Transformed::yes(*alias.expr)),
        other => Ok(Transformed::no(other)),
    };
    expr.clone().transform_up(replace).ok().map(|inlined| inlined.data)
}

//! Plans window functions: one sort for each window, inside units that hold whole partitions.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::utils::split_conjunction;
use skep_executor::kernels::ranking::Ranking;
use skep_hiveql::settings::Setting;

use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{
    self as logical, BinaryExpr, Expr, ExprSchemable, Operator, WindowFunctionDefinition,
};
use datafusion::physical_planner::create_window_expr;
use itertools::Itertools;
use skep_dialect::wide::Positions;
use skep_dialect::{equality, refuse};
use skep_executor::kernels::sliding::sliding;
use skep_executor::operators::Node;
use skep_executor::operators::project::Project;
use skep_executor::operators::window::{Function, Method, Window};
use skep_layout::Direction;
use skep_layout::float::Zeros;

use super::{Lowering, canonical, listed, ordered};
use crate::Result;

/// Past this, dropping rows costs more than sorting them.
const LOWEST_RANK_SOUGHT: usize = 16;

impl Lowering<'_> {
    /// `filter` is applied to the result.
    pub(super) fn window(&self, window: &logical::Window, filter: Option<&Expr>) -> Result<Node> {
        let schema = &Positions::new(window.input.schema());
        let mut node = self.lower(&window.input)?;
        let call_of = |expr: &Expr| match expr.clone().unalias_nested().data {
            Expr::WindowFunction(call) => Some((call.params.partition_by, call.params.order_by)),
            _ => None,
        };
        for (call, exprs) in &window.window_expr.iter().chunk_by(|expr| call_of(expr)) {
            let Some((partition_by, order_by)) = call else {
                refuse!("not supported as a window function")
            };
            let (exprs, width) = (exprs.cloned().collect_vec(), node.width());
            let grouped = partition_by
                .iter()
                .map(|key| Ok((self.compile_key(key, schema)?, Direction::Ascending)));
            let keys =
                [grouped.collect::<Result<_>>()?, self.sort_keys(&order_by, schema)?].concat();
            let (input, order) = ordered(node, keys)?;
            let columns =
                order.keys()[..partition_by.len()].iter().map(|key| key.column).collect_vec();
            let input = self.gathered(input, &columns, &listed(&partition_by));
            let functions =
                exprs.iter().map(|expr| self.window_function(expr, schema)).try_collect()?;
            let added = input.width()..input.width() + exprs.len();
            let lowest_rank = filter
                .filter(|_| self.planning.flag(Setting::Pushdown))
                .and_then(|filter| lowest_rank(window, filter))
                .filter(|rank| (1..=LOWEST_RANK_SOUGHT).contains(rank));
            let window = Window { functions, partition_by: columns, order, lowest_rank };
            node = window.node(input, format!("Window {}", listed(&exprs)))?;
            node.remarks.extend(lowest_rank.map(|rank| {
                format!("rows that cannot rank {rank} or better are dropped before the sort")
            }));
            node = self.unshared(Project::keeping(node, (0..width).chain(added))?);
        }
        Ok(node)
    }

    fn window_function(&self, expr: &Expr, schema: &Positions) -> Result<Function> {
        let (columns, read) = schema.read_by(expr)?;
        let (schema, positions) = (&read, &Positions::new(&read));
        let Expr::WindowFunction(mut call) =
            equality::for_evaluation(expr.clone().unalias_nested().data, schema)?
        else {
            refuse!("not supported as a window function")
        };
        let mut method = ranking(expr).map_or(Method::General, Method::Ranking);
        let params = &mut call.params;
        for key in &mut params.order_by {
            key.expr = canonical(key.expr.clone(), positions, Zeros::Equal)?;
        }
        if let WindowFunctionDefinition::AggregateUDF(function) = &mut call.fun {
            let is_extreme = ["min", "max"].contains(&function.name());
            params.distinct &= !is_extreme;
            for argument in params.args.iter_mut().filter(|_| is_extreme || params.distinct) {
                *argument = canonical(
                    argument.clone(),
                    positions,
                    if is_extreme { Zeros::Apart } else { Zeros::Equal },
                )?;
            }
            let is_exact = is_extreme
                || function.name() == "count"
                || (function.name() == "sum" && !params.args[0].get_type(schema)?.is_floating());
            let whole = AggregateFunction::new_udf(
                Arc::clone(function),
                params.args.clone(),
                params.distinct,
                None,
                Vec::new(),
                None,
            );
            let frame = &params.window_frame;
            let has_all_rows = frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded();
            if has_all_rows && !params.distinct && params.filter.is_none() {
                method = Method::Total(self.aggregate_function(whole, schema)?);
            } else if !frame.is_ever_expanding() && (params.distinct || !is_exact) {
                *function = sliding(self.aggregate_function(whole, schema)?);
            }
        }
        let context = PhysicalPlanningContext::default();
        let call = Expr::WindowFunction(call);
        let expr = create_window_expr(&call, schema, &self.planning.properties, &context)?;
        Ok(Function { expr, method, columns })
    }
}

fn ranking(expr: &Expr) -> Option<Ranking> {
    let Expr::WindowFunction(call) = expr.clone().unalias_nested().data else { return None };
    match call.fun.name() {
        "row_number" => Some(Ranking::RowNumber),
        "rank" => Some(Ranking::Rank),
        "dense_rank" => Some(Ranking::DenseRank),
        _ => None,
    }
}

/// The lowest rank that passes, if the window is one ranking.
fn lowest_rank(window: &logical::Window, filter: &Expr) -> Option<usize> {
    ranking(window.window_expr.iter().exactly_one().ok()?)?;
    let rank = Expr::Column(window.schema.columns().pop()?);
    let bound = |term: &Expr| {
        let Expr::BinaryExpr(BinaryExpr {
            left,
            op: Operator::Eq | Operator::Lt | Operator::LtEq,
            right,
        }) = term
        else {
            return None;
        };
        let value = match &**left {
            Expr::Cast(cast) if cast.field.data_type().is_integer() => &cast.expr,
            _ => left,
        };
        match right.as_literal().filter(|_| **value == rank)?.cast_to(&DataType::UInt64) {
            Ok(ScalarValue::UInt64(Some(bound))) => Some(bound as usize),
            _ => None,
        }
    };
    split_conjunction(filter).into_iter().filter_map(bound).min()
}

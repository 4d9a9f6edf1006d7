//! Plans window functions: one sort for each window, inside units that hold whole partitions.

use std::sync::Arc;

use datafusion::common::DFSchema;

use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{self as logical, Expr, ExprSchemable, WindowFunctionDefinition};
use datafusion::physical_plan::WindowExpr;
use datafusion::physical_planner::create_window_expr;
use itertools::Itertools;
use skep_dialect::{equality, refuse};
use skep_executor::kernels::sliding::sliding;
use skep_executor::operators::Node;
use skep_executor::operators::project::Project;
use skep_executor::operators::window::Window;
use skep_layout::Direction;
use skep_layout::float::Zeros;

use super::{Lowering, canonical, listed, ordered};
use crate::Result;

impl Lowering<'_> {
    pub(super) fn window(&self, window: &logical::Window) -> Result<Node> {
        let schema = window.input.schema();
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
            let window = Window { functions, partition_by: columns, order };
            node = window.node(input, format!("Window {}", listed(&exprs)))?;
            node = self.unshared(Project::keeping(node, (0..width).chain(added))?);
        }
        Ok(node)
    }

    fn window_function(&self, expr: &Expr, schema: &DFSchema) -> Result<Arc<dyn WindowExpr>> {
        let Expr::WindowFunction(mut call) =
            equality::for_evaluation(expr.clone().unalias_nested().data, schema)?
        else {
            refuse!("not supported as a window function")
        };
        let params = &mut call.params;
        for key in &mut params.order_by {
            key.expr = canonical(key.expr.clone(), schema, Zeros::Equal)?;
        }
        if let WindowFunctionDefinition::AggregateUDF(function) = &mut call.fun {
            let is_extreme = ["min", "max"].contains(&function.name());
            params.distinct &= !is_extreme;
            for argument in params.args.iter_mut().filter(|_| is_extreme || params.distinct) {
                *argument = canonical(
                    argument.clone(),
                    schema,
                    if is_extreme { Zeros::Apart } else { Zeros::Equal },
                )?;
            }
            let is_exact = is_extreme
                || function.name() == "count"
                || (function.name() == "sum" && !params.args[0].get_type(schema)?.is_floating());
            if !params.window_frame.is_ever_expanding() && (params.distinct || !is_exact) {
                let whole = AggregateFunction::new_udf(
                    Arc::clone(function),
                    params.args.clone(),
                    params.distinct,
                    None,
                    Vec::new(),
                    None,
                );
                *function = sliding(self.aggregate_function(whole, schema)?);
            }
        }
        let context = PhysicalPlanningContext::default();
        Ok(create_window_expr(
            &Expr::WindowFunction(call),
            schema,
            &self.planning.properties,
            &context,
        )?)
    }
}

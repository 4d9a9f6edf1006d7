//! Correlated subqueries that take their value from an aggregate with no GROUP BY.
//!
//! Such an aggregate gives a row even where no row matches. DataFusion's join makes up for that only if one
//! projection of the aggregate is all that lies above it, so each is first brought into that form.

use datafusion::common::DFSchema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{
    Case, Distinct, Expr, ExprSchemable, FetchType, LogicalPlan, SkipType, lit,
};
use datafusion::optimizer::OptimizerConfig;
use skep_dialect::equality::with_canonical_constants;
use skep_dialect::wide::{self, Positions, outer_references};

use crate::Result;
use crate::tree::{has_subquery, simplifier};

/// A query of one row at most, in terms of its aggregate's columns.
pub(super) struct Total<'p> {
    pub aggregate: &'p LogicalPlan,
    values: Vec<Expr>,
    /// There is no row unless all are true.
    conditions: Vec<Expr>,
}

impl<'p> Total<'p> {
    pub fn of(plan: &'p LogicalPlan) -> Option<Self> {
        if let LogicalPlan::Aggregate(own) = plan {
            let is_total = own.group_expr.is_empty() && !outer_references(plan, false).is_empty();
            let values = own.schema.columns().into_iter().map(Expr::Column).collect();
            return is_total.then_some(Self { aggregate: plan, values, conditions: Vec::new() });
        }
        let [input] = plan.inputs()[..] else { return None };
        let (mut total, positions) = (Self::of(input)?, Positions::new(input.schema()));
        let resolve = |expr: &Expr| {
            let value = |part: Expr| match part.try_as_col().and_then(|it| positions.of_column(it))
            {
                Some(at) => Ok(Transformed::yes(total.values[at].clone())),
                None => Ok(Transformed::no(part)),
            };
            // A copy of rand() has another value, and a subquery would lose the columns that it refers to.
            let can_move = !has_subquery(expr) && !total.values.iter().any(Expr::is_volatile);
            Some(expr.clone().unalias().transform_up(value).ok().filter(|_| can_move)?.data)
        };
        match plan {
            LogicalPlan::Projection(own) => {
                total.values = own.expr.iter().map(resolve).collect::<Option<_>>()?;
            }
            LogicalPlan::Filter(own) => total.conditions.push(resolve(&own.predicate)?),
            LogicalPlan::Limit(own) => match (own.get_skip_type(), own.get_fetch_type()) {
                (Ok(SkipType::Literal(skip)), Ok(FetchType::Literal(fetch))) => {
                    total.conditions.push(lit(skip == 0 && fetch != Some(0)));
                }
                _ => return None,
            },
            LogicalPlan::Distinct(Distinct::All(_))
            | LogicalPlan::Sort(_)
            | LogicalPlan::SubqueryAlias(_) => {}
            _ => return None,
        }
        Some(total)
    }

    /// Its first value, or NULL for no row, as an expression for a node whose input has `outer`.
    pub fn value(mut self, outer: &DFSchema, config: &dyn OptimizerConfig) -> Result<Expr> {
        let (schema, mut value) = (self.aggregate.schema(), self.values.swap_remove(0));
        let declared = value.get_type(schema)?;
        if let Some(condition) = conjunction(self.conditions) {
            let branch = (Box::new(condition), Box::new(value));
            value = Expr::Case(Case::new(Some(Box::new(lit(true))), vec![branch], None));
        }
        // If it comes to a constant, DataFusion would not see that it needs a row.
        let value = simplifier(schema, config)
            .simplify(with_canonical_constants(value)?.data)?
            .cast_to(&declared, schema)?;
        let subquery = |value: Expr| -> Result<_> {
            let plan = wide::projection(vec![value.alias("total")], self.aggregate.clone())?;
            Ok(Expr::ScalarSubquery(wide::subquery(plan)))
        };
        if value.any_column_refs() && !value.contains_outer() {
            return subquery(value);
        }
        let outside = |part: Expr| {
            Ok(match part {
                Expr::Column(_) => Transformed::yes(subquery(part)?),
                Expr::OuterReferenceColumn(_, column) if outer.has_column(&column) => {
                    Transformed::yes(Expr::Column(column))
                }
                _ => Transformed::no(part),
            })
        };
        Ok(value.transform_up(outside)?.data)
    }
}

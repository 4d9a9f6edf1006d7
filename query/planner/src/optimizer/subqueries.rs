//! Answers what a subquery's outer rows do not affect before the query is planned, so that
//! `dt = (SELECT max(dt) …)` prunes as a literal does, and `NOT IN` is a plain anti join.

use std::sync::Arc;

use arrow::array::RecordBatch;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, DFSchema, ExprSchema, ScalarValue};
use datafusion::functions_aggregate::expr_fn::count;
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{
    BinaryExpr, Expr, ExprSchemable, JoinType, LogicalPlan, LogicalPlanBuilder, Operator, SkipType,
    lit, not_exists,
};
use datafusion::optimizer::OptimizerConfig;
use itertools::Itertools;
use skep_dialect::refuse;
use skep_dialect::wide::outer_references;
use skep_executor::kernels::batch::combine;
use skep_executor::kernels::stream::first_rows;
use skep_executor::operators::units::in_order;
use skep_executor::operators::{Demand, Execution};

use super::QueryOptimizer;
use super::totals::Total;
use crate::lower::Lowering;
use crate::tree::has_node;
use crate::{Error, Result};

const AS_JOIN: &str = "write it as a join";

impl QueryOptimizer<'_> {
    pub(super) fn answer_subqueries(&mut self, plan: LogicalPlan) -> Result<LogicalPlan> {
        if !has_node(&plan, |node| matches!(node, LogicalPlan::Subquery(_))) {
            return Ok(plan);
        }
        let answered = plan.transform_up_with_subqueries(|node| {
            let (names, schema) = (NamePreserver::new(&node), merge_schema(&node.inputs()));
            let is_filter = matches!(node, LogicalPlan::Filter(_));
            node.map_expressions(|expr| {
                expr.apply(|expr| Ok(vet(expr)?))?;
                let name = names.save(&expr);
                let answered = match is_filter {
                    true => self.test_for(true, expr, &schema)?,
                    false => self.answer_all(expr, &schema)?,
                };
                Ok(Transformed::yes(name.restore(answered)))
            })
        })?;
        Ok(answered.data)
    }

    /// True exactly where `condition` is `wanted`. As a filter drops unknown and false alike, an
    /// `IN` here needs one semi or anti join.
    fn test_for(&mut self, wanted: bool, condition: Expr, outer: &DFSchema) -> Result<Expr> {
        Ok(match condition {
            Expr::Not(inner) => self.test_for(!wanted, *inner, outer)?,
            Expr::BinaryExpr(BinaryExpr {
                left,
                op: op @ (Operator::And | Operator::Or),
                right,
            }) => {
                let (left, right) =
                    (self.test_for(wanted, *left, outer)?, self.test_for(wanted, *right, outer)?);
                if (op == Operator::And) == wanted { left.and(right) } else { left.or(right) }
            }
            Expr::InSubquery(InSubquery { expr, subquery, negated }) => {
                let test = InSubquery::new(self.answer_all(*expr, outer)?.into(), subquery, false);
                if negated == wanted {
                    self.is_absent(test, outer)?
                } else {
                    Expr::InSubquery(test)
                }
            }
            other if wanted => self.answer_all(other, outer)?,
            other => !self.answer_all(other, outer)?,
        })
    }

    fn answer_all(&mut self, expr: Expr, outer: &DFSchema) -> Result<Expr> {
        Ok(expr.transform_up(|expr| Ok(self.answer(expr, outer)?))?.data)
    }

    fn answer(&mut self, expr: Expr, outer: &DFSchema) -> Result<Transformed<Expr>> {
        Ok(match expr {
            Expr::ScalarSubquery(query) if query.outer_ref_columns.is_empty() => {
                let rows = self.first_rows(Arc::unwrap_or_clone(query.subquery), 2)?;
                Transformed::yes(lit(match rows.num_rows() {
                    0 => ScalarValue::try_from(rows.column(0).data_type())?,
                    1 => ScalarValue::try_from_array(rows.column(0), 0)?,
                    _ => refuse!(
                        "a subquery that stands for one value gave several rows; add an aggregate or LIMIT 1"
                    ),
                }))
            }
            Expr::ScalarSubquery(ref query) if let Some(total) = Total::of(&query.subquery) => {
                Transformed::yes(total.value(outer, &self.context)?)
            }
            // The binder's mark that a subquery may give no row. It would hide a join's key.
            Expr::TryCast(cast)
                if !matches!(&*cast.expr, Expr::ScalarSubquery(it) if Total::of(&it.subquery).is_none())
                    && cast.expr.get_type(outer)? == *cast.field.data_type() =>
            {
                Transformed::yes(*cast.expr)
            }
            Expr::Exists(test) if test.subquery.outer_ref_columns.is_empty() => {
                let rows = LogicalPlanBuilder::from(test.subquery.subquery).project([lit(1)])?;
                let exists = self.first_rows(rows.build()?, 1)?.num_rows() > 0;
                Transformed::yes(lit(exists != test.negated))
            }
            Expr::InSubquery(test) => {
                let is_present = Expr::InSubquery(InSubquery { negated: false, ..test.clone() });
                let (is_absent, unknown) =
                    (self.is_absent(test.clone(), outer)?, lit(ScalarValue::Boolean(None)));
                let verdict = is_present.is_true().or((!is_absent).and(unknown));
                Transformed::yes(if test.negated { !verdict } else { verdict })
            }
            other => Transformed::no(other),
        })
    }

    /// True where the value is known not to be listed, and false elsewhere. A NULL on either side
    /// leaves that unknown, whichever bucket holds it.
    fn is_absent(&mut self, test: InSubquery, outer: &DFSchema) -> Result<Expr> {
        let (value, is_correlated) = (*test.expr, !test.subquery.outer_ref_columns.is_empty());
        let (name, rows) =
            (self.context.alias_generator().next("__listed"), test.subquery.subquery);
        let renamed = Expr::Column(Column::from(rows.schema().qualified_field(0))).alias(&name);
        let rows = LogicalPlanBuilder::from(rows).project([renamed])?;
        let listed = Expr::Column(Column::new_unqualified(name));
        let from_outside = value.clone().transform_up(|expr| match expr {
            Expr::Column(column) => {
                let field = Arc::clone(outer.field_from_column(&column)?);
                Ok(Transformed::yes(Expr::OuterReferenceColumn(field, column)))
            }
            other => Ok(Transformed::no(other)),
        })?;
        let is_equal = from_outside.data.eq(listed.clone());
        if is_correlated {
            return Ok(not_exists(Arc::new(rows.filter(is_equal.is_not_false())?.build()?)));
        }
        let counts = rows.clone().aggregate([] as [Expr; 0], [count(lit(1)), count(listed)])?;
        let counts = self.first_rows(counts.build()?, 1)?;
        let [all, not_null] = [0, 1].map(|at| ScalarValue::try_from_array(counts.column(at), 0));
        Ok(match (all?, not_null?) {
            (ScalarValue::Int64(Some(0)), _) => lit(true),
            (all, not_null) if all != not_null => lit(false),
            _ => value.is_not_null().and(not_exists(Arc::new(rows.filter(is_equal)?.build()?))),
        })
    }

    fn first_rows(&mut self, plan: LogicalPlan, most: usize) -> Result<RecordBatch> {
        let plan = self.widened(self.rewrite(plan)?, None)?;
        let node = Lowering::new(self.planning, self.hints).lower(&plan)?;
        let resources = self.planning.resources().pooled();
        let execution = Execution::new(&node, &resources);
        let units = node.start(Demand::plain(&node), execution)?;
        let rows: Vec<_> =
            in_order(&*units, execution, most, |rows| first_rows(rows, most).try_collect())?;
        let rows = combine(&node.schema, &rows);
        drop(units);
        self.answered.push(node);
        rows
    }
}

/// Refuses what would change its meaning when the conditions on outer rows move up into a join.
fn vet(expr: &Expr) -> Result<TreeNodeRecursion> {
    let (query, is_scalar) = match expr {
        Expr::Exists(Exists { subquery, .. }) | Expr::InSubquery(InSubquery { subquery, .. }) => {
            (subquery, false)
        }
        Expr::ScalarSubquery(subquery) => (subquery, true),
        _ => return Ok(TreeNodeRecursion::Continue),
    };
    let is_correlated = |plan: &LogicalPlan| !outer_references(plan, false).is_empty();
    let own_total = Total::of(&query.subquery).map(|total| total.aggregate);
    let check = |plan: &LogicalPlan| -> Result<_> {
        let (place, way_out) = match plan {
            _ if !is_correlated(plan) => return Ok(TreeNodeRecursion::Jump),
            LogicalPlan::Aggregate(total) if total.group_expr.is_empty() && !is_scalar => {
                ("an aggregate with no GROUP BY", "compare with it, as in x = (SELECT max(y) …)")
            }
            LogicalPlan::Aggregate(total)
                if total.group_expr.is_empty() && own_total != Some(plan) =>
            {
                ("an aggregate whose row is joined, grouped or tested by a subquery", AS_JOIN)
            }
            LogicalPlan::Window(_) => ("a window function", AS_JOIN),
            LogicalPlan::Limit(limit)
                if !matches!(limit.get_skip_type()?, SkipType::Literal(0)) =>
            {
                ("an OFFSET", AS_JOIN)
            }
            LogicalPlan::Join(join) if join.join_type != JoinType::Inner => {
                ("an outer or semi join", AS_JOIN)
            }
            _ => return Ok(TreeNodeRecursion::Continue),
        };
        refuse!("this subquery cannot refer to the outer query from below {place}; {way_out}")
    };
    query.subquery.apply(|plan| Ok(check(plan)?))?;
    Ok(TreeNodeRecursion::Continue)
}

/// DataFusion turns only some correlated subqueries into joins, and fails on the others in terms of
/// its own plans. This gives the user's terms instead.
pub(crate) fn explaining_failure(plan: &LogicalPlan) -> impl Fn(Error) -> Error + use<> {
    let mut is_correlated = false;
    let _infallible = plan.apply_with_subqueries(|node| {
        is_correlated |= node.contains_outer_reference();
        Ok(TreeNodeRecursion::Continue)
    });
    move |error| match error {
        Error::Unplanned(cause) if is_correlated && cause.contains("must be aggregated") => {
            Error::Invalid(
                "a correlated subquery that stands for one value needs an aggregate, such as max()"
                    .to_owned(),
            )
        }
        Error::Unplanned(_) | Error::Internal(_) if is_correlated => Error::Invalid(format!(
            "a correlated subquery of this form, or in this place, is not supported; {AS_JOIN}"
        )),
        other => other,
    }
}

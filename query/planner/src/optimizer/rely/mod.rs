//! Rewrites that a `RELY` constraint allows while its proof is current.

mod grouping;
mod joins;
mod nulls;

use datafusion::logical_expr::LogicalPlan;

use crate::Result;
use crate::context::Planning;
use crate::tree::bottom_up;

/// Removes the tests, groupings and joins that constraints make needless.
pub(super) fn simplify(plan: LogicalPlan, planning: &Planning) -> Result<LogicalPlan> {
    bottom_up(plan, |node| match node {
        LogicalPlan::TableScan(scan) => nulls::simplify_scan(scan, planning),
        LogicalPlan::Filter(filter) => nulls::simplify_filter(filter, planning),
        LogicalPlan::Aggregate(aggregate) => grouping::simplify(aggregate, planning),
        LogicalPlan::Projection(projection) => joins::remove_unused(projection, planning),
        LogicalPlan::Join(join) => joins::remove_semi_join(join, planning),
        _ => Ok(None),
    })
}

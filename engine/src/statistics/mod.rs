//! Statistics.

use skep_hiveql::{Analyze, Describe};

use crate::{Result, Session, Sink};

pub(crate) fn analyze(_: &Session, _: &Analyze) -> Result<()> {
    todo!()
}

pub(crate) fn describe_column(_: &Session, _: &Describe, _: &mut dyn Sink) -> Result<()> {
    todo!()
}

use datafusion::logical_expr::{Expr, LogicalPlan};

use crate::query::Planning;

#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    pub bytes: f64,
}

pub(crate) fn rewrite(plan: LogicalPlan, _: &Planning) -> Result<LogicalPlan> {
    Ok(plan)
}

pub(crate) fn estimate(plan: &LogicalPlan, planning: &Planning) -> Estimate {
    let bytes = match plan {
        LogicalPlan::TableScan(scan) => planning.snapshot(scan).map_or(0, |of| of.bytes()) as f64,
        _ => plan.inputs().iter().map(|input| estimate(input, planning).bytes).sum(),
    };
    Estimate { bytes }
}

pub(crate) fn hot_keys(_: &LogicalPlan, _: &[Expr], _: &Planning) -> Vec<Vec<skep_layout::Value>> {
    Vec::new()
}

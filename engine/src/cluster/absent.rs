//! What a build without the feature answers.

use std::sync::Arc;

use skep_hiveql::Query;
use skep_planner::QueryPlan;
use skep_runtime::{Cluster, Resources};

use super::{Address, Executor, Scheduler};
use crate::error::refuse;
use crate::{Result, Session};

pub fn connect(_scheduler: &Address) -> Result<Arc<dyn Cluster>> {
    absent()
}

pub fn run_scheduler(_options: &Scheduler, _resources: &Resources) -> Result<()> {
    absent()
}

pub fn run_executor(_options: &Executor, _resources: &Resources) -> Result<()> {
    absent()
}

pub(crate) fn plan(session: &Session, query: &Query) -> Result<QueryPlan> {
    Ok(QueryPlan::new(session.environment(), query)?)
}

fn absent<T>() -> Result<T> {
    refuse!(
        "this skep was built without cluster support; build it with `cargo install --locked --path . --features cluster`"
    )
}

//! What a build without the feature answers.

use std::sync::Arc;

use skep_runtime::{Cluster, Resources};

use super::{Address, Executor, Scheduler};
use crate::Result;
use crate::error::refuse;

pub fn connect(_scheduler: &Address) -> Result<Arc<dyn Cluster>> {
    absent()
}

pub fn run_scheduler(_options: &Scheduler, _resources: &Resources) -> Result<()> {
    absent()
}

pub fn run_executor(_options: &Executor, _resources: &Resources) -> Result<()> {
    absent()
}

fn absent<T>() -> Result<T> {
    refuse!(
        "this skep was built without cluster support; build it with `cargo install --locked --path . --features cluster`"
    )
}

//! Ballista schedules, retries and moves results. To it, a job is one function applied to a table
//! of units, which has a partition for each.

mod client;
mod function;
mod nodes;
mod probe;
mod secret;

use std::time::Duration;

use skep_runtime::Resources;
use tokio::runtime::{Builder, Runtime};

use crate::{Error, Result};
pub use client::connect;
pub use function::serve_unit;
pub use nodes::{run_executor, run_scheduler};

/// A job's units travel in one message.
const LARGEST_MESSAGE: u32 = 1 << 30;

type Cause = Box<dyn std::error::Error + Send + Sync>;

fn runtime() -> Result<Runtime> {
    let built = Builder::new_multi_thread().worker_threads(2).enable_all().build();
    built.map_err(|cause| Error::Failed(cause.into()))
}

async fn cancelled(resources: &Resources) {
    while resources.check_cancelled().is_ok() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

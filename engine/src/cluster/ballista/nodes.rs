//! The two kinds of server.

use std::net::SocketAddr;
use std::sync::Arc;

use ballista_core::error::BallistaError;
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_core::utils::default_session_builder;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::start_server;
use datafusion::execution::FunctionRegistry;
use skep_runtime::Resources;

use super::function::run_unit;
use super::{LARGEST_MESSAGE, cancelled, runtime};
use crate::cluster::{Executor, Scheduler};
use crate::{Error, Result};

const HEARTBEAT_SECONDS: u64 = 1;
const SECONDS_TO_FIND_THE_SCHEDULER: u16 = 10;

/// Serves until the cancel flag is set.
pub fn run_scheduler(options: &Scheduler, resources: &Resources) -> Result<()> {
    let address = SocketAddr::new(options.bind, options.port);
    let timeout = options.executor_timeout.as_secs().max(2 * HEARTBEAT_SECONDS);
    let config = SchedulerConfig {
        bind_host: options.bind.to_string(),
        external_host: options.bind.to_string(),
        bind_port: options.port,
        executor_timeout_seconds: timeout,
        no_executors_grace_period_seconds: timeout,
        expire_dead_executor_interval_seconds: HEARTBEAT_SECONDS,
        grpc_server_max_decoding_message_size: LARGEST_MESSAGE,
        grpc_server_max_encoding_message_size: LARGEST_MESSAGE,
        grpc_client_max_message_size: LARGEST_MESSAGE,
        override_session_builder: Some(Arc::new(|config| {
            let mut state = default_session_builder(config)?;
            state.register_udf(run_unit(Resources::default()))?;
            Ok(state)
        })),
        ..SchedulerConfig::default()
    };
    let serve = async {
        let cluster = BallistaCluster::new_from_config(&config).await?;
        tokio::select! {
            ended = start_server(cluster, address, Arc::new(config)) => ended,
            () = cancelled(resources) => Ok(()),
        }
    };
    runtime()?.block_on(serve).map_err(failure(format!("the scheduler on {address}")))
}

/// Serves until SIGINT or SIGTERM, which Ballista watches for itself. Each thread of `resources`
/// takes one unit at a time.
pub fn run_executor(options: &Executor, resources: &Resources) -> Result<()> {
    let function = run_unit(resources.clone());
    let mut functions = BallistaFunctionRegistry::default();
    functions.scalar_functions.insert(function.name().to_owned(), function);
    let results = tempfile::tempdir().map_err(|cause| Error::Failed(cause.into()))?;
    let config = ExecutorProcessConfig {
        bind_host: options.bind.to_string(),
        external_host: Some(options.advertise.clone().unwrap_or(options.bind.to_string())),
        port: options.port,
        grpc_port: options.task_port,
        scheduler_host: options.scheduler.host.clone(),
        scheduler_port: options.scheduler.port,
        scheduler_connect_timeout_seconds: SECONDS_TO_FIND_THE_SCHEDULER,
        executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
        vcores: resources.threads(),
        work_dir: Some(results.path().display().to_string()),
        grpc_max_decoding_message_size: LARGEST_MESSAGE,
        grpc_max_encoding_message_size: LARGEST_MESSAGE,
        override_function_registry: Some(Arc::new(functions)),
        ..ExecutorProcessConfig::default()
    };
    let name =
        format!("the executor on {}:{}, for {},", options.bind, options.port, options.scheduler);
    runtime()?.block_on(start_executor_process(Arc::new(config))).map_err(failure(name))
}

fn failure(node: String) -> impl FnOnce(BallistaError) -> Error {
    move |cause| Error::Failed(format!("{node} failed: {cause}").into())
}

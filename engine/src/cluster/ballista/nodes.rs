//! The two kinds of server.

use std::net::SocketAddr;
use std::sync::Arc;

use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::registry::BallistaFunctionRegistry;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_core::utils::default_session_builder;
use ballista_executor::ArrowFlightServerProvider;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_executor::flight_service::BallistaFlightService;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::create_scheduler;
use datafusion::execution::FunctionRegistry;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use itertools::Itertools;
use skep_runtime::Resources;
use skep_storage::{Location, confine};
use tonic::service::interceptor::InterceptedService;

use super::function::run_unit;
use super::probe::{self, Health, Probe};
use super::secret::Secret;
use super::{Cause, LARGEST_MESSAGE, cancelled, runtime};
use crate::cluster::{Executor, Scheduler};
use crate::{Error, Result};

/// An executor whose threads are all busy reports this often, by Ballista's rule.
const HEARTBEAT_SECONDS: u64 = 5;
const SECONDS_TO_FIND_THE_SCHEDULER: u16 = 10;

/// Serves until the cancel flag is set.
pub fn run_scheduler(options: &Scheduler, resources: &Resources) -> Result<()> {
    let (address, secret) = (SocketAddr::new(options.bind, options.port), Secret::read_or_make()?);
    let timeout = options.executor_timeout.as_secs().max(HEARTBEAT_SECONDS + 2);
    let config = SchedulerConfig {
        bind_host: options.bind.to_string(),
        external_host: options.bind.to_string(),
        bind_port: options.port,
        executor_timeout_seconds: timeout,
        no_executors_grace_period_seconds: timeout,
        expire_dead_executor_interval_seconds: 1,
        // Tasks that were pushed would need a port on each executor, which Ballista serves without TLS.
        scheduling_policy: TaskSchedulingPolicy::PullStaged,
        override_create_grpc_client_endpoint: Some(secret.endpoints()),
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
        let scheduler =
            create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, Arc::new(config))
                .await?;
        let service = SchedulerGrpcServer::new(scheduler.clone())
            .max_encoding_message_size(LARGEST_MESSAGE as usize)
            .max_decoding_message_size(LARGEST_MESSAGE as usize);
        let service = InterceptedService::new(service, move |request| {
            probe::answer(request, || scheduler.is_ready())
        });
        tokio::select! {
            ended = secret.server()?.serve(address, service) => Ok(ended?),
            () = cancelled(resources) => Ok::<_, Cause>(()),
        }
    };
    runtime()?.block_on(serve).map_err(failure(format!("the scheduler on {address}")))
}

/// Serves until SIGINT or SIGTERM, which Ballista watches for itself. Each thread of `resources`
/// takes one unit at a time.
pub fn run_executor(options: &Executor, resources: &Resources) -> Result<()> {
    let (secret, own) = (
        Secret::read_or_make()?,
        tempfile::tempdir().map_err(|cause| Error::Failed(cause.into()))?,
    );
    let roots = options
        .roots
        .iter()
        .map(|root| Location::parse(root))
        .chain([Ok(Location::local(own.path()))]);
    confine(&roots.collect::<Result<Vec<_>, _>>()?)?;
    let function = run_unit(resources.clone().with_spill_directory(own.path().join("spill")));
    let mut functions = BallistaFunctionRegistry::default();
    functions.scalar_functions.insert(function.name().to_owned(), function);

    let session = secret.session();
    let config = ExecutorProcessConfig {
        bind_host: options.bind.to_string(),
        external_host: Some(options.advertise.clone().unwrap_or(options.bind.to_string())),
        port: options.port,
        grpc_port: options.port,
        task_scheduling_policy: TaskSchedulingPolicy::PullStaged,
        scheduler_host: options.scheduler.host.clone(),
        scheduler_port: options.scheduler.port,
        scheduler_connect_timeout_seconds: SECONDS_TO_FIND_THE_SCHEDULER,

        vcores: resources.threads(),
        work_dir: Some(own.path().join("results").display().to_string()),
        grpc_max_decoding_message_size: LARGEST_MESSAGE,
        grpc_max_encoding_message_size: LARGEST_MESSAGE,
        override_function_registry: Some(Arc::new(functions)),
        override_create_grpc_client_endpoint: Some(secret.endpoints()),
        override_config_producer: Some(Arc::new(move || session.clone())),
        override_arrow_flight_service: Some(result_server(secret.clone())),
        ..ExecutorProcessConfig::default()
    };
    let name =
        format!("the executor on {}:{}, for {},", options.bind, options.port, options.scheduler);
    let serve = async {
        Probe { scheduler: &options.scheduler, secret: &secret }
            .until(|health| *health != Health::Silent)
            .await?;
        Ok(start_executor_process(Arc::new(config)).await?)
    };
    runtime()?.block_on(serve).map_err(failure(name))
}

/// Ballista's own service, for those who have the secret.
fn result_server(secret: Secret) -> Arc<ArrowFlightServerProvider> {
    Arc::new(move |directory, address, mut shutdown, _| {
        let service = FlightServiceServer::new(BallistaFlightService::new(directory))
            .max_encoding_message_size(LARGEST_MESSAGE as usize);
        let server = secret.server();
        tokio::spawn(async move {
            Ok(server?.serve_with_shutdown(address, service, shutdown.recv()).await?)
        })
    })
}

fn failure(node: String) -> impl FnOnce(Cause) -> Error {
    move |cause| {
        let causes =
            std::iter::successors(Some(&*cause as &dyn std::error::Error), |cause| cause.source());
        Error::Failed(
            format!("{node} failed: {}", causes.map(ToString::to_string).dedup().join(": ")).into(),
        )
    }
}

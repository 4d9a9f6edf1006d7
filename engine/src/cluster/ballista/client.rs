//! The coordinator's side: sends a list of units as one job, and waits for their outputs.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{ArrayRef, AsArray, LargeStringArray, RecordBatch, UInt64Array};
use arrow::datatypes::UInt64Type;
use ballista_core::config::{BALLISTA_CLIENT_GRPC_MAX_MESSAGE_SIZE, BALLISTA_CLIENT_PULL};
use ballista_core::execution_plans::execute_physical_plan;
use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::physical_expr::expressions::col;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, common};
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion_proto::protobuf::PhysicalPlanNode;
use skep_runtime::{Cluster, Resources};
use tokio::runtime::Runtime;

use super::function::{Answer, run_unit};
use super::{LARGEST_MESSAGE, cancelled, runtime};
use crate::Result;
use crate::cluster::Address;

/// How long a scheduler may be silent, or without executors, before a job is given up.
const PATIENCE: Duration = Duration::from_secs(10);

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Nothing is sent until there is work.
pub fn connect(scheduler: &Address) -> Result<Arc<dyn Cluster>> {
    let url = format!("http://{}:{}", scheduler.host, scheduler.port);
    Ok(Arc::new(Client { scheduler: scheduler.clone(), url, runtime: runtime()? }))
}

struct Client {
    scheduler: Address,
    url: String,
    runtime: Runtime,
}

impl Cluster for Client {
    fn run(
        &self,
        kind: &'static str,
        units: Vec<String>,
        resources: &Resources,
    ) -> skep_runtime::Result<Vec<String>> {
        let outputs = self.runtime.block_on(async {
            tokio::select! {
                outputs = self.job(kind, &units) => outputs,
                Err(cause) = self.watch() => Err(cause),
                () = cancelled(resources) => Ok(Vec::new()),
            }
        });
        resources.check_cancelled()?;
        let failed = skep_runtime::Error::io("finish the work on", &self.scheduler);
        outputs.map_err(|cause| failed(io::Error::other(cause)))
    }
}

impl Client {
    async fn job(&self, kind: &str, units: &[String]) -> Result<Vec<String>, Cause> {
        let config = SessionConfig::new_with_ballista()
            .set_bool(BALLISTA_CLIENT_PULL, true)
            .set_u64(BALLISTA_CLIENT_GRPC_MAX_MESSAGE_SIZE, LARGEST_MESSAGE.into());
        let (options, codec) =
            (config.ballista_config(), BallistaPhysicalExtensionCodec::default());
        let results = execute_physical_plan::<PhysicalPlanNode>(
            self.url.clone(),
            &options,
            plan(kind, units)?,
            &codec,
            SessionContext::new().session_id(),
            config,
        );
        let mut answers: Vec<Option<Answer>> = vec![None; units.len()];
        for batch in common::collect(results.await?).await? {
            let numbers = batch.column(0).as_primitive::<UInt64Type>().values();
            for (number, answer) in numbers.iter().zip(batch.column(1).as_string::<i64>()) {
                let place = answers.get_mut(*number as usize).ok_or("an unknown unit answered")?;
                *place = answer.map(serde_json::from_str).transpose()?;
            }
        }
        answers.into_iter().map(|answer| Ok(answer.ok_or("a unit gave no answer")??)).collect()
    }

    /// Ballista lets a job wait for ever for a first executor. This ends only with an error.
    async fn watch(&self) -> Result<(), Cause> {
        let http = reqwest::Client::builder().no_proxy().timeout(PATIENCE).build()?;
        let mut last_ready = Instant::now();
        while last_ready.elapsed() < PATIENCE {
            tokio::time::sleep(Duration::from_millis(500)).await;
            let reply = http.get(format!("{}/readyz", self.url)).send().await;
            if reply.or(Err("the scheduler does not answer"))?.status().is_success() {
                last_ready = Instant::now();
            }
        }
        Err("it has no executors; start one with `skep cluster executor`".into())
    }
}

fn plan(kind: &str, units: &[String]) -> Result<Arc<dyn ExecutionPlan>, Cause> {
    let text = |text: &str| Arc::new(LargeStringArray::from(vec![text])) as ArrayRef;
    let partition = |(number, unit): (u64, &String)| {
        let number = Arc::new(UInt64Array::from(vec![number])) as ArrayRef;
        RecordBatch::try_from_iter([("number", number), ("kind", text(kind)), ("unit", text(unit))])
            .map(|batch| vec![batch])
    };
    let partitions = (0..).zip(units).map(partition).collect::<Result<Vec<_>, _>>()?;
    let schema = partitions.first().ok_or("there is no work")?[0].schema();
    let arguments = vec![col("kind", &schema)?, col("unit", &schema)?];
    let function = run_unit(Resources::default());
    let answer: Arc<dyn PhysicalExpr> =
        Arc::new(ScalarFunctionExpr::try_new(function, arguments, &schema, Arc::default())?);
    let columns = [(col("number", &schema)?, "number".to_owned()), (answer, "answer".to_owned())];
    let units = MemorySourceConfig::try_new_exec(&partitions, schema, None)?;
    // Gathered in a stage of their own, the answers of an executor that has since been lost are
    // made again by Ballista. Fetched straight from it, they would fail the job.
    Ok(Arc::new(CoalescePartitionsExec::new(Arc::new(ProjectionExec::try_new(columns, units)?))))
}

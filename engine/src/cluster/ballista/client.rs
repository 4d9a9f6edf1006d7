//! The coordinator's side: sends a list of units as one job, and waits for their outputs.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{ArrayRef, AsArray, LargeStringArray, RecordBatch, UInt64Array};
use arrow::datatypes::UInt64Type;
use ballista_core::execution_plans::execute_physical_plan;
use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::physical_expr::expressions::col;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, common};
use datafusion::prelude::SessionContext;
use datafusion_proto::protobuf::PhysicalPlanNode;
use skep_runtime::{Cluster, Resources};
use tokio::runtime::Runtime;

use super::function::run_unit;
use super::probe::{Health, Probe};
use super::secret::Secret;
use super::{Cause, cancelled, runtime};
use crate::Result;
use crate::cluster::Address;

/// Nothing is sent until there is work.
pub fn connect(scheduler: &Address) -> Result<Arc<dyn Cluster>> {
    Ok(Arc::new(Client {
        scheduler: scheduler.clone(),
        secret: Secret::read()?,
        has_answered: false.into(),
        runtime: runtime()?,
    }))
}

struct Client {
    scheduler: Address,
    secret: Secret,
    has_answered: AtomicBool,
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
                outputs = self.watched(kind, &units) => outputs,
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
        // The scheduler tells when the job ends. Asking it twenty times a second would be half of our work.
        let config = self.secret.session();
        let (options, codec) =
            (config.ballista_config(), BallistaPhysicalExtensionCodec::default());
        let results = execute_physical_plan::<PhysicalPlanNode>(
            format!("http://{}", self.scheduler.authority()),
            &options,
            plan(kind, units)?,
            &codec,
            SessionContext::new().session_id(),
            config,
        );
        let mut answers: Vec<Option<String>> = vec![None; units.len()];
        for batch in common::collect(results.await?).await? {
            let numbers = batch.column(0).as_primitive::<UInt64Type>().values();
            for (number, answer) in numbers.iter().zip(batch.column(1).as_string::<i64>()) {
                let place = answers.get_mut(*number as usize).ok_or("an unknown unit answered")?;
                *place = answer.map(str::to_owned);
            }
        }
        answers.into_iter().map(|answer| Ok(answer.ok_or("a unit gave no answer")?)).collect()
    }

    async fn watched(&self, kind: &str, units: &[String]) -> Result<Vec<String>, Cause> {
        let probe = Probe { scheduler: &self.scheduler, secret: &self.secret };
        if !self.has_answered.load(Relaxed) {
            probe.until(|health| *health == Health::Ready).await?;
            self.has_answered.store(true, Relaxed);
        }
        tokio::select! {
            outputs = self.job(kind, units) => outputs,
            Err(cause) = probe.watch() => Err(cause),
        }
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

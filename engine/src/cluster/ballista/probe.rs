//! Asks a scheduler whether it is there, shares the secret, and has executors.

use std::time::{Duration, Instant};

use ballista_core::serde::protobuf::GetJobStatusParams;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use tonic::metadata::MetadataValue;
use tonic::{Code, Request, Status};

use super::Cause;
use super::secret::Secret;
use crate::cluster::Address;

/// How long a scheduler may be silent, or without executors, before it is given up.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(500);
/// Ballista has no call for this, so it rides on one about a job that does not exist.
const HEADER: &str = "skep-probe";

#[derive(PartialEq)]
pub(super) enum Health {
    Ready,
    NoExecutors,
    Silent,
}

/// The scheduler's side.
pub(super) fn answer(
    request: Request<()>,
    has_executors: impl Fn() -> bool,
) -> Result<Request<()>, Status> {
    match request.metadata().contains_key(HEADER) && !has_executors() {
        true => Err(Status::failed_precondition("no executors")),
        false => Ok(request),
    }
}

pub(super) struct Probe<'a> {
    pub scheduler: &'a Address,
    pub secret: &'a Secret,
}

impl Probe<'_> {
    /// Gives up at once only on a peer with another secret.
    pub async fn until(&self, is_enough: impl Fn(&Health) -> bool) -> Result<(), Cause> {
        let start = Instant::now();
        loop {
            let health =
                tokio::time::timeout(4 * PAUSE, self.ask()).await.unwrap_or(Ok(Health::Silent))?;
            match health {
                _ if is_enough(&health) => return Ok(()),
                _ if start.elapsed() < PATIENCE => tokio::time::sleep(PAUSE).await,
                Health::NoExecutors => {
                    return Err(
                        "it has no executors; start one with `skep cluster executor`".into()
                    );
                }
                _ => return Err("the scheduler does not answer".into()),
            }
        }
    }

    /// Ballista lets a job wait for ever for an executor. This ends only with an error.
    pub async fn watch(&self) -> Result<(), Cause> {
        loop {
            tokio::time::sleep(4 * PAUSE).await;
            self.until(|health| *health == Health::Ready).await?;
        }
    }

    async fn ask(&self) -> Result<Health, Cause> {
        let channel = match self.secret.endpoint(&self.scheduler.authority())?.connect().await {
            Ok(channel) => channel,
            Err(cause) if is_tls_failure(&cause) => {
                let path = self.secret.path.display();
                return Err(format!(
                    "it does not share the secret in {path}; copy the scheduler's file there"
                )
                .into());
            }
            Err(_) => return Ok(Health::Silent),
        };
        let mut request = Request::new(GetJobStatusParams::default());
        request.metadata_mut().insert(HEADER, MetadataValue::from(1));
        Ok(match SchedulerGrpcClient::new(channel).get_job_status(request).await {
            Ok(_) => Health::Ready,
            Err(status) if status.code() == Code::FailedPrecondition => Health::NoExecutors,
            Err(_) => Health::Silent,
        })
    }
}

/// rustls reports a certificate that it does not trust as invalid data.
fn is_tls_failure(error: &(dyn std::error::Error + 'static)) -> bool {
    let mut causes = std::iter::successors(Some(error), |error| error.source());
    causes.any(|cause| {
        cause
            .downcast_ref::<std::io::Error>()
            .is_some_and(|cause| cause.kind() == std::io::ErrorKind::InvalidData)
    })
}

//! Requests to a catalog's HTTP service, signed for AWS or not.

use std::io;
use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use object_store::ClientOptions;
use object_store::aws::{AmazonS3ConfigKey, AwsAuthorizer, AwsCredentialProvider};
use object_store::client::{HttpClient, HttpConnector, ReqwestConnector};
use tokio::runtime::{Builder, Runtime};

/// Drives the sockets and timers. Callers wait on their own threads, which bounds the requests.
pub static RUNTIME: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_all().build());

/// Its errors are causes, for the caller to say whose they are.
pub struct Client {
    http: HttpClient,
    signer: Option<Signer>,
}

/// Signature Version 4.
struct Signer {
    credentials: AwsCredentialProvider,
    service: String,
    region: String,
}

pub struct Response {
    pub status: u16,
    pub body: Bytes,
}

impl Client {
    /// Each request must end within `timeout`.
    pub fn new(timeout: Duration) -> Result<Self, String> {
        let options = ClientOptions::new().with_allow_http(true).with_timeout(timeout);
        Ok(Self {
            http: ReqwestConnector::default()
                .connect(&options)
                .map_err(|cause| cause.to_string())?,
            signer: None,
        })
    }

    /// Signs with the credentials that S3 is reached with. Also gives the endpoint that is configured
    /// for all services, if one is.
    pub fn signing(self, service: &str, region: &str) -> Result<(Self, Option<String>), String> {
        let configuration = crate::aws::configuration()?;
        let endpoint = configuration.get_config_value(&AmazonS3ConfigKey::Endpoint);
        let store = configuration
            .with_bucket_name("none")
            .with_region(region)
            .build()
            .map_err(|cause| cause.to_string())?;
        let signer = Signer {
            credentials: store.credentials().clone(),
            service: service.to_owned(),
            region: region.to_owned(),
        };
        Ok((Self { signer: Some(signer), ..self }, endpoint))
    }

    pub fn send(
        &self,
        method: &str,
        url: &str,
        headers: &[(&str, &str)],
        body: Vec<u8>,
    ) -> Result<Response, String> {
        let exchange = async {
            let request = headers.iter().fold(
                http::Request::builder().method(method).uri(url),
                |request, (name, value)| request.header(*name, *value),
            );
            let mut request = request.body(body.into())?;
            if let Some(Signer { credentials, service, region }) = &self.signer {
                url::Url::parse(url)?;
                AwsAuthorizer::new(&*credentials.get_credential().await?, service, region)
                    .authorize(&mut request, None);
            }
            let response = self.http.execute(request).await?;
            Ok(Response {
                status: response.status().as_u16(),
                body: response.into_body().bytes().await?,
            })
        };
        let _context = RUNTIME.as_ref().map_err(ToString::to_string)?.enter();
        futures::executor::block_on(tokio::task::unconstrained(exchange)).map_err(
            |error: Box<dyn std::error::Error>| {
                std::iter::successors(Some(&*error), |cause| cause.source())
                    .last()
                    .map(ToString::to_string)
                    .unwrap_or_default()
            },
        )
    }
}

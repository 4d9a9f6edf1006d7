//! Connections to buckets, and one request at a time over them.

use std::collections::BTreeMap;
use std::error::Error as _;
use std::io::{self, ErrorKind};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use object_store::aws::{AmazonS3, AmazonS3ConfigKey as Key, AwsAuthorizer};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpRequestBody,
    ReqwestConnector,
};
use object_store::path::Path;
use object_store::signer::Signer;
use object_store::{BackoffConfig, ClientConfigKey, ClientOptions, RetryConfig};
use parking_lot::Mutex;

use crate::http::RUNTIME;
use crate::location::roots;
use crate::{Error, Location, Result};

const RETRIES: usize = 8;
const RETRY_FOR: Duration = Duration::from_secs(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// How long one attempt may take, unless `AWS_TIMEOUT` says.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Patience {
    Short,
    /// For moving megabytes, once a short request has shown that the server answers.
    Long,
}

#[derive(Clone)]
struct Bucket {
    store: AmazonS3,
    /// For messages.
    server: String,
    /// For the one request that the store cannot make. Making it reads every root certificate.
    http: Arc<OnceLock<Result<HttpClient, String>>>,
    region: String,
}

static BUCKETS: Mutex<BTreeMap<(String, Patience), Bucket>> = Mutex::new(BTreeMap::new());

/// Sends what is safe to send twice, and waits for the answer.
pub(super) fn request<T>(
    location: &Location,
    action: &'static str,
    patience: Patience,
    send: impl AsyncFn(&AmazonS3, &Path) -> object_store::Result<T>,
) -> Result<T> {
    roots::permit(location)?;
    let unusable =
        |cause: String| Error::io(action, location)(io::Error::new(ErrorKind::InvalidInput, cause));
    let runtime = RUNTIME.as_ref().map_err(|cause| unusable(cause.to_string()))?;
    let Bucket { store, server, .. } = bucket(split(location).0, patience).map_err(unusable)?;
    let (key, _context) = (key(location)?, runtime.enter());
    let _span = tracing::debug_span!("request", action, %location).entered();
    let (started, mut attempts) = (Instant::now(), 0);
    loop {
        attempts += 1;
        match futures::executor::block_on(tokio::task::unconstrained(send(&store, &key))) {
            Ok(answer) => return Ok(answer),
            Err(error) if was_cut_short(&error) && attempts < RETRIES => {}
            Err(error) if is_throttled(&error) && started.elapsed() < RETRY_FOR => {
                std::thread::sleep(LONGEST_PAUSE)
            }
            Err(error) => return Err(Error::io(action, location)(explain(&error, &server))),
        }
    }
}

/// Deletes the key that is the location's and a slash, for which `object_store` has no path.
pub(super) fn delete_marker(directory: &Location) -> Result<()> {
    let failed = |cause: &dyn std::fmt::Display| object_store::Error::Generic {
        store: "S3",
        source: cause.to_string().into(),
    };
    request(directory, "delete", Patience::Short, async |store, key| {
        let Bucket { http, region, server, .. } =
            bucket(split(directory).0, Patience::Short).map_err(|cause| failed(&cause))?;
        let http = http.get_or_init(|| {
            let options = ClientOptions::new().with_allow_http(server.starts_with("http:"));
            ReqwestConnector::default().connect(&options).map_err(|cause| cause.to_string())
        });
        let http = http.as_ref().map_err(|cause| failed(cause))?;
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.method_mut() = "DELETE".parse().map_err(|cause| failed(&cause))?;
        let url = store.signed_url(request.method().clone(), key, RETRY_FOR).await?;
        *request.uri_mut() = format!("{}/", &url[..url::Position::AfterPath])
            .parse()
            .map_err(|cause| failed(&cause))?;
        AwsAuthorizer::new(&*store.credentials().get_credential().await?, "s3", &region)
            .authorize(&mut request, None);
        match http.execute(request).await.map_err(|cause| failed(&cause))?.status() {
            status if status.is_success() => Ok(()),
            status => Err(failed(&format!("status code: {status}"))),
        }
    })
}

/// The bucket and the key.
pub(super) fn split(location: &Location) -> (&str, &str) {
    let path = location.path().to_str().unwrap_or_default().trim_start_matches('/');
    path.split_once('/').unwrap_or((path, ""))
}

/// `Path::from` would escape the `%` of a partition's name a second time.
pub(super) fn key(location: &Location) -> Result<Path> {
    Path::parse(split(location).1).map_err(|cause| Error::bad_location(location, cause))
}

fn bucket(name: &str, patience: Patience) -> Result<Bucket, String> {
    let mut buckets = BUCKETS.lock();
    let key = (name.to_owned(), patience);
    if !buckets.contains_key(&key) {
        buckets.insert(key.clone(), connect(name, patience)?);
    }
    Ok(buckets[&key].clone())
}

fn connect(name: &str, patience: Patience) -> Result<Bucket, String> {
    let backoff = BackoffConfig { max_backoff: LONGEST_PAUSE, ..BackoffConfig::default() };
    let retry = RetryConfig { backoff, max_retries: RETRIES, retry_timeout: RETRY_FOR };
    let mut builder = crate::aws::configuration()?
        .with_bucket_name(name)
        .with_retry(retry)
        .with_http_connector(super::listing::Connector);

    if std::env::var_os("AWS_TIMEOUT").is_none() {
        let timeout = if patience == Patience::Short { "15s" } else { "120s" };
        builder = builder.with_config(Key::Client(ClientConfigKey::Timeout), timeout);
    }
    let mut server = "Amazon S3".to_owned();
    let endpoints = [Key::S3Endpoint, Key::Endpoint];
    if let Some(endpoint) = endpoints.iter().find_map(|key| builder.get_config_value(key)) {
        let url = url::Url::parse(&endpoint).ok().filter(|url| url.scheme().starts_with("http"));
        let url = url.ok_or("AWS_ENDPOINT_URL is not a URL such as https://host:9000")?;
        server = url.origin().ascii_serialization();
        builder = builder
            .with_allow_http(url.scheme() == "http")
            .with_config(Key::S3Endpoint, url.as_str().trim_end_matches('/'));
    }
    let region = builder.get_config_value(&Key::Region).unwrap_or("us-east-1".into());
    let http = Arc::default();
    Ok(Bucket { store: builder.build().map_err(|cause| cause.to_string())?, server, http, region })
}

fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn std::error::Error + 'static)> {
    std::iter::successors(error.source(), |cause| (*cause).source())
}

/// The client's own retries end within seconds, and S3 may take longer to spread a prefix's load.
fn is_throttled(error: &object_store::Error) -> bool {
    causes(error).last().is_some_and(|cause| {
        ["503", "429"]
            .iter()
            .any(|status| cause.to_string().contains(&format!("status code: {status}")))
    })
}

/// The client repeats most failures by itself, but not a listing or a POST that broke off.
fn was_cut_short(error: &object_store::Error) -> bool {
    let mut kinds =
        causes(error).filter_map(|cause| Some(cause.downcast_ref::<HttpError>()?.kind()));
    kinds.any(|kind| matches!(kind, HttpErrorKind::Interrupted | HttpErrorKind::Decode))
}

/// Keeps only the code of a server's answer, as the rest can repeat the key and the token.
fn explain(error: &object_store::Error, server: &str) -> io::Error {
    let cause = causes(error).last().map_or_else(|| error.to_string(), ToString::to_string);
    let Some((_, answer)) = cause.split_once("status code: ") else {
        return io::Error::other(format!("{server} failed: {cause}"));
    };
    let status = answer.split(':').next().unwrap_or_default();
    let code = answer.split_once("<Code>").and_then(|(_, rest)| rest.split('<').next());
    let (kind, advice) = match (code, error) {
        (Some("NoSuchBucket"), _) => {
            (ErrorKind::InvalidInput, "; check the bucket's name, or create it")
        }
        (Some("InvalidRange"), _) | (_, object_store::Error::NotFound { .. }) => {
            (ErrorKind::NotFound, "")
        }
        _ if status.starts_with("403") || status.starts_with("401") => {
            (ErrorKind::PermissionDenied, "; check the AWS_* credentials and what they may do")
        }
        _ if status.starts_with("400") && code != Some("RequestTimeout") => {
            (ErrorKind::InvalidInput, "")
        }
        _ => (ErrorKind::Other, ""),
    };
    let code = code.map(|code| format!(" ({code})")).unwrap_or_default();
    io::Error::new(kind, format!("{server} answered {status}{code}{advice}"))
}

/// For a library that makes its own requests to a location's bucket.
pub fn store(location: &Location) -> Result<AmazonS3> {
    roots::permit(location)?;
    let found = bucket(split(location).0, Patience::Long);
    Ok(found
        .map_err(|cause| {
            Error::io("read", location)(io::Error::new(ErrorKind::InvalidInput, cause))
        })?
        .store)
}

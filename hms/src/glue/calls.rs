//! Glue's JSON protocol: signing, pages, batches, and patience with its throttling.

use std::time::Duration;

use hive_metastore as thrift;
use serde_json::{Value, json};
use skep_layout::TableName;
use skep_storage::http::{Client, Response};

use super::records::items;
use crate::client::Catalog;
use crate::records::strings;
use crate::{Error, Result};

pub(super) const EXISTS: &str = "AlreadyExistsException";
/// The errors that may pass.
const PASSING: [&str; 5] = [
    "ThrottlingException",
    "TooManyRequestsException",
    "RequestLimitExceeded",
    "InternalServiceException",
    "OperationTimeoutException",
];
/// The pauses between them add up to about half a minute.
const ATTEMPTS: u32 = 10;
const FIRST_PAUSE: Duration = Duration::from_millis(80);
/// The most partitions in one call.
const BATCH: usize = 100;

pub(crate) struct Glue {
    pub(super) address: String,
    client: Client,
    endpoint: String,
    /// Another account's.
    catalog: Option<String>,
}

impl Glue {
    /// Takes `glue://REGION`, or `glue://REGION/CATALOG-ID`.
    pub fn new(uri: &str, timeout: Duration) -> Result<Self> {
        let address = uri.trim_end_matches('/').to_owned();
        let path = address.strip_prefix("glue://").unwrap_or_default();
        let (region, catalog) = path
            .split_once('/')
            .map_or((path, None), |(region, catalog)| (region, Some(catalog.to_owned())));
        if region.is_empty() || !region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Err(Error::BadAddress(uri.to_owned()));
        }
        let signed = Client::new(timeout).and_then(|client| client.signing("glue", region));
        let (client, endpoint) = signed.map_err(|cause| Error::Refused {
            address: address.clone(),
            call: "to be asked",
            cause,
        })?;
        let usual = || {
            format!(
                "https://glue.{region}.amazonaws.com{}",
                if region.starts_with("cn-") { ".cn" } else { "" }
            )
        };
        let endpoint =
            std::env::var("AWS_ENDPOINT_URL_GLUE").ok().or(endpoint).unwrap_or_else(usual);
        Ok(Self {
            endpoint: format!("{}/", endpoint.trim_end_matches('/')),
            address,
            client,
            catalog,
        })
    }

    pub(super) fn call(&self, call: &'static str, request: Value) -> Result<Value> {
        self.call_unless(call, request, "").map(Option::unwrap_or_default)
    }

    /// `None` if it is answered with the `expected` error.
    pub(super) fn call_unless(
        &self,
        call: &'static str,
        mut request: Value,
        expected: &str,
    ) -> Result<Option<Value>> {
        if let Some(catalog) = &self.catalog {
            request["CatalogId"] = catalog.as_str().into();
        }
        let (target, mut cause) = (format!("AWSGlue.{call}"), String::new());
        let headers = [("content-type", "application/x-amz-json-1.1"), ("x-amz-target", &target)];
        let mut unanswered = 0;
        for attempt in 0..ATTEMPTS {
            pause(attempt);
            let Response { status, body } = match self.client.send(
                "POST",
                &self.endpoint,
                &headers,
                request.to_string().into(),
            ) {
                Ok(response) => response,
                Err(failure) => {
                    (cause, unanswered) = (failure, unanswered + 1);
                    if unanswered < 3 { continue } else { break }
                }
            };
            let answer = if body.is_empty() {
                Ok(json!({}))
            } else {
                serde_json::from_slice::<Value>(&body)
            };
            if status == 200 {
                return answer.map(Some).map_err(|cause| {
                    self.refusal(call, &format!("its answer is not JSON: {cause}"))
                });
            }
            let answer = answer.unwrap_or_default();
            let code = answer["__type"]
                .as_str()
                .and_then(|name| name.rsplit('#').next())
                .map_or(format!("status {status}"), str::to_owned);
            // What Glue says of a bad signature repeats the request, with its token.
            let message = answer["Message"]
                .as_str()
                .or(answer["message"].as_str())
                .and_then(|text| text.lines().next());
            cause = message.map_or(code.clone(), |message| format!("{code}: {message}"));
            if code == expected {
                return Ok(None);
            }
            if !(PASSING.contains(&code.as_str()) || status == 429 || status >= 500) {
                return Err(self.refusal(call, &cause));
            }
        }
        Err(Error::Unreachable { address: self.address.clone(), cause })
    }

    /// The items of every page. A page may be empty and still not the last.
    pub(super) fn pages<T>(
        &self,
        call: &'static str,
        mut request: Value,
        list: &str,
        read: impl Fn(&Value) -> T,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        loop {
            let page = self.call(call, request.clone())?;
            all.extend(items(&page[list]).map(&read));
            match page["NextToken"].as_str().filter(|token| !token.is_empty()) {
                Some(token) if request["NextToken"] == token => {
                    return Err(self.refusal(call, &"it gives the same page again"));
                }
                Some(token) => request["NextToken"] = token.into(),
                None => return Ok(all),
            }
        }
    }

    /// A batch succeeds even if some of its partitions fail, so those are sent again or reported.
    pub(super) fn in_batches(
        &self,
        call: &'static str,
        name: &TableName,
        partitions: &[thrift::Partition],
        list: &str,
        entry: impl Fn(&thrift::Partition) -> Value,
    ) -> Result<()> {
        for batch in partitions.chunks(BATCH) {
            let mut pending: Vec<_> = batch.iter().collect();
            for attempt in 0.. {
                pause(attempt);
                let entries: Vec<_> = pending.iter().map(|partition| entry(partition)).collect();
                let answer = self.call(
                    call,
                    json!({"DatabaseName": name.database, "TableName": name.table, list: entries}),
                )?;
                let code = |error: &Value| {
                    error["ErrorDetail"]["ErrorCode"].as_str().unwrap_or_default().to_owned()
                };
                let values = |error: &Value| {
                    error.get("PartitionValues").unwrap_or(&error["PartitionValueList"]).clone()
                };
                let errors: Vec<_> =
                    items(&answer["Errors"]).filter(|error| code(error) != EXISTS).collect();
                if errors.is_empty() {
                    break;
                }
                if let Some(error) = errors.iter().find(|error| {
                    attempt + 1 == ATTEMPTS || !PASSING.contains(&code(error).as_str())
                }) {
                    let message = error["ErrorDetail"]["ErrorMessage"].as_str().unwrap_or_default();
                    return Err(self.refusal(call, &format!("the partition {} of {name}: {}: {message}; a later push goes on from here", values(error), code(error))));
                }
                pending.retain(|partition| {
                    errors.iter().any(|error| values(error) == json!(strings(&partition.values)))
                });
            }
        }
        Ok(())
    }
}

/// Twice as long before each further attempt, and uneven so that many clients spread out.
pub(crate) fn pause(attempt: u32) {
    if let Some(earlier) = attempt.checked_sub(1) {
        std::thread::sleep((FIRST_PAUSE * (1 << earlier)).mul_f64(0.5 + fastrand::f64() / 2.0));
    }
}

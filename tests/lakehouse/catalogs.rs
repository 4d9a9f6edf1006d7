//! A REST catalog that insists on each way of signing in. `remote::iceberg` has a real one.

use std::io::{BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::with_fixtures;
use crate::remote::http::Message;
use crate::support::{Run, Sandbox};

/// Gives its address, and each request's line, authorization and body.
fn serve(sandbox: &Sandbox) -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, seen) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let (address, log, root) = (
        format!("http://{}/api", listener.local_addr().unwrap()),
        seen.clone(),
        sandbox.path("lake/vectors"),
    );
    let newest = sandbox
        .files("lake/vectors/metadata")
        .into_iter()
        .find(|name| name.ends_with(".json"))
        .unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request = Message::read(&mut BufReader::new(&stream), true).unwrap();
            let authorization = request
                .head
                .iter()
                .find_map(|header| header.strip_prefix("authorization: "))
                .unwrap_or_default();
            log.lock().unwrap().push(format!(
                "{} {authorization} {}",
                request.head[0],
                String::from_utf8_lossy(&request.body)
            ));
            let (status, answer): (u16, Value) = match request.head[0].split(' ').nth(1).unwrap() {
                "/api/v1/oauth/tokens" => (200, json!({"access_token": "granted"})),
                _ if authorization.is_empty() => {
                    (401, json!({"error": {"type": "NotAuthorizedException"}}))
                }
                "/api/v1/config?warehouse=a+b" => {
                    (200, json!({"overrides": {"prefix": "p%2Fq"}, "defaults": {}}))
                }
                "/api/v1/p%2Fq/namespaces" => {
                    (200, json!({"namespaces": [], "next-page-token": "2"}))
                }
                "/api/v1/p%2Fq/namespaces?pageToken=2" => (200, json!({"namespaces": [["Sales"]]})),
                "/api/v1/p%2Fq/namespaces/Sales/tables" => {
                    (200, json!({"identifiers": [{"namespace": ["Sales"], "name": "Orders"}]}))
                }
                "/api/v1/p%2Fq/namespaces/Sales/tables/Orders" => (
                    200,
                    json!({"metadata-location": root.join("metadata").join(&newest), "metadata": {"location": root}}),
                ),
                _ => (404, json!({})),
            };
            let body = answer.to_string().into_bytes();
            stream
                .write_all(
                    &Message {
                        head: vec![
                            format!("HTTP/1.1 {status} "),
                            format!("content-length: {}", body.len()),
                        ],
                        body,
                    }
                    .to_bytes(),
                )
                .unwrap();
        }
    });
    (format!("{address}?warehouse=a+b"), seen)
}

#[test]
fn a_rest_catalog_takes_a_token_a_credential_or_a_signature() {
    let aws = [
        ("AWS_ACCESS_KEY_ID", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "hush"),
        ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
    ];
    for (option, secrets, sent) in [
        ("", &[("SKEP_CATALOG_TOKEN", "hush")][..], "Bearer hush"),
        (
            "",
            &[("SKEP_CATALOG_CREDENTIAL", "me:hush&")],
            "client_secret=hush%26&scope=catalog&client_id=me",
        ),
        ("&signing-region=eu-west-1&signing-name=glue", &aws, "/eu-west-1/glue/aws4_request"),
    ] {
        let sandbox = with_fixtures();
        let (address, seen) = serve(&sandbox);
        let run = |arguments: &[&str]| {
            Run::of(
                sandbox
                    .command(arguments)
                    .envs(secrets.iter().copied())
                    .env("NO_PROXY", "127.0.0.1"),
            )
        };
        run(&["hms", "pull", &format!("{address}{option}"), "sales.*"])
            .exits(0)
            .prints("sales.orders: created");
        run(&["hms", "pull", &format!("{address}{option}"), "sales.*"])
            .exits(0)
            .prints("unchanged");
        run(&["sql", "-e", "SELECT count(*) FROM sales.orders"]).exits(0).prints("54");
        assert!(seen.lock().unwrap().iter().any(|request| request.contains(sent)), "{seen:?}");
        assert!(
            !run(&["sql", "-e", "SHOW CREATE TABLE sales.orders"]).exits(0).stdout.contains("hush")
        );
    }
    let sandbox = with_fixtures();
    let (address, _) = serve(&sandbox);
    let pull = |address: &str| {
        Run::of(sandbox.command(&["hms", "pull", address, "sales.*"]).env("NO_PROXY", "127.0.0.1"))
            .exits(2)
    };
    pull(&address).says("SKEP_CATALOG_TOKEN");
    assert!(
        !pull(&format!("{address}&token=hush")).says("holds no secret").stderr.contains("hush")
    );
}

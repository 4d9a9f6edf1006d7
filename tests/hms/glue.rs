//! AWS Glue: as `moto` plays it, and behind a server that throttles and fails.

use std::io::{BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::remote::http::Message;
use crate::support::{Run, Sandbox, python};

fn against(mut command: Command, port: u16) -> Run {
    let settings = [
        ("AWS_ACCESS_KEY_ID", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
        ("AWS_DEFAULT_REGION", "us-east-1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("NO_PROXY", "127.0.0.1"),
    ];
    Run::of(command.envs(settings).env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}")))
}

struct Moto {
    port: u16,
    server: Child,
}

impl Moto {
    fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = Command::new(python());
        command
            .args(["-m", "moto.server", "-H", "127.0.0.1", "-p", &port.to_string()])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let (moto, started) = (Self { port, server: command.spawn().unwrap() }, Instant::now());
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(started.elapsed().as_secs() < 120, "moto did not start");
            std::thread::sleep(Duration::from_millis(100));
        }
        moto
    }

    fn skep(&self, sandbox: &Sandbox, line: &str) -> Run {
        against(sandbox.command(&line.split(' ').collect::<Vec<_>>()), self.port)
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).ok();
    }
}

#[test]
#[ignore = "needs the Python packages moto and awswrangler"]
fn a_table_of_awswrangler_is_pulled_and_checked() {
    let (moto, sandbox) = (Moto::start(), Sandbox::new());
    let mut writer = sandbox.program(python());
    writer.args(["-c", r#"
import awswrangler as wr, boto3, pandas as pd
boto3.client("s3").create_bucket(Bucket="lake")
wr.catalog.create_database("sales")
frame = pd.DataFrame({"id": [*range(99), 7], "city": ["Oslo", "Lima"] * 50, "dt": ["a"] * 60 + ["b"] * 40})
wr.s3.to_parquet(frame, "s3://lake/orders/", dataset=True, database="sales", table="orders",
                 partition_cols=["dt"], bucketing_info=(["id"], 4))
"#]);
    against(writer, moto.port).exits(0);
    moto.skep(&sandbox, "hms pull glue://us-east-1 sales.*")
        .exits(0)
        .prints("sales.orders: created, 2 partitions");
    moto.skep(&sandbox, "hms pull glue://us-east-1 sales.*").exits(0).prints("unchanged");
    moto.skep(&sandbox, "check").exits(0).prints("no findings; read 100 rows in 8 files");
    moto.skep(&sandbox, "check sales.orders --unique id").exits(1).prints("id=7 is at");
    assert!(
        sandbox
            .sql("SHOW CREATE TABLE sales.orders")
            .contains("CLUSTERED BY (`id`) INTO 4 BUCKETS")
    );
}

#[test]
#[ignore = "needs the Python package moto"]
fn a_wide_table_of_many_partitions_is_pushed_and_pulled_back() {
    let columns: Vec<_> =
        (1..100).map(|number| format!("c{number} DECIMAL(10,2) COMMENT 'no. {number}'")).collect();
    let ours = Sandbox::with(&format!("CREATE DATABASE shop; USE shop; SET hive.exec.max.dynamic.partitions=2000;
        CREATE TABLE wide (id INT PRIMARY KEY, {}) PARTITIONED BY (p INT) CLUSTERED BY (id) INTO 1 BUCKETS;
        ALTER TABLE wide ADD {};
        INSERT INTO wide PARTITION (p) (id, p) VALUES (1, 1), (2, 1000)", columns.join(", "), (1..=1000).map(|p| format!("PARTITION (p={p}) ")).collect::<String>()));
    let (moto, theirs) = (Moto::start(), Sandbox::new());
    let push = || {
        moto.skep(&ours, "hms push glue://eu-west-1 shop.wide --for athena --timeout 120")
            .exits(0)
            .stdout
    };
    assert_eq!(push(), "shop.wide: created, 1,000 partitions added\n");
    assert_eq!(push(), "shop.wide: unchanged\n");
    moto.skep(&theirs, "hms pull glue://eu-west-1 shop.wide --timeout 120")
        .exits(0)
        .prints("created, 1,000 partitions");
    assert_eq!(theirs.sorted_rows("SELECT id, p FROM shop.wide"), ["1,1", "2,1000"]);
    assert_eq!(theirs.sql("DESCRIBE shop.wide"), ours.sql("DESCRIBE shop.wide"));
    assert!(
        theirs
            .sql("SHOW CREATE TABLE shop.wide")
            .contains("PRIMARY KEY (`id`) DISABLE NOVALIDATE RELY")
    );
}

/// Serves what `answer` gives for each call and request, and gives its port.
fn mock(mut answer: impl FnMut(&str, Value) -> (u16, Value) + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let request = Message::read(&mut BufReader::new(&client), true).unwrap();
            assert!(request.head.iter().any(|line| line.contains("/eu-west-1/glue/aws4_request")));
            let call = request.head.iter().find_map(|line| line.split_once("AWSGlue.")).unwrap().1;
            let (status, body) =
                answer(call.trim(), serde_json::from_slice(&request.body).unwrap());
            let body = body.to_string();
            write!(
                client,
                "HTTP/1.1 {status} Answer\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            )
            .ok();
        }
    });
    port
}

#[test]
fn throttling_pages_and_failed_parts_of_a_batch_are_outlasted() {
    let sandbox = Sandbox::with(
        "CREATE TABLE t (id INT) PARTITIONED BY (p INT); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)",
    );
    let push = |code: &'static str| {
        let (batches, mut is_throttled) = (Arc::new(Mutex::new(Vec::new())), false);
        let seen = Arc::clone(&batches);
        let port = mock(move |call, request| {
            is_throttled = !is_throttled;
            match call {
                _ if is_throttled => {
                    (400, json!({"__type": "ThrottlingException", "Message": "Rate exceeded"}))
                }
                "GetTable" => {
                    (400, json!({"__type": "com.amazonaws.glue#EntityNotFoundException"}))
                }
                "GetDatabases" if request["NextToken"].is_null() => {
                    (200, json!({"DatabaseList": [], "NextToken": "more"}))
                }
                "GetDatabases" => (200, json!({"DatabaseList": [{"Name": "default"}]})),
                "CreateTable" => (200, json!({})),
                "BatchCreatePartition" => {
                    let size = request["PartitionInputList"].as_array().unwrap().len();
                    seen.lock().unwrap().push(size);
                    let error = |value: &str, code: &str| json!({"PartitionValues": [value], "ErrorDetail": {"ErrorCode": code}});
                    (
                        200,
                        if size == 1 {
                            json!({})
                        } else {
                            json!({"Errors": [error("1", "AlreadyExistsException"), error("2", code)]})
                        },
                    )
                }
                _ => (400, json!({"__type": "InvalidInputException"})),
            }
        });
        let run = against(sandbox.command(&["hms", "push", "glue://eu-west-1", "t"]), port);
        (run, batches.lock().unwrap().clone())
    };
    let (run, batches) = push("InternalServiceException");
    run.exits(0).prints("3 partitions added");
    assert_eq!(batches, [3, 1]);
    push("ResourceNumberLimitExceededException")
        .0
        .exits(2)
        .says("[\"2\"] of default.t: ResourceNumberLimitExceededException");
    sandbox.line("hms pull glue://a.b/ t").exits(2).says("glue://REGION");
}

#[test]
#[ignore = "needs the Python packages moto, pyiceberg and deltalake"]
fn iceberg_and_delta_tables_are_pulled_and_followed() {
    let (moto, sandbox) = (Moto::start(), Sandbox::new());
    let write = |script: &str| {
        let mut writer = sandbox.program(python());
        let start = "import boto3, os, pyarrow as pa\nfrom pyiceberg.catalog.glue import GlueCatalog\nrows = pa.table({'id': [1, 2]})\n\
                     catalog = GlueCatalog('c', warehouse='s3://lake', **{'s3.endpoint': os.environ['AWS_ENDPOINT_URL']})\n";
        writer.args(["-c", &format!("{start}{script}")]);
        against(writer, moto.port).exits(0);
    };
    write(
        r#"
import deltalake
boto3.client("s3").create_bucket(Bucket="lake")
catalog.create_namespace("sales")
catalog.create_table("sales.ice", rows.schema).append(rows)
deltalake.write_deltalake("d", rows)
boto3.client("glue").create_table(DatabaseName="sales", TableInput={"Name": "d", "Parameters": {"table_type": "DELTA"}, "StorageDescriptor": {"Location": os.getcwd() + "/d"}})
"#,
    );
    moto.skep(&sandbox, "hms pull glue://us-east-1 sales.*").exits(0);
    moto.skep(&sandbox, "check --unique id")
        .exits(0)
        .prints("checked 2 tables")
        .prints("read 4 rows");
    write("catalog.load_table('sales.ice').append(rows)");
    moto.skep(&sandbox, "check sales.ice --unique id").exits(1).prints("2 keys");
}

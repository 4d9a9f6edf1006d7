//! Iceberg and Delta tables in S3, and SeaweedFS's own REST catalog.

use super::{Lake, Server, server};
use crate::support::{Run, python};

fn write(lake: &Lake, script: &str) {
    let Server { s3_port, catalog_port, .. } = Server::shared();
    let (key, secret, bucket) = (server::KEY, server::SECRET, &lake.bucket);
    let start = format!(
        "import pyarrow as pa\nS3, REST, BUCKET = 'http://127.0.0.1:{s3_port}', 'http://127.0.0.1:{catalog_port}', '{bucket}'\n"
    );
    let mut command = lake.sandbox.program(python());
    let settings = [
        ("AWS_ACCESS_KEY_ID", key),
        ("AWS_SECRET_ACCESS_KEY", secret),
        ("AWS_REGION", "us-east-1"),
        ("AWS_DEFAULT_REGION", "us-east-1"),
        ("NO_PROXY", "127.0.0.1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ];
    Run::of(
        command
            .envs(settings)
            .env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{s3_port}"))
            .args(["-c", &(start + script)]),
    )
    .exits(0);
}

#[test]
#[ignore = "needs SeaweedFS and the Python package pyiceberg"]
fn a_check_follows_the_current_snapshot_of_a_rest_catalog() {
    let lake = Lake::on("warehouse".to_owned());
    let open = r#"
from pyiceberg.catalog.rest import RestCatalog
connect = lambda: RestCatalog("c", uri=REST, warehouse=f"s3://{BUCKET}/", **{"rest.sigv4-enabled": "true", "rest.signing-name": "s3", "rest.signing-region": "us-east-1", "s3.endpoint": S3})
rows = pa.table({"id": [1, 2, 3]})
"#;
    write(
        &lake,
        &format!(
            r#"{open}
import boto3
boto3.client("s3tables", endpoint_url=S3).create_table_bucket(name=BUCKET)
connect().create_namespace("sales")
connect().create_table("sales.orders", rows.schema).append(rows)
"#
        ),
    );
    let address = format!(
        "http://127.0.0.1:{}?warehouse=s3://LAKE/&signing-region=us-east-1&signing-name=s3",
        Server::shared().catalog_port
    );
    lake.run(&format!("hms pull {address} sales.orders")).exits(0);
    lake.run("check sales.orders --unique id").exits(0);
    write(&lake, &format!("{open}connect().load_table('sales.orders').append(rows[:1])"));
    lake.run("check sales.orders --unique id").exits(1).prints("duplicate-key");
    assert_eq!(lake.rows("SELECT sum(id) FROM sales.orders"), ["7"]);
}

#[test]
#[ignore = "needs SeaweedFS and the Python package deltalake"]
fn a_delta_table_is_read_in_s3() {
    let lake = Lake::new();
    write(
        &lake,
        r#"
from deltalake import write_deltalake
for mode, ids in ("error", range(3)), ("overwrite", range(10, 20)):
    rows = pa.table({"id": ids, "p": [f"a {n}%" for n in ids]})
    write_deltalake(f"s3://{BUCKET}/d", rows, mode=mode, partition_by=["p"], storage_options={"allow_http": "true"})
"#,
    );
    lake.run("check s3://LAKE/d --unique id --state s3://LAKE/state")
        .exits(0)
        .prints("read 10 rows");
    lake.run("check s3://LAKE/d --unique id --state s3://LAKE/state")
        .exits(0)
        .prints("read 0 rows");
    assert_eq!(lake.rows("SELECT id FROM 's3://LAKE/d' WHERE p = 'a 12%'"), ["12"]);
}

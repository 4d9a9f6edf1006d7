//! Who may use a cluster, and on what.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::Duration;

use super::nodes::{Node, Nodes, free_port};
use super::queries::{JOIN, tables};
use crate::support::{Run, Sandbox};

const VARIABLE: &str = "SKEP_CLUSTER_SECRET_FILE";

#[test]
fn the_secret_is_made_for_its_owner_alone_and_nobody_gets_in_without_it() {
    let (mut nodes, sandbox) = (Nodes::start(1), tables());
    nodes.run(nodes.command(&sandbox, &["sql", "-e", JOIN]), &["query"]).exits(0);
    let with = |secret: &str, arguments: &[&str]| {
        Run::of(sandbox.command(arguments).env(VARIABLE, secret))
    };
    let join = ["--cluster", &nodes.url, "sql", "-e", JOIN];
    with("none", &join).exits(2).says("cannot use the cluster's secret in none");
    assert!(!sandbox.path("none").exists());

    let other = Node(
        sandbox
            .command(&["cluster", "scheduler", "--port", &free_port()])
            .env(VARIABLE, "keys/other")
            .spawn()
            .unwrap(),
    );
    assert!((0..600).any(|_| sandbox.path("keys/other").exists() || {
        std::thread::sleep(Duration::from_millis(100));
        false
    }));
    drop(other);
    assert_eq!(
        fs::metadata(sandbox.path("keys/other")).unwrap().permissions().mode() & 0o777,
        0o600
    );
    with("keys/other", &join).exits(2).says("does not share the secret");
    with("keys/other", &["cluster", "executor", "--port", &free_port(), "--scheduler", &nodes.url])
        .exits(2)
        .says("does not share the secret");
    fs::set_permissions(sandbox.path("keys/other"), Permissions::from_mode(0o640)).unwrap();
    with("keys/other", &join).exits(2).says("chmod 600");

    for port in ports(&nodes) {
        let (mut plain, mut answer) =
            (TcpStream::connect(format!("127.0.0.1:{port}")).unwrap(), Vec::new());
        plain.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").unwrap();
        let _reset = plain.read_to_end(&mut answer);
        const TLS_ALERT: u8 = 21;
        assert!(answer.first().is_none_or(|first| *first == TLS_ALERT), "{answer:?}");
    }
}

fn ports(nodes: &Nodes) -> [&str; 2] {
    [nodes.url.rsplit(':').next().unwrap(), &nodes.executors[0].1]
}

/// skep's own client refuses the node first, so it never shows what a node does with such a one.
#[test]
#[ignore = "needs Python"]
fn a_node_hangs_up_on_a_client_that_trusts_it_and_shows_no_certificate() {
    let (mut nodes, sandbox) = (Nodes::start(1), tables());
    nodes.run(nodes.command(&sandbox, &["sql", "-e", JOIN]), &["query"]).exits(0);
    for port in ports(&nodes) {
        let answer = sandbox.python(&format!(
            "import socket, ssl
context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
context.set_alpn_protocols(['h2'])
try:
    print(context.wrap_socket(socket.create_connection(('127.0.0.1', {port}))).recv(100))
except ssl.SSLError as refusal:
    print(refusal.reason)"
        ));
        assert_eq!(answer.trim(), "TLSV13_ALERT_CERTIFICATE_REQUIRED");
    }
}

#[test]
fn a_unit_that_names_a_place_outside_the_roots_is_refused() {
    let (sandbox, outside) = (Sandbox::with("CREATE TABLE t (id INT)"), Sandbox::new());
    let mut nodes = Nodes::under(sandbox.path("").to_str().unwrap(), 1);
    let (input, elsewhere) = (outside.write("in.csv", "id\n1\n"), outside.path("e"));
    let (input, elsewhere) = (input.to_str().unwrap(), elsewhere.to_str().unwrap());
    symlink(input, sandbox.path("link.csv")).unwrap();
    sandbox.write("in.csv", "id\n2\n");
    sandbox.sql(&format!(
        "CREATE EXTERNAL TABLE e (id INT) LOCATION '{elsewhere}'; INSERT INTO e VALUES (3)"
    ));
    let before = outside.files("");
    for arguments in [
        &["load", "t", input][..],
        &["load", "t", "link.csv"],
        &["load", "t", "in.csv", "--staging", outside.path("staging").to_str().unwrap()],
        &["check", "e", "--full"],
        &["sql", "-e", "SELECT id FROM e WHERE id > 1"],
    ] {
        nodes.run(nodes.command(&sandbox, arguments), &[]).exits(2).says("outside its roots");
    }
    assert_eq!((outside.files(""), sandbox.files("warehouse/t")), (before, Vec::new()));
    nodes.run(nodes.command(&sandbox, &["load", "t", "in.csv"]), &["load"]).exits(0);
}

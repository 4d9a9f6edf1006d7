//! Addresses at which there is no working metastore.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use crate::support::Sandbox;

fn listener() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").unwrap()
}

fn both_fail(address: SocketAddr, message: &str) {
    let sandbox = Sandbox::with("CREATE TABLE t (a int)");
    for direction in ["pull", "push"] {
        let run =
            sandbox.run(&["hms", direction, &format!("thrift://{address}"), "*", "--timeout", "1"]);
        run.exits(2).says(&address.to_string()).says(message);
    }
    assert_eq!(sandbox.rows("SHOW TABLES"), ["t"]);
}

#[test]
fn a_closed_port_is_named() {
    // The near end of a connection is a port that this test holds and nothing listens on.
    let server = listener();
    let held = TcpStream::connect(server.local_addr().unwrap()).unwrap();
    both_fail(held.local_addr().unwrap(), "refused");
}

#[test]
fn a_stalled_server_is_given_up() {
    let silent = listener();
    both_fail(silent.local_addr().unwrap(), "did not answer within 1 s");
}

#[test]
fn a_server_of_another_protocol_is_no_metastore() {
    let server = listener();
    let address = server.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut client in server.incoming().flatten().take(2) {
            if client.read(&mut [0; 1024]).is_ok() {
                client.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n").ok();
            }
        }
    });
    both_fail(address, "plain Thrift");
}

#[test]
fn another_kind_of_address_is_refused() {
    let server = listener();
    let address = format!("jdbc:hive2://{}", server.local_addr().unwrap());
    Sandbox::new().run(&["hms", "pull", &address, "t"]).exits(2).says("write thrift://HOST:PORT");
}
